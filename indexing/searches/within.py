"""Searches the training records of single classes."""

from collections.abc import Iterator, Sequence

from indexing.agents.case import Likeness
from indexing.arrays import Matrix, Ragged, Shelf
from indexing.records import SCHEMES, Scheme
from indexing.searches.catalogue import QUERY_TERMS
from indexing.searches.terms import TermIndex, Vector, strongest
from indexing.text import Text
from indexing.texts import Texts
from indexing.vocabulary.headings import Ids


class ClassSearch:
    def __init__(self, training: Shelf) -> None:
        catalogue = training / "catalogue"
        self._terms, self._ids = TermIndex.load(catalogue / "terms"), catalogue.strings("ids")
        self._postings = catalogue.matrix("postings")
        self._classes = {
            scheme: (Ids(own["notations"]), Ragged.of_matrix(Matrix(own.matrix("of_records").T)))
            for scheme in SCHEMES
            if (own := training / f"classes.{scheme}").exists()
        }

    def find(self, text: Text, classes: Sequence[tuple[Scheme, str]]) -> Iterator[Likeness]:
        [vector] = Vector.rows(strongest(self._terms.matrix(Texts.of([text])), QUERY_TERMS))
        similarities = vector.times(self._postings)
        for scheme, notation in classes:
            notations, members = self._classes[scheme]
            if (row := notations.rows([notation])[0]) >= 0 and len(records := members[row]):
                own = similarities[records]
                yield Likeness(
                    scheme=scheme,
                    notation=notation,
                    records=len(records),
                    similarity=float(own.mean()),
                    nearest=self._ids[records[own.argmax()]],
                )
