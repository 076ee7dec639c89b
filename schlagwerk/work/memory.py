"""The ledger's reviews, for a command that has no job."""

import sqlite3
from collections.abc import Collection
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from indexing.agents.memory import Memory
from indexing.records import Record
from schlagwerk.settings import Settings

if TYPE_CHECKING:
    from indexing.reviews import Review


def memory_of(settings: Settings) -> Memory:
    return partial(_reviews, settings.ledger_url)


def _reviews(ledger_url: str, works: Collection[int]) -> list[tuple[Record, "Review"]]:
    if not works or _surely_lacks(ledger_url, works):
        return []
    from orchestrator.ledger import Ledger

    return Ledger(ledger_url).reviews.of_works(works)


def _surely_lacks(ledger_url: str, works: Collection[int]) -> bool:
    """Opening the ledger takes a fifth of `suggest`'s time, and hardly a text has a review."""
    if not ledger_url.startswith("sqlite:///"):
        return False
    if not (path := Path(ledger_url.removeprefix("sqlite:///"))).exists():
        return True
    query = f"SELECT 1 FROM reviews WHERE work IN ({', '.join('?' * len(works))}) LIMIT 1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as connection:
            return connection.execute(query, list(works)).fetchone() is None
    except sqlite3.Error:  # the ledger knows what to do or to say
        return False
