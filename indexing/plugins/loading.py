"""Sets up a job's plugins, and keeps what goes wrong in them from passing for our own faults."""

import copy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from indexing.errors import OrchestrationError
from indexing.formats.rows import clean
from indexing.model.model import SEARCH_NAMES, Model
from indexing.plugins.installed import PluginError, entry_of, release_of, task_of
from indexing.plugins.interface import Agent, Context, Rule
from indexing.searches.base import Search
from indexing.settings import AgenticConfig

Plugin = Search | Agent | Rule
LONGEST_TEXT = 300
_OURS = Path(__file__).parent.parent


def load_plugins(model: Model, config: AgenticConfig) -> dict[str, Plugin]:
    return {name: _load(name, model, config) for name in config.plugins}


def _load(name: str, model: Model, config: AgenticConfig) -> Plugin:
    release = release_of(entry := entry_of(name))
    if (pinned := config.plugin_releases.get(name, release)) != release:
        raise PluginError(f"The job needs the plugin {name} of {pinned}, not of {release}.")
    if name in SEARCH_NAMES:
        raise PluginError(f"{release}: {name} is a built-in search. Rename the entry point.")
    context = Context(copy.deepcopy(config.plugin_settings.get(name, {})), model.vocabulary)
    try:
        kind = entry.load()
        if not (isinstance(kind, type) and issubclass(kind, Search | Agent | Rule)):
            raise TypeError(f"{entry.value} is no subclass of Search, Agent or Rule")
        return kind(context)
    except (Exception, SystemExit) as error:
        raise PluginError(
            f"The plugin {name} of {release} cannot be set up: {_described(error)}. Mend it or "
            f"its [plugin_settings.{name}], or take it out of the setting `plugins`."
        ) from error


@contextmanager
def guarded(name: str) -> Iterator[None]:
    """With its cause, a plugin's lost connection would be taken for an outage of the broker."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise OrchestrationError(task_of(name), _described(error)) from None


def plain(text: str) -> str:
    """A plugin's words, fit for a result."""
    return clean(text[:LONGEST_TEXT].encode(errors="replace").decode())


def _described(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        f" ({path.name}, line {frame.lineno})"
        for frame in frames
        if not (path := Path(frame.filename)).is_relative_to(_OURS)
        and not {"importlib", "contextlib.py"}.intersection(path.parts)
        and not frame.filename.startswith("<")
    ]
    return plain(f"{type(error).__name__}: {error}") + "".join(theirs[:1])
