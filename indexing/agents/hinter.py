"""Applies hints, such as a record's own indexing or another library's.

It reorders the proposals of a doubtful record, whose scores are then no probabilities. It never
makes a record accepted. To an accepted one it adds only the evidence, unless a hint doubts it.
"""

import math
from collections import defaultdict

from indexing.agents.case import Case, Proposal
from indexing.agents.classification import EACH_SCHEME, SURE
from indexing.agents.conclusion import DIGITS, described
from indexing.arrays import Array
from indexing.hints import ClassHint, Hints
from indexing.model.model import Model
from indexing.ranking.rankers import MOST_SELECTED, WORTH_WRITING
from indexing.records import Scheme
from indexing.results import Result, Subject
from indexing.vocabulary.notations import is_assignable, normalise

UNCALIBRATED = "Evidence that training did not measure has changed the scores: they only rank."
ONLY_HINTS = "All headings come from evidence that training did not measure."


def _moved(score: float, odds: float, weights: list[float]) -> float:
    """The strongest weight counts in full. The others may well have copied it."""
    score = score * odds / (score * odds + 1 - score)
    strongest, *others = sorted(weights, reverse=True) or [0]
    for weight in (strongest, *(other / 4 for other in others)):
        score += (1 - score) * weight
    return round(score, DIGITS)


class Hinter:
    def __init__(self, model: Model, blocked: Array, selects_all: bool) -> None:
        self._model, self._blocked, self._selects_all = model, blocked, selects_all

    def apply(self, result: Result, case: Case, hints: Hints) -> Result:
        if hints == Hints():
            return result
        result = result.model_copy(deep=True)
        is_accepted, was_empty = result.decision == "accept", not result.subjects
        is_settled = is_accepted and not hints.doubts and not self._selects_all
        self._headings(result, case, hints, is_settled)
        self._classes(result, hints.classes, is_settled)
        if was_empty and result.subjects:
            result.reason = ONLY_HINTS
        if hints.doubts:
            reasons = hints.doubts if is_accepted else [result.reason, *hints.doubts]
            result.decision, result.reason = "review", " ".join(reasons)
        return result

    def _headings(self, result: Result, case: Case, hints: Hints, is_settled: bool) -> None:
        vocabulary, keywords = self._model.vocabulary, case.keyword.data
        known = dict(zip(keywords.candidates.tolist(), keywords.scores.tolist(), strict=True))
        subjects = {subject.id: subject for subject in result.subjects}
        weights: defaultdict[str, list[float]] = defaultdict(list)
        unselectable = set()
        rows = vocabulary.rows([hint.id for hint in hints.headings]).tolist()
        for hint, row in zip(hints.headings, rows, strict=True):
            if self._blocked[row] if row >= 0 else not hint.label:
                continue
            own = vocabulary.ids[row] if row >= 0 else hint.id
            if own not in subjects and not is_settled:
                subjects[own] = Subject(
                    id=own,
                    label=vocabulary.labels[row] if row >= 0 else hint.label,
                    score=known.get(row, 0),
                    selected=False,
                    evidence=[],
                    entity_type=vocabulary.entity_type(row) if row >= 0 else hint.entity_type,
                )
            if own in subjects and hint.evidence not in subjects[own].evidence:
                subjects[own].evidence.append(hint.evidence)
                weights[own].append(hint.weight)
            if row < 0 or not self._model.ranked[row]:
                unselectable.add(own)
        result.subjects = [own for own in subjects.values() if own.id not in hints.rejected]
        if is_settled or not (weights or hints.odds or hints.scores):
            return
        for own, subject in subjects.items():
            score = hints.scores.get(own, subject.score)
            subject.score = _moved(score, hints.odds.get(own, 1), weights[own])
        ranked = sorted(result.subjects, key=lambda subject: -subject.score)
        result.subjects = ranked[: case.plan.strategy.max_keywords]
        self._select([subject for subject in result.subjects if subject.id not in unselectable])
        result.calibrated = False
        result.reflection_notes.append(UNCALIBRATED)

    def _select(self, subjects: list[Subject]) -> None:
        was_any = any(subject.selected for subject in subjects)
        for place, subject in enumerate(subjects):
            is_likely = subject.score >= WORTH_WRITING and place < MOST_SELECTED
            subject.selected = self._selects_all or is_likely or (was_any and not place)

    def _classes(self, result: Result, hints: list[ClassHint], is_settled: bool) -> None:
        grouped: defaultdict[tuple[Scheme, str], list[ClassHint]] = defaultdict(list)
        for hint in hints:
            for notation in normalise(hint.scheme, hint.notation):
                grouped[hint.scheme, notation] += [hint] * is_assignable(hint.scheme, notation)
        for (scheme, notation), own in grouped.items():
            entries = result.classes.get(scheme, [])
            entry = next((entry for entry in entries if entry.notation == notation), None)
            if not own or (is_settled and entry is None):
                continue
            if entry is None:
                entry = described(self._model, scheme, Proposal(notation, 0, False, False))
                result.classes[scheme] = [*entries, entry]
            entry.evidence += [hint.evidence for hint in own]
            if not is_settled:
                odds = math.prod(hint.odds for hint in own)
                entry.score = _moved(entry.score, odds, [hint.weight for hint in own])
                stays = entry.selected and odds >= 1
                entry.selected = stays or entry.score >= SURE or self._selects_all
                entry.calibrated = False
        for scheme, entries in result.classes.items():
            entries.sort(key=lambda entry: -entry.score)
            del entries[EACH_SCHEME:]
            if (broader := result.broader_classes.get(scheme)) and entries[0].selected:
                broader.selected = False
