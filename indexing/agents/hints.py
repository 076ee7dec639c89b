"""Applies hints: evidence that training has not measured, such as another library's headings.

It reorders the proposals of a doubtful record, whose scores are then no probabilities. It never
makes a record accepted. To an accepted one it adds only the evidence, unless a hint doubts it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from indexing.agents.classification import EACH_SCHEME
from indexing.agents.results import DIGITS, leave_to_review
from indexing.agents.state import RecordState
from indexing.analysis.arrays import Array
from indexing.analysis.text import Text
from indexing.core.messages import message
from indexing.core.notations import is_assignable, normalise, with_main_class
from indexing.core.records import Record, Scheme
from indexing.core.results import ClassHint, Evidence, HeadingHint, Hints, Result, Subject
from indexing.model.model import Model, describe_class
from indexing.ranking.classes import LearnedClassifier, Proposal
from indexing.ranking.rankers import MOST_SELECTED, SELECTION_THRESHOLD
from indexing.ranking.schemes import SchemeClassifier
from indexing.searches.existing import MOST_KEYWORDS
from indexing.searches.lexical import match_names

UNCALIBRATED = message(
    "Evidence that training did not measure has changed the scores: they only rank."
)
ONLY_HINTS = message("All headings come from evidence that training did not measure.")

SOURCE = "existing"
GIVEN, KEYWORD, CAPTION, IN_CAPTION = 0.95, 0.5, 0.25, 0.075
"""Rules of thumb."""
CLASS_POWER, CLASS_FLOOR = 1.2, 0.3
"""For a model that has learned no existing indexing. Tuned for nDCG@5 on TIB-SID."""


def _moved(score: float, odds: float, weights: list[float]) -> float:
    """A score after its hints. Only the strongest counts in full, as others may have copied it."""
    score = score * odds / (score * odds + 1 - score)
    strongest, *others = sorted(weights, reverse=True) or [0]
    for weight in (strongest, *(other / 4 for other in others)):
        score += (1 - score) * weight
    return round(score, DIGITS)


class HintApplier:
    """Adds hinted headings and classes to a result, and moves the scores."""

    def __init__(self, model: Model, blocked: Array, selects_all: bool) -> None:
        self._model, self._blocked, self._selects_all = model, blocked, selects_all

    def apply(self, result: Result, state: RecordState, hints: Hints) -> Result:
        if hints == Hints():
            return result
        result = result.model_copy(deep=True)
        is_accepted, was_empty = result.decision == "accept", not result.subjects
        is_settled = is_accepted and not hints.doubts and not self._selects_all
        self._headings(result, state, hints, is_settled)
        self._classes(result, hints.classes, is_settled)
        if was_empty and result.subjects:
            result.reason = ONLY_HINTS
        if hints.doubts:
            leave_to_review(result, " ".join(hints.doubts))
        return result

    def _headings(self, result: Result, state: RecordState, hints: Hints, is_settled: bool) -> None:
        vocabulary, keywords = self._model.vocabulary, state.keyword.data
        known = dict(zip(keywords.candidates.tolist(), keywords.scores.tolist(), strict=True))
        subjects = {subject.id: subject for subject in result.subjects}
        weights: defaultdict[str, list[float]] = defaultdict(list)
        unselectable = set()
        rows = vocabulary.rows([hint.id for hint in hints.headings]).tolist()
        for hint, row in zip(hints.headings, rows, strict=True):
            if self._blocked[row] if row >= 0 else not hint.label:
                continue
            heading = vocabulary.ids[row] if row >= 0 else hint.id
            if heading not in subjects and not is_settled:
                names = hint.model_dump(include={"id", "label", "entity_type"})
                names |= vocabulary.as_subject(row) if row >= 0 else {}
                subjects[heading] = Subject(
                    **names, score=known.get(row, 0), selected=False, evidence=[]
                )
            if heading in subjects and hint.evidence not in subjects[heading].evidence:
                subjects[heading].evidence.append(hint.evidence)
                weights[heading].append(hint.weight)
            if row < 0 or not self._model.ranked[row]:
                unselectable.add(heading)
        result.subjects = [
            subject for subject in subjects.values() if subject.id not in hints.rejected
        ]
        if is_settled or not (moved := {*weights, *hints.odds, *hints.scores}):
            return
        for heading, subject in subjects.items():
            score = hints.scores.get(heading, subject.score)
            subject.score = _moved(score, hints.odds.get(heading, 1), weights[heading])
        ranked = sorted(result.subjects, key=lambda subject: -subject.score)
        result.subjects = ranked[: state.plan.strategy.max_keywords]
        self._select([s for s in result.subjects if s.id not in unselectable], moved)
        result.calibrated = False
        result.reflection_notes.append(UNCALIBRATED)

    def _select(self, subjects: list[Subject], moved: set[str]) -> None:
        """Decide anew on the headings that hints have moved. The ranker has chosen the others."""
        was_any = any(subject.selected for subject in subjects)
        for place, subject in enumerate(subjects):
            if subject.id in moved:
                subject.selected = subject.score >= SELECTION_THRESHOLD
            is_kept = (subject.selected and place < MOST_SELECTED) or (was_any and not place)
            subject.selected = self._selects_all or is_kept

    def _classes(self, result: Result, hints: list[ClassHint], is_settled: bool) -> None:
        grouped: defaultdict[tuple[Scheme, str], list[ClassHint]] = defaultdict(list)
        for hint in hints:
            for notation in normalise(hint.scheme, hint.notation):
                grouped[hint.scheme, notation] += [hint] * is_assignable(hint.scheme, notation)
        for (scheme, notation), its_hints in grouped.items():
            entries = result.classes.get(scheme, [])
            entry = next((entry for entry in entries if entry.notation == notation), None)
            if not its_hints or (is_settled and entry is None):
                continue
            if entry is None:
                entry = describe_class(self._model, scheme, Proposal(notation, 0, False, False))
                result.classes[scheme] = [*entries, entry]
            entry.evidence += [hint.evidence for hint in its_hints]
            odds = math.prod(hint.odds for hint in its_hints)
            # A selected class that the hints confirm keeps its probability.
            if not (is_settled or (entry.selected and odds >= 1)):
                entry.score = _moved(entry.score, odds, [hint.weight for hint in its_hints])
                entry.selected = entry.calibrated = False
        for scheme, entries in result.classes.items():
            entries.sort(key=lambda entry: (not entry.selected, -entry.score))
            del entries[EACH_SCHEME:]
            if (broader := result.broader_classes.get(scheme)) and entries[0].selected:
                broader.selected = False


def existing_hints(record: Record, state: RecordState, model: Model) -> Hints:
    has = Evidence(source=SOURCE, detail=message("the record has it already"))
    given = {
        scheme: {notation: 1.0 for text in written for notation in normalise(scheme, text)}
        for scheme, written in record.classes.items()
    }
    hints = Hints(
        headings=[
            HeadingHint(id=heading, weight=GIVEN, evidence=has)
            for heading in model.vocabulary.current(record.subjects)
        ],
        classes=[
            ClassHint(scheme=scheme, notation=notation, weight=GIVEN, evidence=has)
            for scheme, notations in record.classes.items()
            for notation in notations
        ],
    )
    if not model.ranker.uses_existing:
        hints.odds = odds_by_classes(state, given, model, CLASS_POWER)
    # A table's "Schlagwörter" may be words, and no ids.
    words = [
        subject for subject in record.subjects if subject[:1].isalpha() and "://" not in subject
    ]
    for keyword in [*record.keywords, *words][:MOST_KEYWORDS]:
        detail = message("the record's keyword “{keyword}”", keyword=keyword)
        hints.headings += _named(keyword, detail, model, is_keyword=True)
    for hint in hints.classes:
        captions = model.captions.get(hint.scheme)
        if captions and hint.scheme not in _learned(model):
            for notation in normalise(hint.scheme, hint.notation):
                detail = message("the caption of the record's class {notation}", notation=notation)
                hints.headings += _named(captions.caption(notation) or "", detail, model, False)
    return hints


def _learned(model: Model) -> dict[str, LearnedClassifier]:
    """The training's classifiers, which know the classes that go with each heading."""
    below = {
        s: c.earlier if isinstance(c, SchemeClassifier) else c for s, c in model.classifiers.items()
    }
    return {s: c for s, c in below.items() if isinstance(c, LearnedClassifier)}


def _named(words: str, detail: str, model: Model, is_keyword: bool) -> Iterator[HeadingHint]:
    """The headings that a class's caption names, or that a keyword is the very name of.

    The parts of keywords, and English words that look like German ones, lead astray.
    """
    text, vocabulary = Text.of(words), model.vocabulary
    match = match_names(text, vocabulary.names, 3, model.ranked)
    is_whole, exactness = match["words"] == len(text.content()), match["exactness"]
    counts = is_whole & (exactness == 2) if is_keyword else (exactness > 0) & ~match["nested"]
    for place in np.flatnonzero(counts):
        weight = KEYWORD if is_keyword else CAPTION if is_whole[place] else IN_CAPTION
        yield HeadingHint(
            id=vocabulary.ids[vocabulary.names.heading[match["name"][place]]],
            weight=weight * (0.3 if match["qualifier"][place] < 0 else 1),
            evidence=Evidence(source=SOURCE, detail=detail),
        )


def odds_by_classes(
    state: RecordState, classes: dict[Scheme, dict[str, float]], model: Model, power: float
) -> dict[str, float]:
    """Headings that go with these classes in the training records gain on the others.

    Each class comes with its probability. Those that are equally sure count as one set.
    """
    keywords, logs = state.keyword.data, []
    headings, scores = keywords.candidates[keywords.proposed], keywords.scores[keywords.proposed]
    for scheme, chances in classes.items():
        if any(chances.values()) and len(headings) and (classifier := _learned(model).get(scheme)):
            labels: dict[float, list[str]] = {}
            for notation, chance in chances.items():
                labels.setdefault(chance, []).extend(with_main_class(scheme, notation))
            agreements = [
                classifier.agreement(headings, notations) for notations in labels.values()
            ]
            shares = np.average(agreements, axis=0, weights=list(labels)) + CLASS_FLOOR
            if (known := ~np.isnan(shares)).any():
                usual = np.average(shares[known], weights=scores[known] + 1e-9)
                logs.append(np.where(known, np.log(shares / usual), 0))
    if not logs:
        return {}
    odds = np.exp(power * np.mean(logs, axis=0)).tolist()
    return {model.vocabulary.ids[row]: factor for row, factor in zip(headings, odds, strict=True)}
