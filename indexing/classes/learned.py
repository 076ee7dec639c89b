"""Classes of a scheme that the training records have: from the nearest records and the headings."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from indexing.agents.case import Case
from indexing.arrays import Array, Ragged, Shelf, best, weighted_rows
from indexing.ranking.features import LEADERS, Columns, familiarity
from indexing.ranking.forest import Forest, table_of
from indexing.ranking.rankers import Ranking
from indexing.searches.catalogue import vote
from indexing.searches.vectors import cosines, scan
from indexing.vocabulary.headings import Ids

EACH_SOURCE = 8

Proposals = list[tuple[str, float]]


class LearnedClassifier:
    """Its labels are the notations that librarians gave, and their main classes."""

    def __init__(self, shelf: Shelf, forest: Forest | None) -> None:
        self.notations = Ids(shelf["notations"])
        self.of_records = Ragged.of_matrix(shelf.matrix("of_records"))
        self._of_headings = shelf.matrix("from_headings")
        self._frequency, self._depth = shelf["frequency"], shelf["depth"]
        self._parents, self._vectors = shelf["parents"], shelf["vectors"]
        self._searched = shelf["searched"]
        self._forest = forest
        self.calibrated = forest is not None

    def classify(self, cases: Sequence[Case], rankings: Sequence[Ranking]) -> list[Proposals]:
        described = self.describe(cases, rankings)
        if self._forest:
            tables = [table_of(columns, len(own)) for own, columns in described]
            scores = [expit(logits) for logits in self._forest.logits(tables)]
        else:
            scores = [np.asarray(columns["vote"]) for _, columns in described]
        return [
            [
                (self.notations[own[p]], float(score[p]))
                for p in best(score, len(score), floor=0.005)
            ]
            for (own, _), score in zip(described, scores, strict=True)
        ]

    def describe(
        self, cases: Sequence[Case], rankings: Sequence[Ranking]
    ) -> list[tuple[Array, Columns]]:
        """Each record's candidates, and what speaks for them."""
        vectors = np.array(
            [case.results["search.embedding"].data.notes["vector"] for case in cases]
        )
        scans = scan(vectors, self._vectors[self._searched])
        return [self._describe(*own) for own in zip(cases, rankings, vectors, scans, strict=True)]

    def _describe(
        self, case: Case, ranking: Ranking, vector: Array, closeness: Array
    ) -> tuple[Array, Columns]:
        notes = case.results["search.catalogue"].data.notes
        by_text = notes["records"], notes["similarities"]
        by_title = notes["title_records"], notes["title_similarities"]
        leaders, chances = ranking.headings[:LEADERS], ranking.scores[:LEADERS]
        voted = self.of_records.gather(by_text[0])[0]
        implied = Ragged.of_matrix(self._of_headings).gather(leaders)[0]
        close = self._searched[best(closeness, EACH_SOURCE)]
        pool = np.unique(np.concatenate([voted, implied, close]))
        share, similarity = vote(self.of_records, *by_text, pool)
        by_headings = weighted_rows(self._of_headings, leaders, chances, pool)
        tops = (pool[best(own, EACH_SOURCE, floor=1e-9)] for own in (share, by_headings))
        candidates = np.unique(np.concatenate([*tops, close]))
        candidates = np.union1d(candidates, self._parents[candidates])
        places = pool.searchsorted(candidates).clip(max=len(pool) - 1)
        in_pool = pool[places] == candidates
        title_share, title_similarity = vote(self.of_records, *by_title, candidates)
        columns: Columns = {
            "vote": share[places] * in_pool,
            "title_vote": title_share,
            "headings": by_headings[places] * in_pool,
            "cosine": cosines(self._vectors[candidates], vector),
        }
        parents = candidates.searchsorted(self._parents[candidates])
        depth = self._depth[candidates]
        for name, column in list(columns.items()):
            values = np.asarray(column)
            tops_by_depth = np.array([values[depth == level].max(initial=0) for level in (0, 1)])
            columns[f"{name}_behind"] = values - tops_by_depth[depth]
            columns[f"{name}_parent"] = values[parents]
        return candidates, columns | {
            "similarity": similarity[places] * in_pool,
            "title_similarity": title_similarity,
            "frequency": self._frequency[candidates],
            "depth": depth,
            "familiarity": familiarity(case),
            "expected_headings": float(chances.sum()),
        }
