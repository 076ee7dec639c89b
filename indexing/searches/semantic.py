"""Compares meanings with a pretrained multilingual model. It is slow, so only a retry asks it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from indexing.arrays import Array, Ragged, Shelf, best
from indexing.searches.base import Hits, Query, Search, SearchStrategy
from indexing.searches.catalogue import NEIGHBOURS, vote
from indexing.searches.vectors import cosines, nearest_rows, quantise, scan

MAX_HITS, MAX_FITTED = 12, 30


class Encodes(Protocol):
    def encode(self, texts: Sequence[str]) -> Array: ...


def whiten(vectors: Array, shelf: Shelf) -> Array:
    """Spread the encoder's vectors evenly, so that common traits count less than rare ones."""
    mean, matrix = shelf["mean"], shelf["whitening"]
    return np.array([quantise(np.einsum("i,ij->j", row - mean, matrix)) for row in vectors])


class SemanticSearch(Search):
    signals = ("score",)

    def __init__(
        self, encoder: Shelf, shelf: Shelf, headings_of_records: Ragged, ranked: Array
    ) -> None:
        self._rows = np.flatnonzero(ranked)
        self._encoder_shelf, self._shelf = encoder, shelf
        self._records = shelf["records"]
        self.headings_of_records = headings_of_records
        self.labels = shelf["labels"]
        self.headings = shelf["headings"]
        """A heading's label, moved towards the records that have it."""
        self.fitted = shelf["fitted"]
        """A heading's label, moved by training. It is compared with the projected record."""

    @cached_property
    def encoder(self) -> Encodes:
        from indexing.semantic.encoder import Encoder

        return Encoder(self._encoder_shelf)

    def is_due(self, strategy: SearchStrategy) -> bool:
        return strategy.iteration == 2

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        texts = [query.text for query in queries]
        wholes = whiten(self.encoder.encode([text.prose() for text in texts]), self._shelf)
        titles = whiten(self.encoder.encode([text.title().prose() for text in texts]), self._shelf)
        both = quantise(wholes.astype(np.float32) + titles)
        projection = self._shelf["projection"]
        projected = np.array([quantise(np.einsum("i,ij->j", row, projection)) for row in both])
        nearest = [
            nearest_rows(both, t, self._rows, MAX_HITS) for t in (self.headings, self.labels)
        ]
        nearest.append(nearest_rows(projected, self.fitted, self._rows, MAX_FITTED))
        views = zip(wholes, titles, projected, scan(both, self._records), *nearest, strict=True)
        found = []
        for whole, title, own, similar, *tops in views:
            records = best(similar, NEIGHBOURS).astype(np.int32)
            similarities = similar[records]
            voted = np.unique(self.headings_of_records.gather(records)[0])
            shares, _ = vote(self.headings_of_records, records, similarities, voted)
            chosen = [voted[best(shares, MAX_HITS)], *(rows for rows, _ in tops)]
            headings = np.unique(np.concatenate(chosen))
            order = best(fit := cosines(self.fitted[headings], own), len(headings))
            notes = {"vector": whole, "title": title, "projected": own, "records": records}
            found.append(Hits.of(headings[order], [fit[order]], similarities=similarities, **notes))
        return found

    def explain(self, signals: list[float], words: list[str]) -> str:
        return f"close in meaning (cosine {signals[0]:.2f})"
