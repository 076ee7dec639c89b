"""Keeps the encoder's vectors, since a later training meets mostly the same texts again."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np

from indexing.arrays import Array, Shelf, find
from indexing.files import replacing
from indexing.text import key
from indexing.training.work import Work

if TYPE_CHECKING:
    from indexing.semantic.encoder import Encoder

_SAVED_EVERY = 20_000


def encode_all(texts: Sequence[str], encoder: Shelf, step: str, work: Work) -> Array:
    path = encoder.folder.with_name(f"{encoder.folder.name}.cache.npz")
    try:
        with np.load(path) as stored:
            known, vectors = stored["keys"], stored["vectors"]
    except (OSError, ValueError, BadZipFile, EOFError):
        known, vectors = np.zeros(0, np.uint64), None
    keys = np.array([key(text) for text in texts], np.uint64)
    _, first = np.unique(keys, return_index=True)
    missing = first[find(known, keys[first]) < 0]

    @cache
    def opened() -> "Encoder":  # in each forked process
        from indexing.semantic.encoder import Encoder

        return Encoder(encoder)

    def encode(rows: range) -> tuple[range, Array]:
        return rows, opened().encode([texts[missing[row]] for row in rows])

    done, fresh = 0, []
    for rows, encoded in work.chunks(step, encode, len(missing), 200):
        fresh.append(encoded)
        if rows.stop == len(missing) or rows.stop - done >= _SAVED_EVERY:
            known = np.concatenate([known, keys[missing[done : rows.stop]]])
            order = np.argsort(known)
            known = known[order]
            vectors = np.concatenate(fresh if vectors is None else [vectors, *fresh])[order]
            with replacing(path) as stream:
                np.savez(stream, keys=known, vectors=vectors)
            done, fresh = rows.stop, []
    assert vectors is not None
    return np.asarray(vectors[find(known, keys)])
