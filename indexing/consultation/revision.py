"""A record's result with the model's opinion as one more signal."""

import numpy as np

from indexing.agents.case import Case
from indexing.agents.classification import ClassificationAgent
from indexing.agents.conclusion import compose
from indexing.agents.consultation import Consultation
from indexing.agents.keyword import KeywordAgent
from indexing.agents.validation import ValidationAgent
from indexing.consultation.weights import (
    BESIDE_EVIDENCE,
    BESIDE_PROBABILITIES,
    Weights,
    class_signals,
    heading_signals,
    setup_of,
)
from indexing.model.model import Model
from indexing.ranking.rankers import Ranking
from indexing.results import Evidence, Result
from indexing.settings import AgenticConfig

SOURCE = "llm"


class Reviser:
    def __init__(
        self,
        model: Model,
        config: AgenticConfig,
        agents: tuple[KeywordAgent, ClassificationAgent | None, ValidationAgent],
    ) -> None:
        self._model, self._by_spec = model, config.profile == "spec"
        self.keyword, self._classification, self._validation = agents
        weighing = model.weighing
        holds = weighing and weighing.setup == setup_of(config) and not self._by_spec
        self.learned = weighing if holds else None

    def revised(self, case: Case) -> Case:
        """The case as the agents see it now. Only a learned weight can change the decision."""
        state, revised = case.consultation, Case(case.position, dict(case.results))
        weights = self._weights(case)
        if weights.headings and state.opinion:
            self._reweigh_headings(revised, weights)
        if weights.classes and state.class_opinions and self._classification:
            assert case.classification
            scores = {
                scheme: class_signals(case, scheme).weighed(weights.classes).tolist()
                for scheme in case.classification.data.proposed
            }
            revised.results["classification"] = self._classification.rescored(
                case, scores, calibrated=bool(self.learned)
            )
        if revised.keyword is not case.keyword or revised.classification is not case.classification:
            [checked] = self._validation.execute([revised], [""])
            kept = {} if self.learned else {"data": case.validation.data}
            revised.results["validation"] = checked.model_copy(update=kept)
        return revised

    def _weights(self, case: Case) -> Weights:
        if self.learned:
            return self.learned
        if case.validation.data.accepted:  # it goes into the catalogue unseen
            return Weights()
        return BESIDE_PROBABILITIES if self._model.calibrated else BESIDE_EVIDENCE

    def _reweigh_headings(self, case: Case, weights: Weights) -> None:
        headings, signals = heading_signals(case)
        kept = np.ones(len(headings), bool)
        if self._by_spec:  # what the KeywordAgent has pruned stays out, unless the model chose it
            kept = signals.table[:, 0] > 0
            kept[case.keyword.data.proposed] = True
        ranking = Ranking.sorted(headings[kept], signals.weighed(weights.headings)[kept])
        case.results["keyword"] = self.keyword.rescored(case, ranking)
        found = case.search.data
        found = found.model_copy(update={"candidates": np.union1d(found.candidates, headings)})
        case.results["search"] = case.search.model_copy(update={"data": found})

    def revise(self, result: Result, case: Case) -> Result:
        revised = self.revised(case)
        if revised.validation is not case.validation:
            result = compose(revised, self._model)
            result.calibrated &= bool(self.learned) or revised.keyword is case.keyword
        result = result.model_copy(deep=True)
        self._explain(result, case.consultation)
        return result

    def _explain(self, result: Result, state: Consultation) -> None:
        subjects, ids = (
            {subject.id: subject for subject in result.subjects},
            self._model.vocabulary.ids,
        )
        if opinion := state.opinion:
            for choice in opinion.supported:
                if subject := subjects.get(ids[choice.heading]):
                    details = [f"{opinion.model}: {choice.reason} (“{choice.quote}”)"]
                    if not subject.evidence and choice.heading in state.suggested:
                        details.insert(0, f"found by a {state.suggested[choice.heading]}")
                    subject.evidence += [Evidence(source=SOURCE, detail=own) for own in details]
        for own in state.class_opinions:
            for scheme, notation in own.chosen:
                for entry in result.classes.get(scheme, []):
                    if entry.notation == notation:
                        entry.evidence = [Evidence(source=SOURCE, detail=f"chosen by {own.model}")]
