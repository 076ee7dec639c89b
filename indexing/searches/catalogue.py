"""Finds the indexed records that are most like a record, and takes their headings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from indexing.analysis.arrays import Array, ItemSets, Matrix, Ragged, best, run_starts
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.terms import TermIndex, Vector, strongest
from indexing.analysis.text import Text, Texts
from indexing.core.messages import message
from indexing.core.records import SCHEMES, Scheme
from indexing.searches.base import Hits, Query, Search
from indexing.vocabulary.headings import Ids

NEIGHBOURS = 40
TITLE_NEIGHBOURS = 20
QUERY_TERMS = 70
MAX_HITS = 30


class Neighbours(NamedTuple):
    """The nearest training records of each record of a batch."""

    records: Ragged
    """A row for each record of the batch, the nearest first."""
    similarities: Array

    @classmethod
    def of(cls, records: Sequence[Array], similarities: Sequence[Array]) -> "Neighbours":
        return cls(Ragged.joined(records), np.concatenate(similarities))

    @classmethod
    def nearest(cls, vectors: Matrix, postings: Matrix, count: int) -> "Neighbours":
        records, cosines = [], []
        for vector in Vector.rows(vectors):
            scores = vector.times(postings)
            records.append(nearest := best(scores, count, floor=1e-6).astype(np.int32))
            cosines.append(scores[nearest])
        return cls.of(records, cosines)

    @classmethod
    def from_notes(cls, notes: Sequence[dict[str, Array]], prefix: str = "") -> "Neighbours":
        """Read the neighbours back from the notes of each record's hits."""
        return cls.of(*([noted[prefix + name] for noted in notes] for name in cls._fields))

    def notes(self, prefix: str = "") -> list[dict[str, Array]]:
        """The neighbours as notes for each record's hits."""
        records, similarities = (prefix + name for name in self._fields)
        pairs = zip(self.records.rows(), self.records.rows(self.similarities), strict=True)
        return [{records: rows, similarities: cosines} for rows, cosines in pairs]

    def total(self, values: Array) -> Array:
        """For each record of the batch, the sum over its neighbours."""
        return np.bincount(self.records.owners, values, len(self.records))

    def labelled(self, labels: Ragged) -> tuple[Array, Array, Array]:
        """For each label of each neighbour: the record, the label and the neighbour's place."""
        given, voters = labels.gather(self.records.values)
        return self.records.owners[voters], given, voters

    def shares(self, labels: Ragged) -> Array:
        """Each neighbour's part in its record's vote. One without labels has none."""
        records, squares = self.records.values, self.similarities.astype(float) ** 2
        total = self.total(squares * (labels.lengths_of(records) > 0))
        return np.asarray(squares / np.where(total, total, 1)[self.records.owners])

    def vote(self, labels: Ragged, candidates: ItemSets) -> tuple[Array, Array]:
        """For each candidate label: its share of the vote, and its best similarity."""
        owners, given, voters = self.labelled(labels)
        places = candidates.find(owners, given)
        places, voters = places[places >= 0], voters[places >= 0]
        closest = np.zeros(len(candidates), np.float32)
        np.maximum.at(closest, places, self.similarities[voters])
        return np.bincount(places, self.shares(labels)[voters], len(candidates)), closest


class CatalogueSearch(Search):
    """Lets the nearest training records, by text and by title, vote for their headings."""

    signals = ("score", "vote", "similarity", "title_vote", "title_similarity", "count", "record")

    def __init__(self, folder: ArrayFolder) -> None:
        self._terms = TermIndex.load(folder / "terms")
        self._postings = folder.matrix("postings")
        self._title_postings = folder.matrix("title_postings")
        self.ids = folder.strings("ids")
        self.headings = Ragged.of_matrix(folder.matrix("to_headings"))

    def nearest(self, texts: Texts) -> Neighbours:
        vectors = strongest(self._terms.matrix(texts), QUERY_TERMS)
        return Neighbours.nearest(vectors, self._postings, NEIGHBOURS)

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        texts = Texts.of([query.text for query in queries])
        by_text = self.nearest(texts)
        titles = self._terms.matrix(texts.titles())
        by_title = Neighbours.nearest(titles, self._title_postings, TITLE_NEIGHBOURS)
        candidates, counts, examples = self.given(by_text, by_title)
        text_vote = by_text.vote(self.headings, candidates)
        title_vote = by_title.vote(self.headings, candidates)
        score = 0.7 * text_vote[0] + 0.3 * title_vote[0]
        kept = candidates.best(score, MAX_HITS)
        signals = np.array((score, *text_vote, *title_vote, counts, examples), np.float32).T
        # Unknown words are not in the vector, so they must be counted against it here.
        closeness = by_text.total(by_text.similarities * (by_text.records.ranks < 10)) / 10
        familiarities = (closeness * self._terms.known_shares(texts))[:, None]
        return [
            Hits(headings=headings, signals=rows, notes={"familiarity": familiarity} | text | title)
            for headings, rows, familiarity, text, title in zip(
                kept.rows(candidates.items[kept.values]),
                kept.rows(signals[kept.values]),
                familiarities,
                by_text.notes(),
                by_title.notes("title_"),
                strict=True,
            )
        ]

    def given(self, *neighbours: Neighbours) -> tuple[ItemSets, Array, Array]:
        """The neighbours' headings, how many of them have each, and the first that does."""
        owners = np.concatenate([near.records.owners for near in neighbours])
        records = np.concatenate([near.records.values for near in neighbours])
        distinct = np.sort(np.unique(owners << 32 | records, return_index=True)[1])
        given, voters = self.headings.gather(records[distinct])
        cells = owners[distinct[voters]] << 32 | given
        order = cells.argsort()
        starts = run_starts(cells[order])
        firsts = np.minimum.reduceat(voters[order], starts)
        candidates = ItemSets(cells[order[starts]], len(neighbours[0].records))
        return candidates, np.diff(starts, append=len(cells)), records[distinct[firsts]]

    def explain(self, signals: list[float], words: list[str]) -> str:
        count, record = int(signals[-2]), self.ids[int(signals[-1])]
        if count == 1:
            return message("given to the similar record {record}", record=record)
        return message(
            "given to {count:d} similar records, such as {record}", count=count, record=record
        )


class ClassSimilarity(BaseModel):
    """How like a record the training records of one class are, on average."""

    scheme: Scheme
    notation: str
    records: int
    similarity: float
    nearest: str


class ClassSearch:
    """Compares a record with the training records of given classes."""

    def __init__(self, training: ArrayFolder) -> None:
        catalogue = training / "catalogue"
        self._terms, self._ids = TermIndex.load(catalogue / "terms"), catalogue.strings("ids")
        self._postings = catalogue.matrix("postings")
        self._classes: dict[Scheme, tuple[Ids, Ragged]] = {}
        for scheme in SCHEMES:
            if (folder := training / f"classes.{scheme}").exists():
                members = Ragged.of_matrix(Matrix(folder.matrix("of_records").T))
                self._classes[scheme] = Ids(folder["notations"]), members

    def find(self, text: Text, classes: Sequence[tuple[Scheme, str]]) -> Iterator[ClassSimilarity]:
        [vector] = Vector.rows(strongest(self._terms.matrix(Texts.of([text])), QUERY_TERMS))
        similarities = vector.times(self._postings)
        for scheme, notation in (pair for pair in classes if pair[0] in self._classes):
            notations, members = self._classes[scheme]
            if (row := notations.rows([notation])[0]) >= 0 and len(records := members[row]):
                cosines = similarities[records]
                yield ClassSimilarity(
                    scheme=scheme,
                    notation=notation,
                    records=len(records),
                    similarity=float(cosines.mean()),
                    nearest=self._ids[records[cosines.argmax()]],
                )
