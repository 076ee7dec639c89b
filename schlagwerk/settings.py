"""Settings come from flags, then SCHLAGWERK_* variables, then schlagwerk.toml."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, get_origin

from pydantic import Field, ValidationError

from indexing.errors import SettingsError
from indexing.formats.lines import read_lines
from indexing.formats.rows import items_of
from indexing.settings import AgenticConfig

FILE_NAME = "schlagwerk.toml"
PREFIX = "SCHLAGWERK_"


def _default_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "schlagwerk"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(AgenticConfig):
    home: Path = Field(default_factory=_default_home)
    broker_url: str | None = None
    database_url: str | None = None
    workers: Annotated[int, Field(ge=0, le=256)] = Field(default_factory=_cores)
    batch_size: Annotated[int, Field(ge=1, le=2000)] = 200
    semantic_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

    @property
    def config(self) -> AgenticConfig:
        return AgenticConfig(**{name: getattr(self, name) for name in AgenticConfig.model_fields})

    @property
    def models(self) -> Path:
        return self.home / "models"

    @property
    def ledger(self) -> Path:
        if not self.database_url:
            return self.home / "ledger.sqlite"
        if not self.database_url.startswith("sqlite:///"):
            raise SettingsError("database_url: the ledger needs SQLite. Write sqlite:///PATH.")
        return Path(self.database_url.removeprefix("sqlite:///")).absolute()

    @property
    def environment(self) -> dict[str, str]:
        """What a worker in another working directory needs to find the same files."""
        return {
            f"{PREFIX}HOME": str(self.home),
            f"{PREFIX}DATABASE_URL": f"sqlite:///{self.ledger}",
        }


def load_settings(**flags: Any) -> Settings:
    variables = _variables()
    home = Path(variables.get("home") or _default_home()).expanduser()
    file = next((f for f in (Path(FILE_NAME), home / FILE_NAME) if f.is_file()), None)
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        settings = Settings(**((_read(file) if file else {}) | variables | given))
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        source = f"{file}: {name}"
        if name in given:
            source = f"--{name.replace('_', '-')}"
        elif name in variables:
            source = PREFIX + name.upper()
        if fault["type"] == "extra_forbidden":
            similar = difflib.get_close_matches(name, Settings.model_fields, 1)
            remedy = f"Did you mean '{similar[0]}'?" if similar else "Remove it."
            raise SettingsError(f"{source} is not a setting. {remedy}") from error
        message = fault["msg"].replace("Input should", "It should").replace("tuple", "list")
        raise SettingsError(f"{source} cannot be {fault['input']!r}. {message}.") from error
    return settings.model_copy(update={"home": settings.home.expanduser().absolute()})


def _variables() -> dict[str, Any]:
    return {
        name: items_of(value) if get_origin(field.annotation) is tuple else value.strip()
        for name, field in Settings.model_fields.items()
        if (value := os.environ.get(PREFIX + name.upper()))
    }


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads("".join(line.text for line in read_lines(file)))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{file} is not valid TOML: {error}. Correct that line.") from error
