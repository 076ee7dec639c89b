"""A document: a stream of bytes with a name, whose beginning can be looked at first."""

import codecs
import gzip
import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import IO, Any

from indexing.formats.rows import clean

HEAD = 65_536
MAX_RECORD = 10_000_000
IN_MEMORY = 20_000_000
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)


@dataclass
class Document:
    name: str
    """For messages: the path, and the place in an archive."""
    head: bytes
    stream: IO[bytes]
    is_member: bool = False
    key: bytes = b""
    """In Annif's corpora, the file beside a text that has its headings."""
    damage: str | None = None
    """Why the stream has ended early."""

    @classmethod
    def of(cls, name: str, content: bytes) -> "Document":
        return cls(name, content, io.BytesIO(content))

    @classmethod
    def reading(cls, name: str, source: Any, meter: Callable[[int], None]) -> "Document":
        """`meter` hears of each piece's size."""
        document = cls.of(name, b"")
        document.stream = io.BufferedReader(_Feed(source, meter, document), HEAD)
        return document

    @classmethod
    def broken(cls, name: str, cause: str) -> "Document":
        return cls(name, b"", io.BytesIO(), damage=cause)

    def narrowed(self) -> "Document":
        """UTF-16 and UTF-32 become UTF-8."""
        if not (encoding := _wide_encoding(self.head)):
            return self
        return self.reading(self.name, _Recoded(self, encoding), lambda _: None)

    @cached_property
    def label(self) -> str:
        return clean(PurePath(self.name).name)

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        with tempfile.SpooledTemporaryFile(IN_MEMORY) as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy

    def pieces(self, separator: bytes) -> Iterator[tuple[int, bytes | None]]:
        """The stream cut after each match, with each piece's offset. One too long is None."""
        pattern, rest, offset, lost = re.compile(separator), b"", 0, 0
        while chunk := self.stream.read(max(HEAD, len(rest))):
            start, rest = 0, rest + chunk
            for match in pattern.finditer(rest, len(rest) - len(chunk)):
                size = lost + match.end() - start
                yield offset, None if size > MAX_RECORD else rest[start : match.end()]
                start, offset, lost = match.end(), offset + size, 0
            if len(rest := rest[start:]) > MAX_RECORD:
                rest, lost = b"", lost + len(rest)
        if rest or lost:
            yield offset, None if lost else rest


class _Feed(io.RawIOBase):
    """A stream that can be looked into before it is read, since a pipe cannot seek."""

    def __init__(self, source: Any, meter: Callable[[int], None], document: Document) -> None:
        self._source, self._meter, self._document = source, meter, document
        while len(document.head) < HEAD and (chunk := self._take(HEAD)):
            document.head += chunk
        self._held = document.head

    def _take(self, size: int) -> bytes:
        try:
            # read1 hands over what a damaged archive still holds before it raises.
            chunk: bytes = b"" if self._document.damage else self._source.read1(size)
        except DAMAGE as error:
            cause = f"the packed file is damaged or cut off here ({error}). Copy or pack it again"
            self._document.damage, chunk = cause, b""
        self._meter(len(chunk))
        return chunk

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        chunk, self._held = self._held[: len(buffer)], self._held[len(buffer) :]
        chunk = chunk or self._take(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


class _Recoded:
    def __init__(self, document: Document, encoding: str) -> None:
        self._text = io.TextIOWrapper(document.stream, encoding, "replace", newline="")
        self._document = document

    def read1(self, size: int) -> bytes:
        if not (text := self._text.read(size // 4)) and self._document.damage:
            raise EOFError("it ends early")
        return text.encode()


def _wide_encoding(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[:4096:2].count(0), head[1:4096:2].count(0)
    if max(even, odd) > len(head[:4096]) / 16 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
