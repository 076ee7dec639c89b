"""The training records that are most like each record of a batch, and their vote."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from indexing.arrays import Array, Matrix, Ragged, best
from indexing.pool import Pool
from indexing.searches.terms import Vector


class Neighbours(NamedTuple):
    records: Ragged
    """A row for each record of the batch, the nearest first."""
    similarities: Array

    @classmethod
    def of(cls, records: Sequence[Array], similarities: Sequence[Array]) -> "Neighbours":
        return cls(Ragged.joined(records), np.concatenate(similarities))

    @classmethod
    def nearest(cls, vectors: Matrix, postings: Matrix, count: int) -> "Neighbours":
        records, cosines = [], []
        for vector in Vector.rows(vectors):
            scores = vector.times(postings)
            records.append(own := best(scores, count, floor=1e-6).astype(np.int32))
            cosines.append(scores[own])
        return cls.of(records, cosines)

    @classmethod
    def noted(cls, notes: Sequence[dict[str, Array]], prefix: str = "") -> "Neighbours":
        return cls.of(*([own[prefix + name] for own in notes] for name in cls._fields))

    def notes(self, prefix: str = "") -> list[dict[str, Array]]:
        """For each record's hits."""
        records, similarities = (prefix + name for name in self._fields)
        pairs = zip(self.records.rows(), self.records.rows(self.similarities), strict=True)
        return [{records: own, similarities: cosines} for own, cosines in pairs]

    def total(self, values: Array) -> Array:
        """For each record of the batch, the sum over its neighbours."""
        return np.bincount(self.records.owners, values, len(self.records))

    def labelled(self, labels: Ragged) -> tuple[Array, Array, Array]:
        """For each label of each neighbour: the batch's record, the label and its voter."""
        given, voters = labels.gather(self.records.values)
        return self.records.owners[voters], given, voters

    def shares(self, labels: Ragged) -> Array:
        """Each neighbour's part in its record's vote. One without labels has none."""
        records, squares = self.records.values, self.similarities.astype(float) ** 2
        total = self.total(squares * (labels.starts[records + 1] > labels.starts[records]))
        return np.asarray(squares / np.where(total, total, 1)[self.records.owners])

    def vote(self, labels: Ragged, pool: Pool) -> tuple[Array, Array]:
        """For each label of the pool: its share of the vote, and its best similarity."""
        owners, given, voters = self.labelled(labels)
        places = pool.find(owners, given)
        places, voters = places[places >= 0], voters[places >= 0]
        closest = np.zeros(len(pool), np.float32)
        np.maximum.at(closest, places, self.similarities[voters])
        return np.bincount(places, self.shares(labels)[voters], len(pool)), closest
