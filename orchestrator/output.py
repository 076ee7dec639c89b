"""A job's results as a file."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

from indexing.formats.catalogue import Delivery
from indexing.formats.changes import Library, Stamp
from indexing.formats.names import CATALOGUE_FORMATS
from indexing.formats.writing import opened, write_results
from orchestrator.ledger import Ledger
from orchestrator.ledger.jobs import Job


@dataclass(frozen=True)
class Output:
    path: Path
    format: str
    library: Library
    timezone: str
    decisions: Sequence[str] = ()
    with_review: bool = False
    withdraws: bool = False

    @property
    def is_for_catalogue(self) -> bool:
        return self.format in CATALOGUE_FORMATS

    def write(self, ledger: Ledger, job: Job) -> Counter[str]:
        """For a catalogue, returns what became of the records."""
        if not self.is_for_catalogue:
            write_results(ledger.jobs.results(job, self.decisions), self.path, self.format)
            return Counter()
        stamp = Stamp(
            self.library, dt.datetime.fromtimestamp(job.created, ZoneInfo(self.timezone)).date()
        )
        delivery = Delivery(self.format, stamp, self.with_review, self.withdraws)
        with opened(self.path) as stream:
            return delivery.write(ledger.jobs.pairs(job, self.decisions), stream)
