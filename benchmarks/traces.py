"""The size and cost of a trace, false alarms of `inspect`, and both commands on a million results.

Run `whole.py` first. The million repeats its results under new ids.
"""

import gc
import hashlib
import tempfile
import time
import tracemalloc
from contextlib import ExitStack, nullcontext
from statistics import median
from unittest.mock import patch

from common import REPORTED, parser, table
from sqlalchemy import func, insert, select, update
from whole import whole_bench

from indexing.agents.state import TRACE
from indexing.formats.reading import read_records
from indexing.pipeline.runner import Pipeline
from orchestrator.inspection import inspect_job, quality_warning
from orchestrator.ledger import Ledger, schema
from orchestrator.ledger.schema import pack, pack_trace
from orchestrator.running import run_here
from schlagwerk.jobs.resources import current_model
from schlagwerk.services.explaining import explain
from schlagwerk.settings import load_settings
from workers.batch_store import _read_chunk, _write_chunk

JOBS = 10


def healthy_runs(ledger, settings, records):
    """The findings of one job after another."""
    model, size = current_model(settings), len(records) // JOBS
    for start in range(0, len(records), size):
        job = ledger.jobs.open(str(start), ["dev"], model.version, settings.config)
        job = ledger.jobs.add_records(job, records[start : start + size], settings.batch_size)
        run_here(ledger, job, Pipeline(model, settings.config), None, lambda job: None)
        yield from inspect_job(ledger, ledger.jobs.get(job.id)).findings


def cpu_seconds(pipeline, records, traces):
    """Of a batch, with all that workers do for its traces, or with none of it."""
    with ExitStack() as stack:
        for module in () if traces else ("base", "meta", "search"):
            stack.enter_context(patch(f"indexing.agents.{module}.traced", lambda *_: nullcontext()))
        started = time.process_time()
        states = pipeline.process(records)
        list(map(pack, pipeline.conclude(records, states)))
        if traces:
            _read_chunk(
                TRACE, _write_chunk(TRACE, {state.position: state.steps for state in states})
            )
            list(map(pack_trace, (state.trace() for state in states)))
        return time.process_time() - started


def cost_of_traces(settings, records):
    """The traces' median share of the time. Each batch runs without, with, with and without."""
    pipeline, shares = Pipeline(current_model(settings), settings.config), []
    for start in range(0, len(records), settings.batch_size):
        pipeline.run(batch := records[start : start + settings.batch_size])  # fills the caches
        a, b, c, d = (cpu_seconds(pipeline, batch, traces) for traces in (False, True, True, False))
        shares.append(1 - (a + d) / (b + c))
    return median(shares)


def id_of(position):
    return hashlib.sha1(str(position).encode()).hexdigest()[:10]


def repeated(ledger, size):
    first = ledger.jobs.get(1)
    job = ledger.jobs.open("repeated", ["dev"], first.model, first.config)
    query = select(schema.results, schema.records.c.record).join(schema.records, schema.SAME_RECORD)
    with ledger.database.reading() as connection:
        rows = [row._asdict() for row in connection.execute(query)]
    for start in range(0, size, len(rows)):
        copies = [
            row | {"job": job.id, "position": place, "record_id": id_of(place)}
            for place, row in enumerate(rows, start)
        ]
        with ledger.database.writing() as connection:
            for target in (schema.records, schema.results):
                connection.execute(insert(target), copies)
    accepted = size * sum(row["decision"] == "accept" for row in rows) // len(rows)
    with ledger.database.writing() as connection:
        counts = {"total": size, "accept": accepted, "review": size - accepted}
        connection.execute(update(schema.jobs).where(schema.jobs.c.id == job.id).values(counts))
    return ledger.jobs.get(job.id)


def milliseconds(work, times):
    spans = []
    for number in range(times):
        started = time.perf_counter()
        work(number)
        spans.append(time.perf_counter() - started)
    return round(1000 * median(spans))


def measure(settings, ledger, records, size):
    findings = list(healthy_runs(ledger, settings, records))
    yield f"Findings in {JOBS} healthy jobs", len(findings)
    with ledger.database.reading() as connection:
        for column in (schema.results.c.trace, schema.results.c.result, schema.records.c.record):
            mean = connection.scalar(select(func.avg(func.length(column))))
            yield f"Bytes for a {column.name}", round(mean)
    yield "Their share of the CPU time", cost_of_traces(settings, records)
    job = repeated(ledger, size)
    yield "Explain, ms", milliseconds(lambda n: explain(settings, ledger, id_of(997 * n)), 100)
    yield "The check after a job, ms", milliseconds(lambda _: quality_warning(ledger, job), 100)
    yield "Inspect, ms", milliseconds(lambda _: inspect_job(ledger, job), 3)
    tracemalloc.start()
    inspect_job(ledger, job)
    yield "Inspect, MB allocated at most", tracemalloc.get_traced_memory()[1] // 2**20


def main():
    gc.set_threshold(50_000)  # as the command does
    options = parser(__doc__)
    options.add_argument("--size", type=int, default=1_000_000)
    bench = whole_bench(arguments := options.parse_args())
    settings = load_settings(home=bench.folder / "home")
    records = list(read_records([bench.dev]))[:REPORTED]
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        ledger = Ledger(f"sqlite:///{folder}/ledger.sqlite")
        table(["", f"{arguments.size:,}"], list(measure(settings, ledger, records, arguments.size)))


if __name__ == "__main__":
    main()
