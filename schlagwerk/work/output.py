"""Checks an output before the work, and says afterwards what is in it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from indexing.errors import InputError
from indexing.files import check_output
from indexing.formats.writing import STDOUT, output_format
from orchestrator.ledger.jobs import Job
from orchestrator.output import Output
from schlagwerk.settings import Settings
from schlagwerk.terminal.progress import count, say


def checked_output(
    settings: Settings,
    path: Path,
    target_format: str | None,
    inputs: Sequence[Path],
    change: str,
    decisions: Sequence[str] = (),
    withdraws: bool = False,
) -> Output:
    if withdraws and not target_format and path == STDOUT:
        target_format = "pica-patch"
    name = target_format or output_format(path)
    if path != STDOUT:
        check_output(path, [*inputs, Path(settings.ledger_url.removeprefix("sqlite:///"))])
    output = Output(
        path, name, settings.library, settings.timezone, decisions, change == "all", withdraws
    )
    if withdraws and (not output.is_for_catalogue or name == "pica3"):
        raise InputError(f"{path}: a withdrawal is PICA Patch, PICA or MARC. Choose one with --to.")
    if name.startswith("marc") and not settings.isil and not withdraws:
        say("Field 883 will not name your library. For that, set `isil` or SCHLAGWERK_ISIL.")
    return output


def say_where(output: Output, job: Job, counts: Counter[str]) -> None:
    where = "written" if output.path == STDOUT else f"in {output.path}"
    if counts["checked"]:
        say(f"Checked by a person: {count(counts['checked'], 'record')}.")
    if not output.is_for_catalogue:
        say(f"The results are {where}.")
        return
    changed = count(counts["changed"], "record")
    if output.withdraws:
        say(f"The withdrawal for {changed} is {where}.")
        return
    is_whole = output.format in ("marc", "marcxml", "pica")
    beside = f", beside {counts['unchanged']:,} unchanged" * (is_whole and counts["unchanged"] > 0)
    if counts["changed"]:
        say(f"The changes to {changed} are {where}{beside}.")
    else:
        say(f"No changes are {where}.")
    if counts["for review"]:
        say(
            f"Not changed: {count(counts['for review'], 'record')} for review. See them at the "
            f"review desk or with `schlagwerk export {job.id} --only review -o review.xlsx`, or "
            "write their proposals too with --change all."
        )
    if counts["left out"]:
        say(
            f"Left out: {count(counts['left out'], 'record')} that cannot be read. "
            f"`schlagwerk export {job.id} --only failed` says why."
        )
