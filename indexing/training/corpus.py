"""The training records: which are usable, how a model keeps them, and their matrices."""

import gzip
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from indexing.analysis.arrays import Array, ItemSets, Matrix, Ragged
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.terms import AFFIX, TermIndex, count_terms, strongest
from indexing.analysis.text import MAX_ABSTRACT, MAX_TITLE, Text, Texts, key
from indexing.analysis.works import described_texts, fingerprints
from indexing.core.errors import ModelError
from indexing.core.left_out import LeftOut
from indexing.core.notations import AMBIGUOUS, normalise, shortened, with_main_class
from indexing.core.records import SCHEMES, Description, Record, Scheme, without_original
from indexing.model.store import RECORDS_FILE
from indexing.searches.catalogue import NEIGHBOURS, Neighbours
from indexing.searches.lexical import match_all
from indexing.training.names import MentionReader, Mentions
from indexing.training.parallel import Parallel
from indexing.vocabulary.headings import Ids, Vocabulary, searched_by_words

_LEARNED_FROM = {"id", "title", "abstract", "subjects", "classes", "periods", "forms", "chains"}
_LEARNED_FROM |= {"keywords", *Description.model_fields}

_NO_NOTATION = "Left out {count} value{s} under SCHEME that cannot be its notation{s}: {names}."
_AMBIGUOUS = (
    "Left out {count} value{s} under SCHEME that may be one number or two: {names}. Write a point "
    "within a number, and a semicolon between two."
)

GRAPH_TERMS = 30
NAMES_PER_PHRASE = 10
MOST_VARIANTS = 8
SMALL = 2000
FEWEST_CLASSIFIED = 100


@dataclass
class Examples:
    """The records that training can use, and counts of those that it cannot."""

    records: list[Record] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    without_text: int = 0
    without_headings: int = 0
    """Records that have no classes, forms or periods either."""
    repeated: int = 0
    unknown: Counter[str] = field(default_factory=Counter)
    """Headings that the vocabulary lacks."""
    wrong_classes: LeftOut = field(default_factory=LeftOut)


def collect(
    records: Iterable[Record], vocabulary: Vocabulary, for_classes: bool = False
) -> Examples:
    """Pick the usable records, each with only the headings that the vocabulary has.

    One without headings is kept if it has classes or periods, or says what its forms are. It
    teaches those alone: that nobody gave it a heading does not mean that none fits. Unless the
    training is `for_classes`, it is an error if the vocabulary has none of the headings.
    """
    examples, seen = Examples(), set()
    for record in records:
        if record.error:
            examples.unreadable.append(record.error)
            continue
        subjects = vocabulary.current(record.subjects)
        rows = vocabulary.ids.rows(subjects)
        known = [subject for subject, row in zip(subjects, rows, strict=True) if row >= 0]
        examples.unknown.update(subject for subject in subjects if subject not in known)
        _note_wrong_classes(record, examples.wrong_classes)
        taught = sorted(known) or _other_indexing(record)
        identity = key(f"{fingerprints(record)[0]} {taught}")
        if not any(map(str.isalnum, record.title + record.abstract[:MAX_ABSTRACT])):
            examples.without_text += 1
        elif not taught:
            examples.without_headings += 1
        elif identity in seen:  # a duplicate among the held-out records would inflate precision
            examples.repeated += 1
        else:
            seen.add(identity)
            examples.records.append(without_original(record).model_copy(update={"subjects": known}))
    _require_variety(examples, for_classes)
    return examples


def with_headings(records: Iterable[Record]) -> list[Record]:
    """The records that headings are learned from, and measured on."""
    return [record for record in records if record.subjects]


def _other_indexing(record: Record) -> list[str]:
    """What a record teaches besides headings."""
    classes = [
        f"{scheme} {notation}"
        for scheme, given in record.classes.items()
        for written in given
        for notation in normalise(scheme, written)
    ]
    forms = [] if record.forms is None else record.forms or ["no form"]
    return sorted([*classes, *forms, *record.periods])


def _note_wrong_classes(record: Record, left_out: LeftOut) -> None:
    for scheme, given in record.classes.items():
        for written in (text for text in given if not normalise(scheme, text)):
            cause = _AMBIGUOUS if AMBIGUOUS.search(written) else _NO_NOTATION
            left_out.add(cause.replace("SCHEME", scheme.upper()), f"{written} in {record.id}")


def _require_variety(examples: Examples, for_classes: bool) -> None:
    if for_classes and not with_headings(examples.records):
        return  # the caller knows better what its schemes lack
    if examples.unknown and not with_headings(examples.records):
        some = ", ".join(f"'{name[:MAX_TITLE]}'" for name, _ in examples.unknown.most_common(3))
        raise ModelError(
            f"None of the records' headings is in the loaded vocabulary, such as {some}. Give "
            "headings by their ids, and load the vocabulary that they come from. If that is not "
            "the GND, set `thesaurus` to the code that MARC and PICA records have for it in $2."
        )
    if not any(r.subjects or r.classes or r.forms or r.periods for r in examples.records):
        raise ModelError(
            "No record has both text and headings. Give each a 'title', and the ids of its "
            "headings in 'subjects'."
        )
    if len({frozenset(r.subjects or _other_indexing(r)) for r in examples.records}) == 1:
        raise ModelError(
            f"The training data is one-sided: all usable records ({len(examples.records):,}) have "
            "the same headings, so nothing can be told apart. Add records on other subjects."
        )


def write_fingerprints(records: Iterable[Record], folder: ArrayFolder) -> None:
    """Note which records were learned from, so that nothing is measured on them."""
    prints = [key for record in records for key in fingerprints(record)]
    folder["fingerprints"] = np.unique(np.array(prints, np.uint64))


def write_examples(records: Iterable[Record], folder: ArrayFolder) -> None:
    """Store the records with the model, so that it can be trained again with the reviews."""
    folder.path.mkdir(parents=True)
    with gzip.GzipFile(folder.path / RECORDS_FILE, "wb", 1, mtime=0) as file:
        for record in records:
            file.write(record.model_dump_json(include=_LEARNED_FROM).encode() + b"\n")


def read_examples(folder: ArrayFolder) -> list[Record]:
    with gzip.open(folder.path / RECORDS_FILE) as file:
        return list(map(Record.model_validate_json, file))


@dataclass(frozen=True)
class Corpus:
    """The training records that have headings, as matrices with a row for each."""

    records: list[Record]
    terms: TermIndex
    texts: Matrix
    titles: Matrix
    names: Matrix
    """A row for each heading, unlike the rest."""
    ranked: Array
    """For each heading, whether it is searched by its words."""
    is_topic: Array
    mentions: list[Mentions]
    """Empty if the records have no names."""
    headings: Matrix
    classes: dict[Scheme, tuple[Ids, Matrix]]
    named_in_title: Matrix
    """The headings whose name stands in the title."""
    named_in_abstract: Matrix
    similar: Matrix
    """The squared cosine with each of a record's nearest others."""

    def __len__(self) -> int:
        return len(self.records)

    def only(self, rows: Array) -> "Corpus":
        """The corpus of some records. It knows nothing of names that only the others have."""
        ranked = self.ranked & (self.is_topic | (self.headings[rows].sum(axis=0) > 0))
        kept = sparse.diags_array(ranked.astype(np.float32))
        matrices = ("texts", "titles", "headings")
        return replace(
            self,
            ranked=ranked,
            names=Matrix(kept @ self.names).sorted_indices(),
            named_in_title=Matrix(self.named_in_title[rows] @ kept),
            named_in_abstract=Matrix(self.named_in_abstract[rows] @ kept),
            mentions=[self.mentions[row] for row in rows] if self.mentions else [],
            records=[self.records[row] for row in rows],
            classes={scheme: (ids, given[rows]) for scheme, (ids, given) in self.classes.items()},
            similar=self.similar[rows][:, rows],
            **{name: getattr(self, name)[rows] for name in matrices},
        )


def indicator_matrix(rows: Sequence[Iterable[int]], width: int) -> Matrix:
    """A matrix with a 1 in the given columns of each row."""
    ragged = Ragged.of([sorted(set(row)) for row in rows], np.int32)
    return ragged.matrix(np.ones(len(ragged.values), np.float32), width)


def _name_texts(vocabulary: Vocabulary, ranked: Array) -> Iterator[Texts]:
    """Each ranked heading as a text, with its label for a title."""
    rows = np.flatnonzero(ranked)
    for chunk in np.array_split(rows, len(rows) // 20_000 + 1):
        names = map(vocabulary.names.of, chunk.tolist())
        yield Texts.of([Text.of(n[0], " . ".join(n[1:][-MOST_VARIANTS:])) for n in names])


def name_matrix(vocabulary: Vocabulary, ranked: Array, terms: TermIndex) -> Matrix:
    """The term vector of each heading's names. It is empty for kinds that are not ranked."""
    filled = sparse.vstack(list(map(terms.matrix, _name_texts(vocabulary, ranked))), format="csr")
    starts = filled.indptr[np.r_[0, ranked.cumsum()]]
    return Matrix((filled.data, filled.indices, starts), shape=(len(vocabulary), filled.shape[1]))


def without_affixes(matrix: Matrix, terms: TermIndex) -> Matrix:
    """Unit vectors of whole words alone, which find better neighbours, and faster."""
    whole = matrix[:, np.flatnonzero(terms.kinds < AFFIX)]
    lengths = np.sqrt(whole.multiply(whole).sum(axis=1))
    whole.data /= lengths.repeat(np.diff(whole.indptr))
    return whole


def texts_and_descriptions(records: Sequence[Record]) -> tuple[list[Text], list[Description]]:
    return [Text.of(r.title, r.abstract) for r in records], list(map(Description.of, records))


def build_corpus(records: list[Record], vocabulary: Vocabulary, parallel: Parallel) -> Corpus:
    def read(rows: range) -> tuple[list[Text], list[Description]]:
        return texts_and_descriptions(records[rows.start : rows.stop])

    counted = parallel.chunks(
        "Counting words", lambda rows: count_terms(described_texts(*read(rows))), len(records)
    )
    headings = indicator_matrix([vocabulary.ids.rows(r.subjects) for r in records], len(vocabulary))
    ranked = searched_by_words(vocabulary, headings.sum(axis=0))
    names = _name_texts(vocabulary, ranked)
    terms = TermIndex.fit(counted, 2 if len(records) > SMALL else 1, names)

    has_names, given = (ranked & ~vocabulary.is_topic).any(), Ragged.of_matrix(headings)
    reader = MentionReader(vocabulary, headings.sum(axis=0))

    def describe(rows: range) -> tuple[Any, ...]:
        chunk = described_texts(*(texts := read(rows)))
        return (
            reader.read(*texts, [given[row] for row in rows]) if has_names else [],
            terms.matrix(chunk),
            terms.matrix(chunk.titles()),
            *_named(chunk, vocabulary, ranked),
        )

    mentions, *parts = zip(*parallel.chunks("Reading words", describe, len(records)), strict=True)
    whole, titles, in_title, in_abstract = (sparse.vstack(part, format="csr") for part in parts)
    return Corpus(
        records=records,
        terms=terms,
        texts=whole,
        titles=titles,
        names=name_matrix(vocabulary, ranked, terms),
        ranked=ranked,
        is_topic=vocabulary.is_topic,
        mentions=[rows for chunk in mentions for rows in chunk],
        headings=headings,
        classes=dict(_built_in_classes(records)),
        named_in_title=in_title,
        named_in_abstract=in_abstract,
        similar=_similar(without_affixes(whole, terms), parallel),
    )


def _named(texts: Texts, vocabulary: Vocabulary, ranked: Array) -> tuple[Matrix, Matrix]:
    """The headings that each title names, and those that only the abstract does."""
    match = match_all(texts, vocabulary.names, np.full(len(texts), NAMES_PER_PHRASE), ranked)
    headings = vocabulary.names.heading[match["name"]]

    def named(kept: Array | slice) -> Matrix:
        found = ItemSets.of(match["text"][kept], headings[kept], len(texts))
        return found.rows.matrix(np.ones(len(found), np.float32), len(vocabulary))

    in_title = named(match["in_title"])
    return in_title, named(slice(None)) - in_title


def class_labels(record: Record, scheme: Scheme, depth: int | None = None) -> list[str]:
    """A record's valid notations in a scheme, and their main classes."""
    return [
        label
        for written in record.classes.get(scheme, [])
        for notation in normalise(scheme, written)
        for label in with_main_class(scheme, shortened(scheme, notation, depth))
    ]


def _built_in_classes(records: Sequence[Record]) -> Iterator[tuple[Scheme, tuple[Ids, Matrix]]]:
    for scheme in SCHEMES:
        given = [class_labels(record, scheme) for record in records]
        if is_enough(sum(map(bool, given)), len(records)):
            ids = Ids.of({label for labels in given for label in labels})
            rows = [ids.rows(labels) if labels else () for labels in given]
            yield scheme, (ids, indicator_matrix(rows, len(ids)))


def is_enough(classified: int, records: int) -> bool:
    """Whether enough records have classes. A few stray ones must not stand for a scheme."""
    return classified >= min(FEWEST_CLASSIFIED, records / 2)


def _similar(texts: Matrix, parallel: Parallel) -> Matrix:
    postings, size = Matrix(texts.T), texts.shape[0]

    def neighbours(rows: range) -> Matrix:
        vectors = strongest(texts[rows.start : rows.stop], GRAPH_TERMS)
        records, cosines = Neighbours.nearest(vectors, postings, NEIGHBOURS + 1)
        return records.matrix(cosines**2, size)

    return sparse.vstack(
        list(parallel.chunks("Finding neighbours", neighbours, size)), format="csr"
    )
