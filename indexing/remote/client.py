"""Requests to a service, within its limits."""

import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import httpx

from indexing.errors import InputError
from indexing.internet import seconds_to_wait
from indexing.remote.gate import LONGEST_WAIT, Failure, Gate, Turn

Value = TypeVar("Value")

MAX_REPLY = 10_000_000
ATTEMPTS = 3
_HTML = re.compile(rb"(?i)\s*(\xef\xbb\xbf)?(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body)\b")
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError, SyntaxError)


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    content: bytes

    @property
    def is_html(self) -> bool:
        declared = self.headers.get("Content-Type", "").startswith("text/html")
        return bool(_HTML.match(self.content)) or (declared and self.content[:5] != b"<?xml")


def fetch(http: httpx.Client, request: httpx.Request, timeout: float) -> Reply:
    """Its messages never hold the address or a header, which may have a key."""
    content, deadline = bytearray(), time.monotonic() + timeout
    too_slow = Failure(f"it has not answered within {timeout:g} s", weight=2)
    try:
        reply = http.send(request, stream=True)
        try:
            if "," in reply.headers.get("Content-Encoding", ""):  # one piece could fill the memory
                raise Failure("its reply is packed more than once")
            for piece in reply.iter_bytes():
                content += piece
                if len(content) > MAX_REPLY:
                    raise Failure(f"its reply has over {MAX_REPLY:,} bytes")
                if time.monotonic() > deadline:
                    raise too_slow
        finally:
            reply.close()
    except httpx.TimeoutException:
        raise too_slow from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise Failure(f"it does not answer ({type(error).__name__})") from None
    return Reply(reply.status_code, reply.headers, bytes(content))


@dataclass
class Client:
    """For one question."""

    http: httpx.Client
    gate: Gate
    timeout: float
    deadline: float
    """Until when its first request may wait for its turn. A question once begun is finished."""
    key: str
    get_link: Callable[[str], Reply]

    def follow(self, link: str, parse: Callable[[Reply], Value]) -> Value:
        """Each host that records link to has a limit and a pause of its own."""
        host = re.sub(r"(?s)^\w+://([^/?#]*).*", r"\1", link.lower())[:200]
        with replace(self.gate, service=f"link:{host}").turn(self.deadline) as turn:
            _must_wait(reply := self.get_link(link), turn)
            return parse(reply)

    def ask(
        self,
        url: httpx.URL,
        parse: Callable[[bytes], list[Value]],
        is_lookup: bool = False,
        **options: Any,
    ) -> list[Value]:
        """The reply's hits. Only a look-up may answer "not found"."""
        request = self.http.build_request("POST" if "json" in options else "GET", url, **options)
        attempt = 0
        while True:
            attempt += 1
            try:
                with self.gate.turn(self.deadline) as turn:
                    self.deadline = math.inf
                    reply = fetch(self.http, request, self.timeout)
                    if _must_wait(reply, turn) and attempt < ATTEMPTS:
                        raise _Busy
                    return _hits(reply, parse, is_lookup)
            except _Busy:
                continue


class _Busy(Exception):
    pass


def _must_wait(reply: Reply, turn: Turn) -> bool:
    """Some services send Retry-After with every reply, so it counts only with a refusal."""
    stated = "/".join(reply.headers.get(f"X-Rate-Limit-{own}", "") for own in ("Limit", "Interval"))
    if limit := re.fullmatch(r"([1-9]\d{0,5})/(\d{1,3})s", stated):
        turn.rest = max(turn.rest, int(limit[2]) / int(limit[1]))
    wait = seconds_to_wait(reply.headers.get("Retry-After", ""))
    if reply.status != 429 and (reply.status != 503 or wait is None):
        return False
    turn.rest = max(turn.rest, 1 if wait is None else min(wait, 86_400))
    return turn.rest <= LONGEST_WAIT


def _hits(reply: Reply, parse: Callable[[bytes], list[Value]], is_lookup: bool) -> list[Value]:
    if reply.is_html:
        raise Failure(f"it answers with a web page (status {reply.status})")
    if reply.status == 404 and is_lookup:
        return []
    if reply.status != 200:
        remedy = "; check its key" if reply.status in (401, 403) else ""
        raise Failure(f"it answers with status {reply.status}{remedy}")
    try:
        return parse(reply.content)
    except (*_MISSHAPEN, InputError):
        raise Failure("its reply is not in the expected form") from None
