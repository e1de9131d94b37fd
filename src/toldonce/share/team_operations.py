"""Being a member of a team. The server itself is in `toldonce.team`."""

import sys
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, Conflict, NotFound, ToldonceError
from toldonce.net.urls import is_loopback, server_root
from toldonce.share.feeds import Feeds
from toldonce.share.identity import checked_name, is_called, own_identity
from toldonce.share.membership import Membership, drop_membership, has_team, membership, save_membership
from toldonce.share.nightly import TEAM_EVERY_SECONDS, sync_all, sync_team_later
from toldonce.share.operations import Corrections, SyncReports, project_to_share
from toldonce.share.pull import stop_pulling
from toldonce.share.signed import built
from toldonce.share.team_client import TeamClient, invite_line, join
from toldonce.share.team_feed import count_pending, drop_team_feeds, sync_team, team_feed
from toldonce.share.team_protocol import ROLES, Audit, Invite, Member, Members, NewInvite, Overview, Rights, Role
from toldonce.text.display import clip, counted, slug

NameThere = Annotated[str | None, "the project's name on the server; by default, found by its repository"]
Only = Annotated[list[str] | None, "limit them to this project on the server"]


@dataclass(frozen=True)
class Invited:
    line: str
    expires: str

    def render(self) -> str:
        return self.line


@dataclass(frozen=True)
class TeamAnswer:
    """What the server answered, and how it reads."""

    text: str
    data: dict[str, Any]

    def render(self) -> str:
        return self.text


def team_join(caller: Caller, url: Annotated[str, "the server"], code: Annotated[str, "the invite"]) -> Message:
    """Join a team, with the line that `toldonce team invite` printed. Nothing is sent or received yet."""
    url = server_root(url, "The team's URL")
    current = membership(caller.store) if has_team(caller.store) else None
    if current and current.url != url:
        raise Conflict(f"This memory is in {current.organisation} at {current.url}. First: toldonce team leave")
    joined, parts = join(caller.store, url, code), urlsplit(url)
    if current and current.organisation != joined.organisation:
        drop_team_feeds(caller.runtime)  # what was chosen for one organisation must not flow to another unasked
    save_membership(caller.store, Membership(url, joined.token, joined.organisation))
    lines = [
        f"Joined {joined.organisation} as {joined.member.name} ({joined.member.role}). From their next session on, "
        "agents can search it with team_recall.",
        "In a project, `toldonce team subscribe` has its entries delivered and `toldonce team sync` sends yours.",
    ]
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        lines.append("Careful: the server has no TLS, so anyone on the way can read your token and the entries.")
    return Message("\n".join(lines))


def team_leave(caller: Caller) -> Message:
    """Give up this memory's token, and drop the team's entries that you have neither accepted nor changed."""
    joined, remark = membership(caller.store), "What you sent stays on the server."
    try:
        with TeamClient.of(caller.store) as client:
            client.call("DELETE", f"/v1/members/{own_identity(caller.store).id}", Member)
    except ToldonceError as error:
        remark = f"The token was forgotten, but not revoked. {error}"
    drop_team_feeds(caller.runtime)
    drop_membership(caller.store)
    return Message(f"Left {joined.organisation}. {remark}")


def team_sync(caller: Caller, name: NameThere = None, corrections: Corrections = False) -> SyncReports:
    """Send this project's chosen entries to the team, and fetch the team's if it has subscribed.
    From then on the daemon does so by itself."""
    feed = team_feed(caller.store, project_to_share(caller), name)
    sync_team_later(caller.store, TEAM_EVERY_SECONDS)
    return SyncReports([sync_team(caller.runtime, feed, corrections=corrections)])


def team_subscribe(caller: Caller, name: NameThere = None) -> SyncReports:
    """Have the team's entries for this project delivered here, each with its origin."""
    feed = team_feed(caller.store, project_to_share(caller), name)
    Feeds(caller.store).update(feed.id, listening=True)
    synced = team_sync(caller)
    synced.reports[0].notes.insert(0, "Subscribed: the team's entries are delivered here, each with its origin.")
    return synced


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
        data |= overview.model_dump()
        lines.append(f"You are {overview.member.name} ({overview.member.role}).")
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
) -> Invited:
    """As an admin, print a line that joins one other machine to the team. It works once.
    A member of that name loses at once what `role` and `only` leave out."""
    address = server_root(url, "--url") if url else membership(caller.store).url
    projects = [slug(project) for project in only or ()]
    wanted = built(
        NewInvite, role=role or "writer", name=checked_name(name) if name else None, projects=projects, days=days
    )
    with TeamClient.of(caller.store) as client:
        if wanted.name and (role or projects):
            _lower_rights(client, wanted, own_identity(caller.store).id)
        invite = client.call("POST", "/v1/invites", Invite, wanted)
    return Invited(invite_line(address, invite.code), invite.expires)


def team_members(caller: Caller) -> TeamAnswer:
    """As an admin, list the team's members."""
    with TeamClient.of(caller.store) as client:
        found = client.call("GET", "/v1/members", Members)
    lines = [f"{member.id}  {member.name} ({_rights_of(member)})" for member in found.members]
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
    return Message(f"{changed.name} ({changed.id}) is now: {_rights_of(changed)}.")


def team_revoke(caller: Caller, member: Annotated[str, "a name or id"]) -> Message:
    """As an admin, revoke a member's token, the open invites that they made, and those in their name."""
    with TeamClient.of(caller.store) as client:
        called = _members_called(client, member)
        # One who has left may still hold an invite.
        found = _the_one(member, [candidate for candidate in called if not candidate.revoked] or called[-1:])
        revoked = client.call("DELETE", f"/v1/members/{found.id}", Member)
    return Message(f"Revoked the token and the invites of {revoked.name} ({revoked.id}). What they shared stays.")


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


def sync_with_team(caller: Caller) -> Message:
    """Catch up with the team, and queue the next time."""
    return Message("\n".join(sync_all(caller.runtime, folders=False)))


def _members_called(client: TeamClient, handle: str) -> list[Member]:
    members = client.call("GET", "/v1/members", Members).members
    return [member for member in members if is_called(handle, member.name, member.id)]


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
