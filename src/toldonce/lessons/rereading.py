"""Knowing a remark or a failure again when another version of the redactor has read it.

A fingerprint hashes redacted text, so that no secret can be guessed from it, and so it moves with the redactor. A row
whose fingerprint nothing in hand has is therefore matched by the words outside its secrets, or by its time if it has no
words, and takes the new fingerprint.
"""

from collections.abc import Sequence

from toldonce.lessons import incidents, prompt_log
from toldonce.lessons.failures import Failure
from toldonce.lessons.incidents import IncidentKind
from toldonce.lessons.remarks import Remark, differ_only_in_redaction
from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.store.store import Store

_WORDS_IN_A_PASSPHRASE = 8
_HOOK_TO_TRANSCRIPT_SECONDS = 5


def follow_incidents(
    store: Store,
    project: str,
    conversation: str,
    kind: IncidentKind,
    events: Sequence[Remark | Failure],
    *,
    timed_after: str | None,
) -> None:
    """Give each of the conversation's incidents the fingerprint that its event has now.

    A purged one has no words. It is matched by its time, if that is later than `timed_after`; None rules this out.
    """
    found = incidents.in_conversation(store, conversation) if events else []
    rows = {row.fingerprint: row for row in found if row.project == project}
    unknown = {event.fingerprint: event for event in events}
    unclaimed = [row for key, row in rows.items() if not unknown.pop(key, None) and row.kind == kind]
    entries = store.entries.many(row.entry for row in unclaimed if row.entry) if unknown else []
    by_id = {entry.id: entry for entry in entries}
    for row in unclaimed:
        entry = by_id.get(row.entry or "")
        is_timed = timed_after is not None and row.at > timed_after
        for key, event in unknown.items():
            if _records(entry, event) if entry else is_timed and _are_simultaneous(row.at, event.at):
                incidents.set_fingerprint(store, row, key)
                del unknown[key]
                break


def follow_prompts(
    store: Store, project: str, conversation: str, remarks: Sequence[Remark], earlier: Sequence[Remark]
) -> None:
    """Give each logged prompt the fingerprint that the transcript's remark of the same time has now."""
    rows = prompt_log.times_by_fingerprint(store, project, conversation) if remarks else {}
    for remark in earlier:
        rows.pop(prompt_log.fingerprint_of(remark), None)
    unknown = {prompt_log.fingerprint_of(remark): remark for remark in remarks}
    unclaimed = {key: at for key, at in rows.items() if not unknown.pop(key, None)}
    for old, at in unclaimed.items():
        # In a chat log without times, every prompt has the same one.
        if earlier and at <= earlier[-1].at:
            continue
        if new := next((key for key, remark in unknown.items() if _are_simultaneous(at, remark.at)), None):
            prompt_log.set_fingerprint(store, project, conversation, old, new)
            del unknown[new]


def _records(entry: Entry, event: Remark | Failure) -> bool:
    if isinstance(event, Failure):
        return differ_only_in_redaction(Failure.read(entry).identity, event.identity)
    return any(
        differ_only_in_redaction(entry.text, text, words_in_a_secret=_WORDS_IN_A_PASSPHRASE)
        for text in {event.text, event.own_words}
    )


def _are_simultaneous(one: str, other: str) -> bool:
    return bool(other) and abs(times.days_between(one, other)) * 86400 <= _HOOK_TO_TRANSCRIPT_SECONDS
