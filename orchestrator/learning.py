"""Learns from the ledger's reviews, one training at a time."""

from indexing.model.store import ModelStore
from indexing.settings import AgenticConfig
from indexing.training.retraining import retrain
from indexing.training.work import Work
from orchestrator.ledger import Ledger


def learn(ledger: Ledger, store: ModelStore, config: AgenticConfig, work: Work) -> str:
    """What came of it."""
    with ledger.database.lock("learning") as is_free:
        if not is_free:
            return "Another training on the reviews is running, and is left to it."
        reviewed = [review.as_example(record) for _, record, review in ledger.reviews.all()]
        return retrain(store, reviewed, config, work)
