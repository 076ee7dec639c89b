"""The agents' work as steps. A step is what one Celery task does, and it bears the task's name."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel

from indexing.agents.base import BaseAgent
from indexing.agents.consultation import Consultant
from indexing.agents.meta import MetaAgent
from indexing.agents.remote import ask_source, sources_for_title, with_found_title
from indexing.agents.search import EARLIER, SearchAgent
from indexing.agents.state import RESULTS, RecordState
from indexing.core.config import AgenticConfig
from indexing.core.network import ADDRESSES, OTHER
from indexing.core.records import Record
from indexing.llm.questions import Answers

if TYPE_CHECKING:
    from indexing.sources.researcher import Researcher

LLM_SECONDS = 20
"""After this time a step begins no further question, so that its task ends within the limit."""

States = Sequence[RecordState]


class Call(BaseModel):
    """A step to run for some records of a batch."""

    step: str
    records: list[int]
    """Their positions in the batch."""
    round: int = 1
    iteration: int = 1
    why: str = ""
    source: str = ""


@dataclass(frozen=True)
class Services:
    """What some steps need besides the records' states. Each is opened when it is asked for."""

    records: Callable[[], Sequence[Record]]
    llm: Callable[[], Answers | None]
    researcher: Callable[[], "Researcher | None"]
    source_seconds: float = 10
    """After this time a source's step begins no further record, and so holds up no other."""


class Step(ABC):
    """The base of all steps."""

    name: str
    """Up to the dot, this is its queue."""
    reads: Sequence[str] = RESULTS
    """The results that it needs of a record. A worker fetches no others."""
    why_again = "another attempt"
    asks: "type[Step] | None" = None
    """The step that answers it before each further attempt."""

    def __init__(self, meta: MetaAgent) -> None:
        self.meta = meta

    @classmethod
    def is_on(cls, config: AgenticConfig) -> bool:
        """Whether a job with these options has this optional step."""
        return True

    @classmethod
    def for_job(cls, meta: MetaAgent, plugins: Mapping[str, object]) -> list[Self]:
        """The optional steps of this kind that a job has."""
        return [cls(meta)] if cls.is_on(meta.config) else []

    @abstractmethod
    def run(self, states: States, call: Call, services: Services) -> States:
        """Add results to the states, and return the states that need more work."""


class PlanRecords(Step):
    """Plans each record. All that have words need a round, and those with an identifier a title."""

    name, reads = "meta.plan", ("remote.",)

    def run(self, states: States, call: Call, services: Services) -> States:
        self.meta.plan(services.records(), states)
        return [s for s in states if s.plan.searches or sources_for_title(s, self.meta.config)]


class AskSource(Step):
    """Puts the records' questions to the outside source that the call names."""

    why_again = "questions left"

    def __init__(self, meta: MetaAgent, source: str) -> None:
        super().__init__(meta)
        self.name, self.reads = self.name_for(source), ("meta", "search", "remote.")

    @staticmethod
    def name_for(source: str) -> str:
        return f"remote.{source if source in ADDRESSES else OTHER}"

    def run(self, states: States, call: Call, services: Services) -> States:
        researcher = services.researcher()
        assert researcher
        return ask_source(researcher, call.source, states, services.source_seconds)


class RunSearch(Step):
    """Runs one search."""

    def __init__(self, meta: MetaAgent, name: str, search: str) -> None:
        super().__init__(meta)
        self.name, self._search = name, search
        self.reads = ("meta", "search", *(f"search.{other}" for other in EARLIER.get(search, ())))

    def run(self, states: States, call: Call, services: Services) -> States:
        for team, group in self.meta.by_team(states):
            if self._search in team.search.names:
                team.search.run_search(self._search, group)
        return []


class MergeSearches(Step):
    """Checks what the searches have found together."""

    name, why_again = "search.merge", "search self-validation failed"

    def __init__(self, meta: MetaAgent) -> None:
        super().__init__(meta)
        # Found text outdates the classes, and a step can drop only what it has read.
        self.reads = (*SearchAgent.reads, *["classification"] * bool(meta.config.sources))

    def run(self, states: States, call: Call, services: Services) -> States:
        groups = self.meta.by_team(states)
        return [state for team, group in groups for state in team.search.merge(group)]


class RunAgent(Step):
    """Lets an agent make one attempt, and check it."""

    def __init__(self, meta: MetaAgent, agent: type[BaseAgent[Any, Any]]) -> None:
        super().__init__(meta)
        self.name, self.reads, self._agent = agent.step, agent.reads, agent.name
        self.why_again = f"{agent.name} self-validation failed"

    def run(self, states: States, call: Call, services: Services) -> States:
        return [
            state
            for team, group in self.meta.by_team(states)
            if (agent := team.agents.get(self._agent))
            for state in agent.attempt(group, retry=call.iteration > 1)
        ]


class Decide(Step):
    """Ends a round. The records that the ValidationAgent sends back need another."""

    name = "meta.decide"

    def __init__(self, meta: MetaAgent) -> None:
        super().__init__(meta)
        if not meta.keeps_attempts:
            self.reads = ("meta", "search", "remote.", "validation")

    def run(self, states: States, call: Call, services: Services) -> States:
        groups = self.meta.by_team(states)
        return [state for team, group in groups for state in team.send_back(group)]


class OpenConsultation(Step):
    """Picks the records that the language model is asked about."""

    name, reads = "meta.open_consultation", ("meta", "validation", "remote.")

    @classmethod
    def is_on(cls, config: AgenticConfig) -> bool:
        return config.llm != "off"

    def run(self, states: States, call: Call, services: Services) -> States:
        return [
            state
            for record, state in zip(services.records(), states, strict=True)
            if state.plan.searches
            and self.meta.consultant_of(state).open(with_found_title(record, state), state)
        ]


class AskLlm(Step):
    """Puts the open questions, record by record, so that a budget pays for whole consultations."""

    name, reads, why_again = "llm.ask", Consultant.reads, "questions left"

    def run(self, states: States, call: Call, services: Services) -> States:
        llm, deadline = services.llm(), time.monotonic() + LLM_SECONDS
        assert llm
        for state in states:
            if time.monotonic() < deadline:
                self.meta.consultant_of(state).ask(state, llm, deadline)
        return [state for state in states if state.consultation.open]


class CheckOpinion(Step):
    """Checks the language model's choice, and reopens the question where it falls short."""

    name, reads = "validation.check_opinion", Consultant.reads

    def run(self, states: States, call: Call, services: Services) -> States:
        for state in states:
            self.meta.consultant_of(state).validate(state)
        return []


class DecideConsultation(Step):
    """Sends the records with a reopened question back to the language model."""

    name, reads = "meta.decide_consultation", ("llm",)

    def run(self, states: States, call: Call, services: Services) -> States:
        return [state for state in states if state.consultation.open]


class Finish(Step):
    """Returns a batch from the optional steps to the MetaAgent, which alone can store results."""

    name, reads = "meta.finish", ()

    def run(self, states: States, call: Call, services: Services) -> States:
        return []
