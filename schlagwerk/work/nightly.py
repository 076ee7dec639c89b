"""Runs the nightly jobs now, under this command."""

from collections.abc import Sequence

from indexing.errors import SchlagwerkError, SettingsError
from indexing.model.store import ModelStore
from orchestrator.ledger import Ledger
from orchestrator.nightly.night import LOOKING, NightRun
from schlagwerk.settings import FILE_NAME, Settings
from schlagwerk.terminal.logs import log
from schlagwerk.terminal.progress import say
from schlagwerk.work import language_model
from schlagwerk.work.running import Crew


def run_nights(settings: Settings, names: Sequence[str]) -> int:
    """One job that fails stops no other. The exit status is the worst of them."""
    file = settings.config_file or settings.home / FILE_NAME
    if unknown := [name for name in names if name not in settings.nightly]:
        raise SettingsError(f"{file} has no [nightly.{unknown[0]}]. Check the name.")
    if not (plans := [plan for plan in settings.plans() if plan.name in names or not names]):
        raise SettingsError(
            f"No nightly job is set up. Write one in {file}:\n"
            '[nightly.new-titles]\nfolder = "/srv/drop"\noutput = "/srv/indexed"'
        )
    ledger, store, worst = Ledger(settings.ledger_url), ModelStore(settings.models), 0
    with Crew(settings, ledger, *(plan.config for plan in plans)) as crew:
        for plan in plans:
            try:
                language_model.connect(settings, plan.config)
                worst = max(worst, _run(NightRun(ledger, store, plan), crew))
            except SchlagwerkError as error:
                log.error("Error: %s: %s", plan.name, error)
                worst = 2
    return worst


def _run(run: NightRun, crew: Crew) -> int:
    with run.lock(LOOKING) as is_free:
        if not is_free:
            say(f"{run.plan.name} is running already, and is left to that run.")
            return 0
        status = 0
        if left := run.job():
            say(f"{run.plan.name}: first finishing the run that is open.")
            if not run.can_close():
                crew.finish(left)
            status = _close(run)
        crew.finish(run.open())
        return max(status, _close(run))


def _close(run: NightRun) -> int:
    report = run.close()
    say(f"{report.summary}\nThe report is in {report.path}.")
    return 0 if report.is_clean else 1
