"""Accepts a record whose selected headings are likely to be right, and to be nearly all."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel

from indexing.agents.case import Case
from indexing.arrays import Array
from indexing.ranking.features import familiarity
from indexing.settings import AgenticConfig

Kind = Literal["title", "abstract"]
Mode = Literal["linear", "agentic"]

CONSIDERED = 30


class Outlook(NamedTuple):
    """The precision and the recall that the probabilities promise for the selected headings."""

    precision: float
    recall: float

    @classmethod
    def of(cls, scores: Array, selected: list[int]) -> "Outlook":
        if not selected:
            return cls(0, 0)
        right = float(scores[selected].sum())
        return cls(right / len(selected), right / max(float(scores[:CONSIDERED].sum()), right))


class Limits(BaseModel):
    """For one kind of record, as found on records that training kept aside."""

    records: int
    familiarity: float
    cut_offs: dict[Mode, dict[int, Outlook]]
    """By the precision wanted, in percent. One that could not be shown is missing."""


class Judge(BaseModel):
    limits: dict[Kind, Limits]

    def rule(self, cases: Sequence[Case], config: AgenticConfig) -> list[tuple[bool, str]]:
        return [self._rule(case, config) for case in cases]

    def cut_off(self, kind: Kind, config: AgenticConfig) -> Outlook | None:
        cut_offs = self.limits[kind].cut_offs["agentic" if config.searches_again else "linear"]
        return cut_offs.get(max(math.ceil(round(100 * config.target_precision, 6)), 50))

    def why_no_cut_off(self, kind: Kind, config: AgenticConfig) -> str:
        these = "with an abstract" if kind == "abstract" else "with only a title"
        return (
            f"Records {these} go to review: too little training data to show a precision of "
            f"{config.target_precision:.0%} ({self.limits[kind].records:,} were kept aside). "
            "Train on more records, or ask for less precision."
        )

    def _rule(self, case: Case, config: AgenticConfig) -> tuple[bool, str]:
        kind: Kind = "abstract" if case.plan.text.has_abstract else "title"
        limits, keywords = self.limits[kind], case.keyword.data
        if (needed := self.cut_off(kind, config)) is None:
            return False, self.why_no_cut_off(kind, config)
        if not keywords.selected:
            return False, "No heading is likely enough."
        if familiarity(case) < limits.familiarity:
            return False, "The record is unlike those that the model was trained on."
        outlook = Outlook.of(keywords.scores, keywords.selected)
        right = f"The selected headings are {outlook.precision:.0%} likely"
        complete = f"about {outlook.recall:.0%} of what a librarian would give"
        if outlook.precision < needed.precision:
            return False, f"{right}, and acceptance needs {needed.precision:.0%}."
        if outlook.recall < needed.recall:
            return False, f"{right}, but only {complete}; acceptance needs {needed.recall:.0%}."
        return True, f"{right}, and {complete}."
