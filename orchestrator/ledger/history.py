"""Finished records with their traces: one by its id, or a sample of a job."""

import random
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, func, select

from indexing.core.errors import NotFound
from indexing.core.messages import message
from indexing.core.records import Record, without_original
from indexing.core.results import Result, Trace
from orchestrator.ledger import damage
from orchestrator.ledger.database import Part
from orchestrator.ledger.jobs import Job
from orchestrator.ledger.schema import (
    SAME_RECORD,
    Damaged,
    counters,
    records,
    results,
    unpack_record,
    unpack_result,
    unpack_trace,
)

MAX_FOUND = 20
"""The most records with one id that a look-up gives."""


class Entry(NamedTuple):
    """A finished record with its place, result and trace."""

    job: int
    position: int
    record: Record
    result: Result
    trace: Trace | None


class SourceCounts(NamedTuple):
    """How many of a job's records an outside source was asked about, found, and failed for."""

    asked: int
    found: int
    failures: Counter[str]
    """By their cause."""


class History(Part):
    """Reads what jobs have done, for `explain` and `inspect`."""

    def jobs_with(self, record_id: str) -> list[int]:
        """The jobs that have finished a record with this id, the newest first."""
        query = (
            select(records.c.job).join(results, SAME_RECORD).where(records.c.record_id == record_id)
        )
        return sorted(self._database.values(query.distinct()), reverse=True)

    def find(self, record_id: str, job: int | None = None) -> list[Entry]:
        """The records with this id in one job, by default the newest that has finished one."""
        jobs = self.jobs_with(record_id)
        if not jobs or (job and job not in jobs):
            raise NotFound(self._not_found_message(record_id, job, jobs))
        # Without the job in the query, the database cannot prefer its key to the id's index.
        query = select(records.c.job, records.c.position).where(records.c.record_id == record_id)
        job = job or jobs[0]
        positions = sorted(row.position for row in self._database.rows(query) if row.job == job)
        return self._entries(job, results.c.position.in_(positions[:MAX_FOUND]))

    def at(self, job: int, position: int) -> Entry:
        for entry in self._entries(job, results.c.position == position):
            return entry
        raise no_result(job, position)

    def _not_found_message(self, record_id: str, job: int | None, finished: list[int]) -> str:
        query = select(records.c.job).where(records.c.record_id == record_id).distinct()
        if waiting := [other for other in self._database.values(query) if job in (None, other)]:
            return message(
                "The record '{record}' has no result yet. Wait for job {job:d}.",
                record=record_id,
                job=max(waiting),
            )
        if finished:
            return message(
                "Job {job} has no record '{record}'. Job {other:d} has one.",
                job=job,
                record=record_id,
                other=finished[0],
            )
        return message(
            "No job has a record '{record}'. Check the id; its job may have been pruned.",
            record=record_id,
        )

    def sample(self, job: Job, size: int) -> list[Entry]:
        return self._entries(job.id, results.c.position.in_(self._sample_positions(job, size)))

    def sample_input(self, job: Job, size: int) -> list[Record]:
        """The records of `sample`, without their results."""
        sampled = records.c.position.in_(self._sample_positions(job, size))
        query = select(records).where(records.c.job == job.id, sampled)
        return [without_original(damage.record_in(row)) for row in self._database.rows(query)]

    def _sample_positions(self, job: Job, size: int) -> list[int]:
        """Positions at random among those that are done, the same each time."""
        query = select(func.max(results.c.position)).where(results.c.job == job.id)
        positions = range((self._database.values(query)[0] or 0) + 1)
        return random.Random(0).sample(positions, min(size, len(positions)))

    def _entries(self, job: int, condition: ColumnElement[bool]) -> list[Entry]:
        query = select(results, records.c.record).join(records, SAME_RECORD)
        query = query.where(results.c.job == job, condition).order_by(results.c.position)
        return list(map(self._entry, self._database.rows(query)))

    def _entry(self, row: Row[Any]) -> Entry:
        try:
            record, result = unpack_record(row.record), unpack_result(row.result)
            trace = unpack_trace(row.trace) if row.trace else None
        except Damaged:
            (record, result), trace = damage.note(self._database, row.job, row.position), None
        return Entry(row.job, row.position, without_original(record), result, trace)

    def counters(self, kind: str) -> dict[str, int]:
        """The counters of one kind, by name."""
        rows = self._database.rows(select(counters).where(counters.c.kind == kind))
        return {row.name: row.value for row in rows}

    def source_use(self, job: Job) -> dict[str, SourceCounts]:
        kinds = [f"{job.id} {kind}" for kind in ("asked", "found", "failed")]
        asked, found, failed = map(self.counters, kinds)
        causes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for key, number in failed.items():
            name, _, cause = key.partition(" ")
            causes[name][cause] = number
        return {
            name: SourceCounts(asked.get(name, 0), found.get(name, 0), causes[name])
            for name in job.config.source_names
        }


def no_result(job: int, position: int) -> NotFound:
    return NotFound(
        message(
            "Job {job:d} has no result at {position:d}. It may have been pruned.",
            job=job,
            position=position,
        )
    )
