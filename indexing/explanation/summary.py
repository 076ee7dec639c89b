"""Three sentences: what a record is about, what was doubtful, and what was decided."""

from indexing.explanation.voice import Voice
from indexing.results import Result, Subject
from indexing.reviews import Review

SURE, NEAR = 0.7, 0.25
"""A selected heading below the first is in doubt, and so is another above the second."""
NAMED = 4


def summary_of(result: Result, review: Review | None, rounds: int, _: Voice) -> list[str]:
    if result.decision == "failed" and not review:
        return [
            _("What the record is about is not known."),
            _("Nothing could be weighed, since it could not be read or broke a step."),
            _("It has failed, and has no headings."),
        ]
    standing = review.applied_to(result) if review else result
    decided = _reviewed(result, review, _) if review else _decided(result, rounds, _)
    return [_about(standing, _), _doubt(result, _), decided]


def selected(result: Result) -> list[Subject]:
    return [subject for subject in result.subjects if subject.selected]


def near_misses(result: Result) -> list[Subject]:
    return [own for own in result.subjects if not own.selected and own.score >= NEAR][:NAMED]


def _about(result: Result, _: Voice) -> str:
    if not (labels := [subject.label for subject in selected(result)]):
        return _("No heading says what the record is about.")
    topics = _.quoted(labels[:NAMED])
    if len(labels) > NAMED:
        topics = _("{}, among other things", topics)
    if result.decision == "accept":
        return _("The record is about {}.", topics)
    return _("The record seems to be about {}.", topics)


def _doubt(result: Result, _: Voice) -> str:
    is_accepted, chosen = result.decision == "accept", selected(result)
    if not result.subjects:
        return _("The doubt was that no search found anything to choose from.")
    if not (result.calibrated or is_accepted):
        return _("Every heading was in doubt, since the scores only rank and are no probabilities.")
    doubts = []
    if result.calibrated and (weak := [own for own in chosen if own.score < SURE][-2:]):
        doubts.append(_("whether to keep {}", _.scored(weak, True)))
    if result.calibrated and (near := near_misses(result)[:2] if chosen else result.subjects[:2]):
        doubts.append(_("whether to add {}", _.scored(near, True)))
    if doubts:
        return _("It was doubtful {}.", _(", and ").join(doubts))
    if is_accepted:
        return _("No heading was in serious doubt.")
    return _("No single heading was in doubt, but the result as a whole was.")


def _decided(result: Result, rounds: int, _: Voice) -> str:
    if result.decision == "accept":
        if rounds > 1:
            return _("After {} rounds it was accepted for the catalogue.", rounds)
        return _("It was accepted for the catalogue.")
    if rounds > 1:
        return _("After {} rounds it was left to a librarian.", rounds)
    return _("It was left to a librarian.")


def _reviewed(result: Result, review: Review, _: Voice) -> str:
    before = {subject.id: subject.label for subject in selected(result)}
    after = {subject.id: subject.label for subject in review.subjects}
    changes = []
    if removed := [label for own, label in before.items() if own not in after]:
        changes.append(_("removed {}", _.quoted(removed)))
    if added := [label for own, label in after.items() if own not in before]:
        changes.append(_("added {}", _.quoted(added)))
    what = _(", and ").join(changes) or _("confirmed the headings")
    return _("{} reviewed it on {:%Y-%m-%d}, and {}.", review.checked.by, review.checked.at, what)
