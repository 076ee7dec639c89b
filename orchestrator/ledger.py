"""The truth about jobs, records and results.

Every change to a batch is conditional on its delivery, so a task that comes twice or late
changes nothing.
"""

import itertools
import json
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, delete, func, insert, select, update

from indexing.records import Record
from indexing.results import Result
from indexing.settings import AgenticConfig
from orchestrator.database import Database
from orchestrator.schema import batches, jobs, records, results
from orchestrator.tally import SPENT, Tally

_CHUNK = 1000


@dataclass(frozen=True)
class Job:
    id: int
    key: str
    model: str
    config: AgenticConfig
    total: int | None


@dataclass(frozen=True)
class Batch:
    job: int
    start: int
    stop: int
    delivery: int


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open_job(
        self, fingerprint: str, inputs: Sequence[str], model: str, config: AgenticConfig
    ) -> Job:
        """The job with this fingerprint, which is made if it is new."""
        known = select(jobs).where(jobs.c.fingerprint == fingerprint)
        with self._database.writing() as connection:
            if connection.execute(known).first() is None:
                values = {
                    "fingerprint": fingerprint,
                    "key": uuid.uuid4().hex[:12],
                    "inputs": json.dumps(inputs),
                    "model": model,
                    "config": config.model_dump_json(),
                    "created": time.time(),
                }
                connection.execute(insert(jobs), values)
            return _job(connection.execute(known).one())

    def job(self, key: str) -> Job | None:
        with self._database.reading() as connection:
            row = connection.execute(select(jobs).where(jobs.c.key == key)).first()
        return _job(row) if row else None

    def discard(self, job: Job) -> None:
        with self._database.writing() as connection:
            connection.execute(delete(jobs).where(jobs.c.id == job.id))

    def take_in(self, job: Job, source: Iterable[Record], batch_size: int) -> Job:
        """Store the input and cut it into batches. What an earlier run stored is skipped."""
        total, remaining = 0, iter(source)
        last = select(func.max(records.c.position)).where(records.c.job == job.id)
        while chunk := list(itertools.islice(remaining, _CHUNK)):
            rows = [
                {"job": job.id, "position": position, "record_id": r.id, "record": _pack(r)}
                for position, r in enumerate(chunk, total)
            ]
            with self._database.writing() as connection:
                if (stored := connection.scalar(last)) is None or stored < total:
                    connection.execute(insert(records), rows)
            total += len(chunk)
        with self._database.writing() as connection:
            unread = and_(jobs.c.id == job.id, jobs.c.total.is_(None))
            if connection.execute(update(jobs).where(unread).values(total=total)).rowcount:
                for start in range(0, total, batch_size):
                    stop = min(start + batch_size, total)
                    connection.execute(
                        insert(batches), {"job": job.id, "start": start, "stop": stop}
                    )
        return Job(job.id, job.key, job.model, job.config, total)

    def claim(self, job: Job, window: int) -> list[Batch]:
        """Mark waiting batches as sent, until `window` of them are in flight."""
        own = batches.c.job == job.id
        with self._database.writing() as connection:
            sent = connection.scalar(select(func.count()).where(own, batches.c.state == "sent"))
            waiting = (
                select(batches.c.start)
                .where(own, batches.c.state == "waiting")
                .order_by(batches.c.start)
                .limit(max(window - (sent or 0), 0))
            )
            claimed = connection.execute(
                update(batches)
                .where(own, batches.c.start.in_(waiting))
                .values(state="sent", delivery=batches.c.delivery + 1, sent=time.time())
                .returning(*batches.c)
            )
            return sorted(map(_batch, claimed), key=lambda batch: batch.start)

    def in_flight(self, job: Job, older_than: float = 0) -> list[Batch]:
        query = select(batches).where(
            batches.c.job == job.id,
            batches.c.state == "sent",
            batches.c.sent <= time.time() - older_than,
        )
        with self._database.reading() as connection:
            return [_batch(row) for row in connection.execute(query)]

    def records(self, batch: Batch) -> list[Record]:
        query = (
            select(records.c.record)
            .where(records.c.job == batch.job)
            .where(records.c.position.between(batch.start, batch.stop - 1))
            .order_by(records.c.position)
        )
        with self._database.reading() as connection:
            packed = connection.scalars(query).all()
        return [Record.model_validate_json(zlib.decompress(record)) for record in packed]

    def release(self, batch: Batch) -> bool:
        """Let a batch wait again, since its delivery is lost."""
        with self._database.writing() as connection:
            return _change(connection, batch, state="waiting")

    def split(self, batch: Batch) -> bool:
        """Let both halves wait, so that a record that breaks its batch ends up alone."""
        middle = (batch.start + batch.stop) // 2
        with self._database.writing() as connection:
            if changed := _change(connection, batch, state="waiting", stop=middle):
                second = {"job": batch.job, "start": middle, "stop": batch.stop}
                connection.execute(insert(batches), second)
            return changed

    def finish(self, batch: Batch, outcomes: Sequence[Result], state: str = "done") -> bool:
        counts = {name: batches.c[name] + n for name, n in Tally.of(outcomes)._asdict().items()}
        rows = [
            {
                "job": batch.job,
                "position": position,
                "decision": result.decision,
                "retried": result.retried,
                "result": _pack(result),
            }
            for position, result in zip(range(batch.start, batch.stop), outcomes, strict=True)
        ]
        with self._database.writing() as connection:
            if changed := _change(connection, batch, state=state, **counts):
                connection.execute(insert(results), rows)
            return changed

    def reopen_faulty(self, job: Job) -> None:
        """Try again what broke an agent or found no language model: the cause may have passed."""
        faulty = (batches.c.state == "broken") | (batches.c.unanswered_server > 0)
        undone = {name: 0 for name in Tally._fields if name not in SPENT}
        reopen = update(batches).where(batches.c.job == job.id, faulty).returning(*batches.c)
        with self._database.writing() as connection:
            for batch in connection.execute(reopen.values(state="waiting", **undone)).all():
                within = results.c.position.between(batch.start, batch.stop - 1)
                connection.execute(delete(results).where(results.c.job == job.id, within))

    def tally(self, job: Job) -> Tally:
        sums = select(*(func.coalesce(func.sum(batches.c[name]), 0) for name in Tally._fields))
        with self._database.reading() as connection:
            return Tally(*connection.execute(sums.where(batches.c.job == job.id)).one())

    def results(self, job: Job, decision: str | None = None) -> Iterator[bytes]:
        """The results as JSON, in input order."""
        query = select(results.c.position, results.c.result).where(results.c.job == job.id)
        if decision:
            query = query.where(results.c.decision == decision)
        position = -1
        while True:
            page = query.where(results.c.position > position).order_by(results.c.position)
            with self._database.reading() as connection:
                rows = connection.execute(page.limit(_CHUNK)).all()
            if not rows:
                return
            position = rows[-1].position
            yield from (zlib.decompress(row.result) for row in rows)


def _change(connection: Connection, batch: Batch, **values: object) -> bool:
    return bool(connection.execute(update(batches).where(_is(batch)).values(values)).rowcount)


def _is(batch: Batch) -> ColumnElement[bool]:
    return and_(
        batches.c.job == batch.job,
        batches.c.start == batch.start,
        batches.c.delivery == batch.delivery,
        batches.c.state == "sent",
    )


def _pack(value: Record | Result) -> bytes:
    return zlib.compress(value.model_dump_json().encode(), 1)


def _job(row: Row[Any]) -> Job:
    return Job(row.id, row.key, row.model, AgenticConfig.model_validate_json(row.config), row.total)


def _batch(row: Row[Any]) -> Batch:
    return Batch(row.job, row.start, row.stop, row.delivery)
