"""A result as the pages show it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from indexing.model.model import Model
from indexing.results import Subject

SHOWN_TEXT = 20_000


class Proposal(NamedTuple):
    subject: Subject
    definition: str
    broader: list[str]


def proposals(subjects: Sequence[Subject], model: Model) -> list[Proposal]:
    """The selected ones first."""
    ordered, vocabulary = sorted(subjects, key=lambda own: not own.selected), model.vocabulary
    rows = vocabulary.rows([subject.id for subject in ordered]).tolist()
    return [
        Proposal(
            subject,
            vocabulary.definitions[row],
            [vocabulary.labels[n] for n in vocabulary.broader[row][:3]],
        )
        if row >= 0
        else Proposal(subject, "", [])
        for subject, row in zip(ordered, rows, strict=True)
    ]


def marked(text: str, subjects: Sequence[Subject]) -> Iterator[tuple[str, list[Subject]]]:
    """A text in pieces, each with the headings whose evidence quotes it."""
    quoting: dict[tuple[str, ...], list[Subject]] = {}
    for subject in subjects:
        for evidence in subject.evidence:
            quoted = re.search("“(.+?)”", evidence.detail)
            if quoted and evidence.source != "existing" and (words := _words(quoted[1])):
                quoting.setdefault(words, []).append(subject)
    phrases = (
        r"[\W_]+".join(map(re.escape, own)) for own in sorted(quoting, key=len, reverse=True)
    )
    pattern = rf"(?<![^\W_])({'|'.join(phrases) or '(?!)'})(?![^\W_])"
    for place, piece in enumerate(re.split(pattern, text[:SHOWN_TEXT], flags=re.IGNORECASE)):
        yield piece, quoting.get(_words(piece), []) if place % 2 else []


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.lower()))
