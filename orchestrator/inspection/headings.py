"""Terms that no heading covers, and headings that reviewers keep removing."""

import re
from collections import Counter
from collections.abc import Iterator

from orchestrator.inspection.findings import Finding
from orchestrator.inspection.run import Run

NAMED = 10
FEWEST_UNCOVERED, OFTEN_UNCOVERED = 10, 0.02
REVIEWS, FEWEST_REMOVALS, MOSTLY = 5000, 5, 0.8


def uncovered(run: Run) -> Iterator[Finding]:
    """Only in titles: an abstract's frequent words are mostly no subjects."""
    counts: Counter[str] = Counter()
    for entry in run.sample:
        if entry.trace and entry.result.decision == "review":
            title = set(re.findall(r"\w{3,}", entry.record.title))
            counts.update(sorted(title.intersection(entry.trace.missing)))
    least = max(FEWEST_UNCOVERED, OFTEN_UNCOVERED * len(run.sample))
    if terms := {term: number for term, number in counts.most_common(NAMED) if number >= least}:
        named = ", ".join(f"“{term}” ({number:,})" for term, number in terms.items())
        has_asked = "lobid" in run.config.source_names
        yield Finding(
            kind="uncovered_terms",
            text=f"No heading covers these words in the titles for review: {named}.",
            figures=terms,
            advice="Add them as headings or variants with `schlagwerk vocab load`, or "
            + ("have a language model find synonyms:" if has_asked else "ask the current GND:"),
            settings={"llm": "doubtful"} if has_asked else run.with_source("lobid"),
        )


def removed(run: Run) -> Iterator[Finding]:
    """In the latest reviews of any job, since the newest job has hardly any."""
    proposals: Counter[str] = Counter()
    removals: Counter[str] = Counter()
    for review in run.ledger.reviews.latest(REVIEWS):
        proposals.update(review.proposed)
        removals.update(set(review.proposed) - {subject.id for subject in review.subjects})
    # One that has since been blocked or unlearned is no longer selected.
    labels = {s.id: s.label for entry in run.sample for s in entry.result.subjects if s.selected}
    unwanted = [
        own
        for own, number in removals.most_common()
        if own in labels and number >= max(FEWEST_REMOVALS, MOSTLY * proposals[own])
    ][:NAMED]
    if unwanted:
        named = (f"“{labels[own]}” ({removals[own]:,} of {proposals[own]:,})" for own in unwanted)
        yield Finding(
            kind="removed_headings",
            text=f"Reviewers keep removing {', '.join(named)}.",
            figures={own: removals[own] for own in unwanted},
            advice="Learn from that with `schlagwerk train --reviews`, or never propose them:",
            settings={"blocked_headings": [*run.config.blocked_headings, *unwanted]},
        )
