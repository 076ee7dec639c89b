"""Output files, which appear only when they are whole."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from indexing.errors import InputError
from indexing.files import replacing
from indexing.formats.names import EXTENSIONS
from indexing.formats.sheets import write_csv, write_excel
from indexing.results import Result

STDOUT = Path("-")


def output_format(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    for name, suffixes in EXTENSIONS.items():
        if suffix in suffixes:
            return name
    usual = ", ".join(suffixes[0] for suffixes in EXTENSIONS.values())
    raise InputError(
        f"{path}: '{suffix}' is not an output format. End the name in one of {usual}, or choose "
        "a format with --to."
    )


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    with ExitStack() as stack:
        stream: Any = sys.stdout.buffer if path == STDOUT else stack.enter_context(replacing(path))
        if path.suffix.lower() == ".gz":
            stream = stack.enter_context(gzip.GzipFile("", "wb", 4, stream, mtime=0))
        yield stream


def write_results(results: Iterable[bytes], path: Path, target_format: str) -> None:
    """Write results, given as JSON, for programs or for people."""
    parsed = map(Result.model_validate_json, results)
    with opened(path) as stream:
        if target_format == "jsonl":
            stream.writelines(result + b"\n" for result in results)
        elif target_format == "xlsx":
            write_excel(parsed, stream)
        else:
            write_csv(parsed, stream, "\t" if target_format == "tsv" else ",")
