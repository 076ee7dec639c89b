"""Runs a training, and tells the user what went into it and what came of it."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from indexing.agents.terms import complexities
from indexing.errors import ModelError, SettingsError
from indexing.languages import language_of
from indexing.model.loading import load_specialist
from indexing.model.model import Model
from indexing.model.store import ModelStore
from indexing.records import Record
from indexing.semantic import has_extra, require_extra
from indexing.settings import AgenticConfig
from indexing.text import Text
from indexing.texts import Texts
from indexing.training.examples import Examples, collect, write_examples
from indexing.training.train import go_live, train
from indexing.training.work import Work
from indexing.vocabulary.notations import normalise
from orchestrator.learning import learn
from orchestrator.ledger import Ledger
from schlagwerk.settings import FILE_NAME, Settings
from schlagwerk.terminal.progress import bar, count, say, tracked

SHOWN = 5


def run_training(
    settings: Settings,
    records: Iterable[Record],
    source: str,
    semantic: bool | None,
    specialist: str | None = None,
) -> None:
    started = time.monotonic()
    if specialist:
        records = _in_domain(records, settings, specialist)
    store = ModelStore(settings.models)
    parts = {
        kind: part
        for kind, part in store.current_parts().items()
        if kind.startswith(("vocabulary", "concordance"))
    }
    headings = store.open(store.register(parts)).vocabulary
    try:
        examples = collect(tracked(records, "Reading"), headings)
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from error
    _report(examples)
    if semantic or (semantic is None and has_extra()):
        require_extra("The semantic search was asked for")
        from indexing.semantic.conversion import write_encoder

        say(f"Preparing {settings.semantic_model} for the semantic search.")
        parts["encoder"] = store.add("encoder", partial(write_encoder, settings.semantic_model))
    learned = train(store, parts, examples.records, _work(settings))
    if specialist:
        model = store.open(load_specialist(store, specialist, learned)).specialist(specialist)
        config = settings.config.of_specialists[specialist]
    else:
        learned["examples"] = store.add("examples", partial(write_examples, examples.records))
        model, config = store.open(go_live(store, learned)), settings.config
    seconds = time.monotonic() - started
    say(f"Trained on {count(len(examples.records), 'record')} in {seconds:.0f} s.")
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
            scheme: [notation for written in own for notation in normalise(scheme, written)]
            for scheme, own in record.classes.items()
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


def learn_from_reviews(settings: Settings) -> None:
    ledger, store = Ledger(settings.ledger_url), ModelStore(settings.models)
    say(learn(ledger, store, settings.config, _work(settings)))


def _work(settings: Settings) -> Work:
    return Work(max(settings.workers, 1), _track)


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
        (examples.without_headings, "without a heading of the vocabulary"),
        (examples.repeated, "with the same text and headings as an earlier one"),
    ):
        if number:
            say(f"Left out {count(number, 'record')} {cause}.")
    if unknown := examples.unknown:
        some = ", ".join(name for name, _ in unknown.most_common(SHOWN))
        say(
            f"Ignored {count(len(unknown), 'heading')} that the vocabulary lacks, such as {some}. "
            "To learn them, load a vocabulary that has them."
        )


def _report_acceptance(model: Model, config: AgenticConfig) -> None:
    if not model.judge:
        say(f"{model.why_uncalibrated} Every record will go to review.")
        return
    for kind in model.judge.limits:
        if model.judge.cut_off(kind, config) is None:
            say(model.judge.why_no_cut_off(kind, config))
