"""Entries and cues that are no longer needed: resting on a disproven hypothesis, noisy, or stated in the repository."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from toldonce.model import times
from toldonce.model.entry import FIELDS, WRITTEN_KINDS, Entry
from toldonce.model.project import Project
from toldonce.model.session import Delivery
from toldonce.store import scans
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip
from toldonce.text.sentences import sentences
from toldonce.upkeep.grounding.check import checkout_of
from toldonce.upkeep.grounding.mentions import claims_of
from toldonce.upkeep.grounding.repository import Repository
from toldonce.upkeep.review.proposals import REMOVABLE_CUES, Suggestion
from toldonce.upkeep.review.statements import FACT_KINDS, TEXT_CHARACTERS, Statement, opposed_terms

NOISE_DAYS = 30
NOISY_SESSIONS = 10
NOISY_SHARE = 0.6
# What cues are compared with at each moment.
_MATCHED_AT: dict[str, Literal["prompt", "path", "command"]] = {
    "prompt": "prompt",
    "file": "path",
    "command": "command",
}

MOST_DOCUMENTS = 200
_DOCUMENT = re.compile(r"(?!change|history|news)((docs?|\.[\w-]+)/.*|[^/]*)\.(mdc?|rst)", re.IGNORECASE)
_PASSAGE = re.compile(r"\S.*(?:\n(?!\s*(?:[-*+#|>]|\d+\.|```|$)).*)*", re.MULTILINE)
_FEWEST_TERMS = 3
_SHARE_FOUND = 0.8


class _Passage(NamedTuple):
    place: str
    statement: Statement


def resting_on_disproven(store: Store, project: str) -> Iterator[Suggestion]:
    """Suggest archiving what rests on a disproven hypothesis, unless someone has looked at it since."""
    for hypothesis in store.entries.many(scans.disproven_hypotheses(store.db, project)):
        links = store.links.around(hypothesis.id)
        disproofs = {link.source for link in links if link.type == "disproves"}
        grown_from_it = _grown_from(store, hypothesis.id, disproofs)
        history = store.entries.history(hypothesis.id)
        disproven_at = next(version.recorded for version in history if version.content.verdict == "disproven")
        for entry in store.entries.many(store.links.resting_on(hypothesis.id)):
            if entry.id in disproofs or entry.kind not in WRITTEN_KINDS or entry.progress in ("done", "dropped"):
                continue
            is_in_doubt = any(cause.id == hypothesis.id for cause in store.lifecycle.causes_of_doubt(entry.id))
            # A rejection that grew from a dead end is the record of it.
            # So is a chain through it that was saved afterwards, with its later steps.
            records_it = entry.kind == "rejection" or entry.verdict == "disproven" or entry.id not in grown_from_it
            if is_in_doubt or not (records_it or _was_revised(store, entry, disproven_at)):
                is_direct = any(entry.id in (link.source, link.target) for link in links)
                cause = f": {clip(hypothesis.evidence, 200)}" if hypothesis.evidence else "."
                evidence = [
                    f"It is linked to it {'directly' if is_direct else 'through others'}.",
                    f"Disproven on {disproven_at[:10]}{cause}",
                ]
                yield Suggestion("disproven", entry, evidence, hypothesis)


def noisy_cues(store: Store, project: str) -> Iterator[Suggestion]:
    """Suggest removing the cues that fire in most sessions, of entries that have not mattered."""
    since, moments = times.shifted(times.now(), days=-NOISE_DAYS), list(_MATCHED_AT)
    sessions = scans.session_keys(store.sessions.db, project, since)
    often = max(NOISY_SESSIONS, NOISY_SHARE * len(sessions))
    for entry in store.entries.many(scans.often_delivered(store.sessions.db, project, since, moments, often)):
        if entry.status != "active" or entry.kind not in WRITTEN_KINDS or _has_mattered(store, entry, since):
            continue
        fired_in = defaultdict(set)
        for delivery in store.sessions.delivered(sessions=sessions, entry=entry.id, moments=moments, after=since):
            if cue := _cue_behind(delivery, entry):
                fired_in[cue].add(delivery.session)
        for cue, keys in fired_in.items():
            if len(keys) >= often:
                evidence = [
                    f"It fired in {len(keys)} of {len(sessions)} sessions in {NOISE_DAYS} days.",
                    "In that time no check of the entry was broken, and nobody confirmed, revised or linked it.",
                ]
                yield Suggestion("noisy_cue", entry, evidence, cue=cue)


def already_in_repository(store: Store, project: Project) -> Iterator[Suggestion]:
    """Suggest archiving the entries that a committed document states too."""
    by_term: dict[str, list[_Passage]] = defaultdict(list)
    for passage in _passages(store, project):
        for term in passage.statement.phrase.terms:
            by_term[term].append(passage)
    for claim in claims_of(store, project.id) if by_term else ():
        if claim.kind not in FACT_KINDS or len(claim.text) > TEXT_CHARACTERS:
            continue
        stated = Statement(claim.text)
        terms = stated.phrase.terms
        if len(terms) < _FEWEST_TERMS:
            continue
        # A passage that lacks only so many of the terms has one of the rarest.
        rarest = sorted((by_term.get(term, []) for term in terms), key=len)[: int(len(terms) * (1 - _SHARE_FOUND)) + 1]
        found = [passage for passages in rarest for passage in passages if _states(passage.statement, stated)]
        entry = store.entries.find(claim.id) if found else None
        # A document checks nothing and pins nothing, and an import from it was made on purpose.
        if entry and not (
            entry.forbids or entry.checks or entry.pinned or entry.stale or "file" in (entry.source or {})
        ):
            place, statement = min(found, key=lambda passage: (len(passage.statement.text), passage.place))
            yield Suggestion("in_repository", entry, [f'{place} says: "{clip(statement.text, 240)}"'])


def _grown_from(store: Store, root: str, not_through: set[str]) -> set[str]:
    """Return the ids of all that grew from the root, through any number of links."""
    found: set[str] = set()
    pending = [root]
    while pending:
        links = store.links.select(target=pending.pop(), type="grew_from")
        new = {link.source for link in links} - found - not_through
        found |= new
        pending += new
    return found


def _cue_behind(delivery: Delivery, entry: Entry) -> str | None:
    """Return the entry's only cue for that moment, or else the longest that the delivery's reason quotes."""
    fields = [name for name in REMOVABLE_CUES if FIELDS[name].matches == _MATCHED_AT[delivery.moment]]
    cues: list[str] = [cue for name in fields for cue in getattr(entry, name)]
    quoted = [cue for cue in cues if cue[:40] in delivery.why] if len(cues) > 1 else cues
    return max(quoted, key=len, default=None)


def _has_mattered(store: Store, entry: Entry, since: str) -> bool:
    """Return whether one of its checks was broken since then, or a person or an agent revised or linked it."""
    links = store.links.select(target=entry.id, removed=True)
    return (
        _was_revised(store, entry, since)
        or any(link.created > since and link.author != "toldonce" for link in links)
        or bool(store.sessions.delivered(entry=entry.id, moments=["hold"], after=since, limit=1))
    )


def _was_revised(store: Store, entry: Entry, since: str) -> bool:
    """Return whether a person or an agent has added a version since then. Confirming an entry adds one too."""
    later = store.entries.history(entry.id)[1:]
    return any(version.recorded > since and version.author != "toldonce" for version in later)


def _states(passage: Statement, stated: Statement) -> bool:
    terms, there = stated.phrase.terms, passage.phrase.terms
    return (
        len(terms & there) >= _SHARE_FOUND * len(terms)
        and len(there) <= 3 * len(terms)
        and all(values <= passage.values.get(group, set()) for group, values in stated.values.items())
        and not opposed_terms(passage, stated)
    )


def _passages(store: Store, project: Project) -> Iterator[_Passage]:
    """Yield each paragraph or list item of the repository's documents, and each of its sentences."""
    checkout = checkout_of(store, project)
    if not (checkout and checkout.commit):
        return
    with closing(Repository(checkout.root)) as repository:
        files = repository.files(repository.main_tip or checkout.commit)
        for path in sorted(filter(_DOCUMENT.fullmatch, files), key=lambda path: path.count("/"))[:MOST_DOCUMENTS]:
            text = (repository.text(files[path]) or "").replace("\r\n", "\n")
            line, counted_to = 1, 0
            for match in _PASSAGE.finditer(text):
                line += text.count("\n", counted_to, match.start())
                counted_to = match.start()
                whole = " ".join(redact(match[0]).split()).lstrip("-*+#> ")
                for part in dict.fromkeys([whole, *sentences(whole)]):
                    yield _Passage(f"{path}:{line}", Statement(part))
