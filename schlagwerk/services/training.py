"""Runs a training, and reports the records that were left out and the model that it made."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from indexing.agents.planning import complexities
from indexing.analysis.text import Text, Texts
from indexing.core.config import AgenticConfig
from indexing.core.errors import ModelError, SettingsError
from indexing.core.notations import normalise
from indexing.core.records import Record, language_of
from indexing.core.schemes import Schemes
from indexing.model.model import TO_REVIEW, Model
from indexing.model.store import ModelStore, Parts
from indexing.searches.semantic import has_extra, require_extra
from indexing.training.adapting import records_in
from indexing.training.corpus import Examples, collect, with_headings, write_examples
from indexing.training.effort import library_steps, training_steps
from indexing.training.loading import load_specialist, open_model, with_vocabulary
from indexing.training.parallel import Parallel
from indexing.training.train import publish_training, train
from indexing.vocabulary.headings import Vocabulary
from orchestrator.learning import learn
from orchestrator.ledger import Ledger
from schlagwerk.services.schemes import (
    report_schemes,
    require_classes,
    train_schemes_alone,
)
from schlagwerk.settings import FILE_NAME, Settings
from schlagwerk.terminal import WholeProgress, bar, count, say, tracked

SHOWN = 5


def run_training(
    settings: Settings,
    records: Iterable[Record],
    source: str,
    semantic: bool | None,
    specialist: str | None = None,
    schemes: Schemes | None = None,
) -> None:
    """Train a model with these `schemes`, or a specialist, and make it current."""
    started = time.monotonic()
    if specialist:
        records = _in_domain(records, settings, specialist)
    store = ModelStore(settings.models)
    before, schemes = store.current_parts(), schemes or {}
    parts = {k: part for k, part in before.items() if k.startswith(("vocabulary", "concordance"))}
    parts = with_vocabulary(store, parts) if schemes else parts
    headings = store.open(store.register(parts)).vocabulary
    usable = _usable(records, headings, source, schemes)
    if not (specialist or with_headings(usable)):
        model = train_schemes_alone(settings, usable, schemes, _parallel(settings))
        report_schemes(model, before, store.parts(model.version))
        say(f"The model is now {model.version}, in {store.folder}.")
        return
    if not specialist:
        _say_what_is_replaced(store, before)
    if semantic or (semantic is None and has_extra()):
        require_extra("The semantic search was asked for")
        from indexing.training.encoder import write_encoder

        say(f"Preparing {settings.semantic_model} for the semantic search.")
        parts["encoder"] = store.add("encoder", partial(write_encoder, settings.semantic_model))
    cores = settings.processes
    steps = training_steps(len(usable), len(headings), "encoder" in parts, cores)
    with _whole_progress(steps, cores) as parallel:
        learned = train(store, parts, usable, parallel, settings.schemes | schemes)
    if specialist:
        model = store.open(load_specialist(store, specialist, learned)).specialist(specialist)
        config = settings.config.of_specialists[specialist]
    else:
        learned["examples"] = store.add("examples", partial(write_examples, usable))
        model, config = store.open(publish_training(store, learned)), settings.config
        report_schemes(model, before, store.parts(model.version))
    seconds = time.monotonic() - started
    say(f"Trained on {count(len(usable), 'record')} in {seconds:.0f} s.")
    say(f"The model is now {model.version}, in {store.folder}.")
    _report_acceptance(model, config)


def _in_domain(records: Iterable[Record], settings: Settings, name: str) -> list[Record]:
    """Those that meet the specialist's conditions, by the classes that librarians gave."""
    if name not in settings.config.specialists:
        raise SettingsError(
            f"There is no specialist {name}. Describe it under [specialists.{name}] in {FILE_NAME}."
        )
    if not settings.specialists[name].own_model:
        raise SettingsError(f"specialists.{name} would not use it. Remove `own_model = false`.")

    def fits(record: Record) -> bool:
        text = Text.of(record.title, record.abstract)
        classes = {
            scheme: [notation for written in given for notation in normalise(scheme, written)]
            for scheme, given in record.classes.items()
        }
        language = language_of(record.language, text.german_share)
        return settings.specialists[name].fits(classes, language, *complexities(Texts.of([text])))

    kept = [record for record in tracked(records, "Choosing") if record.error or fits(record)]
    if all(record.error for record in kept):
        raise ModelError(
            f"No record meets the conditions of [specialists.{name}]. Change them, or give "
            "records that have such classes."
        )
    return kept


def run_adding(
    settings: Settings, records: Iterable[Record], source: str, schemes: Schemes
) -> None:
    """Learn from these records too, on top of the current model."""
    store, started = ModelStore(settings.models), time.monotonic()
    before = store.current_parts()
    parts = with_vocabulary(store, before) if schemes else before
    headings = store.open(store.register(parts)).vocabulary
    added = _usable(records, headings, source, schemes)
    ledger, cores = Ledger(settings.ledger_url), settings.processes
    steps = library_steps(len(added), len(headings), cores)
    with _whole_progress(steps, cores) as parallel:
        report = learn(ledger, store, settings.config, parallel, added, schemes)
    say(f"Trained with {count(len(added), 'record')} in {time.monotonic() - started:.0f} s.")
    report_schemes(open_model(store), before, store.current_parts())
    say(report)


def learn_from_reviews(settings: Settings) -> None:
    ledger, store = Ledger(settings.ledger_url), ModelStore(settings.models)
    cores, headings = settings.processes, open_model(store).vocabulary
    steps = library_steps(ledger.reviews.count(), len(headings), cores)
    with _whole_progress(steps, cores) as parallel:
        report = learn(ledger, store, settings.config, parallel)
    say(report)


def _usable(
    records: Iterable[Record], vocabulary: Vocabulary, source: str, schemes: Schemes
) -> list[Record]:
    """The records that can be learned from. It says what is left out."""
    try:
        examples = collect(tracked(records, "Reading"), vocabulary, for_classes=bool(schemes))
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from error
    _report(examples)
    require_classes(examples.records, schemes, source)
    return examples.records


def _say_what_is_replaced(store: ModelStore, parts: Parts) -> None:
    with suppress(ModelError):  # training again mends a damaged model
        sizes = [
            records_in(store.part_folder(parts[k])) for k in ("training", "library") if k in parts
        ]
        if sizes:
            say(
                f"This replaces what the model has learned from {count(sum(sizes), 'record')}. "
                "`train --add` would keep it, and `schlagwerk rollback` brings it back."
            )


@contextmanager
def _whole_progress(steps: Sequence[tuple[str, float]], cores: int) -> Iterator[Parallel]:
    """A `Parallel` that shows these steps in one bar."""
    with closing(WholeProgress("Training", steps)) as progress:
        yield Parallel(cores, progress.track)


def _parallel(settings: Settings) -> Parallel:
    return Parallel(settings.processes, _track)


def _track(items: Iterable[Any], step: str, total: int) -> Iterator[Any]:
    with bar(step, total, unit="steps") as progress:
        for item in items:
            yield item
            progress.update()


def _report(examples: Examples) -> None:
    for error in examples.unreadable[:SHOWN]:
        say(f"Left out: {error}")
    for number, cause in (
        (len(examples.unreadable), "that cannot be read"),
        (examples.without_text, "without text"),
        (examples.without_headings, "without a heading of the vocabulary or a class"),
        (examples.repeated, "with the same text and headings as an earlier one"),
    ):
        if number:
            say(f"Left out {count(number, 'record')} {cause}.")
    for line in examples.wrong_classes.lines():
        say(line)
    if unknown := examples.unknown:
        some = ", ".join(name for name, _ in unknown.most_common(SHOWN))
        say(
            f"Ignored {count(len(unknown), 'heading')} that the vocabulary lacks, such as {some}. "
            "To learn them, load a vocabulary that has them."
        )


def _report_acceptance(model: Model, config: AgenticConfig) -> None:
    if not model.acceptance:
        say(f"{model.why_uncalibrated} {TO_REVIEW}")
        return
    for kind in model.acceptance.criteria:
        if model.acceptance.threshold(kind, config) is None:
            say(model.acceptance.why_no_threshold(kind, config))
