"""Treats fiction as fiction: it gets its form and its literature's class, and not its plot's."""

from indexing.agents.classification import EACH_SCHEME
from indexing.agents.planning import accepts_fiction
from indexing.agents.results import leave_to_review
from indexing.agents.state import Plan, RecordState
from indexing.core.config import AgenticConfig
from indexing.core.content_types import FICTION
from indexing.core.messages import message
from indexing.core.notations import shortened
from indexing.core.records import Record, Scheme, language_of
from indexing.core.results import Class, Evidence, Form, Period, Result, Subject
from indexing.facets.fiction import ALL_LITERATURE, is_literary, literature_classes
from indexing.facets.forms import LABELS
from indexing.model.model import Model, describe_class
from indexing.ranking.classes import Proposal

LIKELY = 0.5
"""From this score of its form a record counts as fiction."""
BY_LANGUAGE = 0.5
"""A rule of thumb for the class of the record's language: the book may be a translation."""
WITHOUT_TOPICS = message("It is fiction, so it gets its form and not the topics of its plot.")
TOPICS_FOR_REVIEW = message("It is fiction, so a librarian decides on the topics of its plot.")
PERHAPS_FICTION = message("It may be fiction, and the headings then only those of its plot.")


def with_fiction(
    result: Result, record: Record, state: RecordState, model: Model, config: AgenticConfig
) -> Result:
    """The result of a record that is fiction or may be. That of any other stays as it is."""
    plan = state.plan
    form = _form(result, plan)
    if not (form and (form.selected or form.score >= LIKELY)):
        return result
    result = result.model_copy(deep=True)
    result.forms = [form, *(other for other in result.forms if other.id != FICTION)]
    is_sure = form.selected and form.score >= config.target_precision
    if config.enable_classification:
        for scheme, classifier in model.classifiers.items():
            # Only a scheme that the model has learned is one that the library writes.
            certainty = form.score if is_sure and classifier.calibrated else 0
            depth = config.schemes[scheme].depth if scheme in config.schemes else None
            by_rule = _by_language(record, plan, scheme, certainty, depth, model)
            _put_literature_first(result, scheme, by_rule)
            _choose_broader(result, scheme, certainty, model)
    if config.fiction_topics == "off" and form.selected:
        result.subjects, result.periods = [], []
    if "subjects" in plan.skipped:
        return result
    if is_sure and accepts_fiction(model, config):
        _accept_without_topics(result, state)
    else:
        leave_to_review(result, TOPICS_FOR_REVIEW if is_sure else PERHAPS_FICTION)
    return result


def _form(result: Result, plan: Plan) -> Form | None:
    """The form of fiction. What the record states needs no measuring."""
    if not plan.fiction:
        return next((form for form in result.forms if form.id == FICTION), None)
    return Form(
        id=FICTION,
        label=LABELS[FICTION],
        score=1,
        selected=True,
        calibrated=True,
        evidence=[plan.fiction],
    )


def _accept_without_topics(result: Result, state: RecordState) -> None:
    of_plot: list[Subject | Period] = [*result.subjects, *result.periods]
    for proposal in of_plot:
        proposal.selected = False
    doubts = [doubt for given in state.advice for doubt in given.data.doubts]
    result.decision = "review" if doubts else "accept"
    result.reason = " ".join([WITHOUT_TOPICS, *doubts])


def _by_language(
    record: Record, plan: Plan, scheme: Scheme, certainty: float, depth: int | None, model: Model
) -> list[Class]:
    """The classes of its language's literature. One is selected if the original's is stated."""
    language = language_of(record.original_language or record.language, plan.text.german_share)
    notations = literature_classes(scheme, language, record.nature)
    notations = [shortened(scheme, notation, depth) for notation in notations]
    is_only = len(notations) == 1 and scheme in ALL_LITERATURE
    is_stated = bool(is_only and certainty and record.original_language)
    score = certainty if is_stated else BY_LANGUAGE / max(len(notations), 1)
    evidence = [Evidence(source="record", detail=message("a literary text in its language"))]
    proposals = (Proposal(notation, score, is_stated, is_stated) for notation in notations)
    return [
        describe_class(model, scheme, proposal).model_copy(update={"evidence": evidence})
        for proposal in proposals
    ]


def _put_literature_first(result: Result, scheme: Scheme, by_rule: list[Class]) -> None:
    """Unselect the classes of the plot, and all that a selected class by rule contradicts."""
    stated = next((entry.notation for entry in by_rule if entry.selected), "")

    def fits(entry: Class) -> bool:
        return is_literary(scheme, entry.notation) and entry.notation.startswith(stated)

    learned = result.classes.get(scheme, [])
    for entry in learned:
        entry.selected &= fits(entry)
    chosen = [entry for entry in learned if entry.selected]
    for entry in by_rule:
        entry.selected &= not chosen
    ranked: dict[str, Class] = {}
    for entry in sorted(
        [*learned, *by_rule], key=lambda e: (not e.selected, not fits(e), -e.score)
    ):
        ranked.setdefault(entry.notation, entry)
    if ranked:
        result.classes[scheme] = list(ranked.values())[:EACH_SCHEME]


def _choose_broader(result: Result, scheme: Scheme, certainty: float, model: Model) -> None:
    """Where no class is selected, a broader one of literature stands in for it."""
    learned, entries = result.broader_classes.pop(scheme, None), result.classes.get(scheme)
    if not entries or entries[0].selected:
        return
    if learned and is_literary(scheme, learned.notation):
        result.broader_classes[scheme] = learned
    elif certainty and scheme in ALL_LITERATURE:
        proposal = Proposal(ALL_LITERATURE[scheme], certainty, True, True)
        result.broader_classes[scheme] = describe_class(model, scheme, proposal)
