"""A person's decision on a record's headings and classes."""

import datetime as dt
import re
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, Field

from indexing.errors import InputError
from indexing.formats.rows import clean
from indexing.records import Record, Scheme
from indexing.results import Checked, Class, Evidence, Result, Subject
from indexing.vocabulary.notations import is_assignable, normalise

if TYPE_CHECKING:
    from indexing.model.model import Model

Short = Annotated[str, Field(max_length=200)]
Chain = Annotated[list[Short], Field(max_length=10)]
"""MARC 689 has one digit for the place in a chain, and one for the chain."""


class Choice(BaseModel):
    """What the record is to have."""

    subjects: Annotated[list[Short], Field(max_length=50)]
    classes: dict[Scheme, Annotated[list[Short], Field(max_length=20)]] = {}
    chains: Annotated[list[Chain], Field(max_length=10)] = []

    def without_wrong_notations(self) -> "Choice":
        classes = {s: [n for n in own if _notations(s, n)] for s, own in self.classes.items()}
        return self.model_copy(update={"classes": classes})


class Review(BaseModel):
    """It has labels and captions too, so that no later vocabulary is needed to export it."""

    checked: Checked
    subjects: list[Subject]
    classes: dict[Scheme, list[Class]]
    proposed: list[str]
    """The headings that the model had selected."""

    @property
    def choice(self) -> Choice:
        return Choice(
            subjects=[subject.id for subject in self.subjects],
            classes={s: [entry.notation for entry in own] for s, own in self.classes.items()},
            chains=self.checked.chains,
        )

    @property
    def confirmed(self) -> int:
        return sum(subject.id in self.proposed for subject in self.subjects)

    def as_example(self, record: Record) -> Record:
        choice = self.choice
        return record.model_copy(update={"subjects": choice.subjects, "classes": choice.classes})

    def applied_to(self, result: Result) -> Result:
        """The proposals stay, with the person's choice as what is selected."""
        result = result.model_copy(deep=True, update={"checked": self.checked, "error": None})
        result.decision, result.reason = "accept", f"Checked by {self.checked.by}."
        chosen = {subject.id: subject for subject in self.subjects}
        for subject in result.subjects:
            subject.selected = chosen.pop(subject.id, None) is not None
        result.subjects[:0] = chosen.values()
        result.broader_classes = {}
        for scheme in dict.fromkeys([*result.classes, *self.classes]):
            added = {entry.notation: entry for entry in self.classes.get(scheme, [])}
            for entry in (entries := result.classes.setdefault(scheme, [])):
                entry.selected = added.pop(entry.notation, None) is not None
            entries[:0] = added.values()
        return result


def make_review(choice: Choice, reviewer: str, result: Result | None, model: "Model") -> Review:
    """Every heading must be in the vocabulary or among the proposals."""
    from indexing.agents.case import Proposal  # the ledger opens without the agents
    from indexing.agents.conclusion import described

    proposals = {subject.id: subject for subject in result.subjects} if result else {}
    by_hand = [Evidence(source="review", detail=f"chosen by {reviewer}")]
    ids = list(
        dict.fromkeys([*choice.subjects, *(own for chain in choice.chains for own in chain)])
    )
    subjects, vocabulary = {}, model.vocabulary
    for own, row in zip(ids, vocabulary.rows(ids).tolist(), strict=True):
        if known := proposals.get(own):
            names = {"id": own, "label": known.label, "entity_type": known.entity_type}
        elif row >= 0:
            names = {"id": vocabulary.ids[row], "label": vocabulary.labels[row]}
            names["entity_type"] = vocabulary.entity_type(row)
        else:
            raise InputError(f"The vocabulary has no heading '{own}'. Choose another.")
        subjects[own] = Subject(**names, score=1, selected=True, evidence=by_hand)
    chains = [
        list(dict.fromkeys(subjects[own].id for own in chain)) for chain in choice.chains if chain
    ]
    return Review(
        checked=Checked(
            by=reviewer, at=dt.datetime.now(dt.UTC).replace(microsecond=0), chains=chains
        ),
        subjects=list({subject.id: subject for subject in subjects.values()}.values()),
        classes={
            scheme: [
                described(model, scheme, Proposal(own, 1, True, False))
                for own in _valid(scheme, written)
            ]
            for scheme, written in choice.classes.items()
            if written
        },
        proposed=[own for own, subject in proposals.items() if subject.selected],
    )


def _valid(scheme: Scheme, written: list[str]) -> list[str]:
    notations = []
    for text in written:
        if not (own := _notations(scheme, text)):
            raise InputError(f"'{text}' is no {scheme.upper()} notation. Correct it.")
        notations += own
    return list(dict.fromkeys(notations))


def _notations(scheme: Scheme, text: str) -> list[str]:
    text = clean(text)
    own = [n for n in normalise(scheme, text) if is_assignable(scheme, n)]
    if own and scheme == "dk":  # a compound notation stays whole
        return [re.sub("^(DK|UDC|UDK)[: ]*", "", text)]
    return own
