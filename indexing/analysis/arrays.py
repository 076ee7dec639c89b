"""Arrays that hold a whole batch, and the operations that several searches share.

A batch's values lie in one flat array, and `owners` gives the row or record of each value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

try:  # private, so only `weighted_sum` uses it, and can do without
    from scipy.sparse._sparsetools import csc_matvec
except ImportError:
    csc_matvec = None

Array = NDArray[Any]
Matrix: TypeAlias = sparse.csr_array

SCALE = 400
"""The length of a quantised vector."""
_BLOCK = 512
"""So many vectors stay in the processor's cache as float32."""


@dataclass(frozen=True)
class Ragged:
    """Rows of different lengths in one array."""

    values: Array
    starts: Array

    @classmethod
    def of(cls, rows: Sequence[Any], dtype: type) -> "Ragged":
        starts = np.cumsum([0, *map(len, rows)])
        return cls(np.fromiter((item for row in rows for item in row), dtype, starts[-1]), starts)

    @classmethod
    def of_matrix(cls, matrix: Matrix) -> "Ragged":
        return cls(matrix.indices, matrix.indptr)

    @classmethod
    def joined(cls, rows: Sequence[Array]) -> "Ragged":
        return cls(np.concatenate(rows), np.cumsum([0, *map(len, rows)]))

    @classmethod
    def grouped(cls, values: Array, owners: Array, size: int) -> "Ragged":
        """Build `size` rows from values that are sorted by their rows, `owners`."""
        return cls(values, owners.searchsorted(np.arange(size + 1)))

    def matrix(self, weights: Array, width: int) -> Matrix:
        """A matrix with these weights in the columns that each row names."""
        # With 64-bit indices, SciPy would convert the other matrix of each product.
        columns, starts = (part.astype(np.int32, copy=False) for part in (self.values, self.starts))
        return Matrix((weights, columns, starts), shape=(len(self), width))

    @property
    def lengths(self) -> Array:
        return np.asarray(self.starts[1:] - self.starts[:-1])

    def lengths_of(self, rows: Array) -> Array:
        """As `lengths[rows]`, without a pass over all rows."""
        return np.asarray(self.starts[rows + 1] - self.starts[rows])

    @cached_property
    def owners(self) -> Array:
        """The row of each value."""
        return np.arange(len(self)).repeat(self.lengths)

    @property
    def ranks(self) -> Array:
        """The place of each value in its row."""
        return np.asarray(np.arange(len(self.owners)) - self.starts[self.owners])

    def first(self, count: int) -> "Ragged":
        """The first `count` values of each row."""
        stops = np.minimum(self.lengths, count).cumsum()
        return Ragged(self.values[self.ranks < count], np.concatenate(([0], stops)))

    def rows(self, values: Array | None = None) -> list[Array]:
        """The rows as a list, or other values split in the same way."""
        values = self.values if values is None else values
        return [values[start:stop] for start, stop in pairwise(self.starts.tolist())]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> Array:
        return self.values[self.starts[row] : self.starts[row + 1]]

    def places(self, rows: Array, limit: Array | int | None = None) -> tuple[Array, Array]:
        """Where the values of `rows` lie, and for each the place of its row in `rows`."""
        starts, stops = self.starts[rows], self.starts[rows + 1]
        return spans(starts, stops if limit is None else np.minimum(stops, starts + limit))

    def gather(self, rows: Array, limit: Array | int | None = None) -> tuple[Array, Array]:
        """The first values of `rows`, and for each the place of its row in `rows`."""
        places, owners = self.places(rows, limit)
        return self.values[places], owners


def spans(starts: Array, stops: Array) -> tuple[Array, Array]:
    """All numbers from each start to its stop, and for each the span it belongs to."""
    lengths = stops - starts
    owners = np.arange(len(lengths)).repeat(lengths)
    return np.arange(len(owners)) + (stops - lengths.cumsum())[owners], owners


def find(sorted_keys: Array, keys: Array) -> Array:
    """The place of each key, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    places = sorted_keys.searchsorted(keys)
    places[sorted_keys.take(places, mode="clip") != keys] = -1
    return places


def find_many(sorted_keys: Array, keys: Array) -> Array:
    """As `find`, and several times as fast for a batch's keys in a large table."""
    order, places = keys.argsort(), np.empty(len(keys), int)
    places[order] = find(sorted_keys, keys[order])
    return places


def best(scores: Array, count: int, floor: float = -np.inf) -> Array:
    """The places of the highest scores from `floor` up, best first. Ties go to the lower place."""
    if len(scores) > 16 * count:
        # The maxima of that many stripes give a floor that spares a full partition.
        width = max(4 * count, min(len(scores) // 32, 1024))
        stripes = scores[: len(scores) // width * width].reshape(-1, width).max(0)
        stripes.partition(-count)
        floor = max(floor, stripes[-count])
    [places] = (scores >= floor).nonzero()
    return places[(-scores[places]).argsort(kind="stable")[:count]]


def run_starts(ordered: Array) -> Array:
    """The places at which a new value begins."""
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return is_new.nonzero()[0]


def order_within(owners: Array, scores: Array) -> Array:
    """The places by their sorted owners and then by falling score. Ties go to the lower place.

    Sorting one packed number is ten times as fast as `lexsort`. It takes scores as float32, and
    up to 65,536 owners of as many places each.
    """
    bits = (scores.astype(np.float32) + np.float32(0)).view(np.int32)  # -0 and 0 are one score
    falling = ~(bits ^ (bits >> 31 | np.int32(-(2**31)))).view(np.uint32)
    starts = run_starts(owners)
    firsts = starts.repeat(np.diff(starts, append=len(owners)))
    keys = owners.astype(np.uint64) << 48 | falling.astype(np.uint64) << 16
    keys |= (np.arange(len(owners)) - firsts).astype(np.uint64)
    keys.sort()
    return np.asarray(firsts + keys.astype(np.uint16))


def weighted_sum(matrix: Matrix, rows: Array, weights: Array) -> Array:
    """Return `weights @ matrix[rows]` for sorted rows of a float32 matrix, without copying them.

    SciPy's loop is given the rows from last to first, so that the gaps between them are empty.
    The slower fallback adds in the same order, and so gives the same sums.
    """
    if csc_matvec is None:
        return np.asarray(weights[::-1].astype(np.float32) @ matrix[rows[::-1]])
    bounds, factors = np.empty(2 * len(rows), np.int32), np.zeros(2 * len(rows), np.float32)
    rows, factors[::2] = rows[::-1], weights[::-1]
    bounds[::2], bounds[1::2] = matrix.indptr[rows], matrix.indptr[rows + 1]
    total = np.zeros(matrix.shape[1], np.float32)
    csc_matvec(len(total), len(bounds) - 1, bounds, matrix.indices, matrix.data, factors, total)
    return total


class ItemSets:
    """A set of headings, classes or terms for each record of a batch.

    `cells` packs each record and item into one number, and is sorted.
    """

    def __init__(self, cells: Array, size: int) -> None:
        self.cells, self.size = cells, size
        self.owners, self.items = cells >> 32, cells.astype(np.int32)

    @classmethod
    def of(cls, owners: Array, items: Array, size: int) -> "ItemSets":
        cells = np.sort(_cells(owners, items))
        return cls(cells[run_starts(cells)], size)

    @classmethod
    def joined(cls, parts: Sequence[Ragged], size: int) -> "ItemSets":
        """The union of several parts, each with a row of items for each record."""
        owners = np.concatenate([np.zeros(0, int), *(part.owners for part in parts)])
        return cls.of(owners, np.concatenate([np.zeros(0, int), *(p.values for p in parts)]), size)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def starts(self) -> Array:
        return self.owners.searchsorted(np.arange(self.size + 1))

    @property
    def rows(self) -> Ragged:
        """A row of items for each record."""
        return Ragged(self.items, self.starts)

    def only(self, kept: Array) -> "ItemSets":
        return ItemSets(self.cells[kept], self.size)

    def find(self, owners: Array, items: Array) -> Array:
        """The place of each record's item, or -1."""
        return find(self.cells, _cells(owners, items))

    def split(self, values: Array) -> list[Array]:
        """Split a value for each item into an array for each record."""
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
        """The rank of each item's score within its record, from 0."""
        order, ranks = self.best(scores), np.empty(len(self), int)
        ranks[order.values] = order.ranks
        return ranks


def _cells(owners: Array, items: Array) -> Array:
    return np.asarray(owners.astype(np.int64) << 32 | items)


def unit(vectors: Array) -> Array:
    """Scale each vector to length 1."""
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return np.asarray(vectors / np.maximum(lengths, 1e-9))


def quantise(vectors: Array) -> Array:
    """Turn vectors into small integers with the length `SCALE`.

    Sums of their products are exact in float32, so a cosine does not depend on the order in which
    BLAS adds, and with that not on the batch's size or the machine.
    """
    return np.asarray(np.rint(unit(vectors) * SCALE).clip(-127, 127), np.int8)


def nearest_rows(
    queries: Array, table: Array, rows: Array, count: int, least: float = 1 / SCALE**2
) -> tuple[Ragged, Array]:
    """For each query the best of a table's `rows`, and their cosines. Ties go to the lower row.

    The table passes once, and of each block only what beats the best so far is kept.
    """
    wide, size = queries.astype(np.float32), len(queries)
    floors = np.full(size, round(least * SCALE**2), np.float32)
    kept = Ragged(np.zeros(0, np.int32), np.zeros(size + 1, int))
    found, unsorted = [(kept.owners, kept.values, np.zeros(0, np.float32))], 0
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK].astype(np.int32)
        scores = wide @ table.take(block, axis=0).astype(np.float32).T
        if not start and len(block) > count:
            floors = np.maximum(floors, np.partition(scores, -count)[:, -count])
        cells = np.flatnonzero(scores >= floors[:, None])
        owners, places = divmod(cells, len(block))
        found.append((owners, block[places], scores.take(cells)))
        unsorted += len(cells)
        if unsorted > 2 * size * count or start + _BLOCK >= len(rows):
            owners, best, values = map(np.concatenate, zip(*found, strict=True))
            order = owners.astype(np.uint16).argsort(kind="stable")
            order = order[order_within(owners[order], values[order])]
            kept = Ragged.grouped(order, owners[order], size).first(count)
            last = kept.values[kept.ranks == count - 1]
            floors[owners[last]] = values[last]
            found, unsorted = [(kept.owners, best[kept.values], values[kept.values])], 0
    [(_, best, values)] = found
    return Ragged(best, kept.starts), values / SCALE**2


def row_cosines(vectors: Array, rows: Ragged, others: Array) -> Array:
    """The cosines of each record's `rows` of `vectors` with that record's table in `others`."""
    wide = others.astype(np.float32).transpose(0, 2, 1)
    products = np.empty((len(rows.values), others.shape[1]), np.float32)
    for chosen, other, product in zip(rows.rows(), wide, rows.rows(products), strict=True):
        np.matmul(vectors.take(chosen, axis=0).astype(np.float32), other, out=product)
    return products / SCALE**2
