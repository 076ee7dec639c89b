"""Retries that cost time and change nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from indexing.explanation.actions import rounds_of
from indexing.trace import Step
from orchestrator.inspection.findings import Finding
from orchestrator.inspection.run import Run

FEWEST_RETRIES, WORTHWHILE = 50, 0.02
_MEASURES = {"search": "coverage", "keyword": "relevance", "classification": "diversity"}
_ROUND = "round"


class Retry(NamedTuple):
    of: str
    """An agent, or the whole round."""
    number: int
    helped: bool
    microseconds: int


def useless(run: Run) -> Iterator[Finding]:
    """A limit also cuts off all later tries, so they count with the first that it cuts."""
    tries: defaultdict[str, list[list[Retry]]] = defaultdict(list)
    for trace in (entry.trace for entry in run.sample if entry.trace):
        retries = sorted(_retries(trace.steps))
        for kind, own in groupby(retries, lambda retry: retry.of):
            tries[kind].append(list(own))
    for kind, records in sorted(tries.items()):
        for number in sorted({retry.number for own in records for retry in own}):
            cut = [[retry for retry in own if retry.number >= number] for own in records]
            cut = [own for own in cut if own]
            helped = sum(any(retry.helped for retry in own) for own in cut)
            if len(cut) >= FEWEST_RETRIES and helped < WORTHWHILE * len(cut):
                yield _finding(run, kind, number, cut, helped)
                break


def _retries(steps: Sequence[Step]) -> Iterator[Retry]:
    numbered = groupby(zip(rounds_of(steps), steps, strict=True), lambda pair: pair[0])
    for number, pairs in numbered:
        own = [step for _, step in pairs if not step.name.startswith("llm.")]
        if number > 1:
            accepted = any(step.passed for step in own if step.name == "validation")
            changed = any(step.figures.get("changed") for step in own)
            yield Retry(_ROUND, number, accepted or changed, sum(s.microseconds for s in own))
        for agent in _MEASURES:
            if agent != "search" or number == 1:  # its limit counts over all rounds
                yield from _own_retries(agent, own)


def _own_retries(agent: str, steps: Sequence[Step]) -> Iterator[Retry]:
    number, spent, before = 0, 0, None
    for step in (step for step in steps if step.name.partition(".")[0] == agent):
        spent += step.microseconds
        if step.name == agent:
            number += 1
            if before:
                old, new = (own.figures.get(_MEASURES[agent], 0) for own in (before, step))
                yield Retry(agent, number, step.passed or new > old, spent)
            spent, before = 0, step


def _finding(run: Run, kind: str, number: int, cut: list[list[Retry]], helped: int) -> Finding:
    spent = sum(retry.microseconds for own in cut for retry in own)
    total = sum(step.microseconds for e in run.sample if e.trace for step in e.trace.steps)
    share = spent / max(total, 1)
    what = f"Try {number} of the {kind.capitalize()}Agent improved its result"
    settings = {f"{kind}_agent_max_iterations": number - 1}
    if kind == _ROUND:
        what = f"Round {number} changed the headings or the decision"
        settings = {"validation_max_retries": number - 2}
    return Finding(
        kind="useless_retry",
        text=f"{what} for {helped:,} of {len(cut):,} records, and took {share:.0%} of the time.",
        figures={"retried": len(cut), "helped": helped, "share_of_time": round(share, 3)},
        advice="Leave it out:",
        settings=settings,
    )
