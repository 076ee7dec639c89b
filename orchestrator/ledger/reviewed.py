"""The reviewed records across jobs, each whole and with its result, for a catalogue."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Row, func, select, update

from indexing.core.records import Record, without_original
from indexing.core.results import Result
from indexing.core.reviews import Review
from orchestrator.ledger import damage
from orchestrator.ledger.database import CHUNK, Part
from orchestrator.ledger.review_queue import hash_record
from orchestrator.ledger.schema import (
    SAME_RECORD,
    Damaged,
    jobs,
    pack,
    records,
    results,
    reviews,
    unpack_as,
    unpack_record,
    unpack_result,
)

_VERSIONS = (
    select(records, results.c.result, jobs.c.created, jobs.c.night)
    .join(results, SAME_RECORD)
    .join(jobs, jobs.c.id == records.c.job)
)


class Version(BaseModel):
    """A record as one job has read it, with the job's result."""

    job: int
    created: float
    is_nightly: bool
    record: Record
    result: Result


class _ReviewedRecord(Record):
    """A review's record. When its job is pruned, it gains the job's version of it."""

    kept: Version | None = None


@dataclass(frozen=True)
class ReviewedEntry:
    """A record that has a valid review."""

    number: int
    """The valid review's."""
    reviews: dict[int, Review]
    """All that it has had by their numbers, the undone ones too, the oldest first."""
    record: Record
    """Without its MARC or PICA fields."""
    job: int
    versions: list[Version]
    """The oldest first. There is none if the first release has pruned its job."""

    @property
    def review(self) -> Review:
        return self.reviews[self.number]


class Reviewed(Part):
    """Finds reviewed records for delivery, and keeps them when their jobs are pruned."""

    def last_number(self) -> int:
        """The newest review's number, or 0. Every later review gets a higher one."""
        return int(self._database.values(select(func.max(reviews.c.id)))[0] or 0)

    def entries(
        self, after: int, last: int, is_wanted: Callable[[Iterable[Review]], bool] = bool
    ) -> Iterator[ReviewedEntry]:
        """Each record whose valid review has a number in this range, if its reviews are wanted."""
        in_jobs = reviews.c.job.is_not(None) & ~reviews.c.undone & (reviews.c.id <= last)
        for rows in self._database.pages(reviews.c.id, select(reviews).where(in_jobs), after + 1):
            all_reviews = self._reviews(reviews.c.record_hash.in_([r.record_hash for r in rows]))
            wanted = [
                (row, unpack_as(_ReviewedRecord, row.record))
                for row in rows
                if row.id in all_reviews[row.record_hash]
                if is_wanted(all_reviews[row.record_hash].values())
            ]
            versions = self._versions([record.id for _, record in wanted])
            for row, record in wanted:
                found = [*filter(None, [record.kept]), *versions[row.record_hash]]
                found.sort(key=lambda version: version.job)
                yield ReviewedEntry(row.id, all_reviews[row.record_hash], record, row.job, found)

    def _reviews(self, condition: ColumnElement[bool]) -> defaultdict[int, dict[int, Review]]:
        """The reviews by their records' hashes and their numbers, the oldest first."""
        found: defaultdict[int, dict[int, Review]] = defaultdict(dict)
        rows = self._database.rows(select(reviews).where(condition).order_by(reviews.c.id))
        for row in damage.sound_reviews(self._database, rows):
            found[row.record_hash][row.id] = unpack_as(Review, row.review)
        return found

    def _versions(self, ids: Sequence[str]) -> defaultdict[int, list[Version]]:
        """All that the jobs have of these ids, by the records' hashes."""
        found: defaultdict[int, list[Version]] = defaultdict(list)
        for row in self._database.rows(_VERSIONS.where(records.c.record_id.in_(ids))):
            if version := self._version(row):
                found[hash_record(version.record)].append(version)
        return found

    def _version(self, row: Row[Any]) -> Version | None:
        try:
            record, result = unpack_record(row.record), unpack_result(row.result)
        except Damaged:
            record, result = damage.note(self._database, row.job, row.position)
        origin = {"job": row.job, "created": row.created, "is_nightly": row.night is not None}
        return None if record.error else Version(**origin, record=record, result=result)

    def applied(
        self, pairs: Iterable[tuple[Record, Result]], last: int
    ) -> Iterator[tuple[Record, Result, int]]:
        """Apply the reviews up to a number. Each record comes with its review's number, or 0."""
        rest, valid = iter(pairs), ~reviews.c.undone & (reviews.c.id <= last)
        while chunk := [(hash_record(pair[0]), *pair) for pair in itertools.islice(rest, CHUNK)]:
            found = self._reviews(valid & reviews.c.record_hash.in_([entry[0] for entry in chunk]))
            for key, record, result in chunk:
                number = 0 if record.error else max(found[key], default=0)
                yield record, found[key][number].applied_to(result) if number else result, number

    def keep(self, job: int) -> None:
        """Copy a job's reviewed records to their reviews, so that they outlive the job."""
        same = (reviews.c.job == records.c.job) & (reviews.c.position == records.c.position)
        query = _VERSIONS.add_columns(reviews.c.id).join(reviews, same).where(reviews.c.job == job)
        for rows in self._database.pages(reviews.c.id, query):
            versions = {row.id: self._version(row) for row in rows}
            with self._database.writing() as connection:
                for number, version in versions.items():
                    if version:
                        change = update(reviews).where(reviews.c.id == number)
                        connection.execute(change.values(record=pack(_with_kept(version))))


def _with_kept(version: Version) -> _ReviewedRecord:
    shorter = version.model_copy(update={"result": version.result.without_trace()})
    return _ReviewedRecord(**dict(without_original(version.record)), kept=shorter)
