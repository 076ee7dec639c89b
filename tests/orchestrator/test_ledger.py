"""Each test runs on SQLite and on PostgreSQL."""

import json
import re
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import inspect, text

from indexing.core.config import AgenticConfig
from indexing.core.errors import InputError, ServiceError, SettingsError
from indexing.core.records import Record
from indexing.core.results import Class, Result
from indexing.pipeline.runner import Pipeline
from orchestrator.intake import Input, open_job
from orchestrator.ledger import Ledger, database, schema
from orchestrator.ledger.review_queue import Pile
from orchestrator.ledger.schema import metadata
from orchestrator.running import run_here
from tests.library import write_lines

RECORDS = [Record(id=str(n), title=f"Wald {n}") for n in range(11)]


@pytest.fixture
def ledger(ledger_url):
    return Ledger(ledger_url)


def new_job(ledger, batch_size=3):
    job = ledger.jobs.open(uuid.uuid4().hex, [], "model", AgenticConfig())
    return ledger.jobs.add_records(job, RECORDS, batch_size)


def finish(ledger, batch):
    results = [Result.failure(record, "x", "model") for record in ledger.batches.records(batch)]
    return ledger.batches.finish(batch, results)


def ids(ledger, job):
    return [json.loads(result)["id"] for result in ledger.jobs.results(ledger.jobs.get(job.id))]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.lists(st.tuples(st.sampled_from("cfrbxo"), st.integers(0, 30)), max_size=30))
def test_whatever_is_delivered_twice_or_late_each_record_ends_once(ledger, events):
    job, batches = new_job(ledger), ledger.batches
    sent = batches.claim(job, 2)
    for event, number in events:
        batch = sent[number % len(sent)]
        if event == "c":
            sent += batches.claim(job, 2)
        elif event == "f":
            finish(ledger, batch)
        elif event == "r":
            batches.release(batch)
        elif event == "b":
            batches.split_or_fail(job, batch, "x")
        elif event == "o":
            batches.reopen_faulty(job)
        else:
            ledger.jobs.set_state(job, "cancelled")
            assert not finish(ledger, batch) and not batches.claim(job, 2)
            ledger.jobs.set_state(job, "held")
        assert len(batches.in_flight(job)) <= 2
    while in_flight := batches.in_flight(job) + batches.claim(job, 99):
        assert all(finish(ledger, batch) for batch in in_flight)
    assert ids(ledger, job) == [record.id for record in RECORDS]
    assert ledger.jobs.get(job.id).counts.done == len(RECORDS)


def test_those_who_race_for_a_new_ledger_and_its_batches_do_each_once(ledger_url):
    with ThreadPoolExecutor(4) as pool:
        ledgers = list(pool.map(Ledger, [ledger_url] * 4))
        job = new_job(ledgers[0], batch_size=1)
        claims = [
            b
            for part in pool.map(lambda ledger: ledger.batches.claim(job, 99), ledgers)
            for b in part
        ]
        finished = pool.map(lambda ledger: sum(finish(ledger, batch) for batch in claims), ledgers)
        assert (len(claims), sum(finished)) == (len(RECORDS), len(RECORDS))
    assert ledgers[0].history.counters("decision") == {"failed": len(RECORDS)}


def test_a_record_that_breaks_an_agent_fails_alone(ledger, lexical_model):
    class Fragile(Pipeline):
        def process(self, records, llm):
            if RECORDS[4] in records:
                raise ZeroDivisionError("planted")
            return super().process(records, llm)

    job = new_job(ledger, batch_size=11)
    run_here(ledger, job, Fragile(lexical_model, AgenticConfig()), None, lambda job: None)
    errors = [json.loads(result)["error"] for result in ledger.jobs.results(job)]
    assert [place for place, error in enumerate(errors) if error] == [4]
    assert "planted" in errors[4]
    assert ledger.batches.reopen_faulty(job) == 1
    run_here(ledger, job, Pipeline(lexical_model, AgenticConfig()), None, lambda job: None)
    assert ledger.jobs.get(job.id).counts[:3] == (0, len(RECORDS), 0)


def test_a_record_that_crashed_runs_alone_and_one_crash_fails_none(ledger):
    job = new_job(ledger, batch_size=1)
    first, second = ledger.batches.claim(job, 2)
    ledger.batches.split_or_fail(job, first, "died")
    assert ledger.batches.claim(job, 4) == []
    finish(ledger, second)
    assert [batch.start for batch in ledger.batches.claim(job, 4)] == [0]
    assert ledger.batches.claim(job, 4) == []


def test_a_record_of_any_id_is_found_with_its_trace(ledger, lexical_model):
    record = Record(id="".join(uuid.uuid5(uuid.NAMESPACE_URL, str(n)).hex for n in range(300)))
    job = ledger.jobs.open("print", [], "model", AgenticConfig())
    job = ledger.jobs.add_records(job, [*RECORDS, record.model_copy(update={"title": "Wald"})], 5)
    run_here(ledger, job, Pipeline(lexical_model, AgenticConfig()), None, lambda job: None)
    [entry] = ledger.history.find(record.id)
    assert (entry.position, entry.trace.terms) == (len(RECORDS), ["Wald"])
    sample = ledger.history.sample(job, 4)
    assert len(sample) == 4 and sample == ledger.history.sample(job, 4)


@pytest.mark.parametrize("typed", ["QP 340", "qp340", "QP  3"])
def test_a_pile_of_the_rvk_needs_no_blank(typed):
    assert Pile(scheme="rvk", notation=typed).admits({"rvk": "QP 340"})
    assert not Pile(scheme="rvk", notation=typed).admits({"rvk": "QP 430"})


def test_a_pile_takes_a_scheme_of_the_library(ledger):
    job, shelves = new_job(ledger, batch_size=11), ["Hist 5", "Bio 9", "Hist Ö 2", *["Öko"] * 8]
    results = [
        Result(id=record.id, title=record.title, decision="review", reason="", model="model")
        for record in RECORDS
    ]
    for result, notation in zip(results, shelves, strict=True):
        result.classes = {
            "shelf": [Class(notation=notation, caption="", score=1, selected=True, calibrated=True)]
        }
    ledger.batches.finish(*ledger.batches.claim(job, 1), results)
    history, reviews = Pile(scheme="shelf", notation="hist "), ledger.reviews
    assert reviews.take("ada", Pile(scheme="shelf", notation="Bio")).position == 1
    assert [reviews.take(name, history).position for name in ("ada", "bo", "ada")] == [0, 2, 0]
    assert reviews.take("cy", history) is None
    assert [reviews.waiting(Pile(1, scheme, "ö"), 99) for scheme in ("shelf", "dk")] == [8, 0]
    ledger.jobs.discard(job)
    assert reviews.waiting(history, 99) == 0


def test_a_lock_has_one_holder(ledger, ledger_url):
    job, other = new_job(ledger), Ledger(ledger_url)
    with ledger.lock_job(job) as is_locked:
        assert is_locked and other.is_job_locked(job)
    assert not other.is_job_locked(job)


def test_a_file_that_changes_while_it_is_read_leaves_no_job(ledger, tmp_path):
    class Growing(Input):
        def records(self):
            yield from super().records()
            write_lines(path, [{"title": "Wald"}] * 2)

    path = write_lines(tmp_path / "in.jsonl", [{"title": "Wald"}])
    with pytest.raises(InputError, match="changed while"):
        open_job(ledger, Growing([path]), "model", AgenticConfig(), 5)
    assert ledger.jobs.latest(None) == [] and new_job(ledger).id == 1


def test_a_refused_job_keeps_its_number_if_another_has_come_or_has_opened_it(ledger):
    first, _, third = (ledger.jobs.open(name, [], "model", AgenticConfig()) for name in "abc")
    ledger.database.write(text("UPDATE jobs SET created = 1, touched = 1"))
    ledger.jobs.open("c", [], "model", AgenticConfig())
    ledger.jobs.refuse(first)
    ledger.jobs.refuse(third)
    assert new_job(ledger).id == 4


def test_results_that_are_pruned_meanwhile_are_not_served_in_part(ledger):
    job = new_job(ledger, batch_size=20)
    finish(ledger, *ledger.batches.claim(job, 1))
    results = ledger.jobs.results(ledger.jobs.get(job.id))
    ledger.jobs.discard(job)
    with pytest.raises(ServiceError, match="meanwhile"):
        list(results)


def described(connection):
    """The columns, keys and indexes of each table."""
    inspector = inspect(connection)
    return {
        table: (
            {
                column["name"]: (type(column["type"]), column["nullable"])
                for column in inspector.get_columns(table)
            },
            inspector.get_pk_constraint(table),
            inspector.get_foreign_keys(table),
            inspector.get_unique_constraints(table),
            {index["name"]: index["column_names"] for index in inspector.get_indexes(table)},
        )
        for table in inspector.get_table_names()
    }


def write_format_5(ledger_url, more=""):
    script = Path(__file__).with_name("ledger-5.sql").read_text() + more
    if ledger_url.startswith("postgresql"):
        script = re.sub(
            r"INTEGER NOT NULL PRIMARY KEY\s+AUTOINCREMENT", "SERIAL PRIMARY KEY", script
        )
        script = re.sub(r"WITHOUT\s+ROWID", "", script).replace("BLOB", "BYTEA")
    values = {
        f"record{n}": zlib.compress(b'{"id": "%d", "title": "Wald"}' % n) for n in range(2)
    } | {"result": zlib.compress(b'{"id": "0"}')}
    with database.open_backend(ledger_url).engine.begin() as connection:
        for statement in script.split(";")[:-1]:
            connection.execute(text(statement), values)


def test_an_evaluation_and_what_it_left_out_are_migrated(ledger_url):
    write_format_5(
        ledger_url,
        """UPDATE jobs SET "key" = 'eval-1';
        INSERT INTO counters VALUES ('1 left out', 'One.', 0), ('1 left out', 'Two.', 1);""",
    )
    jobs = Ledger(ledger_url).jobs
    assert jobs.get(1).is_evaluation and sorted(jobs.left_out(1)) == ["One.", "Two."]


def test_a_released_ledger_opens_whole_and_its_job_goes_on(ledger_url):
    write_format_5(ledger_url)
    ledger = Ledger(ledger_url)
    job = ledger.jobs.open("print", [], "model", AgenticConfig())
    assert (job.id, job.total, job.counts.accept, job.state) == (1, 2, 1, "held")
    assert not job.is_evaluation and ledger.jobs.left_out(1) == []
    finish(ledger, *ledger.batches.claim(job, 9))
    assert ids(ledger, job) == ["0", "1"] and ledger.history.jobs_with("1") == [1]
    assert new_job(ledger).id == 2
    piles = [Pile(1, scheme, "ZC 7", audit=True) for scheme in ("rvk", "ddc")]
    assert [ledger.reviews.waiting(pile, 9) for pile in piles] == [1, 0]
    with ledger.database.writing() as connection:
        migrated = described(connection)
        metadata.drop_all(connection)
        metadata.create_all(connection)
        assert migrated == described(connection)


def test_a_migration_runs_once(ledger, ledger_url, monkeypatch):
    ran, following = [], schema.LEDGER_FORMAT + 1
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, ran.append))
    monkeypatch.setattr(database, "LEDGER_FORMAT", following)
    for _ in range(2):
        with Ledger(ledger_url).database.reading() as connection:
            assert (schema.stored_format(connection), len(ran)) == (following, 1)


@pytest.mark.parametrize(("version", "remedy"), [(99, "Upgrade"), (4, "move it away")])
def test_a_ledger_of_an_unknown_format_is_refused(ledger, ledger_url, version, remedy):
    with ledger.database.writing() as connection:
        connection.execute(text(f"UPDATE ledger_format SET version = {version}"))
    with pytest.raises(ServiceError, match=remedy):
        Ledger(ledger_url)


def test_another_kind_of_address_is_refused_without_showing_it():
    with pytest.raises(SettingsError) as refusal:
        Ledger("mysql://me:secret@localhost/ledger")
    assert "secret" not in str(refusal.value)
