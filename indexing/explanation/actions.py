"""A trace's steps, each with its purpose and its outcome."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel

from indexing.core.results import TraceEntry
from indexing.explanation.translator import Translator

_SEARCH_WITHIN = "search.within"
"""This search answers the ClassificationAgent after the last round, and begins none."""


class Action(BaseModel):
    """One step of a trace, in words."""

    node_name: str
    round: int
    purpose: str
    passed: bool
    outcome: str
    milliseconds: float
    """The record's share of its batch."""
    tokens: int


def actions_of(steps: Sequence[TraceEntry], by_checks: bool, _: Translator) -> Iterator[Action]:
    """Words each step. `by_checks` says that thresholds decide, and not probabilities."""
    for step, number in zip(steps, rounds_of(steps), strict=True):
        yield Action(
            node_name=step.name,
            round=number,
            purpose=_purpose(step.name, _),
            passed=step.passed,
            outcome=_outcome(step, by_checks, _),
            milliseconds=step.microseconds / 1000,
            tokens=round(step.figures.get("tokens", 0)),
        )


def rounds_of(steps: Sequence[TraceEntry]) -> Iterator[int]:
    """Gives each step's round. A search after a validation begins the next one."""
    number, is_validated = 1, False
    for step in steps:
        is_search = step.name.startswith(("search", "remote.")) and step.name != _SEARCH_WITHIN
        if is_validated and is_search:
            number, is_validated = number + 1, False
        is_validated |= step.name == "validation"
        yield number


def _purpose(name: str, _: Translator) -> str:
    family, _dot, member = name.partition(".")
    purposes = {
        "plan": _("Read the record, and plan"),
        "search.lexical": _("Find headings that the text names"),
        "search.names": _("Find the places, persons and works that it mentions"),
        "search.catalogue": _("Take the headings of similar records"),
        "search.learned": _("Find headings whose typical words occur"),
        "search.embedding": _("Find headings that are used for such texts"),
        "search.labels": _("Find new headings whose names share words with the text"),
        "search.existing": _("Take the headings that go with its keywords and classes"),
        "search.neighbours": _("Take the headings of records that are close in meaning"),
        "search.widening": _("Try compound parts and related headings"),
        "search.semantic": _("Find headings close in meaning"),
        "search": _("Pool the candidates"),
        "keyword": _("Rank the candidates, and select"),
        "classification": _("Choose the classes"),
        "validation": _("Judge the result"),
        "llm.terms": _("Ask the language model for search terms"),
        "llm.gaps": _("Ask the language model for synonyms"),
        "llm.headings": _("Have the language model choose headings"),
        "llm.yes_no": _("Ask the language model whether a heading fits"),
        "llm.classes": _("Have the language model choose classes"),
        "validation.opinion": _("Check the language model's quotations"),
        "meta.route": _("Look for a specialist"),
        "keyword.specialist": _("Index it as the specialist does"),
        "keyword.ask": _("Weigh headings by the likely classes"),
        "classification.answer": _("Name the likely classes"),
        "classification.ask": _("Weigh classes by their own records"),
        _SEARCH_WITHIN: _("Search the records of each class"),
        "llm.vote": _("Get a language model's vote"),
        "keyword.vote": _("Count the votes"),
        "meta.memory": _("Recall a review of the same work"),
        "decide": _("Put the result together"),
    }
    others = {
        "search": _("Search with {name}", name=member),
        "remote": _("Ask the source {name}", name=member),
    }
    others["plugin"] = _("Run the plugin {name}", name=member)
    return purposes.get(name) or others.get(family) or _("Run the step {name}", name=name)


def _outcome(step: TraceEntry, by_checks: bool, _: Translator) -> str:
    figures = dict(step.figures)
    word = "" if step.passed else _("check failed")
    if step.name in ("validation", "keyword.specialist"):
        word = _("good enough") if step.passed else _("doubtful")
        figures = figures if by_checks else {}  # beside probabilities they would mislead
    elif step.name.startswith(("remote.", "llm.")):
        word = _("answered") if step.passed else _("no answer")
        if (found := figures.pop("found", None)) is not None and step.passed:
            word = _("something found") if found else _("nothing found")
    elif step.name == "keyword":
        figures = {name: figures[name] for name in figures if name != "relevance" or by_checks}
    return ", ".join(filter(None, [word, worded(figures, _)])) or _("done")


def worded(figures: Mapping[str, float], _: Translator) -> str:
    """Puts a step's figures into words. An unknown figure is shown by its name."""

    def words(name: str, value: float) -> str:
        return {
            "hits": _("{value:.0f} found", value=value),
            "questions": _("questions: {value:.0f}", value=value),
            "coverage": _("coverage {value:.0%}", value=value),
            "avg_results_per_keyword": _("{value:.1f} headings a term", value=value),
            "count": _("{value:.0f} proposed", value=value),
            "selected": _("{value:.0f} selected", value=value),
            "changed": _("{value:.0f} changed", value=value),
            "relevance": _("relevance {value:.0%}", value=value),
            "consistency": _("consistency {value:.0%}", value=value),
            "diversity": _("diversity {value:.0%}", value=value),
            "headings": _("headings: {value:.0f}", value=value),
            "classes": _("classes: {value:.0f}", value=value),
            "specialists": _("specialists: {value:.0f}", value=value),
            "voters": _("voters: {value:.0f}", value=value),
            "disagreement": _("disagreement {value:.0%}", value=value),
            "overall": _("overall quality {value:.0%}", value=value),
        }.get(name, f"{name.replace('_', ' ')} {value:g}")

    hidden = ("in_range", "probability", "round", "tokens")
    return ", ".join(words(name, value) for name, value in figures.items() if name not in hidden)
