"""Takes the headings of the indexed records that are most like this one."""

from collections.abc import Sequence

import numpy as np

from indexing.arrays import Array, Matrix, Ragged, Shelf, best
from indexing.searches.base import Hits, Query, Search
from indexing.searches.terms import TermIndex, Vector
from indexing.text import Text

NEIGHBOURS = 40
TITLE_NEIGHBOURS = 20
QUERY_TERMS = 70
MAX_HITS = 30


def nearest(vector: Vector, postings: Matrix, count: int) -> tuple[Array, Array]:
    """The most similar records and their cosines."""
    scores = vector.times(postings)
    records = best(scores, count, floor=1e-6)
    return records.astype(np.int32), scores[records]


def vote(labels: Ragged, records: Array, similarities: Array, among: Array) -> tuple[Array, Array]:
    """For each of the sorted labels `among`: its share of the vote, and its best similarity."""
    given, voters = labels.gather(records)
    places = among.searchsorted(given)
    counted = among.take(places, mode="clip") == given if len(among) else places < 0
    places, voters = places[counted], voters[counted]
    weights = similarities.astype(float) ** 2
    total = weights[labels.starts[records + 1] > labels.starts[records]].sum() or 1
    closest = np.zeros(len(among))
    closest[places[::-1]] = similarities[voters[::-1]]
    return np.bincount(places, weights[voters], len(among)) / total, closest


class CatalogueSearch(Search):
    signals = ("score", "vote", "similarity", "title_vote", "title_similarity", "count", "record")

    def __init__(self, shelf: Shelf) -> None:
        self._terms = TermIndex.load(shelf / "terms")
        self._postings = shelf.matrix("postings")
        self._title_postings = shelf.matrix("title_postings")
        self._ids = shelf.strings("ids")
        self.headings = Ragged.of_matrix(shelf.matrix("to_headings"))

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        return [self._find(query.text) for query in queries]

    def _find(self, text: Text) -> Hits:
        vector = self._terms.vector(text).strongest(QUERY_TERMS)
        by_text = nearest(vector, self._postings, NEIGHBOURS)
        by_title = nearest(self._terms.vector(text.title()), self._title_postings, TITLE_NEIGHBOURS)
        records = np.array(list(dict.fromkeys([*by_text[0].tolist(), *by_title[0].tolist()])), int)
        given, voters = self.headings.gather(records)
        headings, first, counts = np.unique(given, return_index=True, return_counts=True)
        text_vote, title_vote = (vote(self.headings, *own, headings) for own in (by_text, by_title))
        score = 0.7 * text_vote[0] + 0.3 * title_vote[0]
        signals = (score, *text_vote, *title_vote, counts, records[voters[first]])
        order = best(score, MAX_HITS)
        return Hits.of(
            headings[order],
            [signal[order] for signal in signals],
            # Unknown words are not in the vector, so they must be counted against it here.
            familiarity=np.array([by_text[1][:10].sum() / 10 * self._terms.known_share(text)]),
            records=by_text[0],
            similarities=by_text[1],
            title_records=by_title[0],
            title_similarities=by_title[1],
        )

    def explain(self, signals: list[float], words: list[str]) -> str:
        count, record = int(signals[-2]), self._ids[int(signals[-1])]
        if count == 1:
            return f"given to the similar record {record}"
        return f"given to {count} similar records, such as {record}"
