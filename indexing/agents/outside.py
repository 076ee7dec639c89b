"""What the outside sources have added to a record's result."""

from indexing.agents.case import Case
from indexing.hints import Hints
from indexing.results import Evidence, Result, SourceUse


def outside_hints(case: Case) -> Hints:
    return sum((found.hints for found in case.findings.values()), Hints())


def with_sources(result: Result, case: Case) -> Result:
    if not case.findings:
        return result
    result = result.model_copy(deep=True)
    for name, found in case.findings.items():
        result.sources[name] = SourceUse(
            questions=len(found.asked), found=found.has_any, problem=found.problem
        )
        if found.problem:
            result.reflection_notes.append(f"{name} has failed: {found.problem}.")
    if passage := case.plan.passage:
        what = "abstract" if passage.is_abstract else "text"
        cited = Evidence(
            source=passage.source, detail=f"its {what} was searched", address=passage.address
        )
        for subject in result.subjects:
            subject.evidence.append(cited)
        for entries in (*result.classes.values(), result.broader_classes.values()):
            for entry in entries:
                entry.calibrated &= passage.is_abstract
    return result
