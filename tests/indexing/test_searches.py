"""What the searches find, and that it does not depend on the batch."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexing.core.config import AgenticConfig
from indexing.core.records import Record
from indexing.model.store import ModelStore
from indexing.pipeline.runner import Pipeline
from indexing.training.loading import open_model
from tests.conftest import index, labels, load
from tests.library import write_lines

HEADINGS = [
    {"id": "1", "label": "Bank <Möbel>"},
    {"id": "2", "label": "Bank (Kreditwesen)"},
    {"id": "3", "label": unicodedata.normalize("NFD", "Öffentliches Haus")},
    {"id": "4", "label": "Klimaänderung", "variants": ["Klimawandel"], "related": ["5"]},
    {"id": "5", "label": "Treibhauseffekt", "broader": ["missing"]},
    {"id": "6", "label": "Roman"},
    {"id": "7", "label": "MAN"},
    {"id": "8", "label": "C++"},
    {"id": "9", "label": "Algorithmus"},
    {"id": "10", "label": "Zuckerrübe", "broader": ["11"]},
    {"id": "11", "label": "Nutzpflanzen"},
    {"id": "12", "label": "Es"},
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("searches")
    return open_model(ModelStore(folder), write_lines(folder / "headings.jsonl", HEADINGS))


@pytest.mark.parametrize(
    ("title", "label"),
    [
        ("In öffentlichen Häusern", "Öffentliches Haus"),
        ("OEFFENTLICHE HAEUSER", "Öffentliches Haus"),
        (unicodedata.normalize("NFD", "Klimaänderungen"), "Klimaänderung"),
        ("Folgen des Klimawandels", "Klimaänderung"),
        ("Möbel bauen: die Bank", "Bank <Möbel>"),
        ("Die Bank im Kreditwesen", "Bank (Kreditwesen)"),
        ("Schnelle Algorithmen", "Algorithmus"),
        ("Lastwagen von MAN", "MAN"),
        ("Programmieren in C++", "C++"),
    ],
)
def test_a_name_is_found_in_any_form(model, title, label):
    assert labels(index(model, title), selected=True)[0] == label


@pytest.mark.parametrize("title", ["Die Romanik", "A man walks", "Vitamin C"])
def test_a_similar_word_selects_nothing(model, title):
    assert labels(index(model, title), selected=True) == []


def test_evidence_quotes_the_record(model):
    subject = index(model, "Notizen", "Über die Folgen des Klimawandels").subjects[0]
    assert subject.evidence[0].source == "lexical"
    assert subject.evidence[0].detail.startswith("“Klimawandels” in the abstract")


def test_a_retry_follows_the_hierarchy_but_not_for_fiction(model):
    result = index(model, "Zuckerrübenanbau und Klimawandel")
    details = {s.label: s.evidence[0].detail for s in result.subjects}
    assert details["Zuckerrübe"] == "part of the compound “Zuckerrübenanbau”"
    assert details["Nutzpflanzen"] == "broader than “Zuckerrübe”"
    assert details["Treibhauseffekt"] == "related to “Klimaänderung”"
    assert "Nutzpflanzen" not in labels(index(model, "Zuckerrübenanbau : Roman"))


def test_the_trained_searches_find_a_heading_that_the_text_does_not_name(library):
    words = library.invented.words[3]
    first = index(library.model, " ".join(words[:2]), " ".join(words)).subjects[0]
    assert first.id == library.invented.headings[3]["id"]
    assert {item.source for item in first.evidence} == {"catalogue", "learned", "embedding"}


def test_a_heading_that_no_record_has_is_found_by_a_part_of_its_name(trained, library, tmp_path):
    word = library.invented.words[3][0]
    added = {"id": "1000000-1", "label": f"{word} {library.invented.filler[0]}"}
    vocabulary = write_lines(tmp_path / "v.jsonl", [added, *library.invented.headings])
    [found] = [
        s for s in index(load(trained.store, vocabulary), word).subjects if s.id == added["id"]
    ]
    assert [item.source for item in found.evidence] == ["labels"]


def test_a_retry_takes_the_headings_of_the_records_that_are_nearest_in_the_embedding(library):
    result = index(library.model, library.invented.words[3][0], profile="spec")
    [found] = [s for s in result.subjects if s.id == library.invented.headings[3]["id"]]
    [evidence] = [item.detail for item in found.evidence if item.source == "neighbours"]
    assert "similar records, such as t" in evidence


@given(st.text(), st.text())
def test_any_text_gets_a_result(library, title, abstract):
    result = index(library.model, title, abstract)
    scores = [subject.score for subject in result.subjects]
    assert scores == sorted(scores, reverse=True)
    assert all(subject.evidence for subject in result.subjects)


def test_no_name_reaches_from_one_record_into_the_next(model):
    records = [Record(id="1", title="Öffentliches"), Record(id="2", title="Haus")]
    pipeline = Pipeline(model, AgenticConfig(enable_agentic_mode=False))
    assert [result.subjects for result in pipeline.run(records)] == [[], []]


@settings(max_examples=15)
@given(st.data())
def test_a_result_does_not_depend_on_the_other_records_of_its_batch(library, data):
    words = [word for topic in library.invented.words[:6] for word in topic] + ["der", ".", "12"]
    phrase = st.lists(st.sampled_from(words), max_size=8).map(" ".join)
    texts = data.draw(st.lists(st.tuples(phrase, phrase), min_size=2, max_size=5))
    records = [Record(id="1", title=title, abstract=abstract) for title, abstract in texts]
    pipeline = Pipeline(library.model, AgenticConfig(target_precision=0.95))
    assert pipeline.run(records) == [pipeline.run([record])[0] for record in records]
