"""Linear classifiers on a record's words, publisher and series, for periods and for forms."""

from collections.abc import Callable, Sequence

import numpy as np

from indexing.analysis.arrays import Array, ItemSets, Matrix, find_many
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.text import BREAK, ENDING, FORM, STEM, Text, Texts, chain, key
from indexing.core.records import Description

_IN_TITLE, _AS_WRITTEN = np.uint64(key("title")), np.uint64(key("as written"))
Terms = Callable[[Sequence[Text], Sequence[Description]], tuple[Array, Array]]


def terms_of(texts: Sequence[Text], descriptions: Sequence[Description]) -> tuple[Array, Array]:
    """The record and the key of each term. Stop words count: they tell stories from studies."""
    batch = Texts.of(texts)
    words = np.flatnonzero(batch.flags & BREAK == 0)
    title = words[batch.in_title[words]]
    long = title[batch.table[title, ENDING] > 0]
    described = [
        (row, key(f"{name}: {value}"))
        for row, description in enumerate(descriptions)
        for name in ("nature", "publisher", "series")
        for value in getattr(description, name)
    ]
    rows, keys = np.array(described, np.uint64).reshape(-1, 2).T
    in_title = np.r_[batch.table[title, STEM], batch.table[long, ENDING]] ^ _IN_TITLE
    owners = np.r_[batch.owners[np.r_[words, title, long]], rows.astype(int)]
    return owners, np.concatenate([batch.table[words, STEM], in_title, keys])


def wording_of(texts: Sequence[Text], descriptions: Sequence[Description]) -> tuple[Array, Array]:
    """The terms, and what shows a text's style: its inflected words, and each two in a row."""
    owners, terms = terms_of(texts, descriptions)
    batch = Texts.of(texts)
    written, second = batch.table[:, FORM] ^ _AS_WRITTEN, np.flatnonzero(batch.tokens.ranks > 0)
    pairs = chain(written[second - 1], written[second])
    return np.r_[owners, batch.owners, batch.owners[second]], np.r_[terms, written, pairs]


def vectors_of(owners: Array, terms: Array, size: int, keys: Array, rarities: Array) -> Matrix:
    """A unit vector for each record, of the terms that are among the `keys`."""
    columns = find_many(keys, terms)
    found = ItemSets.of(owners[columns >= 0], columns[columns >= 0], size)
    values = rarities[found.items] / np.sqrt(found.total(rarities[found.items] ** 2))
    return found.rows.matrix(values.astype(np.float32), len(keys))


class WordClassifiers:
    def __init__(self, folder: ArrayFolder, read: Terms) -> None:
        self._read = read
        self._terms, self._weights = (folder["keys"], folder["rarities"]), folder["weights"]

    def scores(self, texts: Sequence[Text], descriptions: Sequence[Description]) -> Array:
        """A row for each record, and a column for each classifier."""
        vectors = vectors_of(*self._read(texts, descriptions), len(texts), *self._terms)
        return np.asarray(vectors @ self._weights)
