"""Replies that passed their check, so that no question is paid for twice."""

import hashlib
import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

CACHE_FORMAT = 1
_TABLE = f"replies_{CACHE_FORMAT}"
_LOCK_TIMEOUT = 10


class Cache:
    """It only saves work, so one that cannot be read or written counts as empty."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, question: object) -> tuple[str, int] | None:
        """The reply, and the tokens that it once took."""
        with suppress(sqlite3.Error), closing(self._connect()) as connection:
            query = f"SELECT content, tokens FROM {_TABLE} WHERE question = ?"
            row: tuple[str, int] | None = connection.execute(query, [_key(question)]).fetchone()
            return row
        return None

    def put(self, question: object, reply: object, tokens: int) -> None:
        with suppress(sqlite3.Error), closing(self._connect()) as connection:
            columns = "question BLOB PRIMARY KEY, content TEXT, tokens INTEGER"
            connection.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} ({columns})")
            row = _key(question), json.dumps(reply, ensure_ascii=False), tokens
            connection.execute(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?, ?)", row)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, _LOCK_TIMEOUT, isolation_level=None)


def _key(question: object) -> bytes:
    return hashlib.sha256(json.dumps(question).encode()).digest()
