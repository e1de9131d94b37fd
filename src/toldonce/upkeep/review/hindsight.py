"""What has happened since an entry was written: its premise was disproven, or its cue proved to be noise."""

from collections import defaultdict
from collections.abc import Iterator

from toldonce.model import times
from toldonce.model.entry import WRITTEN_KINDS, Entry
from toldonce.store.store import Store
from toldonce.text.display import clip
from toldonce.upkeep.review.proposals import Suggestion

NOISE_DAYS = 30
NOISY_SESSIONS = 10
NOISY_SHARE = 0.6
_CUES_AT = {"prompt": "when", "file": "paths", "command": "commands"}
_FIRINGS = """
    FROM deliveries d JOIN sessions s ON s.key = d.session
    WHERE s.project = ?1 AND d.at > ?2 AND d.moment IN ('prompt', 'file', 'command') AND d.entry IS NOT NULL
"""


def resting_on_the_disproven(store: Store, project: str) -> Iterator[Suggestion]:
    disproven = "e.project = ? AND e.kind = 'hypothesis' AND v.content ->> 'verdict' = 'disproven'"
    for hypothesis in store.entries.where(disproven, project):
        links = store.links.around(hypothesis.id)
        disproofs = {link.source for link in links if link.type == "disproves"}
        grown_from_it = _grown_from(store, hypothesis.id, disproofs)
        fell = next(each for each in store.entries.history(hypothesis.id) if each.content.verdict == "disproven")
        for entry in store.entries.many(store.links.resting_on(hypothesis.id)):
            if entry.id in disproofs or entry.kind not in WRITTEN_KINDS or entry.progress in ("done", "dropped"):
                continue
            is_in_doubt = any(cause.id == hypothesis.id for cause in store.lifecycle.causes_of_doubt(entry.id))
            # A rejection that grew from a dead end is the record of it.
            is_lesson_of_it = entry.kind == "rejection" or entry.verdict == "disproven"
            # So is a chain through it that was saved afterwards, with its later steps.
            is_lesson_of_it |= not is_in_doubt and entry.id not in grown_from_it
            if is_in_doubt or not (is_lesson_of_it or _was_looked_at(store, entry, fell.recorded)):
                how = "directly" if any(entry.id in (link.source, link.target) for link in links) else "through others"
                why = f": {clip(hypothesis.evidence, 200)}" if hypothesis.evidence else "."
                evidence = [f"It is linked to it {how}.", f"Disproven on {fell.recorded[:10]}{why}"]
                yield Suggestion("disproven", entry, evidence, hypothesis)


def _grown_from(store: Store, root: str, not_through: set[str]) -> set[str]:
    found: set[str] = set()
    pending = [root]
    while pending:
        links = store.links.where("l.target = ? AND l.type = 'grew_from' AND l.removed IS NULL", pending.pop())
        new = {link.source for link in links} - found - not_through
        found |= new
        pending += new
    return found


def noisy_cues(store: Store, project: str) -> Iterator[Suggestion]:
    db, since = store.sessions.db, times.shifted(times.now(), days=-NOISE_DAYS)
    total = db.value("SELECT count(*) FROM sessions WHERE project = ? AND active > ?", project, since)
    often = max(NOISY_SESSIONS, NOISY_SHARE * total)
    frequent = f"SELECT d.entry {_FIRINGS} GROUP BY d.entry HAVING count(DISTINCT d.session) >= ?3"
    for entry in store.entries.many(db.column(frequent, project, since, often)):
        if entry.status != "active" or entry.kind not in WRITTEN_KINDS or _has_mattered(store, entry, since):
            continue
        sessions = defaultdict(set)
        firings = f"SELECT d.session, d.moment, d.why {_FIRINGS} AND d.entry = ?3"
        for session, moment, why in db.rows(firings, project, since, entry.id):
            cues: list[str] = getattr(entry, _CUES_AT[moment])
            named = [cue for cue in cues if cue[:40] in why] if len(cues) > 1 else cues
            if named:
                sessions[max(named, key=len)].add(session)
        for cue, fired in sessions.items():
            if len(fired) >= often:
                evidence = [
                    f"It fired in {len(fired)} of {total} sessions in {NOISE_DAYS} days.",
                    "In that time the entry held no command, and nobody confirmed, revised or linked it.",
                ]
                yield Suggestion("noisy_cue", entry, evidence, cue=cue)


def _has_mattered(store: Store, entry: Entry, since: str) -> bool:
    linked = "l.target = ? AND l.created > ? AND l.author != 'toldonce' LIMIT 1"
    return bool(
        _was_looked_at(store, entry, since)
        or store.links.where(linked, entry.id, since)
        or store.sessions.deliveries("entry = ? AND at > ? AND moment = 'hold' LIMIT 1", entry.id, since)
    )


def _was_looked_at(store: Store, entry: Entry, since: str) -> bool:
    return any(each.recorded > since and each.author != "toldonce" for each in store.entries.history(entry.id)[1:])
