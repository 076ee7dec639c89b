"""The classes that the vocabulary and the concordances suggest for each heading.

They count as one more record, so they matter where a heading has few.
"""

from collections import Counter

import numpy as np

from indexing.arrays import Array, Matrix, Shelf
from indexing.records import Scheme
from indexing.searches.terms import Vector
from indexing.vocabulary.headings import Ids, Vocabulary
from indexing.vocabulary.notations import with_main_class
from indexing.vocabulary.schemes import Concordance


def class_hints(
    scheme: Scheme, notations: Ids, vocabulary: Vocabulary, ranked: Array, parts: dict[str, Shelf]
) -> Matrix:
    from_gnd, from_ddc = (
        Concordance(source, shelf)
        if (shelf := parts.get(f"concordance.{source}.{scheme}"))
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
        own = vocabulary.ddc[heading].split()
        targets = [(number, 1.0) for number in own if scheme == "ddc"]
        targets += from_gnd.targets(vocabulary.ids[heading]) if from_gnd else []
        targets += (
            [target for number in own for target in from_ddc.targets(number)] if from_ddc else []
        )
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
