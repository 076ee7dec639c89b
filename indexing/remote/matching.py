"""Whether a hit is the same work. A wrong abstract is worse than none."""

import re
from collections.abc import Sequence
from typing import TypeVar

from indexing.remote.findings import Work
from indexing.stopwords import STOPWORDS
from indexing.text import fold

Hit = TypeVar("Hit", bound=Work)

TELLING = 5
"""With so many meaningful words a title names one work, even without its author."""
_VOLUME = re.compile(r"(?i)\b(band|bd|teil|vol|volume|part)\b|(^\W*|\b(?=\w+\W*$))(\d+|[IVX]+)\b")
_PARTICLES = {"von", "van", "der", "de", "la", "le", "hrsg", "ed", "jr"}


def words(text: str) -> list[str]:
    """Without what catalogues spell differently: case, accents, umlauts and punctuation."""
    plain = (re.sub("(?<=[aou])e", "", fold(word)) for word in re.findall(r"[^\W_]+\+*", text))
    return [word for word in plain if word not in ("and", "und")]


def meaningful(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", text) if word.lower() not in STOPWORDS]


def main_title(title: str) -> str:
    return re.split(r"\s?:\s| [-–] ", title)[0]


def surname(author: str) -> str:
    names = [name for name in author.partition(",")[0].split() if name.lower() not in _PARTICLES]
    return names[-1] if names else ""


def _surnames(work: Work) -> set[str]:
    return {word for author in work.authors for word in words(surname(author))}


def is_distinct(work: Work) -> bool:
    """Whether a search by title could find a match that is safe."""
    return len(meaningful(work.title)) >= (1 if _surnames(work) else TELLING)


def could_be(work: Work, hit: Work) -> bool:
    """For a hit by DOI or ISBN. Those get mistyped and reused, so the titles must share enough."""
    ours, theirs = ({*words(" ".join(meaningful(own.title)))} for own in (work, hit))
    return len(ours & theirs) >= min(len(ours), len(theirs)) / 2


def _is_same(work: Work, hit: Work, any_edition: bool) -> bool:
    ours, theirs = _surnames(work), _surnames(hit)
    if (ours and theirs and ours.isdisjoint(theirs)) or not is_distinct(work):
        return False
    has_author = bool(ours & theirs)
    gap = abs(work.year - hit.year) if work.year and hit.year else None
    if gap and gap > 1 and not (any_edition and has_author):
        return False
    if words(work.title) == words(hit.title):
        return has_author or len(meaningful(work.title)) >= TELLING
    # One side may lack the subtitle, unless that is what tells the volumes apart.
    short, long = sorted((work.title, hit.title), key=len)
    is_volume = _VOLUME.search(long[len(short) :])
    return has_author and not is_volume and words(short) == words(main_title(long))


def same_works(work: Work, hits: Sequence[Hit], any_edition: bool = False) -> list[Hit]:
    """None at all if the title has proved to be that of several works."""
    same = [hit for hit in hits if _is_same(work, hit, any_edition)]
    named = [own for hit in same if (own := _surnames(hit))]
    is_ambiguous = not _surnames(work) and any(own.isdisjoint(named[0]) for own in named)
    return [] if is_ambiguous else same
