"""Reads records from files, folders and archives of any format."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from indexing.core.errors import InputError, SchlagwerkError
from indexing.core.left_out import LeftOut, counting
from indexing.core.messages import message
from indexing.core.records import Record
from indexing.core.schemes import Schemes
from indexing.formats.conversion import COLUMNS, columns_for, kind_of, to_record
from indexing.formats.detection import detect_format
from indexing.formats.documents import Document, Line, lines_of
from indexing.formats.fields import Entry
from indexing.formats.indexed import with_own_classes
from indexing.formats.marc.binary import read_binary
from indexing.formats.marc.mnemonic import read_mnemonic
from indexing.formats.opening import STDIN, documents
from indexing.formats.pica.syntax import read_pica
from indexing.formats.readers.annif import read_annif
from indexing.formats.readers.citations import read_bibtex, read_ris
from indexing.formats.readers.json import MAX_DOCUMENT, read_json_rows
from indexing.formats.readers.pages import read_image, read_pdf
from indexing.formats.readers.table import HEADER_LINES, NoHeader, read_table_rows
from indexing.formats.readers.texts import note_if_list, read_list, read_plain, split_text
from indexing.formats.rows import Columns, Row, clean, no_title

_TEXT_SUFFIXES = ("", ".txt", ".text", ".md")
# Records in a format that is not read: EndNote's, the Web of Science's, MARC or Pica3 on a screen.
_TAGGED = re.compile(r"(\d{3,4}|%[A-Z\d]|[A-Z][A-Z\d])[ \t]")

_AS_TEXTS = message(
    "Read {count} file{s} as texts: {names}. A vocabulary goes to `schlagwerk vocab load`."
)
_EMPTY = message("Found no record in {count} file{s}: {names}.")
_LINES_HINT = message("For one title, ISBN or DOI a line, give --from lines.")


def read_items(
    document: Document, columns: Columns, source_format: str | None = None
) -> Iterator[Entry | Row]:
    """A document's MARC or PICA entries, or its rows with the fields in `columns`."""
    if document.damage and not document.head:
        raise InputError(f"{document.name}: {document.damage}.")
    item = None
    for item in _read(document, columns, source_format):
        yield item
    if document.damage and not (item and item.error):
        yield Row(0, error=document.damage)


def _read(document: Document, columns: Columns, named: str | None) -> Iterator[Entry | Row]:
    lines, note = lines_of(document), document.note
    match named or detect_format(document, columns):
        case "marc":
            return read_binary(document) if b"\x1e" in document.head else _read_xml(document)
        case "mrk":
            return read_mnemonic(lines, note)
        case "pica":
            return read_pica(document) if detect_format(document) != "xml" else _read_xml(document)
        case "xml" | "marcxml":
            return _read_xml(document)
        case "xlsx":
            from indexing.formats.readers.workbook import read_workbook

            return read_workbook(document, columns)
        case "lines":
            return read_list(lines, columns, note)
        case "pdf":
            return iter([read_pdf(document)])
        case "image":
            return iter([read_image(document)])
        case "ris":
            return read_ris(lines, note)
        case "bibtex":
            return read_bibtex(lines, note)
        case "annif":
            if document.head.startswith(b"<"):
                note(_AS_TEXTS)
            return read_annif(lines, note)
        case "jsonl":
            if re.match(rb'\W*(\[|"\w+"\s*:\s*\[\s*\{)', document.head):  # all may be one line
                lines = lines_of(document, MAX_DOCUMENT)
            return read_json_rows(lines, columns, document.name, note)
        case "turtle":
            raise InputError(
                message("{name} is RDF. Load it with `schlagwerk vocab load`.", name=document.name)
            )
    head = list(itertools.islice((line for line in lines if line.error or line.text.strip()), 1))
    head += itertools.islice(lines, HEADER_LINES)
    lines = itertools.chain(head, lines)
    may_be_text = not named and document.suffix in _TEXT_SUFFIXES and "text" in columns.needs_one_of
    if named == "text" or (may_be_text and (document.key or _is_prose(head, columns))):
        if not (named or document.key):
            note_if_list(document, head)
        return iter([read_plain(document, lines)])
    return read_table_rows(lines, columns, document.name, note)


def _read_xml(document: Document) -> Iterator[Entry | Row]:
    from indexing.formats.readers.xml import read_xml

    return read_xml(document)


def _is_prose(head: list[Line], columns: Columns) -> bool:
    """Whether the lines are running text, and not a table or records of an unknown format."""
    lines = [line.text.strip("\n") for line in head if line.text.strip()]
    if any(map(columns.is_header, lines)):
        return False
    if lines and "title" in columns.match(re.split(r"[\t;,|]", lines[0].replace('"', ""))):
        return False
    if sum(map(bool, map(_TAGGED.match, lines))) > max(5, len(lines) * 2 / 3):
        return False
    counts = [{line.count(sign) for line in lines} for sign in "\t;|"]
    counts.append({len(re.findall(r",(?! )", line)) for line in lines})
    return len(lines) < 2 or not any(len(count) == 1 and 0 not in count for count in counts)


def read_records(
    paths: Sequence[Path],
    source_format: str | None = None,
    within: str = "",
    left_out: LeftOut | None = None,
    schemes: Schemes | None = None,
) -> Iterator[Record]:
    """Every record in order, the unreadable ones too. Input with none to read is an error.

    What is left out is counted in `left_out`, or else logged at the end. Classes are read in the
    built-in schemes, and in `schemes`.
    """
    reader = _Reader(source_format, schemes)
    for path in paths:
        if path != STDIN and not os.path.lexists(path):  # a mistake in the command
            raise InputError(
                message(
                    "{name} cannot be read: No such file or directory. Check the path.", name=path
                )
            )
    with counting(left_out) as left_out:
        for path in paths:
            try:
                for document in documents(path, within, left_out):
                    yield from reader.read(document)
            except InputError as error:
                if len(paths) == 1:
                    raise
                yield reader.failure(clean(path.name), error)
    if paths and not reader.usable:
        problem = message("{name} holds no usable record.", name=paths[0])
        if len(paths) > 1:
            problem = message("{name} and the other files hold no usable record.", name=paths[0])
        raise InputError(f"{problem} {reader.why_none()}")


class _Reader:
    """Reads documents, and remembers whether any record was usable."""

    def __init__(self, source_format: str | None, schemes: Schemes | None = None) -> None:
        self._format, self._schemes = source_format, schemes or {}
        self._columns = columns_for(schemes) if schemes else COLUMNS
        self._other_kinds: set[str] = set()
        self.usable, self._fault = False, ""

    def read(self, document: Document) -> Iterator[Record]:
        """A document's records. One in a folder or an archive that is unreadable fails alone."""
        try:
            yield from self._records(document)
        except InputError as error:
            if isinstance(error, NoHeader) and not document.head.startswith((b"PK", b"\xd0")):
                error.args = (f"{error} {_LINES_HINT}",)
            if not document.is_member:
                raise
            yield self.failure(document.label, error)

    def _records(self, document: Document) -> Iterator[Record]:
        item = None
        for item in self._items(document):
            if (kind := kind_of(item)) != "title":
                self._other_kinds.add(kind)
                document.note(no_title(kind), item.where)
                continue
            record = self._record(item, document)
            if record.error or (isinstance(item, Row) and not COLUMNS.usable(item.values)):
                self._fault = (
                    self._fault or record.error or message("Each needs a 'title' or an 'abstract'.")
                )
            else:
                self.usable = True
            yield record
        if item is None:
            document.note(_EMPTY)

    def _items(self, document: Document) -> Iterator[Entry | Row]:
        """The document's items. Whatever breaks its reader fails the rest of it, and no more."""
        try:
            yield from read_items(document, self._columns, self._format)
        except (SchlagwerkError, OSError):
            raise
        except Exception as error:
            said = repr(error)[:200]
            yield Row(
                0, error=message("the rest cannot be read ({error}). Export it again", error=said)
            )

    def _record(self, item: Entry | Row, document: Document) -> Record:
        try:
            record = to_record(item, document.label, document.note, self._schemes)
            return with_own_classes(record, self._schemes)
        except Exception as error:  # whatever one record causes must stop no other
            place = f"{document.label}, {item.where}"
            cause = message("it cannot be read ({error})", error=repr(error)[:200])
            return Record(id=place, error=clean(f"{place}: {cause}."))

    def failure(self, name: str, error: InputError) -> Record:
        """The failed record that stands for a file."""
        self._fault = self._fault or clean(str(error))
        return Record(id=name, error=clean(str(error)))

    def why_none(self) -> str:
        if self._fault or not self._other_kinds:
            return self._fault or message("Check the export that made it.")
        if self._other_kinds == {"authority"}:
            return message(
                "There are only authority records. A vocabulary goes to `schlagwerk vocab load`."
            )
        return message("There are only {part} records.", part=", ".join(sorted(self._other_kinds)))


def read_text(argument: str) -> Record:
    """One record from a text, or from a file or standard input that holds one."""
    if argument == "-" or os.path.isfile(argument):  # noqa: PTH113  (a long text is no error)
        return _only_record(Path(argument))
    if re.fullmatch(
        r"\S+\.(txt|md|jsonl?|[ct]sv|gz|pdf|png|jpe?g|tiff?|xml|mr[ck]|pp|ris|bib|xlsx?|ods)",
        argument,
    ):
        raise InputError(f"{argument} looks like a file, but there is none. Check the path.")
    if not argument.strip():
        raise InputError("There is no text. Give a title, an abstract, or a file with them.")
    return record_of(argument)


def record_of(text: str, title: str = "") -> Record:
    """A record from a pasted text. Without a title, its first line is that."""
    title, abstract = (title, text) if title else split_text(text)
    return Record(id="text", title=clean(title), abstract=clean(abstract))


def _only_record(path: Path) -> Record:
    records: list[Record] = []
    for document in itertools.islice(documents(path), 2):
        is_text = detect_format(document) == "csv" and document.suffix not in (".csv", ".tsv")
        for record in itertools.islice(_Reader("text" if is_text else None).read(document), 2):
            records.append(record.model_copy(update={"id": "text"}) if is_text else record)
    if len(records) != 1:
        raise InputError(f"{path} does not hold exactly one record. Use `schlagwerk enrich`.")
    if records[0].error:
        raise InputError(records[0].error)
    return records[0]
