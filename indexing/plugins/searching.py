"""A plugin's search. The rankers were not trained on it, so its hits become hints."""

from collections.abc import Sequence

from indexing.hints import HeadingHint, Hints
from indexing.plugins.loading import guarded, plain
from indexing.results import Evidence
from indexing.searches.base import Hits, Query, Search, SearchStrategy
from indexing.vocabulary.headings import Vocabulary

MOST_HITS = 30


class PluginSearch:
    def __init__(self, name: str, search: Search, vocabulary: Vocabulary) -> None:
        self._name, self._search, self._ids = name, search, vocabulary.ids

    def is_due(self, strategy: SearchStrategy) -> bool:
        with guarded(self._name):
            return bool(self._search.is_due(strategy))

    def find(self, queries: Sequence[Query]) -> list[Hints]:
        with guarded(self._name):
            if len(found := list(self._search.find(queries))) != len(queries):
                raise ValueError("find must return one Hits for each query")
            return list(map(self._hints, queries, found))

    def _hints(self, query: Query, hits: Hits) -> Hints:
        pairs = zip(hits.headings.tolist(), hits.signals.tolist(), strict=True)
        hints, words = [], query.words
        for row, signals in sorted(pairs, key=lambda pair: -pair[1][0])[:MOST_HITS]:
            if not (0 <= row < len(self._ids) and 0 <= signals[0] <= 1):
                raise ValueError("a hit must be a heading with a score from 0 to 1")
            detail = plain(self._search.explain(signals, words))
            evidence = Evidence(source=self._name, detail=detail)
            hints.append(HeadingHint(id=self._ids[row], weight=signals[0], evidence=evidence))
        return Hints(headings=hints)
