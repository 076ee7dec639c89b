"""The features by which the rankers score each candidate."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from indexing.analysis.arrays import Array, ItemSets, Matrix, Ragged, row_cosines, weighted_sum
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.text import Texts, scoped_keys
from indexing.ranking.description import DescriptionFeatures
from indexing.ranking.words import WordFeatures
from indexing.searches.base import Hits, Search, SearchResults
from indexing.searches.catalogue import CatalogueSearch, Neighbours
from indexing.searches.embedding import TEMPERATURE, EmbeddingSearch
from indexing.searches.names import KINDS, NameSearch, kinds_of
from indexing.searches.semantic import SemanticSearch
from indexing.vocabulary.headings import Vocabulary

Columns = dict[str, Array]

FIRST_SEARCHES = ("lexical", "catalogue", "learned", "embedding", "names", "labels")
LATER_SEARCHES = ("widening", "neighbours", "semantic")
RANKED_SEARCHES = (*FIRST_SEARCHES, "library", *LATER_SEARCHES)
SEARCHES = (*RANKED_SEARCHES, "existing")
TOP = 8
# These signals name something; their size means nothing.
_REFERENCES = ("name", "record", "via")


def familiarity(record: SearchResults) -> float:
    """How similar the record is to the training records."""
    return float(record.hits["catalogue"].notes["familiarity"][0])


def hits_of(searched: Sequence[SearchResults], search: str) -> list[Hits]:
    return [record.hits[search] for record in searched]


def notes_of(searched: Sequence[SearchResults], search: str) -> list[dict[str, Array]]:
    return [hits.notes for hits in hits_of(searched, search)]


def candidates_of(
    searched: Sequence[SearchResults], searches: Sequence[str], limits: Mapping[str, int] = {}
) -> ItemSets:
    """The headings that these searches have found so far. Of one with a limit, only the first."""
    nothing, found = np.zeros(0, np.int32), []
    for name in searches:
        first = limits.get(name)
        rows = [hits.headings[:first] if (hits := r.hits.get(name)) else nothing for r in searched]
        found.append(Ragged.joined(rows))
    return ItemSets.joined(found, len(searched))


class _Top(NamedTuple):
    """The likeliest candidates of each record."""

    places: Array
    """A row for each record, filled up with -1."""
    weights: Array
    """A row for each candidate, with the probability of each other top candidate of its record."""


class UsageFeatures:
    """How librarians have used each heading."""

    def __init__(self, usage: ArrayFolder) -> None:
        self.frequency = usage["of_headings.frequency"]
        self._matches = usage["of_headings.matches"]
        self._cooccurrences = usage.matrix("between_headings")

    def columns(self, headings: Array) -> Columns:
        """How often they give a heading, and how often where its name is in the text."""
        in_title, title_given, in_text, text_given = self._matches[headings].T
        frequency = self.frequency[headings]
        return {
            "usage.frequency": frequency,
            "usage.title_matches": in_title,
            "usage.title_rate": (title_given + 0.4) / (in_title + 1),
            "usage.text_matches": in_text,
            "usage.text_rate": (text_given + 0.1) / (in_text + 1),
            "usage.named_rate": (title_given + text_given + 0.5) / (frequency + 1),
        }

    def together(self, candidates: ItemSets, top_places: Array, logits: Array) -> Array:
        """How often they give each candidate beside the top candidates."""
        top = candidates.only(in_top := np.sort(top_places[top_places >= 0]))
        shares = expit(logits[in_top]) / (self.frequency[top.items] + 2)
        rows = top.split(top.items), top.split(shares), candidates.split(candidates.items)
        return np.concatenate(
            [
                weighted_sum(self._cooccurrences, headings, weights)[wanted]
                for headings, weights, wanted in zip(*rows, strict=True)
            ]
        )


class Features:
    """Computes named columns with a row for each candidate. The forests rely on their order."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        searches: dict[str, Search],
        training: ArrayFolder,
        library_frequency: Array,
    ) -> None:
        self._vocabulary, self._names, self._searches = vocabulary, vocabulary.names, searches
        self._usage = UsageFeatures(usage := training / "usage")
        self.frequency, self._library_frequency = self._usage.frequency, library_frequency
        catalogue, embedding = searches["catalogue"], searches["embedding"]
        assert isinstance(catalogue, CatalogueSearch) and isinstance(embedding, EmbeddingSearch)
        self._given, self._vectors = catalogue.headings, embedding.headings
        self.is_topic = vocabulary.is_topic
        self._description = None
        if (folder := training / "description").exists():  # not in a model of format 2
            self._description = DescriptionFeatures(folder, self.frequency)
            self._words = WordFeatures(training)
            self._with_names = usage["of_headings.with_names"]

    def is_unseen(self, headings: Array) -> Array:
        """For each heading, whether no record of the training or of the library has it."""
        return np.asarray(self.frequency[headings] + self._library_frequency[headings] == 0)

    def kinds(self, headings: Array) -> Array:
        """Their `KINDS`. A model that has learned no names treats all headings as topics."""
        return kinds_of(self._vocabulary, headings) * ("names" in self._searches)

    def first(self, searched: Sequence[SearchResults], candidates: ItemSets) -> Columns:
        """The features for round one: the searches' signals, usage, and the record's shape."""
        columns: Columns = {}
        for name in filter(self._searches.__contains__, FIRST_SEARCHES):
            columns |= self.of_search(name, searched, candidates)
        cosine, title = _cosines(self._vectors, candidates, notes_of(searched, "embedding")).T
        nearest = Neighbours.from_notes(notes_of(searched, "catalogue")).records.first(10)
        sizes = self._given.lengths_of(nearest.values)
        headings = np.bincount(nearest.owners, sizes, len(searched))
        texts = [record.text for record in searched]
        of_records = {
            "catalogue.familiarity": list(map(familiarity, searched)),
            "catalogue.headings": headings / np.maximum(nearest.lengths, 1),
            "record.length": [text.length - text.title_length for text in texts],
            "record.title_length": [text.title_length for text in texts],
            "record.german": [text.german_share for text in texts],
        }
        columns |= self._usage.columns(candidates.items) | {
            "embedding.cosine": cosine,
            "embedding.behind": cosine - candidates.highest(cosine),
            "embedding.title": title,
        }
        for name, values in of_records.items():
            columns[name] = np.array(values, np.float32)[candidates.owners]
        if self._description:
            columns |= self._description.columns([r.description for r in searched], candidates)
            columns["heading.kind"] = kinds_of(self._vocabulary, candidates.items)
            columns["heading.with_names"] = self._with_names[candidates.items]
            columns |= self._words.columns(Texts.of(texts), candidates)
            columns |= _among_seen(cosine, self.frequency[candidates.items] > 0, candidates)
        return columns

    def of_search(
        self, name: str, searched: Sequence[SearchResults], candidates: ItemSets
    ) -> Columns:
        """A search's signals. They are NaN for the candidates that it has not found."""
        hits = hits_of(searched, name)
        found = Ragged.joined([h.headings for h in hits])
        signals = np.concatenate([h.signals for h in hits])
        tops = np.full(len(hits), np.nan, np.float32)
        tops[found.owners[found.ranks == 0]] = signals[found.ranks == 0, 0]
        values = dict(zip(self._searches[name].signals, signals.T, strict=True))
        values |= {"rank": found.ranks, "gap": signals[:, 0] - tops[found.owners]}
        places, columns = candidates.find(found.owners, found.values), {}
        for signal in (signal for signal in values if signal not in _REFERENCES):
            column = np.full(len(candidates) + 1, np.nan, np.float32)
            column[places] = values[signal]  # -1 is the spare last place
            columns[f"{name}.{signal}"] = column[:-1]
        return columns | {f"{name}.top": tops[candidates.owners]}

    def score_new_names(
        self, searched: Sequence[SearchResults], candidates: ItemSets, logits: Array
    ) -> None:
        """Give the names in a title that training never met the search's score for their logit.

        That score was learned from all training records, and the rankers from only a fifth.
        """
        if isinstance(search := self._searches["names"], NameSearch) and search.scorer:
            found = self.of_search("names", searched, candidates)
            is_new = (found["names.in_title"] > 0) & (found["names.rival"] == 0)
            logits[is_new] = logit(found["names.score"][is_new])

    def of_names(
        self, searched: Sequence[SearchResults], candidates: ItemSets, logits: Array
    ) -> Columns:
        """What the forest for names adds: the record's other names, and if its topics take one."""
        probabilities, is_topic = expit(logits), self.is_topic[candidates.items]
        topics, names = probabilities * is_topic, probabilities * ~is_topic
        places = names * (kinds_of(self._vocabulary, candidates.items) == KINDS[b"place"])
        found = self.of_search("names", searched, candidates)
        in_title, mentioned = found["names.in_title"] > 0, found["names.count"] > 0
        words = candidates.owners << 32 | np.nan_to_num(found["names.place"]).astype(int)
        same = np.unique(words, return_inverse=True)[1]
        neighbours = Neighbours.from_notes(notes_of(searched, "catalogue")).records.first(20)
        given, voters = self._given.gather(neighbours.values)
        named = np.bincount(neighbours.owners[voters], ~self.is_topic[given], len(searched))

        def of_others(values: Array) -> Array:
            return np.asarray(candidates.total(values) - values)

        return self.context(candidates, logits)[0] | {
            "others.names": of_others(names),
            "others.behind": probabilities - candidates.highest(names),
            "others.places": of_others(places),
            "others.mentioned_places": of_others(places * mentioned),
            "others.title_places": of_others(places * in_title),
            "others.title_names": of_others(names * in_title),
            "others.same_words": (np.bincount(same, names * mentioned)[same] - names) * mentioned,
            "topics.expected": candidates.total(topics),
            "topics.with_names": candidates.total(topics * self._with_names[candidates.items])
            / (candidates.total(topics) + 0.1),
            "neighbours.names": named[candidates.owners],
        }

    def second(
        self, searched: Sequence[SearchResults], candidates: ItemSets, logits: Array
    ) -> Columns:
        """The features that round two adds: ties to the top candidates, and the later searches."""
        columns, top = self.context(candidates, logits)
        for name in filter(self._searches.__contains__, LATER_SEARCHES):
            columns |= self.of_search(name, searched, candidates)
        if isinstance(semantic := self._searches.get("semantic"), SemanticSearch):
            columns |= _of_semantic(semantic, notes_of(searched, "semantic"), candidates, top)
        return columns

    def of_existing(
        self, searched: Sequence[SearchResults], candidates: ItemSets, logits: Array
    ) -> Columns:
        """The features by which a record's keywords and classes correct its ranking."""
        [cosine] = _cosines(
            self._vectors, candidates, notes_of(searched, "embedding"), ["vector"]
        ).T
        has_abstract = np.array([record.text.has_abstract for record in searched])
        return (
            self.context(candidates, logits)[0]
            | self.of_search("existing", searched, candidates)
            | {
                "embedding.cosine": cosine,
                "usage.frequency": self.frequency[candidates.items],
                "heading.kind": self.kinds(candidates.items),
                "record.has_abstract": has_abstract[candidates.owners],
            }
        )

    def context(self, candidates: ItemSets, logits: Array) -> tuple[Columns, _Top]:
        """How each candidate stands to the likeliest ones of its record."""
        probabilities, ranks = expit(logits), candidates.ranks(logits)
        places, in_top = np.full((candidates.size, TOP), -1), np.flatnonzero(ranks < TOP)
        places[candidates.owners[in_top], ranks[in_top]] = in_top
        others = places[candidates.owners]
        is_other = (others >= 0) & (others != np.arange(len(candidates))[:, None])
        weights = probabilities[others] * is_other
        top, ahead = _Top(places, weights), weights * (logits[:, None] < logits[others])
        alike = _similarity_to_top(self._vectors, candidates, top)
        shared, sizes = self._shared_words(candidates, ranks)
        together = self._usage.together(candidates, places, logits)
        columns: Columns = {
            "first.logit": logits,
            "first.rank": ranks,
            "first.expected": candidates.total(probabilities),
            "first.behind": probabilities - candidates.highest(probabilities),
            "context.together": together,
            "context.lift": together / (self.frequency[candidates.items] + 2),
            "context.alike": (alike * weights).sum(axis=1),
            "context.rival": _highest(alike * (ahead > 0)),
            "context.sure_rival": _highest(alike * ahead),
            "context.within": _highest(shared / sizes[:, None] * weights),
            "context.around": _highest(shared / sizes[others] * weights),
        }
        return columns, top

    def _shared_words(self, candidates: ItemSets, ranks: Array) -> tuple[Array, Array]:
        """How many words each label shares with that of each top candidate, and how many it has."""
        stems, labels = self._names.stems.gather(self._names.first[candidates.items])
        keys, words = np.unique(scoped_keys(candidates.owners[labels], stems), return_inverse=True)
        of_top, in_top = np.zeros((len(keys), TOP)), ranks[labels] < TOP
        np.add.at(of_top, (words[in_top], ranks[labels][in_top]), 1)
        starts = labels.searchsorted(np.arange(len(candidates) + 1))
        of_labels = Matrix((np.ones(len(words)), words, starts), shape=(len(candidates), len(keys)))
        return of_labels @ of_top, np.maximum(np.diff(starts), 1)


def _among_seen(cosine: Array, is_seen: Array, candidates: ItemSets) -> Columns:
    """The cosines against those of the headings that the embedding has learned to tell apart."""
    odds = np.exp(cosine / TEMPERATURE)
    return {
        "embedding.share": odds / (candidates.total(odds * is_seen) + 1),
        "embedding.seen_rank": candidates.ranks(cosine * is_seen),
    }


def _highest(table: Array) -> Array:
    return np.asarray(np.ascontiguousarray(table.T).max(axis=0, initial=0))


def _cosines(
    vectors: Array,
    candidates: ItemSets,
    notes: Sequence[dict[str, Array]],
    parts: Sequence[str] = ("vector", "title"),
) -> Array:
    """Of each candidate with the vectors that a search has noted for its record."""
    noted = np.array([[note[part] for part in parts] for note in notes])
    return row_cosines(vectors, candidates.rows, noted)


def _similarity_to_top(vectors: Array, candidates: ItemSets, top: _Top) -> Array:
    headings = np.append(candidates.items, 0)[top.places]
    return row_cosines(vectors, candidates.rows, vectors[headings])


def _of_semantic(
    search: SemanticSearch, notes: Sequence[dict[str, Array]], candidates: ItemSets, top: _Top
) -> Columns:
    share, closest = Neighbours.from_notes(notes).vote(search.headings_of_records, candidates)
    [fit] = _cosines(search.fitted, candidates, notes, ["projected"]).T
    nearest = np.array([note["similarities"][0] for note in notes])
    alike = _similarity_to_top(search.labels, candidates, top)
    columns: Columns = {
        "semantic.fit": fit,
        "semantic.fit_behind": fit - candidates.highest(fit),
        "semantic.vote": share,
        "semantic.similarity": closest,
        "semantic.nearest": nearest[candidates.owners],
        "semantic.rival": _highest(alike * top.weights),
    }
    for kind, vectors in (("label", search.labels), ("use", search.headings)):
        cosines = _cosines(vectors, candidates, notes).T
        for part, cosine in zip(("vector", "title"), cosines, strict=True):
            columns[f"semantic.{kind}_{part}"] = cosine
            columns[f"semantic.{kind}_{part}_behind"] = cosine - candidates.highest(cosine)
    return columns
