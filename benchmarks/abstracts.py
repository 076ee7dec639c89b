"""How much of the quality that bare titles lose comes back with abstracts from a loopback Crossref.

It has all dev and train records. A search gives the five with the most words of the query, so
other works of the same or a similar title are among the hits. Run `whole.py` first, and this
from the repository's root.
"""

import os
import re
import sys
from collections import Counter, defaultdict

from common import REPORTED, parser, read, table, write
from whole import whole_bench

sys.path.append(".")
from tests.service import Service, crossref, crossref_work

FIGURES = ("ndcg@5", "recall@20", "calibration_error@5", "accepted_share", "accepted_precision")
COMMON = 2000


def with_search(records):
    postings, look_up = defaultdict(list), crossref(records)
    for place, record in enumerate(records):
        for word in set(re.findall(r"\w+", record["title"].lower())):
            postings[word].append(place)

    def answer(request):
        if not (query := request.query.get("query.bibliographic")):
            return look_up(request)
        lists = (postings[word] for word in set(re.findall(r"\w+", query.lower())))
        hits = Counter(
            place for places in lists if len(places) < COMMON for place in places
        ).most_common(5)
        return {"message": {"items": [crossref_work(records[place]) for place, _ in hits]}}

    return answer


def found(output, by_id):
    """For how many records an abstract was taken, and how many of those were another record's."""
    taken = [
        (result["id"], match[1])
        for result in read(output)
        if (match := re.search(r"doi\.org/10\.1000/(\w+)", " ".join(result["reflection_notes"])))
    ]
    others = [
        (ours, other)
        for ours, other in taken
        if by_id[ours]["abstract"] != by_id[other]["abstract"]
    ]
    unrelated = sum(not {*by_id[a]["subjects"]} & {*by_id[b]["subjects"]} for a, b in others)
    return len(taken), len(others), unrelated


if __name__ == "__main__":
    bench = whole_bench(parser(__doc__).parse_args(), "abstracts").copy_whole_model()
    known = read(bench.train) + (dev := read(bench.dev))
    titles = [record | {"abstract": ""} for record in dev[:REPORTED]]
    dois = [record | {"doi": f"10.1000/{record['id']}"} for record in titles]
    service = Service(with_search(known))
    (settings := bench.folder / "abstracts.toml").write_text("source_intervals.crossref = 0\n")
    os.environ["SCHLAGWERK_CONFIG_FILE"] = str(settings)
    runs = {"whole records": bench.enrich("dev", bench.dev)}
    runs["titles"] = bench.enrich("titles", write(bench.folder / "titles.jsonl", titles))
    for name, records in (("doi", dois), ("title", titles)):
        source = write(bench.folder / f"by-{name}.jsonl", records)
        runs[f"titles, by {name}"] = bench.enrich(
            f"by-{name}", source, f"--source=crossref={service.url}"
        )
    by_id = {record["id"]: record for record in known}
    rows = [
        [name, *map(bench.score(output).get, FIGURES), *found(output, by_id)]
        for name, (output, _) in runs.items()
    ]
    table(["", *FIGURES, "abstracts", "of another record", "with no heading in common"], rows)
