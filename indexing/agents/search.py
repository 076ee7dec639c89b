"""The SearchAgent finds candidate headings, and searches wider for terms that none covers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from indexing.agents.base import BaseAgent
from indexing.agents.case import AgentResult, Case, Coverage
from indexing.agents.strategies import TextType
from indexing.model.model import Model
from indexing.searches.base import Query, SearchStrategy
from indexing.settings import AgenticConfig

MIN_RESULTS_PER_TERM = 2.0
LAST_ITERATION = 3

STRATEGIES: dict[TextType, SearchStrategy] = {
    "scientific": SearchStrategy("precise", enable_hierarchy=True, max_results=10),
    "fiction": SearchStrategy("broad", enable_hierarchy=False, max_results=20),
    "report": SearchStrategy("balanced", enable_hierarchy=True, max_results=15),
    "general": SearchStrategy("balanced", enable_hierarchy=True, max_results=15),
}


def coverage(results_per_term: Sequence[int]) -> float:
    """The share of terms for which a heading was found."""
    return sum(count > 0 for count in results_per_term) / max(len(results_per_term), 1)


class SearchAgent(BaseAgent[SearchStrategy, Coverage]):
    name = "search"
    reads = ("meta", "search", "search.")
    reads_to_search = ("meta", "search", "search.lexical", "search.widening")
    continues = True

    def __init__(self, model: Model, config: AgenticConfig) -> None:
        super().__init__(config, config.search_agent_max_iterations)
        self._model = model
        self._by_probability = config.profile == "catalogue" and model.calibrated

    def choose_strategy(self, case: Case) -> SearchStrategy:
        return STRATEGIES[
            case.plan.text_type if self.config.enable_adaptive_strategy else "general"
        ]

    def adjust_strategy(self, case: Case, result: AgentResult[Coverage]) -> SearchStrategy | None:
        strategy = replace(self.choose_strategy(case), iteration=result.iteration_count + 1)
        if strategy.iteration == 2:
            has_aim = result.data.uncovered or strategy.enable_hierarchy or self._model.training
            return strategy if has_aim else None
        # The last resort raises coverage, but finds nothing that librarians would give.
        if strategy.iteration == LAST_ITERATION and not self._by_probability:
            return replace(strategy, depth="broad") if result.data.uncovered else None
        return None

    def searches(self, cases: Sequence[Case]) -> list[str]:
        """The searches that are due for these cases. They can run side by side."""
        strategies = self.strategies(cases, retry=False)
        return [
            name
            for name, search in self._model.searches.items()
            if any(search.is_due(strategy) for strategy in strategies)
        ]

    def run_search(self, name: str, cases: Sequence[Case]) -> None:
        search = self._model.searches[name]
        due = [
            (case, _query(case, strategy))
            for case, strategy in zip(cases, self.strategies(cases, retry=False), strict=True)
            if name in case.plan.searches and search.is_due(strategy)
        ]
        if not due:
            return
        for (case, query), hits in zip(due, search.find([query for _, query in due]), strict=True):
            case.results[f"search.{name}"] = AgentResult(
                data=hits,
                confidence=float(len(hits.headings) > 0),
                iteration_count=query.strategy.iteration,
            )

    def execute(
        self, cases: Sequence[Case], strategies: Sequence[SearchStrategy]
    ) -> list[AgentResult[Coverage]]:
        for name in self.searches(cases):
            self.run_search(name, cases)
        return self.measure(cases)

    def measure(self, cases: Sequence[Case]) -> list[AgentResult[Coverage]]:
        return [self._measure(case) for case in cases]

    def _measure(self, case: Case) -> AgentResult[Coverage]:
        plan, found = case.plan, case.hits.values()
        candidates = np.unique(np.concatenate([hits.headings for hits in found]))
        named, _ = self._model.vocabulary.names.stems_of_heading.gather(candidates)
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

    def self_validate(self, result: AgentResult[Coverage]) -> bool:
        if self._by_probability:  # whether these candidates will do shows once they are ranked
            return len(result.data.candidates) > 0
        return not self.reflect_on_result(result)

    def reflect_on_result(self, result: AgentResult[Coverage]) -> list[str]:
        notes = []
        if (share := result.quality_metrics["coverage"]) < self.config.min_search_coverage:
            notes.append(f"Only {share:.0%} of the main terms have a heading: search wider.")
        if (mean := result.quality_metrics["avg_results_per_keyword"]) < MIN_RESULTS_PER_TERM:
            notes.append(f"Only {mean:.1f} headings for each main term: search for more.")
        return notes


def _query(case: Case, strategy: SearchStrategy) -> Query:
    if strategy.iteration == 1:
        return Query(case.plan.text, strategy)
    # These two alone, which no other search of this iteration can have changed.
    results = {name: case.results.get(f"search.{name}") for name in ("lexical", "widening")}
    earlier = {name: result.data for name, result in results.items() if result}
    return Query(case.plan.text, strategy, case.search.data.uncovered, earlier)
