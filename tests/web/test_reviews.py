import io
from concurrent.futures import ThreadPoolExecutor

import pymarc
import pytest

from indexing.errors import Conflict, NotFound
from indexing.formats.changes import Library
from indexing.formats.reading import read_records
from indexing.reviews import make_review
from indexing.settings import AgenticConfig
from indexing.training import retraining
from indexing.training.work import Work
from orchestrator.ledger import Ledger, desk
from orchestrator.output import Output
from schlagwerk import Choice, Pile, Schlagwerk
from tests.library import read_lines, write_lines

FIRST, SECOND = "4000046-6", "4000047-7"  # no record has them


@pytest.fixture
def ledger(ledger_url, finish):
    finish(own := Ledger(ledger_url))
    return own


@pytest.fixture
def api(trained, ledger, ledger_url):
    return Schlagwerk(home=trained.home, database_url=ledger_url)


def test_two_reviewers_never_get_the_same_record(api):
    with ThreadPoolExecutor(8) as pool:
        sheets = list(pool.map(api.next_record, "abcdefgh"))
    assert sorted(sheet.position for sheet in sheets) == list(range(8))
    assert api.next_record("a").position == sheets[0].position


def test_nobody_overwrites_another(api, monkeypatch):
    monkeypatch.setattr(desk, "HELD", -1)
    assert api.next_record("ada").position == 0
    monkeypatch.undo()
    assert api.next_record("bo").position == 0  # her time has run out
    with pytest.raises(Conflict, match="bo has this record now"):
        api.review("ada", 1, 0, Choice(subjects=[FIRST]))
    api.review("bo", 1, 0, Choice(subjects=[SECOND]))
    with pytest.raises(Conflict, match="bo has reviewed"):
        api.review("ada", 1, 0, Choice(subjects=[FIRST]))


def test_skip_and_undo(api, ledger):
    ledger.reviews.skip("ada", api.next_record("ada"))
    assert [api.next_record(name).position for name in ("ada", "bo")] == [1, 0]
    api.review("ada", 1, 1, Choice(subjects=[FIRST]))
    assert api.next_record("ada").position == 2
    sheet, review = ledger.reviews.undo("ada")
    assert (sheet.position, review.choice.subjects, ledger.reviews.count()) == (1, [FIRST], 0)
    assert api.next_record("cy").position == 2
    with pytest.raises(NotFound):
        ledger.reviews.undo("ada")


def test_piles_and_the_audit(api, ledger):
    assert api.next_record("ada", Pile(job=2)) is None
    assert (
        api.next_record("ada", Pile(scheme="rvk", notation="ST"))
        .result.classes["rvk"][0]
        .notation[:2]
        == "ST"
    )
    sheet = api.next_record("ada", Pile(job=1, audit=True))
    assert sheet.result.decision == "accept"
    api.review("ada", 1, sheet.position, Choice(subjects=[FIRST]))
    assert ledger.reviews.audit(1) == (1, sum(own.selected for own in sheet.result.subjects), 0)


def test_a_review_outlives_its_job_and_is_what_export_writes(api, ledger, finish, tmp_path):
    api.review(
        "ada", 1, 0, Choice(subjects=[FIRST], classes={"bk": ["35.17"]}, chains=[[SECOND, FIRST]])
    )
    ledger.jobs.discard(ledger.jobs.get(1))
    job = finish(ledger, target_precision=0.9)
    assert api.next_record("bo").position == 1

    def export(name, decision="accept"):
        Output(path := tmp_path / name, name, Library(isil="DE-1a"), "UTC", [decision]).write(
            ledger, job
        )
        return path

    assert len(read_lines(export("jsonl", "review"))) == 39
    result = read_lines(export("jsonl"))[0]
    assert (result["id"], result["checked"]["by"]) == ("n0", "ada")
    assert {own["id"] for own in result["subjects"] if own["selected"]} == {FIRST, SECOND}
    record = next(pymarc.MARCReader(io.BytesIO(export("marc").read_bytes())))
    chain = [
        ("".join(field.indicators), field.get("0") or field["5"])
        for field in record.get_fields("689")
    ]
    assert chain == [("00", f"(DE-588){SECOND}"), ("01", f"(DE-588){FIRST}"), ("0 ", "DE-1a")]
    assert {field.indicator1 for field in record.get_fields("883")} == {"2"}
    for name in ("marc", "pica"):  # read again, it is a librarian's indexing
        again = next(read_records([export(name)]))
        assert ({*again.subjects}, again.classes) == ({FIRST, SECOND}, {"bk": ["35.17"]})
    assert f"044K $7gnd/{SECOND}" in export("pica").read_text()


def teach(ledger, model, records):
    choices = (Choice(subjects=record.subjects) for record in records)
    ledger.reviews.teach(
        zip(records, (make_review(own, "ada", None, model) for own in choices), strict=True)
    )


def test_training_on_reviews_goes_live_only_if_it_is_no_worse(empty, library):
    def records(count, prefix):
        path = write_lines(
            empty.folder / f"{prefix}.jsonl", library.invented.records(count, prefix)
        )
        return path, list(read_records([path]))

    empty.run("vocab", "load", library.vocabulary)
    empty.run("train", "--no-semantic", records(30, "few")[0])
    ledger, first = Ledger(f"sqlite:///{empty.home}/ledger.sqlite"), empty.store.current()
    teach(ledger, library.model, records(250, "good")[1])
    assert "The model is now" in empty.run("train", "--reviews").err
    assert "0 reviews are new" in empty.run("train", "--reviews").err
    second = empty.store.current()
    assert first in empty.run("rollback").err and empty.store.current() == first != second


def test_a_worse_model_stays_out(trained, library, monkeypatch):
    train = retraining.train
    monkeypatch.setattr(retraining, "train", lambda s, p, records, w: train(s, p, records[:20], w))
    said = retraining.retrain(
        trained.store, list(read_records([library.new])), AgenticConfig(), Work()
    )
    assert "worse" in said and trained.store.current() == library.model.version
