"""The agents of one model and one set of thresholds: the general ones, or a specialist's."""

from collections.abc import Mapping, Sequence
from typing import Any

from indexing.agents.base import BaseAgent, Observer
from indexing.agents.case import AgentResult, Case
from indexing.agents.classification import ClassificationAgent
from indexing.agents.conclusion import compose, with_history
from indexing.agents.entities import EntityFinder
from indexing.agents.existing import existing_hints
from indexing.agents.hinter import Hinter
from indexing.agents.keyword import KeywordAgent
from indexing.agents.outside import outside_hints, with_sources
from indexing.agents.search import SearchAgent
from indexing.agents.strategies import choose_strategy
from indexing.agents.validation import ValidationAgent
from indexing.consultation.consultant import Consultant
from indexing.consultation.revision import Reviser
from indexing.model.model import Model
from indexing.plugins.loading import Plugin
from indexing.records import Record
from indexing.results import Result
from indexing.settings import AgenticConfig

_OF_THE_RECORD = ("record", "remote.", "hints.")
"""The results that hold whichever team has the case."""


class Team:
    def __init__(
        self,
        model: Model,
        config: AgenticConfig,
        observer: Observer | None,
        plugins: Mapping[str, Plugin],
    ) -> None:
        self.model, self.config, self.observer = model, config, observer
        # With probabilities the attempt with the most evidence is the best, and that is the last.
        self.keeps_attempts = config.profile == "spec"
        self.search = SearchAgent(model, config, plugins)
        classifies = config.enable_classification and model.classifiers
        later = (
            KeywordAgent(model, config),
            ClassificationAgent(model, config) if classifies else None,
            ValidationAgent(model, config, self.search),
        )
        self.agents: dict[str, BaseAgent[Any, Any]] = {
            agent.name: agent for agent in (self.search, *later) if agent
        }
        for agent in self.agents.values():
            agent.observer = observer
        self._hinter = Hinter(model, later[0].blocked, selects_all=config.profile == "spec")
        self._entities = None
        if not model.ranked.all():
            self._entities = EntityFinder(model, later[0].blocked, config.review_named_entities)
        self.consultant = None
        if config.llm != "off":
            self.consultant = Consultant(model, config, Reviser(model, config, later), observer)

    def go_rounds(self, cases: Sequence[Case]) -> None:
        while cases:
            for agent in self.agents.values():
                agent.execute_with_self_reflection(cases)
            cases = self.route(cases)

    def route(self, cases: Sequence[Case]) -> list[Case]:
        """The cases that go back to the search."""
        again = [case for case in cases if case.validation.data.action == "search_again"]
        if self.keeps_attempts:
            for case in again:
                best = self._best_attempt(case)
                case.results["best"] = AgentResult(data=best, confidence=best.overall_quality)
        return again

    def take_up(self, cases: Sequence[Case], name: str) -> list[Case]:
        """Another team's cases as they are after rounds of this one. The given ones stay."""
        self.go_rounds(anew := [self._anew(case, name) for case in cases])
        return anew

    def _anew(self, case: Case, name: str) -> Case:
        text_type = case.plan.text_type if self.config.enable_adaptive_strategy else "general"
        own = {
            "specialist": name,
            "searches": self.search.names,
            "strategy": choose_strategy(text_type, self.config),
        }
        plan = case.results["meta"].model_copy(update={"data": case.plan.model_copy(update=own)})
        kept = {key: own for key, own in case.results.items() if key.startswith(_OF_THE_RECORD)}
        return Case(case.position, kept | {"meta": plan})

    def outcome(self, case: Case) -> Result:
        """What the rounds and the consultation have come to."""
        result = self._best_attempt(case)
        if self.consultant and "llm" in case.results:
            return self.consultant.reviser.revise(result, case)
        return result

    def _best_attempt(self, case: Case) -> Result:
        latest, earlier = compose(case, self.model), case.results.get("best")
        if earlier and latest.decision != "accept" and earlier.confidence > latest.overall_quality:
            best: Result = earlier.data
            return best
        return latest

    def results(self, records: Sequence[Record], cases: Sequence[Case]) -> list[Result]:
        """The outcomes with all other evidence applied."""
        results = list(map(self._result, records, cases))
        return self._entities.apply(results, cases) if self._entities else results

    def _result(self, record: Record, case: Case) -> Result:
        result = with_history(self.outcome(case), record, case)
        result.specialist = case.plan.specialist
        if (advice := case.advice) or case.findings or self.config.use_existing:
            hints = sum((own.data for own in advice), outside_hints(case))
            if self.config.use_existing:
                hints += existing_hints(record, case, self.model)
            result.reflection_notes += [note for own in advice for note in own.reflection_notes]
            result = self._hinter.apply(with_sources(result, case), case, hints)
        return result
