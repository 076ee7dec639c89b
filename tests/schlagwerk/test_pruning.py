from orchestrator.ledger import Ledger
from schlagwerk.settings import Settings
from tests.conftest import EXAMPLES, load
from tests.library import write_lines


def test_old_models_go_unless_a_job_has_them(untrained):
    store, first = untrained.store, untrained.store.current()
    untrained.run("submit", EXAMPLES / "new.csv")
    vocabularies = ([{"id": "1-2", "label": label}] for label in ("Wald", "Flur", "Holz"))
    _, before, current = (
        load(store, write_lines(untrained.folder / "v.jsonl", headings)).version
        for headings in vocabularies
    )
    assert "Removed 1 model." in untrained.run("prune", "--models").err
    assert store.versions() == sorted([first, before, current])
    assert len(list(store.folder.glob("vocabulary-*"))) == 3
    assert store.go_back() == before and store.open(first).vocabulary


def test_a_home_without_models_has_none_to_remove(empty):
    assert "Removed 0 models." in empty.run("prune", "--models").err


def test_no_model_goes_while_a_training_compares_its_new_one(untrained):
    with Ledger(Settings(home=untrained.home).ledger_url).database.lock("learning"):
        assert "A training is running" in untrained.run("prune", "--models", status=2).err
