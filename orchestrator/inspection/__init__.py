"""Reads the ledger, and says what an operator should change. It changes no setting."""

from orchestrator.inspection import checks, drift
from orchestrator.inspection.findings import InspectedJob, Inspection
from orchestrator.ledger import Ledger
from orchestrator.ledger.jobs import Job

_CHECKS = (
    checks.sources,
    checks.unanswered_questions,
    drift.unlike_training,
    drift.failures,
    drift.languages,
    drift.abstracts,
    drift.acceptance,
    checks.useless_retries,
    checks.uncovered_terms,
    checks.removed_headings,
)


def inspect_job(ledger: Ledger, job: Job) -> Inspection:
    """Run every check on a job."""
    inspected = InspectedJob(ledger, job)
    return Inspection(
        job=job.id,
        records=job.counts.done,
        sampled=len(inspected.sample),
        traced=sum(bool(entry.trace) for entry in inspected.sample),
        compared_with=[other.id for other in inspected.earlier],
        findings=[finding for check in _CHECKS for finding in check(inspected)],
    )


def quality_warning(ledger: Ledger, job: Job) -> str:
    """The inspection as text if the job's quality has fallen, or what is in doubt, or ""."""
    if not drift.has_fallen(inspected := InspectedJob(ledger, job)):
        return "".join(f"{f.text} {f.advice}" for f in drift.unlike_training(inspected))
    return f"The quality has fallen against earlier jobs.\n{inspect_job(ledger, job)}"
