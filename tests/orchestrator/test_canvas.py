"""The canvas on a real Redis with real workers."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import EXAMPLES, wait_for
from tests.library import read_lines, write_lines
from workers.app import LOCAL_QUEUES


@pytest.fixture
def start_worker(empty, broker):
    workers = []

    def start(*arguments, **variables):
        arguments = arguments or ("--queues", *LOCAL_QUEUES)
        script = Path(__file__).with_name("probed_worker.py")
        variables = {"SCHLAGWERK_BROKER_URL": broker.url, "PROBE": str(empty.folder)} | variables
        workers.append(
            subprocess.Popen(
                [sys.executable, script, "worker", "--concurrency", "2", *arguments],
                env=empty.environment(variables),
                start_new_session=True,
            )
        )

    yield start
    for worker in workers:
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()


def enrich(installation, source, *options, **variables):
    installation.run("enrich", source, "-o", "out.jsonl", *options, **variables)
    return read_lines(installation.folder / "out.jsonl")


def here(installation, source, *options):
    """In one process, and with a ledger of its own so that nothing is resumed."""
    other = {"SCHLAGWERK_DATABASE_URL": f"sqlite:///{installation.folder}/here.sqlite"}
    return enrich(installation, source, "--workers", "0", *options, **other)


def test_each_agent_has_its_queue_and_searches_run_in_parallel(
    trained, library, broker, start_worker
):
    # Workers apart from `meta` get a ledger that could not be opened.
    start_worker("--queues", "meta")
    start_worker(
        "--queues", *LOCAL_QUEUES[1:], MEET="1", SCHLAGWERK_DATABASE_URL="sqlite:////dev/null/x"
    )
    strict = ("--precision", "0.93")
    on_workers = enrich(trained, library.new, *strict, SCHLAGWERK_BROKER_URL=broker.url)
    log = read_lines(trained.folder / "tasks.jsonl")
    assert {(entry["task"].split(".")[0], entry["queue"]) for entry in log} == {
        (queue, queue) for queue in LOCAL_QUEUES
    }
    assert on_workers == here(trained, library.new, *strict)
    doubtful = [
        n for n, result in enumerate(on_workers) if result["agent_iterations"]["search"] > 1
    ]
    [second] = [entry["ticket"] for entry in log if entry["task"] == "search.widening"]
    assert (second["round"], second["records"]) == (2, doubtful)
    assert 0 < len(doubtful) < len(on_workers)
    assert broker.client.pubsub_channels("celery-task-meta-*") == []
    wait_for(lambda: not broker.client.keys("schlagwerk:*"))


def test_a_re_enqueue_carries_only_the_failing_records_and_improves_them(
    untrained, broker, start_worker
):
    titles = ["Wald, Forstwirtschaft", "Stahlbetonbrücken"] * 2
    source = write_lines(untrained.folder / "in.jsonl", [{"title": title} for title in titles])
    # The check wants two headings for each term, which takes homonyms in so small a vocabulary.
    homonyms = [{"id": label, "label": f"{label} (Motiv)"} for label in ("Wald", "Forstwirtschaft")]
    more = write_lines(untrained.folder / "more.jsonl", homonyms)
    untrained.run("vocab", "load", EXAMPLES / "vocabulary.jsonl", more)
    start_worker()
    results = enrich(untrained, source, "--profile", "spec", SCHLAGWERK_BROKER_URL=broker.url)
    log = read_lines(untrained.folder / "tasks.jsonl")
    merges = [entry["ticket"] for entry in log if entry["task"] == "search.merge"]
    assert [(ticket["iteration"], ticket["records"]) for ticket in merges] == [
        (1, [0, 1, 2, 3]),
        (2, [1, 3]),
    ]
    assert merges[1]["why"] == "search self-validation failed"
    linear = here(untrained, source, "--profile", "spec", "--linear")
    assert (linear[1]["decision"], linear[1]["search_coverage"]) == ("review", 0)
    assert (results[1]["decision"], results[1]["search_coverage"]) == ("accept", 1)
    assert results[0] == linear[0]


def test_every_agents_retry_gives_the_results_of_one_process(
    trained, library, broker, start_worker
):
    start_worker()
    variables = {"SCHLAGWERK_BROKER_URL": broker.url, "SCHLAGWERK_BATCH_SIZE": "17"}
    on_workers = enrich(trained, library.new, "--profile", "spec", **variables)
    assert on_workers == here(trained, library.new, "--profile", "spec")
    log = read_lines(trained.folder / "tasks.jsonl")
    retried = {entry["queue"] for entry in log if entry["ticket"]["iteration"] > 1}
    assert retried >= {"keyword", "classification"}


@pytest.mark.parametrize("word", ["Fehler", pytest.param("Absturz", marks=pytest.mark.slow)])
def test_a_record_that_breaks_its_worker_fails_alone(untrained, broker, start_worker, word):
    source = write_lines(
        untrained.folder / "in.jsonl", [{"title": t} for t in ("Wald", word, "Biene")]
    )
    start_worker()
    results = enrich(untrained, source, status=1, SCHLAGWERK_BROKER_URL=broker.url)
    assert [result["decision"] for result in results] == ["review", "failed", "review"]
    assert "keyword.select" in results[1]["error"]


def test_a_flushed_redis_costs_no_record(trained, library, broker, start_worker):
    variables = {"SCHLAGWERK_BROKER_URL": broker.url, "SCHLAGWERK_BATCH_SIZE": "10"}
    job = trained.start("enrich", library.new, "-o", "flushed.jsonl", "--workers", "2", **variables)
    wait_for(lambda: broker.client.llen("meta") == 4)
    assert len(broker.client.keys("schlagwerk:*")) == 4  # the window, of twelve batches
    broker.client.flushall()
    start_worker()
    assert job.wait(120) == 0
    assert read_lines(trained.folder / "flushed.jsonl") == here(trained, library.new)


def test_a_worker_without_the_model_stops_the_job_and_fails_no_record(
    untrained, broker, start_worker
):
    source = write_lines(untrained.folder / "in.jsonl", [{"title": "Wald"}])
    start_worker(SCHLAGWERK_HOME=str(untrained.folder / "elsewhere"))
    variables = {"SCHLAGWERK_BROKER_URL": broker.url}
    assert (
        "SCHLAGWERK_HOME" in untrained.run("enrich", source, "-o", "-", status=2, **variables).err
    )
    assert '"Wald"' in untrained.run("enrich", source, "-o", "-", "--workers", "0").out
