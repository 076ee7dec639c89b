"""One Redis address from the user, in the spellings that Celery and redis-py each want."""

from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qs, urlsplit

import redis

from indexing.errors import ServiceError, SettingsError

CONNECT_TIMEOUT = 5
READ_TIMEOUT = 30


@dataclass(frozen=True)
class Broker:
    url: str

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("redis", "rediss", "unix", "redis+socket") and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise SettingsError(
                "The broker's address is not one of Redis. Write it as "
                "redis://:PASSWORD@HOST:PORT/0 or unix:///PATH."
            )

    def _socket(self) -> tuple[str, str] | None:
        parts = urlsplit(self.url)
        if parts.scheme in ("redis", "rediss"):
            return None
        query = parse_qs(parts.query)
        database = query.get("db") or query.get("virtual_host") or ["0"]
        return parts.netloc + parts.path, database[0]

    @property
    def celery_url(self) -> str:
        socket = self._socket()
        return f"redis+socket://{socket[0]}?virtual_host={socket[1]}" if socket else self.url

    @property
    def client(self) -> redis.Redis:
        socket = self._socket()
        return _client(f"unix://{socket[0]}?db={socket[1]}" if socket else self.url)

    def __str__(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def answers(self) -> bool:
        try:
            return bool(self.client.ping())
        except redis.RedisError:
            return False

    def check(self) -> None:
        try:
            self.client.ping()
        except redis.RedisError as error:
            raise ServiceError(
                f"The broker at {self} does not answer: {str(error).rstrip('.')}. "
                "Start it, or correct or remove SCHLAGWERK_BROKER_URL."
            ) from error


@cache
def _client(url: str) -> redis.Redis:
    return redis.Redis.from_url(
        url, socket_connect_timeout=CONNECT_TIMEOUT, socket_timeout=READ_TIMEOUT
    )
