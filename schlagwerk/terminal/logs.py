"""All that a command says on standard error, as text or as one JSON object a line."""

import datetime as dt
import json
import logging
import sys

log = logging.getLogger("schlagwerk")

# Two lines for each task, which Flower shows better.
_TALKATIVE = ("celery.app.trace", "celery.worker.strategy", "celery.beat", "httpx", "alembic")


def printable(text: str) -> str:
    """Text from a record must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


class _Handler(logging.Handler):
    as_json = False
    service = ""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        text = self.format(record)
        moment = dt.datetime.fromtimestamp(record.created).astimezone()
        if self.as_json:
            entry = {
                "time": moment.isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "service": self.service or "command",
                "process": record.process,
                "logger": record.name,
                "message": text,
            }
            text = json.dumps(entry)
        elif self.service:
            text = f"{moment:%Y-%m-%d %H:%M:%S} {self.service} {record.levelname}: {text}"
        try:
            with tqdm.external_write_mode(sys.stderr, nolock=True):
                sys.stderr.write(printable(text) + "\n")
                sys.stderr.flush()
        except OSError:  # a full disk or a closed terminal must not stop the work
            pass


_handler = _Handler()


def start_logging() -> None:
    logging.getLogger().addHandler(_handler)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


def log_as_json() -> None:
    _handler.as_json = True


def is_json() -> bool:
    return _handler.as_json


def log_as_service(name: str) -> None:
    """A process that runs for long gives each line its time, and lets its libraries speak."""
    _handler.service = name
    logging.getLogger().setLevel(logging.INFO)
    for talkative in _TALKATIVE:
        logging.getLogger(talkative).setLevel(logging.WARNING)
