"""The sources by name, as the settings have them."""

import difflib
import re
from urllib.parse import urlsplit

ADDRESSES = {
    "lobid": "https://lobid.org",
    "swb": "https://sru.bsz-bw.de/swb",
    "k10plus": "https://sru.k10plus.de/opac-de-627",
    "dnb": "https://services.dnb.de/sru/dnb",
    "crossref": "https://api.crossref.org",
    "arxiv": "https://export.arxiv.org",
    "semanticscholar": "https://api.semanticscholar.org",
    "web": "https://api.tavily.com",
}
OTHER = "sru"
"""Any other name is an SRU catalogue."""


def parse_choice(choice: str) -> tuple[str, str]:
    """The name and address in NAME, NAME=URL or URL."""
    name, _, url = (f"{OTHER}={choice}" if re.match(r"\w+://", choice) else choice).partition("=")
    name = name.strip().lower()
    if not (url := url.strip() or ADDRESSES.get(name, "")):
        similar = difflib.get_close_matches(name, ADDRESSES, 1)
        hint = f". Did you mean {similar[0]}?" if similar else ""
        raise ValueError(
            f"Name one of {', '.join(ADDRESSES)}, or an SRU catalogue as NAME=URL{hint}"
        )
    parts = urlsplit(url)
    is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    if (
        not re.fullmatch(r"[a-z0-9][\w-]{0,39}", name, re.ASCII)
        or not is_address
        or not url.isprintable()
    ):
        raise ValueError("Write it as NAME or NAME=https://HOST/PATH")
    return name, url
