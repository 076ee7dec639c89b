"""The command line. A command imports its libraries when it runs, so that help comes at once."""

import io
import os
import signal
import sys

import click

from indexing.errors import SchlagwerkError
from schlagwerk.commands import (
    account,
    enrich,
    evaluate,
    jobs,
    operation,
    prompts,
    services,
    setup,
    suggest,
    train,
    vocab,
)
from schlagwerk.logs import log, start_logging

UNUSABLE, INTERRUPTED = 2, 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="schlagwerk")
def schlagwerk() -> None:
    """Give catalogue records their GND headings and DK, RVK, DDC and BK classes."""


for command in (
    setup.setup,
    vocab.vocab,
    train.train,
    train.rollback,
    enrich.enrich,
    suggest.suggest,
    evaluate.evaluate,
    prompts.prompts,
    jobs.submit,
    jobs.status,
    jobs.export,
    jobs.cancel,
    jobs.retry,
    operation.nightly,
    operation.prune,
    operation.doctor,
    account.account,
    services.up,
    services.worker,
    services.beat,
    services.flower,
    services.web,
):
    schlagwerk.add_command(command)


def main() -> None:
    # Work is spread over processes. Threads in each would only get in each other's way.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    start_logging()
    try:
        sys.exit(schlagwerk.main(prog_name="schlagwerk", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(UNUSABLE)
    except (SchlagwerkError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(UNUSABLE)
    except (click.Abort, KeyboardInterrupt):
        log.info("Stopped.")
        sys.exit(INTERRUPTED)
    except Exception:  # Python's own status, 1, would say that the job has finished
        log.exception("This is a fault in schlagwerk. Please report it.")
        sys.exit(UNUSABLE)
