"""The counts of a batch or a job. Each is a column, so that progress never scans the results."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from indexing.results import Result

SPENT = ("llm_calls", "llm_cached", "llm_tokens", "llm_milliseconds")
"""These add up when a batch is done again."""


class Tally(NamedTuple):
    accept: int = 0
    review: int = 0
    failed: int = 0
    retried: int = 0
    llm_records: int = 0
    llm_calls: int = 0
    llm_cached: int = 0
    llm_tokens: int = 0
    llm_milliseconds: int = 0
    # The records with a question that the language model did not answer, by the cause.
    unanswered_budget: int = 0
    unanswered_server: int = 0
    unanswered_reply: int = 0
    unanswered_source: int = 0
    """The records for which an outside source has failed."""

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Tally":
        counts: Counter[str] = Counter(result.decision for result in results)
        counts["retried"] = sum(result.retried for result in results)
        counts["unanswered_source"] = sum(
            any(own.problem for own in result.sources.values()) for result in results
        )
        for use in filter(None, (result.llm for result in results)):
            counts.update(
                llm_records=int(use.calls + use.cached > 0),
                llm_calls=use.calls,
                llm_cached=use.cached,
                llm_tokens=use.tokens,
                llm_milliseconds=round(1000 * use.seconds),
            )
            if use.problem:
                counts[f"unanswered_{use.problem}"] += 1
        return cls(**counts)

    def __str__(self) -> str:
        return (
            f"{self.accept:,} accepted, {self.review:,} for review, {self.failed:,} failed; "
            f"{self.retried:,} retried"
        )

    @property
    def done(self) -> int:
        return self.accept + self.review + self.failed
