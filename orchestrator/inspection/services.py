"""Outside sources and language models that fail, are slow, or bring nothing."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from indexing.remote.choices import parse_choice
from indexing.settings import LLM_PATIENCE
from orchestrator.inspection.findings import Finding
from orchestrator.inspection.run import Run

FAILING, FEWEST_FAILURES = 0.1, 3
SLOW, FEWEST_WAITS = 4.0, 3
"""Seconds for a record. One built-in source asks for three between its requests."""
FEWEST_IN_VAIN = 100


def sources(run: Run) -> Iterator[Finding]:
    if not run.config.sources:
        return
    for name, use in run.ledger.history.source_use(run.job).items():
        waits = [
            sum(step.microseconds for step in steps) / 1e6
            for entry in run.sample
            if entry.trace
            and (steps := [step for step in entry.trace.steps if step.name == f"remote.{name}"])
        ]
        if _is_often(use.failures.total(), use.asked):
            yield _failing(run, name, use.asked, use.failures)
        elif len(waits) >= FEWEST_WAITS and fmean(waits) >= SLOW:
            yield _slow(run, name, use.asked, use.found, fmean(waits))
        elif use.asked >= FEWEST_IN_VAIN and not use.found:
            yield Finding(
                kind="idle_source",
                text=f"The source {name} had nothing for any of {use.asked:,} records.",
                figures={"asked": use.asked, "found": 0},
                advice="Save the waiting:",
                settings=_without(run, name),
            )


def _is_often(failures: int, asked: int) -> bool:
    return failures >= max(FEWEST_FAILURES, FAILING * asked)


def _without(run: Run, name: str) -> dict[str, Any]:
    return {"sources": [own for own in run.config.sources if parse_choice(own)[0] != name]}


def _failing(run: Run, name: str, asked: int, failures: Counter[str]) -> Finding:
    [(cause, _)], failed = failures.most_common(1), failures.total()
    return Finding(
        kind="failing_source",
        text=f"The source {name} failed for {failed:,} of {asked:,} records: {cause}.",
        figures={"asked": asked, "failed": failed},
        advice=f"Once it is back, run `schlagwerk retry {run.job.id}`. If it stays so, drop it:",
        settings=_without(run, name),
    )


def _slow(run: Run, name: str, asked: int, found: int, seconds: float) -> Finding:
    asks_all = run.config.ask_sources == "always"
    return Finding(
        kind="slow_source",
        text=f"The source {name} took {seconds:.1f} s a record, and had something for "
        f"{found:,} of {asked:,}.",
        figures={"asked": asked, "found": found, "seconds": round(seconds, 2)},
        advice="Ask it only about doubtful records:" if asks_all else "If that is too dear:",
        settings={"ask_sources": "doubtful"} if asks_all else _without(run, name),
    )


def language_model(run: Run) -> Iterator[Finding]:
    config, tally = run.config, run.job.tally
    needed = config.llm_token_budget * (1 + tally.unanswered_budget / max(tally.llm_records, 1))
    cases: tuple[tuple[int, str, str, dict[str, Any]], ...] = (
        (
            tally.unanswered_budget,
            "the budget was spent",
            "Allow more tokens:",
            {"llm_token_budget": max(round(needed), tally.unanswered_budget * 1000)},
        ),
        (
            tally.unanswered_server,
            "its server failed",
            f"See to the server, and run `schlagwerk retry {run.job.id}`. If it is only slow:",
            {"llm_timeout": LLM_PATIENCE},
        ),
        (
            tally.unanswered_reply,
            "its replies were unusable",
            "Name a more capable llm_model, or do without:",
            {"llm": "off"},
        ),
    )
    asked = max(tally.llm_records, sum(case[0] for case in cases))
    for number, cause, advice, settings in cases:
        if _is_often(number, asked):
            yield Finding(
                kind="unanswered_questions",
                text=f"{number:,} records went on without the language model, since {cause}.",
                figures={"asked": asked, "unanswered": number},
                advice=advice,
                settings=settings,
            )
