"""The workers and beats that are alive, as they announce themselves in Redis."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import redis
from pydantic import BaseModel

INTERVAL, LIFETIME = 4, 20
_NAMES = "schlagwerk:workers"


class Member(BaseModel):
    name: str
    queues: Sequence[str] = ()
    processes: int = 0
    models: Sequence[str] = ()
    release: str = version("schlagwerk")


def announce(client: redis.Redis, member: Member) -> None:
    content = member.model_dump_json()
    with client.pipeline() as pipeline:
        pipeline.set(f"{_NAMES}:{member.name}", content, ex=LIFETIME)
        pipeline.sadd(_NAMES, member.name)
        pipeline.expire(_NAMES, LIFETIME)
        pipeline.execute()


def leave(client: redis.Redis, name: str) -> None:
    client.unlink(f"{_NAMES}:{name}")


def members(client: Any) -> list[Member]:
    names = sorted(map(bytes.decode, client.smembers(_NAMES)))
    contents = client.mget(f"{_NAMES}:{name}" for name in names) if names else []
    if gone := [name for name, content in zip(names, contents, strict=True) if not content]:
        client.srem(_NAMES, *gone)
    return [Member.model_validate_json(content) for content in contents if content]


def unserved(roster: Sequence[Member], queues: Sequence[str], model: str) -> list[str]:
    served = {queue for member in roster if model in member.models for queue in member.queues}
    return [queue for queue in queues if queue not in served]
