"""Proposes a record's periods: from the times in its text, and from the training records."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress

import numpy as np

from indexing.analysis.arrays import Array
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.text import Text
from indexing.core.messages import message
from indexing.core.records import Description
from indexing.core.results import Evidence, Period
from indexing.facets.times import HISTORY, PRESENT, Kind, Mention, heading, mentions, years_of
from indexing.facets.words import WordClassifiers, terms_of
from indexing.ranking.forest import Forest
from indexing.searches.base import SearchResults
from indexing.searches.catalogue import Neighbours

MOST_PROPOSED, LEAST_SCORE = 3, 0.1
ANY = ""
"""The label that stands for having any period."""
LIKELY_DATED = 0.08
"""From this share of similar records with a period, the abstract is searched for times too."""
VOTED, MOST_MENTIONS = 2, 12
RULES = dict(zip(Kind, (0.6, 0.4, 0.4, 0.4, 0.25, 0.2, 0.25), strict=True))
"""Rules of thumb for a time in the title. One in the abstract gets a quarter."""
RECENT = 5
"""By rule, a single year that is so close to the publication names an edition or a product."""

_ASPECT = re.compile(
    r"(?P<Sozialgeschichte>sozialgeschicht|social history)"
    r"|(?P<Ideengeschichte>ideengeschicht|history of ideas)"
    r"|(?P<Geistesgeschichte>geistesgeschicht|intellectual history)"
    r"|(?P<Kirchengeschichte>kirchengeschicht|church history)"
    r"|(?P<Geschichte>geschicht(?:e\b|lich)|history\b)"
)
_years_of = lru_cache(maxsize=10_000)(years_of)


@dataclass
class Candidate:
    """A period that a record may have, and what speaks for it."""

    label: str
    in_title: Kind | None = None
    in_abstract: list[Kind] = field(default_factory=list)
    words: str = ""
    """Those that name it, in the title if that does."""
    vote: float = 0
    """The share of the similar records that have it."""
    features: list[float] = field(default_factory=list)

    def evidence(self) -> list[Evidence]:
        details = []
        if self.in_title is not None:
            details.append(("lexical", message("“{words}” in the title", words=self.words)))
        elif self.in_abstract:
            details.append(("lexical", message("“{words}” in the abstract", words=self.words)))
        if self.vote:
            details.append(("catalogue", message("given to similar records")))
        return [Evidence(source=source, detail=detail) for source, detail in details]


class Times:
    """The times that a record's text names, and the periods that they make."""

    def __init__(self, text: Text, year: int | None, with_abstract: bool) -> None:
        *title, abstract = (text.joined + "\t").split("\t", text.title_length)
        self.candidates: dict[str, Candidate] = {}
        self.year, self.title = year, _spaced("\t".join(title))
        self.aspect = _ASPECT.search(self.title.lower())
        self.in_title = self._add(self.title, is_title=True)
        self.in_abstract = self._add(_spaced(abstract), is_title=False) if with_abstract else []
        if self.aspect and self.aspect.lastgroup and not self.in_title:
            word = self.title.split()[self.title.count(" ", 0, self.aspect.start()) - 1]
            label = self.aspect.lastgroup
            self.candidates[label] = Candidate(label, Kind.EPOCH, words=word)

    def _add(self, words: str, is_title: bool) -> list[Mention]:
        # Lower case must leave each letter in its place.
        found = mentions(words.replace("İ", "I").lower())[:MOST_MENTIONS]
        for mention in found:
            for label in self._labels(mention):
                candidate = self.candidates.setdefault(label, Candidate(label))
                candidate.words = candidate.words or _quoted(words[mention.start : mention.stop])
                if not is_title:
                    candidate.in_abstract.append(mention.kind)
                elif candidate.in_title is None:
                    candidate.in_title = mention.kind
        return found

    def _labels(self, mention: Mention) -> Iterator[str]:
        first, last, year = mention.first, mention.last, self.year
        if (
            year
            and last > year + 2
            and first > year - 30
            and mention.kind in (Kind.SPAN, Kind.YEAR)
        ):
            yield heading(first, last, "Prognose")
            return
        if mention.kind == Kind.CENTURY and last > (year or 2000):
            last = PRESENT
        yield heading(first, last, (self.aspect and self.aspect.lastgroup) or HISTORY)
        if self.aspect and self.aspect.lastgroup != HISTORY:
            yield heading(first, last)
        if last == PRESENT and year and year > first:
            yield heading(first, year)

    def by_rule(self, candidate: Candidate) -> float:
        years = _years_of(candidate.label)
        if years and years[0] == years[1] and abs(years[0] - (self.year or years[0] + 99)) < RECENT:
            return 0
        if candidate.in_title is not None:
            return RULES[candidate.in_title]
        return max((RULES[kind] for kind in candidate.in_abstract), default=0) / 4

    def features(self, candidate: Candidate) -> list[float]:
        first, last = _years_of(candidate.label) or (np.nan, np.nan)
        named = self.in_title + self.in_abstract
        return [
            -1 if candidate.in_title is None else candidate.in_title,
            min(candidate.in_abstract, default=len(Kind)),
            len(candidate.in_abstract),
            min((time.kind for time in self.in_title), default=len(Kind)),
            len(self.in_title),
            len(self.in_abstract),
            sum(first <= time.first and time.last <= last for time in named) / (len(named) or 1),
            sum((time.first == first) + (time.last == last) for time in named),
            first,
            last,
            last - first,
            (self.year or np.nan) - last,
            self.year or np.nan,
            self.aspect is not None,
            candidate.label.startswith(HISTORY),
            self.title.endswith(candidate.words.rpartition(" ")[2]),
            f"( {first}" in self.title,
        ]


def _spaced(joined: str) -> str:
    return " " + " ".join(joined.split())


def _quoted(words: str) -> str:
    """Tokens as they were written, as far as that can be told."""
    return re.sub(r"(?<=\d) (?=\d)", "-", words.strip().replace(" .", "."))


class GivenPeriods:
    """The periods of the training records."""

    def __init__(self, folder: ArrayFolder) -> None:
        self._labels, self._of_records = folder.strings("labels"), folder.ragged("of_records")

    def votes(self, neighbours: Neighbours) -> list[dict[str, float]]:
        """For each record, the share of its neighbours that have each period, and `ANY`."""
        weights = neighbours.similarities.astype(float) ** 2
        shares = weights / (neighbours.total(weights)[neighbours.records.owners] + 1e-9)
        owners, labels, voters = neighbours.labelled(self._of_records)
        votes: list[dict[str, float]] = [{} for _ in range(len(neighbours.records))]
        for owner, row, share in zip(
            owners.tolist(), labels.tolist(), shares[voters].tolist(), strict=True
        ):
            label = self._labels[row]
            votes[owner][label] = votes[owner].get(label, 0) + share
        return votes


def describe(text: Text, description: Description, votes: dict[str, float]) -> list[Candidate]:
    """A record's candidates, with all features but the scores of their words."""
    dated = votes.get(ANY, 0)
    times = Times(text, description.year, with_abstract=dated >= LIKELY_DATED)
    if not times.candidates and dated < LIKELY_DATED:
        return []
    for label in sorted(filter(None, votes), key=votes.__getitem__, reverse=True)[:VOTED]:
        times.candidates.setdefault(label, Candidate(label))
    of_record = [
        *(dated, text.german_share, text.length - text.title_length, text.title_length),
        *(len(description.authors), len(description.series), *map(times.title.count, ";[.")),
    ]
    for candidate in times.candidates.values():
        candidate.vote = vote = votes.get(candidate.label, 0)
        candidate.features = [*times.features(candidate), vote, vote / (dated + 0.02), *of_record]
    return list(times.candidates.values())


def feature_table(described: Sequence[list[Candidate]], scores: Array, common: list[str]) -> Array:
    """A row for each candidate. The columns of `scores` are `ANY` and the common periods."""
    rows = []
    for candidates, (dated, *others) in zip(described, scores.tolist(), strict=True):
        by_words = dict(zip(common, others, strict=True))
        rows += [[*c.features, dated, by_words.get(c.label, np.nan)] for c in candidates]
    return np.array(rows, np.float32)


class PeriodFinder:
    """Without training it goes by rules of thumb, and selects nothing."""

    def __init__(self, folder: ArrayFolder | None) -> None:
        self._forest = None
        if folder and (folder / "periods.forest").exists():
            about = json.loads(folder.text("about.json"))
            self._threshold, self._common = about["threshold"], about["common"]
            self._given, self._words = GivenPeriods(folder), WordClassifiers(folder, terms_of)
            self._forest = Forest(folder.text("periods.forest"))

    def propose(self, searched: Sequence[SearchResults]) -> list[list[Period]]:
        """Each record's likeliest periods. At most the first is selected."""
        if not self._forest:
            return list(map(_by_rule, searched))
        votes = self._given.votes(
            Neighbours.from_notes([r.hits["catalogue"].notes for r in searched])
        )
        described = [
            describe(r.text, r.description, v) for r, v in zip(searched, votes, strict=True)
        ]
        if not (dated := list(compress(searched, described))):
            return [[] for _ in searched]
        by_words = self._words.scores([r.text for r in dated], [r.description for r in dated])
        table = feature_table(list(filter(None, described)), by_words, self._common)
        scores = iter(self._forest.probabilities(table).tolist())
        return [self._select([(next(scores), c) for c in found]) for found in described]

    def _select(self, scored: list[tuple[float, Candidate]]) -> list[Period]:
        if not scored:
            return []
        periods = _best(scored, calibrated=True)
        if periods and periods[0].score >= self._threshold:
            periods[0].selected = True
            return periods
        # Some catalogues keep only the periods with years, and so teach nothing of the others.
        shown = {*self._common, *(period.label for period in periods)}
        bare = [c for _, c in scored if c.words and c.label.isalpha() and c.label not in shown]
        return periods + _best([(RULES[Kind.EPOCH], c) for c in bare], calibrated=False)


def _by_rule(record: SearchResults) -> list[Period]:
    times = Times(record.text, record.description.year, with_abstract=False)
    if times.aspect and not times.in_title:
        times = Times(record.text, record.description.year, with_abstract=True)
    return _best([(times.by_rule(c), c) for c in times.candidates.values()], calibrated=False)


def _best(scored: list[tuple[float, Candidate]], calibrated: bool) -> list[Period]:
    return [
        Period(
            label=candidate.label,
            score=round(score, 4),
            selected=False,
            calibrated=calibrated,
            evidence=candidate.evidence(),
        )
        for score, candidate in sorted(scored, key=lambda pair: -pair[0])[:MOST_PROPOSED]
        if score >= LEAST_SCORE / (1 if candidate.in_title is None else 4)
    ]
