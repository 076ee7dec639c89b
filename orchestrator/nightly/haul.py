"""What a night has got from its source."""

from pydantic import BaseModel


class Haul(BaseModel):
    source: str = ""
    unchanged: int = 0
    deleted: int = 0
    files: list[str] = []
    still_copied: list[str] = []
    unreadable: list[str] = []
    marks: dict[int, int] = {}
    """How far the source has been read. They count only once the results are delivered."""
