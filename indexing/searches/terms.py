"""A text as a TF-IDF vector of its words, word pairs, and word beginnings and endings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from indexing.arrays import Array, Matrix, Shelf, find
from indexing.text import BEGINNING, ENDING, STEM, Text, chain

WORD, PAIR, AFFIX = range(3)
KIND_WEIGHTS = np.array([1.0, 0.7, 0.5], np.float32)
TITLE_WEIGHT = 2.0


class Vector(NamedTuple):
    terms: Array
    weights: Array

    @staticmethod
    def stack(vectors: Sequence["Vector"], width: int) -> Matrix:
        starts = np.cumsum([0, *(len(vector.terms) for vector in vectors)], dtype=np.int32)
        terms, weights = map(np.concatenate, zip(*vectors, strict=True))
        return Matrix((weights, terms, starts), shape=(len(vectors), width))

    def strongest(self, count: int) -> "Vector":
        kept = np.sort(np.argsort(-self.weights, kind="stable")[:count])
        return Vector(self.terms[kept], self.weights[kept])

    def times(self, postings: Matrix) -> Array:
        """The product with a matrix that has a row for each term."""
        return np.asarray(postings[self.terms].T @ self.weights)


def _keys(text: Text) -> tuple[Array, Array, Array]:
    """Each occurrence of a term: its key, its kind, and its place in the text."""
    places = text.content()
    table = text.table[places]
    pairs = np.flatnonzero(np.diff(places) == 1)
    long = np.flatnonzero(table[:, BEGINNING])
    stems = table[:, STEM]
    parts = (
        stems,
        chain(stems[pairs], stems[pairs + 1]),
        table[long, BEGINNING],
        table[long, ENDING],
    )
    kinds = np.array([WORD, PAIR, AFFIX, AFFIX], np.uint8).repeat([len(part) for part in parts])
    return (
        np.concatenate(parts),
        kinds,
        np.concatenate((places, *(places[p] for p in (pairs, long, long)))),
    )


class Counts(NamedTuple):
    """In how many of some texts each term occurs."""

    keys: Array
    kinds: Array
    frequency: Array
    texts: int


def count_terms(texts: Sequence[Text]) -> Counts:
    counts = []
    for text in texts:
        keys, kinds, _ = _keys(text)
        keys, first = np.unique(keys, return_index=True)
        counts.append(Counts(keys, kinds[first], np.ones(len(keys), np.int32), 1))
    return _merged(counts)


def _merged(counts: Sequence[Counts]) -> Counts:
    keys, kinds, frequency, texts = zip(*counts, strict=True)
    unique, first, places = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    total = np.bincount(places, np.concatenate(frequency)).astype(np.int32)
    return Counts(unique, np.concatenate(kinds)[first], total, sum(texts))


@dataclass(frozen=True)
class TermIndex:
    keys: Array
    kinds: Array
    weights: Array

    @classmethod
    def fit(cls, counts: Iterable[Counts], fewest: int, names: Iterable[Text] = ()) -> "TermIndex":
        """The terms of at least so many texts. One is enough for a term of a heading's name."""
        keys, kinds, frequency, texts = _merged(list(counts))
        named = np.concatenate([np.zeros(0, np.uint64), *(_keys(name)[0] for name in names)])
        needed = fewest + (kinds == PAIR) * (fewest > 1)
        kept = (frequency >= needed) | (find(np.sort(named), keys) >= 0)
        weights = np.log((texts + 1) / (frequency[kept] + 0.5)) * KIND_WEIGHTS[kinds[kept]]
        return cls(keys[kept], kinds[kept], weights.astype(np.float32))

    @classmethod
    def load(cls, shelf: Shelf) -> "TermIndex":
        return cls(shelf["keys"], shelf["kinds"], shelf["weights"])

    def save(self, shelf: Shelf) -> None:
        shelf["keys"], shelf["kinds"], shelf["weights"] = self.keys, self.kinds, self.weights

    def only(self, kept: Array) -> "TermIndex":
        return TermIndex(self.keys[kept], self.kinds[kept], self.weights[kept])

    def vector(self, text: Text) -> Vector:
        keys, _, places = _keys(text)
        unique, first, counts = np.unique(keys, return_index=True, return_counts=True)
        terms = find(self.keys, unique)
        known = terms >= 0
        terms, in_title = terms[known], places[first[known]] < text.title_length
        in_abstract = counts[known] - in_title
        frequency = (in_abstract > 0) + np.log(np.maximum(in_abstract, 1)) + TITLE_WEIGHT * in_title
        weights = frequency * self.weights[terms]
        weights /= np.sqrt((weights * weights).sum()) or 1
        return Vector(terms.astype(np.int32), weights.astype(np.float32))

    def known_share(self, text: Text) -> float:
        stems = text.stems[text.content()]
        return float(np.count_nonzero(find(self.keys, stems) >= 0) / max(len(stems), 1))

    def matrix(self, texts: Iterable[Text]) -> Matrix:
        return Vector.stack([self.vector(text) for text in texts], len(self.keys))
