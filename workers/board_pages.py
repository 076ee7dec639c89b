"""A page of the board: what one task has filed under one name, for all of its records.

It is JSON, followed by the bytes of the arrays that the JSON refers to.
"""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from indexing.agents.case import AgentResult, data_type
from indexing.trace import Step

STEPS = "steps"
Page = dict[int, Any]
"""By the record's place: its result, None if that was dropped, or under STEPS its new steps."""

_HEAD = 8


@cache
def _adapter(name: str) -> TypeAdapter[Page]:
    if name == STEPS:
        return TypeAdapter(dict[int, list[Step]])
    return TypeAdapter(dict[int, AgentResult[data_type(name)] | None])  # type: ignore[misc, arg-type]


def write_page(name: str, page: Page) -> bytes:
    arrays = bytearray()
    text = _adapter(name).dump_json(page, context=arrays, warnings=False)
    text += b" " * (-len(text) % 8)  # arrays are faster where they are aligned
    return b"".join((len(text).to_bytes(_HEAD), text, arrays))


def read_page(name: str, content: bytes) -> Page:
    end = _HEAD + int.from_bytes(content[:_HEAD])
    return _adapter(name).validate_json(content[_HEAD:end], context=memoryview(content)[end:])
