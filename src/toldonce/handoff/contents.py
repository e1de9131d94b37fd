"""What goes into a pack, how it is shown, and how it is taken in."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from toldonce.delivery.episodes import close_sessions
from toldonce.delivery.working_state import WorkingState
from toldonce.errors import BadInput, NotFound, Refused
from toldonce.handoff.packs import Cover, Pack, Transcript
from toldonce.history.turns import Turns
from toldonce.ingest.record import embed_later, record
from toldonce.model import times
from toldonce.model.conversation import Conversation, ToolCall, Turn
from toldonce.model.entry import GLOBAL, REPOSITORY, UNCLAIMED, Entry
from toldonce.model.graph import Graph
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.share.disclosures import entries_known_to, record_disclosed
from toldonce.share.feeds import listed
from toldonce.share.identity import own_identity
from toldonce.share.incoming import local_id, merge_incoming
from toldonce.share.outgoing import quotes_user, require_allowed, secrets_of
from toldonce.share.peers import Card, Peer, Peers
from toldonce.share.records import SHARED_KINDS, are_unrelated, fingerprints_of, head_of
from toldonce.store.graph.contents import entry_lines, field_lines, indented
from toldonce.store.graph.merge import Merged
from toldonce.store.graph.plain import to_plain
from toldonce.store.graph.rewrite import amend
from toldonce.store.redact import secrets_in
from toldonce.store.store import Store
from toldonce.text.display import counted

_BY_PASSPHRASE = "passphrase"  # the audience of a pack that has no named recipient
_WORK_DAYS = 30
_MOST_EPISODES = 3


def recipients_of(store: Store, handles: Sequence[str]) -> list[Peer]:
    """Return the peers that the handles name, or refuse one that may not get a pack."""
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
        if not (is_exact or peer.trusted or entries_known_to(store, peer.id)):
            raise Refused(f"{peer.name} is not yet trusted. If their id is {peer.id}, give that, or their card.")
        found[peer.id] = peer
    return list(found.values())


def require_sendable(store: Store, named: Sequence[Entry], *, corrections: bool) -> None:
    for entry in named:
        if entry.project != GLOBAL:
            require_allowed(store.projects.get(entry.project))
        if entry.kind not in SHARED_KINDS:
            raise Refused(f"[{entry.name}] is a recorded {entry.kind}. Conversations leave only with --transcript.")
        if entry.origin == REPOSITORY:
            raise Refused(f"[{entry.name}] is the repository's, and travels with it.")
        if quotes_user(entry) and not corrections:
            raise Refused(f"[{entry.name}] quotes you, so it leaves only with --corrections.")


def audiences(recipients: Sequence[Peer]) -> list[str]:
    return [peer.id for peer in recipients] or [_BY_PASSPHRASE]


def retired_since(store: Store, project: Project, recipients: Sequence[Peer]) -> list[Entry]:
    """Return the entries that every recipient has, and that have since been replaced or forgotten here."""
    known = set.intersection(*(entries_known_to(store, audience) for audience in audiences(recipients)))
    retired = store.entries.select([project.id], kinds=SHARED_KINDS, statuses=["replaced", "archived"])
    return [entry for entry in retired if entry.id in known and entry.kind != "lesson"]


def work_in_flight(runtime: Runtime, project: Project) -> list[Entry]:
    """Close the project's sessions, and return its latest episodes that changed files, found something or are open."""
    close_sessions(runtime, project)
    since = times.shifted(times.now(), days=-_WORK_DAYS)
    episodes = runtime.store.entries.select([project.id], kinds=["episode"], updated_after=since)
    return [episode for episode in episodes if _is_worth_telling(episode)][:_MOST_EPISODES]


def _is_worth_telling(episode: Entry) -> bool:
    state = WorkingState.saved_in(episode)
    return bool(state and (state.files or state.is_open or state.analysed))


def transcripts_of(store: Store, project: Project, work: Sequence[Entry]) -> list[Transcript]:
    """Return the project's latest conversation, and those in which the work in flight was done."""
    turns = Turns(store.db)
    own = [
        conversation
        for conversation in turns.conversations([project.id])
        if not conversation.origin and conversation.client != "events"
    ]
    if not own:
        raise NotFound(
            "No conversation is recorded for this project. Run `toldonce ingest`, or leave out --transcript."
        )
    behind = {episode.source.get("conversation") for episode in work if episode.source}
    return [
        Transcript(
            id=conversation.id,
            client=conversation.client,
            started=conversation.started or times.now(),
            steps=[
                _without_place(step)
                for step in turns.steps(conversation.id, project.id)
                if isinstance(step, Turn | ToolCall)
            ],
        )
        for conversation in own
        if conversation is own[0] or conversation.id in behind
    ]


def refuse_secrets(graph: Graph, transcripts: Sequence[Transcript]) -> None:
    found = {f"[{head_of(history).content.name}]": secrets_of(history) for history in graph.entries}
    for transcript in transcripts:
        texts = (value for step in transcript.steps for value in vars(step).values() if isinstance(value, str))
        found[f"The conversation {transcript.id}"] = sorted({kind for text in texts for kind in secrets_in(text)})
    if reasons := [f"{what} holds a secret ({', '.join(kinds)})." for what, kinds in found.items() if kinds]:
        raise Refused(f"Nothing was written. {' '.join(reasons[:10])} Revise that, or leave it out.")


def preview_lines(graph: Graph, transcripts: Sequence[Transcript]) -> Iterator[str]:
    """Yield every word of a pack's entries and transcripts."""
    order = (*SHARED_KINDS, "episode")
    for history in sorted(graph.entries, key=lambda history: order.index(head_of(history).content.kind)):
        yield from entry_lines(history)
    for transcript in transcripts:
        turns = counted(sum(isinstance(step, Turn) for step in transcript.steps), "turn")
        yield indented(f"transcript of {transcript.started[:10]} ({transcript.client}, {turns}) {transcript.id}", 2)
        for step in transcript.steps:
            if isinstance(step, Turn):
                yield indented(f"{' '.join(filter(None, [step.role, step.speaker, *step.tags]))}: {step.text}", 4)
            else:
                yield indented(f"{step.tool} call, {step.outcome}", 4)
                yield from field_lines({"command": step.command, "path": step.path, "output": step.output})


def pack_of(
    store: Store,
    project: Project,
    recipients: Sequence[Peer],
    graph: Graph,
    transcripts: list[Transcript],
    cover: Cover,
) -> Pack:
    identity = own_identity(store)
    return Pack(
        sender=Card(name=identity.name, recipient=identity.recipient),
        recipients=[peer.id for peer in recipients],
        made=times.now(),
        project=project.name,
        marks=fingerprints_of(store, project.id),
        graph=to_plain(graph, for_peers=True),
        transcripts=transcripts,
        cover=cover,
    )


def record_sent(store: Store, graph: Graph, recipients: Sequence[Peer]) -> None:
    with store.transaction():
        for peer in recipients:
            Peers(store).meet(peer)
        for audience in audiences(recipients):
            for history in graph.entries:
                record_disclosed(store, history.id, audience, [version.id for version in history.versions])


def introduce(store: Store, sender: Peer, pack: Pack, project: Project | None) -> tuple[Peer, list[str]]:
    """Return the sender as known here, and what the user should read before accepting."""
    known = Peers(store).find(sender.id)
    if known and known.trusted is False:
        raise Refused(
            f"The pack is from {known.label}, whom you do not trust. To change that: toldonce trust {known.id}"
        )
    sender = known if known and known.trusted else sender
    trust = "trusted" if sender.trusted else "met before" if known else "new to this memory"
    lines = [f"From {sender.name} (id {sender.id}, {trust}), project {pack.project}, {pack.made[:10]}:"]
    if not known and any(peer.name == sender.name for peer in Peers(store).all()):
        lines.insert(0, f"Careful: this is not the {sender.name} that you know. The id differs.")
    if project and are_unrelated(fingerprints_of(store, project.id), pack.marks):
        lines.insert(0, f"Careful: the pack is from another repository than {project.name}.")
    return sender, lines


def outcome_lines(store: Store, project: Project, merged: Merged) -> Iterator[str]:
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


def require_shareable_kinds(graph: Graph) -> None:
    if any(
        version.content.kind not in (*SHARED_KINDS, "episode") for entry in graph.entries for version in entry.versions
    ):
        raise BadInput("The pack holds a kind of entry that is never handed over.")


def accept_pack(runtime: Runtime, project: Project, sender: Peer, pack: Pack, graph: Graph) -> Merged:
    """Merge a pack's entries and record its transcripts. Global entries stay global only on one's own machine."""
    store, is_own = runtime.store, not pack.recipients
    everywhere = [history for history in graph.entries if is_own and head_of(history).content.scope == "global"]
    global_ids = {history.id for history in everywhere}
    global_part = Graph(everywhere, graph.links)
    project_part = Graph([history for history in graph.entries if history.id not in global_ids], graph.links)
    with store.transaction():
        Peers(store).meet(sender)
        audience = _BY_PASSPHRASE if is_own else sender.id
        merged = merge_incoming(store, project_part, project.id, origin=sender.label, audience=audience, accepted=True)
        merged.include(
            merge_incoming(store, global_part, GLOBAL, origin=sender.label, audience=audience, accepted=True)
        )
        _release_tasks(store, project, graph)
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


def _release_tasks(store: Store, project: Project, graph: Graph) -> None:
    """End the sender's claims. It adds no version, which would conflict with their later word on the task."""
    for head in map(head_of, graph.entries):
        task = store.entries.find(local_id(store, head.entry, project.id)) if head.content.progress == "doing" else None
        if task and task.origin and task.version == head.version and task.taken_by == head.content.taken_by:
            stored = next(version for version in store.entries.history(task.id) if version.id == task.version_id)
            amend(store, replace(stored, content=replace(stored.content, taken_by=UNCLAIMED)))


def _without_place(step: Turn | ToolCall) -> Turn | ToolCall:
    """A command's folder and branch serve only to replay checks on this machine."""
    return replace(step, folder=None, branch=None) if isinstance(step, ToolCall) else step
