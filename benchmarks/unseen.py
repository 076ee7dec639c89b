"""How the model treats a field and headings that its training has never seen.

It is trained on 30,000 whole records, with economics left out and a tenth of the headings hidden.
"""

import random
from statistics import fmean

from common import REPORTED, parser, read, table, write
from whole import whole_bench

RECORDS = 30_000
HIDDEN = 0.1
ECONOMICS = {"bk": ("83", "85"), "rvk": ("Q",), "ddc": ("33", "65")}


def is_economics(record):
    return any(n.startswith(ECONOMICS[scheme]) for scheme in ECONOMICS for n in record[scheme])


def hidden_figures(gold, results, hidden):
    given = proposed = 0
    top, selected = [], []
    for record, result in zip(gold, results, strict=True):
        wanted = hidden.intersection(record["subjects"])
        given += len(wanted)
        proposed += len(wanted.intersection(subject["id"] for subject in result["subjects"]))
        top += [
            (s["score"], s["id"] in wanted) for s in result["subjects"][:5] if s["id"] in hidden
        ]
        selected += [
            s["id"] in wanted for s in result["subjects"] if s["selected"] and s["id"] in hidden
        ]
    gaps = [0.0] * 10
    for score, right in top:
        gaps[min(int(score * 10), 9)] += score - right
    return {
        "given by librarians": given,
        "recall@20": proposed / given,
        "mean score in the first five": fmean(score for score, _ in top),
        "share right in the first five": fmean(right for _, right in top),
        "calibration error": sum(map(abs, gaps)) / len(top),
        "selected": len(selected),
        "precision of the selected": fmean(selected) if selected else None,
    }


def main(arguments):
    bench = whole_bench(arguments, "unseen")
    ids = [heading["id"] for heading in read(bench.vocabulary)]
    hidden = set(random.Random(0).sample(ids, int(HIDDEN * len(ids))))
    kept = [record for record in read(bench.train) if not is_economics(record)][:RECORDS]
    for record in kept:
        record["subjects"] = [subject for subject in record["subjects"] if subject not in hidden]
    bench.step("load", "vocab", "load", bench.vocabulary)
    bench.step("train", "train", "--no-semantic", write(bench.folder / "train.jsonl", kept))
    output, _ = bench.enrich("dev", bench.dev, "--no-classes")
    gold = read(bench.dev, stop=REPORTED)

    # Here a hidden heading is no part of the gold, so that the field alone makes the difference.
    plain = [r | {"subjects": ids} for r in gold if (ids := sorted(set(r["subjects"]) - hidden))]
    fields = {
        name: bench.score(output, [record for record in plain if is_economics(record) == left_out])
        for name, left_out in (("trained fields", False), ("economics", True))
    }
    shown = ("records", "ndcg@5", "calibration_error@5", "accepted_share", "accepted_precision")
    table(["", *fields], [[name, *(f.get(name) for f in fields.values())] for name in shown])
    table(["hidden headings", ""], hidden_figures(gold, read(output), hidden).items())


if __name__ == "__main__":
    main(parser(__doc__).parse_args())
