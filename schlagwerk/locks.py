"""Locks on files in the home folder. They end with their process, and a copy has none."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from indexing.errors import ServiceError

_UP = "up.lock"


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def exclusive(path: Path, when_taken: Callable[[], None]) -> Iterator[IO[str]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        if not _try_lock(file, fcntl.LOCK_EX):
            when_taken()
            fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield file
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def announce_up(home: Path, broker_url: str) -> Iterator[None]:
    def refuse() -> None:
        raise ServiceError(f"`schlagwerk up` already runs for {home}. Use it, or stop it first.")

    with exclusive(home / _UP, refuse) as file:
        os.fchmod(file.fileno(), 0o600)  # the address may hold a password
        file.truncate(0)
        file.write(broker_url)
        file.flush()
        yield


def running_up(home: Path) -> str | None:
    """The broker of the `up` that runs for this home, if one does and this user may use it."""
    try:
        with (home / _UP).open() as file:
            return None if _try_lock(file, fcntl.LOCK_SH) else file.read() or None
    except OSError:
        return None
