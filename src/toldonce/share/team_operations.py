"""Being a member of a team. The server itself is in `toldonce.team`."""

import sys
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, Conflict, NotFound, Refused, ToldonceError
from toldonce.net.urls import is_loopback, server_root
from toldonce.share import choices
from toldonce.share.consent import standing
from toldonce.share.feeds import Feeds, listed, one_sync_at_a_time
from toldonce.share.identity import checked_name, is_called, own_identity
from toldonce.share.membership import (
    Membership,
    drop_membership,
    has_team,
    membership,
    remember,
    remembered,
    save_membership,
)
from toldonce.share.nightly import sync_all
from toldonce.share.operations import Corrections, Kinds, SyncReports, project_to_share, share_add, share_allow
from toldonce.share.pull import stop_pulling
from toldonce.share.rollout.watching import TeamWatch, send_unsent, sync_everything
from toldonce.share.signed import built
from toldonce.share.team import calls
from toldonce.share.team.check_in import check_in
from toldonce.share.team.health import TOO_OLD
from toldonce.share.team_client import TeamClient, TokenRefused, invite_line, join
from toldonce.share.team_feed import count_pending, drop_team_feeds, sync_team, team_feed
from toldonce.share.team_protocol import ROLES, Audit, Invite, Member, Members, NewInvite, Overview, Rights, Role
from toldonce.text.display import clip, counted, slug

NameThere = Annotated[str | None, "the project's name on the server; by default, found by its repository"]
Only = Annotated[list[str] | None, "limit them to this project on the server"]


@dataclass(frozen=True)
class Invited:
    line: str
    expires: str
    lines: dict[str, str] = field(default_factory=dict)  # by name, if several were invited

    def render(self) -> str:
        return "\n".join(f"For {name}:\n{line}" for name, line in self.lines.items()) or self.line


@dataclass(frozen=True)
class TeamAnswer:
    """What the server answered, and how it reads."""

    text: str
    data: dict[str, Any]

    def render(self) -> str:
        return self.text


@dataclass(frozen=True)
class SharedWithTeam:
    text: str
    sent: list[str]
    exit_code: int

    def render(self) -> str:
        return self.text


def team_join(
    caller: Caller,
    url: Annotated[str, "the server"],
    code: Annotated[str, "the invite"],
    manual: Annotated[bool, "subscribe to nothing, and trust nobody's rules, until you say so"] = False,
) -> Message:
    """Join a team, with the line that `toldonce team invite` printed. Your clones of the team's repositories get its
    entries, and its admins' rules hold with no further command. Nothing of yours is sent."""
    store, url = caller.store, server_root(url, "The team's URL")
    current = membership(store) if has_team(store) else None
    if current and current.url != url:
        raise Conflict(f"This memory is in {current.organisation} at {current.url}. First: toldonce team leave")
    joined, parts = join(store, url, code), urlsplit(url)
    lines = [
        f"Joined {joined.organisation} as {joined.member.name} ({joined.member.role}). From their next session on, "
        "agents can search it with team_recall."
    ]
    if current and current.organisation != joined.organisation:
        lines += _forget_team(caller)  # what was chosen for one organisation must not flow to another unasked
    save_membership(store, Membership(url, joined.token, joined.organisation))
    remember(store, "follows", not manual)
    if manual:
        lines.append("In a project, `toldonce team subscribe` has its entries delivered.")
    else:
        lines += _follow(caller, knows_roles=joined.member.person is not None)
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        lines.append("Careful: the server has no TLS, so anyone on the way can read your token and the entries.")
    return Message("\n".join(lines))


def team_leave(
    caller: Caller, force: Annotated[bool, "even as the only admin, or as an admin who cannot reach the server"] = False
) -> Message:
    """Give up this memory's token, and drop the team's entries that you have neither accepted nor changed."""
    joined, own_id = membership(caller.store), own_identity(caller.store).id
    remark, is_only_admin = "What you sent stays on the server.", False
    try:
        with TeamClient.of(caller.store) as client:
            if not (is_only_admin := not force and _is_only_admin(client, own_id)):
                client.call("DELETE", f"/v1/members/{own_id}", Member)
    except ToldonceError as error:
        if not (force or isinstance(error, TokenRefused)) and standing.role_of(caller.store, own_id) == "admin":
            raise Refused(
                f"{error} You may be its only admin, so nothing was changed. To leave, add --force."
            ) from None
        remark = f"The token was forgotten, but not revoked. {error}"
    if is_only_admin:
        raise Refused(
            f"You are the only admin of {joined.organisation}. First `toldonce team role NAME admin`, or add --force: "
            "then only `toldonce team create` on the server makes another. Joining again needs no leaving."
        )
    return Message("\n".join([f"Left {joined.organisation}. {remark}", *_forget_team(caller)]))


def _follow(caller: Caller, *, knows_roles: bool) -> list[str]:
    """Trust the admins, subscribe and sync, and return lines that say so."""
    store, admins = caller.store, standing.role_key("admin")
    if admins not in {each.whom for each in standing.granted(store)}:
        standing.grant(store, admins)
    trusted = (
        "You now trust its admins: their rules and changes apply here unasked. "
        "To end that: toldonce untrust --role admin"
    )
    lines = [trusted if knows_roles else f"{TOO_OLD} Ask its admin to upgrade toldonce there."]
    try:
        lines += sync_everything(caller.runtime, (caller.folder,) if caller.folder else ())
    except ToldonceError as error:
        lines.append(f"{error} The daemon tries again.")
    names = [store.projects.get(feed.project).name for feed in Feeds(store).select("team") if feed.listening]
    subscribed = f"Subscribed: {listed(names)}. " if names else ""
    return [
        *lines,
        f"{subscribed}A clone of one of the team's repositories subscribes when an agent first works in it.",
    ]


def _forget_team(caller: Caller) -> list[str]:
    """Drop the membership and all that rests on it, and return lines that say what went."""
    store = caller.store
    with one_sync_at_a_time(caller.runtime):
        projects = [store.projects.get(feed.project).name for feed in Feeds(store).select("team")]
        dropped = drop_team_feeds(caller.runtime)
        standing.forget_team(store)
        drop_membership(store)
    lines = [f"No longer synced with it: {listed(projects)}."] if projects else []
    return lines + ([f"Dropped, as you had neither accepted nor changed them: {listed(dropped)}."] if dropped else [])


def team_sync(caller: Caller, name: NameThere = None, corrections: Corrections = False) -> SyncReports:
    """Send this project's chosen entries to the team, and fetch the team's if it has subscribed.
    From then on the daemon does so by itself."""
    feed = team_feed(caller.store, project_to_share(caller), name)
    remember(caller.store, "silent", [each for each in remembered(caller.store, "silent") or () if each != feed.id])
    return SyncReports([sync_team(caller.runtime, feed, corrections=corrections)])


def team_subscribe(caller: Caller, name: NameThere = None) -> SyncReports:
    """Have the team's entries for this project delivered here, each with its origin."""
    feed = team_feed(caller.store, project_to_share(caller), name)
    Feeds(caller.store).update(feed.id, listening=True)
    synced = team_sync(caller)
    synced.reports[0].notes.insert(0, "Subscribed: the team's entries are delivered here, each with its origin.")
    return synced


def team_share(caller: Caller, name: NameThere = None, kind: Kinds = None) -> SharedWithTeam:
    """Share this project's rules with the team, those written later too, and subscribe.
    It shows every word that leaves. With `kind`, those kinds in place of rules."""
    team_feed(caller.store, project_to_share(caller), name)  # so that nothing is allowed if there is no team to reach
    share_allow(caller)
    chosen = share_add(caller, kind=kind or ["rule"], always=True)
    _, _, words = chosen.text.partition("\n")
    kinds = " and ".join(choices.chosen_kinds(caller.store, caller.own_project().id))
    synced = team_subscribe(caller, name)
    lines = [words, synced.render(), f"From now on every {kinds} that is written or changed here goes to the team."]
    return SharedWithTeam("\n".join(filter(None, lines)), synced.reports[0].sent, synced.exit_code)


def team_unsubscribe(caller: Caller) -> Message:
    """Stop fetching the team's entries, and drop those that you have neither accepted nor changed."""
    project, feeds = project_to_share(caller, even_paused=True), Feeds(caller.store)
    subscribed = [feed for feed in feeds.select("team", project=project.id) if feed.listening]
    if not subscribed:
        raise NotFound(f"{project.name} has not subscribed to a team.")
    removed = []
    for feed in subscribed:
        removed += stop_pulling(caller.runtime, feed=feeds.update(feed.id, listening=False))
    return Message(f"Unsubscribed, and dropped {counted(len(removed), 'entry', 'entries')}.")


def team_status(caller: Caller) -> TeamAnswer:
    """The team, your role, its projects, and what waits to be sent."""
    store, joined = caller.store, membership(caller.store)
    lines, data = [f"Team {joined.organisation} at {joined.url}"], dict[str, Any](url=joined.url, queued={})
    try:
        with TeamClient.of(store) as client:
            overview = client.call("GET", "/v1/me", Overview)
        data |= overview.model_dump(include={"organisation", "member", "projects", "protocol", "packs"})
        lines.append(f"You are {overview.member.name} ({overview.member.role}).")
        lines += [TOO_OLD] if overview.protocol < 2 else []
        lines += [f"  {listing.name}: {counted(listing.sequence, 'record')}" for listing in overview.projects]
    except ToldonceError as error:
        lines.append(str(error))
    for feed in Feeds(store).select("team"):
        name = store.projects.get(feed.project).name
        data["queued"][name] = count_pending(store, feed)
        state = "subscribed" if feed.listening else "not subscribed"
        lines.append(f"{name} syncs with {feed.title}: {state}, {counted(data['queued'][name], 'change')} to send.")
    return TeamAnswer("\n".join(lines), data)


def team_invite(
    caller: Caller,
    name: Annotated[str | None, "the newcomer's name; by default, the one they give themselves"] = None,
    role: Annotated[Role | None, "by default, writer"] = None,
    only: Only = None,
    days: Annotated[int, "until it expires"] = 7,
    url: Annotated[str | None, "the server as they reach it; by default, as you do"] = None,
    more: Annotated[list[str] | None, "further names, each of which gets a line"] = None,
) -> Invited:
    """As an admin, print a line that joins one other machine to the team. It works once.
    A member of that name loses at once what `role` and `only` leave out."""
    address = server_root(url, "--url") if url else membership(caller.store).url
    projects = [slug(project) for project in only or ()]
    names = list(dict.fromkeys(map(checked_name, filter(None, [name, *(more or ())]))))
    wanted = [
        built(NewInvite, role=role or "writer", name=each or None, projects=projects, days=days)
        for each in names or [""]
    ]
    lines = []
    with TeamClient.of(caller.store) as client:
        for terms in wanted:
            if terms.name and (role or projects):
                _lower_rights(client, terms, own_identity(caller.store).id)
            invite = client.call("POST", "/v1/invites", Invite, terms)
            lines.append(invite_line(address, invite.code))
        _keep_seals(caller, client)
    return Invited(lines[0], invite.expires, dict(zip(names, lines, strict=True)) if len(names) > 1 else {})


def team_members(caller: Caller) -> TeamAnswer:
    """As an admin, list the team's members."""
    with TeamClient.of(caller.store) as client:
        found = client.call("GET", "/v1/members", Members)
    lines = []
    for member in found.members:
        lines.append(f"{member.id}  {member.name} ({_rights_of(member)})")
        lines += [
            f"{each.id}    another machine" for each in member.machines if each.id != member.id and not each.revoked
        ]
    return TeamAnswer("\n".join(lines), found.model_dump())


def team_role(
    caller: Caller,
    member: Annotated[str, "a name or id"],
    role: Role,
    only: Only = None,
    all_projects: Annotated[bool, "lift their limit to some projects"] = False,
) -> Message:
    """As an admin, set a member's role. It holds at once, and no older invite gives back what it takes."""
    if only and all_projects:
        raise BadInput("Give --only or --all-projects, not both.")
    with TeamClient.of(caller.store) as client:
        found = _the_one(member, [candidate for candidate in _members_called(client, member) if not candidate.revoked])
        kept = [] if all_projects or role == "admin" else found.projects
        changed = _set_rights(client, found, built(Rights, role=role, projects=list(map(slug, only or kept))))
        _keep_seals(caller, client)
    return Message(f"{changed.name} ({changed.id}) is now: {_rights_of(changed)}.")


def team_revoke(
    caller: Caller,
    member: Annotated[str, "a name or id"],
    machine: Annotated[bool, "only the machine with that id, such as a lost laptop"] = False,
) -> Message:
    """As an admin, revoke all of a member's machines, the open invites that they made, and those in their name."""
    with TeamClient.of(caller.store) as client:
        called = _members_called(client, member)
        if machine:
            machines = [each for one in called for each in one.machines or [one] if not each.revoked]
            found = _the_one(member, [each for each in machines if is_called(member, each.name, each.id)])
            revoked = calls.revoke_machine(client, found.id)
        else:
            # One who has left may still hold an invite.
            found = _the_one(member, [candidate for candidate in called if not candidate.revoked] or called[-1:])
            own_id = own_identity(caller.store).id
            if own_id in {each.id for each in found.machines or [found]}:
                raise BadInput("That is you. Use `toldonce team leave`, or --machine with the id of another machine.")
            revoked = client.call("DELETE", f"/v1/members/{found.id}", Member)
        _keep_seals(caller, client)
    what = "one machine" if machine else "the tokens and the invites"
    return Message(f"Revoked {what} of {revoked.name} ({revoked.id}). What they shared stays.")


def team_audit(
    caller: Caller, limit: Annotated[int, "how many"] = 50, before: Annotated[int | None, "an event's number"] = None
) -> TeamAnswer:
    """As an admin, show who did what on the server, newest first."""
    with TeamClient.of(caller.store) as client:
        audit = client.call(
            "GET", "/v1/audit", Audit, None, limit=limit, **({} if before is None else {"before": before})
        )
    lines = [
        f"{event.number:>6} {event.at[:19]}Z {event.member} {event.action} {event.detail}" for event in audit.events
    ]
    return TeamAnswer("\n".join(lines), audit.model_dump())


def sync_with_team(caller: Caller, when: Literal["now", "due", "unsent"] = "now") -> Message:
    """Catch up with the team: now, if the daemon's watch finds it due, or if a change waits to be sent."""
    if when == "due":
        lines = caller.runtime.shared(TeamWatch).step()
    elif when == "unsent":
        lines = send_unsent(caller.runtime)
    else:
        lines = sync_all(caller.runtime, folders=False)
    return Message("\n".join(lines))


def _keep_seals(caller: Caller, client: TeamClient) -> None:
    """Note a change to the members now, so that this memory can put it back after a restore of the server."""
    with one_sync_at_a_time(caller.runtime), suppress(TokenRefused):  # an admin may have revoked themselves
        check_in(caller.store, client)


def _is_only_admin(client: TeamClient, own_id: str) -> bool:
    """Return whether this machine is the one admin of a team that has other members."""
    if calls.overview(client).member.role != "admin":
        return False
    members = client.call("GET", "/v1/members", Members).members
    machines = [each for member in members for each in member.machines or [member]]
    roles = {machine.role for machine in machines if machine.id != own_id and not machine.revoked}
    return bool(roles) and "admin" not in roles


def _members_called(client: TeamClient, handle: str) -> list[Member]:
    members = client.call("GET", "/v1/members", Members).members
    return [
        member
        for member in members
        if any(is_called(handle, each.name, each.id) for each in member.machines or [member])
    ]


def _the_one(handle: str, found: list[Member]) -> Member:
    if len(found) != 1:
        raise NotFound(
            f"{len(found)} members are called {clip(handle, 60)!r}. Take an id from `toldonce team members`."
        )
    return found[0]


def _set_rights(client: TeamClient, member: Member, rights: Rights) -> Member:
    return client.call("PUT", f"/v1/members/{member.id}/rights", Member, rights)


def _lower_rights(client: TeamClient, invite: NewInvite, own_id: str) -> None:
    """Take from the members of the invite's name what it does not grant. They gain nothing: anyone can take a name."""
    if invite.role == "admin":
        return
    for member in _members_called(client, invite.name or ""):
        if member.revoked or member.id == own_id or Rights(role=invite.role, projects=invite.projects).covers(member):
            continue
        shared = [name for name in member.projects or invite.projects if name in (invite.projects or member.projects)]
        if shared or not (member.projects and invite.projects):
            role = min(member.role, invite.role, key=ROLES.index)
            lowered = _set_rights(client, member, Rights(role=role, projects=shared))
        else:  # no project is left to them until they run the line
            lowered = client.call("DELETE", f"/v1/members/{member.id}", Member)
        print(f"{lowered.name} ({lowered.id}) is now: {_rights_of(lowered)}.", file=sys.stderr)


def _rights_of(member: Member) -> str:
    return ", ".join(["revoked" if member.revoked else member.role, *member.projects])
