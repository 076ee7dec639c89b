"""The models and agents of this process. A version never changes, so an opened one is kept."""

from functools import lru_cache
from pathlib import Path

from indexing.agents.base import Observer
from indexing.agents.meta import MetaAgent
from indexing.model.model import Model
from indexing.model.store import ModelStore
from indexing.settings import AgenticConfig
from schlagwerk.settings import Settings
from schlagwerk.work import sources


@lru_cache(maxsize=3)
def _open(folder: Path, version: str) -> Model:
    return ModelStore(folder).open(version)


def model_of(settings: Settings, version: str) -> Model:
    return _open(settings.models, version)


def current_model(settings: Settings) -> Model:
    return model_of(settings, ModelStore(settings.models).require_current())


def local_agent(
    settings: Settings, model: Model, config: AgenticConfig, observer: Observer | None = None
) -> MetaAgent:
    """It asks the outside sources itself, which on workers is left to tasks."""
    meta = MetaAgent(model, config, observer)
    meta.search.researcher = sources.researcher(settings, config.sources)
    return meta
