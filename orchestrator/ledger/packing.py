"""Records and results are stored as JSON, packed with zlib, and known by digests."""

import zlib

from pydantic import BaseModel

from indexing.records import Record
from indexing.text import key

unpack = zlib.decompress


def digest(*parts: object) -> int:
    """It fits a column of signed numbers. A file's name may have bytes that are no text."""
    return key("\t".join(map(str, parts)).encode(errors="backslashreplace").decode()) - 2**63


def pack(value: BaseModel) -> bytes:
    return zlib.compress(
        value.model_dump_json(exclude_defaults=isinstance(value, Record)).encode(), 1
    )


def unpack_record(content: bytes) -> Record:
    return Record.model_validate_json(unpack(content))
