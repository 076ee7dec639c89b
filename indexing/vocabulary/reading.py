"""Headings, classes and concordances from files. A faulty line stops the whole load."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from indexing.errors import InputError
from indexing.formats.reading import ID_SEPARATORS, heading_id, read_rows
from indexing.formats.rows import Columns, Row, items_of, text_of, texts_of
from indexing.records import SCHEMES, Scheme
from indexing.vocabulary.headings import TOPIC, Heading
from indexing.vocabulary.notations import normalise, repair
from indexing.vocabulary.schemes import Entry, Mapping

MAX_ID = 200
MAX_NAME = 1000

_HEADING_COLUMNS = Columns(
    {
        "id": "gnd_id gnd gnd_nummer uri",
        "label": "label_de preferred_name schlagwort benennung bezeichnung name",
        "variants": "synonyms synonyme varianten",
        "label_en": "",
        "broader": "oberbegriff oberbegriffe",
        "related": "verwandt",
        "definition": "",
        "ddc": "",
        "entity_type": "type typ",
    },
    needs_one_of=("label",),
)
_CLASS_COLUMNS = Columns(
    {
        "notation": "code",
        "caption": "pref_label label benennung bezeichnung",
    },
    needs_one_of=("notation",),
)
_MAPPING_COLUMNS = Columns(
    {"gnd": "", "dk": "udc udk", "rvk": "", "ddc": "", "bk": "", "type": "", "set": ""},
    needs_one_of=("gnd", *SCHEMES),
)
_WEIGHTS = {"exact": 1.0, "close": 0.8, "broad": 0.6, "narrow": 0.6, "related": 0.3}


def _rows(paths: Iterable[Path], columns: Columns) -> Iterator[tuple[str, Row]]:
    for path in paths:
        row = None
        for row in read_rows(path, columns):
            where = f"{path}, line {row.line}"
            if row.error:
                raise InputError(f"{where}: {row.error}.")
            yield where, row
        if row is None:
            raise InputError(f"{path} has no entries. Check the export that made it.")


def _required(row: Row, name: str, where: str, limit: int) -> str:
    value = row.values.get(name)
    if isinstance(value, dict):  # one for each language
        value = value.get("de") or value.get("en") or value
    text = next(texts_of(value), "")
    if not text:
        raise InputError(f"{where} has no '{name}'. Add it, or remove the line.")
    if len(text) > limit:
        raise InputError(f"{where}: the {name} has over {limit} characters. Shorten it.")
    return text


def read_headings(paths: Iterable[Path]) -> list[Heading]:
    """A later entry replaces an earlier one with the same id."""
    headings = {}
    for where, row in _rows(paths, _HEADING_COLUMNS):
        values = row.values
        heading = Heading(
            label=_required(row, "label", where, MAX_NAME),
            id=heading_id(_required(row, "id", where, MAX_ID)),
            variants=[name[:MAX_NAME] for name in items_of(values.get("variants"))],
            label_en=text_of(values.get("label_en"))[:MAX_NAME],
            broader=list(map(heading_id, items_of(values.get("broader"), ID_SEPARATORS))),
            related=list(map(heading_id, items_of(values.get("related"), ID_SEPARATORS))),
            definition=text_of(values.get("definition")),
            ddc=[
                n
                for ddc in items_of(values.get("ddc"), ID_SEPARATORS)
                for n in normalise("ddc", ddc)
            ],
            entity_type=next(texts_of(values.get("entity_type")), TOPIC).lower()[:MAX_ID],
        )
        headings[heading.id] = heading
    return list(headings.values())


def read_classes(paths: Iterable[Path]) -> list[Entry]:
    captions = {
        _required(row, "notation", where, MAX_ID): _required(row, "caption", where, 10 * MAX_NAME)
        for where, row in _rows(paths, _CLASS_COLUMNS)
    }
    return [Entry(*entry) for entry in captions.items()]


def read_concordance(paths: Iterable[Path]) -> dict[tuple[str, Scheme], list[Mapping]]:
    """The mappings from each file's first scheme to its second."""
    mappings: dict[tuple[str, Scheme], list[Mapping]] = {}
    for where, row in _rows(paths, _MAPPING_COLUMNS):
        named = [name for name in row.values if name == "gnd" or name in SCHEMES]
        targets = [scheme for scheme in SCHEMES if scheme in named[1:]]
        if len(named) != 2 or not targets:
            raise InputError(
                f"{where}: a concordance needs two columns named for their schemes, such as "
                "'gnd' and 'ddc', the source first. Correct the header."
            )
        collection = text_of(row.values.get("set"))
        source, target = (repair(name, text_of(row.values[name]), collection) for name in named)
        if source and target:
            weight = _WEIGHTS.get(text_of(row.values.get("type")), _WEIGHTS["close"])
            source = heading_id(source) if named[0] == "gnd" else source
            mappings.setdefault((named[0], targets[0]), []).append(Mapping(source, target, weight))
    if not mappings:
        raise InputError("No line of the concordance has two valid notations. Check its columns.")
    return mappings
