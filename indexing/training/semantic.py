"""Encodes the training records and the labels for the semantic search."""

from collections.abc import Sequence

import numpy as np

from indexing.arrays import Array, Matrix, Shelf
from indexing.records import Record
from indexing.searches.semantic import whiten
from indexing.searches.vectors import quantise, unit
from indexing.semantic.cache import encode_all
from indexing.text import Text
from indexing.training.work import Work
from indexing.vocabulary.headings import Vocabulary

WHITENING = 0.4
"""The power of its variance by which each direction is divided; 0.5 would level them all."""


class Meanings:
    def __init__(
        self, records: Sequence[Record], vocabulary: Vocabulary, encoder: Shelf, work: Work
    ) -> None:
        self._vocabulary, self._encoder, self._work = vocabulary, encoder, work
        texts = (Text.of(record.title, record.abstract) for record in records)
        wholes, titles = zip(*((text.prose(), text.title().prose()) for text in texts), strict=True)
        self._wholes = encode_all(wholes, encoder, "Encoding records", work)
        self._titles = encode_all(titles, encoder, "Encoding titles", work)
        pairs = ((wholes, self._wholes), (titles, self._titles))
        self._known = {text: vector for own in pairs for text, vector in zip(*own, strict=True)}

    def encode(self, texts: Sequence[str]) -> Array:
        """Stands in for the encoder in a rehearsal, whose texts are all known."""
        return np.array([self._known[text] for text in texts])

    def write(self, rows: Array, headings: Matrix, shelf: Shelf) -> None:
        wholes, titles = self._wholes[rows], self._titles[rows]
        sample = np.concatenate([wholes, titles]).astype(np.float32)
        variances, directions = np.linalg.eigh(np.cov(sample.T))
        # The floor keeps few records from blowing up directions that they do not span.
        scales = (variances + 0.1 * variances.mean()) ** -WHITENING
        shelf["mean"] = sample.mean(axis=0)
        shelf["whitening"] = (directions * scales @ directions.T).astype(np.float32)
        records = whiten(wholes, shelf).astype(np.float32) + whiten(titles, shelf)
        shelf["records"] = quantise(records)
        shelf["of_headings.use"] = (headings.T @ unit(records)).astype(np.float16)
        place_labels(self._vocabulary, self._encoder, shelf, self._work)


def place_labels(vocabulary: Vocabulary, encoder: Shelf, shelf: Shelf, work: Work) -> None:
    texts = [vocabulary.labels[row] for row in range(len(vocabulary))]
    labels = whiten(encode_all(texts, encoder, "Encoding labels", work), shelf)
    shelf["labels"] = labels
    shelf["headings"] = quantise(unit(labels.astype(np.float32)) + shelf["of_headings.use"])
