"""Reaches the outside sources from a command, and says what they have done."""

from typing import TYPE_CHECKING

from schlagwerk.settings import Settings
from schlagwerk.terminal.progress import count, say

if TYPE_CHECKING:
    from indexing.remote.researcher import Researcher
    from orchestrator.ledger import Ledger
    from orchestrator.ledger.jobs import Job


def researcher(settings: Settings, sources: tuple[str, ...]) -> "Researcher | None":
    """Beside running workers, it keeps the limits together with them."""
    if not sources:
        return None
    from indexing.remote.gate import LocalSlate, Slate
    from indexing.remote.researcher import Researcher
    from schlagwerk.operation.locks import shared_broker
    from workers.slate import SharedSlate

    broker = shared_broker(settings)
    slate: Slate = SharedSlate(broker.client) if broker and broker.answers() else LocalSlate()
    return Researcher(sources, settings.source_access, slate)


def say_what_they_lack(settings: Settings) -> None:
    if "web" in settings.config.source_names and not settings.tavily_api_key:
        say("The source web only follows links. For its search, set SCHLAGWERK_TAVILY_API_KEY.")


def say_their_use(ledger: "Ledger", job: "Job") -> None:
    for name, (asked, found, causes) in ledger.history.source_use(job).items():
        text = f"{name} was asked about {count(asked, 'record')}, and had something for {found:,}."
        for cause, _ in causes.most_common(1):
            text += f" It failed for {causes.total():,}: {cause}."
            text += f" `schlagwerk retry {job.id}` asks again."
        say(text)
