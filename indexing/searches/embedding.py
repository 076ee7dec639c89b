"""Compares the record with the headings in a space that was learned from the indexed records.

A heading's vector is made of the words of its names, so German and English words lie together
there, and a heading that no record has had can still be placed.
"""

from collections.abc import Sequence

import numpy as np

from indexing.arrays import Array, Shelf
from indexing.searches.base import Hits, Query, Search
from indexing.searches.terms import TermIndex
from indexing.searches.vectors import nearest_rows, quantise
from indexing.text import Text

MAX_HITS = 30
MIN_COSINE = 0.05


class Space:
    def __init__(self, terms: TermIndex, shelf: Shelf) -> None:
        self._terms, self._vectors, self._scales = terms, shelf["terms"], shelf["scales"]

    def place(self, text: Text) -> Array:
        terms, weights = self._terms.vector(text)
        # einsum adds in a fixed order, which BLAS does not promise.
        vectors = self._vectors[terms].astype(np.float32)
        return np.asarray(np.einsum("t,td->d", weights * self._scales[terms], vectors))


class EmbeddingSearch(Search):
    signals = ("score",)

    def __init__(self, terms: TermIndex, shelf: Shelf, ranked: Array) -> None:
        self._space, self._rows = Space(terms, shelf), np.flatnonzero(ranked)
        self.headings = shelf["headings"]

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        vectors = quantise(np.array([self._space.place(query.text) for query in queries]))
        nearest, found = nearest_rows(vectors, self.headings, self._rows, MAX_HITS), []
        for query, vector, (headings, scores) in zip(queries, vectors, nearest, strict=True):
            close = scores >= MIN_COSINE
            title = quantise(self._space.place(query.text.title()))
            found.append(Hits.of(headings[close], [scores[close]], vector=vector, title=title))
        return found

    def explain(self, signals: list[float], words: list[str]) -> str:
        return f"its name and use are close to the text (cosine {signals[0]:.2f})"
