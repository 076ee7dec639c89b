"""Records and results are stored as JSON, packed with zlib."""

import zlib

from pydantic import BaseModel

from indexing.records import Record

unpack = zlib.decompress


def pack(value: BaseModel) -> bytes:
    return zlib.compress(
        value.model_dump_json(exclude_defaults=isinstance(value, Record)).encode(), 1
    )


def unpack_record(content: bytes) -> Record:
    return Record.model_validate_json(unpack(content))
