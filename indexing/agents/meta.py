"""The MetaAgent leads the general team, and each record from its plan to its result."""

from collections.abc import Iterator, Sequence

from indexing.agents.base import Observer
from indexing.agents.case import AgentResult, Case
from indexing.agents.conclusion import with_history
from indexing.agents.memory import Memory, recall
from indexing.agents.planning import NO_TEXT, plan_records
from indexing.agents.team import Team
from indexing.llm.questions import Answers
from indexing.model.model import Model
from indexing.plugins.loading import load_plugins
from indexing.records import Record
from indexing.results import Result
from indexing.settings import AgenticConfig
from indexing.stages.base import Stage
from indexing.stages.way import after_consultation, before_consultation
from indexing.trace import Trace, traced


class MetaAgent(Team):
    name = "meta"

    def __init__(
        self, model: Model, config: AgenticConfig, observer: Observer | None = None
    ) -> None:
        plugins = load_plugins(model, config)
        super().__init__(model, config, observer, plugins)
        self.specialists: dict[str, Team] = {}
        for name, own in config.specialists.items():
            its_model = model.specialist(name) if own.own_model else model
            self.specialists[name] = team = Team(
                its_model, config.of_specialists[name], observer, {}
            )
            if self.consultant and team.consultant:
                self.consultant.colleagues[name] = team.consultant
        self.early_stages = before_consultation(self, plugins)
        self.late_stages = after_consultation(self, plugins)

    def run(
        self, records: Sequence[Record], llm: Answers | None = None, memory: Memory | None = None
    ) -> list[Result]:
        return self.conclude(records, self.work_out(records, llm), memory)

    def work_out(self, records: Sequence[Record], llm: Answers | None = None) -> list[Case]:
        """A record's whole way in one process. The canvas takes the same steps on workers."""
        cases = self.plan(records)
        self.go_rounds([case for case in cases if case.plan.searches])
        for stage in self.early_stages:
            stage.run(cases)
        if self.consultant and llm:
            self.consultant.run(records, cases, llm)
        for stage in self.late_stages:
            stage.run(cases)
        return cases

    def plan(self, records: Sequence[Record]) -> list[Case]:
        cases = [Case(place) for place in range(len(records))]
        with traced("plan", cases, self.name):
            plans = plan_records(records, self.search.names, self.config)
            for case, record, plan in zip(cases, records, plans, strict=True):
                case.results[self.name] = plan
                if self.config.plugins or self.specialists:
                    case.results["record"] = AgentResult(data=self._shown(record))
        if self.observer:
            for plan in plans:
                self.observer(self.name, plan)
        return cases

    def _shown(self, record: Record) -> Record:
        """A stage sees what librarians have given only where the user has asked for that."""
        given = () if self.config.use_existing else ("subjects", "classes", "keywords")
        return Record(**record.model_dump(exclude={"marc", "pica", *given}))

    def stage(self, name: str) -> Stage:
        stages = (*self.early_stages, *self.late_stages)
        return next(
            own for stage in stages for own in (stage, stage.asks) if own and own.name == name
        )

    def in_charge(self, case: Case) -> Team:
        return self.specialists[name] if (name := case.plan.specialist) else self

    def shares(self, cases: Sequence[Case]) -> Iterator[tuple[Team, list[Case]]]:
        for team in (self, *self.specialists.values()):
            if own := [case for case in cases if self.in_charge(case) is team]:
                yield team, own

    def conclude(
        self, records: Sequence[Record], cases: Sequence[Case], memory: Memory | None = None
    ) -> list[Result]:
        if memory and self.config.use_reviews:
            recall(records, cases, memory, self.draft)
        with traced("decide", cases):
            return self._drafts(records, cases)

    def draft(self, record: Record, case: Case) -> Result:
        """The result that a record would get now."""
        return self._drafts([record], [case])[0]

    def _drafts(self, records: Sequence[Record], cases: Sequence[Case]) -> list[Result]:
        record_at = {case.position: record for record, case in zip(records, cases, strict=True)}
        results: dict[int, Result] = {}
        for team, own in self.shares([case for case in cases if case.plan.searches]):
            places = [case.position for case in own]
            results |= zip(places, team.results([record_at[n] for n in places], own), strict=True)
        return [
            results.get(case.position) or self._unsearched(record, case)
            for record, case in zip(records, cases, strict=True)
        ]

    def _unsearched(self, record: Record, case: Case) -> Result:
        if record.error:
            return Result.failure(record, record.error, self.model.version)
        empty = Result(id="", title="", decision="review", reason=NO_TEXT, model=self.model.version)
        return with_history(empty, record, case)

    def traces(self, cases: Sequence[Case]) -> list[Trace]:
        """Of cases that are concluded."""
        return list(map(Trace.of, cases))
