"""A catalogue record, as every reader delivers it."""

from typing import Literal, get_args

from pydantic import BaseModel

Scheme = Literal["dk", "rvk", "ddc", "bk"]
SCHEMES: tuple[Scheme, ...] = get_args(Scheme)


class Record(BaseModel):
    id: str
    title: str = ""
    abstract: str = ""
    language: str = ""
    subjects: list[str] = []
    classes: dict[Scheme, list[str]] = {}
    error: str | None = None
    """Why the record could not be read. It still keeps its place in the input."""
