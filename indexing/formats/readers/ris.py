"""RIS, as reference managers and databases export it, and PubMed's near relative."""

import re
from collections import defaultdict
from collections.abc import Iterator

from indexing.formats.fields import TOO_LONG
from indexing.formats.lines import MAX_LINE, Line
from indexing.formats.rows import Row, without_tags

_TAGGED = re.compile(r"\s*([A-Z][A-Z0-9])[ \xa0]{1,2}[-\u2013](?:\s|$)")
_PUBMED = re.compile(r"([A-Z][A-Z0-9]{1,3}) {0,2}-(?: |\s*$)")


def read_ris(lines: Iterator[Line]) -> Iterator[Row]:
    tags: defaultdict[str, list[str]] = defaultdict(list)
    start, tag, size, error = 0, "", 0, None
    for line in lines:
        is_pubmed = line.text.startswith("PMID- ") or "PMID" in tags
        match = (_PUBMED if is_pubmed else _TAGGED).match(line.text)
        if match and match[1] in ("TY", "ER", "PMID"):
            if start:
                yield Row(start, _values(tags), error)
            tags, tag, size, error = defaultdict(list), "", 0, None
            start = 0 if match[1] == "ER" else line.number
            tags[match[1]].append(line.text[match.end() :])
        elif line.error or (size := size + len(line.text)) > MAX_LINE:
            start, error = start or line.number, line.error or TOO_LONG
        elif match:
            start, tag = start or line.number, match[1]
            tags[tag].append(line.text[match.end() :])
        elif tag:
            tags[tag].append(line.text)
    if start:
        yield Row(start, _values(tags), error)


def _values(tags: defaultdict[str, list[str]]) -> dict[str, object]:
    def first(*names: str) -> list[str]:
        return next((tags[name] for name in names if "".join(tags[name]).strip()), [])

    return {
        "id": first("ID", "PMID")[:1],
        "title": without_tags(" ".join(first("TI", "T1", "CT", "BT", "BTI"))),
        "abstract": without_tags(" ".join(first("AB", "N2"))),
        "language": tags["LA"][:1],
        "keywords": ";".join(first("KW", "OT")),
        "authors": first("AU", "A1"),
        "year": first("PY", "Y1", "DA", "DP"),
        "isbn": tags["SN"],
        "doi": first("DO", "AID"),
        "links": tags["UR"],
    }
