"""One code for a language, which catalogues write in many ways."""

import re

_CODES = {
    name: code
    for code, names in {
        "de": "ger deu german deutsch ngerman",
        "en": "eng english englisch american british",
        "es": "spa spanish spanisch",
        "fr": "fre fra french französisch",
        "it": "ita italian italienisch",
        "la": "lat latin latein",
        "nl": "dut nld dutch niederländisch",
        "pl": "pol polish polnisch",
        "pt": "por portuguese portugiesisch",
        "ru": "rus russian russisch",
    }.items()
    for name in names.split()
}


def language_code(written: str) -> str:
    """ "de" for "ger", "Deutsch" and "de-AT". What is not known stays as it is."""
    first = re.split(r"[\W_]", written.strip().lower())[0]
    return _CODES.get(first, first)


def language_of(written: str, german_share: float) -> str:
    """A record's own, or else German or English as its stop words have it."""
    guess = "de" if german_share > 0.5 else "en" if german_share < 0.5 else ""
    return language_code(written) or guess
