"""The sources that a job has turned on, and what each of them can be asked about a record."""

from functools import lru_cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from indexing.agents.case import Case
from indexing.remote.choices import parse_choice
from indexing.remote.findings import Findings, Question
from indexing.text import CAPITAL

if TYPE_CHECKING:
    from indexing.remote.source import Source

# By name, so that a job without sources imports no HTTP client.
_KINDS = {
    "lobid": "lobid:Lobid",
    "crossref": "papers:Crossref",
    "arxiv": "papers:Arxiv",
    "semanticscholar": "papers:SemanticScholar",
    "web": "web:Web",
}


@lru_cache(maxsize=8)
def open_sources(choices: tuple[str, ...]) -> dict[str, "Source"]:
    return {
        name: resolve_name(f"{__package__}.{_KINDS.get(name, 'sru:Catalogue')}")(name, url)
        for name, url in map(parse_choice, choices)
    }


def questions(source: "Source", case: Case) -> list[Question]:
    found = case.findings.get(source.name, Findings())
    if case.plan.work is None or found.problem:
        return []
    return source.questions(case.plan.work, _missing(case), found)


def _missing(case: Case) -> list[str]:
    """The terms that no heading covers. Two in a row with capitals may be one name."""
    if "search" not in case.results:
        return []
    text, uncovered = case.plan.text, case.search.data.uncovered
    words, is_name = text.words, {place for place in uncovered if text.flags[place] & CAPITAL}
    pairs = [f"{words[p]} {words[p + 1]}" for p in uncovered if {p, p + 1} <= is_name]
    singles = [words[p] for p in sorted(uncovered, key=lambda place: place not in is_name)]
    return pairs[:1] + singles
