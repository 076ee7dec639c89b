"""Records in JSON that do not have their fields at the top: TIB-SID's and Annif's."""

import re
from typing import Any

from indexing.formats.rows import items_of, text_of, texts_of

_CLASS = re.compile(r"\(classificationName=(rvk|ddc|bk)\b[^)]*\)(.+?)(?: - .*)?")


def flat_record(entry: dict[str, Any]) -> dict[str, Any]:
    if isinstance(metadata := entry.get("metadata"), dict):
        return metadata | entry
    nodes = entry.get("@graph", [entry] if "@context" in entry else [])
    nodes = nodes if isinstance(nodes, list) else []
    work = next((node for node in nodes if isinstance(node, dict) and "title" in node), None)
    return _tib_sid(work) if work else entry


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
