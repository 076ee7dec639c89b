"""What a reply must look like: a JSON schema for the server, and the same check in code."""

import json
import re
from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]

_THOUGHTS = re.compile(r"\A.*</think>", re.DOTALL)
_FENCE = re.compile(r"\A```(?:json)?|```\Z")


class BadReply(Exception):
    """The model has answered, but not as it was asked. The message completes "the reply …"."""


def fields(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def several(items: Schema, most: int, fewest: int = 0) -> Schema:
    return {"type": "array", "items": items, "minItems": fewest, "maxItems": most}


def one_of(names: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(names)}


def phrase(longest: int) -> Schema:
    return {"type": "string", "maxLength": longest}


def parse(content: str, schema: Schema) -> Any:
    """Not every server enforces a schema. What is only too long is shortened, not refused."""
    content = _FENCE.sub("", _THOUGHTS.sub("", content).strip())
    try:
        return _checked(json.loads(content, strict=False), schema)
    except (ValueError, RecursionError) as error:
        raise BadReply("is not JSON") from error


def _checked(value: object, schema: Schema) -> Any:
    match schema["type"], value:
        case "object", dict() if value.keys() >= schema["properties"].keys():
            return {name: _checked(value[name], own) for name, own in schema["properties"].items()}
        case "array", list():
            items = [_checked(item, schema["items"]) for item in value]
            # No server enforces uniqueItems.
            return list({repr(item): item for item in items}.values())[: schema["maxItems"]]
        case "string", str() if "enum" not in schema:
            return _plain(value)[: schema["maxLength"]].strip()
        case "string", str() if value in schema["enum"]:
            return value
        case "string", str():
            raise BadReply(f"names “{_plain(value)[:40]}”, which is not a candidate")
    raise BadReply("does not have the fields asked for")


def _plain(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text[:2000]).split())
