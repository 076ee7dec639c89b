"""Median times of the review desk and of `suggest`, over HTTP, with a million in the ledger.

The ledger repeats the results that `whole.py` has left, each time under a new id.
"""

import itertools
import os
import re
import subprocess
import time
from contextlib import suppress
from statistics import median

import httpx
from common import COMMAND, REPORTED, parser, read, table
from sqlalchemy import insert, update
from whole import whole_bench

from indexing.analysis.text import key
from indexing.core.config import AgenticConfig
from indexing.core.results import Result
from indexing.formats.reading import read_records
from orchestrator.ledger import Ledger, review_queue, schema
from orchestrator.ledger.schema import pack

PORT, TIMES = 8731, 100


def fill(ledger, records, results, size):
    """Writes the rows directly, since a job would index and pack each record."""
    job = ledger.jobs.open("desk", ["generated"], results[0].model, AgenticConfig())
    packed = [
        (pack(record), pack(result), review_queue.entry_of(job.id, 0, result))
        for record, result in zip(records, results, strict=True)
    ]
    for start in range(0, size, len(packed)):
        rows = [
            entry
            | {
                "position": place,
                "record_id": str(place),
                "record": record,
                "result": result,
                "retried": False,
            }
            | {"decision": "accept" if entry["accepted"] else "review"}
            | ({"record_hash": key(str(place)) - 2**63} if start else {})
            for place, (record, result, entry) in enumerate(packed, start)
        ]
        with ledger.database.writing() as connection:
            for target in (schema.records, schema.results):
                connection.execute(
                    insert(target), [{c.key: row.get(c.key) for c in target.c} for row in rows]
                )
            review_queue.enqueue(connection, rows)
            connection.execute(
                update(schema.jobs).values(total=start + len(rows), review=start + len(rows))
            )


def records_and_results(bench):
    results = [Result(**result) for result in read(bench.enrich("dev", bench.dev)[0])]
    return list(itertools.islice(read_records([bench.dev]), len(results))), results


def large_ledger(bench, size):
    """The path of a ledger with so many results. It is kept for the next run."""
    if not (path := (bench.folder / f"ledger-{size}.sqlite").absolute()).exists():
        fill(Ledger(f"sqlite:///{path}"), *records_and_results(bench), size)
    return path


def timed(request, arguments):
    times = []
    for argument in itertools.islice(arguments, TIMES):
        started = time.perf_counter()
        request(argument).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return round(median(times)), round(max(times))


def measure(client, dev):
    page = client.post("/login", data={"name": "Benchmark"})

    def confirm(_):
        nonlocal page
        ticked = re.findall(r'name="subject" value="([^"]+)" checked', page.text)
        [position] = re.findall(r'name="position" value="(\d+)"', page.text)
        page = client.post(
            "/review", data={"sheet_job": 1, "position": position, "subject": ticked}
        )
        return page

    def show(query, language="en"):
        headers = {"Accept-Language": language}
        return timed(lambda q: client.get(f"/review?{q}", headers=headers), itertools.repeat(query))

    typed = (
        word[: 2 + place % 6]
        for place, record in enumerate(dev)
        for word in record["title"].split()[-1:]
    )
    texts = ({"text": f"{record['title']}\n{record['abstract']}"} for record in dev)
    return {
        "Confirm, and get the next record": timed(confirm, itertools.count()),
        "The next record": show(""),
        "The same in German": show("", "de"),
        "The next of a job and class": show("job=1&scheme=rvk&notation=QP"),
        "The next of a class that none has": show("scheme=ddc&notation=X"),
        "The next to audit": show("audit=1"),
        "The next of a job to audit": show("audit=1&job=1"),
        "Type-ahead": timed(
            lambda word: client.get("/review/find", params={"job": 1, "position": 0, "q": word}),
            typed,
        ),
        "`/api/headings`": timed(
            lambda word: client.get("/api/headings", params={"q": word}), typed
        ),
        "Annif's `suggest`": timed(
            lambda form: client.post("/v1/projects/schlagwerk/suggest", data=form), texts
        ),
        "`/api/suggest`, with classes": timed(
            lambda record: client.post("/api/suggest", json=record), dev[TIMES:]
        ),
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--size", type=int, default=1_000_000)
    bench = whole_bench(arguments := options.parse_args())
    dev, path = read(bench.dev, stop=REPORTED), large_ledger(bench, arguments.size)
    variables = {
        "SCHLAGWERK_HOME": str(bench.folder / "home"),
        "SCHLAGWERK_DATABASE_URL": f"sqlite:///{path}",
    }
    web = subprocess.Popen([COMMAND, "web", f"--port={PORT}"], env=os.environ | variables)
    try:
        client = httpx.Client(
            base_url=f"http://127.0.0.1:{PORT}", follow_redirects=True, timeout=120, trust_env=False
        )
        while web.poll() is None:
            with suppress(httpx.ConnectError):
                client.get("/api/headings?q=a")
                break
            time.sleep(0.2)
        table(
            ["", "median ms", "slowest"],
            [[name, *times] for name, times in measure(client, dev).items()],
        )
    finally:
        web.terminate()
