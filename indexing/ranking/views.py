"""The views in which a record is compared with a library's classified ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from indexing.analysis.arrays import Matrix
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.terms import DESCRIPTION, TermIndex, strongest
from indexing.analysis.text import Text, Texts
from indexing.analysis.works import described_texts
from indexing.core.records import SCHEMES, Description
from indexing.searches.catalogue import CatalogueSearch
from indexing.searches.embedding import TextEmbedder
from indexing.vocabulary.headings import Ids

MOST_LABELS = 40

Views = dict[str, Any]
"""A row for each record in each view: a sparse unit vector, a quantised one, or a number."""


def unit_rows(matrix: Matrix) -> Matrix:
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    return Matrix(sparse.diags_array(1 / np.maximum(lengths, 1e-9)) @ matrix).sorted_indices()


class Viewer:
    """Makes the views of records. Without a training, it has those of their words alone."""

    def __init__(self, terms: TermIndex, training: ArrayFolder | None) -> None:
        self._terms, self._labels = terms, list[Matrix]()
        if training:
            self._embedder = TextEmbedder(
                TermIndex.load(training / "terms"), training / "embedding"
            )
            self._catalogue = CatalogueSearch(training / "catalogue")
            classes = {s: f for s in SCHEMES if (f := training / f"classes.{s}").exists()}
            self.headings = Ids(training["heading_ids"])
            self.notations = {scheme: Ids(f["notations"]) for scheme, f in classes.items()}
            self._labels = [(training / "catalogue").matrix("to_headings")]
            self._labels += [folder.matrix("of_records") for folder in classes.values()]
            counts = [np.bincount(m.indices, minlength=m.shape[1]) for m in self._labels]
            rarities = np.log1p(self._labels[0].shape[0] / (np.concatenate(counts) + 1))
            self._rarities = rarities.astype(np.float32)

    def views(self, read: Sequence[Text], descriptions: Sequence[Description]) -> Views:
        texts = described_texts(read, descriptions)
        words = self._terms.matrix(texts)
        described = words.copy()
        described.data *= self._terms.kinds[described.indices] == DESCRIPTION
        views: Views = {
            "words": words,
            "title": self._terms.matrix(texts.titles()),
            "description": unit_rows(described),
            "years": np.array([d.year or np.nan for d in descriptions], np.float32),
            "german": np.array([text.german_share > 0.5 for text in read]),
        }
        if self._labels:
            views["indexing"] = self._indexing(texts)
            views["place"] = self._embedder.embed(texts)
            views["title_place"] = self._embedder.embed(texts.titles())
        return views

    def _indexing(self, texts: Texts) -> Matrix:
        """What each record's nearest training records have: `headings`, and then `notations`."""
        records, similarities = self._catalogue.nearest(replace(texts, described=None))
        voters = records.matrix(similarities**3, self._labels[0].shape[0])
        votes = sparse.hstack([voters @ labels for labels in self._labels], format="csr")
        votes = strongest(votes.sorted_indices(), MOST_LABELS)
        votes.data = np.sqrt(votes.data) * self._rarities[votes.indices]
        return unit_rows(votes)
