"""Settings come from flags, then SCHLAGWERK_* variables, the settings page and schlagwerk.toml."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, ValidationError, field_validator

from indexing.errors import SettingsError
from indexing.formats.changes import Library
from indexing.formats.lines import read_lines
from indexing.formats.rows import items_of
from indexing.llm.address import server_url
from indexing.llm.prompts import read_prompts
from indexing.llm.questions import Access
from indexing.remote import access
from indexing.settings import AgenticConfig, Options
from orchestrator.nightly.plan import Name, Plan, Schedule, TimeOfDay
from schlagwerk.addresses import Address, Addresses
from schlagwerk.logs import log_as_json
from schlagwerk.stored import read_stored

FILE_NAME = "schlagwerk.toml"
FROM_PAGE = "settings.json"
PREFIX = "SCHLAGWERK_"
_SECRET = re.compile(r"_api_key$|^(password|broker_url|database_url|oai)$")


def _default_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "schlagwerk"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(Options, Library, Addresses):
    home: Path = Field(default_factory=_default_home)
    broker_url: str | None = None
    database_url: str | None = None
    workers: Annotated[int, Field(ge=0, le=256)] = Field(default_factory=_cores)
    batch_size: Annotated[int, Field(ge=1, le=2000)] = 200
    semantic_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    llm_api_key: SecretStr | None = None
    remote_parallel: Annotated[int, Field(ge=1, le=64)] = 4
    source_timeout: Annotated[float, Field(gt=0, le=20)] = 10
    source_cache_days: Annotated[float, Field(ge=0)] = 7
    source_intervals: dict[str, Annotated[float, Field(ge=0, le=20)]] = Field(default_factory=dict)
    allowed_link_hosts: tuple[str, ...] = ()
    tavily_api_key: SecretStr | None = None
    semanticscholar_api_key: SecretStr | None = None
    llm_parallel: Annotated[int, Field(ge=1, le=64)] = 1
    config_file: Path | None = None
    log_format: Literal["text", "json"] = "text"
    password: SecretStr | None = None
    contact: Annotated[str, Field(pattern=r"^([!-~]+@[!-~]+)?$")] = ""
    timezone: str = "Europe/Berlin"
    learn_at: TimeOfDay | None = None
    allowed_hosts: tuple[str, ...] = ()
    flower_url: Address = ""
    max_upload_mb: Annotated[int, Field(ge=1)] = 500
    annif_projects: tuple[str, ...] = ("schlagwerk",)
    nightly: dict[Name, Schedule] = Field(default_factory=dict)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return str(ZoneInfo(name))
        except (KeyError, ValueError, OSError):
            raise ValueError("Name a time zone such as Europe/Berlin") from None

    @cached_property
    def config(self) -> AgenticConfig:
        options = {name: getattr(self, name) for name in Options.model_fields}
        if self.llm == "off":  # its settings then start no new job
            return AgenticConfig(**{n: options[n] for n in options if not n.startswith("llm")})
        options |= {"llm_url": self._llm_url(), "prompts": read_prompts(self.prompts)}
        return AgenticConfig(**options)

    @property
    def library(self) -> Library:
        return Library(**{name: getattr(self, name) for name in Library.model_fields})

    def changed(self, **changes: object) -> "Settings":
        return Settings(**dict(self.model_dump(), **changes))

    def plans(self) -> list[Plan]:
        """A relative path starts at the settings' file, since cron and beat have no own place."""
        base = self.config_file.parent if self.config_file else Path.cwd()
        return [
            Plan(
                name=name,
                schedule=own.model_copy(
                    update={"folder": own.folder and base / own.folder.expanduser()}
                ),
                output=base / own.output.expanduser() if own.output else self.home / "nightly",
                timezone=self.timezone,
                config=self.changed(**own.settings).config,
                batch_size=self.batch_size,
                contact=self.contact,
                library=self.library,
            )
            for name, own in self.nightly.items()
        ]

    def _llm_url(self) -> str:
        if self.llm_url:
            return server_url(self.llm_url, "llm_url")
        if self.llm_provider != "ollama":
            raise SettingsError("This llm_provider needs llm_url. Set it to http://HOST:PORT/v1.")
        return server_url(os.environ.get("OLLAMA_HOST", ""), "OLLAMA_HOST")

    @property
    def llm_access(self) -> Access:
        return Access(self.home / "llm-cache.sqlite", self._key("llm_api_key") or None)

    @property
    def source_access(self) -> access.Access:
        return access.Access(
            cache=self.home / "source-cache.sqlite",
            cache_days=self.source_cache_days,
            contact=self.contact,
            timeout=self.source_timeout,
            intervals=self.source_intervals,
            allowed_link_hosts=self.allowed_link_hosts,
            keys={
                "web": self._key("tavily_api_key"),
                "semanticscholar": self._key("semanticscholar_api_key"),
            },
        )

    def _key(self, name: str) -> str:
        key: str = secret.get_secret_value().strip() if (secret := getattr(self, name)) else ""
        if not (key.isascii() and key.isprintable()):
            raise SettingsError(f"{name} has characters that no key has. Copy it again.")
        return key

    @property
    def prompts(self) -> Path:
        return self.home / "prompts"

    @property
    def models(self) -> Path:
        return self.home / "models"

    @property
    def ledger_url(self) -> str:
        url = self.database_url or f"sqlite:///{self.home / 'ledger.sqlite'}"
        if url.startswith("sqlite:///"):
            return f"sqlite:///{Path(url.removeprefix('sqlite:///')).absolute()}"
        return url

    @property
    def environment(self) -> dict[str, str]:
        """What a process in another working directory needs to find the same files."""
        return {
            f"{PREFIX}HOME": str(self.home),
            f"{PREFIX}CONFIG_FILE": str(self.config_file or ""),
            f"{PREFIX}DATABASE_URL": self.ledger_url,
            f"{PREFIX}LLM_PARALLEL": str(self.llm_parallel),
            f"{PREFIX}REMOTE_PARALLEL": str(self.remote_parallel),
        }


def load_settings(**flags: Any) -> Settings:
    variables = from_variables()
    home = Path(flags.get("home") or variables.get("home") or _default_home()).expanduser()
    file = next((f for f in (Path(FILE_NAME), home / FILE_NAME) if f.is_file()), None)
    file = Path(variables["config_file"]).expanduser() if "config_file" in variables else file
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    written = _read(file) if file else {}
    page = Path(str((written | variables | given).get("home", home))).expanduser() / FROM_PAGE
    try:
        settings = Settings(**(written | (saved := read_stored(page)) | variables | given))
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        source = f"{file}: {name}"
        if (first := name.partition(".")[0]) in given:
            source = "--source" if first == "sources" else f"--{first.replace('_', '-')}"
        elif first in variables:
            source = PREFIX + first.upper()
        elif first in saved:
            source = f"{page}: {name}"
        raise SettingsError(f"{source} {_complaint(fault)}") from error
    if settings.log_format == "json":
        log_as_json()
    home = settings.home.expanduser().absolute()
    return settings.changed(home=home, config_file=file and file.absolute())


def _complaint(fault: Mapping[str, Any]) -> str:
    name = str(fault["loc"][-1])
    if fault["type"] == "extra_forbidden":
        known = Schedule if len(fault["loc"]) == 3 else Settings
        if known is Schedule and name in Settings.model_fields:
            table = "[nightly.NAME.settings]" if name in Options.model_fields else "no table"
            return f"is in the wrong place. It belongs under {table}."
        similar = difflib.get_close_matches(name, known.model_fields, 1)
        return f"is not a setting. {f'Did you mean {similar[0]!r}?' if similar else 'Remove it.'}"
    if fault["loc"][0] == "nightly" and name == "[key]":
        return "is no name for a job. Use letters, digits and hyphens."
    if fault["loc"][0] == "nightly" and fault["type"] in ("model_type", "dict_type"):
        return "is not a table. Begin each job with a line [nightly.NAME]."
    message = fault["msg"].replace("Input should", "It should").replace("tuple", "list")
    is_hidden = (
        _SECRET.search(name)
        or isinstance(fault["input"], dict)
        or re.search("://.*[@?]", str(fault["input"]))
    )
    value = "that" if is_hidden else repr(fault["input"])
    return f"cannot be {value}. {message.removeprefix('Value error, ')}.".replace("?.", "?")


def from_variables() -> dict[str, Any]:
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
