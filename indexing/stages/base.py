"""What all optional stages share. On workers each is a task, and each attempt a message."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from indexing.agents.case import AgentResult, Case
from indexing.hints import Hints
from indexing.trace import traced

if TYPE_CHECKING:
    from indexing.agents.meta import MetaAgent


class Stage(ABC):
    name: str
    """Of its task, its queue up to the dot, and its step in the trace."""
    asks: "Stage | None" = None
    """The stage that answers before each further attempt."""

    def __init__(self, meta: "MetaAgent") -> None:
        self.meta = meta

    @property
    def result(self) -> str:
        """The name under which it files."""
        return f"hints.{self.name}"

    def is_due(self, case: Case) -> bool:
        return True

    @abstractmethod
    def execute(self, cases: Sequence[Case], iteration: int) -> list[Case]:
        """File a result for each case, and return those that need another attempt."""

    def run(self, cases: Sequence[Case]) -> None:
        iteration = 1
        while cases := self.attempt(cases, iteration):
            iteration += 1
            if self.asks:
                self.asks.attempt(cases, iteration)

    def attempt(self, cases: Sequence[Case], iteration: int) -> list[Case]:
        if not (due := [case for case in cases if case.plan.searches and self.is_due(case)]):
            return []
        with traced(self.name, due, self.result):
            return self.execute(due, iteration)

    def file(
        self,
        case: Case,
        hints: Hints,
        notes: Sequence[str] = (),
        passed: bool = True,
        **figures: float,
    ) -> None:
        result: AgentResult[Hints] = AgentResult(
            success=passed and not hints.doubts,
            data=hints,
            quality_metrics=figures,
            reflection_notes=list(notes),
        )
        if earlier := case.results.get(self.result):
            result.iteration_count += earlier.iteration_count
        if self.meta.observer:
            self.meta.observer(self.name, result)
        notes = [*earlier.reflection_notes, *notes] if earlier else result.reflection_notes
        case.results[self.result] = result.model_copy(update={"reflection_notes": notes})
