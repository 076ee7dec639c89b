"""What a plugin is given, and what it gives back. `schlagwerk.plugins` exports it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from indexing.records import Record, Scheme
from indexing.results import Result
from indexing.searches.base import Hits
from indexing.settings import Share
from indexing.vocabulary.headings import Vocabulary


class Context:
    """A plugin's settings, and the job's vocabulary. A heading is named by its id or its label."""

    def __init__(self, settings: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        self.settings, self._vocabulary = settings, vocabulary

    def id_of(self, heading: str) -> str | None:
        """None if the vocabulary does not have it."""
        return None if (row := self._row(heading)) < 0 else self._vocabulary.ids[row]

    def hits(self, found: Mapping[str, float | Sequence[float]]) -> Hits:
        """From each heading's score, or its score and further signals. Unknown ones drop out."""
        rows = {row: own for heading, own in found.items() if (row := self._row(heading)) >= 0}
        signals = np.array([np.atleast_1d(own) for own in rows.values()] or np.zeros((0, 1)))
        return Hits.of(np.array(list(rows)), list(signals.T))

    def _row(self, heading: str) -> int:
        return int(self._vocabulary.rows(self._vocabulary.current([heading]))[0])


class Advice(BaseModel):
    """What an agent has to say about one record."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    reason: str
    headings: dict[str, Share] = {}
    """How strongly it speaks for each."""
    classes: dict[Scheme, dict[str, Share]] = {}
    rejected: list[str] = []
    """Headings that the record must not get."""
    review: bool = False
    again: bool = False
    """The agent is not content with this attempt, and wants another."""


@dataclass(frozen=True)
class Draft:
    """A record, and the result that it would get now."""

    record: Record
    result: Result
    complexity: float
    iteration: int = 1


class Agent(ABC):
    """A further step, after the built-in agents."""

    max_iterations: ClassVar[int] = 3

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def advise(self, draft: Draft) -> Advice | None:
        """None if it has nothing to say."""


class Rule(ABC):
    """Routes a record once the built-in agents have had their rounds."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def route(self, draft: Draft) -> str | None:
        """The name of a specialist, "review", or None to leave the record on its way."""
