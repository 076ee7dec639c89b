"""From the options to a job's own copy of them, with the files and plugins that they name."""

import os
from pathlib import Path
from typing import Any

from indexing.errors import SettingsError
from indexing.formats.lines import read_lines
from indexing.llm.address import server_url
from indexing.llm.prompts import read_prompts
from indexing.plugins.installed import entry_of, release_of
from indexing.settings import AgenticConfig, Options, Specialist

_GENERALIST_ONLY = ("sources", "plugins", "plugin_settings", "specialists")


def pin(options: Options, prompts: Path, base: Path) -> AgenticConfig:
    values = {name: getattr(options, name) for name in Options.model_fields}
    if options.llm == "off":  # its settings then start no new job
        values = {name: values[name] for name in values if not name.startswith("llm")}
    else:
        values |= {"llm_url": _llm_url(options), "prompts": read_prompts(prompts)}
    return AgenticConfig(
        **values,
        plugin_releases={name: release_of(entry_of(name)) for name in options.plugins},
        of_specialists={
            name: _of_specialist(f"specialists.{name}", own, values, base)
            for name, own in options.specialists.items()
        },
    )


def _llm_url(options: Options) -> str:
    if options.llm_url:
        return server_url(options.llm_url, "llm_url")
    if options.llm_provider != "ollama":
        raise SettingsError("This llm_provider needs llm_url. Set it to http://HOST:PORT/v1.")
    return server_url(os.environ.get("OLLAMA_HOST", ""), "OLLAMA_HOST")


def _of_specialist(
    table: str, specialist: Specialist, general: dict[str, Any], base: Path
) -> AgenticConfig:
    values = {name: general[name] for name in general if name not in _GENERALIST_ONLY}
    shared = values.keys() & Options.model_fields.keys()
    values |= specialist.model_dump(include=shared, exclude_none=True)
    if specialist.prompts and "prompts" in values:
        if not (folder := base / specialist.prompts.expanduser()).is_dir():
            raise SettingsError(f"{table}.prompts: {folder} is no folder. Put the prompts there.")
        has = {path.stem.lower() for path in folder.iterdir()}
        own = {name: text for name, text in read_prompts(folder) if name in has}
        values["prompts"] = tuple((dict(values["prompts"]) | own).items())
    if specialist.vocabulary:
        lines = read_lines(file := base / specialist.vocabulary.expanduser())
        values["only_headings"] = tuple(text for line in lines if (text := line.text.strip()))
        if not values["only_headings"]:
            raise SettingsError(f"{table}.vocabulary: {file} is empty. List a heading a line.")
    return AgenticConfig(**values)
