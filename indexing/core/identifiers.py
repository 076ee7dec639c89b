"""GND ids, ISBNs, DOIs and arXiv ids."""

import re
from urllib.parse import unquote

GND_ID = re.compile(r"\d{1,9}-?[\dX]")
_ISBN = re.compile(r"(?<![\d-])(?:97[89][ -]?)?(?:\d[ -]?){9}[\dXx](?![\d-])")
_ARXIV = re.compile(r"(?i)arxiv(?:\.org/(?:abs|pdf)/|[.:] ?)(\d{4}\.\d{4,5}|[a-z.-]+/\d{7})")
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s\"]{1,200}")


def gnd_address(heading: str) -> str:
    """The address of a heading of the GND, or "" for another id."""
    return f"https://d-nb.info/gnd/{heading}" if GND_ID.fullmatch(heading) else ""


def isbns_in(text: str) -> list[str]:
    """The ISBNs in a text whose check digit is right, each with 13 digits."""
    found = []
    for match in _ISBN.finditer(text):
        digits = re.sub("[ -]", "", match[0]).upper()
        isbn = _with_13(f"978{digits[:9]}" if len(digits) == 10 else digits[:12])
        if digits in (isbn, isbn10(isbn)):
            found.append(isbn)
    return list(dict.fromkeys(found))


def _with_13(digits: str) -> str:
    return f"{digits}{-sum(int(d) * (1, 3)[place % 2] for place, d in enumerate(digits)) % 10}"


def isbn10(isbn: str) -> str:
    """The ten-digit form of an ISBN, or "" where it has none."""
    check = sum(place * int(digit) for place, digit in enumerate(isbn[3:12], 1)) % 11
    return isbn[3:12] + "0123456789X"[check] if isbn.startswith("978") else ""


def arxiv_id_in(text: str) -> str:
    return match[1] if (match := _ARXIV.search(text)) else ""


def is_like_isbn(text: str) -> bool:
    """Whether a text has the form of an ISBN, or of one that a spreadsheet has rounded."""
    digits = re.sub(r"(?i)^isbn(-1[03])?:?|[\s\u2010-\u2015-]", "", text)
    return bool(re.fullmatch(r"\d{8,13}[\dXx]|9[.,]\d+[eE]\+12", digits))


def identifier_in(text: str) -> dict[str, str]:
    """{"isbn": ...}, {"doi": ...} or {"links": ...} if the text is only that, and else {}."""
    text = re.sub(r"(?i)^(doi|isbn(-1[03])?):?\s*", "", text.strip())
    if is_like_isbn(text) and (isbns := isbns_in(re.sub(r"\W", "", text))):
        return {"isbn": isbns[0]}
    if re.search(r"\s", text):
        return {}
    is_bare = re.fullmatch(r"\d{4}\.\d{4,5}(v\d+)?", text)
    if arxiv_id := arxiv_id_in(f"arxiv:{text}" if is_bare else text):
        return {"links": f"https://arxiv.org/abs/{arxiv_id}"}
    if re.match(r"(?i)((https?://)?(dx\.)?doi\.org/)?10\.", text) and (doi := doi_in(text)):
        return {"doi": doi}
    return {"links": text} if re.match("(?i)https?://", text) else {}


def doi_in(text: str) -> str:
    match = _DOI.search(unquote(text))
    return match[0].rstrip(".,;").lower() if match else ""
