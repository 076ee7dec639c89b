"""Fiction on `blurbs/records`: with the model of whole.py, and after `train --add` of 800."""

from common import Bench, parser, read, table, write

from indexing.core.content_types import FICTION

LEARNED_FROM = 800
LIKELY = 0.5


def unlabelled(record):
    return {key: record[key] for key in record.keys() - {"fiction", "genres"}}


def is_accepted_with_topics(result):
    return result["decision"] == "accept" and any(s["selected"] for s in result["subjects"])


def has_form(result):
    return any(form["id"] == FICTION and form["score"] >= LIKELY for form in result["forms"])


def is_accepted_as_fiction(result):
    is_selected = any(form["id"] == FICTION and form["selected"] for form in result["forms"])
    return result["decision"] == "accept" and is_selected


def shares(bench, name, records):
    """For the novels and for the other books, the share that passes each test."""
    source = write(bench.folder / f"{name}.jsonl", map(unlabelled, records))
    results = read(bench.enrich(name, source)[0])
    for kind, is_fiction in (("novels", True), ("other books", False)):
        its = [
            r for r, given in zip(results, records, strict=True) if given["fiction"] == is_fiction
        ]
        tests = (is_accepted_with_topics, has_form, is_accepted_as_fiction)
        yield [f"{len(its)} {kind}", *(sum(map(test, its)) / len(its) for test in tests)]


def main(arguments):
    bench = Bench(arguments, "fiction").copy_whole_model()
    records = read(bench.shared / "data/blurbs/records.jsonl.gz")
    header = ["Accepted with topics", f"The form from {LIKELY}", "Accepted as fiction"]
    table(["No own records", *header], shares(bench, "all", records))
    own = [unlabelled(r) | {"forms": [FICTION] * r["fiction"]} for r in records[:LEARNED_FROM]]
    bench.step("add", "train", "--add", write(bench.folder / "own.jsonl", own))
    table(
        [f"After the first {LEARNED_FROM}", *header], shares(bench, "rest", records[LEARNED_FROM:])
    )


if __name__ == "__main__":
    main(parser(__doc__).parse_args())
