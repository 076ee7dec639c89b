"""Learns a vector for each term, so that a record's sum lies close to its headings and classes.

A heading is the sum of its name's terms and of a vector of its own. The loss is a softmax over
the labels of one batch and some random ones, and the optimiser is Adagrad.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from indexing.arrays import Array, Matrix, Shelf
from indexing.records import Scheme
from indexing.searches.vectors import quantise
from indexing.training.corpus import Corpus
from indexing.training.work import Work

DIMENSIONS = 256
EPOCHS = 5
BATCH = 1024
RANDOM_LABELS = 1000
LEARNING_RATE = 0.1
TEMPERATURE = 0.065
SAMPLING_CORRECTION = 0.4
TERM_DROPOUT = 0.3
ABSTRACT_DROPOUT = 0.15
OWN_DROPOUT = 0.2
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
    place_headings(corpus.names, space)
    _write_classes(corpus, classes, own[headings:], shelf)


def place_headings(names: Matrix, shelf: Shelf) -> None:
    used = np.unique(names.indices)
    sums = names[:, used] @ (shelf["terms"][used] * shelf["scales"][used, None])
    shelf["headings"] = quantise(sums + shelf["of_headings.own"])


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
        self._random = np.random.default_rng(0)
        labels, self._terms = self.names.shape
        frequency = np.bincount(self.targets.indices, minlength=labels)
        # Labels that no record has are never pushed away, or they could not be found later.
        self._seen = np.flatnonzero(frequency)
        own = sparse.diags_array((frequency > 0).astype(np.float32))
        self._labels = sparse.hstack([self.names, own], format="csr")
        self._size = min(BATCH, max(len(self.corpus) // 20, 8))
        draws = frequency * self._size / len(self.corpus) + RANDOM_LABELS / len(self._seen)
        self._log_chance = np.log(-np.expm1(-draws)).astype(np.float32)
        shape = (self._terms + labels, DIMENSIONS)
        self._vectors = self._random.standard_normal(shape, np.float32)
        self._vectors *= 0.1 / DIMENSIONS**0.5
        self._vectors[self._terms :] *= (np.diff(self.names.indptr) == 0)[:, None]
        self._squares = np.full(shape[0], 1e-6, np.float32)

    def train(self, work: Work) -> Array:
        batches = [
            rows
            for _ in range(EPOCHS)
            for rows in np.array_split(
                self._random.permutation(len(self.corpus)), max(len(self.corpus) // self._size, 1)
            )
        ]
        for step, rows in enumerate(work.each("Learning the embedding", batches)):
            self._step(rows, LEARNING_RATE * (1 - 0.9 * step / len(batches)))
        return np.asarray(self._vectors)

    def _step(self, rows: Array, rate: float) -> None:
        random = self._random
        short = random.random(len(rows)) < ABSTRACT_DROPOUT
        texts = self.corpus.texts[rows[~short]]
        texts.data *= random.random(texts.nnz, np.float32) > TERM_DROPOUT
        records = sparse.vstack([texts, self.corpus.titles[rows[short]]], format="csr")
        records.resize(len(rows), len(self._vectors))
        targets = self.targets[np.concatenate([rows[~short], rows[short]])]
        labels = np.union1d(targets.indices, random.choice(self._seen, RANDOM_LABELS))
        names = self._labels[labels]
        # Now and then a heading must do with its name, as one that was never seen has to.
        has_name = (np.diff(names.indptr) > 1).repeat(np.diff(names.indptr))
        dropped = (
            has_name & (names.indices >= self._terms) & (random.random(names.nnz) < OWN_DROPOUT)
        )
        names.data[dropped] = 0
        inputs = sparse.vstack([records, names], format="csr")
        inputs.eliminate_zeros()

        sums = inputs @ self._vectors
        lengths = np.sqrt(np.einsum("ij,ij->i", sums, sums))[:, None] + 1e-6
        units = sums / lengths
        slope = self._slope(units[: len(rows)], units[len(rows) :], targets, labels)
        slope -= units * np.einsum("ij,ij->i", units, slope)[:, None]
        by_term = Matrix(inputs.T)
        used = np.flatnonzero(np.diff(by_term.indptr))
        gradient = by_term[used] @ (slope / lengths)
        self._squares[used] += np.einsum("ij,ij->i", gradient, gradient)
        gradient *= (rate / np.sqrt(self._squares[used]))[:, None]
        self._vectors[used] -= gradient

    def _slope(self, records: Array, vectors: Array, targets: Matrix, labels: Array) -> Array:
        """The loss's gradient by the unit vectors. Each true label competes with the false ones."""
        scores = (records / TEMPERATURE) @ vectors.T
        scores -= SAMPLING_CORRECTION * self._log_chance[labels]
        np.exp(scores, out=scores)
        rows = np.arange(len(records)).repeat(np.diff(targets.indptr))
        columns = labels.searchsorted(targets.indices)
        weights = targets.data / np.sqrt(targets.sum(axis=1))[rows]
        true = scores[rows, columns]
        scores[rows, columns] = 0
        false = scores.sum(axis=1)[rows]
        pull = weights / (true + false)
        scores *= np.bincount(rows, pull, len(records)).astype(np.float32)[:, None]
        scores[rows, columns] = -pull * false
        return np.vstack([scores @ vectors, scores.T @ records])
