"""The `audit` command."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from toldonce.audit.counting import audit_rules
from toldonce.audit.report import RuleAudit
from toldonce.calls.caller import Caller
from toldonce.clients.registry import all_clients, find_transcripts
from toldonce.clients.wired_places import wired_places
from toldonce.ingest.reading import Ingest, first_warnings
from toldonce.ingest.record import embed_later
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry
from toldonce.store.checkout import find_checkout


def audit(
    caller: Caller,
    name: Annotated[str | None, "only this entry, with each of its breaches"] = None,
    since: Annotated[str | None, "only what happened from this day on"] = None,
    read: Annotated[bool, "first read the agents' new transcripts"] = True,
) -> RuleAudit:
    """Replay the rules' checks over this project's past sessions: how often each rule was broken, when, and whether
    that fell after it was saved."""
    start = times.parse_time(since, "since") if since else ""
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
    """Read those of this repository, and those that the nightly run would. Return the warnings."""
    folder = (not caller.project_name and caller.folder) or (caller.project and caller.project.root)
    checkout = find_checkout(folder) if folder else None
    root = checkout.root if checkout else folder
    wired = wired_places(caller.runtime.home)
    here = {(client.name, Path(root).resolve()) for client in all_clients() if root}
    run = Ingest(caller.runtime, caller.progress, only=replace(wired, repositories=wired.repositories | here))
    run.read_transcripts(find_transcripts(), named=False)
    if run.counts:
        embed_later(caller.runtime)
    vars(caller).pop("project", None)  # reading may have made it
    return first_warnings(run.warnings())
