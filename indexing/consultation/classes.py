"""The ClassificationAgent lets the model choose among notations, a few at a time."""

from indexing.agents.case import Case
from indexing.agents.consultation import ClassOpinion
from indexing.consultation.asking import NAME_BYTES, Asker
from indexing.llm.prompts import clipped
from indexing.llm.questions import Answers
from indexing.llm.replies import fields, one_of, several
from indexing.model.model import Model
from indexing.records import Scheme

AT_ONCE = 10
MOST_CHOSEN = 4
HEADINGS = 3
SETTLED, HOPELESS = 0.7, 0.05
"""A calibrated class above the first, or below the second, is not worth a question."""


class ClassAdviser:
    def __init__(self, model: Model, asker: Asker) -> None:
        self._labels, self._asker = model.vocabulary.labels, asker
        self._captions = model.captions

    def unasked(self, case: Case) -> dict[tuple[Scheme, str], str]:
        """The candidates that the model has not seen yet, with their captions."""
        if not case.classification:
            return {}
        seen = {entry for own in case.consultation.class_opinions for entry in own.shown}
        return {
            (scheme, entry.notation): self._caption(scheme, entry.notation)
            for scheme, own in case.classification.data.proposed.items()
            if not own[0].calibrated or own[0].score < SETTLED
            for entry in own
            if (not entry.calibrated or entry.score >= HOPELESS)
            and (scheme, entry.notation) not in seen
        }

    def _caption(self, scheme: Scheme, notation: str) -> str:
        captions = self._captions.get(scheme)
        return (captions.caption(notation) if captions else None) or ""

    def choose(self, case: Case, llm: Answers) -> None:
        """Ask about the next set of candidates."""
        state, unasked = case.consultation, self.unasked(case)
        names = {f"{scheme.upper()} {notation}": (scheme, notation) for scheme, notation in unasked}
        lines = [
            clipped(f"{name}: {unasked[own]}".removesuffix(": "), NAME_BYTES)
            for name, own in names.items()
        ][:AT_ONCE]
        lines = lines[: self._asker.fitting("classes", lines)]
        if not (shown := list(names)[: len(lines)]):
            return
        headings = case.keyword.data.candidates[:HEADINGS].tolist()
        reply = self._asker.ask(
            llm,
            case,
            "classes",
            fields(classes=several(one_of(shown), MOST_CHOSEN)),
            candidates="\n".join(lines),
            headings="; ".join(self._labels[heading] for heading in headings),
        )
        opinion = ClassOpinion(
            model=state.model,
            shown=[names[name] for name in shown],
            chosen=[names[name] for name in reply["classes"]],
        )
        state.class_opinions.append(opinion)
