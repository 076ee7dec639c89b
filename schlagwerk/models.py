"""The models that this process has opened. A version never changes, so it is kept."""

from functools import lru_cache
from pathlib import Path

from indexing.model.model import Model
from indexing.model.store import ModelStore
from schlagwerk.settings import Settings


@lru_cache(maxsize=3)
def _open(folder: Path, version: str) -> Model:
    return ModelStore(folder).open(version)


def model_of(settings: Settings, version: str) -> Model:
    return _open(settings.models, version)


def current_model(settings: Settings) -> Model:
    return model_of(settings, ModelStore(settings.models).require_current())
