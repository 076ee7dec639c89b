"""A job under inspection. What it reads is bounded, whatever the job's size."""

from functools import cached_property

from indexing.records import Record
from orchestrator.ledger import Ledger
from orchestrator.ledger.history import Entry
from orchestrator.ledger.jobs import Job

SAMPLE, EARLIER_SAMPLE = 1000, 300
EARLIER_JOBS = 7
FEWEST = 30
"""Records below which a share says nothing."""


class Run:
    def __init__(self, ledger: Ledger, job: Job) -> None:
        self.ledger, self.job, self.config = ledger, job, job.config

    @cached_property
    def sample(self) -> list[Entry]:
        return self.ledger.history.sample(self.job, SAMPLE)

    @cached_property
    def earlier(self) -> list[Job]:
        """The newest first. A night is compared with the nights of its name, once there are any."""
        jobs = self.ledger.jobs
        nights = jobs.before(self.job, EARLIER_JOBS, same_inputs=True) if self.job.night else []
        return nights or jobs.before(self.job, EARLIER_JOBS)

    @cached_property
    def earlier_records(self) -> list[Record]:
        samples = (self.ledger.history.sample_input(job, EARLIER_SAMPLE) for job in self.earlier)
        return [record for sample in samples for record in sample]

    @cached_property
    def peers(self) -> list[Job]:
        """The earlier jobs with its model and settings, or else with those of the last one."""
        for example in (self.job, *self.earlier[:1]):
            setup = example.model, example.config
            if alike := [job for job in self.earlier if (job.model, job.config) == setup]:
                return alike
        return []

    def with_source(self, name: str) -> dict[str, list[str]]:
        """The setting that adds a source."""
        return {"sources": [*self.config.sources, *[name] * (name not in self.config.source_names)]}
