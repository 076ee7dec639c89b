"""The queue of results that wait for a reviewer, and who holds which of them."""

import re
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Table,
    and_,
    delete,
    func,
    insert,
    literal,
    select,
)

from indexing.core.records import Record, Scheme
from indexing.core.results import Result
from indexing.core.reviews import Review
from orchestrator.ledger.database import insert_all
from orchestrator.ledger.schema import (
    SAME_RECORD,
    Damaged,
    digest,
    holds,
    records,
    results,
    reviews,
    unpack_record,
    unpack_result,
    unreviewed,
    unreviewed_classes,
)

HOLD_SECONDS, SKIP_SECONDS = 1800, 12 * 3600
"""Seconds for which a record stays with its reviewer, and for which a skipped one stays away."""
_MADE_UP = re.compile(r"(API|[^:]+\.\w+)(:[^:]+)?:\d+")
"""The id of a record that came without one: a file's name and the place in it."""


@dataclass(frozen=True)
class Pile:
    """The records that a reviewer works through."""

    job: int | None = None
    scheme: Scheme | None = None
    notation: str = ""
    """The beginning of their first class, in upper or lower case."""
    audit: bool = False
    """Accepted records, in random order."""

    def is_by_class(self) -> bool:
        return bool(self.scheme and self.notation)

    def admits(self, firsts: Mapping[Scheme, str]) -> bool:
        """Whether a record with these first classes is of the pile's class."""
        return firsts.get(self.scheme or "", "").upper().startswith(_prefix(self))


def _prefix(pile: Pile) -> str:
    """Its notation as the queue stores it. People leave the blank out of the RVK's."""
    prefix = pile.notation.upper()
    return re.sub(r"^([A-Z]{2}) *(?=\d)", r"\1 ", prefix) if pile.scheme == "rvk" else prefix


def is_made_up(record_id: str) -> bool:
    """Whether an id names only a place in a file, where another record may stand tomorrow."""
    return bool(_MADE_UP.fullmatch(record_id))


def hash_record(record: Record) -> int:
    """The number by which a record is known in every job."""
    return _hash_of_id_and_title(record) or digest(record.id, record.title, record.abstract)


def _hash_of_id_and_title(item: Record | Result) -> int | None:
    """The hash, or None if another record may well have the same id and title."""
    if item.title and not is_made_up(item.id):
        return digest(item.id, item.title)
    return None


def first_classes(item: Result | Review) -> dict[str, str]:
    return {scheme: classes[0].notation for scheme, classes in item.classes.items() if classes}


def entry_of(job: int, position: int, result: Result) -> dict[str, Any]:
    """A result's row in the queue. Its hash is None where the record is needed to compute it."""
    return {
        "accepted": result.decision == "accept",
        "job": job,
        "position": position,
        "record_hash": _hash_of_id_and_title(result),
        "firsts": first_classes(result),
    }


def enqueue(connection: Connection, entries: Sequence[dict[str, Any]]) -> None:
    """Add the entries of one job, except for records that were reviewed in an earlier job."""
    if unnamed := {entry["position"]: entry for entry in entries if not entry["record_hash"]}:
        wanted = (records.c.job == entries[0]["job"]) & records.c.position.in_(unnamed)
        for row in connection.execute(select(records).where(wanted)).all():
            unnamed[row.position]["record_hash"] = hash_record(unpack_record(row.record))
    known = (
        reviews.c.record_hash.in_([entry["record_hash"] for entry in entries]) & ~reviews.c.undone
    )
    reviewed = set(connection.scalars(select(reviews.c.record_hash).where(known)))
    fresh = [entry for entry in entries if entry["record_hash"] not in reviewed]
    classes = [
        entry | {"scheme": scheme, "notation": notation.upper()}
        for entry in fresh
        for scheme, notation in entry["firsts"].items()
    ]
    insert_all(connection, unreviewed, fresh)
    insert_all(connection, unreviewed_classes, classes)


def enqueue_again(connection: Connection, record_id: str, record_hash: int) -> None:
    """Put a record back in the queue of every job that has a sound result for it."""
    query = select(results, records.c.record).join(records, SAME_RECORD)
    query = query.where(records.c.record_id == record_id, results.c.decision != "failed")
    for row in connection.execute(query).all():
        with suppress(Damaged):
            if hash_record(unpack_record(row.record)) == record_hash:
                entry = entry_of(row.job, row.position, unpack_result(row.result))
                dequeue(connection, row.job, row.position, row.position)
                enqueue(connection, [entry])


def dequeue(connection: Connection, job: int, first: int, last: int) -> None:
    """Remove a job's entries from position `first` to `last`, both included."""
    of_job = unreviewed.c.accepted.in_([False, True]) & (unreviewed.c.job == job)
    connection.execute(delete(unreviewed).where(of_job, unreviewed.c.position.between(first, last)))


def classes_in(scheme: Scheme | None) -> ColumnElement[bool]:
    """Joins an entry with its first class in a scheme."""
    same = (unreviewed_classes.c[column.key] == column for column in unreviewed.primary_key)
    return and_(*same, unreviewed_classes.c.scheme == scheme)


def _table(pile: Pile) -> Table:
    return unreviewed_classes if pile.is_by_class() else unreviewed


def _conditions(pile: Pile) -> list[ColumnElement[bool]]:
    columns = _table(pile).c
    conditions = [columns.job == pile.job] if pile.job else []
    if pile.is_by_class():
        start = _prefix(pile)
        within = (columns.notation >= start) & (columns.notation < start + chr(sys.maxunicode))
        conditions += [columns.scheme == pile.scheme, within]
    if pile.audit and not conditions:
        # Without an index for the flag, the first in the order of the digests is found at once.
        return [columns.accepted != False]  # noqa: E712
    return [columns.accepted == pile.audit, *conditions]


def count(connection: Connection, pile: Pile, limit: int) -> int:
    """The pile's records, up to a limit."""
    found = select(_table(pile).c.record_hash).where(*_conditions(pile)).distinct().limit(limit)
    return int(connection.scalar(select(func.count()).select_from(found.subquery())) or 0)


def next_free(connection: Connection, reviewer: str, pile: Pile) -> Row[Any] | None:
    """The pile's entry that the reviewer holds, or else the next that is free and not skipped."""
    connection.execute(delete(holds).where(holds.c.until < time.time()))
    columns, conditions = _table(pile).c, _conditions(pile)
    held = select(holds.c.record_hash).where(holds.c.reviewer == reviewer, ~holds.c.skipped)
    # As a column, the conditions cannot lead the database to a slower index.
    entries = select(unreviewed, and_(*conditions).label("fits"))
    entries = entries.outerjoin(unreviewed_classes, classes_in(pile.scheme))
    own = connection.execute(entries.where(unreviewed.c.record_hash.in_(held))).all()
    if fitting := [entry for entry in own if entry.fits]:
        return min(fitting, key=lambda entry: (entry.job, entry.position))
    # What others hold, and what this reviewer has skipped.
    taken = select(holds.c.record_hash).where((holds.c.reviewer == reviewer) == holds.c.skipped)
    query = select(*columns).where(columns.record_hash.not_in(taken), *conditions)
    if pile.audit:
        query = query.order_by(columns.record_hash)
    elif pile.is_by_class():
        query = query.order_by(columns.notation)
    else:
        query = query.order_by(columns.job, columns.position)
    return connection.execute(query.limit(1)).first()


def hold(connection: Connection, reviewer: str, record_hash: int, skipped: bool = False) -> None:
    """Reserve a record for a reviewer, or note that it was skipped."""
    release(connection, reviewer, record_hash)
    until = time.time() + (SKIP_SECONDS if skipped else HOLD_SECONDS)
    connection.execute(
        insert(holds).values(
            record_hash=record_hash, reviewer=reviewer, skipped=skipped, until=until
        )
    )


def release(connection: Connection, reviewer: str, record_hash: int) -> None:
    mine = (holds.c.reviewer == reviewer) & (holds.c.record_hash == record_hash)
    connection.execute(delete(holds).where(mine))


def skipped_by(reviewer: str) -> ColumnElement[bool]:
    return (holds.c.reviewer == reviewer) & holds.c.skipped & (holds.c.until > time.time())


def last_skip(connection: Connection, reviewer: str) -> Row[Any] | None:
    """The entry that the reviewer has skipped last, with the `time` of that."""
    skips = select(holds).where(skipped_by(reviewer)).order_by(holds.c.until.desc())
    for skip in connection.execute(skips).all():  # SQLite would join by reading the whole queue
        query = select(unreviewed, literal(skip.until - SKIP_SECONDS).label("time"))
        same = unreviewed.c.record_hash == skip.record_hash
        if entry := connection.execute(query.where(same).limit(1)).first():
            return entry
    return None


def holder(connection: Connection, record_hash: int, besides: str) -> str | None:
    """The reviewer who holds this record, other than `besides`."""
    held = (holds.c.record_hash == record_hash) & ~holds.c.skipped & (holds.c.until > time.time())
    query = select(holds.c.reviewer).where(held, holds.c.reviewer != besides)
    name: str | None = connection.scalar(query)
    return name
