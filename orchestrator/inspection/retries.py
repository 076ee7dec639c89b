"""Retries that cost time and change nothing."""

import itertools
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from indexing.explanation.actions import rounds_of
from indexing.trace import Step
from orchestrator.inspection.findings import Finding
from orchestrator.inspection.run import Run

FEWEST_RETRIES, WORTHWHILE = 40, 0.02
_MEASURES = {"search": "coverage", "keyword": "relevance", "classification": "diversity"}
_ROUND = "round"


class Retry(NamedTuple):
    of: str
    """An agent, or the whole round."""
    number: int
    helped: bool
    microseconds: int


def useless(run: Run) -> Iterator[Finding]:
    records = [list(_retries(entry.trace.steps)) for entry in run.sample if entry.trace]
    found = {kind: _first_useless(run, kind, records) for kind in (_ROUND, *_MEASURES)}
    if found[_ROUND]:  # every round searches again, so that would be said twice
        del found["search"]
    return filter(None, found.values())


def _first_useless(run: Run, kind: str, records: list[list[Retry]]) -> Finding | None:
    """A limit also cuts off all later tries, so they count with the first that it cuts."""
    for number in itertools.count(2):
        cut = [[r for r in own if r.of == kind and r.number >= number] for own in records]
        if len(cut := [own for own in cut if own]) < FEWEST_RETRIES:
            break
        if (helped := sum(any(r.helped for r in own) for own in cut)) < WORTHWHILE * len(cut):
            return _finding(run, kind, number, cut, helped)
    return None


def _retries(steps: Sequence[Step]) -> Iterator[Retry]:
    searches = 0
    for number, pairs in itertools.groupby(
        zip(rounds_of(steps), steps, strict=True), itemgetter(0)
    ):
        own = [step for _, step in pairs]
        while own and own[-1].name != "validation":  # what follows belongs to no round
            own.pop()
        if number > 1:
            accepted = any(step.passed for step in own if step.name == "validation")
            helped = accepted or any(step.figures.get("changed") for step in own)
            spent = sum(step.microseconds for step in own)
            yield Retry(_ROUND, number, helped, spent)
            yield Retry("search", searches + 1, helped, spent)
        for agent in _MEASURES:  # only the search's limit counts over all rounds
            yield from _own_retries(agent, own, searches if agent == "search" else 0)
        searches += sum(step.name == "search" for step in own)


def _own_retries(agent: str, steps: Sequence[Step], number: int) -> Iterator[Retry]:
    spent, before = 0, None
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
    what = f"Try {number} of the {kind.capitalize()}Agent helped"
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
