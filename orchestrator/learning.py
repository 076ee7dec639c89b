"""Trains on the ledger's reviews, and on the records that a library adds."""

from collections.abc import Sequence

from indexing.core.config import AgenticConfig
from indexing.core.errors import ModelError
from indexing.core.records import Record
from indexing.core.schemes import Schemes
from indexing.model.store import ModelStore
from indexing.training.loading import with_vocabulary
from indexing.training.own_records import Reviews
from indexing.training.parallel import Parallel
from indexing.training.retraining import Retraining
from orchestrator.ledger import Ledger
from orchestrator.ledger.database import LEARNING

SAMPLE = 1000


def learn(
    ledger: Ledger,
    store: ModelStore,
    config: AgenticConfig,
    parallel: Parallel,
    added: Sequence[Record] = (),
    named: Schemes | None = None,
) -> str:
    """Run one training at a time, and return its report. `named` are the schemes of `--scheme`."""
    with ledger.database.lock(LEARNING) as is_free:
        if not is_free and added:
            raise ModelError("Another training is running. Add these records when it has ended.")
        if not is_free:
            return "Another training on the reviews is running, and is left to it."
        parts = with_vocabulary(store, store.current_parts()) if named else store.current_parts()
        return Retraining(
            store, parts, reviews_in(ledger), config, parallel, added, named or {}
        ).run()


def reviews_in(ledger: Ledger) -> Reviews:
    reviewed, origins = list(ledger.reviews.all()), ledger.reviews.origins()
    reviewed = [entry for entry in reviewed if entry[0] in origins]  # unless undone meanwhile
    numbers = {job for job, _ in origins.values()}
    jobs = [job for job in ledger.jobs.latest(None) if job.id in numbers and job.counts.done]
    done = sum(job.counts.done for job in jobs)
    return Reviews(
        records=[review.as_example(record) for _, record, review in reviewed],
        audited=[origins[number][1] for number, _, _ in reviewed],
        accepted_share=sum(job.counts.accept for job in jobs) / done if done else None,
        of_jobs=[
            record
            for job in jobs
            for record in ledger.history.sample_input(job, round(SAMPLE * job.counts.done / done))
        ],
    )
