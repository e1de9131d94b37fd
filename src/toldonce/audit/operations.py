"""The `audit` command."""

import math
from dataclasses import replace
from typing import Annotated

from toldonce.audit.counting import audit_rules
from toldonce.audit.report import RuleAudit
from toldonce.calls.caller import Caller
from toldonce.ingest.reading import catch_up
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry
from toldonce.store.checkout import find_checkout


def audit(
    caller: Caller,
    name: Annotated[str | None, "only this entry, with each of its breaches"] = None,
    since: Annotated[str | None, "a date, a weekday, or a span such as 3d or 2 weeks"] = None,
    read: Annotated[bool, "first read the agents' new transcripts"] = True,
) -> RuleAudit:
    """Replay the rules' checks over this project's past sessions: how often each rule was broken, when, and whether
    that fell after it was saved."""
    start = times.parse_since(since) if since else ""
    entry = caller.entry(name) if name else None
    if entry and entry.project not in caller.visible:
        caller.place_in(entry.project)
    warnings = read_new_transcripts(caller) if read else []
    return replace(audit_here(caller, entry, start), warnings=warnings)


def audit_here(caller: Caller, entry: Entry | None, since: str, seconds: float = math.inf) -> RuleAudit:
    """Audit that entry, or else every rule and every other entry that has checks."""
    store, project = caller.store, caller.project
    if entry:
        entries = [entry]
    else:
        checking = [
            *(id_ for id_, _ in store.entries.checked(caller.visible)),
            *store.entries.with_forbids(caller.visible),
        ]
        rules = [rule for rule in store.entries.select(caller.visible, kinds=["rule"]) if rule.accepted]
        entries = list({each.id: each for each in (*rules, *store.entries.many(checking))}.values())
    audited = audit_rules(store, project if project and project.id != GLOBAL else None, entries, since, seconds)
    return replace(audited, named=bool(entry))


def read_new_transcripts(caller: Caller) -> list[str]:
    """Read those of this project, and those that the nightly run would. Return the warnings."""
    if not (folder := caller.project.root if caller.project_name and caller.project else caller.folder):
        return []
    checkout = find_checkout(folder)
    return catch_up(caller, checkout.root if checkout else folder)
