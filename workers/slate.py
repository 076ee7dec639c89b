"""The sources' turns and pauses, in Redis for all workers."""

import math
from dataclasses import dataclass

import redis

_PREFIX = "schlagwerk:source:"


@dataclass(frozen=True)
class SharedSlate:
    client: redis.Redis

    def put(self, key: str, value: str, seconds: float, only_new: bool = False) -> bool:
        return bool(
            self.client.set(_PREFIX + key, value, px=math.ceil(1000 * seconds) + 1, nx=only_new)
        )

    def get(self, key: str) -> str | None:
        value = self.client.get(_PREFIX + key)
        return value.decode() if isinstance(value, bytes) else None
