"""What a search is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from pydantic import BaseModel, Field

from indexing.arrays import Array, Packed
from indexing.text import Text


@dataclass(frozen=True)
class SearchStrategy:
    depth: Literal["precise", "balanced", "broad"]
    enable_hierarchy: bool
    max_results: int
    """The most headings for one term."""
    iteration: int = 1


class Hits(BaseModel):
    headings: Packed
    """Rows of the vocabulary, each once."""
    signals: Packed
    """A row for each heading, and a column for each of the search's `signals`."""
    notes: dict[str, Packed] = Field(default_factory=dict)
    """What else the search has learned about the record, for later agents."""

    @classmethod
    def of(cls, headings: Array, signals: Sequence[Array], **notes: Array) -> "Hits":
        table = np.array(signals, np.float32).T
        return cls(headings=headings.astype(np.int32), signals=table, notes=notes)


@dataclass(frozen=True)
class Query:
    text: Text
    strategy: SearchStrategy
    uncovered: Sequence[int] = ()
    earlier: dict[str, Hits] = field(default_factory=dict)


class Search(ABC):
    signals: ClassVar[tuple[str, ...]]

    def is_due(self, strategy: SearchStrategy) -> bool:
        """Most searches would find the same again, so they run once."""
        return strategy.iteration == 1

    @abstractmethod
    def find(self, queries: Sequence[Query]) -> list[Hits]:
        """A record's hits must not depend on the other records of its batch."""

    @abstractmethod
    def explain(self, signals: list[float], words: list[str]) -> str:
        """Why a heading was found, for a librarian."""
