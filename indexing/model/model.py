"""One version of a model, opened for indexing."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from pydantic import BaseModel

from indexing.analysis.arrays import Array
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.terms import TermIndex
from indexing.analysis.text import Text
from indexing.core.config import AgenticConfig
from indexing.core.errors import ModelError
from indexing.core.messages import message
from indexing.core.records import Record, Scheme
from indexing.core.results import Class
from indexing.facets.chains import ChainBuilder
from indexing.facets.forms import FormFinder
from indexing.facets.periods import PeriodFinder
from indexing.ranking.acceptance import RECORD_KINDS, Acceptance, Kind, kind_of
from indexing.ranking.classes import DerivedClassifier, LearnedClassifier, Proposal
from indexing.ranking.description import DescriptionFeatures
from indexing.ranking.features import Features
from indexing.ranking.forest import Forest
from indexing.ranking.library import LibraryRanker
from indexing.ranking.namesakes import Namesakes
from indexing.ranking.rankers import EvidenceRanker, Ranker, Selection, TrainedRanker
from indexing.ranking.schemes import SchemeClassifier
from indexing.searches.base import Query, Search, SearchStrategy
from indexing.searches.catalogue import CatalogueSearch
from indexing.searches.embedding import EmbeddingSearch
from indexing.searches.existing import ExistingSearch
from indexing.searches.labels import LabelSearch
from indexing.searches.learned import LearnedSearch
from indexing.searches.lexical import LexicalSearch
from indexing.searches.names import NameSearch, Usage
from indexing.searches.neighbours import NeighbourSearch
from indexing.searches.semantic import SemanticSearch, require_extra
from indexing.searches.widening import WideningSearch
from indexing.vocabulary.headings import Vocabulary, ranked_kinds, searched_by_words
from indexing.vocabulary.schemes import Captions, Concordance

NO_VOCABULARY = message(
    "No vocabulary is loaded. Run `schlagwerk setup`, or `schlagwerk vocab load FILE`."
)
UNTRAINED = message(
    "The model is not trained, so its scores are lexical evidence and no calibrated"
    " probabilities. Run `schlagwerk train`."
)
TO_REVIEW = message("Every record that needs headings goes to review.")
# Most concordances start from the DDC, so it comes before the schemes that they lead to.
_ORDER: tuple[Scheme, ...] = ("ddc", "rvk", "bk", "dk")
_SHARED = ("vocabulary", "classes.", "concordance.")
Part = TypeVar("Part")


Classifier = LearnedClassifier | SchemeClassifier | DerivedClassifier


def scheme_parts(parts: Mapping[str, Part]) -> dict[Scheme, Part]:
    """The part of each scheme that was learned on top of the training. A library's comes first."""
    return {
        kind.removeprefix(prefix): part
        for prefix in ("scheme.", "library.scheme.")
        for kind, part in parts.items()
        if kind.startswith(prefix)
    }


def specialist_prefix(name: str) -> str:
    return f"specialist.{name}."


def specialist_parts(parts: Mapping[str, Part]) -> dict[str, dict[str, Part]]:
    """Group the specialists' parts by name, under the kinds that general parts have."""
    grouped: dict[str, dict[str, Part]] = {}
    for kind, part in parts.items():
        if kind.startswith("specialist."):
            _, name, general_kind = kind.split(".", 2)
            grouped.setdefault(name, {})[general_kind] = part
    return grouped


class Weights(BaseModel):
    """The weight of each signal from the language model. Without any, it changes no score."""

    headings: dict[str, float] = {}
    classes: dict[str, float] = {}


class LlmWeights(Weights):
    """Learned weights, with the setup that they hold for and the size of their sample."""

    setup: str
    records: int
    precision: float = 0
    """The target that the records which it got accepted have kept. With 0 it accepts none."""


class Model:
    """The vocabulary, searches, ranker, classifiers and acceptance thresholds of one version."""

    def __init__(
        self,
        version: str,
        parts: dict[str, ArrayFolder],
        whole_records: Callable[[str], ArrayFolder | None] = lambda _: None,
    ) -> None:
        if "vocabulary" not in parts:
            raise ModelError(NO_VOCABULARY)
        self.version, self._parts = version, parts
        self.whole_records = whole_records
        """Opens a part of this kind with records as they were read, if the model has it."""
        self.vocabulary = Vocabulary(parts["vocabulary"])
        self.training = parts.get("adapted") or parts.get("training")
        self.library = parts.get("library.adapted") or parts.get("library")
        """What was learned from a library's own records, on top of the training."""
        self.frequency = np.zeros(len(self.vocabulary), np.float32)
        if self.training:
            self.frequency = (self.training / "usage")["of_headings.frequency"]
        self.ranked = ranked_kinds(self.vocabulary, self.frequency)
        self._names = self._open_names()
        self._by_words = (
            searched_by_words(self.vocabulary, self.frequency) if self._names else self.ranked
        )
        self._library_frequency = given = np.zeros(len(self.vocabulary), np.float32)
        if usage := self._of_library("usage"):
            self._library_frequency = given = usage["of_headings.frequency"]
            self.ranked = self.ranked | (given > 0)
        self.namesakes = Namesakes(self.vocabulary, self._names, given) if self._names else None
        self.searches = self._open_searches(parts.get("encoder"))
        self.captions = {
            scheme: Captions(folder)
            for scheme in _ORDER
            if (folder := parts.get(f"classes.{scheme}"))
        }
        self.classifiers = self._open_classifiers(parts)
        self.ranker: Ranker = EvidenceRanker(self.namesakes)
        self.acceptance: Acceptance | None = None
        self.why_uncalibrated = UNTRAINED
        if self.training:
            self._open_ranking(self.training)
        self.periods = PeriodFinder(self._learned("periods"))
        self.forms = FormFinder(self.facet("forms"), self.vocabulary, self._learned("forms"))
        self.chains = ChainBuilder.load(self.facet("chains"), self.vocabulary)
        self.llm_weights = None
        if folder := parts.get("llm"):
            self.llm_weights = LlmWeights.model_validate_json(folder.text("weights.json"))

    @property
    def calibrated(self) -> bool:
        return self.acceptance is not None

    @property
    def gives_classes_only(self) -> bool:
        """Whether it has learned schemes without any vocabulary of headings."""
        return not len(self.vocabulary)

    def fingerprints(self) -> Array:
        """The sorted fingerprints of its training records, its specialists' too."""
        models = (self._parts, *specialist_parts(self._parts).values())
        known = [parts["training"]["fingerprints"] for parts in models if "training" in parts]
        on_top = (*scheme_parts(self._parts).values(), self.library)
        known += [folder["fingerprints"] for folder in on_top if folder]
        return np.unique(np.concatenate([np.zeros(0, np.uint64), *known]))

    def specialist(self, name: str) -> "Model":
        """This model with the specialist's training in place of the general one."""
        if not (trained := specialist_parts(self._parts).get(name)):
            raise ModelError(
                message(
                    "The specialist {name} has no model. Run `schlagwerk train --specialist "
                    "{again} FILE`, or give it `own_model = false`.",
                    name=name,
                    again=name,
                )
            )
        shared = {kind: part for kind, part in self._parts.items() if kind.startswith(_SHARED)}
        model = Model(self.version, shared | trained)
        for scheme, classifier in self.classifiers.items():
            if isinstance(classifier, SchemeClassifier) and not classifier.figures.corrects:
                model.classifiers[scheme] = classifier
        return model

    def with_library(self, library: ArrayFolder) -> "Model":
        """This model, which has no library, with one."""
        return Model(self.version, self._parts | {"library": library})

    def familiarities(self, records: Sequence[Record]) -> dict[Kind, Array]:
        """How similar the records of each kind are to the training records."""
        texts = [Text.of(record.title, record.abstract) for record in records]
        texts = [text for text in texts if len(text.content())]
        strategy = SearchStrategy("precise", enable_hierarchy=False, max_results=1)
        found = (
            self.searches["catalogue"].find([Query(t, strategy) for t in texts]) if texts else []
        )
        values = np.array([hits.notes["familiarity"][0] for hits in found])
        return {kind: values[[kind_of(text) == kind for text in texts]] for kind in RECORD_KINDS}

    def config_for(self, sample: Sequence[Record], config: AgenticConfig) -> AgenticConfig:
        """The configuration for a job of such records: stricter if they are unlike the training."""
        if not (self.acceptance and config.stricter_if_unlike and config.profile == "catalogue"):
            return config
        return config.with_likeness(self.acceptance.likeness(self.familiarities(sample), config))

    def facet(self, name: str) -> ArrayFolder | None:
        """What was learned of forms or chains. A library's has the training's records too."""
        return self._of_library(name) or self._learned(name)

    def learned_classifier(self, scheme: Scheme) -> LearnedClassifier | None:
        """The training's own classifier of a scheme, if it has one."""
        if not (folder := self._learned(f"classes.{scheme}")):
            return None
        has_forest = (folder / "classes.forest").exists()
        forest = Forest(folder.text("classes.forest")) if has_forest else None
        description = None
        if described := self._learned("description"):
            description = DescriptionFeatures(described, folder["frequency"], scheme)
        return LearnedClassifier(folder, forest, description)

    def features(self) -> Features:
        assert self.training
        return Features(self.vocabulary, self.searches, self.training, self._library_frequency)

    def _open_names(self) -> NameSearch | None:
        """The search for names, unless there are none, or the training has not learned them."""
        if not self.training:
            is_needed = not self.vocabulary.is_topic.all()
            return NameSearch(self.vocabulary, self.frequency) if is_needed else None
        if not (folder := self._learned("names")):
            return None
        has_forest = (folder / "mentions.forest").exists()
        scorer = Forest(folder.text("mentions.forest")).probabilities if has_forest else None
        return NameSearch(self.vocabulary, self.frequency, Usage.load(folder), scorer)

    def _learned(self, name: str) -> ArrayFolder | None:
        """A folder of the training, if it has that."""
        return folder if self.training and (folder := self.training / name).exists() else None

    def _of_library(self, name: str) -> ArrayFolder | None:
        return folder if self.library and (folder := self.library / name).exists() else None

    def _open_searches(self, encoder: ArrayFolder | None) -> dict[str, Search]:
        searches: dict[str, Search] = {"lexical": LexicalSearch(self.vocabulary, self._by_words)}
        if training := self.training:
            terms = TermIndex.load(training / "terms")
            searches["catalogue"] = catalogue = CatalogueSearch(training / "catalogue")
            searches["learned"] = LearnedSearch(terms, training / "learned", self.frequency)
            # Unseen headings would crowd out the others. A model of format 2 was fitted to that.
            labels = self._learned("labels")
            embedded = self._by_words & (self.frequency > 0) if labels else self._by_words
            searches["embedding"] = embedding = EmbeddingSearch(
                terms, training / "embedding", embedded
            )
            if labels:
                searches["labels"] = LabelSearch(terms, labels)
                searches["neighbours"] = NeighbourSearch(
                    embedding.embedder, (training / "embedding")["records"], catalogue
                )
        if existing := self._learned("existing"):
            searches["existing"] = ExistingSearch(existing, self.frequency)
        if library := self._of_library("catalogue"):
            searches["library"] = CatalogueSearch(library)
        if self._names:
            searches["names"] = self._names
        searches["widening"] = WideningSearch(self.vocabulary, self._by_words)
        if training and encoder:
            require_extra(message("This model was trained with the semantic search"))
            searches["semantic"] = SemanticSearch(
                encoder, training / "semantic", catalogue.headings, self._by_words
            )
        return searches

    def _open_ranking(self, training: ArrayFolder) -> None:
        if not (training / "about.json").exists():  # a fold's model has the searches alone
            return
        about = json.loads(training.text("about.json"))
        self.why_uncalibrated = about["why_uncalibrated"]
        if not self.why_uncalibrated:
            names = about.get("forests", ("first", "second"))
            forests = {name: Forest(training.text(f"{name}.forest")) for name in names}
            selection = Selection(about["unseen_from"], about.get("unseen_names_from", 0))
            ranking = self.features(), forests, selection, self.namesakes
            self.ranker, self.acceptance = TrainedRanker(*ranking), Acceptance.load(training)
            if self.library and self._of_library("library.forest"):
                self.ranker = LibraryRanker(*ranking, self.library)
                self.acceptance = Acceptance.load(self.library, general=self.acceptance)

    def _open_classifiers(self, parts: dict[str, ArrayFolder]) -> dict[Scheme, Classifier]:
        learned = {s: found for s in _ORDER if (found := self.learned_classifier(s))}
        classifiers = dict[Scheme, Classifier](learned)
        for scheme, folder in scheme_parts(parts).items():
            # The training as it was, since an adapted one numbers the headings anew.
            classifiers[scheme] = SchemeClassifier(
                folder, parts.get("training"), learned.get(scheme)
            )
        for scheme in _ORDER:
            concordances = {
                source: Concordance(source, mappings)
                for source in ("gnd", *classifiers)
                if (mappings := parts.get(f"concordance.{source}.{scheme}"))
            }
            captions = self.captions.get(scheme)
            has_numbers = scheme == "ddc" and self.vocabulary.ddc.has_any
            if scheme not in classifiers and (captions or concordances or has_numbers):
                classifiers[scheme] = DerivedClassifier(
                    scheme, self.vocabulary, captions, concordances
                )
        return classifiers


def describe_class(model: Model, scheme: Scheme, proposal: Proposal) -> Class:
    """Turn a proposal into a result's class, with its caption and those above it."""
    captions, notation = model.captions.get(scheme), proposal.notation
    return Class(
        notation=notation,
        caption=captions.caption(notation) if captions else None,
        under=[entry.caption for entry in captions.above(notation)[::-1]] if captions else [],
        score=proposal.score,
        selected=proposal.selected,
        calibrated=proposal.calibrated,
        evidence=[],  # a default would be copied, which takes longer
    )
