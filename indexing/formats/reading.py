"""Records from files, folders and archives, whose format is told from their content."""

import itertools
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from indexing.errors import InputError, LimitError
from indexing.formats.conversion import COLUMNS, kind_of, to_record
from indexing.formats.documents import documents
from indexing.formats.items import read_items
from indexing.formats.rows import Row, clean, text_of
from indexing.formats.streams import Document
from indexing.formats.telling import tell
from indexing.formats.texts import split_text
from indexing.records import Record

log = logging.getLogger("schlagwerk")


def read_records(
    paths: Sequence[Path], source_format: str | None = None, within: str = ""
) -> Iterator[Record]:
    """Every record in order, the unreadable ones too. Input with none to read is an error."""
    empty = []
    for path in paths:
        reader = _Reader(source_format)
        for document in documents(path, within):
            yield from reader.read(document)
        skipped = " and ".join(f"{n:,} {kind}" for kind, n in reader.skipped.items())
        if not reader.usable and (reader.fault or skipped):
            hint = " A vocabulary goes to `schlagwerk vocab load`." * ("authority" in skipped)
            cause = reader.fault or f"It has only {skipped} records.{hint}"
            raise InputError(f"{path} holds no usable record. {cause}")
        if skipped:
            log.info("%s: passed over %s records, which are no titles.", path, skipped)
        if not reader.usable:
            empty.append(path)
    if empty and len(empty) == len(paths):
        raise InputError(f"{empty[0]} holds no usable record. Check the export that made it.")
    for path in empty:
        log.warning("%s holds no record.", path)


class _Reader:
    def __init__(self, source_format: str | None) -> None:
        self._format = source_format
        self.skipped: Counter[str] = Counter()
        self.usable, self.fault = False, ""

    def read(self, document: Document) -> Iterator[Record]:
        try:
            for item in read_items(document, COLUMNS, self._format):
                if (kind := kind_of(item)) != "title":
                    self.skipped[kind] += 1
                    continue
                record = to_record(item, document.label)
                if record.error or (isinstance(item, Row) and not COLUMNS.usable(item.values)):
                    self.fault = (
                        self.fault or record.error or "Each needs a 'title' or an 'abstract'."
                    )
                else:
                    self.usable = True
                yield record
        except InputError as error:
            if not document.is_member or isinstance(error, LimitError):
                raise
            self.fault = self.fault or clean(str(error))
            yield Record(id=document.label, error=clean(str(error)))


def read_text(argument: str) -> Record:
    """One record from a text, or from a file or standard input that holds one."""
    if argument == "-" or os.path.isfile(argument):  # noqa: PTH113  (a long text is no error)
        return _only_record(Path(argument))
    if re.fullmatch(r"\S+\.(txt|md|jsonl?|[ct]sv|gz|pdf|xml|mr[ck]|pp|ris|bib|xlsx)", argument):
        raise InputError(f"{argument} looks like a file, but there is none. Check the path.")
    if not argument.strip():
        raise InputError("There is no text. Give a title, an abstract, or a file with them.")
    title, abstract = split_text(argument)
    return Record(id="text", title=text_of(title), abstract=text_of(abstract))


def _only_record(path: Path) -> Record:
    records: list[Record] = []
    for document in itertools.islice(documents(path), 2):
        is_text = tell(document) == "csv" and document.suffix not in (".csv", ".tsv")
        for record in itertools.islice(_Reader("text" if is_text else None).read(document), 2):
            records.append(record.model_copy(update={"id": "text"}) if is_text else record)
    if len(records) != 1:
        raise InputError(f"{path} does not hold exactly one record. Use `schlagwerk enrich`.")
    if records[0].error:
        raise InputError(records[0].error)
    return records[0]
