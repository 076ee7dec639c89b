"""Learns what a language model's opinion is worth, on records that the ranker has not seen."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from indexing.agents.results import compose
from indexing.agents.revision import Reviser, Signals, class_signals, heading_signals, setup_of
from indexing.agents.state import RecordState
from indexing.analysis.arrays import Array, best
from indexing.core.config import AgenticConfig
from indexing.core.notations import ancestors, normalise
from indexing.core.records import Record
from indexing.evaluation.figures import Comparison, Estimate
from indexing.model.model import LlmWeights, Model
from indexing.model.store import ModelStore

FEWEST = 30
FOLDS = 5
MARGIN = 2.0
"""Standard errors by which an opinion must improve the probabilities to get any weight."""
FEWEST_ACCEPTED = 20
"""Records that it must get accepted, to show their precision."""
_GAINS = 1 / np.log2(np.arange(5) + 2)


class Sample(NamedTuple):
    """The signals for one record's candidates, and which of them librarians gave."""

    signals: Signals
    truth: Array


class Weighing(NamedTuple):
    """The weights, and each record's headings without them and with those of the other folds."""

    weights: LlmWeights
    before: list[Comparison]
    after: list[Comparison]

    @property
    def newly_accepted(self) -> list[Comparison]:
        pairs = zip(self.before, self.after, strict=True)
        return [after for before, after in pairs if after.accepted and not before.accepted]


def fit_llm_weights(
    consulted: Sequence[tuple[Record, RecordState]],
    model: Model,
    config: AgenticConfig,
    reviser: Reviser,
) -> Weighing:
    """Fit the weights for headings and classes to records that the language model saw."""
    judged = [pair for pair in consulted if pair[1].consultation.has_judged_headings]
    headings = [_heading_sample(record, state, model) for record, state in judged]
    classes = [sample for pair in consulted for sample in _class_samples(*pair)]
    weights = LlmWeights(
        setup=setup_of(config),
        records=len(consulted),
        headings=proven_weights(headings),
        classes=proven_weights(classes),
    )
    weighing, target = Weighing(weights, [], []), config.target_precision
    for (record, state), of_others in zip(judged, _of_other_folds(headings), strict=False):
        tried = LlmWeights(setup="", records=0, headings=of_others, precision=target)
        revised = reviser.with_weights(tried).revised(state)
        weighing.before.append(Comparison.of(record, compose(state, model)))
        weighing.after.append(Comparison.of(record, compose(revised, model)))
    if weights.headings and keeps_precision(weighing.newly_accepted, target):
        weights.precision = target
    return weighing


def keeps_precision(accepted: Sequence[Comparison], target: float) -> bool:
    """Whether these records' selected headings reach it, by a standard error."""
    surpluses = [comparison.right - target * len(comparison.selected) for comparison in accepted]
    return len(accepted) >= FEWEST_ACCEPTED and Estimate.of(surpluses).is_above_zero(errors=1)


def save_llm_weights(store: ModelStore, llm_weights: LlmWeights, training: str) -> str:
    """Publish the weights, unless another training has replaced `training` meanwhile."""
    part = store.add(
        "llm", lambda folder: folder.put_text("weights.json", llm_weights.model_dump_json())
    )
    # Weights belong to the ranker that they were learned beside.
    return store.publish(lambda now: now | {"llm": part} if now["training"] == training else now)


def _heading_sample(record: Record, state: RecordState, model: Model) -> Sample:
    candidates, signals = heading_signals(state)
    return Sample(signals, np.isin(candidates, model.vocabulary.ids.rows(record.subjects)))


def _class_samples(record: Record, state: RecordState) -> Iterator[Sample]:
    for scheme, entries in (
        state.classification.data.proposed.items() if state.classification else ()
    ):
        signals = class_signals(state, scheme)
        if record.classes.get(scheme) and entries[0].calibrated and signals.table.any():
            given = {n for written in record.classes[scheme] for n in normalise(scheme, written)}
            given |= {broader for notation in given for broader in ancestors(scheme, notation)}
            yield Sample(signals, np.array([entry.notation in given for entry in entries]))


def proven_weights(samples: Sequence[Sample]) -> dict[str, float]:
    """Weights, if in cross-validation they clearly raise likelihood and do not lower nDCG."""
    if len(samples) < FEWEST:
        return {}
    likelihood_gains, ndcg_gains = zip(
        *map(_change, samples, _of_other_folds(samples)), strict=True
    )
    is_clear = Estimate.of(likelihood_gains).is_above_zero(MARGIN)
    return _fit(samples) if is_clear and sum(ndcg_gains) >= 0 else {}


def _of_other_folds(samples: Sequence[Sample]) -> list[dict[str, float]]:
    """For each sample, weights that were fitted without it, if the samples are enough."""
    if len(samples) < FEWEST:
        return []
    folds = [
        _fit([sample for place, sample in enumerate(samples) if place % FOLDS != fold])
        for fold in range(FOLDS)
    ]
    return [folds[place % FOLDS] for place in range(len(samples))]


def _fit(samples: Sequence[Sample]) -> dict[str, float]:
    """A logistic regression that starts from the ranker's logits, with a standard normal prior."""
    table = np.concatenate([sample.signals.table for sample in samples])
    start = np.concatenate([sample.signals.logits for sample in samples])
    truth = np.concatenate([sample.truth for sample in samples])

    def loss(weights: Array) -> tuple[float, Array]:
        logits = start + table @ weights
        value = (np.logaddexp(0, logits) - truth * logits).sum() + weights @ weights / 2
        return value, table.T @ (expit(logits) - truth) + weights

    weights = minimize(loss, np.zeros(table.shape[1]), jac=True).x.round(3).tolist()
    return dict(zip(samples[0].signals.names, weights, strict=True))


def _change(sample: Sample, weights: dict[str, float]) -> tuple[float, float]:
    """The gains in log-likelihood and in nDCG@5 over the ranker alone."""
    signals, truth = sample
    ranked = ~signals.unranked  # the others have no score of the ranker's to improve on
    before, after = signals.scores * ranked, signals.weighed(weights)

    def likelihood(scores: Array) -> float:
        return float(np.log(np.where(truth, scores, 1 - scores).clip(1e-5)[ranked]).sum())

    def ndcg(scores: Array) -> float:
        right = truth[best(scores, len(_GAINS), floor=1e-9)]
        return float(right @ _GAINS[: len(right)] / _GAINS[: max(truth.sum(), 1)].sum())

    return likelihood(after) - likelihood(before), ndcg(after) - ndcg(before)
