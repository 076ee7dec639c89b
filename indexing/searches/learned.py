"""Asks one linear classifier for each heading, all in one sparse product."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csc_array

from indexing.arrays import Array, Shelf, best
from indexing.searches.base import Hits, Query, Search
from indexing.searches.terms import TermIndex
from indexing.text import Text

MAX_HITS = 30


class LearnedSearch(Search):
    signals = ("score", "margin")

    def __init__(self, terms: TermIndex, shelf: Shelf, frequency: Array) -> None:
        self._terms = terms
        self._weights = shelf.matrix("to_headings")
        self._headings = np.flatnonzero(frequency)  # the rest of the vocabulary has no weights
        self._places = (np.cumsum(frequency > 0) - 1).astype(np.int32)
        self._bias = shelf["of_headings.bias"][self._headings]

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        return [self._find(query.text) for query in queries]

    def _find(self, text: Text) -> Hits:
        terms, weights = self._terms.vector(text)
        own = self._weights[terms]
        parts, shape = (
            (own.data, self._places[own.indices], own.indptr),
            (len(self._bias), len(terms)),
        )
        margins = csc_array(parts, shape=shape) @ weights
        # A heading needs some word in its favour; its bias alone is no evidence.
        scores = margins + self._bias - 100 * (margins <= 0).astype(margins.dtype)
        places = best(scores, MAX_HITS, floor=-50)
        return Hits.of(self._headings[places], [scores[places], margins[places]])

    def explain(self, signals: list[float], words: list[str]) -> str:
        strength = "typical of" if signals[0] > -0.5 else "also found in"
        return f"the words are {strength} records with this heading"
