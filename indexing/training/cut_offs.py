"""Finds, on the trials, how sure the ranker must be for a record to be accepted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from indexing.arrays import Array
from indexing.ranking.features import familiarity
from indexing.ranking.judge import Judge, Kind, Limits, Outlook
from indexing.ranking.rankers import WORTH_NAMING, WORTH_WRITING, Ranking, select_likely
from indexing.training.rehearsal import Trial

WANTED_RECALL = 0.6
FEWEST_ACCEPTED = 50
FEWEST_UNSEEN = 30
MARGIN = 1.65
"""Standard errors by which a measured share must exceed its aim: 95% confidence, one-sided."""
UNFAMILIAR = 0.05
NEVER = 2.0
_PRECISIONS = np.arange(0.4, 1, 0.005)
_RECALLS = np.arange(0.35, 0.75, 0.025)


class _Round(NamedTuple):
    """A row for each trial."""

    precision: Array
    recall: Array
    right: Array
    selected: Array


def find_unseen_from(trials: Sequence[Trial], rankings: Sequence[Ranking]) -> float:
    """The score from which headings that training never saw proved worth writing."""
    pairs = [
        (score, heading in trial.headings)
        for trial, (headings, scores) in zip(trials, rankings, strict=True)
        for heading, score in zip(headings[:10].tolist(), scores[:10].tolist(), strict=True)
        if score >= WORTH_NAMING and not trial.features.frequency[heading]
    ]
    scores, right = np.array(pairs).reshape(-1, 2).T
    for least in np.arange(WORTH_WRITING, 1, 0.02):
        own = right[scores >= least]
        if len(own) < FEWEST_UNSEEN:
            break
        as_promised = own.mean() >= scores[scores >= least].mean() - 0.05
        if as_promised and _lower_bound(own, np.ones(len(own))) >= WORTH_WRITING:
            return round(float(least), 2)
    return NEVER


def fit_judge(
    trials: Sequence[Trial], rankings: Sequence[Sequence[Ranking]], unseen_from: float
) -> Judge:
    has_abstract = np.array([trial.case.plan.text.has_abstract for trial in trials])
    familiar = np.array([familiarity(trial.case) for trial in trials])
    given = np.array([len(trial.headings) for trial in trials])
    rounds = [_measure(trials, own, unseen_from) for own in rankings]
    kinds: dict[Kind, Array] = {"abstract": has_abstract, "title": ~has_abstract}
    limits = {}
    for kind, rows in kinds.items():
        least = float(np.quantile(familiar[rows], UNFAMILIAR)) if rows.any() else 0.0
        eligible = rows & (familiar >= least)
        own = [_Round(*(column[eligible] for column in measured)) for measured in rounds]
        limits[kind] = Limits(
            records=int(rows.sum()),
            familiarity=least,
            cut_offs={
                "linear": _cut_offs(own[:1], given[eligible]),
                "agentic": _cut_offs(own, given[eligible]),
            },
        )
    return Judge(limits=limits)


def _measure(trials: Sequence[Trial], rankings: Sequence[Ranking], unseen_from: float) -> _Round:
    rows = []
    for trial, (headings, scores) in zip(trials, rankings, strict=True):
        selected = select_likely(scores, trial.features.frequency[headings] == 0, unseen_from)
        right = sum(heading in trial.headings for heading in headings[selected])
        rows.append((*Outlook.of(scores, selected), right, len(selected)))
    return _Round(*np.array(rows).T)


def _cut_offs(rounds: Sequence[_Round], given: Array) -> dict[int, Outlook]:
    """For each precision, the pair of cut-offs that accepts the most records and keeps it."""
    options = []
    for precision in _PRECISIONS:
        for recall in _RECALLS:
            right, selected = np.zeros(len(given)), np.zeros(len(given))
            for own in reversed(rounds):  # the first round that accepts a record has the say
                sure = (own.precision >= precision) & (own.recall >= recall)
                right[sure], selected[sure] = own.right[sure], own.selected[sure]
            accepted = selected > 0
            if accepted.sum() >= FEWEST_ACCEPTED:
                right, selected = right[accepted], selected[accepted]
                if _lower_bound(right, given[accepted]) >= WANTED_RECALL:
                    outlook = Outlook(round(float(precision), 3), round(float(recall), 3))
                    options.append((int(accepted.sum()), _lower_bound(right, selected), outlook))
    return {
        percent: max(kept)[2]
        for percent in range(50, 100)
        if (kept := [option for option in options if option[1] >= percent / 100])
    }


def _lower_bound(parts: Array, wholes: Array) -> float:
    """Of the ratio of two sums over records. One added miss keeps a clean sheet from being sure."""
    parts, wholes = np.append(parts, 0), np.append(wholes, 1)
    ratio = parts.sum() / wholes.sum()
    return float(ratio - MARGIN * np.sqrt(((parts - ratio * wholes) ** 2).sum()) / wholes.sum())
