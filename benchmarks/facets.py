"""The order of chains, their splitting, and forms, on `chains/records`."""

import random
import tempfile
from itertools import combinations
from pathlib import Path

from common import parser, read, table

from indexing.analysis.storage import ArrayFolder
from indexing.analysis.text import Text
from indexing.core.headings import TOPIC, Edition, Heading
from indexing.core.records import Description
from indexing.facets.chains import ChainBuilder
from indexing.facets.forms import FormFinder
from indexing.formats.reading import read_records
from indexing.training.facets import fit_chains, forms_of, write_forms
from indexing.training.parallel import Parallel
from indexing.vocabulary.headings import Vocabulary, write_vocabulary

LEARNED_FROM = 1500


def print_chains_and_forms(shared):
    """Learn from the first 1,500 records, and print the figures of the others."""
    records = list(read_records([shared / "data/chains/records.jsonl.gz"]))
    members = [member for record in records for chain in record.chains for member in chain]
    used = {member.id for member in members} | {member.label for member in members}
    edition = Edition()
    for entry in read(shared / "data/gnd/all-kinds.jsonl.gz"):
        if entry["id"] in used or entry["label"] in used:
            edition.add(Heading(entry["id"], entry["label"], entity_type=entry["entity_type"]))
    for member in members:  # where the record does not say, the vocabulary tells a name's kind
        if (heading := edition.headings.get(member.id)) and heading.entity_type != TOPIC:
            member.kind = member.kind or heading.entity_type
    earlier, later = records[:LEARNED_FROM], records[LEARNED_FROM:]
    learned = ChainBuilder(fit_chains(earlier))
    print_order(later, learned)
    print_splitting(later, learned)
    with tempfile.TemporaryDirectory() as work:
        folder = ArrayFolder(Path(work))
        write_vocabulary(edition, folder / "vocabulary")
        vocabulary = Vocabulary(folder / "vocabulary")
        write_forms(earlier, vocabulary, folder / "forms", Parallel())
        print_forms(later, vocabulary, folder / "forms")


def shuffled(record):
    """The distinct members of a record's chains, in an order that tells nothing."""
    members = {m.id or m.label: m for chain in record.chains for m in chain}
    return [
        members[name] for name in random.Random(record.id).sample(sorted(members), len(members))
    ]


def print_order(records, learned):
    single = [r for r in records if len(r.chains) == 1 and len(r.chains[0]) > 1]
    builders = {"Kinds alone": ChainBuilder({}), "Rules": ChainBuilder(), "Learned": learned}
    rows = [
        [
            name,
            sum(builder.order(shuffled(r), r.title) == r.chains[0] for r in single) / len(single),
        ]
        for name, builder in builders.items()
    ]
    table([f"{len(single)} records with one chain of two or more", "The librarians' order"], rows)


def print_splitting(records, builder):
    def one_for_each(kind):
        def split(members, title):
            others = [member for member in members if member.kind != kind]
            return [[*others, member] for member in members if member.kind == kind] or [members]

        return split

    def groups(chains):
        return {frozenset(member.id or member.label for member in chain) for chain in chains}

    def pairs(chains):
        return {pair for group in groups(chains) for pair in combinations(sorted(group), 2)}

    splits = {"Always one chain": lambda members, title: [members], "As proposed": builder.chains}
    splits |= {f"One for each {kind}": one_for_each(kind) for kind in ("person", "place", TOPIC)}
    rows = []
    for name, split in splits.items():
        both = [(r.chains, split(shuffled(r), r.title)) for r in records]
        right = [groups(given) == groups(made) for given, made in both]
        several = [
            is_right for is_right, r in zip(right, records, strict=True) if len(r.chains) > 1
        ]
        *_, f1 = set_figures([(pairs(given), pairs(made)) for given, made in both])
        rows.append([name, sum(right) / len(right), sum(several) / len(several), f1])
    header = [
        f"{len(records)} records",
        "The librarians' chains",
        f"Of the {len(several)} with several",
    ]
    table([*header, "F1 of the pairs in a chain"], rows)


def print_forms(records, vocabulary, folder):
    given = [set(forms_of(record, vocabulary)) for record in records]
    texts = [Text.of(record.title, record.abstract) for record in records]
    by_rule, learned = (
        FormFinder(source, vocabulary).propose(texts, list(map(Description.of, records)))
        for source in (None, folder)
    )
    selected = [[form for form in forms if form.selected] for forms in learned]
    rows = []
    for name, found in (("By rule", by_rule), ("Learned", learned), ("Selected", selected)):
        ids = [{form.id for form in forms} for forms in found]
        figures = set_figures(list(zip(given, ids, strict=True)))
        with_form = set_figures([pair for pair in zip(given, ids, strict=True) if pair[0]])
        rows.append([name, sum(map(len, ids)), *figures[:2], with_form[0]])
    header = [f"{sum(map(len, given))} forms in chains", "Proposed", "Precision", "Recall"]
    table([*header, "Precision where a chain has a form"], rows)


def set_figures(pairs):
    """Precision, recall and F1 over all pairs of a given and a proposed set."""
    hits = sum(len(given & proposed) for given, proposed in pairs)
    given, proposed = (sum(map(len, sets)) for sets in zip(*pairs, strict=True))
    return hits / proposed if proposed else None, hits / given, 2 * hits / (given + proposed)


if __name__ == "__main__":
    print_chains_and_forms(parser(__doc__).parse_args().shared)
