"""Fits the forests that rank headings and classes, on the held-out records."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, groupby, islice
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from indexing.analysis.arrays import Array, ItemSets, Ragged, find
from indexing.core.records import Scheme
from indexing.ranking.classes import LearnedClassifier
from indexing.ranking.existing import describe, has_existing
from indexing.ranking.features import FIRST_SEARCHES, LATER_SEARCHES, Columns, candidates_of
from indexing.ranking.forest import Forest, ForestSize, fit_trees, is_one_sided, table_of
from indexing.ranking.rankers import is_found, likely_names, shortlist
from indexing.ranking.rankings import Ranking, divided, rankings_of
from indexing.searches.base import SearchResults
from indexing.searches.names import NameSearch
from indexing.training.folds import HeldOut
from indexing.training.parallel import Parallel

GROUP = 500
LEADING, SAMPLED_RECORDS = 6, 6000
"""Each search's first candidates all count. Its other wrong ones count for so many records."""


class OneSided(Exception):
    """There are too few right or too few wrong candidates."""


FIRST = ForestSize(170, 64, 0.11)
NAMES = ForestSize(150, 24, 0.04, penalty=10, smallest_leaf=30)
SECOND = ForestSize(130, 32, 0.08)
EXISTING = ForestSize(100, 32, 0.08)
CLASSES = ForestSize(80, 32, 0.13)


@dataclass
class Dataset:
    """The candidates of held-out records of one fold, their features, and which are right."""

    records: Sequence[HeldOut]
    candidates: ItemSets
    table: Array
    truth: Array
    offsets: Array | None = None
    """The logits of an earlier forest, which the next one corrects."""
    weights: Array | None = None
    """For how many candidates each stands, if they are a sample."""

    @property
    def half(self) -> Array:
        """For each candidate, 0 or 1. A record and its bare title are in the same half."""
        return np.take([record.row % 2 for record in self.records], self.candidates.owners)

    def only(self, kept: Array) -> "Dataset":
        optional = (c if c is None else c[kept] for c in (self.offsets, self.weights))
        candidates = self.candidates.only(kept)
        return Dataset(self.records, candidates, self.table[kept], self.truth[kept], *optional)


@dataclass
class FittedRankers:
    """The forests for headings, and the held-out records' cross-validated rankings."""

    forests: dict[str, Forest]
    rankings: tuple[list[Ranking], list[Ranking]]
    """After round one and round two, each by forests that have not seen that record."""


def fit_rankers(records: Sequence[HeldOut], parallel: Parallel) -> FittedRankers:
    """Fit the forest of round one, and those that correct it."""
    groups, share = in_groups(records), min(SAMPLED_RECORDS / len(records), 1)
    samples = [_sample(_first_dataset(g), share) for g in parallel.each("Describing", groups)]
    first = _cross_fit("Fitting the ranker", samples, FIRST, parallel)
    samples.clear()
    # Described again, since all candidates of all records would not fit in memory.
    datasets = [_shortlisted(_first_dataset(g), first) for g in parallel.each("Ranking", groups)]
    forests = {"first": first.whole}
    with suppress(OneSided):  # too few names for a forest of their own
        forests["names"] = _correct_names(datasets, parallel)
    round_one = [ranking for dataset in datasets for ranking in _round_one(dataset)]
    datasets = [_second_dataset(datasets.pop(0)) for _ in groups]
    second = _cross_fit("Fitting the second ranker", datasets, SECOND, parallel)
    forests["second"] = second.whole
    round_two = [r for d in datasets for r in rankings(d, expit(d.offsets + second.logits(d)))]
    datasets.clear()
    with suppress(OneSided):  # too few records with keywords or classes
        forests["existing"] = _fit_existing(records, round_two)
    return FittedRankers(forests, (round_one, round_two))


def _sample(dataset: Dataset, share: float) -> Dataset:
    """Round one's candidates. Of the wrong ones that no search puts first, only a share."""
    searched, candidates = _searched(dataset.records), dataset.candidates
    leading = candidates_of(searched, FIRST_SEARCHES, dict.fromkeys(FIRST_SEARCHES, LEADING))
    is_needed = dataset.truth | (find(leading.cells, candidates.cells) >= 0)
    is_drawn = np.random.default_rng(dataset.records[0].row).random(len(candidates)) < share
    dataset.weights = np.where(is_needed, 1, 1 / share)
    return dataset.only(is_found(searched, FIRST_SEARCHES, candidates) & (is_needed | is_drawn))


def _shortlisted(dataset: Dataset, first: "_CrossFitted") -> Dataset:
    """The candidates that a later forest may correct, with their logits for offsets."""
    searched, candidates = _searched(dataset.records), dataset.candidates
    features, logits = dataset.records[0].features, first.logits(dataset)
    names, _ = likely_names(searched, candidates, logits, features.is_topic)
    dataset.offsets = logits
    return dataset.only(np.union1d(shortlist(searched, candidates, logits), names))


def _correct_names(datasets: Sequence[Dataset], parallel: Parallel) -> Forest:
    """Fit the forest for names, and add its cross-validated corrections to the offsets."""
    if "names" not in datasets[0].records[0].searched.hits:
        raise OneSided
    names, places = [], []
    for first in datasets:
        searched, features = _searched(first.records), first.records[0].features
        logits = np.array(first.offsets)
        features.score_new_names(searched, first.candidates, logits)
        kept, is_name = likely_names(searched, first.candidates, logits, features.is_topic)
        dataset = first.only(kept)
        more = table_of(features.of_names(searched, dataset.candidates, logits[kept]))
        dataset.table, dataset.offsets = np.hstack([dataset.table, more]), logits[kept]
        names.append(dataset.only(is_name))
        places.append(kept[is_name])
    forest = _cross_fit("Fitting the names", names, NAMES, parallel)
    for first, dataset, corrected in zip(datasets, names, places, strict=True):
        np.put(np.asarray(first.offsets), corrected, dataset.offsets + forest.logits(dataset))
    return forest.whole


def _round_one(dataset: Dataset) -> list[Ranking]:
    early = dataset.only(is_found(_searched(dataset.records), FIRST_SEARCHES, dataset.candidates))
    return rankings(early, expit(early.offsets))


def _fit_existing(records: Sequence[HeldOut], ranked: Sequence[Ranking]) -> Forest:
    """Fit the forest that corrects a ranking by the record's keywords and classes."""
    datasets = []
    for group, its_rankings in _grouped(records, ranked, lambda r: has_existing(r.searched)):
        candidates, table, logits = describe(group[0].features, _searched(group), its_rankings)
        truth = truth_of(candidates, list(map(right_headings, group)))
        datasets.append(Dataset(group, candidates, table, truth, logits))
    return fit_forest(datasets, EXISTING)


def rankings(dataset: Dataset, scores: Array) -> list[Ranking]:
    pairs = zip(rankings_of(dataset.candidates, scores), dataset.records, strict=True)
    return [divided(ranking, record.searched, record.model.namesakes) for ranking, record in pairs]


def right_headings(record: HeldOut) -> Array:
    """The record's headings, and the hits that stand for one of them among its namesakes."""
    search, features = record.model.searches.get("names"), record.features
    unseen = record.headings[features.frequency[record.headings] == 0]
    if not isinstance(search, NameSearch) or features.is_topic[unseen].all():
        return record.headings
    hits = record.searched.hits["names"]
    standing = [h for h in hits.headings if np.isin(unseen, search.namesakes(hits, h)[0]).any()]
    return np.append(record.headings, standing).astype(int)


def in_groups(records: Sequence[HeldOut]) -> list[Sequence[HeldOut]]:
    """Runs of records of one fold, few enough to be described together."""
    runs = (list(run) for _, run in groupby(records, lambda record: record.model))
    return [run[start : start + GROUP] for run in runs for start in range(0, len(run), GROUP)]


def _searched(records: Sequence[HeldOut]) -> list[SearchResults]:
    return [record.searched for record in records]


def dataset_of(
    records: Sequence[HeldOut], candidates: ItemSets, columns: Columns, given: list[Array]
) -> Dataset:
    return Dataset(records, candidates, table_of(columns), truth_of(candidates, given))


def truth_of(candidates: ItemSets, given: list[Array]) -> Array:
    """For each candidate, whether it is among those that its record was given."""
    wanted = ItemSets.joined([Ragged.joined(given)], candidates.size)
    return np.asarray(find(wanted.cells, candidates.cells) >= 0)


def _first_dataset(records: Sequence[HeldOut]) -> Dataset:
    candidates = candidates_of(searched := _searched(records), FIRST_SEARCHES + LATER_SEARCHES)
    columns = records[0].features.first(searched, candidates)
    return dataset_of(records, candidates, columns, list(map(right_headings, records)))


def _second_dataset(first: Dataset) -> Dataset:
    searched, logits = _searched(first.records), np.asarray(first.offsets)
    dataset = first.only(kept := shortlist(searched, first.candidates, logits))
    more = first.records[0].features.second(searched, dataset.candidates, logits[kept])
    dataset.table = np.hstack([dataset.table, table_of(more)])
    return dataset


def _grouped(
    records: Sequence[HeldOut], ranked: Sequence[Ranking], is_wanted: Callable[[HeldOut], bool]
) -> Iterator[tuple[Sequence[HeldOut], list[Ranking]]]:
    """The wanted records in groups, each with its rankings."""
    wanted = list(map(is_wanted, records))
    rest = compress(ranked, wanted)
    for group in in_groups(list(compress(records, wanted))):
        yield group, list(islice(rest, len(group)))


def fit_classes(scheme: Scheme, records: Sequence[HeldOut], ranked: Sequence[Ranking]) -> Forest:
    """Fit a scheme's forest on the records that have classes in it."""
    datasets = []
    for group, its_rankings in _grouped(records, ranked, lambda r: len(r.classes[scheme]) > 0):
        classifier = group[0].model.classifiers[scheme]
        assert isinstance(classifier, LearnedClassifier)
        described = classifier.describe(_searched(group), its_rankings)
        datasets.append(dataset_of(group, *described, [record.classes[scheme] for record in group]))
    return fit_forest(datasets, CLASSES)


class _CrossFitted(NamedTuple):
    """A forest of all the data, and one without each half of it."""

    whole: Forest
    without: Sequence[Forest]

    def logits(self, dataset: Dataset) -> Array:
        """For each candidate, by the forest that has not seen its record."""
        logits, halves = np.empty(len(dataset.candidates)), dataset.half
        for half, forest in enumerate(self.without):
            logits[halves == half] = forest.logits(dataset.table[halves == half])
        return logits


def _cross_fit(
    step: str, datasets: Sequence[Dataset], size: ForestSize, parallel: Parallel
) -> _CrossFitted:
    def fit(left_out: int | None) -> Forest:
        if left_out is None:
            return fit_forest(datasets, size)
        return fit_forest([dataset.only(dataset.half != left_out) for dataset in datasets], size)

    whole, *others = parallel.map(step, fit, (None, 0, 1))
    return _CrossFitted(whole, others)


def fit_forest(datasets: Sequence[Dataset], size: ForestSize) -> Forest:
    truth = np.concatenate([np.zeros(0, bool), *(dataset.truth for dataset in datasets)])
    if is_one_sided(truth):
        raise OneSided
    offsets, weights = (
        None if columns[0] is None else np.concatenate(columns)
        for columns in zip(*((d.offsets, d.weights) for d in datasets), strict=True)
    )
    tables = [dataset.table for dataset in datasets if len(dataset.table)]
    return fit_trees(tables, truth, size, offsets, weights)
