"""What schlagwerk says about one record: the contract for output files and `suggest --json`."""

from typing import Literal

from pydantic import BaseModel

from indexing.records import Record, Scheme

Decision = Literal["accept", "review", "failed"]


class Evidence(BaseModel):
    source: str
    detail: str


class Subject(BaseModel):
    id: str
    label: str
    score: float
    selected: bool
    evidence: list[Evidence]


class Class(BaseModel):
    notation: str
    caption: str | None
    score: float
    selected: bool
    calibrated: bool


class Result(BaseModel):
    id: str
    title: str
    decision: Decision
    reason: str
    subjects: list[Subject] = []
    classes: dict[Scheme, list[Class]] = {}
    broader_classes: dict[Scheme, Class] = {}
    calibrated: bool = False
    text_type: str | None = None
    strategy_used: str | None = None
    search_coverage: float = 0.0
    keyword_confidence: float = 0.0
    overall_quality: float = 0.0
    checks: dict[str, float] = {}
    agent_iterations: dict[str, int] = {}
    reflection_notes: list[str] = []
    model: str
    error: str | None = None

    @classmethod
    def failure(cls, record: Record, cause: str, model: str) -> "Result":
        return cls(
            id=record.id,
            title=record.title,
            decision="failed",
            reason=cause,
            model=model,
            error=cause,
        )

    @property
    def retried(self) -> bool:
        return any(count > 1 for count in self.agent_iterations.values())
