"""Learns a vector for each term, so that a record's sum lies close to its headings and classes.

A heading is the sum of its name's terms and of a vector of its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from indexing.arrays import Array, Matrix, Shelf
from indexing.records import Scheme
from indexing.searches.vectors import quantise
from indexing.training.contrast import ABSTRACT_DROPOUT, OWN_DROPOUT, Contrast, descend
from indexing.training.corpus import Corpus
from indexing.training.work import Work

DIMENSIONS = 256
EPOCHS = 5
LEARNING_RATE = 0.1
TERM_DROPOUT = 0.3
CLASS_WEIGHT = 0.25
FEWEST_FOR_CLASS = 3


def write_embedding(corpus: Corpus, shelf: Shelf, work: Work) -> None:
    headings, terms = corpus.names.shape
    classes = {
        scheme: np.flatnonzero(given.sum(axis=0) >= FEWEST_FOR_CLASS)
        for scheme, (_, given) in corpus.classes.items()
    }
    given = [CLASS_WEIGHT * corpus.classes[scheme][1][:, own] for scheme, own in classes.items()]
    targets = sparse.hstack([corpus.headings, *given], format="csr", dtype=np.float32)
    names = corpus.names.copy()
    names.resize(targets.shape[1], terms)
    vectors = _Trainer(corpus, targets, names).train(work)

    space, own = shelf / "embedding", vectors[terms:]
    scales = np.abs(vectors[:terms]).max(axis=1, initial=1e-9) / 127
    vectors[:terms] /= scales[:, None]
    space["terms"], space["scales"] = np.rint(vectors[:terms]).astype(np.int8), scales
    space["of_headings.own"] = own[:headings].astype(np.float16)
    place_headings(corpus.names, corpus.ranked, space)
    _write_classes(corpus, classes, own[headings:], shelf)


def place_headings(names: Matrix, ranked: Array, shelf: Shelf) -> None:
    vectors, searched = np.zeros((len(ranked), DIMENSIONS), np.int8), np.flatnonzero(ranked)
    for rows in np.array_split(searched, len(searched) // 20_000 + 1):
        used = np.unique((own := names[rows]).indices)
        sums = own[:, used] @ (shelf["terms"][used] * shelf["scales"][used, None])
        vectors[rows] = quantise(sums + shelf["of_headings.own"][rows])
    shelf["headings"] = vectors


def _write_classes(corpus: Corpus, classes: dict[Scheme, Array], own: Array, shelf: Shelf) -> None:
    for scheme, learned in classes.items():
        vectors = np.zeros((len(corpus.classes[scheme][0]), DIMENSIONS), np.int8)
        vectors[learned], own = quantise(own[: len(learned)]), own[len(learned) :]
        (shelf / f"classes.{scheme}")["vectors"] = vectors
        (shelf / f"classes.{scheme}")["searched"] = learned


@dataclass
class _Trainer:
    corpus: Corpus
    targets: Matrix
    names: Matrix

    def __post_init__(self) -> None:
        self._contrast = Contrast(self.targets)
        labels, self._terms = self.names.shape
        own = sparse.diags_array((self._contrast.frequency > 0).astype(np.float32))
        self._labels = sparse.hstack([self.names, own], format="csr")
        shape = (self._terms + labels, DIMENSIONS)
        self._vectors = self._contrast.random.standard_normal(shape, np.float32)
        self._vectors *= 0.1 / DIMENSIONS**0.5
        self._vectors[self._terms :] *= (np.diff(self.names.indptr) == 0)[:, None]
        self._squares = np.full(shape[0], 1e-6, np.float32)

    def train(self, work: Work) -> Array:
        for rows, share in work.each("Learning the embedding", self._contrast.batches(EPOCHS)):
            self._step(rows, LEARNING_RATE * share)
        return np.asarray(self._vectors)

    def _step(self, rows: Array, rate: float) -> None:
        random = self._contrast.random
        short = random.random(len(rows)) < ABSTRACT_DROPOUT
        texts = self.corpus.texts[rows[~short]]
        texts.data *= random.random(texts.nnz, np.float32) > TERM_DROPOUT
        records = sparse.vstack([texts, self.corpus.titles[rows[short]]], format="csr")
        records.resize(len(rows), len(self._vectors))
        targets = self.targets[np.concatenate([rows[~short], rows[short]])]
        labels = self._contrast.labels(targets)
        names = self._labels[labels]
        has_name = (np.diff(names.indptr) > 1).repeat(np.diff(names.indptr))
        dropped = (
            has_name & (names.indices >= self._terms) & (random.random(names.nnz) < OWN_DROPOUT)
        )
        names.data[dropped] = 0
        inputs = sparse.vstack([records, names], format="csr")
        inputs.eliminate_zeros()

        slope = self._contrast.gradient(inputs @ self._vectors, targets, labels)
        by_term = Matrix(inputs.T)
        used = np.flatnonzero(np.diff(by_term.indptr))
        descend(self._vectors, self._squares, used, by_term[used] @ slope, rate)
