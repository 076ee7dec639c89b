"""Puts a record's candidates in order, and says which of them to select."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from indexing.agents.case import Case
from indexing.arrays import Array, best, find
from indexing.ranking.features import FIRST_SEARCHES, LATER_SEARCHES, Features, candidates_of
from indexing.ranking.forest import Forest, table_of

WORTH_WRITING = 0.42
"""Above it a heading raises the expected F1 of a record that has a chance to be accepted."""
WORTH_NAMING = 0.1
MOST_SELECTED = 8
SECOND_LOOK = 30


class Ranking(NamedTuple):
    headings: Array
    scores: Array

    @classmethod
    def sorted(cls, headings: Array, scores: Array) -> "Ranking":
        order = best(scores, len(scores))
        return cls(headings[order], scores[order].astype(np.float32))


class Ranker(Protocol):
    def rank(self, cases: Sequence[Case]) -> list[Ranking]: ...

    def select(self, headings: Array, scores: Array) -> list[int]:
        """The places of the headings that are worth writing to the catalogue."""


class EvidenceRanker:
    """Without training, a score is a rule of thumb and no probability."""

    _SOURCES = ("lexical", "catalogue", "widening")

    def rank(self, cases: Sequence[Case]) -> list[Ranking]:
        return [self._rank(case) for case in cases]

    def _rank(self, case: Case) -> Ranking:
        candidates = candidates_of(case, self._SOURCES)
        doubt = np.ones(len(candidates))
        for name, hits in case.hits.items():
            if name in self._SOURCES:
                score = hits.signals[:, 0].copy()
                if name == "catalogue":  # a vote of records that are hardly alike says little
                    score *= hits.notes["similarities"].max(initial=0)
                doubt[find(candidates, hits.headings)] *= 1 - score
        return Ranking.sorted(candidates, 1 - doubt)

    def select(self, headings: Array, scores: Array) -> list[int]:
        least = max(0.3, 0.45 * scores.max(initial=0))
        return [int(place) for place in np.flatnonzero(scores >= least)[:5]]


def shortlist(case: Case, candidates: Array, logits: Array) -> Array:
    """The places of those that get a second look: the likeliest, and what later searches add."""
    kept = find(candidates_of(case, FIRST_SEARCHES), candidates) < 0
    kept[best(np.where(kept, -np.inf, logits), SECOND_LOOK)] = True
    kept[find(candidates, candidates_of(case, ("semantic",)))] = True
    return np.flatnonzero(kept)


def select_likely(scores: Array, unseen: Array, unseen_from: float) -> list[int]:
    allowed = np.flatnonzero(~unseen | (scores >= unseen_from))
    likely = allowed[scores[allowed] >= WORTH_WRITING][:MOST_SELECTED]
    chosen = likely if len(likely) else allowed[scores[allowed] >= WORTH_NAMING][:1]
    return [int(place) for place in chosen]


class TrainedRanker:
    """One forest for round one, and a second that corrects it once the search was widened."""

    def __init__(
        self, features: Features, first: Forest, second: Forest, unseen_from: float
    ) -> None:
        self._features, self._first, self._second = features, first, second
        self._unseen_from = unseen_from

    def rank(self, cases: Sequence[Case]) -> list[Ranking]:
        features = self._features
        candidates = [candidates_of(case, FIRST_SEARCHES + LATER_SEARCHES) for case in cases]
        tables = [
            table_of(features.first(case, own), len(own))
            for case, own in zip(cases, candidates, strict=True)
        ]
        logits = self._first.logits(tables)
        widened = [place for place, case in enumerate(cases) if "search.widening" in case.results]
        for place in widened:
            kept = shortlist(cases[place], candidates[place], logits[place])
            candidates[place], logits[place] = candidates[place][kept], logits[place][kept]
            more = features.second(cases[place], candidates[place], logits[place])
            tables[place] = np.hstack([tables[place][kept], table_of(more, len(kept))])
        corrections = self._second.logits([tables[place] for place in widened])
        for place, correction in zip(widened, corrections, strict=True):
            logits[place] = logits[place] + correction
        return [Ranking.sorted(*own) for own in zip(candidates, map(expit, logits), strict=True)]

    def select(self, headings: Array, scores: Array) -> list[int]:
        return select_likely(scores, self._features.frequency[headings] == 0, self._unseen_from)
