"""Learns periods, forms and the order of chains, each where the training records have them."""

import json
import random
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from indexing.analysis.arrays import Array, ItemSets, Matrix, Ragged
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.text import Text
from indexing.core.content_types import FICTION, form_id
from indexing.core.records import ChainMember, Description, Record
from indexing.core.reviews import ReviewedRecord
from indexing.facets.chains import RULES, features, rank
from indexing.facets.fiction import stated_fiction, without_statement
from indexing.facets.forms import LABELS, Cues, form_signals
from indexing.facets.periods import ANY, Candidate, GivenPeriods, describe, feature_table
from indexing.facets.times import normalised
from indexing.facets.words import terms_of, vectors_of, wording_of
from indexing.ranking.forest import FEWEST_OF_EACH, Forest, ForestSize
from indexing.searches.catalogue import Neighbours
from indexing.training.corpus import Corpus
from indexing.training.forests import Dataset, OneSided, fit_forest
from indexing.training.parallel import Parallel
from indexing.vocabulary.headings import Vocabulary

PRECISION, LEAST_THRESHOLD = 0.73, 0.35
"""What the selected periods and forms must keep on held-out records, and what each one needs."""
PERIODS = ForestSize(120, 12, 0.15)
FOLDS, SHORTENED, MOST_TERMS = 4, 5, 30_000
"""One record in `SHORTENED` is also learned by its title alone, as many records have no more."""
FEWEST_OF_A_PERIOD = 30
"""Records with one period, for it to have a classifier."""
FEWEST_WITH_FORMS, FEWEST_OF_A_FORM, MOST_FOR_FORMS = 40, 5, 20_000
OTHERS_FOR_A_NOVEL = 20
MOST_FOR_CHAINS, SMALLEST_WEIGHT = 50_000, 0.02
CHAIN_PENALTY, FORM_PENALTY = 4.0, 1.0


def write_facets(
    corpus: Corpus,
    others: Sequence[Record],
    vocabulary: Vocabulary,
    folder: ArrayFolder,
    parallel: Parallel,
) -> None:
    """Learn from the corpus, and from the `others`, which have no headings."""
    write_periods(corpus, list(filter(periods_of, others)), folder / "periods", parallel)
    write_forms([*corpus.records, *others], vocabulary, folder / "forms", parallel)
    write_chains(corpus.records, folder / "chains")


def selection_threshold(scores: Array, truth: Array) -> float:
    """The lowest score down to which the proposals keep `PRECISION`, or one that none reaches."""
    order = (-scores).argsort(kind="stable")
    precise = truth[order].cumsum() >= PRECISION * np.arange(1, len(order) + 1)
    return max(float(scores[order][precise].min(initial=2)), LEAST_THRESHOLD)


def _logistic(table: Matrix, truth: Array, prior: Array, penalty: Array | float) -> Array:
    """The weights of a logistic regression that the penalty draws towards `prior`."""

    def loss(weights: Array) -> tuple[float, Array]:
        logits, pull = table @ weights, penalty * (weights - prior)
        value = np.logaddexp(0, logits).sum() - logits[truth].sum() + pull @ (weights - prior) / 2
        return value, table.T @ (expit(logits) - truth) + pull

    return np.asarray(minimize(loss, prior, jac=True, method="L-BFGS-B").x)


def _write_classifiers(
    found: tuple[Array, Array], wanted: Array, rows: Array, folder: ArrayFolder, parallel: Parallel
) -> Array:
    """Write a classifier for each column of `wanted`, and return the cross-validated scores.

    `found` has the text and the key of each term. Texts with the same of `rows` are one record's,
    and stay in one fold.
    """
    (owners, terms), size = found, len(rows)
    keys, columns = np.unique(terms, return_inverse=True)
    frequency = np.bincount(ItemSets.of(owners, columns, size).items)
    kept = np.sort((-frequency).argsort(kind="stable")[: min((frequency > 1).sum(), MOST_TERMS)])
    folder["keys"], folder["rarities"] = keys[kept], np.log((size + 1) / frequency[kept])
    vectors = vectors_of(owners, terms, size, folder["keys"], folder["rarities"])
    fit = partial(_fit_classifier, vectors, rows % FOLDS)
    fitted = zip(*parallel.map("Learning from words", fit, list(wanted.T)), strict=True)
    folder["weights"], scores = (np.array(part, np.float32).T for part in fitted)
    return scores


def _fit_classifier(vectors: Matrix, folds: Array, wanted: Array) -> tuple[Array, Array]:
    """The mean of the folds' term weights, and each record's score by those fitted without it."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    weights, scores = np.zeros(vectors.shape[1]), np.zeros(len(wanted))
    for fold in range(FOLDS):
        if vectors.nnz and len(np.unique(wanted[folds != fold])) == 2:
            machine = LinearSVC(C=0.5, dual=True, tol=0.1, max_iter=30, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                machine.fit(vectors[folds != fold], wanted[folds != fold])
            scores[folds == fold] = vectors[folds == fold] @ machine.coef_[0]
            weights += machine.coef_[0] / FOLDS
    return weights, scores


def periods_of(record: Record) -> set[str]:
    in_chains = (m.label for chain in record.chains for m in chain if m.kind == "time")
    return {normalised(label) for label in (*record.periods, *in_chains)} - {""}


def write_periods(
    corpus: Corpus, others: Sequence[Record], folder: ArrayFolder, parallel: Parallel
) -> None:
    """Fit the forest and its threshold. With too few periods, the rules stay.

    Periods are rare, so it learns from all records, each with the others for its neighbours.
    """
    records = [*corpus.records, *others]
    given = list(map(periods_of, records))
    counts = Counter(label for labels in given for label in labels)
    if counts.total() < FEWEST_OF_EACH:
        return
    rows = {label: row for row, label in enumerate([ANY, *sorted(counts)])}
    dated = [sorted(rows[label] for label in (ANY, *labels)) if labels else [] for labels in given]
    folder.put_strings("labels", rows)
    folder.put_ragged("of_records", Ragged.of(dated, np.int32))
    examples = _period_examples(corpus, records, given, GivenPeriods(folder), parallel)
    if not examples:
        return
    owners, texts, descriptions, described = zip(*examples, strict=True)
    common = sorted(label for label, count in counts.items() if count >= FEWEST_OF_A_PERIOD)
    wanted = np.array([[bool(given[n]), *(label in given[n] for label in common)] for n in owners])
    terms = terms_of(texts, descriptions)
    scores = _write_classifiers(terms, wanted, np.array(owners), folder, parallel)
    places = np.arange(len(described)).repeat(list(map(len, described)))
    truth = [c.label in given[n] for n, found in zip(owners, described, strict=True) for c in found]
    candidates = ItemSets.of(places, np.arange(len(places)), len(described))
    dataset = Dataset((), candidates, feature_table(described, scores, common), np.array(truth))
    with suppress(OneSided):
        forest, threshold = _fit_periods(dataset, np.take(owners, places) % FOLDS, parallel)
        folder.put_text("periods.forest", forest.text)
        folder.put_text("about.json", json.dumps({"threshold": threshold, "common": common}))


def _period_examples(
    corpus: Corpus,
    records: Sequence[Record],
    given: list[set[str]],
    table: GivenPeriods,
    parallel: Parallel,
) -> list[tuple[int, Text, Description, list[Candidate]]]:
    """The records that have candidates, some a second time with less."""
    similar = Matrix(corpus.similar - sparse.diags_array(corpus.similar.diagonal()))
    votes = table.votes(Neighbours(Ragged.of_matrix(similar), np.sqrt(similar.data)))
    votes += [{}] * (len(records) - len(corpus))  # those without headings have no neighbours

    def examples(rows: range) -> list[tuple[int, Text, Description, list[Candidate]]]:
        found = []
        for row in rows:
            record, description = records[row], Description.of(records[row])
            if isinstance(record, ReviewedRecord) and not given[row]:
                continue
            title = Text.of(record.title)
            if describe(title, description, votes[row]):
                found += [
                    (row, *v, describe(*v, votes[row])) for v in _versions(record, title, row)
                ]
        return [example for example in found if example[-1]]

    return [
        example
        for part in parallel.chunks("Finding times", examples, len(records))
        for example in part
    ]


def _versions(record: Record, title: Text, row: int) -> list[tuple[Text, Description]]:
    """The whole record, and for some also what is left without abstract or description.

    A forest that has never seen a record without a year would take it for the year 0.
    """
    text, description = Text.of(record.title, record.abstract), Description.of(record)
    versions = [(text, description)]
    if row % SHORTENED == 0 and record.abstract:
        versions.append((title, description))
    if row % SHORTENED == 1 and description != Description():
        versions.append((title if row % 2 else text, Description()))
    return versions


def _fit_periods(dataset: Dataset, folds: Array, parallel: Parallel) -> tuple[Forest, float]:
    """The forest of all candidates, and the threshold by forests that have not seen a record."""

    def fit(left_out: int) -> Forest:
        return fit_forest([dataset.only(folds != left_out)], PERIODS)

    whole, *others = parallel.map("Learning periods", fit, range(-1, FOLDS))
    scores = np.empty(len(folds))
    for fold, forest in enumerate(others):
        scores[folds == fold] = forest.probabilities(dataset.table[folds == fold])
    firsts = dataset.candidates.best(scores, 1).values
    return whole, selection_threshold(scores[firsts], dataset.truth[firsts])


def forms_of(record: Record, vocabulary: Vocabulary) -> dict[str, str]:
    """The label for the id of each of a record's forms, which a chain may give by name alone."""
    members = [ChainMember(id=id_) for id_ in record.forms or []]
    members += [
        member
        for chain in record.chains
        for member in chain
        if member.kind == "form" or (not member.id and form_id(member.label))
    ]
    forms: dict[str, str] = {}
    for member in members:
        known = member.id or form_id(member.label)
        [id_] = vocabulary.current([known or member.label])
        if (row := vocabulary.rows([id_])[0]) >= 0:
            forms[id_] = vocabulary.labels[row]
        elif known:
            forms[id_] = LABELS.get(id_) or member.label or forms.get(id_, "")
    return forms


def write_forms(
    records: Sequence[Record], vocabulary: Vocabulary, folder: ArrayFolder, parallel: Parallel
) -> None:
    """Fit a classifier for each form, and turn its cross-validated scores into probabilities.

    Where the records have no forms, those that state that they are fiction teach its wording.
    """
    known = _with_known_forms(records)
    if not _write_forms(known, vocabulary, folder, parallel, is_measured=True):
        _write_forms(_by_stated_fiction(records), vocabulary, folder, parallel, is_measured=False)


def _write_forms(
    records: Sequence[Record],
    vocabulary: Vocabulary,
    folder: ArrayFolder,
    parallel: Parallel,
    is_measured: bool,
) -> bool:
    """Whether the records have enough forms to learn from."""
    given = [forms_of(record, vocabulary) for record in records]
    counts = Counter(form for forms in given for form in forms)
    ids = sorted(f for f, n in counts.items() if min(n, len(given) - n) >= FEWEST_OF_A_FORM)
    if sum(counts[form] for form in ids) < FEWEST_WITH_FORMS:
        return False
    shortened = [n for n, record in enumerate(records) if record.abstract and n % SHORTENED == 0]
    rows = np.array([*range(len(records)), *shortened])
    texts = [Text.of(r.title, r.abstract) for r in records]
    texts += [Text.of(records[n].title) for n in shortened]
    descriptions = [Description.of(records[n]) for n in rows]
    truth = np.array([[form in forms for form in ids] for forms in given])[rows]
    scores = _write_classifiers(wording_of(texts, descriptions), truth, rows, folder, parallel)
    cues = list(map(Cues.of, texts, descriptions))
    signals = form_signals(scores, texts, cues, {form: n for n, form in enumerate(ids)})
    folder["calibration"] = calibration = _calibrate(signals, truth)
    labels = {form: label for forms in given for form, label in forms.items() if label}
    about = {
        "forms": {form: labels.get(form, "") for form in ids},
        "threshold": selection_threshold(
            expit((signals * calibration).sum(2)).ravel(), truth.ravel()
        ),
        "knows_nature": any(found.nature for found in cues),
        "is_measured": is_measured,
    }
    folder.put_text("about.json", json.dumps(about))
    return True


def _by_stated_fiction(records: Sequence[Record]) -> list[Record]:
    """The records that state that they are fiction, with that form, and some others without."""
    novels: list[Record] = []
    others: list[Record] = []
    for record in records:
        (novels if stated_fiction(record, Text.of(record.title)) else others).append(record)
    chance = random.Random(0)
    novels = chance.sample(novels, min(len(novels), MOST_FOR_FORMS // 2))
    room = min(OTHERS_FOR_A_NOVEL * len(novels), MOST_FOR_FORMS - len(novels))
    others = chance.sample(others, min(len(others), room))
    return [
        without_statement(record).model_copy(update={"forms": forms, "chains": []})
        for group, forms in ((novels, [FICTION]), (others, []))
        for record in group
    ]


def _with_known_forms(records: Sequence[Record]) -> list[Record]:
    """A chain without a form says that there is none, if the library puts forms into chains."""
    in_chains = any(m.kind == "form" for r in records for chain in r.chains for m in chain)
    known = [
        record
        for record in records
        if record.forms is not None
        or (in_chains and record.chains and not isinstance(record, ReviewedRecord))
    ]
    return random.Random(0).sample(known, min(len(known), MOST_FOR_FORMS))


def _calibrate(signals: Array, truth: Array) -> Array:
    """Each form's weights for its signals: those common to all forms, and its own corrections."""
    records, forms, width = signals.shape
    common = Matrix(signals.reshape(-1, width))
    each = common.indices + width * (np.arange(records * forms) % forms).repeat(
        np.diff(common.indptr)
    )
    table = sparse.hstack(
        [common, Matrix((common.data, each, common.indptr), (records * forms, forms * width))],
        format="csr",
    )
    penalty = np.r_[np.full(width, 0.01), np.full(forms * width, FORM_PENALTY)]
    weights = _logistic(table, truth.ravel(), np.zeros(len(penalty)), penalty).reshape(-1, width)
    return np.asarray(weights[0] + weights[1:])


def write_chains(records: Sequence[Record], folder: ArrayFolder) -> None:
    if (weights := fit_chains(records)) is not RULES:
        folder.put_text("weights.json", json.dumps(weights))


def fit_chains(records: Sequence[Record]) -> dict[str, float]:
    """Correct the rules by the order of neighbouring members of one kind in the records' chains."""
    columns = {name: n for n, name in enumerate(RULES)}
    cells: list[tuple[float, int, int]] = []
    pairs = 0
    for record in [record for record in records if record.chains][-MOST_FOR_CHAINS:]:
        title, seen = record.title.lower(), set()
        for chain in record.chains:
            described = [(rank(m), m.id or m.label, features(m, title)) for m in chain]
            for (kind, first, before), (other, second, after) in pairwise(described):
                if kind == other and (first, second) not in seen:
                    seen.add((first, second))
                    cells += [
                        (sign * value, pairs, columns.setdefault(name, len(columns)))
                        for sign, found in ((-1, before), (1, after))
                        for name, value in found.items()
                    ]
                    pairs += 1
    if not pairs:
        return RULES
    values, *places = zip(*cells, strict=True)
    table = Matrix((values, tuple(places)), shape=(pairs, len(columns)))
    prior = np.array([RULES.get(name, 0) for name in columns])
    weights = _logistic(table, np.ones(pairs, bool), prior, CHAIN_PENALTY).round(3).tolist()
    return {n: w for n, w in zip(columns, weights, strict=True) if abs(w) >= SMALLEST_WEIGHT}
