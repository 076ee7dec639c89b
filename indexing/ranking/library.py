"""Corrects a trained ranker by what a library's own records show of its habits."""

from collections.abc import Mapping, Sequence

import numpy as np

from indexing.analysis.arrays import Array, ItemSets
from indexing.analysis.storage import ArrayFolder
from indexing.ranking.description import DescriptionFeatures
from indexing.ranking.features import Columns, Features, UsageFeatures, notes_of
from indexing.ranking.forest import Forest, table_of
from indexing.ranking.namesakes import Namesakes
from indexing.ranking.rankers import SHORTLIST, Selection, TrainedRanker, is_found
from indexing.ranking.rankings import Scored
from indexing.searches.base import SearchResults
from indexing.searches.catalogue import Neighbours

LEAST_OF_VOTE = 0.08
"""A heading of the library's nearest records starts from at least this part of their vote, since
a small forest could not lift one that the training takes for impossible."""


def worth_correcting(searched: Sequence[SearchResults], scored: Scored) -> Scored:
    """The likeliest candidates, and those of the library's nearest records."""
    is_likely = scored.candidates.ranks(scored.logits) < SHORTLIST
    return scored.only(is_likely | is_found(searched, ["library"], scored.candidates))


class LibraryFeatures:
    """How the library uses each candidate, and how that differs from what the ranker expects."""

    def __init__(self, features: Features, library: ArrayFolder) -> None:
        self._features, self._usage = features, UsageFeatures(library / "usage")
        self._description = DescriptionFeatures(library / "description", self._usage.frequency)
        self._expected = (library / "errors")["of_headings.expected"]
        self._errors = (library / "errors").matrix("to_headings")

    def added_to(self, searched: Sequence[SearchResults], scored: Scored) -> Scored:
        """With these features, and the logits that the library's forest starts from."""
        columns = self._columns(searched, scored.candidates, scored.logits)
        logits = np.fmax(scored.logits, np.log(LEAST_OF_VOTE * columns["library.score"] + 1e-9))
        return Scored(scored.candidates, np.hstack([scored.table, table_of(columns)]), logits)

    def _columns(
        self, searched: Sequence[SearchResults], candidates: ItemSets, logits: Array
    ) -> Columns:
        columns, top = self._features.context(candidates, logits)
        columns |= self._features.of_search("library", searched, candidates)
        columns |= self._usage.columns(headings := candidates.items)
        columns |= self._description.columns([r.description for r in searched], candidates)
        given, expected = self._usage.frequency[headings], self._expected[headings]
        is_widened = np.array(["widening" in record.hits for record in searched])
        return columns | {
            "library.together": self._usage.together(candidates, top.places, logits),
            "library.expected": expected,
            "library.lift": np.log((given + 0.5) / (expected + 0.5)),
            "library.steady_lift": np.log((given + 3) / (expected + 3)),
            "library.error": self._error(searched, candidates),
            "record.widened": is_widened[candidates.owners],
        }

    def _error(self, searched: Sequence[SearchResults], candidates: ItemSets) -> Array:
        """How much more often the nearest records have a candidate than the ranker expected."""
        neighbours = Neighbours.from_notes(notes_of(searched, "library"))
        records, weights = neighbours.records, neighbours.similarities**2
        weights /= (neighbours.total(weights) + 0.05)[records.owners]
        votes = records.matrix(weights, self._errors.shape[0])
        errors, column = (votes @ self._errors).tocoo(), np.zeros(len(candidates) + 1)
        column[candidates.find(errors.row, errors.col)] = errors.data  # -1 is the spare last place
        return column[:-1]


class LibraryRanker(TrainedRanker):
    """The training's forests, and then the library's."""

    def __init__(
        self,
        features: Features,
        forests: Mapping[str, Forest],
        selection: Selection,
        namesakes: Namesakes | None,
        library: ArrayFolder,
    ) -> None:
        super().__init__(features, forests, selection.for_library(), namesakes)
        self._library = LibraryFeatures(features, library)
        self._forest = Forest(library.text("library.forest"))
        self._slope, self._intercept = library["calibration"]

    def score(self, searched: Sequence[SearchResults], is_widened: bool) -> Scored:
        scored = worth_correcting(searched, super().score(searched, is_widened))
        candidates, table, logits = self._library.added_to(searched, scored)
        logits = logits + self._forest.logits(table)
        return Scored(candidates, table, self._slope * logits + self._intercept)
