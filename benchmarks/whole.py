"""Quality on whole records with headings of all kinds: TIB-SID, the DNB's titles, and others'."""

import subprocess
import sys

from common import Bench, parser, read, table, write

NAMESAKES = 10
FIGURES = (
    *("missing", "ndcg@5", "f1@5", "recall@20", "calibration_error@5"),
    *("names_precision", "names_recall", "names_f1", "accepted_lacking_a_name"),
    *("accepted_share", "accepted_precision", "accepted_recall"),
    *("periods_precision", "periods_f1", "rvk_p@1", "bk_p@1", "ddc_p@1"),
)


def whole_records(bench, split):
    """TIB-SID's records, joined with their names, periods and description."""
    if not (path := bench.folder.parent / f"whole/{split}-whole.jsonl").exists():
        path.parent.mkdir(exist_ok=True)
        parts = [bench.shared / f"data/tib-sid/{split}{more}.jsonl.gz" for more in ("", "-more")]
        tool = bench.shared / "tools/whole_records.py"
        subprocess.run([sys.executable, tool, *parts, path], check=True)
    return path


def whole_bench(arguments, name="whole"):
    """A home whose `train` and `dev` are whole records."""
    bench = Bench(arguments, name)
    bench.train, bench.dev = whole_records(bench, "train"), whole_records(bench, "dev")
    return bench


def other_sets(bench):
    return {
        "dnb": bench.shared / "data/dnb/titles.jsonl.gz",
        "chains": bench.shared / "data/chains/records.jsonl.gz",
    }


def with_namesakes(bench):
    """The vocabulary with more persons of each person's name, whom nothing tells apart.

    Their ids sort before and after the real one's, so that the order gives nothing away.
    """
    headings = read(bench.vocabulary)
    added = (
        heading | {"id": f"{n}{heading['id']}-{n}"}
        for heading in headings
        if heading.get("entity_type") == "person"
        for n in range(NAMESAKES)
    )
    return write(bench.folder / "namesakes.jsonl", [*headings, *added])


def scores(bench, sets):
    return {name: bench.score(bench.enrich(name, path)[0], path) for name, path in sets.items()}


def show(columns):
    table(["", *columns], [[name, *(c.get(name) for c in columns.values())] for name in FIGURES])


def main(arguments):
    bench = whole_bench(arguments)
    sets = {"dev": bench.dev} | other_sets(bench)
    costs = bench.load_and_train("--no-semantic") | {"enrich": bench.enrich("dev", bench.dev)[1]}
    table(["", "seconds", "MB"], [[n, str(c["seconds"]), c["peak_mb"]] for n, c in costs.items()])
    show(scores(bench, sets))
    if arguments.namesakes:
        bench = whole_bench(arguments, "namesakes").copy_whole_model()
        peak = bench.step("load", "vocab", "load", with_namesakes(bench))["peak_mb"]
        print(f"With {NAMESAKES} namesakes for each person, which load in {peak} MB:\n")
        show(scores(bench, sets))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--namesakes", action="store_true", help="also with added namesakes")
    main(options.parse_args())
