"""The documents in a file, a folder or a pipe."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from indexing.errors import InputError
from indexing.formats.archives import NOT_DATA, members, unpacked
from indexing.formats.streams import Document

STDIN = Path("-")


def documents(path: Path, within: str = "") -> Iterator[Document]:
    """Each must be read before the next. Of an archive, only the members `within` a folder."""
    name = "stdin" if path == STDIN else str(path)
    try:
        if path == STDIN:
            yield from unpacked(name, sys.stdin.buffer, within)
        elif path.is_dir():
            files = {file: partial((path / file).open, "rb") for file in files_in(path)}
            yield from members(name, files)
        else:
            with path.open("rb") as source:
                yield from unpacked(name, source, within)
    except OSError as error:
        raise unreadable(error.filename or name, error) from error


def unreadable(name: object, error: OSError) -> InputError:
    return InputError(f"{name} cannot be read: {error.strerror}. Check the path.")


def files_in(folder: Path) -> Iterator[str]:
    for path in sorted(folder.iterdir()):
        if NOT_DATA.search(path.name):
            continue
        if path.is_file():
            yield path.name
        elif path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
            yield from (f"{path.name}/{name}" for name in files_in(path))
