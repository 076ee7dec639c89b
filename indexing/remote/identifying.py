"""A record from nothing but a DOI, an arXiv id, an ISBN or an address."""

import re
from typing import TYPE_CHECKING

from indexing.errors import InputError
from indexing.formats.texts import split_text
from indexing.identifiers import arxiv_id_in, doi_in, isbns_in
from indexing.records import Record
from indexing.remote.findings import Findings, Work
from indexing.remote.gate import Failure

if TYPE_CHECKING:
    from indexing.remote.researcher import Researcher


def named_work(text: str) -> tuple[Work, str] | None:
    """The work, and a source that would know it, if the text is only an identifier."""
    text = re.sub(r"(?i)^(doi|isbn(-1[03])?):?\s*", "", text.strip())
    if re.fullmatch(r"[\d -]{9,17}[\dXx]", text) and (isbns := isbns_in(text)):
        return Work(isbns=isbns), "k10plus"
    if re.search(r"\s", text):
        return None
    is_bare = re.fullmatch(r"\d{4}\.\d{4,5}(v\d+)?", text)
    if own := arxiv_id_in(f"arxiv:{text}" if is_bare else text):
        return Work(links=[f"https://arxiv.org/abs/{own}"]), "arxiv"
    if re.match(r"(?i)(https?://(dx\.)?doi\.org/)?10\.", text) and (doi := doi_in(text)):
        return Work(doi=doi), "crossref"
    return (Work(links=[text]), "web") if re.match("(?i)https?://", text) else None


def identify(text: str, work: Work, usual: str, researcher: "Researcher | None") -> Record:
    outcomes = []
    sources = researcher.sources.values() if researcher else []
    for source in sorted(sources, key=lambda source: source.name == "web"):
        for question in source.questions(work, [], Findings()):
            assert researcher
            try:
                passages = researcher.ask(source, question, work).passages
            except Failure as failure:
                outcomes.append(f"{source.name} has failed: {failure}")
                continue
            for own in passages:
                title, abstract = (own.title, own.text) if own.title else split_text(own.text)
                return Record(id=text, **work.model_dump() | {"title": title, "abstract": abstract})
            outcomes.append(f"{source.name} does not know it")
    if not outcomes:
        raise InputError(f"No source that is on can look up {text}. Add --source {usual}.")
    raise InputError(f"{text}: {'; '.join(outcomes)}. Give its title instead.")
