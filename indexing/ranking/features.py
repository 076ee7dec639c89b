"""What the ranker is told about each candidate."""

import numpy as np
from scipy.special import expit

from indexing.agents.case import Case
from indexing.arrays import Array, Shelf, best, find, weighted_rows
from indexing.searches.base import Hits, Search
from indexing.searches.catalogue import CatalogueSearch, vote
from indexing.searches.embedding import EmbeddingSearch
from indexing.searches.semantic import SemanticSearch
from indexing.searches.vectors import cosines
from indexing.vocabulary.headings import Vocabulary

Columns = dict[str, Array | float]

FIRST_SEARCHES = ("lexical", "catalogue", "learned", "embedding")
LATER_SEARCHES = ("widening", "semantic")
LEADERS = 8
# These signals name something; their size means nothing.
_REFERENCES = ("name", "record", "via")


def familiarity(case: Case) -> float:
    """How like the training records this one is."""
    return float(case.results["search.catalogue"].data.notes["familiarity"][0])


def candidates_of(case: Case, searches: tuple[str, ...]) -> Array:
    found = [hits.headings for name, hits in case.hits.items() if name in searches]
    return np.unique(np.concatenate([np.zeros(0, np.int32), *found]))


class Features:
    def __init__(self, vocabulary: Vocabulary, searches: dict[str, Search], usage: Shelf) -> None:
        self._vocabulary, self._names, self._searches = vocabulary, vocabulary.names, searches
        self.frequency = usage["of_headings.frequency"]
        self._matches = usage["of_headings.matches"]
        self._companions = usage.matrix("between_headings")
        catalogue, embedding = searches["catalogue"], searches["embedding"]
        assert isinstance(catalogue, CatalogueSearch) and isinstance(embedding, EmbeddingSearch)
        self._given, self._vectors = catalogue.headings, embedding.headings

    def first(self, case: Case, candidates: Array) -> Columns:
        text, found = case.plan.text, case.hits
        columns: Columns = {}
        for name in FIRST_SEARCHES:
            columns |= self._of_search(name, found[name], candidates)
        notes, vectors = found["embedding"].notes, self._vectors[candidates]
        cosine = cosines(vectors, notes["vector"])
        neighbours = found["catalogue"].notes["records"][:10]
        sizes = self._given.starts[neighbours + 1] - self._given.starts[neighbours]
        return (
            columns
            | self._of_usage(candidates)
            | {
                "embedding.cosine": cosine,
                "embedding.behind": cosine - cosine.max(initial=0),
                "embedding.title": cosines(vectors, notes["title"]),
                "catalogue.familiarity": familiarity(case),
                "catalogue.headings": sizes.sum() / max(len(sizes), 1),
                "record.length": len(text.table) - text.title_length,
                "record.title_length": text.title_length,
                "record.german": text.german_share,
            }
        )

    def _of_search(self, name: str, hits: Hits, candidates: Array) -> Columns:
        names = (*self._searches[name].signals, "rank", "gap")
        table = np.full((len(names), len(candidates) + 1), np.nan, np.float32)
        places = find(candidates, hits.headings)  # -1 is the spare last column
        top = hits.signals[0, 0] if len(places) else np.nan
        table[:-2, places] = hits.signals.T
        table[-2, places] = np.arange(len(places))
        table[-1, places] = hits.signals[:, 0] - top
        columns: Columns = {
            f"{name}.{signal}": column[:-1]
            for signal, column in zip(names, table, strict=True)
            if signal not in _REFERENCES
        }
        return columns | {f"{name}.top": top}

    def _of_usage(self, candidates: Array) -> Columns:
        """How often librarians give a heading, and how often where its name is in the text."""
        in_title, title_given, in_text, text_given = self._matches[candidates].T
        frequency = self.frequency[candidates]
        return {
            "usage.frequency": frequency,
            "usage.title_matches": in_title,
            "usage.title_rate": (title_given + 0.4) / (in_title + 1),
            "usage.text_matches": in_text,
            "usage.text_rate": (text_given + 0.1) / (in_text + 1),
            "usage.named_rate": (title_given + text_given + 0.5) / (frequency + 1),
        }

    def second(self, case: Case, candidates: Array, logits: Array) -> Columns:
        """What the later searches found, and how each candidate stands to the likeliest ones."""
        found, chances = case.hits, expit(logits)
        order = best(logits, len(logits))
        leaders = order[:LEADERS]
        # A row for each candidate, and a column for each leader but itself.
        weights = chances[leaders] * (np.arange(len(candidates))[:, None] != leaders)
        ahead = weights * (logits[:, None] < logits[leaders])
        vectors = self._vectors[candidates]
        alike = cosines(vectors, vectors[leaders])
        stems, owners = self._names.stems.gather(self._names.first[candidates])
        contained = _containment(stems, owners, len(candidates))
        shares = chances[leaders] / (self.frequency[candidates[leaders]] + 2)
        together = weighted_rows(self._companions, candidates[leaders], shares, candidates)
        columns: Columns = {
            "first.logit": logits,
            "first.rank": np.argsort(order),
            "first.expected": chances.sum(),
            "first.behind": chances - chances.max(initial=0),
            "context.together": together,
            "context.lift": together / (self.frequency[candidates] + 2),
            "context.alike": (alike * weights).sum(axis=1),
            "context.rival": (alike * (ahead > 0)).max(axis=1, initial=0),
            "context.sure_rival": (alike * ahead).max(axis=1, initial=0),
            "context.within": (contained[:, leaders] * weights).max(axis=1, initial=0),
            "context.around": (contained[leaders].T * weights).max(axis=1, initial=0),
        }
        for name in LATER_SEARCHES:
            if name in self._searches:
                columns |= self._of_search(name, found[name], candidates)
        if isinstance(semantic := self._searches.get("semantic"), SemanticSearch):
            columns |= _of_meaning(semantic, found["semantic"], candidates, leaders, weights)
        return columns


def _containment(stems: Array, owners: Array, size: int) -> Array:
    """For each pair of labels, the share of the first one's words that the second has too."""
    own, other = np.nonzero(stems[:, None] == stems)
    shared = np.bincount(owners[own] * size + owners[other], minlength=size * size)
    sizes = np.maximum(np.bincount(owners, minlength=size), 1)
    return np.asarray(shared.reshape(size, size) / sizes[:, None])


def _of_meaning(
    search: SemanticSearch, hits: Hits, candidates: Array, leaders: Array, weights: Array
) -> Columns:
    notes, labels = hits.notes, search.labels[candidates]
    share, closest = vote(
        search.headings_of_records, notes["records"], notes["similarities"], candidates
    )
    fit = cosines(search.fitted[candidates], notes["projected"])
    columns: Columns = {
        "semantic.fit": fit,
        "semantic.fit_behind": fit - fit.max(initial=0),
        "semantic.vote": share,
        "semantic.similarity": closest,
        "semantic.nearest": notes["similarities"][0],
        "semantic.rival": (cosines(labels, labels[leaders]) * weights).max(axis=1, initial=0),
    }
    for kind, vectors in (("label", labels), ("use", search.headings[candidates])):
        for part in ("vector", "title"):
            cosine = cosines(vectors, notes[part])
            columns[f"semantic.{kind}_{part}"] = cosine
            columns[f"semantic.{kind}_{part}_behind"] = cosine - cosine.max(initial=0)
    return columns
