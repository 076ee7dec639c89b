"""Records in JSON that do not have their fields at the top: TIB-SID's, Annif's, and MARC."""

import re
from typing import Any

from indexing.formats.fields import Field, Fields
from indexing.formats.rows import items_of, text_of, texts_of

_CLASS = re.compile(r"\(classificationName=(rvk|ddc|bk)\b[^)]*\)(.+?)(?: - .*)?")


def flat_record(entry: dict[str, Any]) -> dict[str, Any]:
    if isinstance(metadata := entry.get("metadata"), dict):
        return metadata | entry
    if "@graph" not in entry and "@context" not in entry:
        return entry
    nodes = entry.get("@graph", [entry])
    nodes = nodes if isinstance(nodes, list) else []
    work = next((node for node in nodes if isinstance(node, dict) and "title" in node), None)
    return _tib_sid(work) if work else entry


def marc_fields(entry: dict[str, Any]) -> Fields | None:
    """MARC-in-JSON, as pymarc, Koha and FOLIO write it."""
    if "leader" not in entry or not (members := _members(entry.get("fields"))):
        return None
    fields = Fields([Field("LDR", value=_string(entry["leader"]))])
    for tag, content in members:
        if isinstance(content, dict):
            mark = "".join(_string(content.get(name)).ljust(1)[0] for name in ("ind1", "ind2"))
            subfields = [(code, _string(own)) for code, own in _members(content.get("subfields"))]
            fields.append(Field(tag, mark, subfields))
        else:
            fields.append(Field(tag, value=_string(content)))
    return fields


def _members(objects: Any) -> list[tuple[str, Any]]:
    sound = [own for own in objects if isinstance(own, dict)] if isinstance(objects, list) else []
    return [(_string(name), value) for own in sound for name, value in own.items()]


def _string(value: Any) -> str:
    """JSON can hold half a surrogate pair, which could not be stored."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def _tib_sid(work: dict[str, Any]) -> dict[str, Any]:
    """Its free `subject` keywords repeat the headings' labels, so they are left out."""
    identifiers = list(texts_of(work.get("identifier")))

    def marked(mark: str) -> list[str]:
        return [own.removeprefix(mark) for own in identifiers if own.startswith(mark)]

    classes = [match for text in texts_of(work.get("subject")) if (match := _CLASS.fullmatch(text))]
    return {
        "id": marked("(ppn)")[:1] or text_of(work.get("@id")).rpartition("%3A")[2],
        "title": " : ".join(texts_of(work["title"])),
        "abstract": work.get("abstract"),
        "language": next(texts_of(work.get("language")), "").rpartition("/")[2],
        "subjects": items_of(work.get("dcterms:subject")),
        "year": work.get("issued"),
        "isbn": marked("(isbn)") + marked("(isbn13)"),
        "doi": marked("(doi)"),
        **{own: [match[2] for match in classes if match[1] == own] for own in ("rvk", "ddc", "bk")},
    }
