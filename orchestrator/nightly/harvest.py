"""An OAI-PMH repository as a night's source."""

import datetime as dt
import time
from collections.abc import Callable, Iterator

import httpx

from indexing.errors import InputError
from indexing.formats.oai import Page, read_page
from indexing.internet import seconds_to_wait, user_agent
from indexing.records import Record
from orchestrator.ledger.packing import digest
from orchestrator.nightly.haul import Haul
from orchestrator.nightly.plan import Plan

TIMEOUT = 120
ATTEMPTS, BACK_OFF, LONGEST_WAIT = 4, 1, 600
MAX_PAGE = 100_000_000
_BUSY = (429, 500, 502, 503, 504)


class _Busy(Exception):
    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


def harvest(plan: Plan, mark: Callable[[int], int | None], haul: Haul) -> Iterator[Record]:
    """The records since the day of the last successful harvest.

    Every repository understands days. What comes twice by the overlap is known by its digest.
    """
    schedule = plan.schedule
    address = httpx.URL(schedule.oai or "")
    for name in ("verb", "resumptionToken"):  # pasted from a browser
        address = address.copy_remove_param(name)
    key = digest("harvest", address, schedule.oai_set, schedule.oai_prefix, schedule.oai_from)
    since = dt.date.fromordinal(day) if (day := mark(key)) else schedule.oai_from
    shown = address.copy_with(userinfo=b"", query=None)
    haul.source = f"{shown}, since {since or 'its beginning'}"
    wanted = {"metadataPrefix": schedule.oai_prefix, "set": schedule.oai_set, "from": since}
    query, tokens = {name: str(value) for name, value in wanted.items() if value}, set()
    headers = {"User-Agent": user_agent(plan.contact)}
    today = dt.datetime.now(dt.UTC).date()
    try:
        with httpx.Client(headers=headers, timeout=TIMEOUT, follow_redirects=True) as client:
            while True:
                page = _insist(client, address.copy_merge_params({"verb": "ListRecords"} | query))
                haul.marks.setdefault(key, min(page.date or today, today).toordinal())
                haul.deleted += page.deleted
                yield from page.records
                if not page.token:
                    return
                # Some keep one token for the whole list, so only the same page again is a loop.
                if (step := digest(page.token, *(r.id for r in page.records))) in tokens:
                    raise InputError("it repeats a page without end. Tell its operators.")
                tokens.add(step)
                query = {"resumptionToken": page.token}
    except InputError as error:
        raise InputError(f"The repository {shown} cannot be harvested: {error}") from error


def _insist(client: httpx.Client, url: httpx.URL) -> Page:
    attempt = 0
    while True:
        try:
            return _fetch(client, url)
        except _Busy as busy:
            wait = BACK_OFF * 2**attempt if busy.wait is None else busy.wait
            if (attempt := attempt + 1) == ATTEMPTS or wait > LONGEST_WAIT:
                raise InputError(f"{busy}. Check the address in oai, or try later.") from busy
            time.sleep(max(wait, 0))


def _fetch(client: httpx.Client, url: httpx.URL) -> Page:
    content, deadline = bytearray(), time.monotonic() + 5 * TIMEOUT
    try:
        with client.stream("GET", url) as reply:
            status = f"it answers with status {reply.status_code}"
            if reply.status_code in _BUSY:
                raise _Busy(status, seconds_to_wait(reply.headers.get("Retry-After", "")))
            for piece in reply.iter_bytes():
                content += piece
                if len(content) > MAX_PAGE:
                    raise InputError(f"a page has over {MAX_PAGE:,} bytes. Tell its operators.")
                if time.monotonic() > deadline:
                    raise _Busy("it is too slow")
    except httpx.HTTPError as error:
        raise _Busy(f"it does not answer ({error or type(error).__name__})") from error
    if reply.is_error and b"OAI-PMH" not in content[:1000]:  # some give their errors a status
        raise InputError(f"{status}. Check the address in oai.")
    return read_page(bytes(content))
