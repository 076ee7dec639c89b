"""Rows that no longer fit their checksum. Each makes one record fail, until it is indexed again."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import Connection, Row, select, update

from indexing.core.messages import message
from indexing.core.records import Record
from indexing.core.results import Result
from orchestrator.ledger import review_queue
from orchestrator.ledger.database import Database
from orchestrator.ledger.schema import (
    SAME_RECORD,
    Damaged,
    batches,
    jobs,
    pack,
    records,
    results,
    reviews,
    unpack,
    unpack_record,
    unpack_result,
    unpack_trace,
)

_ROWS = select(results, records.c.record_id, records.c.record).join(records, SAME_RECORD)
_DAMAGED_TRACE = (
    "The ledger's trace of the record %s is damaged. `schlagwerk retry %d` makes it again."
)

_DAMAGED_REVIEW = "The ledger's review by %s of the record %s is damaged. Review it again."

log = logging.getLogger("schlagwerk")


def is_sound(content: bytes, read: Callable[[bytes], object] = unpack) -> bool:
    try:
        read(content)
    except Damaged:
        return False
    return True


def lost_record(record_id: str) -> Record:
    """What stands in for a damaged record."""
    cause = message(
        "The ledger's copy of the record {record} is damaged. Index its file again.",
        record=record_id,
    )
    return Record(id=record_id, error=cause)


def record_in(row: Row[Any]) -> Record:
    """The record in a row of `records`. A damaged one counts as unreadable."""
    try:
        return unpack_record(row.record)
    except Damaged:
        return lost_record(row.record_id)


def find(database: Database, job: int) -> int:
    """Check all of a job's results, note the damaged ones, and count them."""
    found = 0
    for page in database.pages(results.c.position, _ROWS.where(results.c.job == job)):
        for row in page:
            # A damaged record's result has been made to fail already, or is now.
            has_record = row.decision == "failed" or is_sound(row.record)
            has_trace = not row.trace or is_sound(row.trace)
            if not (has_record and has_trace and is_sound(row.result)):
                note(database, job, row.position)
                found += 1
    return found


def note(database: Database, job: int, position: int) -> tuple[Record, Result]:
    """Note what is damaged at a position, and return what stands there from now on."""
    here = (results.c.job == job) & (results.c.position == position)
    with database.writing() as connection:
        if (row := connection.execute(_ROWS.where(here)).first()) is None:
            raise Damaged
        record, changes = record_in(row), dict[str, Any](trace=None)
        if not is_sound(row.record, unpack_record):
            cause = record.error or ""
            # The same input then starts a new job, which reads the record again.
            connection.execute(update(jobs).where(jobs.c.id == job).values(fingerprint=jobs.c.key))
        elif not is_sound(row.result, unpack_result):
            cause = message(
                "The ledger's result for the record {record} is damaged. "
                "`schlagwerk retry {job}` makes it again.",
                record=record.id,
                job=job,
            )
            _update_batch(connection, row, state="broken")
        else:
            if row.trace and not is_sound(row.trace, unpack_trace):
                log.warning(_DAMAGED_TRACE, record.id, job)
                _update_batch(connection, row, state="broken")
                connection.execute(update(results).where(here).values(changes))
            return record, unpack_result(row.result)
        model = connection.execute(select(jobs.c.model).where(jobs.c.id == job)).scalar_one()
        failure = Result.failure(record, cause, model)
        changes |= {"decision": "failed", "result": pack(failure)}
        connection.execute(update(results).where(here).values(changes))
        review_queue.dequeue(connection, job, position, position)
        if row.decision != "failed":
            log.warning(cause)
            _count_as_failed(connection, row)
        return record, failure


def sound_reviews(database: Database, rows: Iterable[Row[Any]]) -> list[Row[Any]]:
    """These rows of `reviews` but the damaged ones, which are undone."""
    sound = []
    for row in rows:
        if is_sound(row.review) and is_sound(row.record):
            sound.append(row)
        elif not row.undone:
            _undo(database, row)
    return sound


def _undo(database: Database, review: Row[Any]) -> None:
    """Undo a damaged review, and put its record back in the queue."""
    reviewed = (records.c.job == review.job) & (records.c.position == review.position)
    with database.writing() as connection:
        connection.execute(update(reviews).where(reviews.c.id == review.id).values(undone=True))
        name = connection.scalar(select(records.c.record_id).where(reviewed))
        if is_sound(review.record, unpack_record):  # its job may be pruned
            name = unpack_record(review.record).id
        if name is not None:
            review_queue.enqueue_again(connection, name, review.record_hash)
    log.warning(_DAMAGED_REVIEW, review.reviewer, name or f"in job {review.job}")


def _count_as_failed(connection: Connection, row: Row[Any]) -> None:
    of_job, of_batch = (
        {row.decision: table.c[row.decision] - 1, "failed": table.c.failed + 1}
        for table in (jobs, batches)
    )
    connection.execute(update(jobs).where(jobs.c.id == row.job).values(of_job))
    _update_batch(connection, row, **of_batch)


def _update_batch(connection: Connection, row: Row[Any], **values: object) -> None:
    around = (batches.c.start <= row.position) & (batches.c.stop > row.position)
    connection.execute(update(batches).where(batches.c.job == row.job, around).values(values))
