"""Headings, periods, forms and classes as the rows of the desk and of a tried text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from indexing.core.headings import CHAIN_ORDER, TOPIC
from indexing.core.identifiers import gnd_address
from indexing.core.records import Record, Scheme
from indexing.core.results import Class, Form, Period, Result, Subject
from indexing.core.reviews import Review
from indexing.facets.forms import LABELS
from indexing.vocabulary.headings import Vocabulary

KEYS, LIKELY_CLASS, MOST_OWN = 9, 0.2, 30
Field = Literal["subject", "period", "form", "notation"]
Proposal = Subject | Period | Class


@dataclass
class Row:
    """Something that a reviewer can tick."""

    field: Field
    value: str
    """What the form sends: an id, a period's label, or a scheme and a notation with a colon."""
    label: str
    kind: str
    """A key of `CHAIN_ORDER`, or a class's scheme."""
    detail: str = ""
    """What tells namesakes apart, or a class's caption."""
    broader: Sequence[str] = ()
    definition: str = ""
    proposal: Proposal | None = None
    """None for what the model has not proposed."""
    is_calibrated: bool = False
    is_ticked: bool = True
    key: int = 0
    """The digit that ticks it, if any."""
    is_sent: bool = True
    """False for what a record has of its own, if a review could not hold it."""

    @property
    def name(self) -> tuple[Field, str]:
        """What it is known by. A form and a topic may have one id."""
        return self.field, self.value

    @property
    def rank(self) -> int:
        """Where it stands in a chain."""
        return CHAIN_ORDER.get(self.kind, len(CHAIN_ORDER))

    @property
    def address(self) -> str:
        return gnd_address(self.value)


def heading_row(vocabulary: Vocabulary, row: int) -> Row:
    label, kind = vocabulary.labels[row], vocabulary.entity_type(row)
    details = [vocabulary.dates(row), *vocabulary.occupations(row)[:3]]
    return Row(
        "subject",
        vocabulary.ids[row],
        label,
        kind if kind in CHAIN_ORDER else TOPIC,
        ", ".join(detail for detail in details if detail not in label),
        [vocabulary.labels[other] for other in vocabulary.broader[row][:3]],
        vocabulary.definitions[row],
    )


def period_row(label: str) -> Row:
    return Row("period", label, label, "time")


def form_row(id_: str, label: str) -> Row:
    return Row("form", id_, label, "form")


def class_row(scheme: Scheme, entry: Class) -> Row:
    value, caption = f"{scheme}:{entry.notation}", entry.caption or ""
    return Row("notation", value, entry.notation, scheme, caption, (), " › ".join(entry.under))


def _row_of(entry: Subject | Period, vocabulary: Vocabulary) -> Row:
    if isinstance(entry, Form):
        return form_row(entry.id, entry.label)
    if isinstance(entry, Period):
        return period_row(entry.label)
    if (row := vocabulary.rows([entry.id])[0]) >= 0:
        return replace(heading_row(vocabulary, row), value=entry.id)
    kind = entry.entity_type if entry.entity_type in CHAIN_ORDER else TOPIC
    return Row("subject", entry.id, entry.label, kind, entry.dates)


def _rows(source: Result | Review, vocabulary: Vocabulary) -> Iterator[tuple[Row, Proposal]]:
    entries: list[Subject | Period] = [*source.subjects, *source.periods, *source.forms]
    yield from ((_row_of(entry, vocabulary), entry) for entry in entries)
    for scheme, classes in source.classes.items():
        for entry in classes:
            is_likely = entry.calibrated and entry.score >= LIKELY_CLASS
            if entry.selected or is_likely or entry is classes[0]:
                yield class_row(scheme, entry), entry


def proposed_rows(result: Result, vocabulary: Vocabulary) -> list[Row]:
    """The result's proposals: the selected ones first, and then by score."""
    pairs = sorted(_rows(result, vocabulary), key=lambda p: (not p[1].selected, -p[1].score))
    return [
        replace(
            row,
            proposal=entry,
            is_ticked=entry.selected,
            is_calibrated=(result if isinstance(entry, Subject) else entry).calibrated,
        )
        for row, entry in pairs
    ]


def by_kind(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The headings, periods and forms under each kind, in the order of a chain."""
    groups: dict[str, list[Row]] = {kind: [] for kind in CHAIN_ORDER}
    for row in rows:
        if row.field != "notation":
            groups[row.kind].append(row)
    return groups


class DeskRows:
    """A record's rows and chains, as proposed or as a review has left them."""

    def __init__(
        self, record: Record, result: Result, review: Review | None, vocabulary: Vocabulary
    ) -> None:
        proposed = {row.name: row for row in proposed_rows(result, vocabulary)}
        self.own = [proposed.pop(row.name, row) for row in _own_rows(record, vocabulary)]
        """What the record has already."""
        self.open = list(proposed.values())
        keyed = [row for row in self.open if row.field != "notation"][:KEYS]
        for key, row in enumerate((row for rows in by_kind(keyed).values() for row in rows), 1):
            row.key = key
        self.chains = [] if record.chains else result.proposed_chains or [[]]
        self.own_chains = [
            [member.label or _label(member.id, vocabulary) for member in chain]
            for chain in record.chains
        ]
        if review:
            self._choose(review, result, vocabulary)

    def _choose(self, review: Review, result: Result, vocabulary: Vocabulary) -> None:
        chosen = {row.name: row for row, _ in _rows(review, vocabulary)}
        for row in self.open:
            if review.checked.whole or row.field in ("subject", "notation"):
                row.is_ticked = chosen.pop(row.name, None) is not None
        own = {row.name for row in self.own}
        self.open += [row for name, row in chosen.items() if name not in own]
        self.chains = review.applied_to(result).proposed_chains


def _label(id_: str, vocabulary: Vocabulary) -> str:
    row = vocabulary.rows([id_])[0]
    return vocabulary.labels[row] if row >= 0 else LABELS.get(id_, id_)


def _own_rows(record: Record, vocabulary: Vocabulary) -> Iterator[Row]:
    ids = vocabulary.current(record.subjects)[:MOST_OWN]
    for id_, row in zip(ids, vocabulary.rows(ids).tolist(), strict=True):
        unknown = Row("subject", id_, id_, TOPIC, is_sent=False)
        yield heading_row(vocabulary, row) if row >= 0 else unknown
    others = [
        *map(period_row, record.periods),
        *(form_row(id_, _label(id_, vocabulary)) for id_ in record.forms or []),
        *(Row("notation", f"{s}:{n}", n, s) for s in record.classes for n in record.classes[s]),
    ]
    yield from (replace(row, is_sent=False) for row in others)
