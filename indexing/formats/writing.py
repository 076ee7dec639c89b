"""Results as JSON Lines for programs, or as a table for people."""

import csv
import gzip
import io
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from indexing.errors import InputError
from indexing.files import replacing
from indexing.records import SCHEMES
from indexing.results import Result

STDOUT = Path("-")
_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", "": "jsonl"} | {
    ".csv": "csv",
    ".tsv": "tsv",
}
_COLUMNS = ("id", "title", "decision", "subjects", "labels", "scores", *SCHEMES, "others", "reason")


def output_format(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS:
        raise InputError(
            f"{path}: '{suffix}' is not an output format. End the name in .jsonl, .csv or .tsv, "
            "or choose one with --to."
        )
    return _FORMATS[suffix]


def write_results(results: Iterable[bytes], path: Path, target_format: str) -> None:
    """Write results, given as JSON, so that the file appears only when it is whole."""
    with ExitStack() as stack:
        stream: IO[bytes] | gzip.GzipFile
        stream = sys.stdout.buffer if path == STDOUT else stack.enter_context(replacing(path))
        if path.suffix.lower() == ".gz":
            stream = stack.enter_context(gzip.GzipFile("", "wb", 4, stream, mtime=0))
        if target_format == "jsonl":
            stream.writelines(result + b"\n" for result in results)
            return
        # Without the byte order mark Excel garbles umlauts.
        text = io.TextIOWrapper(stream, "utf-8-sig", newline="")
        table = csv.writer(text, delimiter="\t" if target_format == "tsv" else ",")
        table.writerow(_COLUMNS)
        table.writerows(_row(Result.model_validate_json(result)) for result in results)
        text.detach()


def _row(result: Result) -> list[str]:
    selected = [subject for subject in result.subjects if subject.selected]
    others = [subject for subject in result.subjects if not subject.selected]
    cells = [
        result.id,
        result.title,
        result.decision,
        "; ".join(subject.id for subject in selected),
        "; ".join(subject.label for subject in selected),
        "; ".join(f"{subject.score:.2f}" for subject in selected),
        *(
            "; ".join(entry.notation for entry in result.classes.get(scheme, []) if entry.selected)
            for scheme in SCHEMES
        ),
        "; ".join(f"{subject.label} [{subject.id}]" for subject in others),
        result.reason,
    ]
    # A spreadsheet would run a cell that begins like a formula.
    return [f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell for cell in cells]
