"""Which entries are rules, and which changes to one need consent."""

import json

from toldonce.model.entry import CONTENT_FIELDS, NOTE_FIELDS, Content, Entry
from toldonce.share.consent.standing import StandingTrust
from toldonce.store.changes.weakening import loosenings
from toldonce.store.graph.merge import needs_acceptance, pins_or_holds
from toldonce.store.store import Store
from toldonce.text.display import printable

# The notes of versions that end or resume a rule here alone, and so are never sent.
WITHDRAWN = "its owner withdrew it"
SWITCHED_OFF = "switched off for this memory"
SWITCHED_ON = "switched on again for this memory"
FOR_HERE_ALONE = (WITHDRAWN, SWITCHED_OFF, SWITCHED_ON)
_RULE_KINDS = ("rule", "rejection", "gotcha")
_NEVER_RULES = ("task", "goal", "hypothesis", "question", "lesson")  # everybody moves these on
_INCIDENTAL = ("name", "scope", "source", "details", "commit", "branch")


def is_rule(content: Content) -> bool:
    is_enforced = bool(content.pinned or content.forbids or content.checks)
    return content.kind in _RULE_KINDS or (is_enforced and content.kind not in _NEVER_RULES)


def has_been_rule(store: Store, entry: Entry) -> bool:
    """Return whether it is or was a rule: to make it something else must be no way round its owner."""
    return is_rule(entry) or any(is_rule(each.content) for each in store.entries.history(entry.id))


def head_content(store: Store, entry: Entry) -> Content:
    """Return what the entry's version says. Unlike the entry, it has a pin that is not in force here."""
    return next(each.content for each in store.entries.history(entry.id) if each.id == entry.version_id)


def changed_fields(before: Content, after: Content) -> list[str]:
    return [name for name in CONTENT_FIELDS if name not in _INCIDENTAL and vars(before)[name] != vars(after)[name]]


def needs_consent(before: Content, after: Content) -> bool:
    """Return whether the change alters what is pinned or checked, in either direction, or the words that go with it."""
    if needs_acceptance(before, after):
        return True
    is_reworded = {"text", "pinned", *NOTE_FIELDS}.intersection(changed_fields(before, after))
    return pins_or_holds(before) and bool(is_reworded or any(loosenings(before, after)))


def covers(trust: StandingTrust | None, accepted: Content | None, after: Content) -> bool:
    """Return whether a standing trust may put `after` in force. Without `blocks`, it sets or widens no ask or block."""
    if trust is None:
        return False
    if trust.blocks or after.enforce not in ("ask", "block") or after.status != "active":
        return True
    return accepted is not None and not any(loosenings(after, accepted))


def difference(before: Content | None, after: Content) -> list[str]:
    """Return a line for each value that goes (-) or comes (+)."""
    start = before or Content(kind=after.kind, text="")
    lines = []
    for name in changed_fields(start, after):
        old, new = _values(vars(start)[name]) if before else [], _values(vars(after)[name])
        lines += [f"- {name}: {value}" for value in old if value not in new]
        lines += [f"+ {name}: {value}" for value in new if value not in old]
    return lines


def _values(value: object) -> list[str]:
    items = value if isinstance(value, list) else [] if value is None or value == {} else [value]
    texts = (item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in items)
    return [printable(text).replace("\n", "\n    ") for text in texts]
