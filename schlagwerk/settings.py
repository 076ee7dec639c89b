"""The settings: from flags, then SCHLAGWERK_* variables, the settings page and schlagwerk.toml."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator

from indexing.core.config import NAME, AgenticConfig, Options, Specialist
from indexing.core.errors import SettingsError
from indexing.core.files import replacing
from indexing.core.messages import message
from indexing.core.network import server_url
from indexing.core.schemes import SchemeSettings
from indexing.extensions.installed import entry_of, release_of
from indexing.formats.changes import Library
from indexing.formats.opening import read_lines
from indexing.formats.rows import items_of
from indexing.llm.prompts import read_prompts
from indexing.llm.questions import LlmAccess
from indexing.sources.findings import SourceAccess
from orchestrator.nightly.plan import Name, Plan, Schedule, TimeOfDay, check_outputs
from schlagwerk.terminal import log_as_json

Address = Annotated[str, Field(pattern=r"^(https?://[^\s/]+\S*)?$")]

# In MARC, since the RDF does not say which entries are for subject use.
_GND = "https://data.dnb.de/GND/authorities-gnd-{}_dnbmarc.mrc.gz"
_GITHUB = "https://raw.githubusercontent.com"
_CONCORDANCES = (
    "gnd_ddc_crisscross ddc_bk_1000 ddc_bk_chem ddc_bk_pol ddc_rvk_100 ddc_rvk_1000 "
    "ddc_rvk_biblinf ddc_rvk_ethik ddc_rvk_math ddc_rvk_medizin ddc_rvk_philo_psych ddc_rvk_recht"
)

PREFIX = "SCHLAGWERK_"
FILE_NAME = "schlagwerk.toml"
FROM_PAGE = "settings.json"
"""The file in which the settings page saves its values."""
_SECRET = re.compile(r"_api_key$|^(password|broker_url|database_url|oai)$")
_FLAGS = {"sources": "--source", "plugins": "--plugin"}
_TABLES: dict[str, type[BaseModel]] = {
    "nightly": Schedule,
    "specialists": Specialist,
    "schemes": SchemeSettings,
}

FORMAT = 1

_GENERALIST_ONLY = ("sources", "plugins", "plugin_settings", "specialists")


class Addresses(BaseModel):
    """Where `setup` downloads from."""

    setup_subjects: Address = _GND.format("sachbegriff")
    setup_places: Address = _GND.format("geografikum")
    setup_names: tuple[Address, ...] = tuple(
        map(_GND.format, ("person", "koerperschaft", "kongress", "werk"))
    )
    setup_bk: Address = f"{_GITHUB}/gbv/jskos-data/HEAD/bk/bk-concepts.ndjson"
    setup_rvk: Address = "https://rvk.uni-regensburg.de/downloads/rvko_xml.zip"
    setup_concordances: tuple[Address, ...] = tuple(
        f"{_GITHUB}/gbv/cocoda-mappings/HEAD/csv/{name}.csv" for name in _CONCORDANCES.split()
    )
    setup_records: Address = (
        "https://github.com/sciknoworg/tib-sid/archive/9e6f2eacf452726e64c261de86b2b65058de8568.zip"
    )


def default_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "schlagwerk"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(Options, Library, Addresses):
    """All settings of an installation, and the paths and keys that follow from them."""

    home: Path = Field(default_factory=default_home)
    broker_url: str | None = None
    database_url: str | None = None
    workers: Annotated[int, Field(ge=0, le=256)] = Field(default_factory=_cores)
    batch_size: Annotated[int, Field(ge=1, le=2000)] = 400
    semantic_model: str = "ibm-granite/granite-embedding-107m-multilingual"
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
    catalogue_url: Address = ""
    max_upload_mb: Annotated[int, Field(ge=1)] = 500
    annif_projects: tuple[str, ...] = ("schlagwerk",)
    nightly: dict[Name, Schedule] = Field(default_factory=dict)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return str(ZoneInfo(name))
        except (KeyError, ValueError, OSError):
            raise ValueError(message("Name a time zone such as Europe/Berlin")) from None

    @cached_property
    def config(self) -> AgenticConfig:
        """What a job that starts now keeps of them."""
        return _job_config(self, self.prompts, self.base)

    @property
    def base(self) -> Path:
        """Where relative paths start: at the settings' file, since cron and beat start anywhere."""
        return self.config_file.parent if self.config_file else Path.cwd()

    @property
    def library(self) -> Library:
        return Library(**{name: getattr(self, name) for name in Library.model_fields})

    def changed(self, **changes: object) -> "Settings":
        return Settings(**dict(self.model_dump(), **changes))

    def plans(self) -> list[Plan]:
        """The nightly jobs, each with its folders and options."""
        base = self.base
        plans = [
            Plan(
                name=name,
                schedule=schedule.model_copy(
                    update={"folder": schedule.folder and base / schedule.folder.expanduser()}
                ),
                output=base / schedule.output.expanduser()
                if schedule.output
                else self.home / "nightly",
                timezone=self.timezone,
                config=self.changed(**schedule.settings).config,
                batch_size=self.batch_size,
                contact=self.contact,
                library=self.library,
            )
            for name, schedule in self.nightly.items()
        ]
        check_outputs(plans)
        return plans

    @property
    def llm_access(self) -> LlmAccess:
        return LlmAccess(self.home / "llm-cache.sqlite", self._key("llm_api_key") or None)

    @property
    def source_access(self) -> SourceAccess:
        return SourceAccess(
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
            raise SettingsError(
                message("{name} has characters that no key has. Copy it again.", name=name)
            )
        return key

    @property
    def prompts(self) -> Path:
        return self.home / "prompts"

    @property
    def models(self) -> Path:
        return self.home / "models"

    @property
    def processes(self) -> int:
        """The workers, or one where there must be a process."""
        return max(self.workers, 1)

    @property
    def ledger_file(self) -> Path | None:
        """The ledger's file, unless it is on a server."""
        if not (url := self.database_url):
            return (self.home / "ledger.sqlite").absolute()
        is_file = url.startswith("sqlite:///")
        return Path(url.removeprefix("sqlite:///")).absolute() if is_file else None

    @property
    def ledger_url(self) -> str:
        return f"sqlite:///{file}" if (file := self.ledger_file) else str(self.database_url)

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


def _job_config(options: Options, prompts: Path, base: Path) -> AgenticConfig:
    """The options, with the prompts, plugin releases and specialists that they refer to."""
    values = {name: getattr(options, name) for name in Options.model_fields}
    if options.llm == "off":  # its settings then start no new job
        values = {name: values[name] for name in values if not name.startswith("llm")}
    else:
        values |= {"llm_url": _llm_url(options), "prompts": read_prompts(prompts)}
    return AgenticConfig(
        **values,
        plugin_releases={name: release_of(entry_of(name)) for name in options.plugins},
        of_specialists={
            name: _of_specialist(f"specialists.{name}", specialist, values, base)
            for name, specialist in options.specialists.items()
        },
    )


def _llm_url(options: Options) -> str:
    if options.llm_url:
        return server_url(options.llm_url, "llm_url")
    if options.llm_provider != "ollama":
        raise SettingsError(
            message("This llm_provider needs llm_url. Set it to http://HOST:PORT/v1.")
        )
    return server_url(os.environ.get("OLLAMA_HOST", ""), "OLLAMA_HOST")


def _of_specialist(
    table: str, specialist: Specialist, general: dict[str, Any], base: Path
) -> AgenticConfig:
    values = {name: general[name] for name in general if name not in _GENERALIST_ONLY}
    shared = values.keys() & Options.model_fields.keys()
    values |= specialist.model_dump(include=shared, exclude_none=True)
    if specialist.prompts and "prompts" in values:
        if not (folder := base / specialist.prompts.expanduser()).is_dir():
            raise SettingsError(
                message(
                    "{table}.prompts: {folder} is no folder. Put the prompts there.",
                    table=table,
                    folder=folder,
                )
            )
        has = {path.stem.lower() for path in folder.iterdir()}
        edited = {name: text for name, text in read_prompts(folder) if name in has}
        values["prompts"] = tuple((dict(values["prompts"]) | edited).items())
    if specialist.vocabulary:
        lines = read_lines(file := base / specialist.vocabulary.expanduser())
        values["only_headings"] = tuple(text for line in lines if (text := line.text.strip()))
        if not values["only_headings"]:
            raise SettingsError(
                message(
                    "{table}.vocabulary: {file} is empty. List a heading a line.",
                    table=table,
                    file=file,
                )
            )
    return AgenticConfig(**values)


def load_settings(**flags: Any) -> Settings:
    """Read the settings from all their sources. An error names the source of the fault."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    variables = from_variables()
    file = _config_file(variables | given)
    written = _read_toml(file) if file else {}
    saved = read_stored(page := _home(written | variables | given) / FROM_PAGE)
    try:
        settings = Settings(**(written | saved | variables | given))
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        source = f"{file}: {name}"
        if (first := name.partition(".")[0]) in given:
            source = _FLAGS.get(first, f"--{name.replace('_', '-')}")
        elif first in variables:
            source = PREFIX + first.upper()
        elif first in saved:
            source = f"{page}: {name}"
        raise SettingsError(_complaint(source, fault)) from error
    if settings.log_format == "json":
        log_as_json()
    home = settings.home.expanduser().absolute()
    return settings.changed(home=home, config_file=file and file.absolute())


def from_variables() -> dict[str, Any]:
    """The values of the SCHLAGWERK_* variables."""
    return {
        name: items_of(value) if get_origin(field.annotation) is tuple else value.strip()
        for name, field in Settings.model_fields.items()
        if (value := os.environ.get(PREFIX + name.upper()))
    }


def from_file(settings: Settings) -> dict[str, Any]:
    """The values in their schlagwerk.toml."""
    return _read_toml(settings.config_file) if settings.config_file else {}


def _home(values: Mapping[str, Any]) -> Path:
    return Path(str(values.get("home") or default_home())).expanduser()


def _config_file(values: Mapping[str, Any]) -> Path | None:
    if "config_file" in values:
        return Path(values["config_file"]).expanduser()
    return next(
        (path for path in (Path(FILE_NAME), _home(values) / FILE_NAME) if path.is_file()), None
    )


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads("".join(line.text for line in read_lines(file)))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(
            message("{file} is not valid TOML: {error}. Correct that line.", file=file, error=error)
        ) from error


def _complaint(source: str, fault: Mapping[str, Any]) -> str:
    first, name = str(fault["loc"][0]), str(fault["loc"][-1])
    if fault["type"] == "extra_forbidden":
        return _unknown(source, name, _TABLES.get(first, Settings))
    if first == "nightly" and name == "[key]":
        return message("{name} is no name for a job. Use letters, digits and hyphens.", name=source)
    if fault.get("ctx", {}).get("pattern") == NAME:
        return message(
            "{name} cannot be named {value!r}. Use small letters, digits and hyphens.",
            name=source,
            value=fault["input"],
        )
    if first in _TABLES and fault["type"] in ("model_type", "dict_type"):
        return message(
            "{name} is not a table. Begin each with a line [{table}.NAME].",
            name=source,
            table=first,
        )
    why = fault["msg"].replace("Input should", "It should").replace("tuple", "list")
    is_hidden = (
        _SECRET.search(name)
        or isinstance(fault["input"], dict)
        or re.search("://.*[@?]", str(fault["input"]))
    )
    refusal = (
        message("{name} cannot be that.", name=source)
        if is_hidden
        else message("{name} cannot be {value!r}.", name=source, value=fault["input"])
    )
    return f"{refusal} {why.removeprefix('Value error, ')}.".replace("?.", "?")


def _unknown(source: str, name: str, table: type[BaseModel]) -> str:
    if table is not Settings and name in Settings.model_fields:
        is_nightly = table is Schedule and name in Options.model_fields
        place = "[nightly.NAME.settings]" if is_nightly else message("no table")
        return message(
            "{name} is in the wrong place. It belongs under {part}.", name=source, part=place
        )
    similar = difflib.get_close_matches(name, table.model_fields, 1)
    remedy = (
        message("Did you mean {name}?", name=repr(similar[0])) if similar else message("Remove it.")
    )
    return message("{name} is not a setting.", name=source) + " " + remedy


def read_stored(path: Path) -> dict[str, Any]:
    """The values that `write_stored` has saved, or none if there is no file."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise SettingsError(
                message("{path} is from a later release. Upgrade schlagwerk.", path=path)
            )
        return dict(stored["values"])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise SettingsError(
            message(
                "{path} cannot be read: {cause}. Check its rights.", path=path, cause=error.strerror
            )
        ) from error
    except (ValueError, KeyError, TypeError) as error:
        raise SettingsError(
            message("{path} is damaged. Restore it, or remove it.", path=path)
        ) from error


def write_stored(path: Path, values: dict[str, Any], mode: int = 0o600) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        os.fchmod(file.fileno(), mode)
        file.write(json.dumps({"format": FORMAT, "values": values}, indent=1).encode())
