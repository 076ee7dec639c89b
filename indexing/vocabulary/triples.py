"""The statements of an RDF file: Turtle, N-Triples, RDF/XML or JSON-LD."""

import io
import re
from collections.abc import Container, Iterator
from typing import Any

from indexing.errors import InputError
from indexing.formats.lines import decode
from indexing.formats.markup import root_name
from indexing.formats.rows import clean
from indexing.formats.streams import Document
from indexing.formats.telling import tell

Statement = tuple[str, str, str, str]
"""Subject, the property's local name, value, and the value's language."""

_JSON_LD = re.compile(rb'[\s\[\xef\xbb\xbf]*\{.*"@(id|graph)"', re.DOTALL)
_HARMLESS_ENTITY = re.compile(rb"""<!ENTITY\s+\S+\s+(["'])[^&%"']{0,500}\1\s*>""")
_CHUNK = 1 << 20


def syntax_of(document: Document) -> str | None:
    """Its usual file extension, if it is RDF."""
    kind = tell(document)
    if kind == "xml" and root_name(document.head) == "RDF":
        return "rdf"
    if (
        kind == "jsonl"
        and _JSON_LD.match(document.head)
        and b'"preferredName"' not in document.head
    ):
        return "jsonld"
    return "ttl" if kind == "turtle" else None


def read_statements(document: Document, wanted: Container[str]) -> Iterator[Statement]:
    import pyoxigraph

    syntax = syntax_of(document)
    if syntax == "rdf":
        _refuse_entities(document)
    rdf_format = pyoxigraph.RdfFormat.from_extension(syntax or "")
    names: dict[Any, str | None] = {}
    try:
        source: Any = _Utf8(document)
        quads: Iterator[Any] = pyoxigraph.parse(source, rdf_format, base_iri="urn:x:", lenient=True)
        for quad in quads:
            if (predicate := quad.predicate) not in names:
                local = re.split("[#/]", predicate.value)[-1]
                local = f"xl:{local}" if "skos-xl" in predicate.value else local
                names[predicate] = local if local in wanted else None
            if name := names[predicate]:
                subject, value = quad.subject, quad.object
                yield subject.value, name, value.value, getattr(value, "language", None) or ""
    except (SyntaxError, AttributeError) as error:
        said = clean(str(error))[:300]  # it quotes the file
        cause = document.damage or f"it is not valid RDF ({said}). Mend it, or fetch it again"
        raise InputError(f"{document.name}: {cause}.") from error
    if document.damage:
        raise InputError(f"{document.name}: {document.damage}.")


def _refuse_entities(document: Document) -> None:
    """Ontology editors abbreviate addresses with entities. Any other kind could be a trap."""
    head = document.head
    if head.count(b"<!ENTITY") != len(_HARMLESS_ENTITY.findall(head)):
        raise InputError(
            f"{document.name} declares external or nested XML entities, which are never loaded. "
            "Save it without them."
        )


class _Utf8(io.RawIOBase):
    """The parser takes nothing but UTF-8 without a byte order mark."""

    def __init__(self, document: Document) -> None:
        self._stream, self._held = document.stream, memoryview(b"")
        self._is_start = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if not self._held:
            content = self._stream.read(_CHUNK)
            while content and (rest := self._stream.read(1)):  # up to a character's end
                content += rest
                if rest < b"\x80" or len(content) > _CHUNK + 1000:
                    break
            text = decode(content).replace("\n\ufeff", "\n")
            if self._is_start:
                text = re.sub(r"^(<\?xml[^>]*?)encoding\s*=\s*\S+?['\"]", r"\1", text.lstrip())
            self._held, self._is_start = memoryview(text.encode()), False
        size = min(len(buffer), len(self._held))
        buffer[:size], self._held = self._held[:size], self._held[size:]
        return size
