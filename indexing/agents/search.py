"""The SearchAgent finds candidate headings, and searches wider for terms that none covers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from indexing.agents.base import BaseAgent
from indexing.agents.planning import replan_with_passage
from indexing.agents.remote import questions
from indexing.agents.state import AgentResult, Coverage, RecordState, TextType, traced
from indexing.analysis.arrays import Array, ItemSets, Ragged
from indexing.analysis.text import scoped_keys
from indexing.core.config import AgenticConfig
from indexing.core.messages import message
from indexing.core.results import Hints
from indexing.model.model import Model
from indexing.searches.base import Hits, Query, Search, SearchStrategy
from indexing.sources import open_sources
from indexing.vocabulary.names import Names

MIN_RESULTS_PER_TERM = 2.0
LAST_ITERATION = 3
EARLIER = {"widening": ("lexical", "widening")}
"""For a search that builds on the hits of earlier iterations, whose hits its queries have."""

STRATEGIES: dict[TextType, SearchStrategy] = {
    "scientific": SearchStrategy("precise", enable_hierarchy=True, max_results=10),
    "fiction": SearchStrategy("broad", enable_hierarchy=False, max_results=20),
    "report": SearchStrategy("balanced", enable_hierarchy=True, max_results=15),
    "general": SearchStrategy("balanced", enable_hierarchy=True, max_results=15),
}


def search_strategy(state: RecordState, config: AgenticConfig) -> SearchStrategy:
    return STRATEGIES[state.plan.text_type if config.enable_adaptive_strategy else "general"]


class HintSearch(Protocol):
    """A search that the rankers were not trained on, such as a plugin's."""

    def is_due(self, strategy: SearchStrategy) -> bool: ...

    def find(self, queries: Sequence[Query]) -> list[Hints]: ...


class SearchAgent(BaseAgent[SearchStrategy, Coverage]):
    """Runs each search as a step, and then checks what they have found together."""

    name = "search"
    reads = ("meta", "search", "search.", "remote.")
    continues = True

    def __init__(self, model: Model, config: AgenticConfig, more: Mapping[str, HintSearch]) -> None:
        super().__init__(model, config, config.search_agent_max_iterations)
        self._sources = open_sources(config.sources)
        self._searches: dict[str, Search | HintSearch] = {**model.searches, **more}
        if not config.use_existing:
            self._searches.pop("existing", None)
        self.names = list(self._searches)
        self._by_probability = config.profile == "catalogue" and model.calibrated

    def choose_strategy(self, state: RecordState) -> SearchStrategy:
        return search_strategy(state, self.config)

    def adjust_strategy(
        self, state: RecordState, result: AgentResult[Coverage]
    ) -> SearchStrategy | None:
        strategy = replace(self.choose_strategy(state), iteration=result.iteration_count + 1)
        if strategy.iteration == 2:
            has_aim = result.data.uncovered or strategy.enable_hierarchy or self._model.training
            return strategy if has_aim else None
        # The last resort raises coverage, but finds nothing that librarians would give.
        if strategy.iteration == LAST_ITERATION and not self._by_probability:
            return replace(strategy, depth="broad") if result.data.uncovered else None
        return None

    def searches(self, states: Sequence[RecordState]) -> list[str]:
        """The searches that are due for these records. They can run side by side."""
        strategies = [strategy for _, strategy in self._due(states)]
        return [
            name
            for name, search in self._searches.items()
            if any(search.is_due(strategy) for strategy in strategies)
        ]

    def _due(self, states: Sequence[RecordState]) -> list[tuple[RecordState, SearchStrategy]]:
        """A record may be back for the outside sources alone."""
        strategies = (
            self.next_strategy(state) if self.name in state.results else self.choose_strategy(state)
            for state in states
        )
        return [
            (state, strategy)
            for state, strategy in zip(states, strategies, strict=True)
            if strategy
        ]

    def sources(self, states: Sequence[RecordState]) -> list[str]:
        """The outside sources that these records have questions for, at the start of a round."""
        is_early = self.config.ask_sources == "always" or not self.config.searches_again
        due = [state for state in states if is_early or self.name in state.results]
        return [
            name
            for name, source in self._sources.items()
            if any(questions(source, state) for state in due)
        ]

    def merge(self, states: Sequence[RecordState]) -> list[RecordState]:
        """The records to search again for: those that fail the check, and those with new text."""
        with traced(self.name, states):
            return self._merge(states, self.execute(states, []))

    def _merge(
        self, states: Sequence[RecordState], results: Sequence[AgentResult[Coverage]]
    ) -> list[RecordState]:
        is_new = [replan_with_passage(state, self.config) for state in states]
        old = [place for place, new in enumerate(is_new) if not new]
        failing = self.check([states[p] for p in old], [results[p] for p in old], retry=True)
        renewed = [state for state, new in zip(states, is_new, strict=True) if new]
        if self.observer:
            for state in renewed:
                self.observer("meta", state.results["meta"])
        return sorted(failing + renewed, key=lambda state: state.position)

    def run_search(self, name: str, states: Sequence[RecordState]) -> None:
        search = self._searches[name]
        due = [
            (state, _query(name, state, strategy))
            for state, strategy in self._due(states)
            if name in state.plan.searches and search.is_due(strategy)
        ]
        if not due:
            return
        result_name = f"{'search' if name in self._model.searches else 'hints'}.{name}"
        with traced(f"search.{name}", [state for state, _ in due], result_name):
            found: Sequence[Any] = search.find([query for _, query in due])
            for (state, query), hits in zip(due, found, strict=True):
                state.results[result_name] = AgentResult(
                    data=hits,
                    confidence=float(len(hits.headings) > 0),
                    quality_metrics={"hits": len(hits.headings)},
                    iteration_count=query.strategy.iteration,
                    reflection_notes=[],
                )

    def execute(
        self, states: Sequence[RecordState], strategies: Sequence[SearchStrategy]
    ) -> list[AgentResult[Coverage]]:
        """What the searches have found together."""
        return measure_coverage(states, self._model.vocabulary.names)

    def self_validate(self, result: AgentResult[Coverage]) -> bool:
        if self._by_probability:  # whether these candidates will do shows once they are ranked
            return len(result.data.candidates) > 0
        return not self.reflect_on_result(result)

    def reflect_on_result(self, result: AgentResult[Coverage]) -> list[str]:
        notes = []
        if (share := result.quality_metrics["coverage"]) < self.config.min_search_coverage:
            notes.append(
                message(
                    "Only {share:.0%} of the main terms have a heading: search wider.", share=share
                )
            )
        if (mean := result.quality_metrics["avg_results_per_keyword"]) < MIN_RESULTS_PER_TERM:
            notes.append(
                message("Only {mean:.1f} headings for each main term: search for more.", mean=mean)
            )
        return notes


def _query(search: str, state: RecordState, strategy: SearchStrategy) -> Query:
    plan = state.plan
    if strategy.iteration == 1:
        return Query(plan.text, strategy, description=plan.description, existing=plan.existing)
    results = {name: state.results.get(f"search.{name}") for name in EARLIER.get(search, ())}
    earlier = {name: result.data for name, result in results.items() if result}
    uncovered = state.search.data.uncovered
    return Query(plan.text, strategy, uncovered, earlier, plan.description, plan.existing)


def coverage(results_per_term: Sequence[int]) -> float:
    """The share of terms for which a heading was found."""
    return sum(count > 0 for count in results_per_term) / max(len(results_per_term), 1)


def measure_coverage(states: Sequence[RecordState], names: Names) -> list[AgentResult[Coverage]]:
    if not states:
        return []
    found = [state.hits for state in states]
    rows = [np.concatenate([hits.headings for hits in by_search.values()]) for by_search in found]
    pool = ItemSets.joined([Ragged.joined(rows)], len(states))
    stems, owners = names.stems_of_heading.gather(pool.items)
    aimed = Ragged.joined([_aimed_at(*pair) for pair in zip(states, found, strict=True)])
    named = np.r_[scoped_keys(pool.owners[owners], stems), scoped_keys(aimed.owners, aimed.values)]
    named.sort()
    terms = Ragged.joined([state.plan.text.stems[state.plan.terms] for state in states])
    keys = scoped_keys(terms.owners, terms.values)
    counts = terms.rows(named.searchsorted(keys, "right") - named.searchsorted(keys))
    return list(map(_result, states, pool.split(pool.items), counts))


def _aimed_at(state: RecordState, found: dict[str, Hits]) -> Array:
    """A search may also say which word it found a heading for, such as a compound."""
    places = [n for hits in found.values() for n in hits.notes.get("covers", ())]
    return state.plan.text.stems[places]


def _result(
    state: RecordState, candidates: Array, results_per_term: Array
) -> AgentResult[Coverage]:
    counts = results_per_term.tolist()
    uncovered = [term for term, count in zip(state.plan.terms, counts, strict=True) if not count]
    share, mean = coverage(counts), sum(counts) / max(len(counts), 1)
    return AgentResult(
        data=Coverage(candidates=candidates, uncovered=uncovered),
        confidence=share,
        quality_metrics={"coverage": share, "avg_results_per_keyword": mean},
    )
