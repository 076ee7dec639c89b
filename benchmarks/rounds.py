"""What the second round, a record's keywords, the encoder and each search gain, beside Annif."""

import sys
from collections import Counter
from pathlib import Path
from statistics import fmean, median

import parts
from common import REPORTED, Bench, parser, read, table, write
from whole import other_sets, whole_bench

MODELS = {"default": "--no-semantic", "semantic": "--semantic"}
SECTIONS = ("whole", "existing", "spec", "published", "parts")
FIGURES = (
    *("ndcg@5", "f1@5", "recall@20", "calibration_error@5", "names_f1"),
    *("accepted_share", "accepted_precision", "accepted_recall", "accepted_lacking_a_name"),
    *("rvk_p@1", "bk_p@1", "ddc_p@1", "retried", "recall@20 of unseen headings"),
)
INDEXING = ("subjects", "names", "periods", "rvk", "ddc", "bk", "lcc", "msc", "shelf")
TURNS = 3


def ranks(gold, results):
    """Each heading that librarians gave, with its place in the result, or None."""
    proposed = {result["id"]: [s["id"] for s in result["subjects"]] for result in results}
    for record in gold:
        places = {heading: place for place, heading in enumerate(proposed[record["id"]])}
        yield from ((heading, places.get(heading)) for heading in record["subjects"])


class Trained:
    """A trained home, and the records on which it is measured."""

    def __init__(self, bench, model):
        self.bench, self.gold = bench, read(bench.dev, stop=REPORTED)
        self.seen = Counter(h for record in read(bench.train) for h in record["subjects"])
        bench.load_and_train(MODELS[model])

    def figures(self, output, gold):
        places = [place for h, place in ranks(gold, read(output)) if h not in self.seen]
        found = fmean(place is not None for place in places)
        return self.bench.score(output, gold) | {"recall@20 of unseen headings": found}

    def measure(self, name, gold, *options, kept=()):
        """The figures for these records, which lose all their indexing but `kept`."""
        given = [{k: v for k, v in r.items() if k in kept or k not in INDEXING} for r in gold]
        source = write(self.bench.folder / f"{name}.jsonl", given)
        output, _ = self.bench.enrich(name, source, *options)
        retried = fmean(result["agent_iterations"]["search"] > 1 for result in read(output))
        return self.figures(output, gold) | {"retried": retried}


def show(title, columns):
    table([title, *columns], [[name, *(c.get(name) for c in columns.values())] for name in FIGURES])


def whole(trained, annif):
    columns = {
        "--linear": trained.measure("linear", trained.gold, "--linear"),
        "dev": trained.measure("dev", trained.gold),
    }
    for name, path in other_sets(trained.bench).items():
        columns[name] = trained.measure(name, read(path))
    if annif:
        columns["Annif"] = trained.figures(trained.bench.annif(annif)[0], trained.gold)
    show("whole records", columns)
    losses(trained)
    unseen(trained)


def losses(trained):
    """Where the librarians' headings are ranked, by how many training records have them."""
    rows = {"none": [], "1 to 9": [], "10 or more": []}
    for heading, place in ranks(trained.gold, read(trained.bench.folder / "dev.out.jsonl")):
        use = list(rows)[(trained.seen[heading] > 0) + (trained.seen[heading] >= 10)]
        rows[use].append(2 if place is None else int(place >= 5))
    total = sum(map(len, rows.values()))
    table(
        ["training records", "first five", "6 to 20", "not proposed"],
        [[use, *(places.count(n) / total for n in range(3))] for use, places in rows.items()],
    )


def unseen(trained):
    """How well the scores hold for first headings that no training record has."""
    results = read(trained.bench.folder / "dev.out.jsonl")
    judged = [
        (subject["score"], subject["id"] in record["subjects"])
        for record, result in zip(trained.gold, results, strict=True)
        for subject in result["subjects"][:5]
        if subject["id"] not in trained.seen
    ]
    means = map(fmean, zip(*judged, strict=True))
    table(["unseen among the first five", "mean score", "right"], [[len(judged), *means]])


def existing(trained):
    gold = [record for record in trained.gold if record.get("keywords")]
    columns = {
        "unused": trained.figures(trained.bench.enrich("dev", trained.bench.dev)[0], gold),
        "--use-existing": trained.measure("keywords", gold, "--use-existing"),
        "and their DDC": trained.measure("ddc", gold, "--use-existing", kept=["ddc"]),
    }
    show(f"{len(gold):,} records with keywords", columns)


def spec(trained):
    """The agents' own checks beside the quality, in both profiles."""
    runs = {
        "linear": ["--linear"],
        "dev": [],
        "spec-linear": ["--profile=spec", "--linear"],
        "spec": ["--profile=spec"],
    }
    rows = []
    for name, options in runs.items():
        figures = trained.measure(name, trained.gold, *options)
        checks = [result["checks"] for result in read(trained.bench.folder / f"{name}.out.jsonl")]
        means = (fmean(c.get(check, 0) for c in checks) for check in ("coverage", "relevance"))
        rows.append([name, figures["ndcg@5"], figures["accepted_share"], *means])
    table(["", "ndcg@5", "accepted_share", "coverage", "relevance"], rows)


def published(arguments, model, suffix):
    bench = Bench(arguments, f"all-topics{suffix}")
    bench.vocabulary = bench.all_topics()
    trained = Trained(bench, model)
    columns = {"dev": trained.measure("agentic", gold := trained.gold)}
    for language in ("de", "en"):
        its = [record for record in gold if record["language"] == language]
        columns[language] = trained.figures(bench.folder / "agentic.out.jsonl", its)
    columns["titles alone"] = trained.measure("titles", [r | {"abstract": ""} for r in gold])
    show("among all topics", columns)


def speeds(bench, variables):
    """CPU seconds for the reported records. Each run's `variables` choose its code and home."""
    command = [sys.executable, "-P", "-m", "schlagwerk", "enrich", bench.dev, "--limit", REPORTED]
    command += ["-o", bench.folder / "timed.jsonl"]
    ledger = {"SCHLAGWERK_DATABASE_URL": f"sqlite:///{bench.folder.resolve()}/timed.sqlite"}
    turns = {name: [] for name in variables}
    for _ in range(TURNS):
        for name, its_variables in variables.items():
            for file in bench.folder.glob("timed.sqlite*"):
                file.unlink()
            turns[name].append(bench.run(command, False, **ledger, **its_variables)["cpu_s"])
    seconds = {name: median(spent) for name, spent in turns.items()}
    rows = [[name, spent, seconds["earlier"] / spent] for name, spent in seconds.items()]
    table(["", "CPU seconds", "records a second, against earlier"], rows)


def main(arguments):
    homes = {}
    for model in arguments.model or MODELS:
        print(f"## {model}\n")
        suffix, sections = "-semantic" * (model == "semantic"), arguments.section or SECTIONS
        trained = Trained(bench := whole_bench(arguments, f"whole{suffix}"), model)
        homes[model] = {"SCHLAGWERK_HOME": str(bench.folder / "home")}
        if "whole" in sections:
            whole(trained, None if suffix else arguments.annif)
        if "existing" in sections:
            existing(trained)
        if "spec" in sections and not suffix:
            spec(trained)
        if "published" in sections:
            published(arguments, model, suffix)
        if "parts" in sections and not suffix:
            parts.main(arguments)
    if arguments.before:
        earlier = zip(("PYTHONPATH", "SCHLAGWERK_HOME"), map(str, arguments.before), strict=True)
        speeds(bench, {"earlier": dict(earlier)} | homes)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--model", action="append", choices=MODELS, help="default: both")
    options.add_argument("--section", action="append", choices=SECTIONS, help="default: all")
    options.add_argument("--annif", metavar="PYTHON", help="of an environment with annif[omikuji]")
    options.add_argument(
        "--before", nargs=2, type=Path, metavar=("CHECKOUT", "HOME"), help="compare the speed"
    )
    main(options.parse_args())
