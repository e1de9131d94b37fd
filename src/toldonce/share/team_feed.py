"""A project on the team server, as a feed; and searching the server without taking anything in."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from toldonce.errors import BadInput, Conflict, Unavailable
from toldonce.model.entry import Hit
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.share import team_protocol as wire
from toldonce.share.feeds import Feed, Feeds, Synced, listed, one_sync_at_a_time
from toldonce.share.identity import label
from toldonce.share.peers import Peer, Peers
from toldonce.share.pull import Puller, pull_again, stop_pulling
from toldonce.share.push import OutgoingRecord, Pusher
from toldonce.share.records import are_unrelated, has_remote, marks_of, opened
from toldonce.share.team_client import TeamClient
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, slug

RECALL_SECONDS = 5


def team_feed(store: Store, project: Project, name: str | None) -> Feed:
    """The project's feed. On the server it is `name`, or the project of the same repository, or one named as here."""
    feeds = Feeds(store)
    feed = next(iter(feeds.of(project.id, "team")), None)
    if name is not None and not slug(name):
        raise BadInput(f"The name {clip(name, 80)!r} has no letter or digit.")
    if feed and feed.highest and name and slug(name) != feed.place:
        raise Conflict(f"{project.name} is already the team's project {feed.place}.")
    if feed and not name:
        return feed
    with TeamClient.of(store) as client:
        standing = client.call("GET", "/v1/me", wire.Standing)
    place = slug(name or "") or _same_repository(store, project.id, standing) or _by_name(store, project, standing)
    if (limits := standing.member.projects) and place not in limits:
        raise BadInput(f"Your token is limited to {listed(limits)}. Add one of these names to the command.")
    with store.transaction():
        if feed and feed.place != place:
            feeds.untie(feed)
        return feeds.change(feeds.tie(project.id, "team", place), listening=bool(feed and feed.listening))


def drop_team_feeds(runtime: Runtime) -> None:
    for feed in Feeds(runtime.store).where("sort = 'team'"):
        stop_pulling(runtime, feed=feed)
        Feeds(runtime.store).untie(feed)


def queued(store: Store, feed: Feed) -> int:
    return len(Pusher(store, feed, Synced(feed.title)).due())


def sync_team(runtime: Runtime, feed: Feed, *, corrections: bool = False, deadline: float = math.inf) -> Synced:
    """Past the `deadline`, a time of `time.monotonic`, the rest is left for the next sync."""
    store = runtime.store
    try:
        with one_sync_at_a_time(runtime), TeamClient.of(store) as client:
            standing = client.call("GET", "/v1/me", wire.Standing)
            feed = _in_step(store, Feeds(store).where("id = ?", feed.id)[0], standing)
            report = Synced(feed.title)
            if feed.listening and feed.highest > feed.cursor:
                _pull(runtime, client, feed, report, deadline)
            if standing.member.role != "reader":
                _publish(store, client, feed, report, corrections, deadline)
            elif queued(store, feed):
                report.notes.append("You are a reader, so your chosen entries were not sent.")
            if standing.projects and not (feed.highest or report.sent):
                others = listed([each.name for each in standing.projects])
                report.notes.append(f"It has no records yet. The team has: {others}. To use one, add its name.")
            Feeds(store).note_synced(feed)
    except Unavailable as error:
        waiting = counted(queued(store, feed), "change")
        raise Unavailable(f"{error} Nothing is lost: the next sync catches up, with {waiting} to send.") from None
    return report


def search_team(store: Store, query: str, k: int) -> list[Hit]:
    question = wire.Question(query=redact(query)[: wire.QUERY_CHARACTERS], k=k)
    with TeamClient.of(store, seconds=RECALL_SECONDS) as client:
        matches = client.call("POST", "/v1/search", wire.Matches, question)
    hits = []
    for match in matches.hits:
        peer = Peers(store).find(match.record.signer)
        with suppress(BadInput):  # what its signer did not sign is not shown
            if (not peer or peer.trusted is not False) and (head := opened(match.record).head):
                hit = Hit(
                    **vars(replace(head.content, pinned=False)),
                    id=head.entry,
                    project=match.project,
                    version=head.version,
                    version_id=head.id,
                    author=head.author,
                    origin=label(match.member, match.record.signer),
                    created=head.recorded,
                    updated=head.recorded,
                    accepted=False,
                    score=match.score,
                )
                hits.append(hit)
    return hits


def _same_repository(store: Store, project: str, standing: wire.Standing) -> str | None:
    """A root commit counts only where a remote cannot: copies of a template share one."""
    marks = set(marks_of(store, project))
    for sort in ("remote:", "root:"):
        for each in standing.projects:
            if any(mark.startswith(sort) for mark in marks & set(each.marks)) and (
                sort == "remote:" or not (has_remote(marks) and has_remote(each.marks))
            ):
                return each.name
    return None


def _by_name(store: Store, project: Project, standing: wire.Standing) -> str:
    name = standing.member.projects[0] if len(standing.member.projects) == 1 else project.name
    if any(each.name == name and are_unrelated(marks_of(store, project.id), each.marks) for each in standing.projects):
        raise Conflict(f"The team's project {name} is another repository. Add a name for this one to the command.")
    return name


def _in_step(store: Store, feed: Feed, standing: wire.Standing) -> Feed:
    feeds, sequences = Feeds(store), {each.name: each.sequence for each in standing.projects}
    if not feed.highest and feed.place not in sequences and feed.synced:
        # Someone else has since begun this repository's project, under another name.
        begun = _same_repository(store, feed.project, standing)
        if begun and not feeds.where("sort = 'team' AND place = ?", begun):
            feed = feeds.change(feed, place=begun)
    with store.transaction():
        if sequences.get(feed.place, 0) < feed.highest:  # the server was restored from a backup
            pull_again(store, [feed.id])
            store.db.run("UPDATE sent SET record = NULL WHERE feed = ?", feed.id)
        return feeds.change(feed, highest=sequences.get(feed.place, 0))


def _pull(runtime: Runtime, client: TeamClient, feed: Feed, report: Synced, deadline: float) -> None:
    store, more = runtime.store, True
    with Puller(runtime, feed, report) as listener:
        while more and time.monotonic() < deadline:
            page = client.call("GET", f"/v1/projects/{feed.place}/records", wire.RecordPage, after=feed.cursor)
            for signer, name in {each.record.signer: each.member for each in page.records}.items():
                Peers(store).meet(Peer(signer, name, None))
            listener.hear(each.record for each in page.records)
            more = page.more and page.cursor > feed.cursor
            feed = Feeds(store).change(feed, cursor=page.cursor, highest=max(feed.highest, page.cursor))


def _publish(store: Store, client: TeamClient, feed: Feed, report: Synced, corrections: bool, deadline: float) -> None:
    speaker = Pusher(store, feed, report)
    batches = deque(_batches(speaker.due(corrections=corrections)))
    while batches and time.monotonic() < deadline:
        speaker.begin(batch := batches.popleft())
        body = wire.RecordBatch(records=[statement.signed for statement in batch])
        try:
            acknowledged = client.call("POST", f"/v1/projects/{feed.place}/records", wire.Acknowledged, body)
        except BadInput as error:
            # The server takes all of a batch or none, and one entry that it refuses must not hold up the rest.
            if len(batch) > 1:
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            else:
                report.refused.append(f"[{batch[0].name or batch[0].record.entry}] {error}")
        else:
            speaker.finish(batch)
            Feeds(store).change(feed, highest=acknowledged.sequence)


def _batches(statements: list[OutgoingRecord]) -> Iterator[list[OutgoingRecord]]:
    batch: list[OutgoingRecord] = []
    size = 0
    for statement in statements:
        batch.append(statement)
        size += len(statement.signed.line())
        if len(batch) == wire.BATCH_RECORDS or size > wire.PAGE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
