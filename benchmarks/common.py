"""What the benchmarks share: their folders, the command, and the reference scorer."""

import argparse
import ctypes
import gzip
import itertools
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

REPORTED = 5000
PR_SET_CHILD_SUBREAPER = 36
COMMAND = Path(sys.executable).with_name("schlagwerk")
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", metavar="DATA", type=Path, help="folder with data/ and tools/")
    parser.add_argument("work", metavar="WORK", type=Path, help="folder that is kept between runs")
    return parser


def read(path, start=0, stop=None):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in itertools.islice(lines, start, stop)]


def write(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(e, ensure_ascii=False) + "\n" for e in entries), "utf-8")
    return path


def table(header, rows):
    def cell(value):
        return "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(cell, row)) + " |")
    print(flush=True)


def _adopt_orphans():
    """Workers that outlive their parent become our children, so that their CPU time counts."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)


def _spent():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Bench:
    """One home folder. A step that has run there before is not run again."""

    def __init__(self, arguments, name):
        self.shared, self.folder = arguments.shared, arguments.work / name
        self.vocabulary = self.shared / "data/gnd/all-kinds.jsonl.gz"
        self.train = self.shared / "data/tib-sid/train.jsonl.gz"
        self.dev = self.shared / "data/tib-sid/dev.jsonl.gz"
        self.folder.mkdir(parents=True, exist_ok=True)

    def copy_whole_model(self):
        """Start from the model of whole.py, unless there is a home already."""
        whole = self.folder.parent / "whole"
        if not (whole / "train.cost.json").exists():
            sys.exit("Run benchmarks/whole.py with this WORK first.")
        if not (self.folder / "home").exists():
            shutil.copytree(whole / "home/models", self.folder / "home/models")
        return self

    def all_topics(self):
        """The GND's topics, among which published results choose."""
        topics = [heading for heading in read(self.vocabulary) if heading["entity_type"] == "topic"]
        return write(self.folder / "vocabulary.jsonl", topics)

    def step(self, name, *arguments):
        """Run the command unless it has run before, and return its cost."""
        cost = self.folder / f"{name}.cost.json"
        if not cost.exists():
            cost.write_text(json.dumps(self.run([COMMAND, *arguments])))
        return json.loads(cost.read_text())

    def run(self, command, memory=True, **variables):
        """Run a command, and return its seconds, CPU seconds and peak PSS in MB.

        Reading the PSS takes time from the command, so a run for speed goes without.
        """
        _adopt_orphans()
        environment = os.environ | {"SCHLAGWERK_HOME": str(self.folder / "home")} | variables
        started, before, peak = time.monotonic(), _spent(), 0
        process = subprocess.Popen(list(map(str, command)), env=environment)
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                family = psutil.Process().children(recursive=True)
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            with suppress(subprocess.TimeoutExpired):
                process.wait(3)
        if process.wait():
            sys.exit(f"{' '.join(process.args)} failed")
        seconds = round(time.monotonic() - started, 2)
        psutil.wait_procs(psutil.Process().children(), timeout=1)
        return {"seconds": seconds, "cpu_s": round(_spent() - before, 2), "peak_mb": peak // 2**20}

    def load_and_train(self, *options):
        """The costs of loading the vocabulary and of training."""
        return {
            "vocab load": self.step("load", "vocab", "load", self.vocabulary),
            "train": self.step("train", "train", *options, self.train),
        }

    def annif(self, python):
        """Annif's results for `dev`, trained on this vocabulary and `train`, and its cost."""
        folder, peer = self.folder / "annif", Path(__file__).with_name("annif_peer.py")
        files = self.vocabulary, self.train, self.dev, folder
        command = [python, peer, *files, f"--first={REPORTED}"]
        said = subprocess.check_output(command, env=os.environ | ONE_THREAD)
        cost = json.loads(said.splitlines()[-1])  # Omikuji logs to the same stream
        parts = [
            json.loads((folder / f"{name}.done.json").read_text())
            for name in ("bonsai", "mllm-de", "mllm-en")
        ]
        cost |= {name: sum(part[name] for part in parts) for name in ("wall_s", "cpu_s")}
        return folder / "results.jsonl", cost

    def enrich(self, name, source, *options):
        output = self.folder / f"{name}.out.jsonl"
        return output, self.step(
            name, "enrich", source, "--limit", REPORTED, "-o", output, *options
        )

    def score(self, results, gold=None):
        """The scorer's figures against a file or a list of records, by default `dev`."""
        path = (
            write(self.folder / "gold.jsonl", gold) if isinstance(gold, list) else gold or self.dev
        )
        scorer = [sys.executable, self.shared / "tools/score.py", "--first", str(REPORTED)]
        return json.loads(subprocess.check_output([*scorer, path, results]))
