"""Entries that the repository's own documents already state."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from toldonce.model.project import Project
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip
from toldonce.upkeep.grounding.check import checkout_of
from toldonce.upkeep.grounding.mentions import claims_of
from toldonce.upkeep.grounding.repository import Repository
from toldonce.upkeep.review.proposals import Suggestion
from toldonce.upkeep.review.statements import TEXT_CHARACTERS, Statement, opposed_terms

MOST_DOCUMENTS = 200
_DOCUMENT = re.compile(r"(?!change|history|news)((docs?|\.[\w-]+)/.*|[^/]*)\.(mdc?|rst)", re.IGNORECASE)
_PASSAGE = re.compile(r"\S.*(?:\n(?!\s*(?:[-*+#|>]|\d+\.|```|$)).*)*", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_FEWEST_TERMS = 3
_SHARE_FOUND = 0.8


class _Passage(NamedTuple):
    place: str
    statement: Statement


def already_in_repository(store: Store, project: Project) -> Iterator[Suggestion]:
    by_term: dict[str, list[_Passage]] = defaultdict(list)
    for passage in _passages(store, project):
        for term in passage.statement.phrase.terms:
            by_term[term].append(passage)
    for claim in claims_of(store.db, project.id) if by_term else ():
        if claim.kind not in ("rule", "decision", "gotcha", "observation") or len(claim.text) > TEXT_CHARACTERS:
            continue
        stated = Statement(claim.text)
        terms = stated.phrase.terms
        if len(terms) < _FEWEST_TERMS:
            continue
        # A passage that lacks only so many of the terms has one of the rarest.
        rarest = sorted((by_term.get(term, []) for term in terms), key=len)[: int(len(terms) * (1 - _SHARE_FOUND)) + 1]
        found = [each for holders in rarest for each in holders if _states(each.statement, stated)]
        entry = store.entries.find(claim.id) if found else None
        # A document holds no command and pins nothing, and an import from it was made on purpose.
        if entry and not (entry.forbids or entry.pinned or entry.stale or "file" in (entry.source or {})):
            place, statement = min(found, key=lambda each: (len(each.statement.text), each.place))
            yield Suggestion("in_repository", entry, [f'{place} says: "{clip(statement.text, 240)}"'])


def _states(passage: Statement, stated: Statement) -> bool:
    terms, there = stated.phrase.terms, passage.phrase.terms
    return (
        len(terms & there) >= _SHARE_FOUND * len(terms)
        and len(there) <= 3 * len(terms)
        and all(values <= passage.values.get(group, set()) for group, values in stated.values.items())
        and not opposed_terms(passage, stated)
    )


def _passages(store: Store, project: Project) -> Iterator[_Passage]:
    """Each paragraph or list item, and each of its sentences."""
    checkout = checkout_of(store, project)
    if not (checkout and checkout.commit):
        return
    with closing(Repository(checkout.root)) as repository:
        files = repository.files(repository.main_tip or checkout.commit)
        for path in sorted(filter(_DOCUMENT.fullmatch, files), key=lambda each: each.count("/"))[:MOST_DOCUMENTS]:
            text, line, counted_to = (repository.text(files[path]) or "").replace("\r\n", "\n"), 1, 0
            for match in _PASSAGE.finditer(text):
                line, counted_to = line + text.count("\n", counted_to, match.start()), match.start()
                whole = " ".join(redact(match[0]).split()).lstrip("-*+#> ")
                for each in dict.fromkeys([whole, *_SENTENCE_END.split(whole)]):
                    yield _Passage(f"{path}:{line}", Statement(each))
