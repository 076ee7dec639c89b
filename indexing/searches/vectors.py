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
