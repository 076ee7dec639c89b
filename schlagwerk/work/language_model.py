"""Reaches the language model from a command, and says what it may do and what it has cost."""

from typing import TYPE_CHECKING

from indexing.agents.meta import MetaAgent
from indexing.llm.questions import Answers
from indexing.settings import AgenticConfig
from schlagwerk.settings import Settings
from schlagwerk.terminal.progress import count, say

if TYPE_CHECKING:
    from indexing.llm.client import LanguageModel
    from orchestrator.ledger.tally import Tally


def connect(settings: Settings, config: AgenticConfig | None = None) -> Answers | None:
    """It raises, with the remedy, if the server does not answer or lacks a model."""
    if llm := client(settings, config or settings.config):
        llm.check()
    return llm


def client(settings: Settings, config: AgenticConfig, spent: int = 0) -> "LanguageModel | None":
    if config.llm == "off":
        return None
    from indexing.llm.client import LanguageModel, LocalMeter

    return LanguageModel(config, settings.llm_access, LocalMeter(spent))


def say_its_weight(meta: MetaAgent) -> None:
    if not meta.consultant:
        return
    if not (learned := meta.consultant.reviser.learned):
        remedy = "`schlagwerk train --llm` learns its weight"
        if meta.config.profile == "spec":
            remedy = "Its weight is learned only for the catalogue profile"
        elif meta.model.weighing:
            remedy = "Its weight was learned for other models or prompts: run `train --only-llm`"
        say(f"The language model may reorder and explain, but changes no decision. {remedy}.")
    elif not (learned.headings or learned.classes):
        say("The language model only explains: in training it did not improve on the ranker.")


def say_its_cost(tally: "Tally", budget: int) -> None:
    say(
        f"The language model was asked about {count(tally.llm_records, 'record')}: "
        f"{count(tally.llm_calls, 'call')}, {count(tally.llm_tokens, 'token')}, "
        f"{tally.llm_milliseconds / 1000:.1f} s; {tally.llm_cached:,} replies came from the cache."
    )
    for number, cause, remedy in (
        (
            tally.unanswered_budget,
            f"the budget of {budget:,} tokens was spent",
            "Raise llm_token_budget and run the command again: cached replies cost nothing.",
        ),
        (tally.unanswered_server, "its server failed", "Run the command again to ask about them."),
        (tally.unanswered_reply, "its replies were unusable", "Their notes say why."),
    ):
        if number:
            say(f"{count(number, 'record')} went on without it, since {cause}. {remedy}")
