"""One record on its way through the agents, and what each of them has found."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field

from indexing.agents.consultation import Consultation
from indexing.agents.strategies import Strategy, TextType
from indexing.arrays import Packed
from indexing.hints import Hints
from indexing.records import Record, Scheme
from indexing.remote.findings import Findings, Passage, Work
from indexing.results import Result
from indexing.searches.base import Hits
from indexing.text import Text
from indexing.trace import Step

Data = TypeVar("Data")


class AgentResult(BaseModel, Generic[Data]):
    success: bool = True
    data: Data
    confidence: float = 0.0
    quality_metrics: dict[str, float] = Field(default_factory=dict)
    error_message: str | None = None
    iteration_count: int = 1
    reflection_notes: list[str] = Field(default_factory=list)


class Plan(BaseModel):
    text: Text
    terms: list[int]
    """Where the record's main terms stand in its text."""
    text_type: TextType
    complexity: float
    strategy: Strategy
    searches: list[str]
    work: Work | None = None
    """Only where a source is on."""
    passage: Passage | None = None
    """What a source has added to the text."""
    earlier_searches: int = 0
    """Those before it was added."""
    specialist: str | None = None
    """Whose results the case has, if not the general agents'."""

    @property
    def is_calibrated(self) -> bool:
        return self.passage is None or self.passage.is_abstract


class Coverage(BaseModel):
    candidates: Packed
    """Rows of the vocabulary that any search has found, sorted."""
    uncovered: list[int]
    """Where the main terms stand that no candidate's name contains."""


class Keywords(BaseModel):
    candidates: Packed
    """Rows of the vocabulary, best first."""
    scores: Packed
    proposed: list[int]
    """Places in `candidates`, as are those in `selected`."""
    selected: list[int]


class Proposal(NamedTuple):
    notation: str
    score: float
    selected: bool
    calibrated: bool


class Classes(BaseModel):
    proposed: dict[Scheme, list[Proposal]]
    broader: dict[Scheme, Proposal]
    heading: int | None = None
    """The record's first heading when they were chosen."""


class Verdict(BaseModel):
    action: Literal["proceed", "search_again"]
    accepted: bool
    reasoning: str
    missing: list[str]


class Likeness(BaseModel):
    """How like a record the training records of one class are, on average."""

    scheme: Scheme
    notation: str
    records: int
    similarity: float
    nearest: str


_DATA: dict[str, Any] = {
    "record": Record,
    "meta": Plan,
    "search": Coverage,
    "keyword": Keywords,
    "classification": Classes,
    "validation": Verdict,
    "llm": Consultation,
    "best": Result,
    "search.": Hits,
    "remote.": Findings,
    "hints.": Hints,
    "likely": Classes,
    "within": list[Likeness],
}
RESULTS = tuple(_DATA)
"""The names of all that a case can have. One that ends in a dot stands for all that begin so."""


def family_of(name: str) -> str:
    """ "search." for every search's result, and so on."""
    return "".join(name.partition(".")[:2])


def data_type(name: str) -> Any:
    return _DATA[family_of(name)]


@dataclass
class Case:
    """It holds none of the record's existing headings, so that they cannot reach a prediction."""

    position: int
    results: dict[str, AgentResult[Any]] = field(default_factory=dict)
    """A result that is filed here is never changed, but replaced."""
    steps: list[Step] = field(default_factory=list)

    @property
    def plan(self) -> Plan:
        plan: Plan = self.results["meta"].data
        return plan

    @property
    def hits(self) -> dict[str, Hits]:
        """What each search has found, by its name."""
        return {
            name.removeprefix("search."): self.results[name].data
            for name in sorted(self.results)
            if name.startswith("search.")
        }

    @property
    def findings(self) -> dict[str, Findings]:
        """What each outside source has found, by its name."""
        return {
            name.removeprefix("remote."): self.results[name].data
            for name in sorted(self.results)
            if name.startswith("remote.")
        }

    @property
    def advice(self) -> list[AgentResult[Hints]]:
        """What plugins, the optional stages and the memory have to say."""
        return [self.results[name] for name in sorted(self.results) if name.startswith("hints.")]

    @property
    def record(self) -> Record:
        """Only where a plugin or a specialist is on."""
        record: Record = self.results["record"].data
        return record

    @property
    def search(self) -> AgentResult[Coverage]:
        return self.results["search"]

    @property
    def keyword(self) -> AgentResult[Keywords]:
        return self.results["keyword"]

    @property
    def classification(self) -> AgentResult[Classes] | None:
        return self.results.get("classification")

    @property
    def validation(self) -> AgentResult[Verdict]:
        return self.results["validation"]

    @property
    def consultation(self) -> Consultation:
        consultation: Consultation = self.results["llm"].data
        return consultation
