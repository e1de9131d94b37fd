"""The way of a hook call: a client's payload in, its reply out. Whatever goes wrong, the agent carries on."""

import json
import threading
import zlib
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from toldonce.clients.registry import dialect
from toldonce.deliver.visit import Visit
from toldonce.faults import log_fault
from toldonce.model import events
from toldonce.model.events import HookCall, Reply
from toldonce.model.project import Project
from toldonce.model.text import encodable
from toldonce.runtime import Runtime
from toldonce.store.redact import redact_value

Listener = Callable[[Visit, events.Event], None]

# In order. They are named, not imported, because a hook with no daemon loads only those marked True.
_LISTENERS = (
    ("toldonce.learn.live", "look_ahead", False),
    ("toldonce.deliver.moments", "on_event", True),
    ("toldonce.learn.live", "on_event", True),
    ("toldonce.deliver.hand_back", "on_event", False),
    ("toldonce.learn.working_state", "on_event", True),
    ("toldonce.learn.working_state", "ask_for_grounding", True),
    ("toldonce.deliver.moments", "keep_prompt", True),
)
_WAITING_PARAGRAPHS = 6
# Parallel tool calls of one session take turns, so that each sees what the other was shown.
_SESSION_LOCKS = [threading.Lock() for _ in range(64)]


def answer_hook(runtime: Runtime, client: str, payload: bytes, hook_folder: str = "") -> bytes:
    """`hook_folder` is where the hook ran, which serves when a payload names no folder."""
    try:
        spoken = dialect(client)
        call = spoken and spoken.parse(json.loads(payload.decode("utf-8-sig", errors="replace")))
        if not (spoken and call):
            return b""
        call = _with_folder(runtime, call, hook_folder)
        return spoken.render(call, attend(runtime, call)).encode(errors="replace")
    except Exception:
        log_fault(runtime.home, f"hook of {client}")
        return b""


def attend(runtime: Runtime, call: HookCall, *, project: Project | None = None) -> Reply:
    """Record a call's events and say what bears on them. `project` is for callers that have no folder."""
    with _SESSION_LOCKS[zlib.crc32(call.session.key.encode(errors="replace")) % len(_SESSION_LOCKS)]:
        visit = Visit(runtime, call, project=project)
        if runtime.store.is_paused(visit.project):
            return Reply()
        listen(visit)
        _wait_or_speak(visit)
        if call.speaks and call.notifies and (notices := runtime.store.lifecycle.take_notices(visit.visible)):
            visit.reply.notice = "toldonce: " + "\n".join(notices)
        try:
            visit.commit()
        except Exception:
            from toldonce.deliver.unsaved import drop_repeats

            log_fault(runtime.home, "saving a session")
            drop_repeats(visit)
    if visit.project and not call.session.agent and any(map(_is_boundary, call.events)):
        _save_episode(runtime, visit)
    return visit.reply


def _is_boundary(event: events.Event) -> bool:
    """One at which no reply is awaited."""
    return isinstance(event, events.Ended) or (isinstance(event, events.Compacted) and event.restarts)


def _save_episode(runtime: Runtime, visit: Visit) -> None:
    """At once, as the next session may be a moment away. If this fails, the queued job does it."""
    from toldonce.learn.episodes import close_session

    try:
        close_session(runtime, visit.session)
    except Exception:
        log_fault(runtime.home, "saving an episode")


def listen(visit: Visit) -> None:
    """One listener's fault does not silence the others."""
    for event in [*_caught_up(visit), *visit.call.events]:
        for listener in visit.runtime.shared(listeners):
            try:
                listener(visit, event)
            except Exception:
                log_fault(visit.runtime.home, f"{listener.__module__} at {type(event).__name__}")


def listeners(runtime: Runtime) -> list[Listener]:
    return [getattr(import_module(module), name) for module, name, light in _LISTENERS if light or not runtime.hurried]


def _caught_up(visit: Visit) -> list[events.Event]:
    if not visit.call.catch_up:
        return []
    notes = visit.session.notes.get("client", {})
    found = visit.call.catch_up(notes)
    visit.session.notes["client"] = redact_value(notes)
    return found


def _with_folder(runtime: Runtime, call: HookCall, hook_folder: str) -> HookCall:
    if call.session.folder:
        return call
    known = runtime.store.sessions.find(encodable(call.session.key))
    return replace(call, session=replace(call.session, folder=known.folder if known else hook_folder))


def _wait_or_speak(visit: Visit) -> None:
    """Context that this call cannot carry to the model, or has no room for, waits for the next that can."""
    paragraphs = visit.session.notes.pop("waiting", []) + visit.reply.context
    room = visit.call.limit if visit.call.speaks else 0
    visit.reply.context = []
    while paragraphs and (room := room - len(paragraphs[0].encode(errors="replace")) - 2) >= 0:
        visit.reply.context.append(paragraphs.pop(0))
    if paragraphs:
        visit.session.notes["waiting"] = paragraphs[:_WAITING_PARAGRAPHS]
