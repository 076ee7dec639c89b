"""The cost of `report` with a million results in the ledger, beside that of reading them once.

The ledger is a copy of that of `desk.py`, with a twentieth of its records reviewed.
"""

import shutil
import sys

from common import COMMAND, parser, table
from desk import large_ledger, records_and_results
from sqlalchemy import delete, insert, select
from whole import whole_bench

from indexing.core.results import Checked
from indexing.core.reviews import Review
from orchestrator.ledger import Ledger
from orchestrator.ledger.schema import pack, reviews, unreviewed

EVERY = 20
READ_ALL = """import sys; from orchestrator.ledger import Ledger
jobs = Ledger(sys.argv[1]).jobs
for _ in jobs.results(jobs.get(1)): pass"""


def add_reviews(ledger, records, results):
    """Each keeps the three likeliest headings."""
    rows, chosen = [], unreviewed.c.position % EVERY == 0
    for entry in ledger.database.rows(select(unreviewed).where(chosen)):
        result = results[place := entry.position % len(results)]
        review = Review(
            checked=Checked(by="Benchmark", at="2026-01-01T00:00Z"),
            subjects=result.subjects[:3],
            classes=result.classes,
            proposed=[subject.id for subject in result.subjects if subject.selected],
        )
        rows.append(
            {name: getattr(entry, name) for name in ("record_hash", "job", "position")}
            | {"reviewer": "Benchmark", "was_accepted": entry.accepted, "undone": False}
            | {"proposed": len(review.proposed), "confirmed": review.confirmed}
            | {"record": pack(records[place]), "review": pack(review)}
        )
    ledger.database.write(insert(reviews), rows)
    ledger.database.write(delete(unreviewed).where(chosen))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--size", type=int, default=1_000_000)
    bench = whole_bench(arguments := options.parse_args())
    path = bench.folder / f"reviewed-{arguments.size}.sqlite"
    url = f"sqlite:///{path.absolute()}"
    if not path.exists():
        shutil.copy(large_ledger(bench, arguments.size), path)
        add_reviews(Ledger(url), *records_and_results(bench))
    commands = {
        "`report`": [COMMAND, "report", "-o", bench.folder / "report.html"],
        "Reading every result": [sys.executable, "-c", READ_ALL, url],
    }
    table(
        ["", "seconds", "CPU seconds", "peak MB"],
        [
            [name, *bench.run(c, SCHLAGWERK_DATABASE_URL=url).values()]
            for name, c in commands.items()
        ],
    )
