"""Searching the server's active entries by words.

However many records there are, only the newest `_SAMPLE` entries are scored for each word and for each combination of
common words. SQLite and PostgreSQL give the same hits in the same order.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from toldonce.share.team_protocol import MOST_HITS, Match, SearchQuery, StoredRecord, TeamProject
from toldonce.store.sqlite.database import placeholders
from toldonce.team.accounts import Access
from toldonce.team.content import index_words
from toldonce.team.database import Sql, TeamDatabase
from toldonce.team.records import RecordLog, records_at
from toldonce.text.display import counted
from toldonce.text.terms import content_terms

MOST_PROJECTS = 100
_MOST_TERMS = 16
_PAIRED_TERMS = 4
_SAMPLE = 200
_SHARE_OF_BEST = 0.35  # a hit that scores less than this share of the best is noise


class _Candidate(NamedTuple):
    """A scored entry. The fields are in sort order, so no two tie."""

    score: float
    at: str
    project: int
    sequence: int
    number: int  # of its row in `latest`


def search(db: TeamDatabase, records: RecordLog, access: Access, search_query: SearchQuery) -> list[Match]:
    """Return the best hits in the projects that the member reaches, best first."""
    terms = list(dict.fromkeys(content_terms(search_query.query)))[:_MOST_TERMS]
    projects = records.projects(access)
    with db.reading() as sql:
        candidates: list[_Candidate] = []
        for number in _chosen_projects(projects, search_query.projects):
            candidates += _project_candidates(db, sql, number, projects[number].sequence, terms)
        best = list(islice(_not_superseded(sql, sorted(candidates, reverse=True)), search_query.k))
        hits = _hits(sql, [candidate for candidate in best if candidate.score >= best[0].score * _SHARE_OF_BEST])
    with db.writing() as sql:
        access.log(sql, "search", counted(len(hits), "hit"))
    return hits


def _chosen_projects(projects: Mapping[int, TeamProject], names: Sequence[str]) -> list[int]:
    """Return the numbers of the named projects, or of the `MOST_PROJECTS` with the most records."""
    numbers = [number for number, project in projects.items() if not names or project.name in names]
    return sorted(numbers, key=lambda number: (-projects[number].sequence, number))[:MOST_PROJECTS]


def _project_candidates(
    db: TeamDatabase, sql: Sql, project: int, record_count: int, terms: Sequence[str]
) -> Iterator[_Candidate]:
    samples = {word: db.newest_matches(sql, [word], _SAMPLE) for word in index_words(project, terms)}
    weights = {word: math.log(1 + record_count / max(len(sample), 1)) for word, sample in samples.items()}
    numbers = {number for sample in samples.values() for number in sample}
    # The sample of a common word misses rows. Those that have several such words matter most, so look for them too.
    common = [word for word, sample in samples.items() if len(sample) == _SAMPLE]
    if len(common) > 1:
        for words in {tuple(common), *combinations(common[:_PAIRED_TERMS], 2)}:
            numbers.update(db.newest_matches(sql, words, _SAMPLE))
    if not numbers:
        return
    select = f"SELECT number, words, at, sequence FROM latest WHERE number IN ({_listed(numbers)})"
    total_weight = math.fsum(weights.values())
    for number, text, at, sequence in sql.rows(select):
        entry_words = text.split()
        # `fsum` gives the same result in any order, and a set's order differs between processes.
        matched_weight = math.fsum(weights[word] for word in weights.keys() & entry_words)
        length_penalty = 1 + len(entry_words) / 1000  # a long document holds many words by chance
        yield _Candidate(matched_weight / total_weight / length_penalty, at, project, sequence, number)


def _not_superseded(sql: Sql, candidates: Sequence[_Candidate]) -> Iterator[_Candidate]:
    """Yield the candidates, in order, on whose entry no other member has published a later version."""
    for start in range(0, len(candidates), MOST_HITS):
        batch = candidates[start : start + MOST_HITS]
        select = f"""SELECT number FROM latest l WHERE number IN ({placeholders(batch)}) AND NOT EXISTS (
                         SELECT 1 FROM latest later WHERE later.project = l.project AND later.entry = l.entry
                         AND (later.version, later.sequence) > (l.version, l.sequence))"""
        current = {number for (number,) in sql.rows(select, *(candidate.number for candidate in batch))}
        yield from (candidate for candidate in batch if candidate.number in current)


def _hits(sql: Sql, candidates: Sequence[_Candidate]) -> list[Match]:
    """Return the candidates with their records, in order. A record that was withdrawn meanwhile is left out."""
    records: dict[tuple[int, int], StoredRecord] = {}
    for project in {candidate.project for candidate in candidates}:
        sequences = [candidate.sequence for candidate in candidates if candidate.project == project]
        records |= {(project, record.sequence): record for record in records_at(sql, project, sequences)}
    return [
        Match(**vars(record), score=round(candidate.score, 4))
        for candidate in candidates
        if (record := records.get((candidate.project, candidate.sequence)))
    ]


def _listed(numbers: Iterable[int]) -> str:
    """Return the numbers as SQL for `IN (...)`. Binding a thousand parameters would take longer than the query."""
    return ",".join(f"{number:d}" for number in numbers)
