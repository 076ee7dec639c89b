"""Specialists, the vote and the agents' questions, in one process."""

from functools import partial

import pytest

from indexing.agents.hints import HintApplier
from indexing.core.config import AgenticConfig
from indexing.core.errors import ModelError, SchlagwerkError, SettingsError
from indexing.core.records import Record
from indexing.core.results import Evidence, HeadingHint, Hints
from indexing.extensions.specialists import Ballot, tally
from indexing.formats.reading import read_records
from indexing.llm.client import LanguageModel
from indexing.llm.prompts import read_prompts
from indexing.llm.questions import LocalTokenCounter
from indexing.pipeline.runner import Pipeline
from indexing.training.loading import open_model
from schlagwerk.jobs.resources import local_pipeline
from schlagwerk.services.training import run_training
from schlagwerk.settings import Settings, load_settings
from tests.conftest import labels, load
from tests.library import write_lines
from tests.scripted_server import about, choice
from tests.service import crossref

FOREST = "Wald und Forstwirtschaft"


@pytest.fixture
def records(library):
    return list(read_records([library.new], None))[:40]


@pytest.fixture
def run(tmp_path):
    def run(model, records, **options):
        settings = Settings(home=tmp_path / "home", **options)
        llm = settings.llm != "off" and LanguageModel(
            settings.config, settings.llm_access, LocalTokenCounter()
        )
        records = [
            Record(id="1", title=given) if isinstance(given, str) else given for given in records
        ]
        return Pipeline(model, settings.config).run(records, llm)

    return run


def specialist(**table):
    return {"specialists": {"own": {"own_model": False} | table}}


def test_records_are_routed_by_language_and_complexity(run, lexical_model):
    long = "Der Wald, die Biene, das Hochwasser, die Dürre und der Klimaschutz"
    records = [
        Record(id="1", title="Wald", language="ger"),
        Record(id="2", title="Wald", language="en-GB"),
        Record(id="3", title="The drought of the century"),
        Record(id="4", title=long),
        Record(id="5", title="---", language="en"),
    ]

    def routed(**table):
        return [r.id for r in run(lexical_model, records, **specialist(**table)) if r.specialist]

    assert routed(languages=["en"]) == ["2", "3"]
    assert routed(min_complexity=0.05) == ["4"]
    assert routed(languages=["deu"], max_complexity=0.05) == ["1"]
    assert routed() == []
    with pytest.raises(SettingsError, match="would get no record"):
        routed(classes=["rvk P"])


def test_a_specialist_has_its_own_thresholds_and_vocabulary(run, library, records, tmp_path):
    subset = [heading["id"] for heading in library.invented.headings[:24]]
    (tmp_path / "subset.txt").write_text("\n".join(subset))
    plain = run(library.model, records)
    table = specialist(
        classes=["RVK sk"], target_precision=0.99, vocabulary=tmp_path / "subset.txt"
    )
    strict = run(library.model, records, **table)
    assert any(result.specialist for result in strict)
    for before, after in zip(plain, strict, strict=True):
        if before.classes["rvk"][0].notation.startswith("SK"):
            assert after.specialist == "own"
            assert {subject.id for subject in after.subjects} <= set(subset)
        else:
            assert after == before
    lax, exacting = (
        run(library.model, records, profile="spec", **specialist(languages=["de"], **thresholds))
        for thresholds in (
            {"min_search_coverage": 0, "min_keyword_relevance": 0, "min_overall_quality": 0},
            {"min_overall_quality": 1},
        )
    )
    assert "accept" in {r.decision for r in lax} - {r.decision for r in exacting}


def test_a_specialist_has_its_own_language_model_and_prompt(run, lexical_model, server, tmp_path):
    (folder := tmp_path / "forestry").mkdir()
    text = dict(read_prompts())["headings"].replace("subject librarian", "forester")
    (folder / "headings.txt").write_text(text)
    table = specialist(languages=["de"], prompts=folder, llm_model="timber")
    options = {"llm": "always", "llm_url": server.url, "llm_model": "general"} | table
    run(lexical_model, [FOREST, "The drought"], **options)
    assert {
        (asked.title, asked.body["model"], "forester" in asked.rules)
        for asked in server.on("headings")
    } == {(FOREST, "timber", True), ("The drought", "general", False)}
    assert Settings(**options).config.llm_models == ["general", "timber"]


def test_a_hint_changes_the_selection_only_of_its_own_heading(lexical_model):
    pipeline, record = Pipeline(lexical_model, AgenticConfig()), Record(id="1", title=FOREST)
    [result] = pipeline.conclude([record], states := pipeline.process([record]))
    first, second = result.subjects = result.subjects[:2]
    first.score, first.selected, second.score, second.selected = 0.45, False, 0.3, True
    evidence = Evidence(source="own", detail="")
    hints = Hints(headings=[HeadingHint(id="4029921-1", weight=0.9, evidence=evidence)])
    applier = HintApplier(lexical_model, ~lexical_model.ranked, selects_all=False)
    assert labels(applier.apply(result, states[0], hints), True) == ["Katalyse", second.label]


def test_the_language_model_reads_the_title_that_a_source_has_found(
    lexical_model, server, service, tmp_path
):
    service.answer = crossref([{"id": "a", "title": FOREST, "abstract": ""}])
    options = {"llm": "always", "llm_url": server.url, "sources": [f"crossref={service.url}"]}
    settings = Settings(home=tmp_path, **options)
    llm = LanguageModel(settings.config, settings.llm_access, LocalTokenCounter())
    pipeline = local_pipeline(settings, lexical_model, settings.config)
    pipeline.run([Record(id="1", doi="10.1000/a")], llm)
    assert FOREST in server.asked[0].data


def test_a_specialist_may_have_learned_a_scheme(trained, library):
    table = {"specialists": {"own": {"classes": ["rvk SK"]}}, "schemes": {"shelf": {}}}
    indexed = list(read_records([library.train], None))[:150]
    for record in indexed:
        record.classes["shelf"] = [f"Nat {record.classes['ddc'][0][:3]}"]
    run_training(Settings(home=trained.home, workers=1, **table), indexed, "", False, "own")
    assert "shelf" in open_model(trained.store).specialist("own").classifiers


def test_a_specialists_model_is_a_part_of_the_version(run, trained, library, records):
    table = {"specialists": {"own": {"classes": ["rvk SK"]}}}
    with pytest.raises(ModelError, match="train --specialist own"):
        run(library.model, records, **table)
    settings, indexed = Settings(home=trained.home, workers=1, **table), library.train
    with pytest.raises(SettingsError, match=r"\[specialists.other\]"):
        run_training(settings, [], "", False, "other")
    run_training(settings, list(read_records([indexed], None))[:150], "", False, "own")
    model = open_model(trained.store)
    assert model.version != library.model.version
    alone = {
        kind: part for kind, part in trained.store.current_parts().items() if kind != "training"
    }
    assert 0 < len(trained.store.open(trained.store.register(alone)).fingerprints()) < 300
    assert [r.subjects for r in run(model, records)] == [
        r.subjects for r in run(library.model, records)
    ]
    theirs = [result for result in run(model, records, **table) if result.specialist]
    assert {entry.notation[:2] for result in theirs for entry in result.classes["rvk"]} == {"SK"}
    # So few records calibrate nothing, whatever the general model can do.
    assert {(result.calibrated, result.decision) for result in theirs} == {(False, "review")}

    more = write_lines(trained.folder / "more.jsonl", [{"id": "1-1", "label": "Anfang"}])
    adapted = run(load(trained.store, library.vocabulary, more), records, **table)
    assert [labels(r)[0] for r in adapted if r.specialist] == [labels(r)[0] for r in theirs]


def test_a_vote_is_weighted_by_confidence():
    ranker = Ballot("ranker", {"a": 0.6, "b": 0.2}, ["a"], 0.6)
    sure, unsure = (Ballot("other", {"b": 1}, ["b"], confidence) for confidence in (0.9, 0.1))
    assert tally(ranker, [sure], 1) == pytest.approx({"a": 0.24, "b": 0.68})
    assert tally(ranker, [unsure], 1) == pytest.approx({"a": 0.36 / 0.7, "b": 0.22 / 0.7})
    assert tally(ranker, [sure], 0) == pytest.approx(ranker.scores)
    assert [ballot.dissent(ranker) for ballot in (ranker, unsure, sure)] == [0, 0.1, 0.9]


def test_language_models_outvote_the_ranker_and_disagreement_means_review(
    run, library, records, server
):
    def script(asked):
        place = {"contrary": 1, "stubborn": 1, "careless": 2}.get(asked.body["model"], 0)
        quote = "nowhere to be found" if asked.body["model"] == "careless" else asked.title[:40]
        return choice([asked.candidates[place]], quote)

    server.script = about("headings", script)
    record, plain = next(
        (record, result)
        for record, result in zip(records, run(library.model, records), strict=True)
        if result.decision == "accept" and len(labels(result, selected=True)) == 1
    )
    vote = partial(run, library.model, [record], llm="always", llm_url=server.url, vote_weight=1)
    [agreed], [unfounded] = vote(llm_voters=["loyal"]), vote(llm_voters=["careless"])
    for result in (agreed, unfounded):
        assert (result.decision, result.calibrated) == ("accept", True)
        assert [s.score for s in result.subjects] == [s.score for s in plain.subjects]
    assert agreed.subjects[0].evidence[-1].detail == "chosen by loyal, with confidence 1.00"

    [split] = vote(llm_voters=["contrary", "stubborn"])
    assert (split.decision, split.calibrated) == ("review", False)
    assert "contrary, stubborn disagree by 100%" in split.reason
    assert labels(split)[:2] == labels(plain)[1::-1]
    assert vote(llm_voters=["contrary"], max_disagreement=1)[0].decision == "accept"


def test_a_specialist_that_votes_leaves_the_record_with_the_ranker(run, library, records, tmp_path):
    subset = [heading["id"] for heading in library.invented.headings[:24]]
    (tmp_path / "subset.txt").write_text("\n".join(subset))
    table = specialist(languages=["de"], votes=True, vocabulary=tmp_path / "subset.txt")
    plain, voted = run(library.model, records), run(library.model, records, **table)
    assert not any(result.specialist for result in voted)
    backed = {s.id for r in voted for s in r.subjects if s.evidence[-1].source == "vote"}
    assert backed and backed <= set(subset)
    for before, after in zip(plain, voted, strict=True):
        assert after.decision in ("review", before.decision)
        assert after.decision == "review" or labels(after) == labels(before)


def asked(library, records, setting):
    pipeline = Pipeline(library.model, Settings(target_precision=0.95, **{setting: True}).config)
    states = pipeline.process(records)
    plain = Pipeline(library.model, Settings(target_precision=0.95).config).run(records)
    for state, before, after in zip(states, plain, pipeline.conclude(records, states), strict=True):
        if (path := [step.name for step in state.steps])[-2].endswith(".ask"):
            yield path[-4:-1], before, after
        else:
            assert after == before


def test_the_keyword_agent_asks_for_the_likely_classes(library, records):
    words = library.invented.words
    vague = [Record(id="1", title=f"{words[n][0]} {words[n + 20][1]}") for n in range(20)]
    doubtful = list(asked(library, records + vague, "keyword_asks_for_classes"))
    assert doubtful
    for path, before, after in doubtful:
        assert path == ["keyword.ask", "classification.answer", "keyword.ask"]
        assert (before.decision, after.decision, after.calibrated) == ("review", "review", False)
    # In the invented library a heading's number gives its DDC class.
    gains = {True: [], False: []}
    for _, before, after in doubtful:
        scores, first = {s.id: s.score for s in after.subjects}, before.classes["ddc"][0].notation
        for subject in (s for s in before.subjects if s.score > 0.01):
            number = int(subject.id[:7]) - 4_000_000
            fits = first.startswith(str(500 + number // 4))
            gains[fits].append(scores[subject.id] - subject.score)
    assert sum(gains[True]) > 0 > sum(gains[False])


def test_the_classification_agent_asks_for_a_search_within_its_classes(library, records):
    doubtful = list(asked(library, records, "classification_asks_for_search"))
    assert doubtful
    for path, before, after in doubtful:
        assert path == ["classification.ask", "search.within", "classification.ask"]
        assert after.subjects == before.subjects
        searched = [
            entry for entries in after.classes.values() for entry in entries if entry.evidence
        ]
        assert searched and all(entry.calibrated == entry.selected for entry in searched)
        assert all("records in this class, t" in entry.evidence[0].detail for entry in searched)
        assert [e.score for entries in after.classes.values() for e in entries] != [
            e.score for entries in before.classes.values() for e in entries
        ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('[specialists.law]\nclasses = ["34"]', "specialists.law.classes.0 cannot be '34'. Write"),
        ("[specialists.law]\nvote = true", "Did you mean 'votes'"),
        ("[specialists.law]\nworkers = 2", "is in the wrong place"),
        ("[specialists.Law]", "cannot be named 'Law'"),
        ('[specialists.law]\nvocabulary = "law.txt"', "law.txt"),
    ],
)
def test_a_wrong_table_is_an_error_that_names_it(tmp_path, table, message):
    (file := tmp_path / "schlagwerk.toml").write_text(table)
    with pytest.raises(SchlagwerkError, match=message):
        _ = load_settings(home=tmp_path, config_file=file).config
