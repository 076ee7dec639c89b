"""Results in the formats that a catalogue imports."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from indexing.errors import InputError
from indexing.formats.changes import Change, Stamp
from indexing.formats.marc import enriching as marc
from indexing.formats.marc import marcxml
from indexing.formats.marc.binary import write_binary
from indexing.formats.pica import enriching as pica
from indexing.records import Record
from indexing.results import Result


@dataclass(frozen=True)
class Delivery:
    target_format: str
    stamp: Stamp
    with_review: bool = False
    """Whether the records for review are changed too."""
    withdraws: bool = False
    """Whether the change is undone instead."""

    def write(self, pairs: Iterable[tuple[Record, Result]], stream: BinaryIO) -> Counter[str]:
        """Returns how many records are "changed", "unchanged", "for review" or "left out"."""
        counts: Counter[str] = Counter()
        is_xml = self.target_format == "marcxml"
        stream.write(marcxml.OPENING * is_xml)
        for record, result in pairs:
            if record.error:
                counts["left out"] += 1
                continue
            change = self._change(record, result)
            is_changed = change.before != change.after
            counts["for review"] += result.decision == "review" and not self.with_review
            counts["changed" if is_changed else "unchanged"] += 1
            try:
                stream.write(self._bytes(change) if is_changed or not self.withdraws else b"")
            except ValueError as error:
                other = "marcxml" if self.target_format == "marc" else "pica"
                raise InputError(
                    f"The record {record.id} cannot be written as {self.target_format}: {error}. "
                    f"The results are kept: write them with --to {other}."
                ) from error
        stream.write(marcxml.CLOSING * is_xml)
        return counts

    def _change(self, record: Record, result: Result) -> Change:
        syntax = marc if self.target_format.startswith("marc") else pica
        if result.decision == "accept" or (self.with_review and result.decision == "review"):
            change: Change = syntax.change(record, result, self.stamp)
            return Change(change.after, change.before) if self.withdraws else change
        return Change(fields := syntax.fields_of(record), fields)

    def _bytes(self, change: Change) -> bytes:
        match self.target_format:
            case "marc":
                return write_binary(change.after)
            case "marcxml":
                return marcxml.write_xml(change.after)
            case "pica":
                return pica.as_plain(change.after)
            case "pica-patch":
                return pica.as_patch(change)
        return pica.as_pica3(change, self.stamp)
