import datetime as dt
import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import openpyxl
import pymarc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import update

from indexing.core.errors import InputError, SettingsError
from orchestrator import periodic
from orchestrator.ledger.schema import digest, jobs
from orchestrator.nightly import folder
from schlagwerk.jobs import control
from schlagwerk.jobs.nights import run_nights
from schlagwerk.settings import Settings
from tests.catalogues import marc, marcxml
from tests.nights import plan_of
from tests.repository import OaiRepo, Repository, envelope, page

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture
def repository():
    repository = Repository()
    yield repository
    repository.stop()


def test_a_nights_report_ends_with_an_inspection(nights):
    nights.put("monday.jsonl", **{f"a{n}": f"Der Wald und die Biene {n}" for n in range(40)})
    assert nights.run(settings={"enable_agentic_mode": False})[1].endswith(
        "Nothing needs to be changed.\n"
    )
    nights.put("tuesday.jsonl", **{f"b{n}": f"The Wald and the Biene {n}" for n in range(40)})
    report = nights.run()[1]
    assert "Findings of the inspection: " in report and "changed to English: 100%" in report


def test_a_nights_report_names_what_was_left_out_of_its_files(nights):
    path = nights.put("monday.jsonl")
    path.write_text('{"id": "a", "title": "Wald", "Preis": 9}')
    assert "Left out 1 column with an unknown name: monday.jsonl, 'Preis'." in nights.run()[1]


def test_only_new_and_changed_records_are_indexed_even_after_pruning(nights):
    nights.put("monday.jsonl", a="Wald", b="Biene")
    assert nights.run()[0] == ["a", "b"]
    nights.ledger.jobs.discard(nights.ledger.jobs.get(1))
    assert nights.run()[0] == []
    nights.put("tuesday.jsonl", a="Wald", b="Honig", c="Katalyse")
    nights.put("twice.jsonl", c="Katalyse")
    ids, report = nights.run()
    assert ids == ["b", "c"] and "Unchanged, and skipped: 2" in report
    nights.put("monday.jsonl", a="Wald", b="Biene", d="Holz")
    assert nights.run()[0] == ["b", "d"]


def test_files_that_are_being_copied_wait_for_the_next_run(nights, monkeypatch):
    nights.put("whole.jsonl", a="Wald")
    part = nights.put("upload.jsonl.part", b="Wald")
    nights.put(".hidden", x="Wald")
    growing, stalled = nights.put("growing.jsonl", c="Wald"), nights.put("stalled.jsonl", d="Wald")
    os.utime(stalled, (0, 0))

    def grow(seconds):
        """In place of the wait between the two looks at the folder."""
        if seconds:
            growing.write_text(growing.read_text() + "\n")

    monkeypatch.setattr(folder, "time", SimpleNamespace(time=time.time, sleep=grow))
    with stalled.open("a"):
        ids, report = nights.run(quiet_seconds=600)
    assert ids == ["a"] and "growing.jsonl" in report.partition("being copied")[2]
    part.rename(part.with_suffix(""))
    assert sorted(nights.run()[0]) == ["b", "c", "d"]


def test_an_unusable_file_is_reported_each_night_and_stops_no_other(nights):
    (nights.drop / "scan.pdf").write_bytes(b"%PDF-1.7")
    nights.put("new.jsonl", a="Wald")
    for expected in (["a"], []):
        ids, report = nights.run(output=nights.drop / "done")
        assert ids == expected and "the PDF is damaged" in report and "done/" not in report


@pytest.mark.parametrize("move", [shutil.move, shutil.copy])
def test_an_old_file_that_is_moved_or_touched_delivers_nothing(nightly, move):
    old = nightly.put("monday.jsonl", a="Wald")
    nightly.run()
    nightly.put("tuesday.jsonl", a="Wald, berichtigt")
    assert nightly.run()[0] == ["a"]
    (nightly.drop / "done").mkdir()
    moved = Path(move(old, nightly.drop / "done"))
    night = nightly.night()
    assert not night.files and "another name, and skipped:\n  done/monday.jsonl" in night.report
    renamed = moved.rename(moved.with_name("old.jsonl"))
    assert not nightly.night().files
    os.utime(renamed, (1, 1))
    assert not nightly.night().files


def test_a_file_that_is_replaced_is_read_whatever_its_size_and_time(nightly):
    for title in ("Wald", "Holz", "Wald"):
        os.utime(nightly.put("export.jsonl", a=title), (1, 1))
        assert nightly.run()[0] == ["a"]


def test_a_file_that_the_first_release_has_read_is_not_read_again(nightly):
    status = nightly.put("old.jsonl", a="Wald").stat()
    mark = digest("file", "old.jsonl"), digest(status.st_size, status.st_mtime_ns)
    nightly.ledger.nights.mark("new", [mark])
    assert nightly.run()[0] == []
    nightly.put("old.jsonl", a="Holz")
    assert nightly.run()[0] == ["a"]


def test_linked_subfolders_are_read_once_and_a_dead_link_is_named(nightly, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    nightly.put("new.jsonl", a="Wald").rename(elsewhere / "new.jsonl")
    links = {"share": elsewhere, "twice": elsewhere, "loop": ".", "up": "..", "dead": "gone"}
    for name, target in (links | {"out": nightly.of().plan.output}).items():
        (nightly.drop / name).symlink_to(target)
    ids, report = nightly.run()
    assert ids == ["a"] and "Files read:\n  share/new.jsonl\n\n" in report
    assert "drop/dead cannot be read" in report and nightly.run()[0] == []


def test_a_file_that_breaks_a_reader_stops_no_other(nightly, monkeypatch):
    def fragile(paths, **options):
        return read_records(paths, **options) if paths[0].stem == "good" else [][0]

    read_records = folder.read_records
    monkeypatch.setattr(folder, "read_records", fragile)
    nightly.put("bad.jsonl", a="Wald")
    nightly.put("good.jsonl", b="Wald")
    ids, report = nightly.run()
    assert ids == ["b"] and "bad.jsonl cannot be read (IndexError" in report


@pytest.mark.parametrize(
    "jobs",
    [
        {"a": {"folder": "drop", "output": "drop/../drop"}},
        {"a": {"folder": "drop", "output": "link"}},
        {"a": {"folder": "home/nightly"}},
        {"a": {"folder": "drop"}, "b": {"folder": "other", "output": "drop/b"}},
    ],
)
def test_no_night_may_read_a_nights_output(tmp_path, jobs):
    (tmp_path / "link").symlink_to("drop")
    settings = Settings(home=tmp_path / "home", config_file=tmp_path / "s.toml", nightly=jobs)
    with pytest.raises(SettingsError, match=r"nightly\.a would read"):
        settings.plans()


@pytest.mark.parametrize("name", ["jsonl", "csv", "marcxml"])
def test_no_file_is_made_without_records(nightly, name):
    night = nightly.night(format=name)
    assert not night.files and night.is_clean and "No file of records is written" in night.report
    nightly.put("new.jsonl", a="Wald")
    assert [ending[:6] for ending in nightly.night(format=name).files] == ["review"]


def test_a_record_that_the_format_cannot_hold_fails_alone_and_may_come_again(nightly):
    def put(contents):
        records = [marc("long", "Wald!", f"505 0# $a{contents}"), marc("short", "Biene!")]
        (nightly.drop / "new.xml").write_text(marcxml(records))

    def delivered(night):
        return [r["001"].data for r in pymarc.MARCReader(night.files["accepted.mrc"].read_bytes())]

    put("Kapitel -- " * 1000)
    night = nightly.night(format="marc")
    assert delivered(night) == ["short"] and not night.is_clean
    assert "1 accepted, 0 for review, 1 failed" in night.report and "field 505" in night.report
    [_, failed] = openpyxl.load_workbook(night.files["failed.xlsx"]).active.values
    assert failed[:3] == ("long", "Wald!", "failed")
    assert nightly.night(format="marc").is_clean
    put("Kapitel")
    assert delivered(nightly.night(format="marc")) == ["long"]


def test_a_run_that_cannot_deliver_can_be_cancelled_and_pruned(nightly, tmp_path):
    (tmp_path / "file").touch()
    nightly.put("new.jsonl", a="Wald")
    job, ledger = nightly.index(nightly.of().open()), nightly.ledger
    with pytest.raises(InputError, match="cannot be made"):
        nightly.of(output=tmp_path / "file").close()
    with pytest.raises(InputError, match="Cancel it"):
        control.prune(ledger, [job.id], None, False)
    control.cancel(Settings(home=nightly.home), ledger, job)
    control.prune(ledger, [job.id], None, False)
    assert nightly.run()[0] == ["a"]


def test_workers_close_a_run_by_the_corrected_settings(nightly, monkeypatch):
    settings = SimpleNamespace(models=nightly.store.folder)
    monkeypatch.setattr(periodic, "ledger", lambda: nightly.ledger)
    monkeypatch.setattr(periodic, "worker_settings", lambda: settings)
    nightly.put("new.jsonl", a="Wald!")
    nightly.index(nightly.of(format="pica-patch").open())
    periodic.check_night.run(nightly.of(format="pica").plan.model_dump_json())
    periodic.close_night.run(nightly.ledger.nights.latest()["new"].plan)
    assert [path.suffix for path in nightly.of().plan.output.glob("*.accepted.*")] == [".pp"]


def test_the_command_gives_up_an_earlier_run_whose_model_is_gone(nightly):
    shutil.copytree(nightly.store.folder, nightly.home / "models")
    nightly.put("new.jsonl", a="Wald")
    nightly.of().open()
    nightly.ledger.database.write(update(jobs).values(model="gone"))
    schedule = {"folder": nightly.drop, "quiet_seconds": 0}
    assert run_nights(Settings(home=nightly.home, workers=0, nightly={"new": schedule}), []) == 1
    first, second = (p.read_text() for p in sorted(nightly.of().plan.output.glob("*.txt")))
    assert "Job 1 cannot be finished" in first and "1 for review" in second


def test_a_run_that_stands_still_gives_way_to_one_with_other_settings(nightly, monkeypatch):
    nightly.put("new.jsonl", a="Wald")
    nightly.of().open()
    changed = nightly.of(settings={"target_precision": 0.5})
    assert not changed.give_up_if_stuck()
    monkeypatch.setattr("orchestrator.nightly.night.STUCK_SECONDS", 0)
    assert not nightly.of().give_up_if_stuck()
    assert "stands still" in changed.give_up_if_stuck().summary
    assert nightly.run()[0] == ["a"]


def test_the_records_of_a_cancelled_night_come_again(nights):
    nights.put("new.jsonl", a="Wald")
    nights.ledger.jobs.set_state(nights.of().open(), "cancelled")
    assert "cancelled" in nights.of().close().summary
    assert nights.ledger.nights.last_successes() == {}
    assert nights.run()[0] == ["a"]


def test_a_missed_night_is_made_up_once_and_none_overlaps(nights):
    run, ledger = nights.of(), nights.ledger
    assert run.is_due()
    run.open()
    ledger.nights.update(night := ledger.nights.latest()["new"], started=time.time() - 5 * 86_400)
    assert not run.is_due()
    run.close()
    assert run.is_due()
    nights.run()
    assert not run.is_due() and ledger.nights.latest()["new"].id == night.id + 1


@given(st.integers(0, 364), st.sampled_from(["00:00", "01:30", "02:30", "23:59"]))
def test_each_day_has_one_night_also_when_the_clocks_change(tmp_path_factory, day, at):
    plan = plan_of(tmp_path_factory.getbasetemp(), folder="drop", at=at)
    for number in (day, 87, 297):  # the last two are 29 March and 25 October
        date = dt.date(2026, 1, 1) + dt.timedelta(number)
        noon = dt.datetime.combine(date, dt.time(12), BERLIN).timestamp()
        dues = {plan.last_due(noon + quarter * 900) for quarter in range(-60, 61)}
        assert [plan.local(due).date() for due in dues].count(date) == 1


def test_a_harvest_goes_on_from_the_last_that_succeeded(nights, repository):
    source = {"oai": repository.url, "oai_set": "dnb:reiheC"}
    repository.replies += [
        (503, b"", {"Retry-After": "0"}),
        page({"a": "Wald", "gone": None}, token="x/y+z&1"),
        page({"b": "Biene"}, date="2026-03-02"),
    ]
    ids, report = nights.run(**source)
    assert ids == ["a", "b"] and "Deleted in the repository: 1" in report
    assert repository.queries[1:] == [
        {"verb": "ListRecords", "metadataPrefix": "oai_dc", "set": "dnb:reiheC"},
        {"verb": "ListRecords", "resumptionToken": "x/y+z&1"},
    ]
    assert "mailto:it@example.org" in repository.agents[0]

    expired = (422, envelope('<error code="badResumptionToken"/>'), {})
    repository.replies += [page({"c": "Holz"}, "t", "2026-03-05"), expired]
    with pytest.raises(InputError, match="badResumptionToken"):
        nights.run(**source)
    assert not nights.of(**source).is_due()  # not at once
    assert any("has failed" in p.read_text() for p in nights.of().plan.output.glob("*.txt"))

    nothing = (422, envelope('<error code="noRecordsMatch"/>', "2026-03-07"), {})
    repository.replies += [page({"b": "Biene", "c": "Holz"}, date="2026-03-06"), nothing]
    assert [nights.run(**source)[0] for _ in range(2)] == [["c"], []]
    assert [query.get("from") for query in repository.queries[3:]] == [
        "2026-03-01",
        None,
        "2026-03-01",
        "2026-03-06",
    ]


def test_a_harvested_record_has_its_classes_in_the_librarys_scheme(nightly, repository):
    content = marcxml([marc("1", "Wald", "084 ## $aNat 5$2shelf")])
    header = "<header><identifier>oai:x:1</identifier></header>"
    record = f"<record>{header}<metadata>{content}</metadata></record>"
    repository.replies.append(envelope(f"<ListRecords>{record}</ListRecords>"))
    job = nightly.of(oai=repository.url, settings={"schemes": {"shelf": {}}}).open()
    assert [record.classes for record in nightly.ledger.jobs.records(job)] == [{"shelf": ["Nat 5"]}]


def test_a_server_that_others_wrote_is_harvested_from_a_pasted_address(nightly, repository):
    repository.answer = (server := OaiRepo()).answer
    server.add("2020-01-01", "forest", a="Wald", b="Holz", c="Biene", d="Honig", e="Katalyse")
    server.add("2020-01-01", "sea", f="Fisch")
    server.add("2010-01-01", "forest", g="Eiche")
    pasted = f"{repository.url}?verb=ListRecords&metadataPrefix=marc21&set=forest&from=2019-01-01"
    assert nightly.run(oai=pasted)[0] == list("abcde")
    assert [set(query) for query in repository.queries[1:]] == [{"verb", "resumptionToken"}] * 2
    assert nightly.run(oai=pasted)[0] == []
    server.add(dt.datetime.now(dt.UTC).date().isoformat(), "forest", b="Holzbau", h="Buche")
    assert nightly.run(oai=pasted)[0] == ["b", "h"]
    assert nightly.run(oai=repository.url, oai_set="sea")[0] == ["oai:f"]
    with pytest.raises(InputError, match="cannotDisseminateFormat"):
        nightly.run(oai=repository.url, oai_prefix="mods")


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([b"<html><body>Are you a robot?</body></html>"], "not OAI-PMH"),
        ([page({"a": "Wald"})[:-30]], "no whole XML"),
        ([(404, b"", {})], "status 404"),
        ([(429, b"", {"Retry-After": "86400"})], "status 429"),
        ([page({"a": "Wald"}, "same")] * 2, "without end"),
    ],
)
def test_a_bad_reply_is_a_failure_and_never_an_empty_night(nights, repository, replies, message):
    repository.replies += replies
    with pytest.raises(InputError, match=message) as failure:
        nights.run(oai=repository.url.replace("//", "//me:secret@"))
    assert "secret" not in str(failure.value)
    assert nights.ledger.nights.last_successes() == {} and nights.ledger.jobs.latest(None) == []
