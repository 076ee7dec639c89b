"""A loopback server stands in for the DNB, GitHub and the RVK, with constructed files."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from indexing.model.loading import open_model
from tests.catalogues import zipped
from tests.conftest import index
from tests.library import Library

GND = "https://d-nb.info/standards/elementset/gnd#preferredNameForThe"
RVK = (
    '<classification_scheme><node notation="S" benennung="Mathematik"><children>'
    '<node notation="SK 100" benennung="Allgemeines"/></children></node></classification_scheme>'
)


def upstream(library):
    def turtle(kind, headings):
        lines = (
            f'<https://d-nb.info/gnd/{h["id"]}> <{GND}{kind}> "{h["label"]}" .\n' for h in headings
        )
        return gzip.compress("".join(lines).encode())

    def work(record):
        node = {
            "title": record["title"],
            "abstract": record["abstract"],
            "identifier": f"(ppn){record['id']}",
            "dcterms:subject": [{"@id": f"gnd:{own}"} for own in record["subjects"]],
            "subject": [f"(classificationName=rvk){own}" for own in record["rvk"]],
        }
        return json.dumps({"@graph": [node], "@context": {}}, indent=4)

    data = "tib-sid-main/library-records-dataset/data"
    splits = {"train": library.records(60, "t"), "dev": library.records(5, "d")}
    works = {
        f"{data}/{s}/Book/de/{r['id']}.jsonld": work(r) for s, own in splits.items() for r in own
    }
    return {
        "/sachbegriff_lds.ttl.gz": turtle("SubjectHeading", library.headings),
        "/geografikum_lds.ttl.gz": turtle("PlaceOrGeographicName", [{"id": "2-0", "label": "Ulm"}]),
        "/bk-concepts.ndjson": b'{"notation": ["31.00"], "prefLabel": {"de": "Mathematik"}}\n',
        "/rvko_xml.zip": zipped({"rvko.xml": RVK}),
        "/rvk_bk_math.csv": b"fromNotation;toNotation;toLabel\nSK;31.00;Mathe; Allgemeines\n",
        "/main.zip": zipped(works | {"tib-sid-main/README.md": "# TIB-SID"}),
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, self.headers.get("Range")
        if (content := server.files.get(self.path)) is None:
            return self.send_error(404)
        start = int(wanted[6:-1]) if wanted and self.headers["If-Range"] == '"1"' else 0
        self.send_response(206 if start else 200)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", len(content) - start)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        if self.command == "GET":
            server.sent.append((self.path, start))
            breaks_off = self.path == "/main.zip" and not start
            self.wfile.write(content[start : 1000 if breaks_off else None])
        return None

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def publishers(empty):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.library = Library()
    server.files, server.sent = upstream(server.library), []
    names = ("SUBJECTS", "PLACES", "BK", "RVK", "CONCORDANCES", "RECORDS")
    for name, path in zip(names, server.files, strict=True):
        empty.variables[f"SCHLAGWERK_SETUP_{name}"] = f"http://127.0.0.1:{server.server_port}{path}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_setup_resumes_until_all_is_there(empty, publishers):
    records, rvk = publishers.files.pop("/main.zip"), publishers.files.pop("/rvko_xml.zip")
    said = empty.run("setup", "--no-semantic", status=2).err
    assert "MB; CC0" in said and "CC BY-SA" in said and "correct setup_records" in said

    publishers.files["/main.zip"] = records
    said = empty.run("setup", "--no-semantic", status=1).err
    assert "Going on without RVK" in said and "Trained on 60 records" in said

    publishers.files["/rvko_xml.zip"] = rvk
    assert "Trained" not in empty.run("setup", "--no-semantic").err
    assert sorted(publishers.sent) == sorted(
        [("/main.zip", 1000), *((p, 0) for p in publishers.files)]
    )
    model, heading = open_model(empty.store), publishers.library.headings[2]
    result = index(model, heading["label"])
    assert (
        result.subjects[0].id == heading["id"] and result.classes["bk"][0].caption == "Mathematik"
    )
    assert model.captions["rvk"].above("SK 100")[0].caption == "Mathematik"
