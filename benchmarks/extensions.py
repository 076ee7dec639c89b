"""What a domain agent, voting, the agents' questions and the memory gain on dev.

It uses a copy of the model of whole.py. With --llm it measures a language model's vote instead,
on a small sample, with the server and model in OLLAMA_HOST and SCHLAGWERK_LLM_MODEL.
"""

import os
import runpy
from statistics import fmean, stdev

from common import REPORTED, Bench, parser, read, table, write
from whole import whole_records

from indexing.analysis.works import work_key
from indexing.core.reviews import Choice
from indexing.formats.reading import read_records
from indexing.model.reviews import make_review
from indexing.model.store import ModelStore
from indexing.training.loading import open_model
from orchestrator.ledger import Ledger

LLM_RECORDS = 60
LAW = '[specialists.law]\nclasses = ["ddc 34"]\n'
FIGURES = ("ndcg@5", "selected_f1", "accepted_share", "accepted_precision")
CLASS_FIGURES = ("rvk_p@1", "bk_p@1", "ddc_p@1")


class Trial(Bench):
    def __init__(self, arguments):
        super().__init__(arguments, "extensions")
        self.home = self.copy_whole_model().folder / "home"
        self.train, self.dev = whole_records(self, "train"), whole_records(self, "dev")
        self._ndcg = runpy.run_path(str(self.shared / "tools/score.py"))["ndcg"]

    def settle(self, settings):
        (self.home / "schlagwerk.toml").write_text(settings)

    def index(self, name, gold, settings=""):
        self.settle(settings)
        return self.enrich(name, write(self.folder / f"{name}.in.jsonl", gold))[0]

    def compare(self, title, gold, runs, figures=FIGURES):
        """The first run is what the others are held against, record by record."""
        each = {name: self._ndcg_of(gold, output) for name, output in runs.items()}
        rows = []
        for name, output in runs.items():
            gains = [a - b for a, b in zip(each[name], next(iter(each.values())), strict=True)]
            gain = f"{fmean(gains):+.4f} ± {stdev(gains) / len(gains) ** 0.5:.4f}"
            scores = self.score(output, gold)
            rows.append([name, gain if any(gains) else None, *map(scores.get, figures)])
        table([f"{title}: {len(gold):,} records", "gain in nDCG@5", *figures], rows)

    def _ndcg_of(self, gold, output):
        ranked = {result["id"]: [s["id"] for s in result["subjects"]] for result in read(output)}
        return [self._ndcg(set(record["subjects"]), ranked[record["id"]], 5) for record in gold]


def questions(trial, gold, plain):
    names = ("keyword_asks_for_classes", "classification_asks_for_search")
    runs = {"plain": plain} | {name: trial.index(name, gold, f"{name} = true") for name in names}
    trial.compare("All", gold, runs, ("ndcg@5", "selected_f1", *CLASS_FIGURES))


def law(trial, gold, plain):
    """No other record's result changes, so only those that are routed to it are run again."""
    trial.settle(LAW)
    trial.step("train-law", "train", "--no-semantic", "--specialist", "law", trial.train)
    routed = [
        record
        for record, result in zip(gold, read(plain), strict=True)
        if any(entry["notation"].startswith("34") for entry in result["classes"].get("ddc", [])[:1])
    ]
    runs = {
        "plain": plain,
        "takes over": trial.index("law-alone", routed, LAW),
        "votes": trial.index("law-votes", routed, f"{LAW}votes = true"),
        "votes, max_disagreement 0.2": trial.index(
            "law-strict", routed, f"max_disagreement = 0.2\n{LAW}votes = true"
        ),
    }
    trial.compare("Law", routed, runs)


def memory(trial, gold, plain):
    """The rest of dev counts as reviewed, with its librarians' own headings."""
    records = list(read_records([trial.dev], None))
    works = set(map(work_key, records[:REPORTED])) & set(map(work_key, records[REPORTED:])) - {None}
    model, ledger = open_model(ModelStore(trial.home / "models")), trial.folder / "reviewed.sqlite"
    if not ledger.exists():
        known = model.vocabulary.rows
        Ledger(f"sqlite:///{ledger}").reviews.add_external(
            (record, make_review(Choice(subjects=subjects), "Simulation", None, model))
            for record in records[REPORTED:]
            if work_key(record) in works
            for subjects in [[subject for subject in record.subjects if known([subject])[0] >= 0]]
        )
    namesakes = [
        entry for entry, record in zip(gold, records, strict=False) if work_key(record) in works
    ]
    output = trial.index("memory", namesakes, f'database_url = "sqlite:///{ledger.absolute()}"')
    recalled = [
        entry
        for entry, result in zip(namesakes, read(output), strict=True)
        if any("has reviewed this work" in note for note in result["reflection_notes"])
    ]
    print(f"{len(namesakes)} records share their title with a reviewed one.\n")
    trial.compare("Same work", recalled, {"plain": plain, "use_reviews": output})


def language_model(trial, gold, plain):
    sample, asking = gold[:LLM_RECORDS], 'llm = "always"\n'
    voting = f'{asking}llm_voters = ["{os.environ["SCHLAGWERK_LLM_MODEL"]}"]'
    runs = {
        "plain": plain,
        "consulted": trial.index("llm-consulted", sample, asking),
        "consulted, and votes": trial.index("llm-votes", sample, voting),
    }
    trial.compare("Language model", sample, runs)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--llm", action="store_true")
    trial = Trial(arguments := options.parse_args())
    gold = read(trial.dev, stop=REPORTED)
    plain = trial.index("plain", gold)
    for measure in [language_model] if arguments.llm else [questions, memory, law]:
        measure(trial, gold, plain)
