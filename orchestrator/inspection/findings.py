"""What an inspection reports."""

import json
from typing import Any, Literal

from pydantic import BaseModel

Kind = Literal[
    "failing_source",
    "slow_source",
    "idle_source",
    "unanswered_questions",
    "failed_records",
    "language_drift",
    "abstract_drift",
    "acceptance_drift",
    "useless_retry",
    "uncovered_terms",
    "removed_headings",
]


class Finding(BaseModel):
    kind: Kind
    text: str
    figures: dict[str, float]
    advice: str
    settings: dict[str, Any]
    """With their new values."""

    def __str__(self) -> str:
        settings = (
            f"    {name} = {json.dumps(value, ensure_ascii=False)}"
            for name, value in self.settings.items()
        )
        return "\n".join([f"- {self.text}", f"  {self.advice}", *settings])


class Suggestion(BaseModel):
    """A language model's, about an agent's source."""

    file: str
    problem: str
    change: str


class Inspection(BaseModel):
    job: int
    records: int
    sampled: int
    traced: int
    compared_with: list[int]
    findings: list[Finding]
    suggestions: list[Suggestion] = []

    def __str__(self) -> str:
        head = f"Job {self.job}: read {self.sampled:,} of {self.records:,} results"
        if self.sampled and not self.traced:
            head += ", which have no traces"
        if others := ", ".join(map(str, sorted(self.compared_with))):
            head += f", and compared with job{'s' * (',' in others)} {others}"
        findings = list(map(str, self.findings)) or ["Nothing needs to be changed."]
        return "\n".join([f"{head}.", *findings])
