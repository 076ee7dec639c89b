"""Progress and summaries, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, TypeVar

from tqdm import tqdm

from schlagwerk.terminal.logs import is_json, log

LOG_INTERVAL = 10
PATIENCE = 2
Item = TypeVar("Item")


def say(message: str) -> None:
    log.info(message)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


class _Lines:
    """Gives a log file one line for each update, where a terminal would redraw it."""

    _shown = ""

    def write(self, text: str) -> None:
        # The part before the bracket has the count; the clock alone is no news.
        if (state := text.partition("[")[0].strip()) and state != self._shown:
            self._shown = state
            if not state.split("|")[-1].strip().startswith("0/"):
                say(text.strip())

    def flush(self) -> None:
        pass


def bar(
    label: str, total: int | None, unit: str = "records", done: int = 0, delay: float = 0
) -> "tqdm[NoReturn]":
    options: dict[str, Any] = {"dynamic_ncols": True, "leave": False}
    if is_json() or not sys.stderr.isatty():
        options = {"file": _Lines(), "mininterval": LOG_INTERVAL, "miniters": 1, "ascii": True}
    progress: tqdm[NoReturn] = tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=f" {unit}",
        smoothing=0.05,
        delay=delay,
        disable=total == 0,
        **options,
    )
    return progress


def tracked(records: Iterable[Item], label: str) -> Iterator[Item]:
    """Counts what has no known end, once it takes a while."""
    with bar(label, None, delay=PATIENCE) as progress:
        for record in records:
            yield record
            progress.update()
