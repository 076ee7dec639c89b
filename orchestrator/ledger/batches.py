"""The life of a job's batches: waiting, sent, and done or broken.

Every change to a batch is conditional on its delivery, so a task that comes twice or late
changes nothing.
"""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from indexing.core.messages import message
from indexing.core.records import Record
from indexing.core.results import Result, Trace
from orchestrator.ledger import damage, review_queue
from orchestrator.ledger.database import Part, insert_all
from orchestrator.ledger.jobs import Job
from orchestrator.ledger.schema import (
    LLM_COSTS,
    Counts,
    batches,
    counters,
    jobs,
    pack,
    pack_trace,
    records,
    results,
    unpack_result,
)

PIECES = 8
MAX_CRASHES = 3
"""A record fails only when it has crashed this often, since a process may die of anything."""


@dataclass(frozen=True)
class Batch:
    """One delivery of the records of a job from `start` up to `stop`."""

    job: int
    start: int
    stop: int
    delivery: int


class Batches(Part):
    """Hands out batches, and stores their results."""

    def claim(self, job: Job, window: int) -> list[Batch]:
        """Mark waiting batches as sent, until `window` of them are in flight."""
        with self._database.reading() as connection:  # mostly there is none, and no need to lock
            if not _due(connection, job, window):
                return []
        with self._database.writing() as connection:
            due = batches.c.start.in_(_due(connection, job, window))
            claimed = connection.execute(
                update(batches)
                .where(batches.c.job == job.id, due)
                .values(state="sent", delivery=batches.c.delivery + 1, sent=time.time())
                .returning(*batches.c)
            )
            return sorted(map(_batch, claimed), key=lambda batch: batch.start)

    def in_flight(self, job: Job, older_than: float = 0) -> list[Batch]:
        """The batches that were sent at least `older_than` seconds ago and have not ended."""
        age = func.abs(batches.c.sent - time.time())  # another machine's clock may be ahead
        query = select(batches).where(
            batches.c.job == job.id, batches.c.state == "sent", age >= older_than
        )
        return list(map(_batch, self._database.rows(query.order_by(batches.c.start))))

    def records(self, batch: Batch) -> list[Record]:
        query = (
            select(records)
            .where(records.c.job == batch.job)
            .where(records.c.position.between(batch.start, batch.stop - 1))
            .order_by(records.c.position)
        )
        return list(map(damage.record_in, self._database.rows(query)))

    def release(self, batch: Batch) -> bool:
        """Let a batch wait again, since its delivery is lost."""
        with self._database.writing() as connection:
            return _update_if_current(connection, batch, state="waiting") is not None

    def split_or_fail(self, job: Job, batch: Batch, cause: str) -> None:
        """Handle a crash: split the batch, or fail a single record that keeps crashing."""
        size = -(-(batch.stop - batch.start) // PIECES)
        pieces = [
            {"job": job.id, "start": start, "stop": min(start + size, batch.stop)}
            for start in range(batch.start + size, batch.stop, size)
        ]
        with self._database.writing() as connection:
            if pieces:
                if _update_if_current(connection, batch, state="waiting", stop=batch.start + size):
                    connection.execute(insert(batches), pieces)
                return
            counted = _update_if_current(connection, batch, crashes=batches.c.crashes + 1)
            if not counted or counted.crashes < MAX_CRASHES:
                _update_if_current(connection, batch, state="waiting")
                return
        [record] = self.records(batch)
        error = message(
            "The record could not be indexed: {cause}. `schlagwerk retry` tries it again.",
            cause=cause,
        )
        self.finish(batch, [Result.failure(record, error, job.model)], state="broken")

    def finish(
        self,
        batch: Batch,
        outcomes: Sequence[Result],
        traces: Sequence[Trace | None] = (),
        state: str = "done",
    ) -> bool:
        """Store a batch's results. Return False if this delivery is no longer the current one."""
        counts = Counts.of(outcomes)._asdict()
        rows = [
            {
                "job": batch.job,
                "position": position,
                "decision": result.decision,
                "retried": result.retried,
                "result": pack(result),
                "trace": trace and pack_trace(trace),
            }
            for position, result, trace in zip(
                range(batch.start, batch.stop),
                outcomes,
                traces or [None] * len(outcomes),
                strict=True,
            )
        ]
        entries = [
            review_queue.entry_of(batch.job, position, result)
            for position, result in enumerate(outcomes, batch.start)
            # An audit is of our headings, and a record whose own were left alone has none.
            if result.decision == "review"
            or (result.decision == "accept" and "subjects" not in result.skipped)
        ]
        sums = {name: batches.c[name] + number for name, number in counts.items() if number}
        with self._database.writing() as connection:
            if not _update_if_current(connection, batch, state=state, **sums):
                return False
            insert_all(connection, results, rows)
            review_queue.enqueue(connection, entries)
            _add_to_job(connection, batch.job, counts)
            self._add_to_counters(connection, batch.job, outcomes)
            return True

    def _add_to_counters(
        self, connection: Connection, job: int, outcomes: Sequence[Result]
    ) -> None:
        is_evaluation = connection.scalar(select(jobs.c.is_evaluation).where(jobs.c.id == job))
        counts: Counter[tuple[str, str]] = Counter()
        for result in () if is_evaluation else outcomes:
            counts["decision", result.decision] += 1
            for agent, iterations in result.agent_iterations.items():
                counts["retries", agent] += max(iterations - 1, 0)
        counts.update(_source_counts(job, outcomes))
        self._count(connection, counts)

    def _count(self, connection: Connection, counts: Mapping[tuple[str, str], int]) -> None:
        if not counts:
            return
        add = self._database.backend.insert(counters)
        more = {"value": counters.c.value + add.excluded.value}
        connection.execute(
            add.on_conflict_do_update(index_elements=["kind", "name"], set_=more),
            [{"kind": kind, "name": name, "value": n} for (kind, name), n in counts.items()],
        )

    def reopen_faulty(self, job: Job) -> int:
        """Reopen the batches that crashed or found a service down, and count their records."""
        of_job = batches.c.job == job.id
        faulty = (batches.c.state == "broken") | (
            batches.c.unanswered_server + batches.c.unanswered_source > 0
        )
        reset = [name for name in Counts._fields if name not in LLM_COSTS]
        with self._database.writing() as connection:
            rows = connection.execute(select(batches).where(of_job, faulty)).all()
            for row in rows:
                its = (results.c.job == job.id) & results.c.position.between(
                    row.start, row.stop - 1
                )
                if job.config.sources:
                    stored = connection.scalars(select(results.c.result).where(its))
                    outcomes = map(unpack_result, filter(damage.is_sound, stored))
                    counts = _source_counts(job.id, outcomes)
                    self._count(connection, {key: -number for key, number in counts.items()})
                connection.execute(delete(results).where(its))
                review_queue.dequeue(connection, job.id, row.start, row.stop - 1)
            connection.execute(delete(counters).where(counters.c.kind == f"{job.id} failed"))
            reopen = update(batches).where(of_job, faulty)
            connection.execute(reopen.values(state="waiting", crashes=0, **dict.fromkeys(reset, 0)))
            _add_to_job(connection, job.id, {n: -sum(getattr(r, n) for r in rows) for n in reset})
        return sum(row.stop - row.start for row in rows)


def _source_counts(job: int, outcomes: Iterable[Result]) -> Counter[tuple[str, str]]:
    """How often each source was asked, found something and failed, by the counters' keys."""
    counts: Counter[tuple[str, str]] = Counter()
    for result in outcomes:
        for name, use in result.sources.items():
            counts[f"{job} asked", name] += 1
            counts[f"{job} found", name] += use.found
            if use.problem:
                counts[f"{job} failed", f"{name} {use.problem}"] += 1
    return counts


def _due(connection: Connection, job: Job, window: int) -> list[int]:
    """The starts of the batches that may be sent now."""
    if connection.scalar(select(jobs.c.state).where(jobs.c.id == job.id)) != job.state:
        return []
    of_job = select(batches.c.start, batches.c.crashes).where(batches.c.job == job.id)
    in_flight = connection.execute(of_job.where(batches.c.state == "sent")).all()
    if len(in_flight) >= window or job.state == "cancelled":
        return []
    waiting = of_job.where(batches.c.state == "waiting").order_by(batches.c.start)
    due = connection.execute(waiting.limit(window - len(in_flight))).all()
    # A record that has crashed runs alone, so that its next crash counts against no other.
    if any(row.crashes for row in (*in_flight, *due)):
        due = [] if in_flight else due[:1]
    return [row.start for row in due]


def _update_if_current(connection: Connection, batch: Batch, **values: object) -> Row[Any] | None:
    change = update(batches).where(
        batches.c.job == batch.job,
        batches.c.start == batch.start,
        batches.c.delivery == batch.delivery,
        batches.c.state == "sent",
    )
    return connection.execute(change.values(values).returning(batches.c.crashes)).first()


def _add_to_job(connection: Connection, job: int, counts: Mapping[str, int]) -> None:
    if sums := {name: jobs.c[name] + number for name, number in counts.items() if number}:
        connection.execute(update(jobs).where(jobs.c.id == job).values(touched=time.time(), **sums))


def _batch(row: Row[Any]) -> Batch:
    return Batch(row.job, row.start, row.stop, row.delivery)
