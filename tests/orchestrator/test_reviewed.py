"""Reviews arrive in the catalogue: with the next night, or by an export across jobs."""

import datetime as dt

import pymarc
import pytest
from sqlalchemy import update

from indexing.core.reviews import Choice
from indexing.model.reviews import make_review
from orchestrator.intake import Input, open_job
from orchestrator.ledger import schema
from orchestrator.ledger.review_queue import Pile
from schlagwerk.jobs import exporting
from schlagwerk.settings import Settings
from tests.catalogues import binary, marc
from tests.library import read_lines

KATALYSE, OWN = "4029921-1", "044K $7gnd/4011882-4$aDeutschland"


def review(nights, record_id, *subjects, at=None, **choice):
    """Review the record in its newest job, in place of any earlier review."""
    [entry] = nights.ledger.history.find(record_id)
    if nights.ledger.reviews.of(entry.record):
        nights.ledger.reviews.undo("ada")
    model = nights.store.open(nights.store.require_current())
    ids = model.vocabulary.current(subjects)
    made = make_review(Choice(subjects=ids, **choice), "ada", entry.result, model)
    made.checked.at = at or made.checked.at
    nights.ledger.reviews.add(made, nights.ledger.reviews.sheet(entry.job, entry.position))


def prune(nights):
    for job in nights.ledger.jobs.latest(None):
        nights.ledger.jobs.discard(job)


def changes(patch):
    """Each line's sign and heading, and whether a machine gave it."""
    lines = [line for line in patch.splitlines() if line.startswith(("+ 044", "- 044"))]
    return sorted(
        (line[0], line.split("$a")[1].split("$")[0], "$Aschlagwerk" in line) for line in lines
    )


def export(nights, name, since=None):
    path = nights.drop.with_name("out")
    output = exporting.checked_output(Settings(home=nights.home), path, name, [], "accepted")
    return exporting.export_reviewed(nights.ledger, output, since), path


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_reviewed_record_is_in_the_next_night_once_whole_and_with_its_chain(nights, is_pruned):
    records = [marc("1", "Wald", "300 ## $a99 Seiten"), marc("2", "Biene")]
    (nights.drop / "new.mrc").write_bytes(binary(records))
    assert list(nights.night(format="marc").files) == ["review.xlsx"]
    review(nights, "1", "Wald", chains=[[KATALYSE]])
    if is_pruned:
        prune(nights)
    night = nights.night(format="marc")
    [record] = pymarc.MARCReader(night.files["accepted.mrc"].read_bytes())
    assert (record["300"]["a"], record["689"]["a"]) == ("99 Seiten", "Katalyse")
    assert record["883"].indicator1 == "2" and "Reviewed since the last run: 1." in night.report
    assert not nights.night(format="marc").files


def test_the_summary_counts_a_reviewed_record_that_cannot_be_written(nights):
    nights.put("1.jsonl", noppn="Wald")
    nights.night(format="pica-patch")
    review(nights, "noppn", "Wald")
    night = nights.night(format="pica-patch")
    assert "last run: 1. Of those, 1 cannot be written." in night.report and not night.is_clean


def test_a_review_comes_once_whenever_it_is_made(nightly):
    nightly.put("1.jsonl", again="Wald", retitled="Holz", undone="Honig")
    nightly.night()
    nightly.put("2.jsonl", meanwhile="Biene", retitled="Holzbau", late="Wald")
    (nightly.drop / "3.jsonl").write_text('{"id": "again", "title": "Wald", "abstract": "Neu"}')
    for name in ("again", "retitled", "undone"):
        review(nightly, name, "Katalyse")
    nightly.ledger.reviews.undo("ada")
    nightly.index((run := nightly.of()).open())
    review(nightly, "meanwhile", "Katalyse")
    night = nightly.close(run)
    assert sorted(night.ids("accepted.jsonl")) == ["again", "meanwhile"]
    assert night.ids("review.jsonl") == ["retitled", "late"]
    assert "so not delivered:\n  retitled\n" in night.report
    review(nightly, "late", "Katalyse")
    nightly.ledger.jobs.set_state(nightly.of().open(), "cancelled")
    nightly.of().close()
    assert [nightly.night().ids("accepted.jsonl") for _ in range(2)] == [["late"], []]


def test_a_record_without_an_id_is_delivered_though_another_has_taken_its_line(nightly):
    (table := nightly.drop / "new.csv").write_text("title\nWald\n")
    nightly.night()
    review(nightly, "new.csv:2", "Katalyse")
    table.write_text("title\nBiene\n")
    night = nightly.night()
    assert [result["title"] for result in read_lines(night.files["accepted.jsonl"])] == ["Wald"]


def test_a_run_that_is_killed_before_its_end_delivers_the_same_again(nightly, monkeypatch):
    nightly.put("1.jsonl", a="Wald")
    nightly.night()
    review(nightly, "a", "Katalyse")
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(nightly.ledger.nights, "succeed", None)
        nightly.night()
    assert nightly.close(nightly.of()).ids("accepted.jsonl") == ["a"]


def test_a_night_leaves_other_jobs_records_to_the_export(nightly):
    path = nightly.put(".backlog.jsonl", a="Wald", b="Biene", c="Holz")
    model, config = nightly.store.require_current(), nightly.of().plan.config
    for limit in (2, 3):
        nightly.index(open_job(nightly.ledger, Input([path], limit), model, config, 5))
    review(nightly, "a", "Katalyse", at=dt.datetime(2026, 2, 28, 23, 30, tzinfo=dt.UTC))
    review(nightly, "c", "Katalyse")
    assert not nightly.night().files
    for since, ids in ((None, "ac"), ("2026-03-01", "ac"), ("2026-03-01T00:00Z", "c")):
        _, path = export(nightly, "jsonl", since and dt.datetime.fromisoformat(since))
        assert [result["id"] for result in read_lines(path) if result["checked"]] == list(ids)


def test_a_correction_takes_out_just_what_was_delivered(nightly):
    def patch():
        return nightly.night(format="pica-patch").files["accepted.patch"].read_text()

    (nightly.drop / "new.pp").write_text(f"003@ $01\n021A $aWald und Katalyse!\n{OWN}\n")
    first = patch()
    review(nightly, "1", "Wald", at=dt.datetime(2026, 3, 1, tzinfo=dt.UTC))
    assert export(nightly, "pica-patch")[1].read_text() == (second := patch())
    assert changes(second) == [("+", "Wald", False), ("-", "Katalyse", True), ("-", "Wald", True)]
    assert {line[1:] for line in second.splitlines() if line[:1] == "-"} == {
        line[1:] for line in first.splitlines() if line[:1] == "+"
    }
    review(nightly, "1", "Katalyse")
    assert changes(third := patch()) == [("+", "Katalyse", False), ("-", "Wald", False)]
    assert export(nightly, "pica-patch", dt.datetime(2026, 3, 2))[1].read_text() == third
    whole = export(nightly, "pica")[1].read_text()
    assert OWN in whole and "$aKatalyse" in whole and "$aWald$" not in whole


def test_in_pica3_a_correction_adds_what_is_new_and_names_the_rest(nightly):
    (nightly.drop / "new.pp").write_text("003@ $01\n021A $aWald und Katalyse!\n")
    nightly.night(format="pica3")
    review(nightly, "1", "Wald", "Biene")
    night = nightly.night(format="pica3")
    assert night.files["accepted.pica3"].read_text() == "0100 1\n5580 Biene\n\n"
    assert "To remove by hand:\n  1: 5580 Katalyse" in night.report


def test_a_record_that_is_no_longer_whole_is_named_and_replaces_none(nightly, monkeypatch, caplog):
    (nightly.drop / "new.mrc").write_bytes(binary([marc("1", "Wald")]))
    nightly.night()
    review(nightly, "1", "Katalyse")
    monkeypatch.setattr("orchestrator.ledger.reviewed.Reviewed.keep", lambda *_: None)
    prune(nightly)
    assert "record 1 is pruned" in nightly.night(format="marc").report
    status, path = export(nightly, "marc")
    assert (status, path.read_bytes()) == (1, b"")
    [result] = read_lines(export(nightly, "jsonl")[1])
    assert [subject["id"] for subject in result["subjects"]] == [KATALYSE]


def test_a_damaged_review_is_named_and_its_record_waits_again(nightly, caplog):
    nightly.put("1.jsonl", a="Wald", b="Biene")
    nightly.night()
    for name in "ab":
        review(nightly, name, "Katalyse")
    first = update(schema.reviews).where(schema.reviews.c.id == 1)
    nightly.ledger.database.write(first.values(review=b"x\x01damaged"))
    assert nightly.night().ids("accepted.jsonl") == ["b"]
    assert "review by ada of the record a is damaged" in caplog.text
    assert nightly.ledger.reviews.take("bo", Pile()).record.id == "a"


def test_the_author_of_a_damaged_review_gets_its_record_from_any_job(nightly):
    nightly.put("1.jsonl", a="Wald")
    nightly.night()
    review(nightly, "a", "Katalyse")
    ledger, [first] = nightly.ledger, nightly.ledger.jobs.latest(None)
    [(record, result)] = ledger.jobs.pairs(first)
    later = ledger.jobs.open("later", [], first.model, first.config)
    later = ledger.jobs.add_records(later, [record], 1)
    ledger.batches.finish(*ledger.batches.claim(later, 1), [result])
    ledger.jobs.discard(first)
    ledger.database.write(update(schema.reviews).values(review=b"x\x01damaged"))
    assert ledger.reviews.last_by("ada", record) is None
    assert ledger.reviews.take("ada", Pile()).job == later.id
