"""The stored reviews. No decision is ever changed or removed: undoing one only marks it."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from indexing.analysis.works import work_key
from indexing.core.errors import Conflict, NotFound
from indexing.core.messages import message
from indexing.core.records import Record, without_original
from indexing.core.results import Result
from indexing.core.reviews import Review
from orchestrator.ledger import damage, review_queue
from orchestrator.ledger.database import Part
from orchestrator.ledger.history import no_result
from orchestrator.ledger.review_queue import Pile, first_classes, hash_record
from orchestrator.ledger.reviewed import Reviewed
from orchestrator.ledger.schema import (
    Damaged,
    holds,
    pack,
    records,
    results,
    reviews,
    unpack_as,
    unpack_record,
    unpack_result,
    unreviewed,
)

_VALID = ~reviews.c.undone


class Sheet(NamedTuple):
    """A record with its result, as a reviewer gets it."""

    job: int
    position: int
    record: Record
    result: Result


class Audit(NamedTuple):
    """The accepted records that were reviewed, with their proposed and confirmed headings."""

    records: int
    proposed: int
    confirmed: int


class StoredReview(Review):
    """A review with what the ledger packs beside it. The first release wrote none of that."""

    stored: float = 0
    """When, more exactly than the review says."""
    firsts: dict[str, str] | None = None
    """The result's first class in each scheme."""
    replaces: int | None = None

    @property
    def time(self) -> float:
        return self.stored or self.checked.at.timestamp()

    @property
    def classes_of_pile(self) -> dict[str, str]:
        """The classes by which the record was in a pile. The review's own may stand in."""
        return first_classes(self) if self.firsts is None else self.firsts


class Reviews(Part):
    """Hands records to reviewers, and stores and finds their reviews."""

    def sheet(self, job: int, position: int) -> Sheet:
        with suppress(Damaged), self._database.reading() as connection:
            return _sheet(connection, job, position)
        return Sheet(job, position, *damage.note(self._database, job, position))

    def take(self, reviewer: str, pile: Pile) -> Sheet | None:
        """Reserve the pile's next free record for the reviewer, unless they hold one of it."""
        while True:
            with self._database.writing() as connection:
                if (entry := review_queue.next_free(connection, reviewer, pile)) is None:
                    return None
                with suppress(Damaged):
                    sheet = _sheet(connection, entry.job, entry.position)
                    review_queue.hold(connection, reviewer, entry.record_hash)
                    return sheet
            damage.note(self._database, entry.job, entry.position)  # it leaves the queue

    def hold(self, reviewer: str, sheet: Sheet) -> None:
        """Reserve this record, unless someone else has."""
        with self._database.writing() as connection:
            _hold_if_free(connection, reviewer, sheet)

    def waiting(self, pile: Pile, limit: int) -> int:
        with self._database.reading() as connection:
            return review_queue.count(connection, pile, limit)

    def dequeue_job(self, job: int, total: int) -> None:
        """Take a job's records out of the review queue."""
        with self._database.writing() as connection:
            review_queue.dequeue(connection, job, 0, total)

    def skip(self, reviewer: str, sheet: Sheet) -> None:
        with self._database.writing() as connection:
            review_queue.hold(connection, reviewer, hash_record(sheet.record), skipped=True)

    def count_skipped(self, reviewer: str) -> int:
        query = select(func.count()).where(review_queue.skipped_by(reviewer))
        return int(self._database.values(query)[0])

    def unskip(self, reviewer: str, leaving: Sheet | None = None) -> None:
        """Let the reviewer get the skipped records again, and give up the one that they leave."""
        with self._database.writing() as connection:
            connection.execute(delete(holds).where(review_queue.skipped_by(reviewer)))
            if leaving:
                review_queue.release(connection, reviewer, hash_record(leaving.record))

    def add(self, review: Review, sheet: Sheet, replace: bool = False) -> None:
        """Store a review. If the record is reviewed or another holds it, that needs `replace`."""
        record_hash, reviewer = hash_record(sheet.record), review.checked.by
        same = (reviews.c.record_hash == record_hash) & _VALID
        with self._database.writing() as connection:
            earlier = connection.execute(select(reviews).where(same)).first()
            if replace:
                connection.execute(update(reviews).where(same).values(undone=True))
            elif earlier:
                raise Conflict(
                    message(
                        "{name} has reviewed this record already. That review stays.",
                        name=earlier.reviewer,
                    )
                )
            elif other := review_queue.holder(connection, record_hash, besides=reviewer):
                raise Conflict(message("{name} has this record now.", name=other))
            stored = StoredReview(
                **dict(review),
                stored=time.time(),
                firsts=first_classes(sheet.result),
                replaces=earlier.id if earlier else None,
            )
            place = {"job": sheet.job, "position": sheet.position}
            was_accepted = sheet.result.decision == "accept"
            _insert(connection, stored, sheet.record, was_accepted=was_accepted, **place)
            review_queue.dequeue(connection, sheet.job, sheet.position, sheet.position)

    def add_external(self, pairs: Iterable[tuple[Record, Review]]) -> None:
        """Store reviews from outside any job. Each replaces an older one of the same record."""
        with self._database.writing() as connection:
            for record, review in pairs:
                same = (reviews.c.record_hash == hash_record(record)) & reviews.c.job.is_(None)
                connection.execute(update(reviews).where(same).values(undone=True))
                _insert(connection, review, record, was_accepted=False)

    def undo(self, reviewer: str, leaving: Sheet | None = None) -> tuple[Sheet, Review | None]:
        """Take back the reviewer's last skip or review, in a job that is not pruned.

        They then hold its record in place of the one that they leave.
        """
        same = (results.c.job == reviews.c.job) & (results.c.position == reviews.c.position)
        query = select(reviews).join(results, same).where(reviews.c.reviewer == reviewer, _VALID)
        with self._database.writing() as connection:
            row = connection.execute(query.order_by(reviews.c.id.desc()).limit(1)).first()
            skip = review_queue.last_skip(connection, reviewer)
            if skip and (not row or skip.time > _stored(row).time):
                sheet, review = _sheet(connection, skip.job, skip.position), None
            elif row:
                sheet, review = _sheet(connection, row.job, row.position), _review(row)
                _withdraw(connection, row, sheet.record)
            else:
                raise NotFound(message("There is no review of yours to undo."))
            for given_up in filter(None, (leaving, sheet)):
                review_queue.release(connection, reviewer, hash_record(given_up.record))
            _hold_if_free(connection, reviewer, sheet)
            return sheet, review

    def last_by(self, reviewer: str, record: Record) -> Review | None:
        """The reviewer's newest review of a record, even if it is undone."""
        query = select(reviews).where(reviews.c.record_hash == hash_record(record))
        rows = self._database.rows(query.order_by(reviews.c.id.desc()))
        sound = damage.sound_reviews(self._database, rows)
        return next((_review(row) for row in sound if row.reviewer == reviewer), None)

    def count(self, job: int | None = None, reviewer: str | None = None) -> int:
        query = select(func.count()).select_from(reviews).where(_VALID)
        query = query.where(reviews.c.job == job) if job else query
        query = query.where(reviews.c.reviewer == reviewer) if reviewer else query
        return int(self._database.values(query)[0])

    def audit(self, pile: Pile) -> Audit:
        """What the reviews of the pile's accepted records have found."""
        query = select(reviews.c.proposed, reviews.c.confirmed).where(
            reviews.c.was_accepted, _VALID
        )
        query = query.where(reviews.c.job == pile.job) if pile.job else query
        if pile.is_by_class():
            rows = self._database.rows(query.with_only_columns(reviews))
            rows = damage.sound_reviews(self._database, rows)
            rows = [row for row in rows if pile.admits(_stored(row).classes_of_pile)]
        else:
            rows = self._database.rows(query)
        return Audit(len(rows), sum(r.proposed for r in rows), sum(r.confirmed for r in rows))

    def of(self, record: Record) -> Review | None:
        """The record's newest review."""
        rows = [] if record.error else self._newest(reviews.c.record_hash == hash_record(record), 1)
        return next(map(_review, rows), None)

    def of_works(self, works: Collection[int]) -> list[tuple[Record, Review]]:
        """The reviews for these keys of `indexing.analysis.works`, the newest first."""
        rows = self._newest(reviews.c.work.in_(works), None)
        return [(unpack_record(row.record), _review(row)) for row in rows]

    def latest(self, limit: int) -> Iterator[Review]:
        """The newest reviews of records for which a heading was proposed."""
        return map(_review, self._newest(reviews.c.proposed > 0, limit))

    def _newest(self, condition: ColumnElement[bool], limit: int | None) -> Sequence[Row[Any]]:
        query = select(reviews).where(condition, _VALID).order_by(reviews.c.id.desc())
        return damage.sound_reviews(self._database, self._database.rows(query.limit(limit)))

    def all(self, after: int = 0) -> Iterator[tuple[int, Record, Review]]:
        """The reviews that are not undone, each with its number and record, the oldest first."""
        for rows in self._database.pages(reviews.c.id, select(reviews).where(_VALID), after + 1):
            for row in damage.sound_reviews(self._database, rows):
                yield row.id, unpack_record(row.record), _review(row)

    def origins(self) -> dict[int, tuple[int | None, bool]]:
        """By each review's number: its job, and whether that had accepted the record."""
        query = select(reviews.c.id, reviews.c.job, reviews.c.was_accepted).where(_VALID)
        return {row.id: (row.job, row.was_accepted) for row in self._database.rows(query)}

    def applied(self, pairs: Iterable[tuple[Record, Result]]) -> Iterator[tuple[Record, Result]]:
        """Apply to each result its record's review, from whichever job that is."""
        reviewed = Reviewed(self._database)
        numbered = reviewed.applied(pairs, reviewed.last_number())
        return ((record, result) for record, result, _ in numbered)


def _review(row: Row[Any]) -> Review:
    return unpack_as(Review, row.review)


def _stored(row: Row[Any]) -> StoredReview:
    return unpack_as(StoredReview, row.review)


def _hold_if_free(connection: Connection, reviewer: str, sheet: Sheet) -> None:
    if not review_queue.holder(connection, record_hash := hash_record(sheet.record), reviewer):
        review_queue.hold(connection, reviewer, record_hash)


def _withdraw(connection: Connection, row: Row[Any], record: Record) -> None:
    """Mark a review as undone. One that it has replaced is stored again, under a new number."""
    connection.execute(update(reviews).where(reviews.c.id == row.id).values(undone=True))
    if replaced := _stored(row).replaces:
        columns = [column for column in reviews.c if column.key not in ("id", "undone")]
        earlier = connection.execute(select(*columns).where(reviews.c.id == replaced)).one()
        values = dict(zip(columns, earlier, strict=True)) | {reviews.c.undone: False}
        connection.execute(insert(reviews).values(values))
    else:
        review_queue.enqueue_again(connection, record.id, row.record_hash)


def _sheet(connection: Connection, job: int, position: int) -> Sheet:
    record, result = (
        connection.scalar(select(column).where(table.c.job == job, table.c.position == position))
        for table, column in ((records, records.c.record), (results, results.c.result))
    )
    if record is None or result is None:
        raise no_result(job, position)
    return Sheet(job, position, unpack_record(record), unpack_result(result))


def _insert(connection: Connection, review: Review, record: Record, **more: object) -> None:
    record_hash = hash_record(record)
    values = {
        "record_hash": record_hash,
        "work": work_key(record),
        "reviewer": review.checked.by,
        "proposed": len(review.proposed),
        "confirmed": review.confirmed,
        "undone": False,
        "record": pack(without_original(record)),
        "review": pack(review),
    }
    connection.execute(insert(reviews), values | more)
    for table in (unreviewed, holds):
        connection.execute(delete(table).where(table.c.record_hash == record_hash))
