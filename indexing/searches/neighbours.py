"""Finds the training records that are nearest in the embedding, and takes their headings.

That measure is learned, so it also finds records in the other language, or with other words. It
passes over all training records, so only a retry asks it.
"""

from collections.abc import Sequence

import numpy as np

from indexing.analysis.arrays import Array, nearest_rows
from indexing.analysis.works import described_texts
from indexing.searches.base import Hits, Query, Search, SearchStrategy
from indexing.searches.catalogue import NEIGHBOURS, CatalogueSearch, Neighbours
from indexing.searches.embedding import TextEmbedder

MAX_HITS = 24
NARROW, WIDE = 0.1, 0.4
"""Over so much cosine, a neighbour's weight falls to 1/e. A vote squares the weights."""


class NeighbourSearch(Search):
    """Lets the nearest training records vote, once mainly the very nearest, and once all."""

    signals = ("score", "wide_vote", "similarity", "nearest", "headings", "count", "record")

    def __init__(self, embedder: TextEmbedder, records: Array, catalogue: CatalogueSearch) -> None:
        self._embedder, self._records, self._catalogue = embedder, records, catalogue

    def is_due(self, strategy: SearchStrategy) -> bool:
        return strategy.iteration == 2

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        texts = described_texts([q.text for q in queries], [q.description for q in queries])
        vectors, rows = self._embedder.embed(texts), np.arange(len(self._records))
        records, cosines = near = Neighbours(
            *nearest_rows(vectors, self._records, rows, NEIGHBOURS)
        )
        candidates, counts, examples = self._catalogue.given(near)
        given, nearest = self._catalogue.headings, near.total(cosines * (records.ranks == 0))
        behind = cosines - nearest[records.owners]
        narrow, wide = (Neighbours(records, np.exp(behind / width)) for width in (NARROW, WIDE))
        sizes = wide.total(wide.shares(given) * given.lengths_of(records.values))
        score = narrow.vote(given, candidates)[0]
        signals = np.column_stack(
            [
                score,
                wide.vote(given, candidates)[0],
                near.vote(given, candidates)[1],
                nearest[candidates.owners],
                sizes[candidates.owners],
                counts,
                examples,
            ]
        )
        return [
            Hits.of(candidates.items[kept], list(signals[kept].T))
            for kept in candidates.best(score, MAX_HITS).rows()
        ]

    def explain(self, signals: list[float], words: list[str]) -> str:
        return self._catalogue.explain(signals, words)
