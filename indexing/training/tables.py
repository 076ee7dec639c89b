"""Writes the lookup tables of the trained searches and classifiers."""

from collections import Counter

import numpy as np
from scipy import sparse

from indexing.analysis.arrays import Array, Matrix, Ragged, best
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.terms import AFFIX, Vector
from indexing.analysis.text import key
from indexing.analysis.works import description_keys
from indexing.core.notations import top_level, with_main_class
from indexing.core.records import Description, Scheme
from indexing.searches.existing import KINDS, PRIOR_RECORDS, existing_terms
from indexing.training.corpus import Corpus, indicator_matrix, without_affixes
from indexing.training.names import write_names
from indexing.vocabulary.headings import Ids, Vocabulary
from indexing.vocabulary.schemes import Concordance

MIN_TERM_SHARE = 0.2
"""A term below this share of its record's strongest is left out. On TIB-SID none is missed."""
LEAST_TITLE_SHARE = 0.02
HEADINGS_OF_TERM = 50


def write_tables(
    corpus: Corpus, vocabulary: Vocabulary, hints: dict[Scheme, Matrix], folder: ArrayFolder
) -> None:
    folder["heading_ids"] = vocabulary.ids.array
    corpus.terms.save(folder / "terms")
    _write_catalogue(corpus, folder / "catalogue")
    _write_usage(corpus, folder / "usage")
    _write_description(corpus, folder / "description")
    if corpus.mentions:
        write_names(corpus.mentions, folder / "names")
    for scheme, (notations, given) in corpus.classes.items():
        classes = folder / f"classes.{scheme}"
        parents = notations.rows([top_level(scheme, notations[n]) for n in range(len(notations))])
        classes["notations"], classes["parents"] = notations.array, parents
        classes["depth"] = (parents != np.arange(len(parents))).astype(np.uint8)
        classes["frequency"] = given.sum(axis=0)
        classes.put_matrix("of_records", given)
        classified = corpus.headings.T @ (np.diff(given.indptr) > 0).astype(np.float32)
        shares = sparse.diags_array(1 / (classified + 1)) @ (
            corpus.headings.T @ given + hints[scheme]
        )
        classes.put_matrix("from_headings", _pruned(Matrix(shares), 0.01))


def _write_catalogue(corpus: Corpus, folder: ArrayFolder) -> None:
    corpus.terms.only(corpus.terms.kinds < AFFIX).save(folder / "terms")
    texts = without_affixes(corpus.texts, corpus.terms)
    floors = MIN_TERM_SHARE * texts.max(axis=1).toarray().ravel()
    folder.put_matrix("postings", _pruned(texts, floors.repeat(np.diff(texts.indptr))).T)
    folder.put_matrix("title_postings", without_affixes(corpus.titles, corpus.terms).T)
    folder.put_matrix("to_headings", corpus.headings)
    folder.put_strings("ids", (record.id for record in corpus.records))


def _write_usage(corpus: Corpus, folder: ArrayFolder) -> None:
    given = corpus.headings
    folder["of_headings.frequency"] = given.sum(axis=0)
    has_name = (given @ (~corpus.is_topic).astype(np.float32) > 0).astype(np.float32)
    folder["of_headings.with_names"] = (has_name @ given + has_name.mean()) / (
        given.sum(axis=0) + 1
    )
    named = (corpus.named_in_title, corpus.named_in_abstract)
    counts = [matrix.sum(axis=0) for found in named for matrix in (found, found.multiply(given))]
    folder["of_headings.matches"] = np.array(counts, np.float32).T
    together = Matrix(given.T @ given)
    folder.put_matrix(
        "between_headings", _pruned(together - sparse.diags_array(together.diagonal()), 1)
    )


def _write_description(corpus: Corpus, folder: ArrayFolder) -> None:
    """Count the records and headings of each author, series and so on."""
    described = (description_keys(Description.of(record)) for record in corpus.records)
    keys = Ragged.of([{key for keys in fields for key in keys} for fields in described], np.uint64)
    folder["keys"], rows = np.unique(keys.values, return_inverse=True)
    cells = np.ones(len(rows), np.float32), (rows, keys.owners)
    records = Matrix(cells, shape=(len(folder["keys"]), len(corpus)))
    folder["records"], folder["total"] = records.sum(axis=1), np.array([len(corpus)])
    folder.put_matrix("to_headings", records @ corpus.headings)
    for scheme, (_, given) in corpus.classes.items():
        folder.put_matrix(scheme, records @ given)


def write_labels(names: Matrix, frequency: Array, folder: ArrayFolder) -> None:
    """Write the term vectors of the headings' names, and postings for those that no record has."""
    folder.put_matrix("names", names)
    folder["unseen"] = unseen = np.flatnonzero((np.diff(names.indptr) > 0) & (frequency == 0))
    folder.put_matrix("postings", names[unseen].T)


def write_title_shares(corpus: Corpus, folder: ArrayFolder) -> None:
    """For each term, the share of the titles with it that have a heading."""
    titles = Matrix((corpus.titles > 0).T, dtype=np.float32)
    shares = Matrix(titles @ corpus.headings)
    shares.data /= np.diff(titles.indptr).repeat(np.diff(shares.indptr)) + PRIOR_RECORDS
    folder.put_matrix("to_headings", _pruned(shares, LEAST_TITLE_SHARE))


def write_existing(corpus: Corpus, folder: ArrayFolder) -> None:
    """Count the records and the commonest headings of each keyword and class, if there are any."""
    of_records = list(map(existing_terms, corpus.records))
    if not (terms := sorted({term for terms in of_records for term in terms}, key=key)):
        return
    rows = {term: row for row, term in enumerate(terms)}
    records = Matrix(indicator_matrix([map(rows.__getitem__, t) for t in of_records], len(rows)).T)
    folder["keys"], folder["records"] = np.array(list(map(key, terms)), np.uint64), records.sum(1)
    folder["kinds"] = np.array([KINDS.index(term.partition(":")[0]) for term in terms], np.uint8)
    folder.put_strings("terms", terms)
    given = Matrix(records @ corpus.headings).sorted_indices()
    commonest = [best(vector.weights, HEADINGS_OF_TERM) for vector in Vector.rows(given)]
    kept = Ragged.joined(commonest)
    places = given.indptr[kept.owners] + kept.values
    parts = given.data[places], given.indices[places], kept.starts
    folder.put_matrix("to_headings", Matrix(parts, shape=given.shape))


def _pruned(matrix: Matrix, least: Array | float) -> Matrix:
    matrix.data[matrix.data < least] = 0
    matrix.eliminate_zeros()
    return matrix


def class_hints(
    scheme: Scheme,
    notations: Ids,
    vocabulary: Vocabulary,
    ranked: Array,
    parts: dict[str, ArrayFolder],
) -> Matrix:
    """For each heading, the classes that its DDC numbers and the concordances suggest."""
    from_gnd, from_ddc = (
        Concordance(source, folder)
        if (folder := parts.get(f"concordance.{source}.{scheme}"))
        else None
        for source in ("gnd", "ddc")
    )
    columns = {notations[row]: row for row in range(len(notations))}
    rows = []
    nothing = Vector(np.zeros(0, np.int32), np.zeros(0, np.float32))
    for heading in range(len(vocabulary)):
        if not ranked[heading]:
            rows.append(nothing)
            continue
        numbers = vocabulary.ddc[heading].split()
        targets = [(number, 1.0) for number in numbers if scheme == "ddc"]
        targets += from_gnd.targets(vocabulary.ids[heading]) if from_gnd else []
        if from_ddc:
            targets += [target for number in numbers for target in from_ddc.targets(number)]
        total = max(sum(weight for _, weight in targets), 1)
        shares: Counter[int] = Counter()
        for target, weight in targets:
            for label in with_main_class(scheme, target):
                if label in columns:
                    shares[columns[label]] += weight / total  # type: ignore[assignment]
        rows.append(
            Vector(np.array(list(shares), np.int32), np.array(list(shares.values()), np.float32))
        )
    return Vector.stack(rows, len(notations))
