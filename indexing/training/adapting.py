"""Fits a training to another edition of the vocabulary, without the training records.

Files say by their names how they are ordered by heading: `of_headings.*` has a row for each,
`from_headings` too, `to_headings` a column, and `between_headings` both.
"""

import json
import shutil
from pathlib import Path

import numpy as np

from indexing.analysis.arrays import Array, Matrix
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.terms import TermIndex
from indexing.training.corpus import name_matrix
from indexing.training.embedding import write_heading_vectors
from indexing.training.parallel import Parallel
from indexing.training.semantic import encode_labels, write_label_vectors
from indexing.training.tables import write_labels
from indexing.vocabulary.headings import Ids, Vocabulary, ranked_kinds, searched_by_words


def is_trained_for(training: ArrayFolder, vocabulary_part: str) -> bool:
    return bool(json.loads(training.text("about.json"))["vocabulary"] == vocabulary_part)


def records_in(training: ArrayFolder) -> int:
    """How many records a training or a library has learned from."""
    return int(json.loads(training.text("about.json"))["records"])


def adapt(parts: dict[str, ArrayFolder], target: ArrayFolder) -> None:
    """Write the training of `parts` to `target`, reordered for their vocabulary."""
    reorder(parts["training"], vocabulary := Vocabulary(parts["vocabulary"]), target)
    by_words = searched_by_words if (target / "names").exists() else ranked_kinds
    ranked = by_words(vocabulary, frequency := (target / "usage")["of_headings.frequency"])
    terms = TermIndex.load(target / "terms")
    names = name_matrix(vocabulary, ranked, terms)
    write_heading_vectors(names, ranked, target / "embedding")
    if (target / "labels").exists():
        write_labels(names, frequency, target / "labels")
    if "encoder" in parts:
        labels = encode_labels(vocabulary, ranked, parts["encoder"], Parallel())
        write_label_vectors(labels, ranked, target / "semantic")


def reorder(training: ArrayFolder, vocabulary: Vocabulary, target: ArrayFolder) -> None:
    """Copy a training or a library, with its tables in the order of this vocabulary."""
    rows, merge = _successions(training, vocabulary)
    kept = np.flatnonzero(rows >= 0)
    move = Matrix((np.ones(len(kept), np.float32), (kept, rows[kept])), shape=merge.shape)

    shutil.copytree(training.path, target.path, copy_function=_link)
    for path in sorted(training.path.rglob("*_headings*.npy")):
        source = ArrayFolder(path.parent)
        folder = ArrayFolder(target.path / path.parent.relative_to(training.path))
        name = path.stem.removesuffix(".shape")
        if name.startswith("of_headings."):
            values = np.zeros((len(rows), *source[name].shape[1:]), source[name].dtype)
            values[kept] = source[name][rows[kept]]
            folder[name] = values
        elif path.stem.endswith(".shape"):
            matrix = source.matrix(name)
            if path.parent.name == "catalogue":  # a record keeps a heading that was merged
                folder.put_matrix(name, (matrix @ merge.T).minimum(1))
                continue
            matrix = matrix if name == "to_headings" else move @ matrix
            folder.put_matrix(name, matrix if name == "from_headings" else matrix @ move.T)
    target["heading_ids"] = vocabulary.ids.array


def _successions(training: ArrayFolder, vocabulary: Vocabulary) -> tuple[Array, Matrix]:
    """For each heading the old row that it takes after, and a matrix of all that it stands for.

    Of merged headings, the one that was given most often passes on what was learned.
    """
    old = Ids(training["heading_ids"])
    successors = vocabulary.rows([old[row] for row in range(len(old))])
    order = np.argsort((training / "usage")["of_headings.frequency"], kind="stable")
    order = order[successors[order] >= 0]
    rows = np.full(len(vocabulary), -1)
    rows[successors[order]] = order
    cells = np.ones(len(order), np.float32), (successors[order], order)
    return rows, Matrix(cells, shape=(len(vocabulary), len(old)))


def _link(source: str, target: str) -> None:
    try:
        Path(target).hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
