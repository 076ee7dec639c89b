"""Fits a training to another edition of the vocabulary, without the training records.

Files say by their names how they are ordered by heading: `of_headings.*` has a row for each,
`from_headings` too, `to_headings` a column, and `between_headings` both.
"""

import json
import shutil
from pathlib import Path

import numpy as np

from indexing.arrays import Matrix, Shelf
from indexing.searches.terms import TermIndex
from indexing.training.corpus import name_texts
from indexing.training.embedding import place_headings
from indexing.training.semantic import encode_labels, place_labels
from indexing.training.work import Work
from indexing.vocabulary.headings import Ids, Vocabulary


def is_fitted(training: Shelf, vocabulary_part: str) -> bool:
    return bool(json.loads(training.text("about.json"))["vocabulary"] == vocabulary_part)


def adapt(parts: dict[str, Shelf], target: Shelf) -> None:
    training, vocabulary = parts["training"], Vocabulary(parts["vocabulary"])
    old = Ids(training["heading_ids"])
    rows = old.rows([vocabulary.ids[row] for row in range(len(vocabulary))])
    kept = np.flatnonzero(rows >= 0)
    ones = np.ones(len(kept), np.float32)
    move = Matrix((ones, (kept, rows[kept])), shape=(len(vocabulary), len(old)))

    shutil.copytree(training.folder, target.folder, copy_function=_link)
    for path in sorted(training.folder.rglob("*_headings*.npy")):
        source = Shelf(path.parent)
        shelf = Shelf(target.folder / path.parent.relative_to(training.folder))
        name = path.stem.removesuffix(".shape")
        if name.startswith("of_headings."):
            values = source[name][rows]
            values[rows < 0] = 0
            shelf[name] = values
        elif path.stem.endswith(".shape"):
            matrix = source.matrix(name)
            matrix = matrix if name == "to_headings" else move @ matrix
            shelf.put_matrix(name, matrix if name == "from_headings" else matrix @ move.T)
    target["heading_ids"] = vocabulary.ids.array
    names = TermIndex.load(target / "terms").matrix(name_texts(vocabulary))
    place_headings(names, target / "embedding")
    if "encoder" in parts:
        place_labels(encode_labels(vocabulary, parts["encoder"], Work()), target / "semantic")


def _link(source: str, target: str) -> None:
    try:
        Path(target).hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
