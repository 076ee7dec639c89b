"""The formats by the names that users give them."""

from typing import Literal

SourceFormat = Literal[
    "jsonl", "csv", "tsv", "xlsx", "xml", "marcxml", "marc", "mrk", "pica", "ris", "bibtex",
    "annif", "text", "pdf",
]  # fmt: skip
TargetFormat = Literal[
    "jsonl", "csv", "tsv", "xlsx", "marcxml", "marc", "pica", "pica-patch", "pica3"
]
CATALOGUE_FORMATS = ("marcxml", "marc", "pica", "pica-patch", "pica3")
"""They change a library's records, where the others report on them."""
EXTENSIONS: dict[TargetFormat, tuple[str, ...]] = {
    "jsonl": (".jsonl", ".ndjson", ".json", ""),
    "csv": (".csv",),
    "tsv": (".tsv",),
    "xlsx": (".xlsx",),
    "marcxml": (".xml", ".marcxml"),
    "marc": (".mrc", ".marc"),
    "pica": (".pp", ".pica", ".plain"),
    "pica-patch": (".patch", ".ppatch"),
    "pica3": (".pica3",),
}
