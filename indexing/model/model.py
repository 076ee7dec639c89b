"""One version of a model, opened for indexing."""

import json
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from indexing.arrays import Array, Shelf
from indexing.classes.derived import DerivedClassifier
from indexing.classes.learned import LearnedClassifier
from indexing.consultation.weights import Weighing
from indexing.errors import ModelError
from indexing.ranking.features import FIRST_SEARCHES, LATER_SEARCHES, Features
from indexing.ranking.forest import Forest
from indexing.ranking.judge import Judge
from indexing.ranking.rankers import EvidenceRanker, Ranker, TrainedRanker
from indexing.records import Scheme
from indexing.searches.base import Search
from indexing.searches.catalogue import CatalogueSearch
from indexing.searches.embedding import EmbeddingSearch
from indexing.searches.learned import LearnedSearch
from indexing.searches.lexical import LexicalSearch
from indexing.searches.semantic import SemanticSearch
from indexing.searches.terms import TermIndex
from indexing.searches.widening import WideningSearch
from indexing.semantic import require_extra
from indexing.vocabulary.headings import Vocabulary
from indexing.vocabulary.kinds import ranked_kinds
from indexing.vocabulary.schemes import Captions, Concordance

SEARCH_NAMES = FIRST_SEARCHES + LATER_SEARCHES
NO_VOCABULARY = "No vocabulary is loaded. Run `schlagwerk setup`, or `schlagwerk vocab load FILE`."
UNTRAINED = (
    "The model is not trained, so its scores are lexical evidence and no calibrated "
    "probabilities. Run `schlagwerk train`."
)
# Most concordances start from the DDC, so it comes before the schemes that they lead to.
_ORDER: tuple[Scheme, ...] = ("ddc", "rvk", "bk", "dk")
_SHARED = ("vocabulary", "classes.", "concordance.")
Part = TypeVar("Part")


def specialist_prefix(name: str) -> str:
    return f"specialist.{name}."


def specialist_parts(parts: Mapping[str, Part]) -> dict[str, dict[str, Part]]:
    """Each specialist's own parts, by the kinds that the general ones have."""
    grouped: dict[str, dict[str, Part]] = {}
    for kind, part in parts.items():
        if kind.startswith("specialist."):
            _, name, own = kind.split(".")
            grouped.setdefault(name, {})[own] = part
    return grouped


class Model:
    def __init__(self, version: str, parts: dict[str, Shelf]) -> None:
        if "vocabulary" not in parts:
            raise ModelError(NO_VOCABULARY)
        self.version, self._parts = version, parts
        self.vocabulary = Vocabulary(parts["vocabulary"])
        self.training = parts.get("adapted") or parts.get("training")
        self.frequency = np.zeros(len(self.vocabulary), np.float32)
        if self.training:
            self.frequency = (self.training / "usage")["of_headings.frequency"]
        self.ranked = ranked_kinds(self.vocabulary, self.frequency)
        self.searches = self._open_searches(parts.get("encoder"))
        self.captions = {
            scheme: Captions(shelf)
            for scheme in _ORDER
            if (shelf := parts.get(f"classes.{scheme}"))
        }
        self.classifiers = self._open_classifiers(parts)
        self.ranker: Ranker = EvidenceRanker()
        self.judge: Judge | None = None
        self.why_uncalibrated = UNTRAINED
        if self.training:
            self._open_ranking(self.training)
        self.weighing = None
        if shelf := parts.get("llm"):
            self.weighing = Weighing.model_validate_json(shelf.text("weights.json"))

    @property
    def calibrated(self) -> bool:
        return self.judge is not None

    def fingerprints(self) -> Array:
        """Of the records that it was trained on, its specialists' too. They are sorted."""
        teams = (self._parts, *specialist_parts(self._parts).values())
        known = [own["training"]["fingerprints"] for own in teams if "training" in own]
        return np.unique(np.concatenate([np.zeros(0, np.uint64), *known]))

    def specialist(self, name: str) -> "Model":
        """With the specialist's training in the place of the general one."""
        if not (own := specialist_parts(self._parts).get(name)):
            raise ModelError(
                f"The specialist {name} has no model. Run `schlagwerk train --specialist {name} "
                "FILE`, or give it `own_model = false`."
            )
        shared = {kind: part for kind, part in self._parts.items() if kind.startswith(_SHARED)}
        return Model(self.version, shared | own)

    def features(self) -> Features:
        assert self.training
        return Features(self.vocabulary, self.searches, self.training / "usage")

    def _open_searches(self, encoder: Shelf | None) -> dict[str, Search]:
        searches: dict[str, Search] = {"lexical": LexicalSearch(self.vocabulary, self.ranked)}
        if training := self.training:
            terms = TermIndex.load(training / "terms")
            searches["catalogue"] = catalogue = CatalogueSearch(training / "catalogue")
            searches["learned"] = LearnedSearch(terms, training / "learned", self.frequency)
            searches["embedding"] = EmbeddingSearch(terms, training / "embedding", self.ranked)
        searches["widening"] = WideningSearch(self.vocabulary, self.ranked)
        if training and encoder:
            require_extra("This model was trained with the semantic search")
            searches["semantic"] = SemanticSearch(
                encoder, training / "semantic", catalogue.headings, self.ranked
            )
        return searches

    def _open_ranking(self, training: Shelf) -> None:
        if not (training / "about.json").exists():  # a rehearsal has the searches alone
            return
        about = json.loads(training.text("about.json"))
        self.why_uncalibrated = about["why_uncalibrated"]
        if not self.why_uncalibrated:
            forests = (Forest(training.text(f"{name}.forest")) for name in ("first", "second"))
            first, second = forests
            self.ranker = TrainedRanker(self.features(), first, second, about["unseen_from"])
            self.judge = Judge.model_validate_json(training.text("judge.json"))

    def _open_classifiers(
        self, parts: dict[str, Shelf]
    ) -> dict[Scheme, LearnedClassifier | DerivedClassifier]:
        classifiers: dict[Scheme, LearnedClassifier | DerivedClassifier] = {}
        for scheme in _ORDER:
            if self.training and (shelf := self.training / f"classes.{scheme}").exists():
                has_forest = (shelf / "classes.forest").exists()
                forest = Forest(shelf.text("classes.forest")) if has_forest else None
                classifiers[scheme] = LearnedClassifier(shelf, forest)
        for scheme in _ORDER:
            concordances = {
                source: Concordance(source, mappings)
                for source in ("gnd", *classifiers)
                if (mappings := parts.get(f"concordance.{source}.{scheme}"))
            }
            captions = self.captions.get(scheme)
            has_own = scheme == "ddc" and self.vocabulary.ddc.has_any
            if scheme not in classifiers and (captions or concordances or has_own):
                classifiers[scheme] = DerivedClassifier(
                    scheme, self.vocabulary, captions, concordances
                )
        return classifiers
