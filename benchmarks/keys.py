"""Keys and waiting time at the desk, to bring `dev` records to their librarians' headings.

A simulated reviewer knows the headings, types their labels from the beginning, and takes the way
with the fewest keys. Chromium then presses those keys, and the stored reviews are checked.
Periods are counted apart. Classes and forms stay as proposed.
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from common import COMMAND, parser, read, table, write
from lxml import html
from playwright.sync_api import sync_playwright
from whole import whole_bench

from indexing.facets.times import is_time_heading, normalised
from indexing.model.store import ModelStore

PORT = 8732
GIVEN = ("id", "title", "abstract", "language", "type", "year", "authors", "publisher", "series")
READY = """position => document.querySelector("[name=position]")?.value !== position
    && document.readyState === "complete" """
ROWS = "all => all.map(box => [box.value, box.checked, box.previousElementSibling.textContent])"
COUNT_REPLIES = """window.waiting = 0; const ask = fetch;
    window.fetch = async (...asked) => {
        const counts = String(asked[0]).includes("q=");
        waiting += counts;
        const reply = await ask(...asked);
        await reply.clone().text();
        setTimeout(() => (waiting -= counts), 2);
        return reply;
    }"""


class Desk:
    """The desk, with a job of the records."""

    def __init__(self, stack, bench, source):
        folder, self.costs = stack.enter_context(tempfile.TemporaryDirectory()), Counter()
        variables = os.environ | {
            "SCHLAGWERK_HOME": str(bench.folder / "home"),
            "SCHLAGWERK_DATABASE_URL": f"sqlite:///{folder}/ledger.sqlite",
            "SCHLAGWERK_TARGET_PRECISION": "0.99",  # so that nearly all go to review
        }
        output = Path(folder, "out.jsonl")
        enrich = [COMMAND, "enrich", source, "--workers=0", "-o", output]
        subprocess.run(enrich, env=variables, check=True)
        self.waiting = [n for n, r in enumerate(read(output)) if r["decision"] == "review"]
        web = subprocess.Popen([COMMAND, "web", f"--port={PORT}"], env=variables)
        stack.callback(web.terminate)
        self.url = f"http://127.0.0.1:{PORT}"
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        while web.poll() is None and not self.client.cookies:
            with suppress(httpx.ConnectError):
                self.client.post("/login", data={"name": "Benchmark"})
            time.sleep(0.2)

    def open(self, browser):
        self.page = browser.new_context(bypass_csp=True).new_page()
        self.page.add_init_script(COUNT_REPLIES)
        self.page.goto(f"{self.url}/login")
        self.page.fill("[name=name]", "Benchmark")
        self.page.keyboard.press("Enter")
        self.page.wait_for_selector("#add")
        self.page.wait_for_load_state()

    def offers(self, typed, position):
        """Each offer's value, and its digit if it has one."""
        asked = {"q": typed, "job": 1, "position": position}
        reply = self.client.get("/review/find", params=asked)
        items = html.fromstring(reply.text).xpath("//li[@data-value]")
        is_form = "template//input[@name='form']"
        return [
            (None if li.xpath(is_form) else li.get("data-value"), li.get("data-digit"))
            for li in items
        ]

    def typing(self, value, label, position):
        """The fewest keys that add something by the type-ahead."""
        best = ["a", *value, "Enter"]
        for length in range(len(label) + 1):
            if length + 2 >= len(best):
                break
            offers = self.offers(label[:length], position)
            for place, (offered, digit) in enumerate(offers):
                arrows = min(["ArrowDown"] * place, ["ArrowUp"] * (len(offers) - place), key=len)
                keys = ["a", *label[:length]] if length else ["f"]
                keys += [digit] if digit else [*arrows, "Enter"]
                best = min(best, keys, key=len) if offered == value else best
        return best

    def plan(self, field, wanted, position):
        """The steps, each a list of keys, that leave just the wanted values of a field ticked."""
        rows = self.page.eval_on_selector_all(f"#headings [name={field}]", ROWS)
        digits, ticked = {v: key for v, _, key in rows if key}, {v for v, on, _ in rows if on}

        def reaching(value, label):
            return [digits[value]] if value in digits else self.typing(value, label, position)

        wrong = sorted(ticked - wanted.keys())
        unticking = [reaching(v, "") + ["Space"] * (v not in digits) for v in wrong]
        return unticking + [reaching(v, label) for v, label in wanted.items() if v not in ticked]

    def press(self, keys):
        """Presses one step's keys, and waits for each list of the type-ahead."""
        for place, key in enumerate(keys):
            started = time.perf_counter()
            (self.page.keyboard.type if len(key) == 1 else self.page.keyboard.press)(key)
            if place < len(keys) - 1 and len(key) == 1 and (place or key == "f"):
                self.page.wait_for_function("() => !window.waiting", polling=2)
                self.costs["type-ahead"] += time.perf_counter() - started

    def review(self, position, headings, periods):
        for field, wanted in (("subject", headings), ("period", periods)):
            for keys in self.plan(field, wanted, position):
                self.press(keys)
                self.costs[field] += len(keys)
        started = time.perf_counter()
        self.page.keyboard.press("Enter")
        self.page.wait_for_function(READY, arg=str(position), polling=2)
        self.costs.update({"subject": 1, "confirm": time.perf_counter() - started})
        review = self.client.get(
            "/api/reviews", params={"after": self.waiting.index(position)}
        ).json()[0]
        self.costs["right"] += {subject["id"] for subject in review["subjects"]} == headings.keys()
        stored = {period["label"] for period in review.get("periods", [])}
        self.costs["right periods"] += stored == periods.keys()


def indexing_of(record, vocabulary):
    """What is typed for each of its headings and periods."""
    rows = [row for row in vocabulary.rows(record["subjects"]).tolist() if row >= 0]
    periods = filter(is_time_heading, map(normalised, record.get("periods", [])))
    return (
        {vocabulary.ids[row]: vocabulary.labels[row] for row in rows},
        {label: label.removeprefix("Geschichte ") for label in periods},
    )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--start", type=int, default=0)
    options.add_argument("--records", type=int, default=100)
    bench = whole_bench(arguments := options.parse_args())
    dev = read(bench.dev, arguments.start, arguments.start + arguments.records)
    given = [{key: record.get(key) for key in GIVEN} for record in dev]
    store = ModelStore(bench.folder / "home/models")
    vocabulary = store.open(store.current()).vocabulary
    with ExitStack() as stack:
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        desk = Desk(stack, bench, write(bench.folder / "keys.jsonl", given))
        desk.open(browser)
        for position in desk.waiting:
            desk.review(position, *indexing_of(dev[position], vocabulary))
    names = {
        "subject": "Keys for headings, with Enter",
        "right": "Records with the right headings",
        "period": "Keys for periods",
        "right periods": "Records with the right periods",
        "type-ahead": "Seconds waited for the type-ahead",
        "confirm": "Seconds waited for the next record",
    }
    table(
        ["", f"{len(desk.waiting)} records"],
        [[text, desk.costs[name]] for name, text in names.items()],
    )
