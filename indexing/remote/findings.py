"""What a source is asked about a record, and what it finds."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from indexing.hints import Hints
from indexing.identifiers import arxiv_id_in
from indexing.records import Record
from indexing.text import MAX_ABSTRACT, MAX_TITLE


class Work(BaseModel):
    """What identifies a record's work to others. It has none of the record's headings."""

    title: str = ""
    abstract: str = ""
    authors: list[str] = []
    year: int | None = None
    isbns: list[str] = []
    doi: str = ""
    links: list[str] = []

    @classmethod
    def of(cls, record: Record) -> "Work":
        texts = {"title": record.title[:MAX_TITLE], "abstract": record.abstract[:MAX_ABSTRACT]}
        return cls(**record.model_dump(include=set(cls.model_fields)) | texts)

    @property
    def arxiv_id(self) -> str:
        return arxiv_id_in(" ".join([self.doi, *self.links]))


class Question(NamedTuple):
    kind: Literal["id", "title", "terms", "link"]
    text: str


class Passage(BaseModel):
    """Text about the work, which the local searches then read."""

    source: str
    address: str
    text: str
    title: str = ""
    is_abstract: bool = True
    """The rankers were trained on abstracts, and on no other text."""


class Findings(BaseModel):
    asked: list[Question] = []
    hints: Hints = Hints()
    passages: list[Passage] = []
    problem: str | None = None
    """Why a question stayed without an answer."""

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(
            asked=self.asked + other.asked,
            hints=self.hints + other.hints,
            passages=self.passages + other.passages,
            problem=other.problem or self.problem,
        )

    @property
    def has_any(self) -> bool:
        return bool(self.passages) or self.hints != Hints()
