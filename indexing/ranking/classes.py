"""Proposes a record's classes in one scheme: learned from records, or derived from captions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from indexing.analysis.arrays import (
    Array,
    ItemSets,
    Matrix,
    Ragged,
    best,
    nearest_rows,
    row_cosines,
)
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.terms import Vector, strongest
from indexing.analysis.text import Text
from indexing.core.notations import ancestors, with_main_class
from indexing.core.records import Scheme
from indexing.ranking.description import DescriptionFeatures
from indexing.ranking.features import TOP, Columns, familiarity, notes_of
from indexing.ranking.forest import Forest, table_of
from indexing.ranking.rankings import Ranking
from indexing.searches.base import SearchResults
from indexing.searches.catalogue import Neighbours
from indexing.vocabulary.headings import Ids, Vocabulary
from indexing.vocabulary.scheme_ddc_dk import dk_for
from indexing.vocabulary.schemes import Captions, Concordance

EACH_SOURCE = 7
DUPLICATES = 5
LEAST_SCORE = 0.005

HEADINGS = 5
CAPTIONS = 30
MIN_SIMILARITY = 0.12
DISAGREEING, AGREEING = 0.05, {1: 0.1, 2: 0.4, 3: 1.0}
"""What a DK caption counts in any case, and what so many digits add that agree with the DDC."""
OWN_NUMBERS = 0.5
"""The weight of the headings' own DDC numbers beside the record's."""

Proposals = list[tuple[str, float]]
"""Notations with their scores."""


class Proposal(NamedTuple):
    """A class that is proposed for a record."""

    notation: str
    score: float
    selected: bool
    calibrated: bool


def ranked_classes(
    candidates: ItemSets, scores: Array, notations: Ids, parents: Array
) -> list[Proposals]:
    """Each record's likely classes, best first. `parents` has the row of each one's main class."""
    # A main class holds wherever one below it does. The step up keeps it first in order.
    scores, main = scores.astype(np.float32), parents[candidates.items]
    above = candidates.find(candidates.owners, main)
    below = (main != candidates.items) & (above >= 0)
    np.maximum.at(scores, above[below], np.nextafter(scores[below], 1))
    likely = np.flatnonzero(scores >= LEAST_SCORE)
    candidates, scores = candidates.only(likely), scores[likely]
    order = candidates.best(scores)
    names = notations.all(candidates.items[order.values])
    proposals = list(zip(names, scores[order.values].tolist(), strict=True))
    return [proposals[start:stop] for start, stop in pairwise(order.starts.tolist())]


class LearnedClassifier:
    """Scores the notations that librarians gave in training, and their main classes."""

    def __init__(
        self, folder: ArrayFolder, forest: Forest | None, description: DescriptionFeatures | None
    ) -> None:
        self.notations = Ids(folder["notations"])
        self._of_records = folder.matrix("of_records")
        self._of_headings = folder.matrix("from_headings")
        self._frequency, self._depth = folder["frequency"], folder["depth"]
        self._parents, self._vectors = folder["parents"], folder["vectors"]
        self._searched = folder["searched"]
        self._forest, self._description = forest, description
        self.calibrated = forest is not None

    def knows(self, notation: str) -> bool:
        return bool(self.notations.rows([notation])[0] >= 0)

    def classify(
        self, searched: Sequence[SearchResults], rankings: Sequence[Ranking]
    ) -> list[Proposals]:
        candidates, columns = self.describe(searched, rankings)
        if self._forest:
            scores = self._forest.probabilities(table_of(columns))
        else:
            scores = columns["vote"] * columns["nearest"]
        return ranked_classes(candidates, scores, self.notations, self._parents)

    def agreement(self, headings: Array, labels: list[str]) -> Array:
        """How many of these labels each heading's records have on average, or NaN."""
        rows, shares = self.notations.rows(labels), self._of_headings[headings]
        wanted = np.zeros(shares.shape[1])
        wanted[rows[rows >= 0]] = 1
        return np.where((np.diff(shares.indptr) > 0) & wanted.any(), shares @ wanted, np.nan)

    def describe(
        self, searched: Sequence[SearchResults], rankings: Sequence[Ranking]
    ) -> tuple[ItemSets, Columns]:
        """The candidate classes, and their features."""
        vectors = np.array([notes["vector"] for notes in notes_of(searched, "embedding")])
        notes = notes_of(searched, "catalogue")
        by_text, by_title = Neighbours.from_notes(notes), Neighbours.from_notes(notes, "title_")
        top = Vector.stack(
            [Vector(r.headings[:TOP], r.scores[:TOP]) for r in rankings],
            self._of_headings.shape[0],
        )
        votes = self._votes(by_text, "") | self._votes(by_title, "title_")
        votes["headings"] = top @ self._of_headings
        candidates = self._candidates([votes["vote"], votes["headings"]], vectors)
        rows, classes = candidates.owners, candidates.items
        columns = {name: _at(matrix, rows, classes) for name, matrix in votes.items()}
        columns["cosine"] = row_cosines(self._vectors, candidates.rows, vectors[:, None])[:, 0]
        parents, peers = (
            candidates.find(rows, self._parents[classes]),
            2 * rows + self._depth[classes],
        )
        for name in ("vote", "title_vote", "headings", "cosine"):
            highest = np.zeros(2 * len(searched), columns[name].dtype)
            np.maximum.at(highest, peers, columns[name])
            columns[f"{name}_behind"] = columns[name] - highest[peers]
            columns[f"{name}_parent"] = columns[name][parents]
        if self._description:
            columns |= self._description.columns([r.description for r in searched], candidates)
        return candidates, columns | {
            "frequency": self._frequency[classes],
            "depth": self._depth[classes],
            "familiarity": np.array([familiarity(record) for record in searched])[rows],
            "nearest": by_text.total(by_text.similarities * (by_text.records.ranks == 0))[rows],
            "expected_headings": top.sum(axis=1)[rows],
        }

    def _votes(self, neighbours: Neighbours, part: str) -> dict[str, Matrix]:
        """Each class's share among the nearest records, and a vote of near duplicates alone."""

        def vote(records: Ragged, weights: Array) -> Matrix:
            voters = records.matrix(weights.astype(np.float32), self._of_records.shape[0])
            return voters @ self._of_records

        records, shares = neighbours.records, neighbours.shares(Ragged.of_matrix(self._of_records))
        weights = neighbours.similarities[records.ranks < DUPLICATES] ** 4
        return {
            f"{part}vote": vote(records, shares),
            f"{part}duplicates": vote(records.first(DUPLICATES), weights),
        }

    def _candidates(self, votes: Sequence[Matrix], vectors: Array) -> ItemSets:
        """The best of each source, and their main classes."""
        found = [Ragged.of_matrix(strongest(matrix, EACH_SOURCE)) for matrix in votes]
        found.append(nearest_rows(vectors, self._vectors, self._searched, EACH_SOURCE, 0.05)[0])
        found += [Ragged(self._parents[rows.values], rows.starts) for rows in found]
        return ItemSets.joined(found, len(vectors))


def _at(matrix: Matrix, rows: Array, columns: Array) -> Array:
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)


class DerivedClassifier:
    """Derives classes from captions and concordances. Its scores are not calibrated."""

    calibrated = False

    def __init__(
        self,
        scheme: Scheme,
        vocabulary: Vocabulary,
        captions: Captions | None,
        concordances: dict[str, Concordance],
    ) -> None:
        self._scheme, self._vocabulary = scheme, vocabulary
        self._captions, self._concordances = captions, concordances
        self._names_of = lru_cache(maxsize=5000)(
            lambda heading: Text.of(" . ".join(vocabulary.names.of(heading)))
        )

    def classify(
        self,
        searched: Sequence[SearchResults],
        rankings: Sequence[Ranking],
        known: Sequence[dict[Scheme, Proposals]],
    ) -> list[Proposals]:
        """Propose classes. `known` holds each record's classes in the earlier schemes."""
        top = [Vector(r.headings[:HEADINGS], r.scores[:HEADINGS]) for r in rankings]
        return list(map(self._classify, self._by_captions(searched, top), top, known))

    def _classify(self, found: Proposals, top: Vector, known: dict[Scheme, Proposals]) -> Proposals:
        pairs = list(zip(top.terms.tolist(), top.weights.tolist(), strict=True))
        if self._scheme == "dk" and self._captions:
            own = [(number, OWN_NUMBERS * score) for number, score in self._own_numbers(pairs)]
            if ddc := known.get("ddc", []) + own:
                found = _by_ddc(found, ddc, self._captions)
        weights: defaultdict[str, float] = defaultdict(float)
        for notation, weight in (*found, *self._mapped(pairs, known)):
            weights[notation] += weight
        ranked = sorted(weights.items(), key=lambda item: -item[1])
        return [(notation, weight / (1 + weight)) for notation, weight in ranked]

    def _by_captions(
        self, searched: Sequence[SearchResults], top: Sequence[Vector]
    ) -> list[Proposals]:
        if (captions := self._captions) is None:
            return [[] for _ in searched]
        # The headings' names bring in words of the caption's language that the record lacks.
        texts, mixtures = list[Text](), []
        for record, (headings, scores) in zip(searched, top, strict=True):
            places = np.arange(len(headings) + 1) + len(texts)
            mixtures.append(Vector(places, np.append(np.float32(1), 0.5 * scores)))
            texts += [record.text, *map(self._names_of, headings.tolist())]
        found = []
        for similarity in captions.similarities(texts, Vector.stack(mixtures, len(texts))):
            rows = best(similarity, CAPTIONS, floor=MIN_SIMILARITY)
            notations = captions.notations.all(rows)
            found.append(list(zip(notations, similarity[rows].tolist(), strict=True)))
        return found

    def _mapped(
        self, top: Sequence[tuple[int, float]], known: dict[Scheme, Proposals]
    ) -> Proposals:
        vocabulary = self._vocabulary
        sources: dict[str, Proposals] = {
            "gnd": [(vocabulary.ids[heading], score) for heading, score in top],
            **{scheme: proposals[:3] for scheme, proposals in known.items()},
        }
        mapped = [
            (target, score * weight)
            for source, concordance in self._concordances.items()
            for notation, score in sources.get(source, [])
            for target, weight in concordance.targets(notation)
        ]
        if self._scheme == "ddc":
            mapped += self._own_numbers(top)
            return [
                (n, weight) for number, weight in mapped for n in with_main_class("ddc", number)
            ]
        return mapped

    def _own_numbers(self, top: Sequence[tuple[int, float]]) -> Proposals:
        """The DDC numbers that the vocabulary has for these headings."""
        listed = ((self._vocabulary.ddc[heading].split(), score) for heading, score in top)
        return [(n, score / len(numbers)) for numbers, score in listed for n in numbers]


def _by_ddc(found: Proposals, ddc: Proposals, captions: Captions) -> Proposals:
    """The loaded DK classes for a record's DDC numbers, and those `found` as far as they agree.

    So a caption's word counts for little outside of the record's field.
    """
    mapped, shares = [], defaultdict[str, float](float)
    for number, score in ddc:
        path = [dk := dk_for(number), *ancestors("dk", dk)]
        mapped += [(notation, score) for notation in path if captions.caption(notation)][:1]
        for beginning in {dk[:1], dk[:2], dk[:3]}:
            shares[beginning] += score

    def agreement(dk: str) -> float:
        return DISAGREEING + sum(w * min(shares[dk[:n]], 1) for n, w in AGREEING.items())

    return mapped + [(notation, weight * agreement(notation)) for notation, weight in found]
