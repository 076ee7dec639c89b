"""A library's own rule on which headings are never proposed."""

from collections.abc import Sequence

import numpy as np

from indexing.arrays import Array
from indexing.errors import SettingsError
from indexing.formats.rows import clean, heading_id
from indexing.settings import AgenticConfig
from indexing.vocabulary.edition import ENTITY_TYPES
from indexing.vocabulary.headings import Vocabulary


def blocked_rows(vocabulary: Vocabulary, config: AgenticConfig) -> Array:
    """True for each blocked heading. A misspelt entry is an error, since it would block nothing."""
    blocked = np.zeros(len(vocabulary), bool)
    for entity_type in config.blocked_entity_types:
        of_type = vocabulary.entity_types == entity_type.lower().encode()
        if entity_type.lower() not in ENTITY_TYPES and not of_type.any():
            raise SettingsError(
                f"blocked_entity_types: '{entity_type}' is not an entity type. "
                f"Use one of {', '.join(ENTITY_TYPES)}."
            )
        blocked |= of_type
    if config.only_headings:
        blocked |= ~_listed(vocabulary, config.only_headings, "A specialist's vocabulary")
    return blocked | _listed(vocabulary, config.blocked_headings, "blocked_headings")


def _listed(vocabulary: Vocabulary, headings: Sequence[str], setting: str) -> Array:
    listed = np.zeros(len(vocabulary), bool)
    entries = [clean(entry) for entry in headings]
    rows = vocabulary.rows([heading_id(entry) for entry in entries])
    listed[rows[rows >= 0]] = True
    # An id may be missing from this edition; a label must be known.
    labels = {_plain(entry): entry for entry, row in zip(entries, rows, strict=True) if row < 0}
    if labels:
        found = set()
        for row in range(len(vocabulary)):
            if (label := _plain(vocabulary.labels[row])) in labels:
                listed[row] = True
                found.add(label)
        for label, entry in labels.items():
            if label not in found and heading_id(entry).strip("0123456789-X"):
                raise SettingsError(
                    f"{setting}: the vocabulary has no heading '{entry}'. "
                    "Give its id or its exact label."
                )
    return listed


def _plain(label: str) -> str:
    return label.casefold().replace("<", "(").replace(">", ")")
