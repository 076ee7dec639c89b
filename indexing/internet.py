"""What every request to an outside service has in common."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib.metadata import version


def user_agent(contact: str) -> str:
    return f"schlagwerk/{version('schlagwerk')}" + (f" (mailto:{contact})" if contact else "")


def seconds_to_wait(retry_after: str) -> float | None:
    with suppress(ValueError):
        return int(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None
