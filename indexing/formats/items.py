"""A document's items: MARC and PICA entries, or rows of named values."""

import itertools
import logging
import re
from collections.abc import Iterator

from indexing.errors import InputError
from indexing.formats.fields import Entry
from indexing.formats.lines import Line, lines_of
from indexing.formats.marc.binary import read_binary
from indexing.formats.marc.mnemonic import read_mnemonic
from indexing.formats.pica.syntax import read_pica
from indexing.formats.readers.annif import read_annif
from indexing.formats.readers.bibtex import read_bibtex
from indexing.formats.readers.excel import read_workbook
from indexing.formats.readers.jsonl import MAX_DOCUMENT, read_json_rows
from indexing.formats.readers.ris import read_ris
from indexing.formats.readers.table import HEADER_LINES, read_table_rows
from indexing.formats.rows import Columns, Row
from indexing.formats.streams import Document
from indexing.formats.telling import tell
from indexing.formats.texts import read_pdf, read_plain

_TEXT_SUFFIXES = ("", ".txt", ".text", ".md")
# Records in a format that is not read: EndNote's, the Web of Science's, MARC or Pica3 on a screen.
_TAGGED = re.compile(r"(\d{3,4}|%[A-Z\d]|[A-Z][A-Z\d])[ \t]")

log = logging.getLogger("schlagwerk")


def read_items(
    document: Document, columns: Columns, source_format: str | None = None
) -> Iterator[Entry | Row]:
    if document.damage and not document.head:
        raise InputError(f"{document.name}: {document.damage}.")
    item = None
    for item in _read(document, columns, source_format):
        yield item
    if document.damage and not (item and item.error):
        yield Row(0, error=document.damage)


def _read(document: Document, columns: Columns, named: str | None) -> Iterator[Entry | Row]:
    lines = lines_of(document)
    match named or tell(document):
        case "marc":
            return read_binary(document) if b"\x1e" in document.head else _read_xml(document)
        case "mrk":
            return read_mnemonic(lines)
        case "pica":
            return read_pica(document) if tell(document) != "xml" else _read_xml(document)
        case "xml" | "marcxml":
            return _read_xml(document)
        case "xlsx":
            return read_workbook(document, columns)
        case "pdf":
            return iter([read_pdf(document)])
        case "ris":
            return read_ris(lines)
        case "bibtex":
            return read_bibtex(lines)
        case "annif":
            if document.head.startswith(b"<"):
                log.info("%s is read as texts. A vocabulary goes to `vocab load`.", document.name)
            return read_annif(lines)
        case "jsonl":
            if re.match(rb'\W*(\[|"\w+"\s*:\s*\[\s*\{)', document.head):  # all may be one line
                lines = lines_of(document, MAX_DOCUMENT)
            return read_json_rows(lines, columns, document.name)
        case "turtle":
            raise InputError(f"{document.name} is RDF. Load it with `schlagwerk vocab load`.")
    head = list(itertools.islice((own for own in lines if own.error or own.text.strip()), 1))
    head += itertools.islice(lines, HEADER_LINES)
    lines = itertools.chain(head, lines)
    may_be_text = not named and document.suffix in _TEXT_SUFFIXES and "text" in columns.needs_one_of
    if named == "text" or (may_be_text and (document.key or _is_prose(head, columns))):
        return iter([read_plain(document, lines)])
    return read_table_rows(lines, columns, document.name)


def _read_xml(document: Document) -> Iterator[Entry | Row]:
    from indexing.formats.readers.xml import read_xml

    return read_xml(document)


def _is_prose(head: list[Line], columns: Columns) -> bool:
    """A table whose header is unknown must get its error, and not pass as one long text."""
    lines = [line.text.strip("\n") for line in head if line.text.strip()]
    for place, line in enumerate(lines):
        named = columns.match(re.split(r"[\t;,|]", line.replace('"', "")))
        if ("title" in named and not place) or (len(named) > 1 and columns.usable(named)):
            return False
    if sum(map(bool, map(_TAGGED.match, lines))) > max(5, len(lines) * 2 / 3):
        return False
    counts = [{line.count(sign) for line in lines} for sign in "\t;|"]
    counts.append({len(re.findall(r",(?! )", line)) for line in lines})
    return len(lines) < 2 or not any(len(own) == 1 and 0 not in own for own in counts)
