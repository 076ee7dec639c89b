import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from indexing.agents.meta import MetaAgent
from indexing.model.loading import load_vocabulary, open_model
from indexing.model.store import ModelStore
from indexing.records import Record
from indexing.settings import AgenticConfig
from indexing.vocabulary.reading import read_headings
from tests.library import Library, write_lines
from tests.scripted_server import ScriptedServer
from workers.cluster import Cluster, find_server

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
COMMAND = str(Path(sys.executable).with_name("schlagwerk"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# In a background job Ctrl-C is ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Installation:
    """A home folder, and the command as a user runs it."""

    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.store = ModelStore(self.home / "models")
        self.started, self.patience = [], 150

    def environment(self, variables):
        own = {name: value for name, value in os.environ.items() if "SCHLAGWERK" not in name}
        return own | {"SCHLAGWERK_HOME": str(self.home)} | variables

    def start(self, *arguments, **variables):
        process = subprocess.Popen(
            [COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment(variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def run(self, *arguments, status=0, stdin="", **variables):
        process = self.start(*arguments, **variables)
        out, err = process.communicate(stdin, timeout=self.patience)
        assert "Traceback" not in err, err
        assert process.returncode == status, err
        return SimpleNamespace(out=out, err=err)

    def stop(self):
        for process in self.started:
            if process.poll() is None:
                process.kill()
            process.communicate() if not process.stdout.closed else process.wait()


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def index(model, title, abstract="", **config):
    record = Record(id="1", title=title, abstract=abstract)
    return MetaAgent(model, AgenticConfig(**config)).run([record])[0]


def labels(result, selected=False):
    return [subject.label for subject in result.subjects if subject.selected or not selected]


@pytest.fixture
def empty(tmp_path):
    installation = Installation(tmp_path)
    yield installation
    installation.stop()


@pytest.fixture
def untrained(empty):
    load_vocabulary(empty.store, read_headings([EXAMPLES / "vocabulary.jsonl"]))
    return empty


@pytest.fixture(scope="session")
def lexical_model(tmp_path_factory):
    store = ModelStore(tmp_path_factory.mktemp("models"))
    return open_model(store, EXAMPLES / "vocabulary.jsonl")


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The invented library's files, and a home that is trained on them."""
    invented, installation = Library(), Installation(tmp_path_factory.mktemp("library"))
    files = {
        name: write_lines(installation.folder / f"{name}.jsonl", entries)
        for name, entries in (
            ("vocabulary", invented.headings),
            ("train", invented.records(900, "t")),
            ("new", invented.records(120, "n")),
        )
    }
    installation.run("vocab", "load", files["vocabulary"])
    installation.run("train", "--no-semantic", files["train"])
    model = open_model(installation.store)
    return SimpleNamespace(invented=invented, home=installation.home, model=model, **files)


@pytest.fixture
def trained(empty, library):
    shutil.copytree(library.home, empty.home)
    return empty


@pytest.fixture(scope="session")
def redis_server():
    return find_server() or pytest.skip("no redis-server or valkey-server on PATH")


@pytest.fixture
def broker(redis_server):
    with Cluster(redis_server) as cluster:
        yield cluster.broker


@pytest.fixture
def server():
    scripted = ScriptedServer()
    yield scripted
    scripted.stop()


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    return folder if folder.is_dir() else pytest.skip("the data folder ../shared is absent")
