"""Learns a class scheme from a library's records, on top of a training that stays as it is."""

import tempfile
import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from indexing.analysis.arrays import Array, Matrix, Ragged, find
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.terms import TermIndex, count_terms
from indexing.analysis.works import described_texts, fingerprints
from indexing.core.config import AgenticConfig
from indexing.core.notations import is_assignable, shelf_order, top_level
from indexing.core.records import SCHEMES, Record, Scheme, in_order
from indexing.core.schemes import Schemes
from indexing.model.model import Model
from indexing.model.store import ModelStore
from indexing.pipeline.runner import Pipeline
from indexing.ranking.classes import LearnedClassifier, Proposals
from indexing.ranking.forest import is_one_sided
from indexing.ranking.rankings import Ranking
from indexing.ranking.schemes import (
    CHUNK,
    ClassifiedRecords,
    SchemeFigures,
    feature_table,
    probability_matrix,
    write_classified,
)
from indexing.ranking.views import Viewer, Views, unit_rows
from indexing.training.corpus import (
    FEWEST_CLASSIFIED,
    SMALL,
    class_labels,
    indicator_matrix,
    is_enough,
    texts_and_descriptions,
    with_headings,
    write_fingerprints,
)
from indexing.training.folds import FEWEST_TO_CALIBRATE, SHORTENED, less_described
from indexing.training.forests import truth_of
from indexing.training.parallel import Parallel
from indexing.training.record_sets import new_to
from indexing.vocabulary.headings import Ids

MOST_HELD_OUT, AT_ONCE = 3000, 0.1
"""The records to calibrate on, and the share of all records that is held out at a time."""
MOST_UNUSED = 1.25
"""With so many times the classified records, those without headings are learned from too."""
CLEAR_GAIN, CLEAR_ERROR = 0.02, 0.05
"""The gain in right first classes, or the error in their probabilities, worth correcting."""
BESIDE = 3
"""The classes on either side of one that count as standing beside it."""
FIT, FOLDS = 0.03, 3
"""The inverse of the regression's penalty, and the folds that measure it."""


def schemes_beside(records: Sequence[Record], named: Collection[Scheme]) -> list[Scheme]:
    """The schemes of these records that a training of their headings would not learn in full."""
    indexed = with_headings(records)

    def is_left(scheme: Scheme) -> bool:
        given, beside = _classified(records, scheme), _classified(indexed, scheme)
        if scheme in SCHEMES and is_enough(beside, len(indexed)):
            return given > MOST_UNUSED * beside
        return scheme in named or is_enough(given, len(records))

    return list(filter(is_left, _schemes_in(records)))


def add_schemes(
    store: ModelStore,
    model: Model,
    records: Sequence[Record],
    settings: Schemes,
    named: Collection[Scheme],
    parallel: Parallel,
) -> dict[Scheme, str]:
    """Learn schemes on top of a model, and return the new part of each.

    These are the `named` ones, and those that enough records have. One that the model's training
    has learned too is corrected, if that helps on the records kept aside.
    """
    part, parts = store.parts(model.version).get("training"), {}
    training = store.part_folder(part) if part else None
    for scheme in _schemes_in(records):
        is_known = model.calibrated and model.learned_classifier(scheme) is not None
        if training and is_known:
            if not _can_correct(training, records, scheme):
                continue
        elif _classified(records, scheme) < FEWEST_CLASSIFIED and scheme not in named:
            continue
        trainer = SchemeTrainer(scheme, records, settings, parallel, model)
        with store.draft() as draft:
            figures = trainer.write(training, [], draft)
            if not is_known or _helps(figures, scheme in named):
                parts[scheme] = store.add("scheme", lambda folder: draft.path.rename(folder.path))
    return parts


def _can_correct(training: ArrayFolder, records: Sequence[Record], scheme: Scheme) -> bool:
    """Whether enough records have the scheme, and enough of those are new to the training."""
    given = _classified(records, scheme)
    unseen = _classified(new_to(training["fingerprints"], records), scheme)
    return given >= FEWEST_TO_CALIBRATE and unseen >= min(FEWEST_TO_CALIBRATE, given / 2)


def _helps(figures: SchemeFigures, is_named: bool) -> bool:
    """Whether a correction is worth the time that it adds to each record."""
    gain = figures.first_right - figures.right_before
    is_needed = is_named or abs(figures.expected_before - figures.right_before) > CLEAR_ERROR
    is_measured = figures.corrects and figures.held_out > 0
    return is_measured and gain > (-CLEAR_GAIN if is_needed else CLEAR_GAIN)


def _schemes_in(records: Sequence[Record]) -> list[Scheme]:
    schemes = in_order(scheme for record in records for scheme in record.classes)
    return [scheme for scheme in schemes if any(class_labels(r, scheme) for r in records)]


def _classified(records: Sequence[Record], scheme: Scheme) -> int:
    return sum(bool(class_labels(record, scheme)) for record in records)


class _Sample(NamedTuple):
    """The candidate classes of held-out records, their features, and which are right."""

    table: Array
    truth: Array
    rows: Array
    """The record of each candidate."""
    firsts: Array
    """Whether a candidate may be the first class of a record as it was given."""
    earlier: Array


class SchemeTrainer:
    """Learns one scheme from the records that have classes in it."""

    def __init__(
        self,
        scheme: Scheme,
        records: Sequence[Record],
        settings: Schemes,
        parallel: Parallel,
        model: Model | None = None,
    ) -> None:
        """If `model` has learned the scheme too, its probabilities are corrected."""
        self._scheme, self._parallel, self._model = scheme, parallel, model
        self._records = [record for record in records if class_labels(record, scheme)]
        depth = settings[scheme].depth if scheme in settings else None
        labels = [class_labels(record, scheme, depth) for record in self._records]
        earlier = model.learned_classifier(scheme) if model and model.calibrated else None
        self._earlier: LearnedClassifier | None = earlier
        known = earlier.notations.all(np.arange(len(earlier.notations))) if earlier else []
        self._notations = Ids.of({*known, *(label for given in labels for label in given)})
        self._given = _matrix(self._notations, labels)
        names = self._notations.all(np.arange(len(self._notations)))
        main = [top_level(scheme, name) for name in names] if scheme in SCHEMES else names
        self._parents = self._notations.rows(main)
        self._is_main = (self._parents == np.arange(len(names))) & (scheme in SCHEMES)
        self._is_assignable = np.array([is_assignable(scheme, name) for name in names])
        self._relatives = _relatives(scheme, names)
        self._fewest = 2 if len(self._records) > SMALL else 1
        chunks = (self._records[n : n + 1000] for n in range(0, len(self._records), 1000))
        counts = (count_terms(described_texts(*texts_and_descriptions(chunk))) for chunk in chunks)
        self._terms = TermIndex.fit(counts, self._fewest)

    def write(
        self, training: ArrayFolder | None, folds: Sequence[ArrayFolder], folder: ArrayFolder
    ) -> SchemeFigures:
        """Write the classifier that goes with `training`.

        A training knows its own records too well to calibrate on. So each of the `folds`, which
        have not seen some of them, stands in for it. With too few unseen records it is not used.
        """
        plans = self._plans(folds or [training] if training else [])
        if sum(len(rows) for _, rows in plans) < min(FEWEST_TO_CALIBRATE, len(self._records) / 2):
            training, self._earlier, plans = None, None, self._plans([None])
        views = self._views(Viewer(self._terms, training))
        write_classified(views, self._given, self._relatives, folder)
        write_fingerprints(self._records, folder)
        self._terms.save(folder / "terms")
        folder["notations"], folder["parents"] = self._notations.array, self._parents
        folder["is_main"] = self._is_main
        samples = [
            sample
            for fold, rows in plans
            for sample in self._samples(fold, views if fold is training else None, rows)
        ]
        figures = SchemeFigures(
            records=len(self._records),
            classes=np.count_nonzero(self._given.sum(axis=0) * self._is_assignable),
            uses_training=training is not None,
            corrects=self._earlier is not None,
        )
        sample = _Sample(*map(np.concatenate, zip(*samples, strict=True))) if samples else None
        if sample and not is_one_sided(sample.truth):
            folder["weights"] = _regression(sample.table, sample.truth)
            figures.held_out = sum(len(rows) for _, rows in plans)
            firsts = _firsts(sample, _cross_validated(sample))
            figures.first_right = float(sample.truth[firsts].sum() / figures.held_out)
            if figures.corrects:
                firsts = _firsts(sample, sample.earlier)
                figures.right_before = float(sample.truth[firsts].sum() / figures.held_out)
                figures.expected_before = float(sample.earlier[firsts].sum() / figures.held_out)
        folder.put_text("about.json", figures.model_dump_json(indent=1))
        return figures

    def _plans(
        self, trainings: Sequence[ArrayFolder | None]
    ) -> list[tuple[ArrayFolder | None, Array]]:
        """For each training some of the records that it has not seen. None comes twice."""
        prints = np.array([fingerprints(record)[0] for record in self._records], np.uint64)
        left, wanted, plans = np.random.default_rng(0).permutation(len(prints)), MOST_HELD_OUT, []
        for training in trainings:
            seen = training["fingerprints"] if training else prints[:0]
            if len(rows := left[find(seen, prints[left]) < 0][:wanted]):
                plans.append((training, rows))
                left, wanted = left[~np.isin(left, rows)], wanted - len(rows)
        return plans

    def _views(self, viewer: Viewer) -> Views:
        """The views of the records, and the "labels" that they have among the training's."""
        records = self._records
        parts = list(
            self._parallel.chunks(
                f"Reading for {self._scheme}",
                lambda span: viewer.views(*texts_and_descriptions(records[span.start : span.stop])),
                len(records),
            )
        )
        views = {name: _stacked([part[name] for part in parts]) for name in parts[0]}
        if "indexing" in views:
            labels = [_matrix(viewer.headings, [record.subjects for record in records])]
            for scheme, notations in viewer.notations.items():
                given = [class_labels(r, scheme) for r in records]
                labels.append(_matrix(notations, given))
            views["labels"] = sparse.hstack(labels, format="csr")
        return views

    def _samples(
        self, training: ArrayFolder | None, views: Views | None, rows: Array
    ) -> Iterator[_Sample]:
        """Hold these records out in turn, and find their classes among those of the others."""
        viewer, size = Viewer(self._terms, training), len(self._records)
        all_views = views or self._views(viewer)

        def held_out(part: Array) -> list[_Sample]:
            others = np.setdiff1d(np.arange(size), part)
            kept = {name: view[others] for name, view in all_views.items()}
            with tempfile.TemporaryDirectory() as path:
                folder = ArrayFolder(Path(path))
                write_classified(kept, self._given[others], self._relatives, folder)
                classified = ClassifiedRecords(folder)
                is_known = np.bincount(kept["words"].indices, minlength=len(self._terms.keys))
                chunks = np.array_split(part, -(-len(part) // CHUNK))
                return [
                    self._sample(c, viewer, classified, is_known >= self._fewest) for c in chunks
                ]

        parts = np.array_split(rows, min(int(np.ceil(len(rows) / (AT_ONCE * size))), len(rows)))
        for samples in self._parallel.map(f"Learning {self._scheme}", held_out, parts * (size > 1)):
            yield from samples

    def _sample(
        self, rows: Array, viewer: Viewer, classified: ClassifiedRecords, is_known: Array
    ) -> _Sample:
        """The records as they are, and some again with less, as many new records have no more."""
        records, random = [self._records[row] for row in rows], np.random.default_rng(rows[0])
        can_shorten = [bool(r.abstract) and any(map(str.isalnum, r.title)) for r in records]
        again = np.flatnonzero(can_shorten & (random.random(len(rows)) < SHORTENED))
        titles = (records[place].model_copy(update={"abstract": ""}) for place in again)
        records += map(less_described, titles, random.random((len(again), 2)))
        views = viewer.views(*texts_and_descriptions(records))
        for name in ("words", "title", "description"):  # a new record's own words are unknown
            views[name] = unit_rows(Matrix(views[name].multiply(is_known)))
        described = classified.describe(
            views, probability_matrix(self._by_earlier(records), self._notations)
        )
        candidates, owners = described.candidates, np.r_[rows, rows[again]]
        return _Sample(
            table=feature_table(described, self._is_main),
            truth=truth_of(candidates, Ragged.of_matrix(self._given[owners]).rows()),
            rows=owners[candidates.owners],
            firsts=(candidates.owners < len(rows)) & self._is_assignable[candidates.items],
            earlier=described.columns["earlier"],
        )

    def _by_earlier(self, records: Sequence[Record]) -> list[Proposals]:
        if not (self._model and self._earlier):
            return [[] for _ in records]
        config = AgenticConfig(enable_classification=False, validation_max_retries=0)
        states = [s for s in Pipeline(self._model, config).process(records) if s.plan.searches]
        rankings = [Ranking(s.keyword.data.candidates, s.keyword.data.scores) for s in states]
        found = self._earlier.classify([s.searched for s in states], rankings) if states else []
        at = {state.position: proposals for state, proposals in zip(states, found, strict=True)}
        return [at.get(position, []) for position in range(len(records))]


def _matrix(ids: Ids, given: Sequence[Sequence[str]]) -> Matrix:
    """A row for each record, with a 1 for each of its labels that is among the ids."""
    return indicator_matrix([rows[rows >= 0] for rows in map(ids.rows, given)], len(ids))


def _relatives(scheme: Scheme, notations: list[str]) -> dict[str, Matrix]:
    """The group of each class, and which classes of a group stand beside each other."""
    size = len(notations)
    names, groups = np.unique([top_level(scheme, n) for n in notations], return_inverse=True)
    keys = [[n] if scheme in SCHEMES else shelf_order(n) for n in notations]
    order = np.array(sorted(range(size), key=keys.__getitem__))
    beside = Matrix((size, size), dtype=np.float32)
    for distance in range(1, BESIDE + 1):
        pairs = np.array([order[distance:], order[:-distance]])
        pairs = pairs[:, groups[pairs[0]] == groups[pairs[1]]]
        beside += Matrix((np.full(pairs.shape[1], 1 / distance), tuple(pairs)), shape=beside.shape)
    return {
        "beside": beside + beside.T,
        "group": indicator_matrix(list(groups[:, None]), len(names)),
    }


def _stacked(parts: Sequence[Matrix | Array]) -> Matrix | Array:
    is_sparse = sparse.issparse(parts[0])
    return sparse.vstack(parts, format="csr") if is_sparse else np.concatenate(parts)


def _regression(table: Array, truth: Array) -> Array:
    """The weights of a logistic regression. The table's first column is constant."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    means, spreads = table.mean(axis=0, dtype=float), table.std(axis=0, dtype=float)
    varies = spreads > 1e-4
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = LogisticRegression(C=FIT, max_iter=200).fit(
            ((table[:, varies] - means[varies]) / spreads[varies]).astype(np.float32), truth
        )
    weights = np.zeros(table.shape[1])
    weights[varies] = fitted.coef_[0] / spreads[varies]
    weights[0] = fitted.intercept_[0] - weights @ means
    return weights


def _cross_validated(sample: _Sample) -> Array:
    """Each candidate's logit, by a regression that has not seen its record."""
    logits, folds = np.zeros(len(sample.truth)), sample.rows % FOLDS
    for fold in range(FOLDS):
        if len(np.unique(truth := sample.truth[folds != fold])) == 2:
            weights = _regression(sample.table[folds != fold], truth)
            logits[folds == fold] = sample.table[folds == fold] @ weights
    return logits


def _firsts(sample: _Sample, scores: Array) -> Array:
    """The place of each record's first class."""
    order = np.flatnonzero(sample.firsts)[(-scores[sample.firsts]).argsort(kind="stable")]
    return np.asarray(order[np.unique(sample.rows[order], return_index=True)[1]])
