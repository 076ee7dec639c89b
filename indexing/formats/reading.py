"""Records from a file, whose format is told from its content."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

from indexing.errors import InputError
from indexing.formats.jsonl import read_json_rows
from indexing.formats.lines import STDIN, Line, read_lines
from indexing.formats.rows import Columns, Row, clean, items_of, text_of, texts_of
from indexing.formats.table import HEADER_LINES, read_table_rows
from indexing.records import SCHEMES, Record, Scheme
from indexing.results import Decision

ID_SEPARATORS = r"\s,;|"
LONGEST_TITLE = 200
MAX_TEXT_LINES = 25_000
RECORD_COLUMNS = Columns(
    {
        "id": "record_id document_id ppn idn mms_id identifier identnummer kennung nr nummer",
        "title": "titel haupttitel hauptsachtitel sachtitel buchtitel dc_title",
        "subtitle": "untertitel titelzusatz zusatz",
        "abstract": "zusammenfassung kurzfassung summary inhaltsangabe description beschreibung "
        "dc_description inhalt text",
        "language": "sprache lang dc_language",
        "subjects": "subject_uris gnd gnd_ids schlagwörter schlagwoerter schlagworte",
        "decision": "",
        "dk": "udc udk",
        "rvk": "",
        "ddc": "dewey",
        "bk": "bkl basisklassifikation",
    },
    needs_one_of=("title", "abstract"),
)
_GND_PREFIX = re.compile(r"^(https?://d-nb\.info/gnd/|\(DE-588\)|gnd[:/])", re.IGNORECASE)


def heading_id(reference: str) -> str:
    """The bare id, also from a GND address or a MARC link."""
    bare = _GND_PREFIX.sub("", reference.strip("<> "))
    return bare.upper() if re.fullmatch(r"[\d-]+x", bare) else bare


def read_rows(path: Path, columns: Columns, source_format: str | None = None) -> Iterator[Row]:
    return _parse(read_lines(path), path, columns, source_format)


def _parse(
    lines: Iterator[Line], path: Path, columns: Columns, source_format: str | None
) -> Iterator[Row]:
    first = next((line for line in lines if line.error or line.text.strip()), None)
    if first is None:
        raise InputError(f"{path} is empty. Check the export that made it.")
    if re.match(r"\s*<([?!]|[\w:]+(\s+[\w:]+=|/?>\s*(<|$)))", first.text):
        raise InputError(f"{path} is XML or HTML. Save it as JSON Lines, CSV or TSV.")
    head = [first, *itertools.islice(lines, HEADER_LINES)]
    if source_format is None:
        is_json = re.match(r"\s*(\[\s*(\{|\]|$)|\{\s*(\"|$))", first.text) or any(
            re.match(r'\s*\{\s*".*\}\s*$', line.text) for line in head[:3]
        )
        source_format = "jsonl" if is_json else "csv"
    read = read_json_rows if source_format == "jsonl" else read_table_rows
    return read(itertools.chain(head, lines), columns, str(path))


def read_records(paths: Iterable[Path], source_format: str | None = None) -> Iterator[Record]:
    """Every record in order, the unreadable ones too. A file with none to read is an error."""
    for path in paths:
        name = "stdin" if path == STDIN else clean(path.name)
        first_error, usable = None, False
        for row in read_rows(path, RECORD_COLUMNS, source_format):
            record = _record(row, name)
            usable = usable or (not row.error and RECORD_COLUMNS.usable(row.values))
            first_error = first_error or record.error
            yield record
        if not usable:
            remedy = first_error or "Each needs a 'title' or an 'abstract'."
            raise InputError(f"{path} holds no usable record. {remedy}")


def read_text(argument: str) -> Record:
    """One record from a text, a text file or standard input. The first line is the title."""
    text = argument
    if argument == "-" or os.path.isfile(argument):  # noqa: PTH113  (a long text is no error)
        path = Path(argument)
        lines = list(itertools.islice(read_lines(path), MAX_TEXT_LINES))
        if fault := next((line for line in lines if line.error), None):
            raise InputError(f"{path}, line {fault.number}: {fault.error}.")
        text = "".join(line.text for line in lines)
        if path.suffix.lower() in (".csv", ".tsv") or re.match(r'\s*\[?\s*\{\s*"', text):
            return _only_record(path, lines)
    elif re.fullmatch(r"\S+\.(txt|md|jsonl?|csv|tsv|gz|pdf)", argument):
        raise InputError(f"{argument} looks like a file, but there is none. Check the path.")
    if not text.strip():
        raise InputError("There is no text. Give a title, an abstract, or a file with them.")
    title, _, abstract = text.strip().partition("\n")
    if len(title) > LONGEST_TITLE or title.endswith(tuple(",-")):
        first, *rest = re.split(r"(?<=[.!?])\s", text.strip(), maxsplit=1)
        title, abstract = (first, "".join(rest)) if len(first) <= LONGEST_TITLE else ("", text)
    return Record(id="text", title=text_of(title), abstract=text_of(abstract))


def _only_record(path: Path, lines: list[Line]) -> Record:
    rows = list(itertools.islice(_parse(iter(lines), path, RECORD_COLUMNS, None), 2))
    if len(rows) != 1:
        raise InputError(f"{path} does not hold exactly one record. Use `schlagwerk enrich`.")
    if (record := _record(rows[0], path.name)).error:
        raise InputError(record.error)
    return record


def _record(row: Row, name: str) -> Record:
    values = row.values
    record_id = text_of(values.get("id")) or f"{name}:{row.line}"
    if row.error:
        return Record(id=record_id, error=f"{name}, line {row.line}: {row.error}.")
    # In a file that `enrich` wrote, the headings are proposals and no librarian's.
    is_result = text_of(values.get("decision")) in get_args(Decision)
    indexing = {} if is_result else values
    references = items_of(indexing.get("subjects"), ID_SEPARATORS)
    return Record(
        id=record_id,
        title=" : ".join(texts_of([values.get("title"), values.get("subtitle")])),
        abstract=text_of(values.get("abstract")),
        language=text_of(values.get("language")),
        subjects=list(dict.fromkeys(map(heading_id, references))),
        classes={s: own for s in SCHEMES if (own := _notations(s, indexing.get(s)))},
    )


def _notations(scheme: Scheme, value: object) -> list[str]:
    if isinstance(value, str) and re.fullmatch(r"\s*\d{1,3},\d+\s*", value):
        return [value.strip().replace(",", ".")]  # a German spreadsheet took it for a number
    return items_of(value, ";|" if scheme == "dk" else ";|,")
