"""MARCMaker text (.mrk), with a field on each line."""

import html.entities
import re
import unicodedata
from collections.abc import Iterator

from indexing.formats.fields import TOO_LONG, Entry, Field, Fields, subfields_of
from indexing.formats.lines import MAX_LINE, Line

_FIELD = re.compile(r"\s*=(\w{3}) {1,2}(.*)")
_SIGNS = {"dollar": "$", "bsol": "\\", "lcub": "{", "rcub": "}", "es": "ß", "esc": ""}
# As in MARC-8, an accent comes before its letter.
_ACCENTS = {
    "grave": "\u0300", "acute": "\u0301", "circ": "\u0302", "tilde": "\u0303", "macr": "\u0304",
    "breve": "\u0306", "dot": "\u0307", "uml": "\u0308", "ring": "\u030a", "dblac": "\u030b",
    "caron": "\u030c", "dotb": "\u0323", "cedil": "\u0327", "ogon": "\u0328",
}  # fmt: skip


def read_mnemonic(lines: Iterator[Line]) -> Iterator[Entry]:
    entry, size, after_gap = None, 0, False
    for line in lines:
        if not line.error and (not line.text.strip() or line.text.startswith(("#", "```"))):
            after_gap = True
            continue
        field = _field(*match.groups()) if (match := _FIELD.match(line.text)) else None
        if entry and field and _begins_record(field, entry.fields, after_gap):
            yield entry
            entry = None
        if entry is None:
            if not field and not line.error:
                continue
            entry, size = Entry("marc", f"line {line.number}", Fields()), 0
        if line.error or (size := size + len(line.text)) > MAX_LINE:
            entry.error = line.error or TOO_LONG
        elif field:
            entry.fields.append(field)
        else:
            entry.error = f"line {line.number} is no field. Join it to the line before"
        after_gap = False
    if entry:
        yield entry


def _begins_record(field: Field, fields: Fields, after_gap: bool) -> bool:
    repeats = field.tag in ("001", "245") and after_gap and fields.tagged(field.tag)
    return field.tag == "LDR" or bool(repeats)


def _field(tag: str, content: str) -> Field:
    if tag in ("LDR", "000") or tag < "010" or "$" not in content:
        return Field("LDR" if tag == "000" else tag, value=_unescaped(content.replace("\\", " ")))
    indicators = content.partition("$")[0].replace("\\", " ").rjust(2)[:2]
    return Field(tag, indicators, [(c, _unescaped(v)) for c, v in subfields_of(content, "$")])


def _unescaped(text: str) -> str:
    def sign(match: re.Match[str]) -> str:
        name, letter = match.groups()
        if name in _ACCENTS:
            return unicodedata.normalize("NFC", letter + _ACCENTS[name])
        return _SIGNS.get(name, html.entities.html5.get(f"{name};", f"{{{name}}}")) + letter

    return re.sub(r"\{(\w+)\}([^{]?)", sign, text)
