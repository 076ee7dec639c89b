"""The MetaAgent plans each record, sends the doubtful ones round again, and concludes."""

from collections.abc import Sequence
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
from indexing.agents.planning import NO_TEXT, plan_records
from indexing.agents.search import SearchAgent
from indexing.agents.validation import ValidationAgent
from indexing.consultation.consultant import Consultant
from indexing.consultation.revision import Reviser
from indexing.llm.questions import Answers
from indexing.model.model import Model
from indexing.records import Record
from indexing.results import Result
from indexing.settings import AgenticConfig
from indexing.trace import Trace, traced


class MetaAgent:
    name = "meta"

    def __init__(
        self, model: Model, config: AgenticConfig, observer: Observer | None = None
    ) -> None:
        self.model, self.config, self._observer = model, config, observer
        # With probabilities the attempt with the most evidence is the best, and that is the last.
        self.keeps_attempts = config.profile == "spec"
        self.search = SearchAgent(model, config)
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

    def run(self, records: Sequence[Record], llm: Answers | None = None) -> list[Result]:
        return self.conclude(records, self.work_out(records, llm))

    def work_out(self, records: Sequence[Record], llm: Answers | None = None) -> list[Case]:
        """A record's whole way in one process. The canvas takes the same steps on workers."""
        cases = self.plan(records)
        doubtful = [case for case in cases if case.plan.searches]
        while doubtful:
            for agent in self.agents.values():
                agent.execute_with_self_reflection(doubtful)
            doubtful = self.route(doubtful)
        if self.consultant and llm:
            self.consultant.run(records, cases, llm)
        return cases

    def plan(self, records: Sequence[Record]) -> list[Case]:
        cases = [Case(place) for place in range(len(records))]
        with traced("plan", cases, self.name):
            plans = plan_records(records, list(self.model.searches), self.config)
            for case, plan in zip(cases, plans, strict=True):
                case.results[self.name] = plan
        if self._observer:
            for plan in plans:
                self._observer(self.name, plan)
        return cases

    def route(self, cases: Sequence[Case]) -> list[Case]:
        """The cases that go back to the search."""
        again = [case for case in cases if case.validation.data.action == "search_again"]
        if self.keeps_attempts:
            for case in again:
                best = self._best_attempt(case)
                case.results["best"] = AgentResult(data=best, confidence=best.overall_quality)
        return again

    def _best_attempt(self, case: Case) -> Result:
        latest, earlier = compose(case, self.model), case.results.get("best")
        if earlier and latest.decision != "accept" and earlier.confidence > latest.overall_quality:
            best: Result = earlier.data
            return best
        return latest

    def conclude(self, records: Sequence[Record], cases: Sequence[Case]) -> list[Result]:
        with traced("decide", cases):
            return [self._conclude(*own) for own in zip(records, cases, strict=True)]

    def traces(self, cases: Sequence[Case]) -> list[Trace]:
        """Of cases that are concluded."""
        return list(map(Trace.of, cases))

    def _conclude(self, record: Record, case: Case) -> Result:
        if record.error:
            return Result.failure(record, record.error, self.model.version)
        if case.plan.searches:
            result = self._best_attempt(case)
            if self.consultant and "llm" in case.results:
                result = self.consultant.reviser.revise(result, case)
            result = with_history(result, record, case)
            if self.config.sources or self.config.use_existing:
                hints = outside_hints(case)
                if self.config.use_existing:
                    hints += existing_hints(record, case, self.model)
                result = self._hinter.apply(with_sources(result, case), case, hints)
            return self._entities.apply(result, case) if self._entities else result
        empty = Result(id="", title="", decision="review", reason=NO_TEXT, model=self.model.version)
        return with_history(empty, record, case)
