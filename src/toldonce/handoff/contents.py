"""What goes into a pack, how it is shown, and how it is taken in."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from toldonce.delivery.episodes import close_sessions
from toldonce.errors import BadInput, NotFound, Refused
from toldonce.handoff.packs import Pack, Transcript
from toldonce.history.turns import Turns
from toldonce.ingest.record import embed_later, record
from toldonce.model import times
from toldonce.model.conversation import Conversation, ToolCall, Turn
from toldonce.model.entry import GLOBAL, Entry
from toldonce.model.graph import Graph
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.share.arrival import take_in
from toldonce.share.feeds import listed
from toldonce.share.identity import own_identity
from toldonce.share.outgoing import known_to, note_disclosed, quotes, require_allowed, secrets_of
from toldonce.share.peers import Card, Peer, Peers
from toldonce.share.records import SHARED_KINDS, are_unrelated, head_of, marks_of
from toldonce.store.graph import to_plain
from toldonce.store.merge import Merged
from toldonce.store.redact import secrets_in
from toldonce.store.store import Store
from toldonce.text.display import clip, counted

_BY_PASSPHRASE = "passphrase"  # the audience of a pack that has no named recipient
_WORK_DAYS = 30
_MOST_EPISODES = 3


def recipients_of(store: Store, handles: Sequence[str]) -> list[Peer]:
    peers, found = Peers(store), {}
    for handle in handles:
        peer = peers.resolve(handle)
        known = peers.find(peer.id)
        if not peer.recipient:
            raise BadInput(f"{peer.label} is known only from the team. Ask them for their `toldonce peer card`.")
        if known and known.trusted is False:
            raise Refused(f"You do not trust {known.label}. To change that: toldonce trust {peer.id}")
        # Anyone who can write to a shared folder can leave a card there, under any name.
        is_exact = handle == peer.id or os.path.isfile(os.path.expanduser(handle))
        if not (is_exact or peer.trusted or known_to(store, peer.id)):
            raise Refused(f"{peer.name} is not yet trusted. If their id is {peer.id}, give that, or their card.")
        found[peer.id] = peer
    return list(found.values())


def require_sendable(store: Store, named: Sequence[Entry], *, corrections: bool) -> None:
    for entry in named:
        if entry.project != GLOBAL:
            require_allowed(store.projects.get(entry.project))
        if entry.kind not in SHARED_KINDS:
            raise Refused(f"[{entry.name}] is a recorded {entry.kind}. Conversations leave only with --transcript.")
        if quotes(entry) and not corrections:
            raise Refused(f"[{entry.name}] quotes you, so it leaves only with --corrections.")


def audiences(recipients: Sequence[Peer]) -> list[str]:
    return [peer.id for peer in recipients] or [_BY_PASSPHRASE]


def retired_since(store: Store, project: Project, recipients: Sequence[Peer]) -> list[Entry]:
    """Entries that every recipient has, and that have been replaced or forgotten here."""
    known = set.intersection(*(known_to(store, audience) for audience in audiences(recipients)))
    retired = store.entries.select([project.id], kinds=SHARED_KINDS, statuses=["replaced", "archived"])
    return [entry for entry in retired if entry.id in known and entry.kind != "lesson"]


def work_in_flight(runtime: Runtime, project: Project) -> list[Entry]:
    """The latest episodes that changed files. The others are only conversation."""
    close_sessions(runtime, project)
    condition = """e.project = ? AND e.kind = 'episode' AND e.status = 'active' AND e.updated > ?
                   AND v.content -> '$.details.working.files' != '{}'
                   ORDER BY e.updated DESC LIMIT ?"""
    return runtime.store.entries.where(
        condition, project.id, times.shifted(times.now(), days=-_WORK_DAYS), _MOST_EPISODES
    )


def transcripts(store: Store, project: Project, work: Sequence[Entry]) -> list[Transcript]:
    """The project's latest conversation, and those in which the work in flight was done."""
    turns = Turns(store.db)
    own = [each for each in turns.conversations([project.id]) if not each.origin and each.client != "events"]
    if not own:
        raise NotFound(
            "No conversation is recorded for this project. Run `toldonce ingest`, or leave out --transcript."
        )
    behind = {episode.source.get("conversation") for episode in work if episode.source}
    return [
        Transcript(
            id=each.id,
            client=each.client,
            started=each.started or times.now(),
            steps=[step for step in turns.steps(each.id) if isinstance(step, Turn | ToolCall)],
        )
        for each in own
        if each is own[0] or each.id in behind
    ]


def refuse_secrets(graph: Graph, spoken: Sequence[Transcript]) -> None:
    found = {f"[{head_of(history).content.name}]": secrets_of(history) for history in graph.entries}
    for transcript in spoken:
        texts = (value for step in transcript.steps for value in vars(step).values() if isinstance(value, str))
        found[f"The conversation {transcript.id}"] = sorted({kind for text in texts for kind in secrets_in(text)})
    if faults := [f"{what} holds a secret ({', '.join(kinds)})." for what, kinds in found.items() if kinds]:
        raise Refused(f"Nothing was written. {' '.join(faults[:10])} Revise that, or leave it out.")


def contents(graph: Graph, spoken: Sequence[Transcript]) -> Iterator[str]:
    """Every entry, with all that it would do on its own: be pinned, or hold a command."""
    order = (*SHARED_KINDS, "episode")
    for content in sorted((head_of(each).content for each in graph.entries), key=lambda each: order.index(each.kind)):
        is_work = content.kind == "episode"
        facts = [
            "work in flight" if is_work else content.kind,
            content.progress,
            content.status if content.status != "active" else None,
            "global" if content.scope == "global" else None,
            "pinned" if content.pinned else None,
            *(f"holds `{clip(cue, 80)}`" for cue in content.forbids),
        ]
        yield f"  [{content.name}] ({', '.join(filter(None, facts))}) {clip(content.text, 600 if is_work else 200)}"
    for transcript in spoken:
        turns = counted(sum(isinstance(step, Turn) for step in transcript.steps), "turn")
        yield f"  transcript of {transcript.started[:10]} ({clip(transcript.client, 40)}, {turns})"


def pack_of(store: Store, project: Project, recipients: Sequence[Peer], graph: Graph, spoken: list[Transcript]) -> Pack:
    identity = own_identity(store)
    return Pack(
        sender=Card(name=identity.name, recipient=identity.recipient),
        recipients=[peer.id for peer in recipients],
        made=times.now(),
        project=project.name,
        marks=marks_of(store, project.id),
        graph=to_plain(graph),
        transcripts=spoken,
    )


def note_handed(store: Store, graph: Graph, recipients: Sequence[Peer]) -> None:
    with store.transaction():
        for peer in recipients:
            Peers(store).meet(peer)
        for audience in audiences(recipients):
            for history in graph.entries:
                note_disclosed(store, history.id, audience, [each.id for each in history.versions])


def introduce(store: Store, sender: Peer, pack: Pack, project: Project | None) -> tuple[Peer, list[str]]:
    """The sender as known here, and what the user should know before accepting."""
    known = Peers(store).find(sender.id)
    if known and known.trusted is False:
        raise Refused(
            f"The pack is from {known.label}, whom you do not trust. To change that: toldonce trust {known.id}"
        )
    sender = known if known and known.trusted else sender
    standing = "trusted" if sender.trusted else "met before" if known else "new to this memory"
    lines = [f"From {sender.name} (id {sender.id}, {standing}), project {pack.project}, {pack.made[:10]}:"]
    if not known and any(peer.name == sender.name for peer in Peers(store).all()):
        lines.insert(0, f"Careful: this is not the {sender.name} that you know. The id differs.")
    if project and are_unrelated(marks_of(store, project.id), pack.marks):
        lines.insert(0, f"Careful: the pack is from another repository than {project.name}.")
    return sender, lines


def outcome(store: Store, project: Project, merged: Merged) -> Iterator[str]:
    def names(ids: Sequence[str]) -> str:
        return listed([entry.name for entry in store.entries.many(ids)])

    yield (
        f"Accepted into {project.name}: {len(merged.added):,} new, {len(merged.changed):,} changed, "
        f"{merged.unchanged:,} already here. The next session starts with this in its briefing."
    )
    if merged.conflicts:
        yield f"In conflict, for you or the agent to settle: {names([one for one, _ in merged.conflicts])}."
    if merged.unpinned:
        yield f"Not pinned, as the cap is reached: {names(merged.unpinned)}."
    if merged.purged:
        yield f"Left out, as purged here: {counted(merged.purged, 'entry', 'entries')}."


def require_sound(graph: Graph) -> None:
    if any(each.content.kind not in (*SHARED_KINDS, "episode") for entry in graph.entries for each in entry.versions):
        raise BadInput("The pack holds a kind of entry that is never handed over.")


def accept_pack(runtime: Runtime, project: Project, sender: Peer, pack: Pack, graph: Graph) -> Merged:
    """Global entries stay global only in a pack for one's own machine; another person's stay in the project."""
    store, is_own = runtime.store, not pack.recipients
    everywhere = [each for each in graph.entries if is_own and head_of(each).content.scope == "global"]
    apart = {each.id for each in everywhere}
    here = replace(graph, entries=[each for each in graph.entries if each.id not in apart])
    with store.transaction():
        Peers(store).meet(sender)
        audience = _BY_PASSPHRASE if is_own else sender.id
        merged = take_in(store, here, project.id, origin=sender.label, audience=audience, accepted=True)
        also = take_in(
            store, Graph(everywhere, graph.links), GLOBAL, origin=sender.label, audience=audience, accepted=True
        )
    for outcome, value in vars(also).items():
        setattr(merged, outcome, getattr(merged, outcome) + value)
    for transcript in pack.transcripts:
        # Under an id of its own, so that it can never add turns to a conversation that took place here.
        conversation = Conversation(
            id=f"{sender.id[:8]}-{transcript.id}",
            client=transcript.client,
            started=transcript.started,
            origin=sender.label,
        )
        record(runtime, project, conversation, transcript.steps)
        embed_later(runtime)
    runtime.index.catch_up()
    return merged
