"""A training from the records to the new model."""

import json
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from indexing.analysis.storage import ArrayFolder
from indexing.core.errors import ModelError
from indexing.core.messages import message
from indexing.core.records import Record, Scheme
from indexing.core.schemes import Schemes
from indexing.model.model import Model
from indexing.model.store import ModelStore, Parts
from indexing.searches.semantic import SemanticSearch
from indexing.training.acceptance import fit_acceptance, fit_selection
from indexing.training.corpus import Corpus, build_corpus, with_headings, write_fingerprints
from indexing.training.embedding import write_embedding
from indexing.training.facets import write_facets
from indexing.training.folds import FEWEST_TO_CALIBRATE, HeldOut, folds, search_fold
from indexing.training.forests import OneSided, fit_classes, fit_rankers
from indexing.training.linear import write_classifiers
from indexing.training.loading import with_adapted
from indexing.training.parallel import Parallel
from indexing.training.schemes import SchemeTrainer, schemes_beside
from indexing.training.semantic import SemanticTrainer
from indexing.training.tables import (
    class_hints,
    write_existing,
    write_labels,
    write_tables,
    write_title_shares,
)
from indexing.vocabulary.headings import Vocabulary


def train(
    store: ModelStore,
    parts: Parts,
    records: list[Record],
    parallel: Parallel,
    schemes: Schemes | None = None,
) -> Parts:
    """Train with the vocabulary, concordances and encoder of `parts`, and return the new parts.

    The `schemes` are learned even from few records.
    """
    kinds = ("vocabulary", "concordance", "encoder")
    parts = {kind: part for kind, part in parts.items() if kind.startswith(kinds)}
    folders = {kind: store.part_folder(part) for kind, part in parts.items()}
    if not (indexed := with_headings(records)):
        raise ModelError("No record has headings. Give the ids of its headings in 'subjects'.")
    with ExitStack() as drafts:
        fold_folders = [drafts.enter_context(store.draft()) for _ in folds(len(indexed))]

        def write(folder: ArrayFolder) -> None:
            corpus, held_out = train_searches(records, folders, folder, fold_folders, parallel)
            write_rankers(corpus, held_out, folder, parts["vocabulary"], parallel)

        learned = {"training": store.add("training", write)}
        training = store.part_folder(learned["training"])
        for scheme in schemes_beside(records, schemes or {}):
            trainer = SchemeTrainer(scheme, records, schemes or {}, parallel)
            write_scheme = partial(trainer.write, training, fold_folders)
            learned[f"scheme.{scheme}"] = store.add("scheme", write_scheme)
    return learned | {kind: parts[kind] for kind in parts.keys() & {"encoder"}}


def with_training(store: ModelStore, now: Parts, learned: Parts) -> Parts:
    """The parts `now`, with the `learned` ones in place of the earlier training."""
    outdated = {"encoder", "llm", "reviews", "reviews.training", "added", "classified"}
    outdated |= {kind for kind in now if kind.startswith(("scheme.", "library"))}
    return with_adapted(store, {kind: now[kind] for kind in now.keys() - outdated} | learned)


def publish_training(store: ModelStore, learned: Parts) -> str:
    """Make the learned parts the current model, and return its version."""

    def checked(now: Parts) -> Parts:
        parts = with_training(store, now, learned)
        store.open(store.register(parts))  # a broken model is never published
        return parts

    return store.publish(checked)


def train_searches(
    records: list[Record],
    parts: dict[str, ArrayFolder],
    folder: ArrayFolder,
    fold_folders: Sequence[ArrayFolder],
    parallel: Parallel,
) -> tuple[Corpus, list[HeldOut]]:
    """Train the searches on all records, and again without each fold, which they then search."""
    vocabulary = Vocabulary(parts["vocabulary"])
    corpus = build_corpus(with_headings(records), vocabulary, parallel)
    encoder = parts.get("encoder")
    trainer = SemanticTrainer(corpus, vocabulary, encoder, parallel) if encoder else None
    held_out_rows = list(zip(fold_folders, folds(len(corpus)), strict=True))
    everything = np.arange(len(corpus))
    plans = [(folder, everything)]
    plans += [(target, np.setdiff1d(everything, fold)) for target, fold in held_out_rows]

    def embed(number: int) -> None:
        target, rows = plans[number]
        shown = replace(parallel, cores=1) if number == 0 else Parallel()
        write_embedding(part := corpus.only(rows), target, shown)
        write_labels(part.names, part.headings.sum(axis=0), target / "labels")
        write_title_shares(part, target / "titles")
        write_existing(part, target / "existing")
        if trainer:
            trainer.write(rows, part, target / "semantic", shown)

    list(replace(parallel, track=Parallel().track).map("", embed, range(len(plans))))
    hints = {
        s: class_hints(s, ids, vocabulary, corpus.ranked, parts)
        for s, (ids, _) in corpus.classes.items()
    }
    for target, rows in plans:
        part = corpus.only(rows)
        write_tables(part, vocabulary, hints, target)
        write_classifiers(part, target / "learned", parallel)
        write_fingerprints(records if target is folder else part.records, target)
    write_facets(corpus, [r for r in records if not r.subjects], vocabulary, folder, parallel)
    held_out = []
    for target, fold in held_out_rows:
        model = Model("fold", parts | {"training": target})
        if trainer and isinstance(semantic := model.searches["semantic"], SemanticSearch):
            semantic.encoder = trainer
        held_out += search_fold(corpus, fold, model, parallel)
    return corpus, held_out


def write_rankers(
    corpus: Corpus,
    held_out: Sequence[HeldOut],
    folder: ArrayFolder,
    vocabulary: str,
    parallel: Parallel,
) -> None:
    """Write the forests and thresholds, or else why the model is not calibrated."""
    about: dict[str, object] = {"vocabulary": vocabulary, "records": len(corpus)}
    uncalibrated = message(
        "The model has too little training data for calibrated probabilities: {cause}."
    )
    if not held_out:
        cause = f"{len(corpus):,} records, where it needs {FEWEST_TO_CALIBRATE}"
        about["why_uncalibrated"] = uncalibrated.format(cause=cause)
    else:
        try:
            about |= {"why_uncalibrated": ""} | _calibrate(corpus, held_out, folder, parallel)
        except OneSided:
            cause = "its records are one-sided, with too few right or too few wrong candidates"
            about["why_uncalibrated"] = uncalibrated.format(cause=cause)
    folder.put_text("about.json", json.dumps(about, indent=1))


def _calibrate(
    corpus: Corpus, held_out: Sequence[HeldOut], folder: ArrayFolder, parallel: Parallel
) -> dict[str, object]:
    """Write the forests and the thresholds, and return what `about.json` says of them."""
    rankers = fit_rankers(held_out, parallel)
    for name, forest in rankers.forests.items():
        folder.put_text(f"{name}.forest", forest.text)
    selection = fit_selection(held_out, rankers.rankings[-1])
    fit_acceptance(held_out, rankers.rankings, selection).save(folder)

    def write_classes(scheme: Scheme) -> None:
        with suppress(OneSided):  # the scheme then keeps the neighbours' vote, uncalibrated
            forest = fit_classes(scheme, held_out, rankers.rankings[-1])
            (folder / f"classes.{scheme}").put_text("classes.forest", forest.text)

    list(parallel.map("Learning classes", write_classes, list(corpus.classes)))
    return {
        "unseen_from": selection.unseen_from,
        "unseen_names_from": selection.unseen_names_from,
        "forests": list(rankers.forests),
    }
