"""What the routes work with: the installation, and who is asking."""

import copy
import threading
from functools import cached_property, lru_cache
from typing import Annotated, Any

from fastapi import Depends, Request

from indexing.model.model import Model
from indexing.vocabulary.finder import Finder
from orchestrator.ledger import Ledger
from schlagwerk.api import Schlagwerk
from schlagwerk.settings import Settings, load_settings
from schlagwerk.web.logins import Logins
from schlagwerk.work.models import current_model


@lru_cache(maxsize=1)
def _finder(model: Model) -> Finder:
    return Finder(model.vocabulary, model.frequency)


class Office(Schlagwerk):
    def __init__(self, host: str, settings: dict[str, Any]) -> None:
        super().__init__(**settings)
        self.logins = Logins(self.settings.home, host)
        self._sorting = threading.Lock()

    def for_request(self) -> "Office":
        """It reads the settings once, when they are first needed."""
        fresh = copy.copy(self)
        vars(fresh).pop("settings", None)
        return fresh

    @cached_property
    def settings(self) -> Settings:
        return load_settings(**self._given)

    @property
    def _settings(self) -> Settings:
        return self.settings

    @property
    def ledger(self) -> Ledger:
        return self._ledger

    @property
    def model(self) -> Model:
        return current_model(self.settings)

    def finder(self) -> tuple[Model, Finder]:
        with self._sorting:
            return (model := self.model), _finder(model)


async def _office(request: Request) -> Office:
    office: Office = request.app.state.office
    return office.for_request()


TheOffice = Annotated[Office, Depends(_office)]


def _user(request: Request, office: TheOffice) -> str:
    request.state.user = name = office.logins.require(request)
    return name


def _reviewer(request: Request, office: TheOffice) -> str:
    request.state.user = name = office.logins.require(request, needs_name=True)
    return name


User = Annotated[str, Depends(_user)]
"""Empty on loopback without accounts, until a name is given."""
Reviewer = Annotated[str, Depends(_reviewer)]
ADMITTED = [Depends(_user)]
