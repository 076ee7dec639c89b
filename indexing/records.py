"""A catalogue record, as every reader delivers it."""

from typing import Literal, get_args

from pydantic import BaseModel

Scheme = Literal["dk", "rvk", "ddc", "bk"]
SCHEMES: tuple[Scheme, ...] = get_args(Scheme)


class Record(BaseModel):
    id: str
    title: str = ""
    abstract: str = ""
    language: str = ""
    subjects: list[str] = []
    """The headings that librarians gave, and below their classes. A machine's are left out."""
    classes: dict[Scheme, list[str]] = {}
    keywords: list[str] = []
    authors: list[str] = []
    year: int | None = None
    isbns: list[str] = []
    doi: str = ""
    links: list[str] = []
    marc: str = ""
    """The record's own fields, packed, so that it can be written back whole."""
    pica: str = ""
    error: str | None = None
    """Why the record could not be read. It still keeps its place in the input."""
