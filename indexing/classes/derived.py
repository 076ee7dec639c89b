"""Classes of a scheme that no training record has: from its captions and from concordances."""

import re
from collections import Counter
from collections.abc import Sequence

from indexing.agents.case import Case
from indexing.arrays import best
from indexing.classes.learned import Proposals
from indexing.ranking.rankers import Ranking
from indexing.records import Scheme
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

    def agreement(dk: str) -> float:
        shared = (max((s for own, s in moved if own[:n] == dk[:n]), default=0) for n in (1, 2, 3))
        return DISAGREEING + sum(shared) / 2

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

    def classify(self, case: Case, ranking: Ranking, known: dict[Scheme, Proposals]) -> Proposals:
        """`known` holds the record's classes in the schemes that came before."""
        leaders = list(zip(*(own[:HEADINGS].tolist() for own in ranking), strict=True))
        weights: Counter[str] = Counter()
        for notation, weight in (
            *self._by_captions(case, leaders, known),
            *self._mapped(leaders, known),
        ):
            weights[notation] += weight  # type: ignore[assignment]
        return [(notation, weight / (1 + weight)) for notation, weight in weights.most_common()]

    def _by_captions(
        self, case: Case, leaders: Sequence[tuple[int, float]], known: dict[Scheme, Proposals]
    ) -> Proposals:
        if (captions := self._captions) is None:
            return []
        # The headings' names bring in words of the caption's language that the record lacks.
        names = [Text.of(" . ".join(self._vocabulary.names.of(heading))) for heading, _ in leaders]
        weights = [0.5 * score for _, score in leaders]
        similarity = captions.similarity([case.plan.text, *names], [1, *weights])
        rows = best(similarity, CAPTIONS, floor=MIN_SIMILARITY)
        found = [(captions.notations[row], float(similarity[row])) for row in rows]
        if self._scheme == "dk" and (ddc := known.get("ddc")):
            return _by_ddc(found, ddc, captions)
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
