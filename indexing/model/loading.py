"""Puts vocabularies, schemes and concordances into the model."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from indexing.errors import ModelError
from indexing.model.adapting import adapt, is_fitted
from indexing.model.model import Model
from indexing.model.store import ModelStore, Parts
from indexing.records import Scheme
from indexing.vocabulary.edition import Edition
from indexing.vocabulary.headings import Vocabulary, write_vocabulary
from indexing.vocabulary.reading import read_edition
from indexing.vocabulary.schemes import Entry, Mapping, write_captions, write_concordance


def load_vocabulary(store: ModelStore, part: str) -> str:
    return store.publish(lambda parts: fitted(store, parts | {"vocabulary": part}))


def add_edition(store: ModelStore, edition: Edition, extends: bool = False) -> str:
    """Its part. Redirects outlive their edition, and without headings it changes the loaded one."""
    if part := store.current_parts().get("vocabulary"):
        if extends or not edition.headings:
            edition = edition.after(
                store.open(store.register({"vocabulary": part})).vocabulary.edition()
            )
        else:
            with suppress(OSError, ValueError, EOFError):  # loading again mends a damaged one
                edition = edition.after(Edition({}, Vocabulary(store.shelf(part)).redirects()))
    if not edition.headings:
        raise ModelError(
            f"The files have only redirects and deletions ({len(edition.withdrawn):,}), and leave "
            "no heading. Load them with or after the vocabulary."
        )
    return store.add("vocabulary", partial(write_vocabulary, edition))


def load_classes(store: ModelStore, scheme: Scheme, entries: Sequence[Entry]) -> str:
    part = store.add("classes", partial(write_captions, entries))
    return store.publish(lambda parts: parts | {f"classes.{scheme}": part})


def load_concordances(store: ModelStore, mappings: dict[tuple[str, Scheme], list[Mapping]]) -> str:
    added = {
        f"concordance.{source}.{target}": store.add(
            "concordance", partial(write_concordance, source, own)
        )
        for (source, target), own in mappings.items()
    }
    return store.publish(lambda parts: parts | added)


def fitted(store: ModelStore, parts: Parts) -> Parts:
    """The parts, with the training adapted if it was done for another vocabulary."""
    parts = {kind: part for kind, part in parts.items() if kind != "adapted"}
    shelves = {kind: store.shelf(part) for kind, part in parts.items()}
    if "training" not in parts or is_fitted(shelves["training"], parts["vocabulary"]):
        return parts
    return parts | {"adapted": store.add("training", partial(adapt, shelves))}


def open_model(store: ModelStore, vocabulary: Path | None = None) -> Model:
    """The current model, or for one run the same with another vocabulary."""
    if vocabulary:
        part = add_edition(store, read_edition([vocabulary]))
        parts = store.current_parts()
        if parts.get("vocabulary") != part:
            parts = fitted(store, parts | {"vocabulary": part})
        return store.open(store.register(parts))
    return store.open(store.require_current())
