"""The vocabulary of subject headings. Everywhere else a heading is its row here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from indexing.arrays import Array, Ragged, Shelf, find
from indexing.vocabulary.names import Kind, Names, write_names

TOPIC = "topic"


@dataclass
class Heading:
    id: str
    label: str
    variants: list[str] = field(default_factory=list)
    label_en: str = ""
    broader: list[str] = field(default_factory=list)
    related: list[str] = field(default_factory=list)
    definition: str = ""
    ddc: list[str] = field(default_factory=list)
    entity_type: str = TOPIC


class Ids:
    """Sorted strings of one width, so that many can be looked up at once."""

    def __init__(self, array: Array) -> None:
        self.array = array

    @classmethod
    def of(cls, ids: Iterable[str]) -> "Ids":
        return cls(np.array(sorted(name.encode() for name in ids), dtype=bytes))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, row: int) -> str:
        return str(self.array[row], "utf-8")

    def rows(self, ids: Sequence[str]) -> Array:
        """The row of each id, or -1."""
        width = self.array.dtype.itemsize
        # An id that is too long must not match by its beginning.
        encoded = [name if len(name := id_.encode()) <= width else b"\xff" for id_ in ids]
        return find(self.array, np.array(encoded, self.array.dtype))


class Vocabulary:
    def __init__(self, shelf: Shelf) -> None:
        self.ids = Ids(shelf["ids"])
        self.labels = shelf.strings("labels")
        self.ddc = shelf.strings("ddc")
        self.entity_types = shelf["entity_types"]
        self.broader = shelf.ragged("broader")
        self.related = shelf.ragged("related")
        self.names = Names(shelf / "names")

    def __len__(self) -> int:
        return len(self.ids)


def write_vocabulary(headings: Iterable[Heading], shelf: Shelf) -> None:
    ordered = sorted(headings, key=lambda heading: heading.id.encode())
    rows = {heading.id: row for row, heading in enumerate(ordered)}

    def links(targets: Iterable[list[str]]) -> Ragged:
        return Ragged.of([[rows[id_] for id_ in ids if id_ in rows] for ids in targets], np.int32)

    shelf["ids"] = Ids.of(rows).array
    shelf["entity_types"] = np.array([h.entity_type.encode() for h in ordered], dtype=bytes)
    shelf.put_strings("labels", (heading.label for heading in ordered))
    shelf.put_strings("definitions", (heading.definition for heading in ordered))
    shelf.put_strings("ddc", (" ".join(heading.ddc) for heading in ordered))
    shelf.put_ragged("broader", links(heading.broader for heading in ordered))
    shelf.put_ragged("related", links(heading.related for heading in ordered))
    write_names([_names(heading) for heading in ordered], shelf / "names")


def _names(heading: Heading) -> dict[str, Kind]:
    names = {heading.label: Kind.LABEL}
    for name in heading.variants:
        names.setdefault(name, Kind.VARIANT)
    if heading.label_en:
        names.setdefault(heading.label_en, Kind.ENGLISH)
    return names
