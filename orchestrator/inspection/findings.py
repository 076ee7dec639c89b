"""What an inspection reports."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, field_validator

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
_LOGIN, _QUERY = re.compile(r'://[^/"]*@'), re.compile(r'(://[^"?]*\?)(?:[^"\\]|\\.)*')


class Finding(BaseModel):
    kind: Kind
    text: str
    figures: dict[str, float]
    advice: str
    settings: dict[str, Any]
    """With their new values."""

    @field_validator("settings")
    @classmethod
    def _without_secrets(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """A report goes further than the settings' file, and an address may hold a key."""
        text = _QUERY.sub(r"\1…", _LOGIN.sub("://…@", json.dumps(settings)))
        return dict(json.loads(text))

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
