"""The connection to the ledger's database, and what differs between SQLite and PostgreSQL."""

import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Column,
    Connection,
    Executable,
    Row,
    Select,
    Table,
    create_engine,
    event,
    func,
    insert,
    make_url,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from indexing.core.errors import Outage, ServiceError, SettingsError
from indexing.core.files import locking
from indexing.core.messages import message
from orchestrator.ledger.schema import BASELINE, LEDGER_FORMAT, migrate, stored_format

LEARNING = "learning"
"""The lock of a training whose new model is stored, and not yet current."""
CHUNK = 1000
"""Rows in one transaction or reply, so that no job's size shows in memory or in a lock's time."""

LOCK_TIMEOUT = 30
PEER_TIMEOUT = 20
"""Seconds after which either end gives up a connection to PostgreSQL, and with it its locks."""


class Database:
    """Transactions and locks on a ledger. Opening it creates or migrates the tables."""

    def __init__(self, url: str) -> None:
        self.backend = open_backend(url)
        with self.reading() as connection:
            version = stored_format(connection)
        if version > LEDGER_FORMAT:
            raise ServiceError(
                message(
                    "The ledger {ledger} has format {version:d}, and this release reads "
                    "{newest:d}. Upgrade schlagwerk.",
                    ledger=self,
                    version=version,
                    newest=LEDGER_FORMAT,
                )
            )
        if 0 < version < BASELINE:
            raise ServiceError(
                message(
                    "The ledger {ledger} has format {version:d}, from before the first release, "
                    "and cannot be opened. Export its jobs with the version that wrote it. Then "
                    "move it away, or name an empty database in SCHLAGWERK_DATABASE_URL.",
                    ledger=self,
                    version=version,
                )
            )
        if version < LEDGER_FORMAT:
            with self.writing() as connection:
                migrate(connection)

    def __str__(self) -> str:
        return str(self.backend)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self.backend.engine.dialect.loaded_dbapi.Error) as error:
            raise self.backend.translate_error(getattr(error, "orig", error)) from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._translating_errors(), self.backend.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that no other writer overlaps, committed when the block ends."""
        with self.reading() as connection:
            self.backend.begin_writing(connection)
            yield connection
            connection.commit()

    def rows(self, query: Executable) -> Sequence[Any]:
        with self.reading() as connection:
            return connection.execute(query).all()

    def values(self, query: Executable) -> list[Any]:
        """The first column of a query's rows."""
        return [row[0] for row in self.rows(query)]

    def write(self, statement: Executable, rows: list[dict[str, Any]] | None = None) -> None:
        """Execute one statement in a transaction of its own."""
        with self.writing() as connection:
            connection.execute(statement, rows)

    def pages(
        self, number: Column[int], query: Select[Any], start: int = 0
    ) -> Iterator[Sequence[Row[Any]]]:
        """Yield the rows in pages, by a unique number. No connection is held between the pages."""
        query = query.order_by(number).limit(CHUNK)
        while rows := self.rows(query.where(number >= start)):
            start = getattr(rows[-1], number.name) + 1
            yield rows

    @contextmanager
    def lock(self, name: str, timeout: float = 0) -> Iterator[bool]:
        """Take a lock that all users of the ledger share, and yield whether that worked."""
        deadline = time.monotonic() + timeout
        while True:
            with self._translating_errors(), self.backend.lock(name) as is_free:
                if is_free or time.monotonic() >= deadline:
                    yield is_free
                    return
            time.sleep(0.2)

    def shrink(self) -> None:
        """Free the space of deleted rows."""
        with self._translating_errors():
            self.backend.shrink()


@dataclass
class Part:
    """The base of a group of the ledger's operations."""

    _database: Database


def insert_all(connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """Insert rows that have each of the table's columns. PostgreSQL takes them faster by COPY."""
    if not rows:
        return
    if connection.dialect.name != "postgresql":
        connection.execute(insert(table), rows)
        return
    driver: Any = connection.connection.driver_connection
    names, keys = ", ".join(f'"{column.name}"' for column in table.c), table.c.keys()
    with driver.cursor().copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row([row[key] for key in keys])


def open_backend(url: str) -> "SQLite | PostgreSQL":
    if url.startswith("sqlite:///"):
        return SQLite(Path(url.removeprefix("sqlite:///")))
    with suppress(ArgumentError, ValueError):
        if (parts := make_url(url)).get_backend_name() in ("postgres", "postgresql"):
            return PostgreSQL(parts)
    raise SettingsError(
        message(
            "database_url is not a ledger's address. Write it as sqlite:///PATH or "
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
        )
    )


class SQLite:
    """The backend for a ledger in one file, with lock files beside it."""

    insert = staticmethod(sqlite.insert)

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": LOCK_TIMEOUT, "isolation_level": None},
        )
        event.listen(self.engine, "connect", self._prepare)

    def __str__(self) -> str:
        return str(self.path)

    def _prepare(self, connection: sqlite3.Connection, _: object) -> None:
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            # SQLite does not wait for the lock that this takes.
            with locking(self.path.with_name(f"{self.path.name}.lock"), wait=True):
                connection.executescript("PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL")
        for pragma in ("synchronous=NORMAL", "foreign_keys=ON", f"journal_size_limit={2**26}"):
            connection.execute(f"PRAGMA {pragma}")

    def begin_writing(self, connection: Connection) -> None:
        # A reader that turns writer fails at once instead of waiting for the lock.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def take_back_id(self, table: Table, number: int) -> Executable:
        """The statement by which a table's next row gets this id, if it was the last one given."""
        change = text("UPDATE sqlite_sequence SET seq = :id - 1 WHERE name = :name AND seq = :id")
        return change.bindparams(name=table.name, id=number)

    def lock(self, name: str) -> AbstractContextManager[bool]:
        return locking(self.path.with_name(f"{self.path.name}.{name}.lock"))

    def shrink(self) -> None:
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            driver.executescript("PRAGMA incremental_vacuum")  # `execute` would free one page

    def translate_error(self, error: BaseException) -> ServiceError:
        if "locked" in str(error):
            return Outage(
                message(
                    "The ledger {ledger} is locked by another program. End that program.",
                    ledger=self,
                )
            )
        remedy = message("Check the disk's free space and the file's permissions, then go on")
        if "malformed" in str(error) or "not a database" in str(error):
            remedy = message("Restore it from a backup, or move it away")
        return ServiceError(
            message(
                "The ledger {ledger} is not usable: {error}. {remedy}.",
                ledger=self,
                error=error,
                remedy=remedy,
            )
        )


class PostgreSQL:
    """The backend for a ledger on a server, with advisory locks."""

    insert = staticmethod(postgresql.insert)

    def __init__(self, url: URL) -> None:
        if not find_spec("psycopg"):
            raise SettingsError(
                message(
                    "A ledger on PostgreSQL needs the extra: run `pip install '.[postgres]'` in "
                    "schlagwerk's folder."
                )
            )
        self._url = url
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            pool_size=2,
            connect_args={
                "connect_timeout": 10,
                "keepalives_idle": PEER_TIMEOUT // 2,
                "keepalives_interval": 2,
                "tcp_user_timeout": 1000 * PEER_TIMEOUT,
            },
        )
        event.listen(self.engine, "connect", self._prepare)

    def __str__(self) -> str:
        return self._url.set(query={}).render_as_string(hide_password=True)

    def _prepare(self, connection: Any, _: object) -> None:
        connection.execute(
            f"SET tcp_keepalives_idle = {PEER_TIMEOUT // 2}; SET tcp_keepalives_interval = 2; "
            f"SET tcp_user_timeout = '{PEER_TIMEOUT}s'; SET lock_timeout = '{LOCK_TIMEOUT}s'"
        )
        connection.commit()

    def begin_writing(self, connection: Connection) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_lock_key("writing"))))

    def take_back_id(self, table: Table, number: int) -> Executable:
        ids = f"{table.name}_id_seq"
        change = text(f"SELECT setval('{ids}', :id, false) FROM {ids} WHERE last_value = :id")
        return change.bindparams(id=number)

    @contextmanager
    def lock(self, name: str) -> Iterator[bool]:
        key = _lock_key(name)
        with self.engine.connect() as connection:
            is_free = connection.scalar(select(func.pg_try_advisory_lock(key)))
            connection.commit()
            try:
                yield bool(is_free)
            finally:
                with suppress(OperationalError):  # the server has dropped it already
                    connection.execute(select(func.pg_advisory_unlock_all()))

    def shrink(self) -> None:
        """Do nothing, since autovacuum frees the space."""

    def translate_error(self, error: BaseException) -> ServiceError:
        from psycopg import InterfaceError, OperationalError, errors

        cause = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
        if isinstance(error, errors.DiskFull):
            return ServiceError(
                message(
                    "The ledger {ledger} has no room: {error}. Free disk space there.",
                    ledger=self,
                    error=cause,
                )
            )
        if isinstance(error, OperationalError | InterfaceError):
            return Outage(
                message(
                    "The ledger {ledger} does not answer: {error}. Start PostgreSQL, or correct "
                    "SCHLAGWERK_DATABASE_URL.",
                    ledger=self,
                    error=cause,
                )
            )
        return ServiceError(
            message(
                "The ledger {ledger} is not usable: {error}. Give schlagwerk a database of its "
                "own, which its user owns.",
                ledger=self,
                error=cause,
            )
        )


def _lock_key(name: str) -> int:
    return zlib.crc32(f"schlagwerk {name}".encode())
