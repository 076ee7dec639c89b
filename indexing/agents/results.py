"""From the agents' results to the result that a user reads."""

from pydantic import TypeAdapter

from indexing.agents.state import Classes, RecordState
from indexing.core.messages import message
from indexing.core.records import Record
from indexing.core.results import Evidence, Result, Subject
from indexing.model.model import Model, describe_class
from indexing.searches.names import mentioned_as

DIGITS = 4
WORTH_MENTIONING = 0.2
"""From this score of all its namesakes together, the reason tells of an undecided name."""
_SUBJECTS = TypeAdapter(list[Subject])  # one call for all is twice as fast as one for each
_AGENTS = ("search", "keyword", "classification")


def compose(state: RecordState, model: Model) -> Result:
    """The latest round's headings, classes and decision."""
    verdict, checks = state.validation.data, state.validation.quality_metrics
    classes = (
        state.classification.data if state.classification else Classes(proposed={}, broader={})
    )
    subjects = _subjects(state, model)
    reasons = [verdict.reasoning, *_explain_namesakes(subjects, state, model)]
    return Result(
        id="",
        title="",
        decision="accept" if verdict.accepted else "review",
        reason=" ".join(reasons),
        subjects=subjects,
        classes={
            s: [describe_class(model, s, e) for e in entries]
            for s, entries in classes.proposed.items()
        },
        broader_classes={
            s: describe_class(model, s, entry) for s, entry in classes.broader.items()
        },
        calibrated=model.calibrated and state.plan.is_calibrated,
        search_coverage=round(checks["coverage"], DIGITS),
        keyword_confidence=round(state.keyword.confidence, DIGITS),
        overall_quality=round(checks["overall"], DIGITS),
        checks={
            name: round(value, DIGITS)
            for name, value in checks.items()
            if name not in ("overall", "round")
        },
        model=model.version,
    )


def with_history(result: Result, record: Record, state: RecordState) -> Result:
    """The result with its record's name, the plan, and what all rounds have noted."""
    results = state.results
    steps = [results[name] for name in ("meta", *_AGENTS, "validation") if name in results]
    iterations = {name: results[name].iteration_count if name in results else 0 for name in _AGENTS}
    iterations["search"] += state.plan.earlier_searches
    notes = [note for step in steps for note in step.reflection_notes]
    history: dict[str, object] = {
        "id": record.id,
        "title": record.title,
        "text_type": state.plan.text_type,
        "strategy_used": state.plan.strategy.name,
        "agent_iterations": iterations,
        "reflection_notes": notes,
    }
    if "llm" in results:
        consultation = state.consultation
        iterations["llm"], history["llm"] = len(consultation.opinions), consultation.use
        notes += consultation.notes
    return result.model_copy(update=history)


def leave_to_review(result: Result, why: str) -> None:
    """Send the record to review, and add to its reason if it goes there already."""
    reason = why if result.decision == "accept" else f"{result.reason} {why}"
    result.decision, result.reason = "review", reason


def _subjects(state: RecordState, model: Model) -> list[Subject]:
    keywords, vocabulary = state.keyword.data, model.vocabulary
    rows, scores = keywords.candidates[keywords.proposed], keywords.scores.tolist()
    evidence: dict[int, list[dict[str, str]]] = {heading: [] for heading in rows.tolist()}
    words, found = state.plan.text.words, state.hits
    for name, search in model.searches.items():
        if (hits := found.get(name)) is None:
            continue
        headings = hits.headings.tolist()
        places = [place for place, heading in enumerate(headings) if heading in evidence]
        for place, signals in zip(places, hits.signals.take(places, 0).tolist(), strict=True):
            detail = search.explain(signals, words)
            evidence[headings[place]].append({"source": name, "detail": detail})
    ids, kinds = vocabulary.ids.all(rows), vocabulary.entity_types[rows].tolist()
    return _SUBJECTS.validate_python(
        [
            {
                "id": heading_id,
                "label": vocabulary.labels[row],
                "score": round(scores[place], DIGITS),
                "selected": place in keywords.selected,
                "evidence": evidence[row],
                "entity_type": kind,
                "dates": vocabulary.dates(row),
                "subfields": vocabulary.subfields(row),
            }
            for place, row, heading_id, kind in zip(
                keywords.proposed, evidence, ids, kinds, strict=True
            )
        ]
    )


def _explain_namesakes(subjects: list[Subject], state: RecordState, model: Model) -> list[str]:
    """Add to each namesake's evidence what tells it apart, and return the reasons for a review."""
    vocabulary, keywords, reasons = model.vocabulary, state.keyword.data, []
    rows = keywords.candidates[keywords.proposed]
    unseen = rows[(model.frequency[rows] == 0) & ~vocabulary.is_topic[rows]].tolist()
    if not (unseen and model.namesakes):
        return []
    by_row, hits = dict(zip(rows.tolist(), subjects, strict=True)), state.hits["names"]
    for place, (count, shown) in model.namesakes.groups(hits, unseen).items():
        words = mentioned_as(hits.signals[place], state.plan.text.words)
        detail = message("one of {count} headings called “{words}”", count=count, words=words)
        for row in shown:
            facts = "; ".join(filter(None, [vocabulary.dates(row), *vocabulary.occupations(row)]))
            by_row[row].evidence += [
                Evidence(source="names", detail=d) for d in (detail, facts) if d
            ]
        rivals = [by_row[row] for row in shown]
        is_open = not (state.validation.data.accepted or any(rival.selected for rival in rivals))
        if is_open and sum(rival.score for rival in rivals) >= WORTH_MENTIONING:
            reasons.append(
                message("{count} headings are called “{words}”.", count=count, words=words)
            )
    return reasons
