"""What the agents did with a record, step by step. It holds facts; the words are added later."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel

from indexing.errors import OrchestrationError, SchlagwerkError

if TYPE_CHECKING:
    from indexing.agents.case import Case


class Step(NamedTuple):
    name: str
    passed: bool
    microseconds: int
    """The record's share of the time that its batch took."""
    figures: dict[str, float]

    @classmethod
    def since(cls, started: float, name: str, passed: bool, figures: dict[str, float]) -> "Step":
        """A step for one record, begun at this `time.perf_counter()`."""
        return cls(name, passed, round(1e6 * (time.perf_counter() - started)), figures)


class Trace(BaseModel):
    complexity: float = 0.0
    german: float = 0.5
    """The share of German among the stop words, or a half where there are none."""
    has_abstract: bool = False
    words: int = 0
    searches: list[str] = []
    terms: list[str] = []
    missing: list[str] = []
    """The main terms that no candidate covered in the end."""
    steps: list[Step] = []

    @classmethod
    def of(cls, case: "Case") -> "Trace":
        plan, search = case.plan, case.results.get("search")
        return cls(
            complexity=plan.complexity,
            german=round(plan.text.german_share, 2),
            has_abstract=plan.text.has_abstract,
            words=len(plan.text.table),
            searches=plan.searches,
            terms=plan.text.words_at(plan.terms),
            missing=plan.text.words_at(search.data.uncovered) if search else [],
            steps=_in_order(case.steps),
        )


def _in_order(steps: list[Step]) -> list[Step]:
    """Searches run side by side, so their names order them, and not which came first."""
    runs = groupby(steps, lambda step: step.name.startswith(("search.", "remote.")))
    return [
        step for parallel, run in runs for step in (sorted(run, key=_name) if parallel else run)
    ]


def _name(step: Step) -> str:
    return step.name


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """An unforeseen error in the block is raised with the step's name."""
    try:
        yield
    except SchlagwerkError:
        raise
    except Exception as error:
        raise OrchestrationError(name, f"{type(error).__name__}: {error}") from error


@contextmanager
def traced(name: str, cases: Sequence["Case"], result: str = "") -> Iterator[None]:
    """Note a step on each case, with the figures of the `result` that it filed, or of its name."""
    started = time.perf_counter()
    with blaming(name):
        yield
    share = round(1e6 * (time.perf_counter() - started) / max(len(cases), 1))
    for case in cases:
        filed = case.results.get(result or name)
        figures = {k: round(v, 2) for k, v in filed.quality_metrics.items()} if filed else {}
        case.steps.append(Step(name, filed.success if filed else True, share, figures))
