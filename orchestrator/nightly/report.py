"""A night's short report, for whoever opens the output folder in the morning."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from indexing.results import Result
from orchestrator.ledger.jobs import Job
from orchestrator.nightly.haul import Haul

LISTED = 20


@dataclass(frozen=True)
class Report:
    path: Path
    summary: str
    is_clean: bool


def describe(job: Job, haul: Haul, files: Iterable[Path], failed: Iterable[bytes]) -> list[str]:
    lines = [
        f"Source: {haul.source}",
        f"Job {job.id}, with the model {job.model}",
        f"New or changed records: {job.total:,}",
        f"Unchanged, and skipped: {haul.unchanged:,}",
        *([f"Deleted in the repository: {haul.deleted:,}"] if haul.deleted else []),
        f"Results: {job.tally}",
    ]
    for title, entries in (
        ("Files read", haul.files),
        ("Still being copied, and left for the next run", haul.still_copied),
        ("Unreadable", haul.unreadable),
        ("Failed", (Result.model_validate_json(result).reason for result in failed)),
        ("Written", (path.name for path in files)),
    ):
        if shown := list(itertools.islice(entries, LISTED + 1)):
            lines += ["", f"{title}:", *(f"  {entry}" for entry in shown[:LISTED])]
            lines += ["  and more"] * (len(shown) > LISTED)
    return lines
