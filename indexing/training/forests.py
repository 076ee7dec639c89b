"""Fits the rankers of headings and classes on the trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from indexing.arrays import Array
from indexing.classes.learned import LearnedClassifier
from indexing.ranking.features import FIRST_SEARCHES, LATER_SEARCHES, candidates_of
from indexing.ranking.forest import Forest, table_of
from indexing.ranking.rankers import Ranking, shortlist
from indexing.records import Scheme
from indexing.training.rehearsal import Trial
from indexing.training.work import Work

FEWEST_OF_EACH = 100
"""Right and wrong candidates that a forest needs before its scores count as probabilities."""


class OneSided(Exception):
    """There are too few right or too few wrong candidates."""


class Shape(NamedTuple):
    trees: int
    leaves: int
    rate: float


FIRST, SECOND, CLASSES = Shape(160, 48, 0.1), Shape(120, 32, 0.06), Shape(70, 24, 0.13)


@dataclass
class Lesson:
    """One record's candidates, and which of them librarians gave."""

    row: int
    candidates: Array
    table: Array
    truth: Array
    start: Array | None = None

    def only(self, kept: Array) -> "Lesson":
        return Lesson(self.row, self.candidates[kept], self.table[kept], self.truth[kept])


@dataclass
class Ranked:
    first: Forest
    second: Forest
    rankings: tuple[list[Ranking], list[Ranking]]
    """After round one and round two, each by forests that have not seen that record."""


def fit_rankers(trials: Sequence[Trial], work: Work) -> Ranked:
    def describe(rows: range) -> list[Lesson]:
        return [_first_lesson(trials[row]) for row in rows]

    everything = [x for chunk in work.chunks("Describing", describe, len(trials)) for x in chunk]
    early = [
        np.isin(lesson.candidates, candidates_of(trial.case, FIRST_SEARCHES))
        for lesson, trial in zip(everything, trials, strict=True)
    ]
    lessons = [lesson.only(kept) for lesson, kept in zip(everything, early, strict=True)]
    first, logits = _cross_fit("Fitting the ranker", lessons, everything, FIRST, work)
    round_one = [
        Ranking.sorted(lesson.candidates, expit(own[kept]))
        for lesson, own, kept in zip(lessons, logits, early, strict=True)
    ]

    def look_again(rows: range) -> list[Lesson]:
        return [_second_lesson(trials[row], everything[row], logits[row]) for row in rows]

    lessons = [x for chunk in work.chunks("Describing", look_again, len(trials)) for x in chunk]
    everything.clear()
    second, corrections = _cross_fit("Fitting the second look", lessons, lessons, SECOND, work)
    round_two = [
        Ranking.sorted(lesson.candidates, expit(lesson.start + correction))
        for lesson, correction in zip(lessons, corrections, strict=True)
    ]
    return Ranked(first, second, (round_one, round_two))


def _lesson(trial: Trial, candidates: Array, table: Array, given: Array) -> Lesson:
    truth = (candidates[:, None] == given).any(axis=1)
    return Lesson(trial.row, candidates, table, truth)


def _first_lesson(trial: Trial) -> Lesson:
    candidates = candidates_of(trial.case, FIRST_SEARCHES + LATER_SEARCHES)
    table = table_of(trial.features.first(trial.case, candidates), len(candidates))
    return _lesson(trial, candidates, table, trial.headings)


def _second_lesson(trial: Trial, first: Lesson, logits: Array) -> Lesson:
    kept = shortlist(trial.case, first.candidates, logits)
    lesson = first.only(kept)
    more = trial.features.second(trial.case, lesson.candidates, logits[kept])
    lesson.table, lesson.start = np.hstack([lesson.table, table_of(more, len(kept))]), logits[kept]
    return lesson


def fit_classes(
    scheme: Scheme, trials: Sequence[Trial], rankings: Sequence[Ranking], work: Work
) -> Forest:
    classed = [pair for pair in zip(trials, rankings, strict=True) if len(pair[0].classes[scheme])]

    def describe(rows: range) -> list[Lesson]:
        lessons = []
        for model, group in groupby(classed[rows.start : rows.stop], lambda pair: pair[0].model):
            own, ranked = zip(*group, strict=True)
            classifier = model.classifiers[scheme]
            assert isinstance(classifier, LearnedClassifier)
            pool = classifier.describe([trial.case for trial in own], ranked)
            tables = pool.split(table_of(pool.columns, len(pool.classes)))
            lessons += [
                _lesson(trial, classes, table, trial.classes[scheme])
                for trial, classes, table in zip(own, pool.split(pool.classes), tables, strict=True)
            ]
        return lessons

    chunks = work.chunks(f"Learning {scheme.upper()}", describe, len(classed), 500)
    return fit_forest([lesson for chunk in chunks for lesson in chunk], CLASSES)


def _cross_fit(
    step: str, lessons: Sequence[Lesson], scored: Sequence[Lesson], shape: Shape, work: Work
) -> tuple[Forest, list[Array]]:
    """A forest of all lessons, and for each of `scored` the logits of one that has not seen it."""
    halves = [[lesson for lesson in lessons if lesson.row % 2 != half] for half in (0, 1)]
    samples = [lessons, *halves]
    whole, *others = work.map(step, lambda number: fit_forest(samples[number], shape), range(3))

    def score(rows: range) -> list[Array]:
        return [others[scored[row].row % 2].logits([scored[row].table])[0] for row in rows]

    return whole, [x for chunk in work.chunks("Checking", score, len(scored)) for x in chunk]


def fit_forest(lessons: Sequence[Lesson], shape: Shape) -> Forest:
    import lightgbm

    truth = np.concatenate([np.zeros(0, bool), *(lesson.truth for lesson in lessons)])
    if min(truth.sum(), (~truth).sum()) < FEWEST_OF_EACH:
        raise OneSided
    starts = [lesson.start for lesson in lessons if lesson.start is not None]
    parameters = {
        "objective": "binary",
        "learning_rate": shape.rate,
        # Few records support only a small forest; a large one would be overconfident.
        "num_leaves": int(np.clip(np.sqrt(truth.sum()) / 4, 4, shape.leaves)),
        "min_data_in_leaf": 50,
        "lambda_l2": 20,
        "feature_fraction": 0.5,
        "max_bin": 127,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,  # its threads stall each other on a busy machine
        "verbosity": -1,
    }
    table = np.concatenate([lesson.table for lesson in lessons])
    data = lightgbm.Dataset(table, truth, init_score=np.concatenate(starts) if starts else None)
    trees = int(np.clip(np.sqrt(truth.sum()) * 1.5, 40, shape.trees))
    return Forest(lightgbm.train(parameters, data, trees).model_to_string())
