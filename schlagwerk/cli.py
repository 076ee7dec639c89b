"""The command line. A command imports its libraries when it runs, so that help comes at once."""

import io
import os
import signal
import sys
import traceback

import click

from indexing.errors import SchlagwerkError
from schlagwerk.commands import enrich, evaluate, prompts, services, suggest, train, vocab

UNUSABLE, INTERRUPTED = 2, 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="schlagwerk")
def schlagwerk() -> None:
    """Give catalogue records their GND headings and DK, RVK, DDC and BK classes."""


for command in (
    vocab.vocab,
    train.train,
    enrich.enrich,
    suggest.suggest,
    evaluate.evaluate,
    prompts.prompts,
    services.up,
    services.worker,
):
    schlagwerk.add_command(command)


def main() -> None:
    # Work is spread over processes. Threads in each would only get in each other's way.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(schlagwerk.main(prog_name="schlagwerk", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(UNUSABLE)
    except (SchlagwerkError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(UNUSABLE)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Stopped.", err=True)
        sys.exit(INTERRUPTED)
    except Exception:  # Python's own status, 1, would say that the job has finished
        traceback.print_exc()
        click.echo("This is a fault in schlagwerk. Please report it.", err=True)
        sys.exit(UNUSABLE)
