"""What a lead looks at: who has which rule in force, and who changed which rule."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, NotFound
from toldonce.model.entry import Content, Entry
from toldonce.share import team_protocol as protocol
from toldonce.share.consent.owners import is_admin
from toldonce.share.consent.rules import is_rule
from toldonce.share.consent.standing import is_same_person
from toldonce.share.feeds import Feed, Feeds, listed
from toldonce.share.identity import label
from toldonce.share.incoming import local_id
from toldonce.share.operations import project_to_share
from toldonce.share.records import head_of, verified_record
from toldonce.share.team.holdings import team_rules
from toldonce.share.team_client import TeamClient
from toldonce.share.team_feed import sync_team
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, slug

_NOT_THE_RULE = ("commit", "branch", "details")


@dataclass(frozen=True)
class MachineRules:
    """One machine of a member. Rules are given by name."""

    member: str
    id: str
    role: str
    seen: str | None  # when it last asked the server for news
    reported: str | None  # None if it has not subscribed, or runs 0.1.0
    in_force: list[str] = field(default_factory=list)  # in the present version
    older: dict[str, int] = field(default_factory=dict)  # the version that is in force in its place
    waiting: list[str] = field(default_factory=list)  # for the member to accept it, or a change to it
    missing: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)  # ended here, and still in force there

    def render(self) -> str:
        synced = f"last synced {self.seen[:16]}Z" if self.seen else "never synced"
        who = f"{label(self.member, self.id)} ({self.role}, {synced})"
        if not self.reported:
            return f"{who}: has reported nothing. It has not subscribed, or runs 0.1.0."
        older = [f"{name} v{version}" for name, version in self.older.items()]
        rest = {
            "an older version": older,
            "waiting": self.waiting,
            "missing": self.missing,
            "removed, yet in force": self.removed,
        }
        details = "".join(f"\n  {title}: {listed(names)}" for title, names in rest.items() if names)
        return f"{who}: {len(self.in_force)} in force{details}"


@dataclass(frozen=True)
class Rollout:
    project: str
    rules: dict[str, int]  # each one's present version
    machines: list[MachineRules]

    def render(self) -> str:
        heading = f"{self.project} has {counted(len(self.rules), 'rule')}."
        return "\n".join([heading, *(machine.render() for machine in self.machines)])


@dataclass(frozen=True)
class TeamChange:
    at: str
    member: str
    id: str  # of the member's machine
    action: str  # added, changed, removed, withdrew or proposed
    name: str
    version: int | None
    fields: list[str]  # that differ from the record before

    def render(self) -> str:
        version = f" v{self.version}" if self.version else ""
        what = f"{self.action} {self.name}{version}{': ' * bool(self.fields)}{', '.join(self.fields)}"
        return f"{self.at[:19]}Z {label(self.member, self.id)} {what}"


@dataclass(frozen=True)
class TeamHistory:
    changes: list[TeamChange]

    def render(self) -> str:
        return "\n".join(change.render() for change in self.changes) or "The team has no record of that."


def team_rollout(caller: Caller, name: Annotated[str | None, "only this rule"] = None) -> Rollout:
    """As an admin, show for each member's machine which of this project's rules are in force, and which wait."""
    store, feed = caller.store, _feed_of(caller)
    only = caller.entry(name).id if name else None
    sync_team(caller.runtime, feed)
    with TeamClient.of(store) as client:
        members = client.call("GET", "/v1/members", protocol.Members).members
        reports = client.call("GET", f"/v1/projects/{feed.place}/holdings", protocol.HoldingsByMember).reports
    rules = sorted((rule for rule in team_rules(store, feed) if only in (None, rule.id)), key=lambda rule: rule.name)
    if only and not rules:
        raise NotFound(f"[{clip(name or '', 80)}] is no rule that the team has.")
    by_machine = {report.member: report for report in reports}
    machines = [
        _compared(store, feed, rules, machine, by_machine.get(machine.id))
        for member in members
        for machine in member.machines
        if not machine.revoked and (not machine.projects or feed.place in machine.projects)
    ]
    return Rollout(feed.place, {rule.name: rule.version for rule in rules if rule.status == "active"}, machines)


def team_history(
    caller: Caller, name: Annotated[str | None, "only this entry"] = None, limit: Annotated[int, "how many"] = 50
) -> TeamHistory:
    """Show who added, changed, removed or proposed which of the team's entries in this project, newest first."""
    if limit < 1:
        raise BadInput("--limit takes a number from 1.")
    store, feed = caller.store, _feed_of(caller)
    with TeamClient.of(store) as client:
        changes = list(_changes(store, feed, _all_records(client, feed.place)))
    wanted = {entry for entry, change in changes if not name or change.name == slug(name)}
    return TeamHistory([change for entry, change in reversed(changes) if entry in wanted][:limit])


def _feed_of(caller: Caller) -> Feed:
    project = project_to_share(caller)
    for feed in Feeds(caller.store).select("team", project=project.id):
        return feed
    raise NotFound(f"{project.name} does not sync with a team. Start with `toldonce team share` or `team subscribe`.")


def _compared(
    store: Store, feed: Feed, rules: list[Entry], machine: protocol.Member, report: protocol.ReportedHoldings | None
) -> MachineRules:
    seen = max(filter(None, [machine.seen, report.at if report else None]), default=None)
    found = MachineRules(machine.name, machine.id, machine.role, seen, report.at if report else None)
    held = {local_id(store, each.entry, feed.project): each for each in (report.entries if report else ())}
    for rule in rules if report else ():
        holding = held.get(rule.id)
        if rule.status != "active":
            found.removed.extend([rule.name] if holding and holding.in_force else [])
        elif not holding:
            found.missing.append(rule.name)
        elif holding.in_force and holding.in_force < rule.version:
            found.older[rule.name] = holding.in_force
        elif holding.in_force:
            found.in_force.append(rule.name)
        if holding and holding.waiting:
            found.waiting.append(rule.name)
    return found


def _all_records(client: TeamClient, project: str) -> Iterator[protocol.StoredRecord]:
    after, more = 0, True
    while more:
        page = client.call("GET", f"/v1/projects/{project}/records", protocol.RecordPage, after=after, proposals=1)
        yield from page.records
        more, after = page.more and page.cursor > after, page.cursor


def _changes(store: Store, feed: Feed, records: Iterator[protocol.StoredRecord]) -> Iterator[tuple[str, TeamChange]]:
    """Yield each entry's id with a change to it, oldest first."""
    last: dict[str, Content] = {}
    owned: dict[str, str] = {}  # each rule's owner at the time
    for stored in records:
        try:
            record = verified_record(stored.record)
        except BadInput:
            continue  # a sync reports it
        if record.type == "confirmation" or store.entries.is_purged(record.entry):
            continue
        head = head_of(record.carried.entries[0]) if record.carried else None
        before, is_proposal = last.get(record.entry), stored.proposal or record.proposal is not None
        fields: list[str] = []
        if head:
            now, signer = head.content, stored.record.signer
            if not is_proposal and (record.owner or (is_rule(now) and record.entry not in owned)):
                owned[record.entry] = record.owner.id if record.owner else signer
            is_owner = is_same_person(store, signer, owned.get(record.entry, signer))
            # The first release sends a proposal as it sends any change.
            is_proposal = is_proposal or not (record.owner or is_owner or is_admin(store, signer, feed))
            fields = [k for k, v in vars(now).items() if before and v != getattr(before, k) and k not in _NOT_THE_RULE]
            action, name = (
                "removed"
                if now.status in ("archived", "replaced")
                else "changed"
                if before or head.version > 1
                else "added",
                now.name,
            )
            last |= {} if is_proposal else {record.entry: now}
        else:
            here = store.entries.find(local_id(store, record.entry, feed.project))
            action, name = "withdrew", here.name if here else record.entry
        action = "proposed" if is_proposal and head else action
        at, version = stored.stored or record.at, head.version if head else None
        yield record.entry, TeamChange(at, stored.member, stored.record.signer, action, name, version, fields)
