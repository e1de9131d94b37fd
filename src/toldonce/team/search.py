"""Searching the entries that stand on the server, by words.

However many records there are, only `_SAMPLE` rows are scored for each word and each combination of common ones.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from toldonce.share.team_protocol import Match, Question, TeamProject
from toldonce.store.database import placeholders
from toldonce.team.accounts import Access
from toldonce.team.database import Sql, TeamDatabase
from toldonce.team.records import stored
from toldonce.team.words import within
from toldonce.text.display import counted
from toldonce.text.terms import content_terms

MOST_PROJECTS = 100
_MOST_TERMS = 16
_COMBINED_TERMS = 4
_SAMPLE = 200
_SHARE_OF_BEST = 0.35  # a hit that scores less than this share of the best is noise


class _Candidate(NamedTuple):
    score: float
    at: str
    project: int
    sequence: int


def search(db: TeamDatabase, access: Access, projects: Mapping[int, TeamProject], question: Question) -> list[Match]:
    """Without a choice of projects, the `MOST_PROJECTS` with the most records are searched."""
    terms = list(dict.fromkeys(content_terms(question.query)))[:_MOST_TERMS]
    chosen = [number for number, each in projects.items() if each.name in (question.projects or [each.name])]
    chosen = sorted(chosen, key=lambda number: -projects[number].sequence)[:MOST_PROJECTS]
    with db.reading() as sql:
        found = [each for number in chosen for each in _candidates(db, sql, number, projects[number].sequence, terms)]
        best = sorted(found, reverse=True)[: question.k]
        hits = [
            Match(**vars(record), score=round(each.score, 4))
            for each in best
            if each.score >= best[0].score * _SHARE_OF_BEST
            for record in stored(sql, "r.project = ? AND r.sequence = ?", each.project, each.sequence)
        ]
    with db.writing() as sql:
        access.log(sql, "search", counted(len(hits), "hit"))
    return hits


def _candidates(db: TeamDatabase, sql: Sql, project: int, size: int, terms: Sequence[str]) -> Iterator[_Candidate]:
    def sample(words: Sequence[str]) -> list[int]:
        query, parameter = db.holding(words)
        return [number for (number,) in sql.rows(f"{query} LIMIT {_SAMPLE}", parameter)]

    samples = {word: sample([word]) for word in within(project, terms)}
    weights = {word: math.log(1 + size / max(len(numbers), 1)) for word, numbers in samples.items()}
    numbers = {number for each in samples.values() for number in each}
    # The sample of a common word misses rows. Those that have several such words matter most, so look for them too.
    common = [word for word, each in samples.items() if len(each) == _SAMPLE]
    for words in {tuple(common), *combinations(common[:_COMBINED_TERMS], 2)} if len(common) > 1 else ():
        numbers.update(sample(words))
    if not numbers:
        return
    standing = sql.rows(
        f"""SELECT words, at, sequence FROM latest l WHERE number IN ({placeholders(list(numbers))}) AND NOT EXISTS (
                SELECT 1 FROM latest later WHERE later.project = l.project AND later.entry = l.entry
                AND (later.version, later.sequence) > (l.version, l.sequence))""",
        *numbers,
    )
    whole = sum(weights.values())
    for text, at, sequence in standing:
        words = text.split()
        matched = sum(weights[word] for word in weights.keys() & words)
        # A long document holds many words by chance.
        yield _Candidate(matched / whole / (1 + len(words) / 1000), at, project, sequence)
