"""A document as text, however it was encoded."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from indexing.errors import InputError
from indexing.formats.documents import MAX_RECORD, Document, documents

MAX_LINE = MAX_RECORD
_UNDECODED = re.compile("[\udc80-\udcff]+")
_NOT_ASCII = re.compile("[^\x00-\x7f]+")


class Line(NamedTuple):
    number: int
    text: str
    error: str | None = None


def read_lines(path: Path) -> Iterator[Line]:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    for document in documents(path):
        yield from lines_of(document)


def lines_of(document: Document) -> Iterator[Line]:
    """Yield each line with a plain line feed. A line that cannot be had carries the cause."""
    number, text = 0, io.TextIOWrapper(document.stream, "utf-8", "surrogateescape")
    while content := text.readline(MAX_LINE):
        if document.damage and not content.endswith("\n"):
            break
        number += 1
        if len(content) == MAX_LINE and not content.endswith("\n"):
            while (rest := text.readline(MAX_LINE)) and not rest.endswith("\n"):
                pass
            yield Line(number, "", f"it has over {MAX_LINE:,} characters. Shorten it")
        else:
            yield Line(number, _mend(content, "cp1252"))
    if document.damage:
        yield Line(number + 1, "", document.damage)


def decode(content: bytes, fallback: str = "cp1252") -> str:
    return _mend(content.decode("utf-8", "surrogateescape"), fallback)


def _mend(text: str, fallback: str) -> str:
    """Read bytes that are not UTF-8 in another encoding, piece by piece, since files get joined."""

    def recoded(run: re.Match[str]) -> str:
        return run[0].encode("utf-8", "surrogateescape").decode(fallback, "replace")

    if not text.isascii() and _UNDECODED.search(text):
        # With UTF-8 umlauts it is UTF-8 with stray bytes; in any other text "ß“" is no UTF-8 pair.
        wrong = _UNDECODED if re.search("[äöüÄÖÜß\u0308]", text) else _NOT_ASCII
        text = wrong.sub(recoded, text.lstrip("\ufeff"))
    return text.replace("\0", "").rstrip("\x1a").lstrip("\ufeff")
