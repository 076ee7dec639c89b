"""A night's records from an OAI-PMH repository."""

import datetime as dt
import time
from collections.abc import Iterator

import httpx
from tenacity import RetryCallState, retry, retry_if_exception_type, wait_exponential

from indexing.core.errors import InputError
from indexing.core.messages import message
from indexing.core.network import retry_after, user_agent
from indexing.core.records import Record
from indexing.core.schemes import Schemes
from indexing.formats.indexed import with_own_classes
from indexing.formats.oai import Page, read_page
from orchestrator.ledger.schema import digest
from orchestrator.nightly.plan import DUBLIN_CORE, Mark, NightInput, Plan, Schedule

TIMEOUT = 120
ATTEMPTS, BACK_OFF, LONGEST_WAIT = 4, 1, 600
MAX_PAGE = 100_000_000
_BUSY = (429, 500, 502, 503, 504)
_ARGUMENTS = ("metadataPrefix", "set", "from", "until", "identifier")


class _Busy(InputError):
    """A request has failed, and may succeed after `wait` seconds."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(message("{cause}. Check the address in oai, or try later.", cause=cause))
        self.wait = wait


def harvest(plan: Plan, mark: Mark, night_input: NightInput, schemes: Schemes) -> Iterator[Record]:
    """The records since the day of the last successful harvest.

    Every repository understands days. What comes twice by the overlap is known by its digest.
    """
    schedule = plan.schedule
    pasted = _without(httpx.URL(schedule.oai or ""), "verb", "resumptionToken")
    key = digest("harvest", pasted, schedule.oai_set, schedule.oai_prefix, schedule.oai_from)
    since = dt.date.fromordinal(day) if (day := mark(key)) else schedule.oai_from
    address, query = _without(pasted, *_ARGUMENTS), _first_query(schedule, pasted.params, since)
    shown, tokens = address.copy_with(userinfo=b"", query=None), set()
    night_input.source = f"{shown}, since {query.get('from', 'its beginning')}"
    headers = {"User-Agent": user_agent(plan.contact)}
    today = dt.datetime.now(dt.UTC).date()
    try:
        with httpx.Client(headers=headers, timeout=TIMEOUT, follow_redirects=True) as client:
            while True:
                page = _fetch(client, address.copy_merge_params({"verb": "ListRecords"} | query))
                night_input.marks.setdefault(key, min(page.date or today, today).toordinal())
                night_input.deleted += page.deleted
                for identifier in page.others:
                    night_input.left_out.add("of another kind than titles", identifier)
                yield from (with_own_classes(record, schemes) for record in page.records)
                if not page.token:
                    return
                # Some keep one token for the whole list, so only the same page again is a loop.
                if (step := digest(page.token, *(r.id for r in page.records))) in tokens:
                    raise InputError(message("it repeats a page without end. Tell its operators."))
                tokens.add(step)
                query = {"resumptionToken": page.token}
    except InputError as error:
        raise InputError(
            message(
                "The repository {address} cannot be harvested: {cause}", address=shown, cause=error
            )
        ) from error


def _without(address: httpx.URL, *names: str) -> httpx.URL:
    for name in names:
        address = address.copy_remove_param(name)
    return address


def _first_query(
    schedule: Schedule, pasted: httpx.QueryParams, since: dt.date | None
) -> dict[str, str]:
    """What the first request asks for. The settings come before what the address says."""
    prefix = None if schedule.oai_prefix == DUBLIN_CORE else schedule.oai_prefix
    wanted = {
        "metadataPrefix": prefix or pasted.get("metadataPrefix") or DUBLIN_CORE,
        "set": schedule.oai_set or pasted.get("set"),
        "from": since or pasted.get("from"),
    }
    return {name: str(value) for name, value in wanted.items() if value}


def _wait(state: RetryCallState) -> float:
    """What the repository has asked for, or else twice as long with each attempt."""
    busy = state.outcome and state.outcome.exception()
    asked = busy.wait if isinstance(busy, _Busy) else None
    return wait_exponential(BACK_OFF)(state) if asked is None else max(asked, 0)


@retry(
    retry=retry_if_exception_type(_Busy),
    wait=_wait,
    stop=lambda state: state.attempt_number == ATTEMPTS or state.upcoming_sleep > LONGEST_WAIT,
    reraise=True,
)
def _fetch(client: httpx.Client, url: httpx.URL) -> Page:
    content, deadline = bytearray(), time.monotonic() + 5 * TIMEOUT
    try:
        with client.stream("GET", url) as reply:
            status = message("it answers with status {status:d}", status=reply.status_code)
            if reply.status_code in _BUSY:
                raise _Busy(status, retry_after(reply.headers))
            for piece in reply.iter_bytes():
                content += piece
                if len(content) > MAX_PAGE:
                    raise InputError(
                        message(
                            "a page has over {limit:,} bytes. Tell its operators.", limit=MAX_PAGE
                        )
                    )
                if time.monotonic() > deadline:
                    raise _Busy(message("it is too slow"))
    except httpx.HTTPError as error:
        raise _Busy(
            message("it does not answer ({error})", error=str(error) or type(error).__name__)
        ) from error
    if reply.is_error and b"OAI-PMH" not in content[:1000]:  # some give their errors a status
        raise InputError(message("{cause}. Check the address in oai.", cause=status))
    return read_page(bytes(content), reply.headers.get("Content-Type", ""))
