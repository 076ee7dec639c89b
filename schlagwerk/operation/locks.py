"""Tells commands that `up` runs for their home. The lock ends with it, and a copy has none."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from indexing.errors import ServiceError
from indexing.files import locking
from schlagwerk.settings import Settings
from workers.broker import Broker

_UP = "up.lock"


@contextmanager
def announce_up(home: Path, broker_url: str) -> Iterator[None]:
    if _running_up(home):
        raise ServiceError(f"`schlagwerk up` already runs for {home}. Use it, or stop it first.")
    with locking(home / _UP, wait=True) as file:
        assert file
        os.fchmod(file.fileno(), 0o600)  # the address may hold a password
        file.truncate(0)
        file.write(broker_url)
        file.flush()
        yield


def _running_up(home: Path) -> str | None:
    with suppress(OSError), (home / _UP).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read() or None
    return None


def shared_broker(settings: Settings) -> Broker | None:
    """The broker that is named, or that of a running `up` which this user may use."""
    url = settings.broker_url or _running_up(settings.home)
    return Broker(url) if url else None
