"""One reply of an OAI-PMH repository, with records in Dublin Core or MARCXML."""

import datetime as dt
import re
from collections.abc import Iterator
from dataclasses import dataclass

from lxml import etree
from lxml.etree import _Element as Element

from indexing.errors import InputError
from indexing.formats.rows import clean, texts_of
from indexing.records import Record

_REMEDIES = {
    "cannotDisseminateFormat": "Set oai_prefix to oai_dc, or to its name for MARCXML.",
    "badResumptionToken": "The next try begins the harvest again.",
}
_ILLEGAL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(0*([0-8]|1[124-9]|2\d|3[01]));")


@dataclass(frozen=True)
class Page:
    date: dt.date | None
    records: list[Record]
    deleted: int
    token: str


def read_page(content: bytes) -> Page:
    root = _parse(content)
    for error in root.iterfind("{*}error"):
        if (code := error.get("code", "")) != "noRecordsMatch":
            remedy = _REMEDIES.get(code, "Check oai, oai_set and oai_from.")
            raise InputError(f"it answers {clean(code)} ({_text(error)[:200]}). {remedy}")
    if root.find("{*}error") is None and root.find("{*}ListRecords") is None:
        raise InputError("its reply has no list of records. Check the address in oai.")
    entries = root.findall("{*}ListRecords/{*}record")
    kept = [entry for entry in entries if entry.find("{*}header[@status='deleted']") is None]
    try:
        date = dt.date.fromisoformat(root.findtext("{*}responseDate", "").strip()[:10])
    except ValueError:
        date = None
    token = root.findtext("{*}ListRecords/{*}resumptionToken", "").strip()
    return Page(date, [*filter(None, map(_record, kept))], len(entries) - len(kept), token)


def _parse(content: bytes) -> Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    if not content.startswith((b"\xff\xfe", b"\xfe\xff")):
        # One control character in an abstract would otherwise stop every night's harvest.
        content = _ILLEGAL.sub(b" ", content).lstrip()
    try:
        root = etree.fromstring(content, parser)
        if _name(root) == "OAI-PMH":
            return root
        cause = "another kind of page"
    except etree.XMLSyntaxError as error:
        cause = f"no whole XML: {error.msg}"
    raise InputError(f"its reply is not OAI-PMH, but {cause}. Check the address in oai.")


def _name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _text(element: Element | None) -> str:
    return "" if element is None else clean("".join(map(str, element.itertext())))


def _texts(element: Element, path: str) -> list[str]:
    return list(dict.fromkeys(texts_of([_text(found) for found in element.iterfind(path)])))


def _record(entry: Element) -> Record | None:
    identifier = _text(entry.find("{*}header/{*}identifier"))
    if (core := entry.find("{*}metadata//{*}dc")) is not None:
        return Record(
            id=identifier,
            title=" : ".join(_texts(core, "{*}title")),
            abstract=" ".join(_texts(core, "{*}description")),
            language=_text(core.find("{*}language")),
        )
    if marcs := entry.findall("{*}metadata//{*}datafield/.."):
        return next(_titles(marcs, identifier), None)
    cause = "its metadata is neither Dublin Core nor MARCXML. Set oai_prefix to oai_dc"
    return Record(id=identifier, error=f"{identifier}: {cause}.")


def _titles(marcs: list[Element], identifier: str) -> Iterator[Record]:
    for marc in marcs:
        if marc.findtext("{*}leader", "")[6:7] in [*"uvxyz"]:  # holdings or an authority record
            continue
        parts = marc.iterfind("{*}datafield[@tag='245']/{*}subfield")
        title = (_text(part).rstrip(" /:;=") for part in parts if part.get("code") in [*"abnp"])
        language = _text(marc.find("{*}datafield[@tag='041']/{*}subfield[@code='a']"))
        fixed = marc.findtext("{*}controlfield[@tag='008']", "").rstrip()
        yield Record(
            id=_text(marc.find("{*}controlfield[@tag='001']")) or identifier,
            title=re.sub("<<|>>", "", " : ".join(filter(None, title))),
            abstract=" ".join(_texts(marc, "{*}datafield[@tag='520']/{*}subfield[@code='a']")),
            language=language or (fixed[35:38] if re.fullmatch("[a-z]{3}", fixed[35:38]) else ""),
        )
