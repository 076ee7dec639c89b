"""Finds headings whose names agree with a record's words only in part."""

from collections.abc import Sequence

from indexing.analysis.arrays import best
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.terms import TermIndex, Vector, strongest
from indexing.analysis.text import Texts
from indexing.core.messages import message
from indexing.searches.base import Hits, Query, Search

MAX_HITS = 8
QUERY_TERMS = 25
LEAST_SCORE = 0.1


class LabelSearch(Search):
    """Finds headings that no training record has, by the words and word parts of their names."""

    def __init__(self, terms: TermIndex, folder: ArrayFolder) -> None:
        self._terms, self._postings = terms, folder.matrix("postings")
        self._unseen = folder["unseen"]

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        texts = Texts.of([query.text for query in queries])
        vectors = (self._terms.matrix(texts) + self._terms.matrix(texts.titles())) / 2
        return list(map(self._find, Vector.rows(strongest(vectors, QUERY_TERMS))))

    def _find(self, vector: Vector) -> Hits:
        scores = vector.times(self._postings)
        places = best(scores, MAX_HITS, floor=LEAST_SCORE)
        return Hits.of(self._unseen[places], [scores[places]])

    def explain(self, signals: list[float], words: list[str]) -> str:
        return message("its name has words or parts of words in common with the text")
