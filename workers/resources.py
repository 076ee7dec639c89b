"""What a process needs to work on a batch. Models are opened on first use, and kept."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from indexing.agents.meta import MetaAgent
from indexing.llm.questions import Access, Answers
from indexing.model.model import Model
from indexing.model.store import ModelStore
from indexing.remote import access
from indexing.settings import AgenticConfig
from workers.app import app, connect
from workers.broker import Broker
from workers.meter import SharedMeter
from workers.slate import SharedSlate

if TYPE_CHECKING:
    from indexing.remote.researcher import Researcher


@dataclass(frozen=True)
class Site:
    """The services and folders that this process works with."""

    broker: Broker
    models: Path
    ledger_url: str
    llm: Access
    sources: access.Access


def settle(site: Site) -> None:
    connect(site.broker)
    app.site = site


def site() -> Site:
    current: Site = app.site
    return current


@lru_cache(maxsize=2)
def _model(version: str) -> Model:
    return ModelStore(site().models).open(version)


@lru_cache(maxsize=4)
def meta_agent(version: str, config: AgenticConfig) -> MetaAgent:
    return MetaAgent(_model(version), config)


@lru_cache(maxsize=4)
def language_model(job: str, config: AgenticConfig) -> Answers:
    from indexing.llm.client import LanguageModel

    return LanguageModel(config, site().llm, SharedMeter(site().broker.client, job))


@lru_cache(maxsize=4)
def researcher(sources: tuple[str, ...]) -> "Researcher":
    from indexing.remote.researcher import Researcher

    return Researcher(sources, site().sources, SharedSlate(site().broker.client))
