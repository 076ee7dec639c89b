"""Unpacks gzip and zip, within limits."""

import gzip
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import PurePath
from typing import IO, Any

from indexing.errors import LimitError
from indexing.formats.streams import DAMAGE, HEAD, Document

MAX_ARCHIVES = 3
ALWAYS_UNPACKED, MAX_RATIO = 20_000_000, 500
NOT_DATA = re.compile(r"^[.~]|~$|^(thumbs\.db|desktop\.ini|__MACOSX|lost\+found)$", re.IGNORECASE)

_OFFICE = {"[Content_Types].xml", "mimetype"}
_KEYS = (".tsv", ".key")


class _Allowance:
    """What one file may unpack to, with all the archives in it."""

    def __init__(self, name: str) -> None:
        self._name, self.packed, self._unpacked = name, 0, 0

    def earn(self, size: int) -> None:
        self.packed += size

    def spend(self, size: int) -> None:
        self._unpacked += size
        self.check(self._unpacked, self.packed)

    def check(self, unpacked: int, packed: int) -> None:
        if unpacked > max(ALWAYS_UNPACKED, MAX_RATIO * packed):
            raise LimitError(
                f"{self._name} unpacks to over {MAX_RATIO} times its size. If that is as it should "
                "be, unpack it first."
            )


def unpacked(name: str, source: IO[bytes], within: str) -> Iterator[Document]:
    allowance = _Allowance(name)
    return _unpack(Document.reading(name, source, allowance.earn), allowance, 0, within)


def _unpack(
    document: Document, allowance: _Allowance, depth: int, within: str = ""
) -> Iterator[Document]:
    name, head = document.name, document.head
    if not head.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
        yield document.narrowed()
    elif depth == MAX_ARCHIVES:
        raise LimitError(f"{name} is packed over {MAX_ARCHIVES} times. Unpack it first.")
    elif head.startswith(b"PK"):
        with document.seekable() as file:
            yield from _unzip(document, file, allowance, depth + 1, within)
    else:
        inner = Document.reading(name, gzip.GzipFile(fileobj=document.stream), allowance.spend)
        yield from _unpack(inner, allowance, depth + 1, within)


def _unzip(
    document: Document, file: IO[bytes], allowance: _Allowance, depth: int, within: str
) -> Iterator[Document]:
    name = document.name
    try:
        archive = zipfile.ZipFile(file)
    except (*DAMAGE, OSError, ValueError, NotImplementedError) as error:
        yield Document.broken(
            name, f"the zip archive or spreadsheet is damaged ({error}). Copy it again"
        )
        return
    allowance.check(sum(entry.file_size for entry in archive.infolist()), allowance.packed)
    if _OFFICE.intersection(archive.namelist()):
        yield Document(name, document.head, file)
        return
    files: dict[str, Callable[[], IO[bytes]]] = {
        entry.filename: partial(archive.open, entry)
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename)
        if not entry.is_dir() and within in entry.filename
        if not any(map(NOT_DATA.search, PurePath(entry.filename).parts))
    }
    yield from members(name, files, allowance, depth)


def members(
    parent: str, files: dict[str, Any], outer: _Allowance | None = None, depth: int = 0
) -> Iterator[Document]:
    """The documents of a folder or an archive, each opened by its entry in `files`."""
    stems = {name: name[:-4] for name in files if name.lower().endswith((".txt", ".pdf"))}
    keys = {
        name: stem + end for name, stem in stems.items() for end in _KEYS if stem + end in files
    }
    for member in sorted(files.keys() - {stem + end for stem in stems.values() for end in _KEYS}):
        name = f"{parent}/{member}"
        allowance = outer or _Allowance(name)
        with ExitStack() as stack:
            try:
                source = stack.enter_context(files[member]())
                key = (
                    stack.enter_context(files[keys[member]]()).read(HEAD) if member in keys else b""
                )
            except (*DAMAGE, OSError, ValueError, RuntimeError) as error:
                inner = iter(
                    [Document.broken(name, f"it cannot be opened ({error}). Copy it again")]
                )
                key = b""
            else:
                meter = allowance.spend if outer else allowance.earn
                inner = _unpack(Document.reading(name, source, meter), allowance, depth)
            for document in inner:
                document.is_member, document.key = True, document.key or key
                yield document
