"""How much the model's opinion moves a score: it is added to the score's logit."""

import hashlib
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, logit

from indexing.agents.case import Case
from indexing.arrays import Array
from indexing.records import Scheme
from indexing.settings import AgenticConfig

UNRANKED = 0.02
"""The score of a heading that only the model's terms have led to."""
HEADING_SIGNALS = ("chosen", "place", "passed", "named", "unranked")
CLASS_SIGNALS = ("chosen", "passed")


class Weights(BaseModel):
    """One for each signal. Without any, the opinion only explains."""

    headings: dict[str, float] = {}
    classes: dict[str, float] = {}


class Weighing(Weights):
    """Weights that were learned, and what they hold for."""

    setup: str
    records: int


# Until weights are learned: a nudge beside probabilities, and more beside a rule of thumb.
BESIDE_PROBABILITIES = Weights(headings={"chosen": 0.3, "place": 0.3}, classes={"chosen": 0.3})
BESIDE_EVIDENCE = Weights(
    headings={"chosen": 1.5, "place": 0.5, "passed": -0.5, "unranked": 2.0},
    classes={"chosen": 1.5, "passed": -0.5},
)


def setup_of(config: AgenticConfig) -> str:
    """What an opinion's worth depends on."""
    types = (config.scientific_model, config.fiction_model, config.general_model)
    models = config.llm_model or (*types, config.strong_model)
    setup = (models, config.llm_think, config.llm_abstract_bytes, config.prompts)
    return hashlib.sha256(repr(setup).encode()).hexdigest()[:12]


class Signals(NamedTuple):
    """A record's candidates: their scores without the model, and what it has said of each."""

    names: tuple[str, ...]
    scores: Array
    table: Array

    @property
    def logits(self) -> Array:
        return np.asarray(logit(self.scores.astype(float).clip(1e-5, 1 - 1e-5)))

    @property
    def unranked(self) -> Array:
        columns = [name == "unranked" for name in self.names]
        return np.asarray(self.table[:, columns].any(axis=1))

    def weighed(self, weights: dict[str, float]) -> Array:
        shifts = self.table @ np.array([weights.get(name, 0.0) for name in self.names])
        return np.where(shifts, expit(self.logits + shifts), self.scores)


def heading_signals(case: Case) -> tuple[Array, Signals]:
    """Only a choice whose quotation is in the record counts."""
    state, keywords = case.consultation, case.keyword.data
    opinion = state.opinion
    places = {own.heading: n for n, own in enumerate(opinion.supported, 1)} if opinion else {}
    passed = set(opinion.shown) - {own.heading for own in opinion.chosen} if opinion else set()
    ranked = keywords.candidates.tolist()
    unranked = [heading for heading in places if heading not in ranked]
    table = [
        (h in places, 1 / places.get(h, np.inf), h in passed, h in state.named, h in unranked)
        for h in ranked + unranked
    ]
    scores = np.r_[keywords.scores, [UNRANKED] * len(unranked)]
    signals = Signals(HEADING_SIGNALS, scores, np.array(table).reshape(-1, len(HEADING_SIGNALS)))
    return np.array(ranked + unranked, np.int32), signals


def class_signals(case: Case, scheme: Scheme) -> Signals:
    assert case.classification
    opinions, entries = case.consultation.class_opinions, case.classification.data.proposed[scheme]
    chosen = {notation for own in opinions for s, notation in own.chosen if s == scheme}
    passed = {notation for own in opinions for s, notation in own.shown if s == scheme} - chosen
    table = np.array([(e.notation in chosen, e.notation in passed) for e in entries], float)
    return Signals(CLASS_SIGNALS, np.array([entry.score for entry in entries]), table)
