"""What a night has got from its source."""

import hashlib

from pydantic import BaseModel


def digest(*parts: object) -> int:
    content = "\0".join(map(str, parts)).encode("utf-8", "surrogateescape")
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)


class Haul(BaseModel):
    source: str = ""
    unchanged: int = 0
    deleted: int = 0
    files: list[str] = []
    still_copied: list[str] = []
    unreadable: list[str] = []
    marks: dict[int, int] = {}
    """How far the source has been read. They count only once the results are delivered."""
