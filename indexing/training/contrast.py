"""A loss that pulls records to their labels: a softmax over a batch's labels and random ones."""

import numpy as np

from indexing.arrays import Array, Matrix

BATCH = 1024
RANDOM_LABELS = 1000
TEMPERATURE = 0.065
SAMPLING_CORRECTION = 0.4
ABSTRACT_DROPOUT = 0.15
OWN_DROPOUT = 0.2
"""Now and then a heading must do with its name, as one that was never seen has to."""


class Contrast:
    def __init__(self, targets: Matrix) -> None:
        self.random = np.random.default_rng(0)
        self._records, labels = targets.shape
        self.frequency = np.bincount(targets.indices, minlength=labels)
        # Labels that no record has are never pushed away, or they could not be found later.
        self._seen = np.flatnonzero(self.frequency)
        self._size = min(BATCH, max(self._records // 20, 8))
        draws = self.frequency * self._size / self._records + RANDOM_LABELS / len(self._seen)
        self._log_chance = np.log(-np.expm1(-draws)).astype(np.float32)

    def batches(self, epochs: int) -> list[tuple[Array, float]]:
        """Each batch's rows, and the share of the learning rate that is left for it."""
        parts = max(self._records // self._size, 1)
        orders = (self.random.permutation(self._records) for _ in range(epochs))
        batches = [rows for order in orders for rows in np.array_split(order, parts)]
        return [(rows, 1 - 0.9 * step / len(batches)) for step, rows in enumerate(batches)]

    def labels(self, targets: Matrix) -> Array:
        return np.union1d(targets.indices, self.random.choice(self._seen, RANDOM_LABELS))

    def gradient(self, vectors: Array, targets: Matrix, labels: Array) -> Array:
        """By `vectors`, which are the records' and then the labels'."""
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + 1e-6
        units, size = vectors / lengths, targets.shape[0]
        slope = self._slope(units[:size], units[size:], targets, labels)
        slope -= units * np.einsum("ij,ij->i", units, slope)[:, None]
        return np.asarray(slope / lengths)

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


def descend(table: Array, squares: Array, rows: Array, gradient: Array, rate: float) -> None:
    """One step of Adagrad, with one sum of squares for each row."""
    squares[rows] += np.einsum("ij,ij->i", gradient, gradient)
    gradient *= (rate / np.sqrt(squares[rows]))[:, None]
    table[rows] -= gradient
