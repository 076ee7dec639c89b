"""A job in this process, without Redis."""

from collections.abc import Callable

from indexing.agents.meta import MetaAgent
from indexing.errors import OrchestrationError, SchlagwerkError
from indexing.llm.questions import Answers
from orchestrator.ledger import Ledger
from orchestrator.ledger.jobs import Job


def run_here(
    ledger: Ledger, job: Job, meta: MetaAgent, llm: Answers | None, watch: Callable[[Job], object]
) -> None:
    """The caller holds the job, so a batch that is in flight was left by a process that died."""
    for batch in ledger.batches.in_flight(job):
        ledger.batches.blame(job, batch, "its process was killed")
    while batches := ledger.batches.claim(job, 1):
        [batch] = batches
        try:
            cases = meta.work_out(records := ledger.batches.records(batch), llm)
            results = meta.conclude(records, cases, ledger.reviews.of_works)
        except OrchestrationError as error:
            ledger.batches.blame(job, batch, str(error))
        except SchlagwerkError:
            raise
        except Exception as error:  # whatever one record causes must stop no other
            ledger.batches.blame(job, batch, f"{type(error).__name__}: {error}")
        else:
            ledger.batches.finish(batch, results, meta.traces(cases))
        watch(ledger.jobs.get(job.id))
