import json
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexing.agents.meta import MetaAgent
from indexing.errors import ServiceError
from indexing.records import Record
from indexing.results import Result
from indexing.settings import AgenticConfig
from orchestrator.database import Database
from orchestrator.jobs import run_here
from orchestrator.ledger import Ledger

RECORDS = [Record(id=str(n), title=f"Wald {n}") for n in range(11)]


def new_job(folder, batch_size=3):
    ledger = Ledger(Database(folder / "ledger.sqlite"))
    job = ledger.open_job("print", [], "model", AgenticConfig())
    return ledger, ledger.take_in(job, RECORDS, batch_size)


def finish(ledger, batch):
    return ledger.finish(batch, [Result.failure(r, "x", "model") for r in ledger.records(batch)])


@given(st.lists(st.tuples(st.sampled_from("cfrs"), st.integers(0, 30)), max_size=30))
def test_whatever_is_delivered_twice_or_late_each_record_ends_once(tmp_path_factory, events):
    ledger, job = new_job(tmp_path_factory.mktemp("ledger"))
    sent = ledger.claim(job, 2)
    for event, number in events:
        batch = sent[number % len(sent)]
        if event == "c":
            sent += ledger.claim(job, 2)
        elif event == "f":
            finish(ledger, batch)
        elif event == "r":
            ledger.release(batch)
        elif batch.stop - batch.start > 1:
            ledger.split(batch)
        assert len(ledger.in_flight(job)) <= 2
    for batch in ledger.in_flight(job) + ledger.claim(job, 99):
        assert finish(ledger, batch)
    assert [json.loads(result)["id"] for result in ledger.results(job)] == [r.id for r in RECORDS]
    assert ledger.tally(job).done == len(RECORDS)


def test_a_record_that_breaks_an_agent_fails_alone(tmp_path, lexical_model):
    class Fragile(MetaAgent):
        def plan(self, records):
            if RECORDS[4] in records:
                raise ZeroDivisionError("planted")
            return super().plan(records)

    ledger, job = new_job(tmp_path, batch_size=8)
    run_here(ledger, job, Fragile(lexical_model, AgenticConfig()), None, lambda tally: None)
    errors = [json.loads(result)["error"] for result in ledger.results(job)]
    assert [place for place, error in enumerate(errors) if error] == [4]
    assert "planted" in errors[4]
    ledger.reopen_faulty(job)
    run_here(ledger, job, MetaAgent(lexical_model, AgenticConfig()), None, lambda tally: None)
    assert (ledger.tally(job).review, ledger.tally(job).failed) == (len(RECORDS), 0)


def test_a_ledger_of_a_later_format_is_refused(tmp_path):
    new_job(tmp_path)
    with sqlite3.connect(tmp_path / "ledger.sqlite") as connection:
        connection.execute("UPDATE ledger_format SET version = 99")
    with pytest.raises(ServiceError, match="Upgrade"):
        new_job(tmp_path)
