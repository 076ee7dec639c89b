"""The connection to the ledger's database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, insert, inspect, select
from sqlalchemy.exc import DBAPIError

from indexing.errors import ServiceError
from orchestrator.schema import LEDGER_FORMAT, ledger_format, metadata

LOCK_TIMEOUT = 120


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": LOCK_TIMEOUT, "isolation_level": None},
        )
        event.listen(self._engine, "connect", _prepare)
        with self.writing() as connection:
            if not inspect(connection).has_table(ledger_format.name):
                metadata.create_all(connection)
                connection.execute(insert(ledger_format).values(version=LEDGER_FORMAT))
            version = connection.scalar(select(ledger_format.c.version))
        if version != LEDGER_FORMAT:
            raise ServiceError(
                f"The ledger {path} has format {version}, and this release reads "
                f"{LEDGER_FORMAT}. Upgrade schlagwerk."
            )

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (DBAPIError, sqlite3.Error) as error:
            raise ServiceError(
                f"The ledger {self._path} is not usable: {getattr(error, 'orig', error)}. Check "
                "the disk's free space and the file's permissions, then run the command again."
            ) from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.reading() as connection:
            # A reader that turns writer fails at once instead of waiting for the lock.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()


def _prepare(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
