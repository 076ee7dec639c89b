"""A text as a TF-IDF vector of its words, word pairs, and word beginnings and endings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from indexing.analysis.arrays import (
    Array,
    ItemSets,
    Matrix,
    Ragged,
    find,
    find_many,
    order_within,
    run_starts,
    weighted_sum,
)
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.text import BEGINNING, ENDING, STEM, Texts, chain

WORD, PAIR, AFFIX, DESCRIPTION = range(4)
KIND_WEIGHTS = np.array([1.0, 0.7, 0.5, 0.8], np.float32)
TITLE_WEIGHT = 2.0


class Vector(NamedTuple):
    """A sparse vector."""

    terms: Array
    weights: Array

    @staticmethod
    def stack(vectors: Sequence["Vector"], width: int) -> Matrix:
        terms, weights = zip(*vectors, strict=True)
        return Ragged.joined(terms).matrix(np.concatenate(weights), width)

    @staticmethod
    def rows(matrix: Matrix) -> list["Vector"]:
        terms = Ragged.of_matrix(matrix)
        return list(map(Vector, terms.rows(), terms.rows(matrix.data)))

    def times(self, postings: Matrix) -> Array:
        """The product with a matrix that has a row for each term."""
        return weighted_sum(postings, self.terms, self.weights)


def strongest(vectors: Matrix, count: int) -> Matrix:
    """Keep only the `count` highest weights of each row."""
    order = order_within(Ragged.of_matrix(vectors).owners, vectors.data)
    kept = Ragged(order, vectors.indptr).first(count)
    places = np.sort(kept.values)
    return Matrix((vectors.data[places], vectors.indices[places], kept.starts), vectors.shape)


def _keys(texts: Texts) -> tuple[Array, Array, Array]:
    """Each occurrence of a term: its key, its kind, and its first token."""
    tokens = texts.content
    table = texts.table[tokens]
    pairs = np.flatnonzero((np.diff(tokens) == 1) & (np.diff(texts.owners[tokens]) == 0))
    long = np.flatnonzero(table[:, BEGINNING])
    stems = table[:, STEM]
    parts = (
        stems,
        chain(stems[pairs], stems[pairs + 1]),
        table[long, BEGINNING],
        table[long, ENDING],
    )
    kinds = np.array([WORD, PAIR, AFFIX, AFFIX], np.uint8).repeat([len(part) for part in parts])
    firsts = np.concatenate((tokens, *(tokens[places] for places in (pairs, long, long))))
    if texts.described is None:
        return np.concatenate(parts), kinds, firsts
    # A description counts as if it ended the text.
    owners, starts = texts.described.owners, texts.tokens.starts
    kept = starts[owners + 1] > starts[owners]
    kinds = np.r_[kinds, np.full(kept.sum(), DESCRIPTION, np.uint8)]
    keys = np.concatenate((*parts, texts.described.values[kept]))
    return keys, kinds, np.r_[firsts, starts[owners[kept] + 1] - 1]


class Counts(NamedTuple):
    """In how many of some texts each term occurs."""

    keys: Array
    kinds: Array
    frequency: Array
    texts: int


def count_terms(texts: Texts) -> Counts:
    keys, kinds, tokens = _keys(texts)
    keys, first, terms = np.unique(keys, return_index=True, return_inverse=True)
    occurring = ItemSets.of(texts.owners[tokens], terms, len(texts)).items
    return Counts(keys, kinds[first], np.bincount(occurring), len(texts))


def _merged(counts: Sequence[Counts]) -> Counts:
    keys, kinds, frequency, texts = zip(*counts, strict=True)
    unique, first, places = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    total = np.bincount(places, np.concatenate(frequency)).astype(np.int32)
    return Counts(unique, np.concatenate(kinds)[first], total, sum(texts))


@dataclass(frozen=True)
class TermIndex:
    """The known terms, sorted by key, with their kinds and IDF weights."""

    keys: Array
    kinds: Array
    weights: Array

    @classmethod
    def fit(cls, counts: Iterable[Counts], fewest: int, names: Iterable[Texts] = ()) -> "TermIndex":
        """Keep the terms that occur in `fewest` texts, or in one text and a heading's name."""
        keys, kinds, frequency, texts = _merged(list(counts))
        named = np.concatenate([np.zeros(0, np.uint64), *(_keys(name)[0] for name in names)])
        needed = fewest + (kinds == PAIR) * (fewest > 1)
        kept = (frequency >= needed) | (find(np.sort(named), keys) >= 0)
        weights = np.log((texts + 1) / (frequency[kept] + 0.5)) * KIND_WEIGHTS[kinds[kept]]
        return cls(keys[kept], kinds[kept], weights.astype(np.float32))

    @classmethod
    def load(cls, folder: ArrayFolder) -> "TermIndex":
        return cls(folder["keys"], folder["kinds"], folder["weights"])

    def save(self, folder: ArrayFolder) -> None:
        folder["keys"], folder["kinds"], folder["weights"] = self.keys, self.kinds, self.weights

    def only(self, kept: Array) -> "TermIndex":
        return TermIndex(self.keys[kept], self.kinds[kept], self.weights[kept])

    def matrix(self, texts: Texts) -> Matrix:
        """A unit vector for each text."""
        keys, _, tokens = _keys(texts)
        terms = find_many(self.keys, keys)
        terms, tokens = terms[terms >= 0], tokens[terms >= 0]
        codes = np.sort(texts.owners[tokens] << 33 | terms << 1 | ~texts.in_title[tokens])
        firsts = run_starts(codes >> 1)
        found, in_title = ItemSets(codes[firsts] >> 1, len(texts)), codes[firsts] & 1 == 0
        in_abstract = np.diff(firsts, append=len(codes)) - in_title
        frequency = (in_abstract > 0) + np.log(np.maximum(in_abstract, 1)) + TITLE_WEIGHT * in_title
        weights = frequency * self.weights[found.items]
        weights /= np.maximum(np.sqrt(found.total(weights * weights)), 1e-30)
        return found.rows.matrix(weights.astype(np.float32), len(self.keys))

    def known_shares(self, texts: Texts) -> Array:
        """For each text, the share of its words that the index knows."""
        words = texts.content
        known = words[find_many(self.keys, texts.table[words, STEM]) >= 0]
        return np.asarray(texts.count(known) / np.maximum(texts.count(words), 1))
