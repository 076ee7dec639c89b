"""What became of one heading for one record."""

from typing import Literal

from pydantic import BaseModel

Stage = Literal["unknown", "blocked", "unranked", "not_found", "found", "proposed", "selected"]


class Fate(BaseModel):
    asked: str
    stage: Stage
    """How far it came."""
    id: str | None = None
    label: str | None = None
    searches: list[str] = []
    rank: int | None = None
    score: float | None = None
    answer: str
