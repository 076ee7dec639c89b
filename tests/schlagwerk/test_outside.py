"""The commands with outside sources, which a loopback server plays."""

import itertools
import json
import threading

import pytest

from indexing.sources.papers import Crossref
from tests.library import read_lines, write_lines
from tests.service import crossref


@pytest.fixture
def titles(trained, library, service):
    """Records without their abstracts, which the loopback Crossref has."""
    records = [record | {"title": "Jahresbericht"} for record in read_lines(library.new)[:80]]
    service.answer = crossref(records)
    bare = [
        {"id": record["id"], "title": record["title"], "doi": f"10.1000/{record['id']}"}
        for record in records
    ]
    # It is looked up before round one, when a catalogue has nothing to be asked. So a test that
    # waits for three sources at once must leave it out.
    del bare[-1]["title"]
    return write_lines(trained.folder / "titles.jsonl", bare)


def test_four_workers_keep_one_limit_and_agree_with_one_process(
    trained, titles, service, redis_server
):
    assert Crossref.interval == 0.2  # at which this would wait for 16 seconds
    (trained.folder / "schlagwerk.toml").write_text("source_intervals.crossref = 0.02")
    enrich = ("enrich", titles, "--source", f"crossref={service.url}", "-o")
    said = trained.run(*enrich, "workers.jsonl").err
    assert "crossref was asked about 80 records, and had something for 80." in said
    times = [request.time for request in service.requests]
    assert len(times) == 80 and min(b - a for a, b in itertools.pairwise(times)) >= 0.02
    assert trained.run("prune", 1) and trained.run(*enrich, "here.jsonl", "--workers", 0)
    results = read_lines(trained.folder / "workers.jsonl")
    assert results == read_lines(trained.folder / "here.jsonl") and len(service.requests) == 80
    assert any(result["decision"] == "accept" for result in results)


def test_workers_ask_side_by_side_and_a_dead_source_costs_no_record(
    trained, titles, service, redis_server
):
    together, alive, first = threading.Barrier(3, timeout=30), service.answer, {"w", "g", "a"}

    def answer(request):
        if request.path[1] in first:
            first.remove(request.path[1])
            together.wait()
        return alive(request) if request.path.startswith("/works") else "<html>Bot check</html>"

    service.answer = answer
    addresses = {"crossref": service.url, "semanticscholar": service.url, "own": f"{service.url}/a"}
    settings = [
        f"sources = {[f'{name}={url}' for name, url in addresses.items()]}",
        *(f"source_intervals.{name} = 0" for name in addresses),
        'semanticscholar_api_key = "s3cret"',
        "source_timeout = 20",  # the first to ask waits for the others
    ]
    (trained.folder / "schlagwerk.toml").write_text("\n".join(settings))
    said = trained.run("enrich", titles, "--limit", 20, "-o", "out.jsonl").err
    assert not together.broken and "0 failed" in said
    assert "It failed for 20: paused, since it answers with a web page" in said
    keyed = [request for request in service.requests if request.headers["x-api-key"] == "s3cret"]
    assert len(keyed) == 3 and "s3cret" not in said + (trained.folder / "out.jsonl").read_text()
    assert (
        "semanticscholar at 127.0.0.1: it answers with a web page"
        in trained.run("doctor", status=1).out
    )


def test_retry_asks_a_source_that_is_back(trained, titles, service):
    alive, service.answer = service.answer, lambda request: (503, "")
    source = ("--source", f"crossref={service.url}")
    assert (
        "It failed for 3"
        in trained.run("enrich", titles, *source, "--limit=3", "-o-", "--workers=0").err
    )
    service.answer = alive
    said = trained.run("retry", "--workers=0").err
    assert "asked about 3 records, and had something for 3." in said and "It failed" not in said


def test_suggest_takes_a_doi(trained, titles, service):
    assert "Add --source crossref" in trained.run("suggest", "10.1000/n1", status=2).err
    source = ("--source", f"crossref={service.url}")
    result = json.loads(trained.run("suggest", "https://doi.org/10.1000/n1", *source, "--json").out)
    assert result["title"] == "Jahresbericht" and result["subjects"][0]["selected"]
    assert "does not know it" in trained.run("suggest", "doi:10.1000/x", *source, status=2).err
    assert "Did you mean crossref?" in trained.run("suggest", "x", "--source=crosref", status=2).err
