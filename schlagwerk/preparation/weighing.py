"""Asks the language model about a sample of indexed records, and saves what its word is worth."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence

from indexing.agents.meta import MetaAgent
from indexing.errors import InputError, ModelError, ServiceError
from indexing.evaluation.evaluation import testable
from indexing.llm.questions import Answers
from indexing.model.loading import open_model
from indexing.model.store import ModelStore
from indexing.records import Record
from indexing.training.train import FEWEST_TO_CALIBRATE
from indexing.training.weighing import FEWEST, save_weighing, weigh
from orchestrator.ledger.tally import Tally
from schlagwerk.settings import Settings
from schlagwerk.terminal.progress import bar, count, say
from schlagwerk.work.language_model import say_its_cost

LARGEST_SHARE = 0.2
AGAIN = "run `schlagwerk train --only-llm` on indexed records that were not in the training"


def set_aside(records: Sequence[Record], size: int) -> tuple[list[Record], list[Record]]:
    """The records to train on, and a sample: on its own records the ranker needs no advice."""
    usable = [place for place, record in enumerate(records) if record.subjects and not record.error]
    size = min(size, int(LARGEST_SHARE * len(usable)), len(usable) - FEWEST_TO_CALIBRATE)
    if size < FEWEST:
        needed = FEWEST_TO_CALIBRATE + FEWEST
        say(f"The language model gets no weight: that takes {needed} indexed records.")
        return list(records), []
    aside = set(random.Random(0).sample(usable, size))
    kept = [record for place, record in enumerate(records) if place not in aside]
    return kept, [records[place] for place in sorted(aside)]


def run_weighing(settings: Settings, llm: Answers, records: Iterable[Record], size: int) -> None:
    store = ModelStore(settings.models)
    model = open_model(store)
    if not model.calibrated:
        raise ModelError(f"{model.why_uncalibrated} The language model gets no weight until then.")
    unseen = list(testable(records, model, Counter()))
    if len(unseen) < FEWEST:
        raise InputError(
            f"The language model's weight needs {FEWEST} indexed records that the model was not "
            f"trained on, and there are {len(unseen)}. Give more to `schlagwerk train --llm`."
        )
    sample = random.Random(0).sample(unseen, min(size, len(unseen)))
    meta, cases = MetaAgent(model, settings.config), []
    with bar("Asking the language model", len(sample)) as progress:
        for record in sample:
            cases += meta.work_out([record], llm)
            progress.update()
    tally = Tally.of(meta.conclude(sample, cases))
    say_its_cost(tally, settings.llm_token_budget)
    if tally.unanswered_server + tally.unanswered_budget > len(sample) / 2:
        raise ServiceError(f"Too few answers for a weight. Mend the cause, and {AGAIN}.")
    weighing = weigh(sample, cases, model, settings.config)
    version = save_weighing(store, weighing, store.parts(model.version)["training"])
    for what, weights in (("headings", weighing.headings), ("classes", weighing.classes)):
        outcome = "improves on the ranker" if weights else "is no clear gain, and will only explain"
        say(f"On {count(len(sample), 'record')}, its choice of {what} {outcome}.")
    say(f"The model is now {version}, in {store.folder}.")
