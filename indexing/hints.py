"""Evidence that the rankers were not trained on. `agents/hinter.py` applies it."""

from pydantic import BaseModel

from indexing.records import Scheme
from indexing.results import Evidence


class HeadingHint(BaseModel):
    id: str
    label: str = ""
    """Only an authority service gives one. It admits a heading beyond the vocabulary."""
    entity_type: str = "topic"
    weight: float
    evidence: Evidence


class ClassHint(BaseModel):
    scheme: Scheme
    notation: str
    weight: float
    odds: float = 1
    evidence: Evidence


class Hints(BaseModel):
    headings: list[HeadingHint] = []
    classes: list[ClassHint] = []
    odds: dict[str, float] = {}
    """By which a candidate's odds are multiplied."""
    scores: dict[str, float] = {}
    """What takes the place of a candidate's score, before all else."""
    rejected: list[str] = []
    doubts: list[str] = []
    """Reasons for which the record goes to review."""
    specialists: list[str] = []
    """Those that it is routed to."""

    def __add__(self, other: "Hints") -> "Hints":
        return Hints(
            headings=self.headings + other.headings,
            classes=self.classes + other.classes,
            odds=self.odds | {own: by * self.odds.get(own, 1) for own, by in other.odds.items()},
            scores=self.scores | other.scores,
            rejected=self.rejected + other.rejected,
            doubts=self.doubts + other.doubts,
            specialists=self.specialists + other.specialists,
        )
