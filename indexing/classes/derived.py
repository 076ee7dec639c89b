"""Classes of a scheme that no training record has: from its captions and from concordances."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from indexing.agents.case import Case
from indexing.arrays import best
from indexing.classes.learned import Proposals
from indexing.ranking.rankers import Ranking
from indexing.records import Scheme
from indexing.searches.terms import Vector
from indexing.text import Text
from indexing.vocabulary.headings import Vocabulary
from indexing.vocabulary.notations import with_main_class
from indexing.vocabulary.schemes import Captions, Concordance

HEADINGS = 5
CAPTIONS = 30
MIN_SIMILARITY = 0.12
DISAGREEING, DIVISION = 0.1, 0.25


def _by_ddc(found: Proposals, ddc: Proposals, captions: Captions) -> Proposals:
    """The DK grew out of the DDC, and shares most of its first digits. Language has moved to 81."""
    moved = [(re.sub("^4..", "811", number), score) for number, score in ddc]

    rising = sorted(moved, key=lambda pair: pair[1])
    best_of = {(n, own[:n]): score for own, score in rising for n in (1, 2, 3)}

    def agreement(dk: str) -> float:
        return DISAGREEING + sum(best_of.get((n, dk[:n]), 0) for n in (1, 2, 3)) / 2

    division = [
        (own[:2], DIVISION * score) for own, score in moved[:1] if captions.caption(own[:2])
    ]
    return division + [(notation, weight * agreement(notation)) for notation, weight in found]


class DerivedClassifier:
    """Nothing has measured its scores, so they only rank."""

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
        cases: Sequence[Case],
        rankings: Sequence[Ranking],
        known: Sequence[dict[Scheme, Proposals]],
    ) -> list[Proposals]:
        """`known` holds each record's classes in the schemes that came before."""
        leaders = [Vector(own.headings[:HEADINGS], own.scores[:HEADINGS]) for own in rankings]
        return list(map(self._classify, self._by_captions(cases, leaders), leaders, known))

    def _classify(
        self, found: Proposals, leaders: Vector, known: dict[Scheme, Proposals]
    ) -> Proposals:
        if self._scheme == "dk" and self._captions and (ddc := known.get("ddc")):
            found = _by_ddc(found, ddc, self._captions)
        pairs = list(zip(leaders.terms.tolist(), leaders.weights.tolist(), strict=True))
        weights: defaultdict[str, float] = defaultdict(float)
        for notation, weight in (*found, *self._mapped(pairs, known)):
            weights[notation] += weight
        ranked = sorted(weights.items(), key=lambda item: -item[1])
        return [(notation, weight / (1 + weight)) for notation, weight in ranked]

    def _by_captions(self, cases: Sequence[Case], leaders: Sequence[Vector]) -> list[Proposals]:
        if (captions := self._captions) is None:
            return [[] for _ in cases]
        # The headings' names bring in words of the caption's language that the record lacks.
        texts, mixtures = list[Text](), []
        for case, (headings, scores) in zip(cases, leaders, strict=True):
            places = np.arange(len(headings) + 1) + len(texts)
            mixtures.append(Vector(places, np.append(np.float32(1), 0.5 * scores)))
            texts += [case.plan.text, *map(self._names_of, headings.tolist())]
        found = []
        for similarity in captions.similarities(texts, Vector.stack(mixtures, len(texts))):
            rows = best(similarity, CAPTIONS, floor=MIN_SIMILARITY)
            notations = captions.notations.all(rows)
            found.append(list(zip(notations, similarity[rows].tolist(), strict=True)))
        return found

    def _mapped(
        self, leaders: Sequence[tuple[int, float]], known: dict[Scheme, Proposals]
    ) -> Proposals:
        vocabulary = self._vocabulary
        sources: dict[str, Proposals] = {
            "gnd": [(vocabulary.ids[heading], score) for heading, score in leaders],
            **{scheme: proposals[:3] for scheme, proposals in known.items()},
        }
        mapped = [
            (target, score * weight)
            for source, concordance in self._concordances.items()
            for notation, score in sources.get(source, [])
            for target, weight in concordance.targets(notation)
        ]
        if self._scheme == "ddc":
            for heading, score in leaders:
                own = vocabulary.ddc[heading].split()
                mapped += [(notation, score / len(own)) for notation in own]
            return [
                (n, weight) for number, weight in mapped for n in with_main_class("ddc", number)
            ]
        return mapped
