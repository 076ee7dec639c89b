"""Classes of a scheme that the training records have: from the nearest records and the headings."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit

from indexing.agents.case import Case
from indexing.arrays import Array, Matrix, Ragged, Shelf
from indexing.pool import Pool
from indexing.ranking.features import LEADERS, Columns, familiarity, notes_of
from indexing.ranking.forest import Forest, table_of
from indexing.ranking.rankers import Ranking
from indexing.searches.neighbours import Neighbours
from indexing.searches.terms import Vector, strongest
from indexing.searches.vectors import nearest_rows, own_cosines
from indexing.vocabulary.headings import Ids

EACH_SOURCE = 7
TWINS = 5
LEAST_SCORE = 0.005

Proposals = list[tuple[str, float]]


class LearnedClassifier:
    """Its labels are the notations that librarians gave, and their main classes."""

    def __init__(self, shelf: Shelf, forest: Forest | None) -> None:
        self._notations = Ids(shelf["notations"])
        self._of_records = shelf.matrix("of_records")
        self._of_headings = shelf.matrix("from_headings")
        self._frequency, self._depth = shelf["frequency"], shelf["depth"]
        self._parents, self._vectors = shelf["parents"], shelf["vectors"]
        self._searched = shelf["searched"]
        self._forest = forest
        self.calibrated = forest is not None

    def classify(self, cases: Sequence[Case], rankings: Sequence[Ranking]) -> list[Proposals]:
        pool, columns = self.describe(cases, rankings)
        if self._forest:
            scores = expit(self._forest.logits(table_of(columns)))
        else:
            scores = columns["vote"] * columns["nearest"]
        # A main class holds wherever one below it does. The step up keeps it first in order.
        scores = scores.astype(np.float32)
        above = np.where(columns["depth"], np.nextafter(scores, 1), 0)
        np.maximum.at(scores, pool.find(pool.owners, self._parents[pool.items]), above)
        likely = np.flatnonzero(scores >= LEAST_SCORE)
        pool, scores = pool.only(likely), scores[likely]
        order = pool.best(scores)
        notations = self._notations.all(pool.items[order.values])
        proposals = list(zip(notations, scores[order.values].tolist(), strict=True))
        return [proposals[start:stop] for start, stop in pairwise(order.starts.tolist())]

    def agreement(self, headings: Array, labels: list[str]) -> Array:
        """How many of these labels each heading's records have on average, or NaN."""
        rows, own = self._notations.rows(labels), self._of_headings[headings]
        wanted = np.zeros(own.shape[1])
        wanted[rows[rows >= 0]] = 1
        return np.where((np.diff(own.indptr) > 0) & wanted.any(), own @ wanted, np.nan)

    def describe(self, cases: Sequence[Case], rankings: Sequence[Ranking]) -> tuple[Pool, Columns]:
        """The candidate classes, and what speaks for them."""
        vectors = np.array([notes["vector"] for notes in notes_of(cases, "embedding")])
        notes = notes_of(cases, "catalogue")
        by_text, by_title = Neighbours.noted(notes), Neighbours.noted(notes, "title_")
        leaders = Vector.stack(
            [Vector(own.headings[:LEADERS], own.scores[:LEADERS]) for own in rankings],
            self._of_headings.shape[0],
        )
        votes = self._votes(by_text, "") | self._votes(by_title, "title_")
        votes["headings"] = leaders @ self._of_headings
        pool = self._candidates([votes["vote"], votes["headings"]], vectors)
        rows, classes = pool.owners, pool.items
        columns = {name: _at(matrix, rows, classes) for name, matrix in votes.items()}
        own = Ragged(classes, pool.starts)
        columns["cosine"] = own_cosines(self._vectors, own, vectors[:, None])[:, 0]
        parents, peers = pool.find(rows, self._parents[classes]), 2 * rows + self._depth[classes]
        for name in ("vote", "title_vote", "headings", "cosine"):
            highest = np.zeros(2 * len(cases), columns[name].dtype)
            np.maximum.at(highest, peers, columns[name])
            columns[f"{name}_behind"] = columns[name] - highest[peers]
            columns[f"{name}_parent"] = columns[name][parents]
        return pool, columns | {
            "frequency": self._frequency[classes],
            "depth": self._depth[classes],
            "familiarity": np.array([familiarity(case) for case in cases])[rows],
            "nearest": by_text.total(by_text.similarities * (by_text.records.ranks == 0))[rows],
            "expected_headings": leaders.sum(axis=1)[rows],
        }

    def _votes(self, neighbours: Neighbours, part: str) -> dict[str, Matrix]:
        """Each class's share among the nearest records, and a vote that only near twins win."""

        def vote(records: Ragged, weights: Array) -> Matrix:
            # With SciPy's own types, or it would convert the large matrix for each product.
            parts = weights.astype(np.float32), records.values, records.starts.astype(np.int32)
            return Matrix(parts, (len(records), self._of_records.shape[0])) @ self._of_records

        records, shares = neighbours.records, neighbours.shares(Ragged.of_matrix(self._of_records))
        twins = neighbours.similarities[records.ranks < TWINS] ** 4
        return {
            f"{part}vote": vote(records, shares),
            f"{part}twins": vote(records.first(TWINS), twins),
        }

    def _candidates(self, votes: Sequence[Matrix], vectors: Array) -> Pool:
        """The best of each source, and their main classes."""
        found = [Ragged.of_matrix(strongest(matrix, EACH_SOURCE)) for matrix in votes]
        found.append(nearest_rows(vectors, self._vectors, self._searched, EACH_SOURCE, 0.05)[0])
        found += [Ragged(self._parents[own.values], own.starts) for own in found]
        return Pool.joined(found, len(vectors))


def _at(matrix: Matrix, rows: Array, columns: Array) -> Array:
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)
