"""`enrich` of a million whole records from MARC to MARC, killed once. Run `whole.py` first.

Each record is a real one without its indexing, and with a tenth of its words from another.
"""

import os
import random
import shutil
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from statistics import median
from typing import NamedTuple

import psutil
from common import COMMAND, parser, table
from whole import whole_bench

from indexing.core.records import Record
from indexing.formats.fields import Field, Fields
from indexing.formats.marc.binary import write_binary
from indexing.formats.marc.writing import fields_of
from indexing.formats.reading import read_records

REPLACED = 0.1
KILLED_AT = 0.35
ROLES = ("command", "workers", "Redis")


class Sample(NamedTuple):
    time: float
    done: int
    memory: Counter
    loop_ms: float


def description_of(record):
    imprint = [("b", name) for name in record.publisher] + [("c", str(record.year or "o. J."))]
    yield Field("264", " 1", imprint)
    yield from (Field("490", "0 ", [("a", name)]) for name in record.series)
    yield from (Field("700", "1 ", [("a", name)]) for name in record.authors)


def write_varied(real, size, path):
    chance = random.Random(0)

    def vary(text, others):
        words = text.split()
        for _ in range(int(len(words) * REPLACED) + 1 if words else 0):
            words[chance.randrange(len(words))] = chance.choice(others)
        return " ".join(words)

    with path.open("wb") as file:
        for number in range(size):
            record, other = chance.choice(real), chance.choice(real)
            others = f"{other.title} {other.abstract}".split()
            title, abstract = (vary(text, others) for text in (record.title, record.abstract))
            varied = Record(id=str(number), title=title, abstract=abstract)
            file.write(write_binary(Fields([*fields_of(varied), *description_of(record)])))


def progress(ledger):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{ledger}?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT total(accept + review + failed) FROM jobs").fetchone()[0]
    return 0


def memory(command):
    sizes = Counter()
    for process in (command, *command.children(recursive=True)):
        role = (
            "command" if process is command else "Redis" if "redis" in process.name() else "workers"
        )
        sizes[role] += process.memory_full_info().pss // 2**20
    return sizes


def loop_ms():
    """The CPU time of a fixed loop, which tells a slow spell of the machine from a slower job."""
    started = time.thread_time()
    sorted(map(str, range(50_000)))
    return 1000 * (time.thread_time() - started)


def watch(arguments, variables, ledger, killed_at=float("inf")):
    """Run the command to its end, or until it has done so many records, and sample it."""
    command, samples = psutil.Popen(arguments, env=os.environ | variables), []
    while command.poll() is None:
        with suppress(psutil.Error):
            done = progress(ledger)
            samples.append(Sample(time.monotonic(), done, memory(command), loop_ms()))
            if done >= killed_at:
                command.kill()
        with suppress(psutil.TimeoutExpired):
            command.wait(5)
    return samples


def tenths(samples, size):
    for number in range(10):
        first, *_, last = tenth = [s for s in samples if s.done and s.done * 10 // size == number]
        rate = (last.done - first.done) / (last.time - first.time)
        peaks = (max(sample.memory[role] for sample in tenth) for role in ROLES)
        yield number + 1, round(rate), *peaks, median(sample.loop_ms for sample in tenth)


def main(bench, size):
    folder = bench.folder / f"scale-{size}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    source, output, ledger = (folder / name for name in ("in.mrc", "out.mrc", "ledger.sqlite"))
    write_varied(list(read_records([bench.dev])), size, source)
    variables = {
        "SCHLAGWERK_HOME": bench.folder / "home",
        "SCHLAGWERK_DATABASE_URL": f"sqlite:///{ledger}",
    }
    started, enrich = time.monotonic(), [COMMAND, "enrich", source, "-o", output]
    samples = watch(enrich, variables, ledger, KILLED_AT * size) + watch(enrich, variables, ledger)
    seconds = time.monotonic() - started
    figures = {
        "seconds": round(seconds),
        "of them before the first result": round(next(s.time for s in samples if s.done) - started),
        "and after the last": round(
            started + seconds - max(s.time for s in samples if s.done < size)
        ),
        "records a second": round(size / seconds),
        "peak MB in all": max(sample.memory.total() for sample in samples),
        "ledger bytes a record": sum(p.stat().st_size for p in folder.glob("ledger*")) // size,
    }
    table(["", f"{size:,} records"], figures.items())
    sizes = [f"MB of {role}" for role in ROLES]
    table(["tenth", "records a second", *sizes, "ms of a fixed loop"], tenths(samples, size))
    if [record.id for record in read_records([output])] != list(map(str, range(size))):
        sys.exit("the output is not whole")
    shutil.rmtree(folder)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--size", type=int, default=1_000_000)
    arguments = options.parse_args()
    main(whole_bench(arguments), arguments.size)
