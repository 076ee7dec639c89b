"""The connection to the ledger's database."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Row, Select, Table
from sqlalchemy.exc import DBAPIError

from indexing.errors import ServiceError
from orchestrator.ledger.engines import open_backend
from orchestrator.ledger.migrations import LEDGER_FORMAT, migrate, stored_format

CHUNK = 1000
"""Rows in one transaction or reply, so that no job's size shows in memory or in a lock's time."""


class Database:
    def __init__(self, url: str) -> None:
        self.backend = open_backend(url)
        with self.reading() as connection:
            version = stored_format(connection)
        if version > LEDGER_FORMAT:
            raise ServiceError(
                f"The ledger {self} has format {version}, and this release reads "
                f"{LEDGER_FORMAT}. Upgrade schlagwerk."
            )
        if version < LEDGER_FORMAT:
            with self.writing() as connection:
                migrate(connection)

    def __str__(self) -> str:
        return str(self.backend)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            raise self.backend.explain(getattr(error, "orig", error)) from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explaining(), self.backend.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.reading() as connection:
            self.backend.begin_writing(connection)
            yield connection
            connection.commit()

    def pages(
        self, table: Table, query: Select[Any], start: int = 0
    ) -> Iterator[Sequence[Row[Any]]]:
        """A job's rows by their position. No connection is held between the pages."""
        position = start - 1
        while True:
            page = query.where(table.c.position > position).order_by(table.c.position)
            with self.reading() as connection:
                rows = connection.execute(page.limit(CHUNK)).all()
            if not rows:
                return
            position = rows[-1].position
            yield rows

    @contextmanager
    def lock(self, name: str, patience: float = 0) -> Iterator[bool]:
        """Whether this process has got the lock. It holds across machines."""
        deadline = time.monotonic() + patience
        while True:
            with self._explaining(), self.backend.lock(name) as is_free:
                if is_free or time.monotonic() >= deadline:
                    yield is_free
                    return
            time.sleep(0.2)

    def shrink(self) -> None:
        with self._explaining():
            self.backend.shrink()
