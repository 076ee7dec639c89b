"""What every outside source has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import httpx

from indexing.remote.client import Client
from indexing.remote.findings import Findings, Question, Work


class Source(ABC):
    interval: ClassVar[float]
    """Seconds between a reply and the next request."""
    probe: ClassVar[Question]
    """A question that shows whether it works."""

    def __init__(self, name: str, url: str) -> None:
        self.name, self.url = name, httpx.URL(url)

    @abstractmethod
    def questions(self, work: Work, missing: Sequence[str], found: Findings) -> list[Question]:
        """What is worth asking now, given the terms without a heading and its earlier findings."""

    @abstractmethod
    def ask(self, question: Question, work: Work, client: Client) -> Findings: ...

    def endpoint(self, path: str, rest: str = "", **parameters: str | int) -> httpx.URL:
        """The user's address may be the host alone, or have any part of the usual path."""
        own, usual = self.url.path.rstrip("/").split("/"), path.split("/")
        shared = max(n for n in range(len(usual) + 1) if not n or own[-n:] == usual[:n])
        whole = "/".join([*own, *usual[shared:], *filter(None, [rest])])
        return self.url.copy_with(path=whole).copy_merge_params(parameters)


def quoted(text: str) -> str:
    """As one phrase of Lucene or CQL. In CQL, masks work inside quotation marks too."""
    return '"' + "".join(f"\\{sign}" if sign in '\\"*?^' else sign for sign in text) + '"'
