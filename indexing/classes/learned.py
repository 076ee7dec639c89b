"""Classes of a scheme that the training records have: from the nearest records and the headings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from indexing.agents.case import Case
from indexing.arrays import Array, Matrix, Shelf, best
from indexing.ranking.features import LEADERS, Columns, familiarity
from indexing.ranking.forest import Forest, table_of
from indexing.ranking.rankers import Ranking
from indexing.searches.terms import Vector
from indexing.searches.vectors import SCALE, scan
from indexing.vocabulary.headings import Ids

EACH_SOURCE = 7
LEAST_SCORE = 0.005

Proposals = list[tuple[str, float]]


@dataclass(frozen=True)
class Pool:
    """The candidate classes of a batch, record after record, and what speaks for them."""

    classes: Array
    starts: Array
    parents: Array
    columns: Columns

    def split(self, values: Array) -> list[Array]:
        return np.split(values, self.starts[1:])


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
        pool = self.describe(cases, rankings)
        if self._forest:
            [logits] = self._forest.logits([table_of(pool.columns, len(pool.classes))])
            scores = expit(logits)
        else:
            scores = np.asarray(pool.columns["vote"]) * pool.columns["nearest"]
        # A main class holds wherever one below it does. The step up keeps it first in order.
        np.maximum.at(
            scores, pool.parents, np.where(pool.columns["depth"], np.nextafter(scores, 1), 0)
        )
        return [
            [(self._notations[own[p]], float(score[p])) for p in best(score, len(own), LEAST_SCORE)]
            for own, score in zip(pool.split(pool.classes), pool.split(scores), strict=True)
        ]

    def agreement(self, headings: Array, labels: list[str]) -> Array:
        """How many of these labels each heading's records have on average, or NaN."""
        rows, own = self._notations.rows(labels), self._of_headings[headings]
        wanted = np.zeros(own.shape[1])
        wanted[rows[rows >= 0]] = 1
        return np.where((np.diff(own.indptr) > 0) & wanted.any(), own @ wanted, np.nan)

    def describe(self, cases: Sequence[Case], rankings: Sequence[Ranking]) -> Pool:
        vectors = np.array([c.results["search.embedding"].data.notes["vector"] for c in cases])
        leaders = [Vector(own.headings[:LEADERS], own.scores[:LEADERS]) for own in rankings]
        votes = self._votes(cases, "") | self._votes(cases, "title_")
        votes["headings"] = Vector.stack(leaders, self._of_headings.shape[0]) @ self._of_headings
        width = len(self._notations)
        cells = self._candidates([votes["vote"], votes["headings"]], vectors)
        rows, classes = np.divmod(cells, width)
        columns = {name: _at(matrix, rows, classes) for name, matrix in votes.items()}
        products = np.einsum("ij,ij->i", self._vectors[classes], vectors[rows], dtype=np.int32)
        columns["cosine"] = products / SCALE**2
        parents = cells.searchsorted(rows * width + self._parents[classes])
        peers = 2 * rows + self._depth[classes]
        for name in ("vote", "title_vote", "headings", "cosine"):
            highest = np.zeros(2 * len(cases))
            np.maximum.at(highest, peers, columns[name])
            columns[f"{name}_behind"] = columns[name] - highest[peers]
            columns[f"{name}_parent"] = columns[name][parents]
        context: Columns = {
            "frequency": self._frequency[classes],
            "depth": self._depth[classes],
            "familiarity": np.array([familiarity(case) for case in cases])[rows],
            "nearest": np.array([_nearest(case) for case in cases])[rows],
            "expected_headings": np.array([own.weights.sum() for own in leaders])[rows],
        }
        return Pool(
            classes, rows.searchsorted(np.arange(len(cases))), parents, {**columns, **context}
        )

    def _votes(self, cases: Sequence[Case], part: str) -> dict[str, Matrix]:
        """Each class's share among the nearest records, and a vote that only near twins win."""
        starts, shares, closeness = self._of_records.indptr, [], []
        for case in cases:
            notes = case.results["search.catalogue"].data.notes
            records, squares = notes[f"{part}records"], notes[f"{part}similarities"] ** 2
            classed = squares[starts[records + 1] > starts[records]].sum()
            shares.append(Vector(records, squares / (classed or 1)))
            closeness.append(Vector(records[:5], squares[:5] ** 2))
        size = self._of_records.shape[0]
        return {
            f"{part}vote": Vector.stack(shares, size) @ self._of_records,
            f"{part}twins": Vector.stack(closeness, size) @ self._of_records,
        }

    def _candidates(self, votes: Sequence[Matrix], vectors: Array) -> Array:
        """The best of each source and their main classes, as sorted cells of records by classes."""
        width, cells = len(self._notations), []
        for matrix in votes:
            rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
            order = np.lexsort((matrix.indices, -matrix.data, rows))
            kept = order[np.arange(len(rows)) - matrix.indptr[rows] < EACH_SOURCE]
            cells.append(rows[kept] * width + matrix.indices[kept])
        for row, closeness in enumerate(scan(vectors, self._vectors[self._searched])):
            cells.append(row * width + self._searched[best(closeness, EACH_SOURCE, floor=0.05)])
        rows, classes = np.divmod(np.concatenate(cells), width)
        return np.union1d(rows * width + classes, rows * width + self._parents[classes])


def _nearest(case: Case) -> float:
    return float(case.results["search.catalogue"].data.notes["similarities"].max(initial=0))


def _at(matrix: Matrix, rows: Array, columns: Array) -> Array:
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)
