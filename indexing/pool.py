"""The candidates of a whole batch in one array, so that no step loops over them in Python."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from indexing.arrays import Array, Ragged, find, order_within, run_starts


class Pool:
    """Headings, classes or other items, sorted by the record that has them and then by number."""

    def __init__(self, cells: Array, size: int) -> None:
        self.cells, self.size = cells, size
        self.owners, self.items = cells >> 32, cells.astype(np.int32)

    @classmethod
    def of(cls, owners: Array, items: Array, size: int) -> "Pool":
        cells = np.sort(_cells(owners, items))
        return cls(cells[run_starts(cells)], size)

    @classmethod
    def joined(cls, parts: Sequence[Ragged], size: int) -> "Pool":
        """Each part has a row of items for each record."""
        owners = np.concatenate([np.zeros(0, int), *(part.owners for part in parts)])
        return cls.of(owners, np.concatenate([np.zeros(0, int), *(p.values for p in parts)]), size)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def starts(self) -> Array:
        return self.owners.searchsorted(np.arange(self.size + 1))

    def only(self, kept: Array) -> "Pool":
        return Pool(self.cells[kept], self.size)

    def find(self, owners: Array, items: Array) -> Array:
        """The place of each record's item, or -1."""
        return find(self.cells, _cells(owners, items))

    def split(self, values: Array) -> list[Array]:
        return Ragged(values, self.starts).rows()

    def total(self, values: Array) -> Array:
        """For each item, the sum over its record."""
        return np.asarray(np.bincount(self.owners, values, self.size)[self.owners])

    def highest(self, values: Array) -> Array:
        """For each item, the highest value of its record, and at least 0."""
        highest = np.zeros(self.size, values.dtype)
        np.maximum.at(highest, self.owners, values)
        return np.asarray(highest[self.owners])

    def best(self, scores: Array, count: int = 2**16) -> Ragged:
        """For each record the places of its highest scores, best first."""
        return Ragged(order_within(self.owners, scores), self.starts).first(count)

    def ranks(self, scores: Array) -> Array:
        order, ranks = self.best(scores), np.empty(len(self), int)
        ranks[order.values] = order.ranks
        return ranks


def _cells(owners: Array, items: Array) -> Array:
    return np.asarray(owners.astype(np.int64) << 32 | items)
