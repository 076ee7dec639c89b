"""Takes the headings of the indexed records that are most like this one."""

from collections.abc import Sequence

import numpy as np

from indexing.arrays import Array, Ragged, Shelf, run_starts
from indexing.pool import Pool
from indexing.searches.base import Hits, Query, Search
from indexing.searches.neighbours import Neighbours
from indexing.searches.terms import TermIndex, strongest
from indexing.texts import Texts

NEIGHBOURS = 40
TITLE_NEIGHBOURS = 20
QUERY_TERMS = 70
MAX_HITS = 30


class CatalogueSearch(Search):
    signals = ("score", "vote", "similarity", "title_vote", "title_similarity", "count", "record")

    def __init__(self, shelf: Shelf) -> None:
        self._terms = TermIndex.load(shelf / "terms")
        self._postings = shelf.matrix("postings")
        self._title_postings = shelf.matrix("title_postings")
        self._ids = shelf.strings("ids")
        self.headings = Ragged.of_matrix(shelf.matrix("to_headings"))

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        texts = Texts.of([query.text for query in queries])
        vectors = strongest(self._terms.matrix(texts), QUERY_TERMS)
        by_text = Neighbours.nearest(vectors, self._postings, NEIGHBOURS)
        titles = self._terms.matrix(texts.titles())
        by_title = Neighbours.nearest(titles, self._title_postings, TITLE_NEIGHBOURS)
        pool, counts, examples = self._given(by_text, by_title)
        text_vote, title_vote = (own.vote(self.headings, pool) for own in (by_text, by_title))
        score = 0.7 * text_vote[0] + 0.3 * title_vote[0]
        kept = pool.best(score, MAX_HITS)
        signals = np.array((score, *text_vote, *title_vote, counts, examples), np.float32).T
        # Unknown words are not in the vector, so they must be counted against it here.
        closeness = by_text.total(by_text.similarities * (by_text.records.ranks < 10)) / 10
        familiarities = (closeness * self._terms.known_shares(texts))[:, None]
        return [
            Hits(headings=headings, signals=own, notes={"familiarity": familiarity} | text | title)
            for headings, own, familiarity, text, title in zip(
                kept.rows(pool.items[kept.values]),
                kept.rows(signals[kept.values]),
                familiarities,
                by_text.notes(),
                by_title.notes("title_"),
                strict=True,
            )
        ]

    def _given(self, *neighbours: Neighbours) -> tuple[Pool, Array, Array]:
        """The neighbours' headings, how many of them have each, and the first that does."""
        owners = np.concatenate([own.records.owners for own in neighbours])
        records = np.concatenate([own.records.values for own in neighbours])
        distinct = np.sort(np.unique(owners << 32 | records, return_index=True)[1])
        given, voters = self.headings.gather(records[distinct])
        cells = owners[distinct[voters]] << 32 | given
        order = cells.argsort()
        starts = run_starts(cells[order])
        firsts = np.minimum.reduceat(voters[order], starts)
        pool = Pool(cells[order[starts]], len(neighbours[0].records))
        return pool, np.diff(starts, append=len(cells)), records[distinct[firsts]]

    def explain(self, signals: list[float], words: list[str]) -> str:
        count, record = int(signals[-2]), self._ids[int(signals[-1])]
        if count == 1:
            return f"given to the similar record {record}"
        return f"given to {count} similar records, such as {record}"
