"""How many of a record's main terms the candidates' names cover."""

from collections.abc import Sequence

import numpy as np

from indexing.agents.case import AgentResult, Case, Coverage
from indexing.arrays import Array, Ragged
from indexing.pool import Pool
from indexing.searches.base import Hits
from indexing.texts import own_keys
from indexing.vocabulary.names import Names


def coverage(results_per_term: Sequence[int]) -> float:
    """The share of terms for which a heading was found."""
    return sum(count > 0 for count in results_per_term) / max(len(results_per_term), 1)


def measure_coverage(cases: Sequence[Case], names: Names) -> list[AgentResult[Coverage]]:
    if not cases:
        return []
    found = [case.hits for case in cases]
    rows = [np.concatenate([hits.headings for hits in own.values()]) for own in found]
    pool = Pool.joined([Ragged.joined(rows)], len(cases))
    stems, owners = names.stems_of_heading.gather(pool.items)
    aimed = Ragged.joined([_aimed_at(*own) for own in zip(cases, found, strict=True)])
    named = np.r_[own_keys(pool.owners[owners], stems), own_keys(aimed.owners, aimed.values)]
    named.sort()
    terms = Ragged.joined([case.plan.text.stems[case.plan.terms] for case in cases])
    keys = own_keys(terms.owners, terms.values)
    counts = terms.rows(named.searchsorted(keys, "right") - named.searchsorted(keys))
    return list(map(_result, cases, pool.split(pool.items), counts))


def _aimed_at(case: Case, found: dict[str, Hits]) -> Array:
    """A search may also say which word it found a heading for, such as a compound."""
    places = [n for hits in found.values() for n in hits.notes.get("covers", ())]
    return case.plan.text.stems[places]


def _result(case: Case, candidates: Array, results_per_term: Array) -> AgentResult[Coverage]:
    counts = results_per_term.tolist()
    uncovered = [term for term, count in zip(case.plan.terms, counts, strict=True) if not count]
    share, mean = coverage(counts), sum(counts) / max(len(counts), 1)
    return AgentResult(
        data=Coverage(candidates=candidates, uncovered=uncovered),
        confidence=share,
        quality_metrics={"coverage": share, "avg_results_per_keyword": mean},
    )
