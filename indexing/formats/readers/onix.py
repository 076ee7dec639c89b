"""A product of ONIX 2.1 or 3, with short or reference tags."""

from collections.abc import Iterator
from typing import Any

from lxml.etree import _Element as Element

from indexing.formats.markup import name_of, text_in
from indexing.formats.rows import without_tags

_SHORT = {
    "a001": "recordreference",
    "b004": "isbn",
    "b028": "distinctivetitle",
    "b029": "subtitle",
    "b030": "titleprefix",
    "b031": "titlewithoutprefix",
    "b036": "personname",
    "b037": "personnameinverted",
    "b067": "subjectschemeidentifier",
    "b069": "subjectcode",
    "b070": "subjectheadingtext",
    "b202": "titletype",
    "b203": "titletext",
    "b221": "productidtype",
    "b244": "idvalue",
    "b252": "languagecode",
    "b253": "languagerole",
    "d101": "maindescription",
    "d102": "texttypecode",
    "d104": "text",
    "x409": "titleelementlevel",
    "x426": "texttype",
}
_BLOCKS = ("descriptivedetail", "collateraldetail")


def _name(element: Element) -> str:
    return _SHORT.get(name := name_of(element).lower(), name)


def _all(parent: Element, name: str) -> Iterator[Element]:
    """Not those of a series, a chapter or a related product, which lie deeper."""
    for child in parent:
        if _name(child) == name:
            yield child
        elif _name(child) in _BLOCKS:
            yield from _all(child, name)


def _text(parent: Element, name: str) -> str:
    return text_in(next(_all(parent, name), None))


def _typed(parent: Element, name: str, kind: str, codes: str, value: str) -> list[str]:
    """The values of the composites whose type is one of `codes`, in that order."""
    composites = [(_text(own, kind), _text(own, value)) for own in _all(parent, name)]
    return [text for code in codes.split() for own, text in composites if own == code and text]


def read_product(product: Element) -> dict[str, Any]:
    def identifiers(codes: str) -> list[str]:
        return _typed(product, "productidentifier", "productidtype", codes, "idvalue")

    abstracts = _typed(product, "textcontent", "texttype", "03 30 02", "text")
    abstracts += _typed(product, "othertext", "texttypecode", "01 03 02", "text")
    keywords = _typed(product, "subject", "subjectschemeidentifier", "20", "subjectheadingtext")
    return {
        "id": _text(product, "recordreference"),
        "title": _title(product),
        "abstract": without_tags(next(iter(abstracts), _text(product, "maindescription"))),
        "language": _typed(product, "language", "languagerole", "01", "languagecode")[:1],
        "keywords": ";".join(keywords),
        "ddc": _typed(product, "subject", "subjectschemeidentifier", "01", "subjectcode"),
        "authors": [
            _text(own, "personnameinverted") or _text(own, "personname")
            for own in _all(product, "contributor")
        ],
        "isbn": [*identifiers("15 03 02"), _text(product, "isbn")],
        "doi": identifiers("06"),
    }


def _title(product: Element) -> str:
    details = [*_all(product, "titledetail"), *_all(product, "title")]
    detail = min(details, key=lambda own: _text(own, "titletype") != "01", default=product)
    elements = _all(detail, "titleelement")
    title = min(elements, key=lambda own: _text(own, "titleelementlevel") != "01", default=detail)
    prefix, rest = _text(title, "titleprefix"), _text(title, "titlewithoutprefix")
    joined = prefix + rest if prefix.endswith(("'", "’")) else f"{prefix} {rest}".strip()
    main = _text(title, "titletext") or _text(title, "distinctivetitle") or joined
    return " : ".join(filter(None, (main, _text(title, "subtitle"))))
