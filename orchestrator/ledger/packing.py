"""Records and results are stored as JSON, packed with zlib."""

import zlib

from indexing.records import Record
from indexing.results import Result

unpack = zlib.decompress


def pack(value: Record | Result) -> bytes:
    return zlib.compress(
        value.model_dump_json(exclude_defaults=isinstance(value, Record)).encode(), 1
    )


def unpack_record(content: bytes) -> Record:
    return Record.model_validate_json(unpack(content))
