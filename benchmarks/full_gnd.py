"""Time and memory to load a generated GND with its names, from binary MARC as `setup` does."""

import gzip
import itertools
import random
import subprocess
import sys

from common import Bench, parser, read, table


def with_names(real, size):
    """The fields of `size` records: real headings, and names made of the real ones' parts.

    Of the names, 70% are persons, 15% bodies, 10% works and 5% events. Each has 3.3 variants
    on average, and a few have 50.
    """
    chance = random.Random(0)
    persons = [h["label"].split(", ") for h in real if h["entity_type"] == "person"]
    surnames, forenames = zip(*(parts for parts in persons if len(parts) == 2), strict=True)
    topics = [h for h in real if h["entity_type"] == "topic"]
    places = [h["label"] for h in real if h["entity_type"] == "place"]
    tags = {"topic": "50", "place": "51"}
    kept = sorted(real, key=lambda h: (h["entity_type"] not in tags, chance.random()))[: size // 5]
    for heading in kept:
        end = tags.get(heading["entity_type"], "00" if heading["entity_type"] == "person" else "10")
        variants = [(f"4{end}", [("a", variant)]) for variant in heading.get("variants", [])]
        yield heading["id"], [(f"1{end}", [("a", heading["label"])]), *variants]

    def words():
        return " ".join(topic["label"] for topic in chance.choices(topics, k=2))[:60]

    def link(tag, heading, code):
        return tag, [("0", f"(DE-588){heading['id']}"), ("a", heading["label"]), ("4", code)]

    author = None
    for number in range(size - len(kept)):
        id_, born = str(2_000_000_000 + number), chance.randrange(1500, 1990)
        count = chance.choices((1, 2, 3, 5, 9, 51), (25, 25, 20, 17, 11, 2))[0]
        share, links = number % 20, []
        if share < 14:
            surname, dates = chance.choice(surnames), ("d", f"{born}-{born + 30 + number % 60}")
            names = [[("a", f"{surname}, {n}"), dates] for n in chance.choices(forenames, k=count)]
            end, author = "00", ({"id": id_, "label": names[0][0][1]}, names[0])
            links = [link("550", job, "berc") for job in chance.choices(topics[:3000], k=2)]
        elif share < 17:
            end = "10"
            names = [[("a", words()), ("g", chance.choice(places))] for _ in range(count)]
        elif share < 19:
            end, names = "00", [[*author[1], ("t", words())] for _ in range(count)]
            links = [link("500", author[0], "aut1")]
        else:
            held = [("d", str(born)), ("c", chance.choice(places))]
            end, names = "11", [[("a", words()), *held] for _ in range(count)]
        yield id_, [(f"1{end}", names[0]), *((f"4{end}", name) for name in names[1:]), *links]


def binary(id_, fields):
    numbers = ("035", [("a", f"(DE-588){id_}")]), ("079", [("a", "g"), ("q", "s")])
    directory, data = "", b""
    for tag, subfields in (*numbers, *fields):
        content = "".join(["  ", *(f"\x1f{c}{text}" for c, text in subfields), "\x1e"]).encode()
        directory, data = f"{directory}{tag}{len(content):04}{len(data):05}", data + content
    base = len(directory) + 25
    leader = f"{base + len(data) + 1:05}nz  a22{base:05}nc 4500"
    return f"{leader}{directory}\x1e".encode() + data + b"\x1d"


# A process as a worker is: it opens the model and indexes a batch. Mapped files are not counted.
WORKER = """
import itertools, pathlib, sys
from indexing.core.config import AgenticConfig
from indexing.formats.reading import read_records
from indexing.model.store import ModelStore
from indexing.pipeline.runner import Pipeline

def private():
    return int(pathlib.Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) >> 10

store, before = ModelStore(pathlib.Path(sys.argv[1])), private()
pipeline = Pipeline(store.open(store.current()), AgenticConfig())
pipeline.run(list(itertools.islice(read_records([pathlib.Path(sys.argv[2])]), 200)))
print(before, private())
"""


def main(arguments):
    bench = Bench(arguments, f"gnd-{arguments.size}")
    if not (path := bench.folder / "gnd.mrc.gz").exists():
        entries = with_names(read(bench.vocabulary), arguments.size)
        with gzip.open(path, "wb", 1) as file:
            file.writelines(itertools.starmap(binary, entries))
    cost = bench.step("load", "vocab", "load", path)
    worker = [sys.executable, "-c", WORKER, bench.folder / "home/models", bench.dev]
    table(
        ["seconds", "CPU seconds", "peak MB", "a worker's MB at its start", "after a batch"],
        [[*cost.values(), *subprocess.check_output(worker, text=True).split()]],
    )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--size", type=int, default=1_500_000)
    main(options.parse_args())
