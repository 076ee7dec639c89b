"""The outside sources, with recorded and constructed replies from a loopback server."""

import html
import json
import threading
import time
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexing.core.config import AgenticConfig
from indexing.core.records import Record
from indexing.pipeline.runner import Pipeline
from indexing.sources import client, rate_limit
from indexing.sources.client import LinkFetcher, quoted
from indexing.sources.findings import Question, SourceAccess, Work
from indexing.sources.matching import same_works
from indexing.sources.rate_limit import MemoryStore, SourceError
from indexing.sources.researcher import Researcher
from tests.catalogues import marc, marcxml, pdf
from tests.conftest import labels
from tests.library import read_lines
from tests.service import crossref

NAMES = ["lobid", "swb", "k10plus", "dnb", "other", "crossref", "arxiv", "semanticscholar", "web"]
TITLE = "Homogene Katalyse organischer Reaktionen mit Palladium"


@pytest.fixture
def researcher(service, tmp_path):
    def researcher(*names, **access):
        defaults = {"intervals": dict.fromkeys(NAMES, 0), "keys": {"web": "tvly-1"}}
        settings = SourceAccess(tmp_path / "cache.sqlite", **defaults | access)
        return Researcher(tuple(f"{name}={service.url}" for name in names), settings, MemoryStore())

    return researcher


@pytest.fixture
def ask(researcher):
    def ask(name, kind, text, work=None, **access):
        asker = researcher(name, cache_days=0, **access)
        return asker.ask(asker.sources[name], Question(kind, text), work or Work())

    return ask


@pytest.fixture
def replay(shared, service):
    """Serves recordings in turn, with their statuses and headers."""
    folder = shared / "samples/responses"
    recorded = json.loads((folder / "http.json").read_bytes())

    def replay(*names):
        def answer(request):
            about = recorded.get(name := next(left), {})
            return about.get("status", 200), (folder / name).read_bytes(), about.get("headers", {})

        left, service.answer = iter(names), answer

    return replay


@pytest.fixture
def run(researcher, service):
    def run(model, record, *names, access=None, **config):
        sources = tuple(f"{name}={service.url}" for name in names)
        pipeline = Pipeline(
            model,
            AgenticConfig(sources=sources, **config),
            researcher=researcher(*names, **access or {}),
        )
        return pipeline.run([Record(**{"id": "1"} | record)])[0]

    return run


@pytest.mark.parametrize(
    ("recording", "path", "identifier", "title", "text"),
    [
        (
            "crossref/work_with_abstract.json",
            "/works/10.1/a",
            "10.1/a",
            "Growth hormone",
            "Twenty‐two",
        ),
        ("crossref/work_without_abstract.json", "/works/10.1/a", "10.1/a", "Accurate", ""),
        ("arxiv/entry.xml", "/api/query", "1605.08386", "Heat-bath", "Graphs on lattice"),
        ("semanticscholar/paper.json", "/graph/v1/paper/DOI:10.1/a", "DOI:10.1/a", "Computing", ""),
    ],
)
def test_a_recorded_paper(replay, ask, service, recording, path, identifier, title, text):
    replay(recording, recording)
    [passage] = ask(name := recording.partition("/")[0], "id", identifier).passages
    assert passage.title.startswith(title) and passage.text.startswith(text)
    assert service.requests[0].path == path and passage.address.startswith("http")
    assert not ask(name, "id", identifier, Work(title=TITLE)).has_any  # a mistyped identifier


@pytest.mark.parametrize(
    ("name", "kind", "recording"),
    [
        ("crossref", "id", "crossref/not_found.txt"),
        ("crossref", "title", "crossref/search.json"),
        ("crossref", "title", "crossref/search_cursor.json"),
        ("arxiv", "id", "arxiv/empty.xml"),
        ("arxiv", "title", "arxiv/search.xml"),
        ("semanticscholar", "id", "semanticscholar/not_found.json"),
        ("semanticscholar", "title", "semanticscholar/search.json"),
        ("semanticscholar", "title", "semanticscholar/search_empty.json"),
        ("dnb", "title", "sru/dnb_empty.xml"),
        ("dnb", "title", "sru/dnb_picaplus.xml"),
        ("swb", "title", "sru/gbv_empty.xml"),
    ],
)
def test_a_reply_without_the_work_gives_nothing(replay, ask, name, kind, recording):
    replay(recording)
    assert not ask(name, kind, TITLE, Work(title=TITLE)).has_any


@pytest.mark.parametrize(
    ("name", "recording", "cause"),
    [
        ("crossref", "crossref/bad_request.json", "status 400"),
        ("arxiv", "arxiv/error.xml", "status 400"),
        ("other", "sru/kobv_diagnostic_index.xml", "Unsupported index"),
        ("other", "sru/kobv_diagnostic_range.xml", "out of range"),
    ],
)
def test_a_recorded_error_is_a_failure(replay, ask, name, recording, cause):
    replay(recording)
    with pytest.raises(SourceError, match=cause):
        ask(name, "title", TITLE, Work(title=TITLE))


def test_a_title_finds_its_paper_among_the_hits(replay, ask, shared):
    hit = json.loads((shared / "samples/responses/semanticscholar/search.json").read_bytes())[
        "data"
    ][0]
    replay("semanticscholar/search.json")
    [passage] = ask(
        "semanticscholar", "title", hit["title"], Work(title=hit["title"].upper())
    ).passages
    assert passage.address.endswith(hit["paperId"])


@pytest.mark.parametrize(
    ("pages", "starts"),
    [
        (["sru/k10plus_marcxml.xml", "sru/dnb_page.xml", "sru/gbv_empty.xml"], ["1", "2", "4"]),
        (["sru/k10plus_marcxml.xml", "sru/kobv_diagnostic_range.xml"], ["1", "2"]),
        (["sru/k10plus_marcxml.xml"] * 2, ["1", "2"]),
    ],
)
def test_sru_pages_by_counting(replay, ask, service, pages, starts):
    replay(*pages)
    found = ask("k10plus", "id", "9783518368459", Work(isbns=["9783518368459"]))
    assert found.passages[0].title == "Illuminationen"
    assert [request.query["startRecord"] for request in service.requests] == starts
    assert service.requests[0].query["query"] == "pica.isb=9783518368459 or pica.isb=3518368451"


def test_sru_tells_a_machines_headings_apart(replay, ask):
    work = Work(title="Tourismus und Nachhaltigkeit", authors=["Gabriele Augsbach"])
    replay("../records/marcxml/dnb_sru_machine_883.xml", "sru/gbv_picaxml.xml")
    hints = ask("dnb", "title", work.title, work).hints
    assert {hint.evidence.detail[:9] for hint in hints.headings} == {"a machine"}
    assert [(hint.notation, hint.evidence.detail[:10]) for hint in hints.classes] == [
        ("QQ 913", "librarians")
    ]
    hints = ask("swb", "id", "9783943267914", Work(isbns=["9783943267914"])).hints
    assert "7568112-2" in [hint.id for hint in hints.headings]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "reply", ["<!DOCTYPE html><p>Bot check", (404, "<html>"), "{}", "<a/>", ""]
)
def test_an_error_page_is_a_failure_and_never_no_hits(ask, service, name, reply):
    service.answer = lambda request: reply
    with pytest.raises(SourceError):
        ask(name, "title", TITLE, Work(title=TITLE))


def test_lobid_adds_a_heading_beyond_the_vocabulary(run, service, lexical_model):
    def answer(request):
        names = {"1-2": "Arendt, Hannah", "2-4": "Hannah-Arendt-Institut"}
        live_workers = [
            {"gndIdentifier": key, "preferredName": names[key], "type": ["Person"]} for key in names
        ]
        return {"member": live_workers if '"Hannah" AND "Arendt"' in request.query["q"] else []}

    service.answer = answer
    result = run(lexical_model, {"title": "Hannah Arendt über Gewalt, Macht, Freiheit"}, "lobid")
    [subject] = [entry for entry in result.subjects if entry.entity_type == "person"]
    assert (subject.id, subject.selected) == ("1-2", False)
    assert subject.evidence[0].address == "https://lobid.org/gnd/1-2"
    queries = [request.query["q"] for request in service.requests]
    assert len(set(queries)) == len(queries) == 6  # the next round asks about the other terms


def test_lobids_reference_record_is_never_given(ask, service):
    targets = [{"id": "https://d-nb.info/gnd/4115426-5", "label": "Moor"}]
    entity = {"preferredName": "Moorkunde", "type": ["SubjectHeading"]}
    reference = entity | {"gndIdentifier": "1-2", "complexSeeReferenceSubject": targets}
    service.answer = lambda request: {"member": [reference, entity | {"gndIdentifier": "2-4"}]}
    assert [hint.id for hint in ask("lobid", "terms", "Moorkunde").hints.headings] == ["2-4"]


def test_lobids_recorded_entity_is_read(ask, service, shared):
    entity = json.loads((shared / "samples/responses/lobid/gnd_lookup_event.json").read_bytes())
    service.answer = lambda request: {"member": [entity]}
    [hint] = ask("lobid", "terms", "Rendezvous Gemeinsam Europa").hints.headings
    assert (hint.id, hint.entity_type) == ("1256926108", "event")


@given(st.text())
def test_user_text_stays_one_phrase(text):
    inner = quoted(text)[1:-1].replace("\\\\", "")
    assert all(inner[place - 1] == "\\" for place, sign in enumerate(inner) if sign in '"*?^')


@pytest.mark.parametrize(
    ("ours", "theirs", "is_same"),
    [
        (
            {"title": "Größe : ein Maß", "authors": ["Müller, A."]},
            {"title": "Groesse", "authors": ["A. Mueller"]},
            True,
        ),
        ({"title": TITLE}, {"title": f"{TITLE.lower()}."}, True),
        ({"title": "Einführung in die Chemie"}, {"title": "Einführung in die Chemie"}, False),
        ({"title": TITLE}, {"title": f"Comment on {TITLE}"}, False),
        ({"title": TITLE, "authors": ["Ott"]}, {"title": TITLE, "authors": ["Ulm"]}, False),
        (
            {"title": "Statistik", "authors": ["Ott, Eva"]},
            {"title": "Statistik", "authors": ["Hans Ott"]},
            False,
        ),
        ({"title": TITLE, "year": 1990}, {"title": TITLE, "year": 2020}, False),
        (
            {"title": "Analysis", "authors": ["Ott"]},
            {"title": "Analysis : Band 2", "authors": ["Ott"]},
            False,
        ),
    ],
)
def test_a_match_is_the_same_work(ours, theirs, is_same):
    assert bool(same_works(Work(**ours), [Work(**theirs)])) == is_same


def test_a_title_of_two_works_matches_neither():
    assert not same_works(
        Work(title=TITLE), [Work(title=TITLE, authors=[a]) for a in ("Ott", "Ulm")]
    )


def test_a_title_without_its_subtitle_matches_none_of_several_volumes():
    work, *volumes = (
        Work(title=f"Physik{rest}", authors=["Ott"]) for rest in ("", " : Optik", " : Mechanik")
    )
    assert not same_works(work, volumes) and same_works(work, [*volumes, work]) == [work]


def sru(*records):
    found = "".join(f"<record><recordData>{record}</recordData></record>" for record in records)
    return (
        f"<searchRetrieveResponse><numberOfRecords>{len(records)}</numberOfRecords>"
        f"<records>{found}</records></searchRetrieveResponse>"
    )


def test_editions_count_once_and_other_volumes_not_at_all(ask, service):
    volumes = [
        marc(str(n), f"Physik Band {part}", "020 ## $a3518368451", f"650 #7 $0(DE-588){part}-0")
        for n, part in enumerate((1, 2, 2))
    ]
    service.answer = lambda request: sru(*(marcxml([volume]) for volume in volumes))
    for title in ("Physik Band 2", "Physik 2"):
        found = ask("swb", "id", "9783518368459", Work(title=title, isbns=["9783518368459"]))
        assert [hint.id for hint in found.hints.headings] == ["2-0"]


def test_records_that_cannot_be_read_are_not_no_hits(ask, service):
    service.answer = lambda request: sru("&lt;record/&gt;")
    with pytest.raises(SourceError, match="expected form"):
        ask("swb", "terms", "Wald")


@pytest.mark.parametrize(
    ("abstract", "text"),
    [
        ("<jats:title>Abstract</jats:title><jats:p>We count</jats:p>", "We count ; Algebra"),
        ("Abstract groups", "Abstract groups ; Algebra"),
        ("", "Algebra"),
    ],
)
def test_only_an_abstract_passes_as_one(ask, service, abstract, text):
    work = {"DOI": "10.1/a", "abstract": abstract, "subject": ["Algebra"], "issued": None}
    service.answer = lambda request: {"message": work}
    [passage] = ask("crossref", "id", "10.1/a").passages
    assert (passage.text, passage.is_abstract) == (text, bool(abstract))


@pytest.mark.parametrize(
    ("kind", "opening", "encoding"),
    [
        ("text/plain; charset=KOI8-R", "", "koi8-r"),
        ('text/html; Charset="Shift_JIS"', '<html><meta charset="utf-8"><p>', "shift_jis"),
        ("text/html", '<html><meta charset="windows-1251"><p>', "cp1251"),
        ("text/html; charset=utf-8", '<html><meta charset="iso-8859-1"><p>', "utf-8-sig"),
    ],
)
def test_a_links_declared_charset_decides(ask, service, kind, opening, encoding):
    service.answer = lambda _: (200, f"{opening}Лес".encode(encoding), {"Content-Type": kind})
    [passage] = ask("web", "link", service.url, allowed_link_hosts=("127.0.0.1",)).passages
    assert passage.text == "Лес"


def test_a_services_declared_charset_decides(ask, service):
    title, isbn = "Łódź", "9783518368459"
    replies = {
        "swb": sru(marcxml([marc("1", title, f"020 ## $a{isbn}")])),
        "crossref": json.dumps({"message": {"DOI": "10.1/a", "title": title}}, ensure_ascii=False),
    }
    for name, reply in replies.items():
        body = html.unescape(reply).encode("iso-8859-2")
        service.answer = lambda _, body=body: (200, body, {"Content-Type": "a/b;charset=latin2"})
        assert ask(name, "id", isbn, Work(isbns=[isbn])).passages[0].title == title


def test_a_slow_dead_link_does_not_keep_a_record_from_its_next(run, service, lexical_model):
    service.answer = lambda request: (time.sleep(1.1 * (len(service.requests) == 1)), (404, ""))[1]
    record = {"title": "Unknown", "links": [f"{service.url}/{n}" for n in (1, 2)]}
    access = {"allowed_link_hosts": ("127.0.0.1",), "intervals": {"web": 0.2}}
    run(lexical_model, record, "web", access=access)
    assert [request.path for request in service.requests] == ["/1", "/2"]


def test_a_key_that_fits_no_header_is_a_failure(ask):
    with pytest.raises(SourceError, match="does not fit"):
        ask("web", "title", TITLE, keys={"web": "tvly…"})


@pytest.fixture
def vague(library):
    """A record that is accepted with its abstract, and says nothing without."""
    records = [record | {"title": "Jahresbericht"} for record in read_lines(library.new)]
    results = Pipeline(library.model, AgenticConfig()).run([Record(**record) for record in records])
    return next(
        (record, result)
        for record, result in zip(records, results, strict=True)
        if result.decision == "accept"
    )


@pytest.mark.parametrize("config", [{}, {"ask_sources": "always"}])
def test_a_found_abstract_counts_as_the_records_own(run, service, library, vague, config):
    record, whole = vague
    service.answer = crossref([record])
    result = run(
        library.model,
        {"title": record["title"], "doi": f"10.1000/{record['id']}"},
        "crossref",
        **config,
    )
    assert (result.decision, result.calibrated) == ("accept", True)
    assert labels(result, selected=True) == labels(whole, selected=True)
    assert result.subjects[0].evidence[-1].address == f"https://doi.org/10.1000/{record['id']}"


def test_a_novel_stays_fiction_with_a_found_abstract(run, service, lexical_model):
    service.answer = crossref([{"id": "a", "title": "Wald", "abstract": "Die Biene im Wald. " * 9}])
    novel = {"title": "Wald", "doi": "10.1000/a", "nature": ["fiction"]}
    result = run(lexical_model, novel, "crossref")
    assert "Biene" in labels(result) and result.text_type == "fiction"


def test_a_sure_record_is_not_asked_about(run, service, library, vague):
    result = run(library.model, vague[0] | {"isbns": ["9783518368459"]}, *NAMES)
    assert (result.decision, service.requests) == ("accept", [])


def test_text_from_the_web_is_never_accepted(run, service, library, vague):
    page = f"<html><title>Inhalt</title><nav>Menü</nav><main>{vague[0]['abstract']}</main>"
    service.answer = lambda request: page
    record, access = (
        {"title": "Jahresbericht", "links": [service.url]},
        {"allowed_link_hosts": ("127.0.0.1",)},
    )
    result = run(library.model, record, "web", access=access)
    assert (result.decision, result.calibrated) == ("review", False)
    assert labels(result, selected=True) == labels(vague[1], selected=True)


def test_another_librarys_headings_are_no_probability(run, service, library):
    heading = library.invented.headings[3]
    theirs = marc("9", "Jahresbericht", "020 ## $a3518368451", f"650 #7 $0(DE-588){heading['id']}")
    service.answer = lambda request: sru(marcxml([theirs]))
    result = run(library.model, {"title": "Jahresbericht", "isbns": ["9783518368459"]}, "swb")
    assert labels(result, selected=True) == [heading["label"]] and len(service.requests) == 1
    assert (result.decision, result.calibrated) == ("review", False)


def test_tavily_and_a_linked_pdf(ask, service):
    pages = [
        {"url": f"http://{n}.test", "title": title, "content": "Text"}
        for n, title in enumerate(("Palladium", TITLE))
    ]
    service.answer = lambda request: (
        {"results": pages} if request.body else pdf("Inhalt", "1 Katalyse")
    )
    assert ask("web", "title", TITLE, Work(title=TITLE)).passages[0].address == "http://1.test"
    assert service.requests[0].headers["Authorization"] == "Bearer tvly-1"
    [passage] = ask("web", "link", service.url, allowed_link_hosts=("127.0.0.1",)).passages
    assert passage.text == "Katalyse" and not service.requests[1].headers["Authorization"]


@pytest.mark.parametrize(
    ("location", "addresses"),
    [
        *(
            ("http://inside.test/", [address])
            for address in ("127.0.0.1", "10.0.0.1", "169.254.0.9", "100.64.0.1")
        ),
        *(
            ("http://inside.test/", [address])
            for address in ("::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1")
        ),
        ("http://inside.test/", ["93.184.216.34", "10.0.0.1"]),
        ("file:///private", []),
        ("http://user:secret@public.test/", []),
    ],
)
def test_a_link_reaches_only_public_addresses(location, addresses):
    """The resolver and the transport are stubs, so nothing is sent anywhere."""
    sent, hosts = [], {"public.test": ["93.184.216.34"], "inside.test": addresses}

    def transport(request):
        sent.append((request.url.host, request.headers["Host"]))
        return httpx.Response(302, headers={"Location": location})

    fetcher = LinkFetcher(httpx.Client(transport=httpx.MockTransport(transport)), (), 1, hosts.get)
    for link in (location, "https://public.test/"):
        with pytest.raises(SourceError, match=r"public address|plain http"):
            fetcher.get(link)
    assert sent == [("93.184.216.34", "public.test")]


def test_retry_after_is_obeyed_and_the_reply_cached(researcher, service):
    replies = iter([(429, "", {"Retry-After": "1"}), {"member": []}])
    service.answer = lambda request: next(replies)
    asker = researcher("lobid", contact="it@example.org")
    for _ in range(2):
        asker.ask(asker.sources["lobid"], Question("terms", "Wald"), Work())
    first, second = service.requests
    assert second.time - first.time >= 1 and "mailto:it@example.org" in first.headers["User-Agent"]


def test_a_failing_source_is_paused_and_then_tried_again(researcher, service, monkeypatch):
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=time.sleep)
    monkeypatch.setattr(rate_limit, "time", clock)
    service.answer, asker = lambda request: (500, ""), researcher("lobid")

    def ask():
        return asker.ask(asker.sources["lobid"], Question("terms", "Wald"), Work())

    for cause in ["^it answers with status 500"] * 3 + ["^paused"] * 5:
        with pytest.raises(SourceError, match=cause):
            ask()
    service.answer = lambda request: {"member": []}
    clock.monotonic = lambda: time.monotonic() + rate_limit.PAUSE
    assert not ask().has_any and len(service.requests) == 4


def test_time_and_size_are_limited(ask, service, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY", 100)
    given_up = threading.Event()
    service.answer = lambda _: given_up.wait(60) and ""
    with pytest.raises(SourceError, match=r"within 0\.05 s"):
        ask("lobid", "terms", "Wald", timeout=0.05)
    given_up.set()
    for answer, cause in (
        (lambda _: "x" * 999, "over 100"),
        (lambda _: (200, "", {"Content-Encoding": "gzip, gzip"}), "more than once"),
    ):
        service.answer = answer
        with pytest.raises(SourceError, match=cause):
            ask("lobid", "terms", "Wald")


def test_sources_are_asked_side_by_side(run, service, lexical_model):
    together = threading.Barrier(3, timeout=60)
    service.answer = lambda request: (together.wait(), (404, "{}"))[1]
    record = {"title": "Unknown", "doi": "10.1000/1", "links": ["https://arxiv.org/abs/1605.08386"]}
    result = run(
        lexical_model, record, "crossref", "arxiv", "semanticscholar", access={"timeout": 60}
    )
    assert not together.broken and len(result.sources) == 3
