"""A record's state: the AgentResults that the steps have produced for it so far."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from indexing.analysis.storage import Packed
from indexing.analysis.text import Text
from indexing.core.config import LlmQuestion
from indexing.core.errors import OrchestrationError, SchlagwerkError
from indexing.core.records import Description, Record, Scheme
from indexing.core.results import Evidence, Hints, LlmUse, Result, Trace, TraceEntry
from indexing.ranking.classes import Proposal
from indexing.searches.base import Hits, SearchResults
from indexing.searches.catalogue import ClassSimilarity
from indexing.sources.findings import Findings, Passage, Work

Topic = LlmQuestion | Literal["vote"]

TextType = Literal["scientific", "fiction", "report", "general"]

Data = TypeVar("Data")


class Reasoned(BaseModel):
    """A heading that the language model has chosen, with its reason."""

    heading: int
    reason: str
    quote: str
    supported: bool = False
    """Whether the ValidationAgent has found the quotation in the record."""


class Opinion(BaseModel):
    """Which of the headings shown a model has chosen, the best first."""

    model: str
    shown: list[int]
    chosen: list[Reasoned]
    tokens: int

    @property
    def supported(self) -> list[Reasoned]:
        return [choice for choice in self.chosen if choice.supported]

    @property
    def outline(self) -> list[tuple[int, bool]]:
        """All that a refining question would hold of it."""
        return [(choice.heading, choice.supported) for choice in self.chosen]


class ClassOpinion(BaseModel):
    """Which of the classes shown a model has chosen."""

    model: str
    shown: list[tuple[Scheme, str]]
    chosen: list[tuple[Scheme, str]]


class Consultation(BaseModel):
    """What the language model has been asked about one record, and what it has said."""

    title: str
    abstract: str
    model: str
    """The one to ask next."""
    open: list[Topic]
    terms: list[str] = []
    sources: list[str] = []
    suggested: dict[int, str] = {}
    """The headings that the terms have led to, and how."""
    named: list[int] = []
    """Those of them whose name is among the terms."""
    opinions: list[Opinion] = []
    yes: dict[int, float] = {}
    """For each heading that it was asked about alone, the probability of its Yes."""
    votes: list[Opinion] = []
    """Of the models in `llm_voters`."""
    feedback: list[str] = []
    class_opinions: list[ClassOpinion] = []
    tokens: int = 0
    """Cached replies count too, so that the cache changes no result."""
    use: LlmUse = LlmUse()
    notes: list[str] = []

    @property
    def opinion(self) -> Opinion | None:
        """The latest one with a choice whose quotation is in the record."""
        return next((opinion for opinion in reversed(self.opinions) if opinion.supported), None)

    @property
    def has_judged_headings(self) -> bool:
        return bool(self.opinion or self.yes or (self.named and not self.use.problem))


class Strategy(BaseModel):
    """How many headings a text type gets, and which language model suits it."""

    name: str
    min_keywords: int
    max_keywords: int
    preferred_model: str
    temperature: float


class AgentResult(BaseModel, Generic[Data]):
    """What an agent has made of one record, and how its check of that went."""

    success: bool = True
    data: Data
    confidence: float = 0.0
    quality_metrics: dict[str, float] = Field(default_factory=dict)
    error_message: str | None = None
    iteration_count: int = 1
    reflection_notes: list[str] = Field(default_factory=list)


class Plan(BaseModel):
    """The MetaAgent's result: the analysed text, and how it is to be indexed."""

    text: Text
    terms: list[int]
    """Where the record's main terms stand in its text."""
    text_type: TextType
    complexity: float
    strategy: Strategy
    searches: list[str]
    description: Description = Description()
    existing: list[str] = []
    """Its keywords and classes as terms, only if the job uses existing indexing."""
    skipped: list[str] = []
    """The parts of a result that librarians have indexed, if the job leaves those alone."""
    fiction: Evidence | None = None
    """What in the record states that it is fiction."""
    needs_headings: bool = True
    """If not, it has one round, for its classes."""
    work: Work | None = None
    """Only where a source is on."""
    passage: Passage | None = None
    """What a source has added to the text."""
    earlier_searches: int = 0
    """Those before it was added."""
    specialist: str | None = None
    """Whose results the record has, if not the general agents'."""
    copy_of: int | None = None
    """In a copy that a specialist works on: the position of the record itself."""

    @property
    def is_calibrated(self) -> bool:
        return self.passage is None or self.passage.is_abstract


class Coverage(BaseModel):
    """The SearchAgent's result."""

    candidates: Packed
    """Rows of the vocabulary that any search has found, sorted."""
    uncovered: list[int]
    """Where the main terms stand that no candidate's name contains."""


class Keywords(BaseModel):
    """The KeywordAgent's result."""

    candidates: Packed
    """Rows of the vocabulary, best first."""
    scores: Packed
    proposed: list[int]
    """Places in `candidates`, as are those in `selected`."""
    selected: list[int]


class Classes(BaseModel):
    """The ClassificationAgent's result."""

    proposed: dict[Scheme, list[Proposal]]
    broader: dict[Scheme, Proposal]
    heading: int | None = None
    """The record's first heading when they were chosen."""


class Verdict(BaseModel):
    """The ValidationAgent's result."""

    action: Literal["proceed", "search_again"]
    accepted: bool
    reasoning: str
    missing: list[str]
    outlook: str = ""
    """Why another round is expected to change the outcome, or that it is not."""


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
    "ballot.": Result,
    "likely": Classes,
    "within": list[ClassSimilarity],
}
RESULTS = tuple(_DATA)
"""The names of all that a record can have. One that ends in a dot stands for all that begin so."""
TRACE = "steps"
"""A step reads the trace entries under this name."""


def family_of(name: str) -> str:
    """A result's name up to its dot: "search." for the hits of every search."""
    return "".join(name.partition(".")[:2])


def data_type(name: str) -> Any:
    return _DATA[family_of(name)]


@dataclass
class RecordState:
    """One record's results so far, by name, and its trace.

    The record's existing indexing is in it only with `use_existing`, so that it cannot otherwise
    reach a prediction.
    """

    position: int
    results: dict[str, AgentResult[Any]] = field(default_factory=dict)
    """A result that is put here is never changed, but replaced."""
    steps: list[TraceEntry] = field(default_factory=list)

    @property
    def plan(self) -> Plan:
        plan: Plan = self.results["meta"].data
        return plan

    def change_plan(self, **changes: object) -> None:
        plan = self.plan.model_copy(update=changes)
        self.results["meta"] = self.results["meta"].model_copy(update={"data": plan})

    def _data_of(self, family: str) -> dict[str, Any]:
        names = sorted(name for name in self.results if name.startswith(family))
        return {name.removeprefix(family): self.results[name].data for name in names}

    @property
    def hits(self) -> dict[str, Hits]:
        """What each search has found, by its name."""
        return self._data_of("search.")

    @property
    def searched(self) -> SearchResults:
        return SearchResults(self.plan.text, self.hits, self.plan.description)

    @property
    def findings(self) -> dict[str, Findings]:
        """What each outside source has found, by its name."""
        return self._data_of("remote.")

    @property
    def advice(self) -> list[AgentResult[Hints]]:
        """What plugins, the optional steps and the memory have to say."""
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

    def trace(self) -> Trace:
        plan, search = self.plan, self.results.get("search")
        return Trace(
            complexity=plan.complexity,
            german=round(plan.text.german_share, 2),
            has_abstract=plan.text.has_abstract,
            words=plan.text.length,
            searches=plan.searches,
            terms=plan.text.words_at(plan.terms),
            missing=plan.text.words_at(search.data.uncovered) if search else [],
            steps=_in_order(self.steps),
        )


def _in_order(steps: list[TraceEntry]) -> list[TraceEntry]:
    """Searches run side by side, so their names order them, and not which came first."""
    runs = groupby(steps, lambda step: step.name.startswith(("search.", "remote.")))
    name = attrgetter("name")
    return [step for parallel, run in runs for step in (sorted(run, key=name) if parallel else run)]


@contextmanager
def attributed_to(name: str) -> Iterator[None]:
    """An unforeseen error in the block is raised with the step's name."""
    try:
        yield
    except SchlagwerkError:
        raise
    except Exception as error:
        raise OrchestrationError(name, f"{type(error).__name__}: {error}") from error


@contextmanager
def traced(name: str, states: Sequence["RecordState"], result: str = "") -> Iterator[None]:
    """Note a step on each record, with the figures of the `result` that it made, or of its name."""
    started = time.perf_counter()
    with attributed_to(name):
        yield
    share = round(1e6 * (time.perf_counter() - started) / max(len(states), 1))
    for state in states:
        made = state.results.get(result or name)
        figures = {k: round(v, 2) for k, v in made.quality_metrics.items()} if made else {}
        state.steps.append(TraceEntry(name, made.success if made else True, share, figures))
