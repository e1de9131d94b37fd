"""A project on the team server, as a feed; and searching the server without taking anything in."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from toldonce.errors import BadInput, Conflict, Unavailable
from toldonce.model.entry import Entry, Version
from toldonce.model.hit import Hit
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.share import team_protocol
from toldonce.share.feeds import Feed, Feeds, Synced, listed, one_sync_at_a_time
from toldonce.share.identity import label
from toldonce.share.membership import remembered
from toldonce.share.peers import Peer, Peers
from toldonce.share.pull import Puller, pull_again, retry_after_upgrade, retry_waiting, stop_pulling
from toldonce.share.push import OutgoingRecord, Pusher, push_again
from toldonce.share.records import are_unrelated, fingerprints_of, has_remote, verified_record
from toldonce.share.team.check_in import check_in
from toldonce.share.team.holdings import report_holdings
from toldonce.share.team_client import TeamClient
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, slug

RECALL_SECONDS = 5


def team_feed(store: Store, project: Project, name: str | None) -> Feed:
    """Return the project's team feed, made if need be.

    On the server it is `name`, or else the project of the same repository, or else one named as here.
    """
    feeds = Feeds(store)
    feed = next(iter(feeds.select("team", project=project.id)), None)
    if name is not None and not slug(name):
        raise BadInput(f"The name {clip(name, 80)!r} has no letter or digit.")
    if feed and feed.highest and name and slug(name) != feed.place:
        raise Conflict(f"{project.name} is already the team's project {feed.place}.")
    if feed and not name:
        return feed
    with TeamClient.of(store) as client:
        overview = client.call("GET", "/v1/me", team_protocol.Overview)
    place = slug(name or "") or same_repository(store, project.id, overview) or _by_name(store, project, overview)
    if (limits := overview.member.projects) and place not in limits:
        raise BadInput(f"Your token is limited to {listed(limits)}. Add one of these names to the command.")
    with store.transaction():
        if feed and feed.place != place:
            feeds.remove(feed)
        listening = feed.listening if feed else bool(remembered(store, "follows"))
        return feeds.update(feeds.add(project.id, "team", place).id, listening=listening)


def drop_team_feeds(runtime: Runtime) -> list[str]:
    """Forget every project's team feed, and return the names of the entries that go with them."""
    dropped = []
    for feed in Feeds(runtime.store).select("team"):
        dropped += stop_pulling(runtime, feed=feed)
        Feeds(runtime.store).remove(feed)
    return dropped


def count_pending(store: Store, feed: Feed) -> int:
    return len(Pusher(store, feed, Synced(feed.title)).pending())


def sync_team(runtime: Runtime, feed: Feed, *, corrections: bool = False, deadline: float = math.inf) -> Synced:
    """Pull and push. Past the `deadline`, a time of `time.monotonic`, the rest is left for the next sync."""
    store = runtime.store
    try:
        with one_sync_at_a_time(runtime), TeamClient.of(store) as client:
            overview = check_in(store, client)
            retry_after_upgrade(store)
            retry_waiting(store, feed)
            feed = _catch_up_with_server(store, Feeds(store).get(feed.id), overview)
            report = Synced(feed.title)
            if feed.listening and feed.highest > feed.cursor:
                _pull(runtime, client, feed, report, deadline)
            elif not feed.listening and feed.highest:
                report.notes.append("Not subscribed, so nothing was fetched. To fetch: toldonce team subscribe")
            _send(store, client, feed, overview, report, corrections, deadline)
            after = Feeds(store).get(feed.id)
            if overview.protocol > 1 and after.highest:
                report_holdings(store, client, after)
                if after.highest > feed.highest:
                    check_in(store, client)
            if overview.projects and not (feed.highest or report.sent):
                others = listed([listing.name for listing in overview.projects])
                report.notes.append(f"It has no records yet. The team has: {others}. To use one, add its name.")
            Feeds(store).record_sync(feed)
    except Unavailable as error:
        waiting = counted(count_pending(store, feed), "change")
        raise Unavailable(f"{error} Nothing is lost: the next sync catches up, with {waiting} to send.") from None
    return report


def search_team(store: Store, query: str, k: int) -> list[Hit]:
    """Return the server's matches, without any that is badly signed, from a distrusted peer, or purged here."""
    question = team_protocol.SearchQuery(query=redact(query)[: team_protocol.QUERY_CHARACTERS], k=k)
    with TeamClient.of(store, seconds=RECALL_SECONDS) as client:
        matches = client.call("POST", "/v1/search", team_protocol.Matches, question)
    hits = []
    for match in matches.hits:
        peer = Peers(store).find(match.record.signer)
        with suppress(BadInput):
            if (not peer or peer.trusted is not False) and (head := verified_record(match.record).head):
                hits += (
                    [] if store.entries.is_purged(head.entry) else [_hit(match, head, store.entries.find(head.entry))]
                )
    return hits


def _hit(match: team_protocol.Match, head: Version, ours: Entry | None) -> Hit:
    return Hit(
        **vars(replace(head.content, pinned=False)),
        id=head.entry,
        project=match.project,
        version=head.version,
        version_id=head.id,
        author=head.author,
        origin=label(match.member, match.record.signer),
        created=head.recorded,
        updated=head.recorded,
        accepted=bool(ours and ours.accepted and ours.version_id == head.id),
        score=match.score,
    )


def same_repository(store: Store, project: str, overview: team_protocol.Overview) -> str | None:
    """Return the name of the team's project that is this repository, if there is one."""
    ours = set(fingerprints_of(store, project))
    for candidate in overview.projects:
        if has_remote(ours.intersection(candidate.marks)):
            return candidate.name
    for candidate in overview.projects:
        # Copies of a template share their root commit, so it counts only where remotes cannot.
        if ours.intersection(candidate.marks) and not (has_remote(ours) and has_remote(candidate.marks)):
            return candidate.name
    return None


def _by_name(store: Store, project: Project, overview: team_protocol.Overview) -> str:
    name = overview.member.projects[0] if len(overview.member.projects) == 1 else project.name
    if any(
        listing.name == name and are_unrelated(fingerprints_of(store, project.id), listing.marks)
        for listing in overview.projects
    ):
        raise Conflict(f"The team's project {name} is another repository. Add a name for this one to the command.")
    return name


def _catch_up_with_server(store: Store, feed: Feed, overview: team_protocol.Overview) -> Feed:
    """Return the feed with the server's latest sequence number, after following a new name or a restored backup."""
    feeds, sequences = Feeds(store), {listing.name: listing.sequence for listing in overview.projects}
    if not feed.highest and feed.place not in sequences and feed.synced:
        # Someone else has since begun this repository's project, under another name.
        other_name = same_repository(store, feed.project, overview)
        if other_name and not feeds.at("team", other_name):
            feed = feeds.update(feed.id, place=other_name)
    with store.transaction():
        if sequences.get(feed.place, 0) < feed.highest:  # a restore, which a 0.1.0 server does not report
            pull_again(store, [feed.id])
            push_again(store, feed)
        return feeds.update(feed.id, highest=sequences.get(feed.place, 0))


def _pull(runtime: Runtime, client: TeamClient, feed: Feed, report: Synced, deadline: float) -> None:
    store, more = runtime.store, True
    with Puller(runtime, feed, report) as puller:
        while more and time.monotonic() < deadline:
            page = client.call(
                "GET", f"/v1/projects/{feed.place}/records", team_protocol.RecordPage, after=feed.cursor, proposals=1
            )
            for signer, name in {stored.record.signer: stored.member for stored in page.records}.items():
                Peers(store).meet(Peer(signer, name, None))
            puller.pull(stored.record for stored in page.records if not stored.proposal)
            puller.pull((stored.record for stored in page.records if stored.proposal), as_proposals=True)
            # The cursor passes refused records too. `retry_after_upgrade` sets it back for them.
            more = page.more and page.cursor > feed.cursor
            feed = Feeds(store).update(feed.id, cursor=page.cursor, highest=max(feed.highest, page.cursor))


def _send(
    store: Store,
    client: TeamClient,
    feed: Feed,
    overview: team_protocol.Overview,
    report: Synced,
    corrections: bool,
    deadline: float,
) -> None:
    """Push what the member's role allows: records, or a reader's proposals."""
    if feed.id in (remembered(store, "silent") or ()):
        report.notes.append(
            "This project subscribed by itself. Its chosen entries leave after one `toldonce team sync`."
        )
    elif overview.member.role != "reader":
        _push(store, client, feed, report, corrections, deadline, "records")
    elif overview.protocol > 1 and feed.highest:
        _push(store, client, feed, report, corrections, deadline, "proposals")
        report.notes += ["You are a reader, so what you sent are proposals."] if report.sent else []
    elif count_pending(store, feed):
        cause = "the team has no such project yet" if overview.protocol > 1 else "the server needs an upgrade"
        report.notes.append(f"You are a reader, and your chosen entries were not proposed: {cause}.")


def _push(
    store: Store, client: TeamClient, feed: Feed, report: Synced, corrections: bool, deadline: float, route: str
) -> None:
    pusher = Pusher(store, feed, report)
    batches = deque(_batches(pusher.pending(corrections=corrections)))
    while batches and time.monotonic() < deadline:
        pusher.begin(batch := batches.popleft())
        body = team_protocol.RecordBatch(records=[outgoing.signed for outgoing in batch])
        try:
            acknowledged = client.call("POST", f"/v1/projects/{feed.place}/{route}", team_protocol.Acknowledged, body)
        except BadInput as error:
            # The server takes all of a batch or none, and one entry that it refuses must not hold up the rest.
            if len(batch) > 1:
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            else:
                report.refused.append(f"[{batch[0].name or batch[0].record.entry}] {error}")
        else:
            pusher.finish(batch)
            Feeds(store).update(feed.id, highest=acknowledged.sequence)


def _batches(records: list[OutgoingRecord]) -> Iterator[list[OutgoingRecord]]:
    batch: list[OutgoingRecord] = []
    size = 0
    for outgoing in records:
        batch.append(outgoing)
        size += len(outgoing.signed.line())
        if len(batch) == team_protocol.BATCH_RECORDS or size > team_protocol.PAGE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
