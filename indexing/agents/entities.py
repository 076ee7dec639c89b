"""Places, persons and other kinds of heading that the training records do not have.

Nothing has measured how often such a name is a subject. So it is proposed last and never
selected, and a title that clearly has one cannot be complete without a librarian.
"""

from collections.abc import Sequence

import numpy as np

from indexing.agents.results import leave_to_review
from indexing.agents.state import RecordState
from indexing.analysis.arrays import Array
from indexing.core.messages import message
from indexing.core.results import Evidence, Result, Subject
from indexing.model.model import Model
from indexing.searches.base import Hits, Query, SearchStrategy
from indexing.searches.names import CLEAR, POSSIBLE, NameSearch, mentioned_as

MOST = 3
SCORES = {True: 0.09, False: 0.01}
"""By whether the title clearly has the name. They only put it last."""
_STRATEGY = SearchStrategy("precise", enable_hierarchy=False, max_results=MOST)


class EntityFinder:
    """Proposes the names in a title whose kind the rankers do not know."""

    def __init__(self, model: Model, blocked: Array, sends_to_review: bool) -> None:
        self._vocabulary, self._wanted = model.vocabulary, ~model.ranked & ~blocked
        trained = model.searches.get("names")  # its finder remembers the words of this batch
        finder = trained.finder if isinstance(trained, NameSearch) else None
        self._search = NameSearch(model.vocabulary, model.frequency, finder=finder)
        self._sends_to_review = sends_to_review

    def apply(self, results: Sequence[Result], states: Sequence[RecordState]) -> list[Result]:
        queries = [
            Query(state.plan.text.title(), _STRATEGY, description=state.plan.description)
            for state in states
        ]
        found = map(self._wanted_of, queries, self._search.find(queries))
        return list(map(self._add, results, states, found))

    def _wanted_of(self, query: Query, hits: Hits) -> dict[int, tuple[bool, str]]:
        """For the likeliest headings, whether the title clearly names them, and its words."""
        scores, words = hits.signals[:, 0], query.words
        found = {}
        for n in np.flatnonzero(self._wanted[hits.headings] & (scores >= POSSIBLE))[:MOST]:
            found[int(hits.headings[n])] = scores[n] >= CLEAR, mentioned_as(hits.signals[n], words)
        return found

    def _add(
        self, result: Result, state: RecordState, found: dict[int, tuple[bool, str]]
    ) -> Result:
        if not (found and state.plan.needs_headings):
            return result
        result, vocabulary = result.model_copy(), self._vocabulary
        named = [
            Subject(
                **vocabulary.as_subject(row),
                score=SCORES[is_clear],
                selected=False,
                evidence=[
                    Evidence(
                        source="names",
                        detail=message("“{words}” in the title; not scored", words=words),
                    )
                ],
            )
            for row, (is_clear, words) in found.items()
        ]
        present = {subject.id for subject in result.subjects}
        added = [subject for subject in named if subject.id not in present]
        room = state.plan.strategy.max_keywords - len(added)
        kept = [
            subject
            for place, subject in enumerate(result.subjects)
            if place < room or subject.selected
        ]
        result.subjects = sorted([*kept, *added], key=lambda subject: -subject.score)
        if (first := named[0]).score == SCORES[True] and self._sends_to_review:
            why = message(
                "The title names the {entity_type} {label}. The training records had no heading"
                " of that kind.",
                entity_type=first.entity_type,
                label=first.label,
            )
            leave_to_review(result, why)
        return result
