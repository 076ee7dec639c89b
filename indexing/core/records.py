"""A catalogue record, as every reader delivers it, and the code of its language."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import BaseModel

Scheme = str
"""A class scheme's name, in lower case: one of SCHEMES, or any that a library has trained."""
BuiltInScheme = Literal["dk", "rvk", "ddc", "bk"]
SCHEMES: tuple[BuiltInScheme, ...] = get_args(BuiltInScheme)
MOST_NAMES = 10
NATURES = {
    "article": "article|artikel|chapter|in(collection|book)|book ?(part|section)|^(jour|chap)$",
    "bibliography": "bibliogra",
    "biography": "biogra",
    "catalogue": "[ck]atalog|^ctlg$",
    "conference": "conference|proceedings|konferenz|kongress|tagung|^(conf|cpaper)$",
    "dictionary": "dictionary|wörterbuch|^dict$",
    "directory": "directory",
    "drama": "^drama$",
    "encyclopedia": "encyclop|enzyklop|^encyc$",
    "festschrift": "festschrift",
    "fiction": "^(fiction|novel$|roman$)|belletristik",
    "handbook": "handbook|handbuch|manual",
    "map": "^map$|karte$|cartographic",
    "periodical": "periodical|zeitschrift$|^(journal|jfull)$",
    "poetry": "^(poetry|lyrik)$",
    "report": "report|bericht|working ?paper|^rprt$",
    "score": "^score$|^noten$|^music$",
    "standard": "^(standard|stand|norm)$",
    "statistics": "statisti",
    "thesis": "thesis|dissertation|habilitation|hochschulschrift|(diplom|master|bachelor)arbeit"
    "|^thes$",
}
"""What a publication can be, each with the pattern of the document types that mean it."""

_CODES = {
    name: code
    for code, names in {
        "de": "ger deu german deutsch ngerman",
        "en": "eng english englisch american british",
        "es": "spa spanish spanisch",
        "fr": "fre fra french französisch",
        "it": "ita italian italienisch",
        "la": "lat latin latein",
        "nl": "dut nld dutch niederländisch",
        "pl": "pol polish polnisch",
        "pt": "por portuguese portugiesisch",
        "ru": "rus russian russisch",
    }.items()
    for name in names.split()
}


class ChainMember(BaseModel):
    """One place in a librarian's subject chain."""

    id: str = ""
    label: str = ""
    kind: str = "topic"
    """A heading's entity type, "time" or "form". It is empty where the record does not say."""


class Record(BaseModel):
    """A title to be indexed or learned from."""

    id: str
    title: str = ""
    abstract: str = ""
    language: str = ""
    original_language: str = ""
    """That of which it is a translation, or its own if it says that it is none."""
    subjects: list[str] = []
    """The headings that librarians gave, and below their classes. A machine's are left out."""
    names: list[str] | None = None
    """Those of its subjects that are no topics, if it says so. Only `eval` looks at them."""
    classes: dict[Scheme, list[str]] = {}
    periods: list[str] = []
    forms: list[str] | None = None
    """The GND ids of its forms. It is empty if it has none, and None if nobody has said."""
    chains: list[list[ChainMember]] = []
    keywords: list[str] = []
    authors: list[str] = []
    publisher: list[str] = []
    series: list[str] = []
    nature: list[str] = []
    """What its descriptive fields, never its subject fields, say that it is: keys of NATURES."""
    year: int | None = None
    isbns: list[str] = []
    doi: str = ""
    links: list[str] = []
    marc: str = ""
    """The record's original fields, packed, so that it can be written back whole."""
    pica: str = ""
    error: str | None = None
    """Why the record could not be read. It still keeps its place in the input."""


class Description(BaseModel):
    """What a record says of the publication besides its text. None of it is subject indexing."""

    authors: list[str] = []
    publisher: list[str] = []
    series: list[str] = []
    year: int | None = None
    nature: list[str] = []

    @classmethod
    def of(cls, record: Record) -> "Description":
        return cls(
            authors=record.authors[:MOST_NAMES],
            publisher=record.publisher[:MOST_NAMES],
            series=record.series[:MOST_NAMES],
            year=record.year,
            nature=record.nature,
        )


def without_original(record: Record) -> Record:
    """The record without the MARC or PICA fields that only writing it back needs."""
    return record.model_copy(update={"marc": "", "pica": ""})


def in_order(schemes: Iterable[Scheme]) -> list[Scheme]:
    """The distinct schemes as they are shown: the built-in ones, and then the others by name."""
    named = set(schemes)
    return [*(scheme for scheme in SCHEMES if scheme in named), *sorted(named - set(SCHEMES))]


def language_code(written: str) -> str:
    """The two-letter code, such as "de" for "ger", "Deutsch" and "de-AT", if it is known."""
    first = re.split(r"[\W_]", written.strip().lower())[0]
    return _CODES.get(first, first)


def language_of(written: str, german_share: float) -> str:
    """The code of the stated language, or else German or English by the stop words."""
    guess = "de" if german_share > 0.5 else "en" if german_share < 0.5 else ""
    return language_code(written) or guess
