"""Speed and peak memory of reading MARCXML, for two sizes of file."""

import itertools
import re
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from common import parser, table

from indexing.formats.reading import read_records


def measure(path):
    started = time.monotonic()
    count = sum(not record.error for record in read_records([path]))
    seconds = time.monotonic() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return count, path.stat().st_size // 10**6, round(count / seconds), peak


if __name__ == "__main__":
    arguments, rows = parser(__doc__).parse_args(), []
    sample = (arguments.shared / "samples/records/marcxml/dnb_collection.xml").read_bytes()
    records = re.findall(rb"(?s)<record\b.*?</record>", sample)
    path = arguments.work / "reading.xml"
    path.parent.mkdir(parents=True, exist_ok=True)
    for size in (10_000, 100_000):
        with path.open("wb") as file:
            file.write(b'<collection xmlns="http://www.loc.gov/MARC21/slim">')
            file.writelines(itertools.islice(itertools.cycle(records), size))
            file.write(b"</collection>")
        with ProcessPoolExecutor(1) as pool:
            rows.append(pool.submit(measure, path).result())
    path.unlink()
    table(["records", "MB", "a second", "peak MB"], rows)
