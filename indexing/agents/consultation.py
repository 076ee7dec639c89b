"""What the language model has been asked about one record, and what it has said."""

from typing import Literal

from pydantic import BaseModel

from indexing.records import Scheme
from indexing.results import LlmUse

Topic = Literal["terms", "gaps", "headings", "classes", "vote"]


class Reasoned(BaseModel):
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
    model: str
    shown: list[tuple[Scheme, str]]
    chosen: list[tuple[Scheme, str]]


class Consultation(BaseModel):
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
        """The latest that has something to stand on."""
        return next((own for own in reversed(self.opinions) if own.supported), None)
