"""Unit vectors as small integers.

Sums of their products are exact in float32, so a cosine does not depend on the order in which
BLAS adds, and with that not on the batch's size or the machine.
"""

from collections.abc import Iterator

import numpy as np

from indexing.arrays import Array

SCALE = 400
_BLOCK = 4096
_CELLS = 8_000_000


def unit(vectors: Array) -> Array:
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return np.asarray(vectors / np.maximum(lengths, 1e-9))


def quantise(vectors: Array) -> Array:
    return np.asarray(np.rint(unit(vectors) * SCALE).clip(-127, 127), np.int8)


def cosines(vectors: Array, others: Array) -> Array:
    """A row for each of `vectors`, and a column for each of `others` if that is a table."""
    return np.asarray(vectors.astype(np.float32) @ others.T.astype(np.float32) / SCALE**2)


def scan(queries: Array, table: Array) -> Iterator[Array]:
    """For each query its cosines with all rows of a large table, in bounded memory."""
    step = max(_CELLS // max(len(table), 1), 16)
    for start in range(0, len(queries), step):
        own = queries[start : start + step].astype(np.float32)
        scores = np.empty((len(own), len(table)), np.float32)
        for row in range(0, len(table), _BLOCK):
            block = table[row : row + _BLOCK].astype(np.float32)
            np.matmul(own, block.T, out=scores[:, row : row + _BLOCK])
        scores /= SCALE**2
        yield from scores


def nearest_rows(
    queries: Array, table: Array, rows: Array, count: int
) -> list[tuple[Array, Array]]:
    """For each query the best of a table's `rows` with their cosines. Ties go to the lower row.

    The table passes once, and of each block only what beats the best so far is kept.
    """
    own = queries.astype(np.float32)
    floors = np.full(len(own), 1, np.float32)
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.float32))]
    for start in range(0, len(rows), _BLOCK):
        scores = own @ table[rows[start : start + _BLOCK]].astype(np.float32).T
        if not start and scores.shape[1] > count:
            floors = np.maximum(floors, np.partition(scores, -count)[:, -count])
        owners, places = np.divmod(np.flatnonzero(scores >= floors[:, None]), scores.shape[1])
        found.append((owners, rows[start + places], scores[owners, places]))
        if len(found) == 8 or start + _BLOCK >= len(rows):
            owners, best, values = map(np.concatenate, zip(*found, strict=True))
            order = np.lexsort((best, -values, owners))
            ranks = np.arange(len(order)) - owners[order].searchsorted(owners[order])
            last, kept = order[ranks == count - 1], order[ranks < count]
            floors[owners[last]] = values[last]
            found = [(owners[kept], best[kept], values[kept])]
    [(owners, best, values)] = found
    cuts = owners.searchsorted(np.arange(1, len(own)))
    return list(zip(np.split(best, cuts), np.split(values / SCALE**2, cuts), strict=True))
