"""The settings of an installation, and the places and keys that follow from them."""

import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, field_validator

from indexing.errors import SettingsError
from indexing.formats.changes import Library
from indexing.llm.questions import Access
from indexing.remote import access
from indexing.settings import AgenticConfig, Options
from orchestrator.nightly.plan import Name, Plan, Schedule, TimeOfDay
from schlagwerk.preparation.addresses import Address, Addresses
from schlagwerk.settings.pinning import pin

PREFIX = "SCHLAGWERK_"


def default_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "schlagwerk"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(Options, Library, Addresses):
    home: Path = Field(default_factory=default_home)
    broker_url: str | None = None
    database_url: str | None = None
    workers: Annotated[int, Field(ge=0, le=256)] = Field(default_factory=_cores)
    batch_size: Annotated[int, Field(ge=1, le=2000)] = 400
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
        return pin(self, self.prompts, self.base)

    @property
    def base(self) -> Path:
        """A relative path starts at the settings' file, since cron and beat have no own place."""
        return self.config_file.parent if self.config_file else Path.cwd()

    @property
    def library(self) -> Library:
        return Library(**{name: getattr(self, name) for name in Library.model_fields})

    def changed(self, **changes: object) -> "Settings":
        return Settings(**dict(self.model_dump(), **changes))

    def plans(self) -> list[Plan]:
        base = self.base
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
