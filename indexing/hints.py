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
    evidence: Evidence


class Hints(BaseModel):
    headings: list[HeadingHint] = []
    classes: list[ClassHint] = []
    odds: dict[str, float] = {}
    """By which a candidate's odds are multiplied."""

    def __add__(self, other: "Hints") -> "Hints":
        return Hints(
            headings=self.headings + other.headings,
            classes=self.classes + other.classes,
            odds=self.odds | other.odds,
        )
