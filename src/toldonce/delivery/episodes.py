"""At a boundary, a session's working state becomes an episode, and a compaction's summary is kept."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace

from toldonce.delivery import changes
from toldonce.delivery.activity import IDLE_SECONDS
from toldonce.delivery.in_flight import activity_by_place, project_at
from toldonce.delivery.situation import Situation
from toldonce.delivery.working_state import WorkingState
from toldonce.model import times
from toldonce.model.entry import Content, Entry, Layer
from toldonce.model.project import Project
from toldonce.model.session import Activity, SessionState, conversation_of
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.display import slug

_SNAPSHOT_MESSAGES = 12
_MOST_LINKS = 12
_MOST_PATHS = 20


def close_idle_sessions(runtime: Runtime) -> int:
    """Close the sessions that ended without a word, as when their client was killed. Return how many episodes."""
    idle_since = times.shifted(times.now(), seconds=-IDLE_SECONDS)
    idle = runtime.store.sessions.with_activity(active_before=idle_since)
    return sum(len(close_session(runtime, session)) for session in idle)


def close_sessions(runtime: Runtime, project: Project) -> list[Entry]:
    """Close all work in flight in the project, however fresh, and return the episodes."""
    store = runtime.store

    def was_here(session: SessionState) -> bool:
        places = activity_by_place(session, store.sessions.activity(session.key))
        return any((found := project_at(store, session, place)) and found.id == project.id for place in places)

    here = filter(was_here, store.sessions.with_activity())
    return [episode for session in here for episode in close_session(runtime, session) if episode.project == project.id]


def close_session(runtime: Runtime, session: SessionState) -> list[Entry]:
    """Turn a session's activity at each of its places into an episode and a compaction's summary, and return those."""
    if not (activity := runtime.store.sessions.activity(session.key)):
        return []
    places = activity_by_place(session, activity)
    saved = [entry for place, steps in places.items() for entry in _close_at(runtime, session, place, steps)]
    runtime.store.sessions.drop_activity(session.key, activity[-1].number)
    return saved


def unsaved_episodes(store: Store) -> Iterator[tuple[Project, Content]]:
    """Yield the episodes that the running sessions would leave if they ended now. No session is closed."""
    for session in store.sessions.with_activity():
        for place, activity in activity_by_place(session, store.sessions.activity(session.key)).items():
            known = project_at(store, session, place)
            state = WorkingState.of(session.key, _admitted(store, session, known, place, activity))
            if state.is_work and (known or os.path.isdir(place)):
                yield known or store.projects.ensure(place), _episode(state)


def _admitted(
    store: Store, session: SessionState, project: Project | None, place: str, activity: list[Activity]
) -> list[Activity]:
    closed = store.gate.closed(project, place)
    is_purged = store.entries.is_purged(f"conversation:{conversation_of(session.key)}")
    return [step for step in activity if not (is_purged or step.at in closed)]


def _close_at(runtime: Runtime, session: SessionState, place: str, activity: list[Activity]) -> list[Entry]:
    store = runtime.store
    known = project_at(store, session, place)
    admitted = _admitted(store, session, known, place, activity)
    state, summary = changes.checked(WorkingState.of(session.key, admitted), admitted), _compaction_summary(admitted)
    written = _written_during(store, known, state) if known and admitted else []
    saved = []
    if (state.is_work or written or summary) and (known or place):
        is_there = known and os.path.isdir(place) and store.projects.find(place)
        project = known if known and not is_there else store.projects.ensure(place)
        related = _entries_about(runtime, project, state)[:_MOST_LINKS]
        with store.transaction():
            if (state.is_work or written) and (episode := _save(store, project, _episode(state), "warm")):
                saved.append(episode)
                _link(store, episode, written, related)
            if summary and (kept := _save(store, project, _compaction(state, *summary), "cold")):
                saved.append(kept)
    return saved


def withdraw_prompts(runtime: Runtime, conversation: str, is_withdrawn: Callable[[str, str], bool]) -> None:
    """Take out of a conversation's episodes the prompts that no longer stand. `is_withdrawn` gets a text and a time."""
    store = runtime.store
    for key in store.sessions.of_conversation(conversation):
        prompts = (step for step in store.sessions.activity(key) if step.kind == "prompt")
        if any(is_withdrawn(step.detail["text"], step.at) for step in prompts) and (
            session := store.sessions.find(key)
        ):
            close_session(runtime, session)
    for episode in store.entries.recorded_from(conversation):
        if episode.kind != "episode":
            continue
        if state := WorkingState.saved_in(episode):
            if not state.is_scripted and (left := _without_withdrawn(state, is_withdrawn)) != state:
                content = _episode(left)
                store.write.revise(episode.id, {"text": content.text, "details": content.details}, author="toldonce")
        elif "snapshot" in episode.tags:
            exchanges = f"\n{episode.text}".split("\nUser: ")
            standing = [
                exchanges[0],
                *(each for each in exchanges[1:] if not is_withdrawn(each.partition("\n")[0], "")),
            ]
            if not (text := "\nUser: ".join(standing).strip()):
                store.write.drop(episode.id)
            elif text != episode.text:
                store.write.revise(episode.id, {"text": text}, author="toldonce")


def _without_withdrawn(state: WorkingState, is_withdrawn: Callable[[str, str], bool]) -> WorkingState:
    """Return the state without those prompts, and without what the agent answered to them."""
    asked = [text for text in (state.goal, state.latest) if text]
    standing = [text for text in asked if not is_withdrawn(text, state.started)]
    goal, latest, *_ = *standing, None, None
    gone = {start for start in state.answering if is_withdrawn(start, state.started)}
    was_last = not gone.isdisjoint(state.answering[-1:]) or not set(standing).issuperset(asked[-1:])
    state = replace(state, goal=goal, latest=latest, question=None if was_last else state.question)
    state.failing = "" if was_last or gone or standing != asked else state.failing
    if not gone:
        return state
    replies = [reply for reply, start in zip(state.replies, state.answering, strict=False) if start not in gone]
    return replace(state, replies=replies, answering=[start for start in state.answering if start not in gone])


def _episode(state: WorkingState) -> Content:
    first, *rest = state.summary()
    symbols = [f"Symbols: {', '.join(state.symbols)}."] if state.symbols else []
    return Content(
        kind="episode",
        name=_name("episode", state),
        text="\n".join([first[0].upper() + first[1:], *rest, *symbols]),
        paths=state.paths[:_MOST_PATHS],
        branch=state.branch,
        source={"conversation": conversation_of(state.session)},
        details=state.as_details(),
    )


def _compaction(state: WorkingState, tag: str, text: str) -> Content:
    return Content(
        kind="episode",
        name=_name(tag, state),
        text=text,
        tags=["compaction", tag],
        branch=state.branch,
        source={"conversation": conversation_of(state.session)},
    )


def _name(prefix: str, state: WorkingState) -> str:
    """Return a name that is the same for the same work, so that closing it twice saves it once."""
    return slug(f"{prefix} {state.ended[:10]} {state.ended[11:].replace(':', '').replace('.', '')[:9]}")


def _save(store: Store, project: Project, content: Content, layer: Layer) -> Entry | None:
    twin = store.entries.named(project.id, content.name)
    if twin and twin.source == content.source:
        return None
    return store.write.add(project.id, content, author="toldonce", layer=layer, vary_name=True)


def _compaction_summary(activity: list[Activity]) -> tuple[str, str] | None:
    """Return the client's summary, or else the conversation's tail from before the compaction."""
    compactions = [step for step in activity if step.kind == "compacted"]
    if summaries := [step.detail["summary"] for step in compactions if (step.detail["summary"] or "").strip()]:
        return "summary", summaries[-1]
    speakers = {"prompt": "User", "script": "Script", "reply": "Agent"}
    before = [step for step in activity if compactions and step.number < compactions[-1].number]
    tail = [f"{speakers[step.kind]}: {step.detail['text']}" for step in before if step.kind in speakers]
    return ("snapshot", "\n".join(tail[-_SNAPSHOT_MESSAGES:])) if tail else None


def _written_during(store: Store, project: Project, state: WorkingState) -> list[Entry]:
    """Return what agents wrote during the work. Most clients do not say which session called a tool."""
    return store.entries.changed_by_agents(project.id, state.started, state.ended, _MOST_LINKS)


def _link(store: Store, episode: Entry, written: list[Entry], related: list[Entry]) -> None:
    for entry in written:
        store.links.add(entry.id, "part_of", episode.id, 0.5, author="toldonce")
    for entry in related:
        store.links.add(episode.id, "grew_from", entry.id, 0.2, author="toldonce")


def _entries_about(runtime: Runtime, project: Project, state: WorkingState) -> list[Entry]:
    """Return the written entries that bear on its latest files, best first."""
    from toldonce.delivery.ranking import rank  # with the index, which a session's start does without

    found: dict[str, float] = {}
    for path in state.paths[-_MOST_PATHS:]:
        text, prompts = " ".join(state.symbols), [state.goal or ""]
        situation = Situation(moment="file", projects=[project.id], text=text, prompts=prompts, path=path, edits=True)
        found |= {entry.id: entry.score for entry in rank(runtime, situation, set()) if entry.above_threshold}
    return runtime.store.entries.many(sorted(found, key=lambda entry: -found[entry]))
