"""Settings come from flags, then SCHLAGWERK_* variables, then schlagwerk.toml."""

import difflib
import os
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, get_origin

from pydantic import Field, SecretStr, ValidationError

from indexing.errors import SettingsError
from indexing.formats.lines import read_lines
from indexing.formats.rows import items_of
from indexing.llm.address import server_url
from indexing.llm.prompts import read_prompts
from indexing.llm.questions import Access
from indexing.settings import AgenticConfig, Options

FILE_NAME = "schlagwerk.toml"
PREFIX = "SCHLAGWERK_"


def _default_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "schlagwerk"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(Options):
    home: Path = Field(default_factory=_default_home)
    broker_url: str | None = None
    database_url: str | None = None
    workers: Annotated[int, Field(ge=0, le=256)] = Field(default_factory=_cores)
    batch_size: Annotated[int, Field(ge=1, le=2000)] = 200
    semantic_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    llm_api_key: SecretStr | None = None
    llm_parallel: Annotated[int, Field(ge=1, le=64)] = 1

    @cached_property
    def config(self) -> AgenticConfig:
        options = {name: getattr(self, name) for name in Options.model_fields}
        if self.llm == "off":  # its settings then start no new job
            return AgenticConfig(**{n: options[n] for n in options if not n.startswith("llm")})
        options |= {"llm_url": self._llm_url(), "prompts": read_prompts(self.prompts)}
        return AgenticConfig(**options)

    def changed(self, **changes: object) -> "Settings":
        return Settings(**dict(self.model_dump(), **changes))

    def _llm_url(self) -> str:
        if self.llm_url:
            return server_url(self.llm_url, "llm_url")
        if self.llm_provider != "ollama":
            raise SettingsError("This llm_provider needs llm_url. Set it to http://HOST:PORT/v1.")
        return server_url(os.environ.get("OLLAMA_HOST", ""), "OLLAMA_HOST")

    @property
    def llm_access(self) -> Access:
        key = self.llm_api_key.get_secret_value().strip() if self.llm_api_key else None
        if key and not (key.isascii() and key.isprintable()):
            raise SettingsError("llm_api_key has characters that no key has. Copy it again.")
        return Access(self.home / "llm-cache.sqlite", key)

    @property
    def prompts(self) -> Path:
        return self.home / "prompts"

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
            f"{PREFIX}LLM_API_KEY": self.llm_access.api_key or "",
            f"{PREFIX}LLM_PARALLEL": str(self.llm_parallel),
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
        value = "that" if name == "llm_api_key" else repr(fault["input"])
        raise SettingsError(f"{source} cannot be {value}. {message}.") from error
    return settings.changed(home=settings.home.expanduser().absolute())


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
