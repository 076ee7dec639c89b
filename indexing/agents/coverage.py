"""How many of a record's main terms the candidates' names cover."""

from collections.abc import Sequence

import numpy as np

from indexing.agents.case import AgentResult, Case, Coverage
from indexing.vocabulary.names import Names


def coverage(results_per_term: Sequence[int]) -> float:
    """The share of terms for which a heading was found."""
    return sum(count > 0 for count in results_per_term) / max(len(results_per_term), 1)


def measure_coverage(cases: Sequence[Case], names: Names) -> list[AgentResult[Coverage]]:
    return [_measure(case, names) for case in cases]


def _measure(case: Case, names: Names) -> AgentResult[Coverage]:
    plan, found = case.plan, case.hits.values()
    candidates = np.unique(np.concatenate([hits.headings for hits in found]))
    named, _ = names.stems_of_heading.gather(candidates)
    # A search may also say which word it found a heading for, such as a compound.
    aimed = [plan.text.stems[hits.notes["covers"]] for hits in found if "covers" in hits.notes]
    stems = np.concatenate([named, *aimed])
    counts = (plan.text.stems[plan.terms, None] == stems).sum(axis=1).tolist()
    uncovered = [term for term, count in zip(plan.terms, counts, strict=True) if not count]
    return AgentResult(
        data=Coverage(candidates=candidates, uncovered=uncovered),
        confidence=coverage(counts),
        quality_metrics={
            "coverage": coverage(counts),
            "avg_results_per_keyword": sum(counts) / max(len(counts), 1),
        },
    )
