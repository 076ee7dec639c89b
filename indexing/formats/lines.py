"""A text file as numbered lines, however it was packed and encoded."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from indexing.errors import InputError

STDIN = Path("-")
MAX_LINE = 10_000_000
_HEAD = 4096
_UNDECODED = re.compile("[\udc80-\udcff]+")
_NOT_ASCII = re.compile("[^\x00-\x7f]+")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FOREIGN = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"%PDF-": "a PDF",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
}


class Line(NamedTuple):
    number: int
    text: str
    error: str | None = None


def read_lines(path: Path) -> Iterator[Line]:
    """Yield each line with a plain line feed. A line that cannot be had carries the cause."""
    number = 0
    try:
        with ExitStack() as stack:
            text = _open_text(path, stack)
            while content := text.readline(MAX_LINE):
                number += 1
                if len(content) == MAX_LINE and not content.endswith("\n"):
                    while (rest := text.readline(MAX_LINE)) and not rest.endswith("\n"):
                        pass
                    yield Line(number, "", f"it has over {MAX_LINE:,} characters. Shorten it")
                else:
                    yield Line(number, _mend(content))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = f"the packed file is damaged or cut off here ({error}). Copy or pack it again"
        if not number:
            raise InputError(f"{path}: {cause}.") from error
        yield Line(number + 1, "", cause)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes] | gzip.GzipFile) -> None:
        self._head, self._rest = head, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        chunk, self._head = self._head[: len(buffer)], self._head[len(buffer) :]
        # read1 hands over what a damaged archive still holds before it raises.
        chunk = chunk or self._rest.read1(len(buffer))  # type: ignore[union-attr]
        buffer[: len(chunk)] = chunk
        return len(chunk)


def _open_text(path: Path, stack: ExitStack) -> io.TextIOWrapper:
    stream: IO[bytes] | gzip.GzipFile
    stream = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
    head = stream.read(_HEAD)
    if head.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=io.BufferedReader(_Rewound(head, stream)))
        head = stream.read1(_HEAD)
    encoding = _encoding(head, path)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    return io.TextIOWrapper(io.BufferedReader(_Rewound(head, stream)), encoding, errors)


def _encoding(head: bytes, path: Path) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    kind = next((kind for mark, kind in _FOREIGN.items() if head.startswith(mark)), None)
    if kind is None:
        even, odd = head[::2].count(0), head[1::2].count(0)
        if max(even, odd) > len(head) / 16 and min(even, odd) < max(even, odd) / 4:
            return "utf-16-be" if even > odd else "utf-16-le"
        if len(re.findall(rb"[\x00-\x08\x0e-\x19\x1b-\x1f]", head)) <= 16 + len(head) / 50:
            return "utf-8"
    raise InputError(
        f"{path} is {kind or 'not a text file'}. Save it as JSON Lines, CSV or TSV, "
        "plain or gzipped."
    )


def _as_cp1252(run: re.Match[str]) -> str:
    return run[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace")


def _mend(line: str) -> str:
    """Read bytes that are not UTF-8 as cp1252, line by line, since files get joined."""
    if line.isascii():
        return line.replace("\0", "").rstrip("\x1a")
    if _UNDECODED.search(line):
        # A line with UTF-8 umlauts is UTF-8 with stray bytes; in any other, "ß“" is no UTF-8 pair.
        wrong = _UNDECODED if re.search("[äöüÄÖÜß]", line) else _NOT_ASCII
        line = wrong.sub(_as_cp1252, line.lstrip("\ufeff"))
    return line.replace("\0", "").rstrip("\x1a").lstrip("\ufeff")
