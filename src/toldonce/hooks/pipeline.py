"""The way of a hook call: a client's payload in, its reply out. Whatever goes wrong, the agent carries on."""

import json
import threading
import zlib
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from toldonce.calls.hook_context import HookContext
from toldonce.clients.registry import dialect
from toldonce.faults import log_fault
from toldonce.model import events
from toldonce.model.events import HookCall, Reply
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.redact import redact_value
from toldonce.text.display import encodable

Listener = Callable[[HookContext, events.Event], None]

# In order. They are named, not imported, because a hook with no daemon loads only those marked True.
_LISTENERS = (
    ("toldonce.lessons.hooks", "look_ahead", False),
    ("toldonce.delivery.moments", "on_event", True),
    ("toldonce.lessons.hooks", "on_event", True),
    ("toldonce.delivery.hand_back", "on_event", False),
    ("toldonce.delivery.activity", "on_event", True),
    ("toldonce.delivery.activity", "ask_for_grounding", True),
    ("toldonce.delivery.moments", "keep_prompt", True),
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
        return spoken.render(call, handle_call(runtime, call)).encode(errors="replace")
    except Exception:
        log_fault(runtime.home, f"hook of {client}")
        return b""


def handle_call(runtime: Runtime, call: HookCall, *, project: Project | None = None) -> Reply:
    """Record a call's events and say what bears on them. `project` is for callers that have no folder."""
    with _SESSION_LOCKS[zlib.crc32(call.session.key.encode(errors="replace")) % len(_SESSION_LOCKS)]:
        hook = HookContext(runtime, call, project=project)
        if runtime.store.is_paused(hook.project):
            return Reply()
        run_handlers(hook)
        _wait_or_speak(hook)
        if call.carries_context and call.notifies and (notices := runtime.store.lifecycle.take_notices(hook.visible)):
            hook.reply.notice = "toldonce: " + "\n".join(notices)
        try:
            hook.commit()
        except Exception:
            from toldonce.hooks.unsaved import drop_repeats

            log_fault(runtime.home, "saving a session")
            drop_repeats(hook)
    if hook.project and not call.session.agent and any(map(_is_boundary, call.events)):
        _save_episode(runtime, hook)
    return hook.reply


def _is_boundary(event: events.Event) -> bool:
    """One at which no reply is awaited."""
    return isinstance(event, events.Ended) or (isinstance(event, events.Compacted) and event.restarts)


def _save_episode(runtime: Runtime, hook: HookContext) -> None:
    """At once, as the next session may be a moment away. If this fails, the queued job does it."""
    from toldonce.delivery.episodes import close_session

    try:
        close_session(runtime, hook.session)
    except Exception:
        log_fault(runtime.home, "saving an episode")


def run_handlers(hook: HookContext) -> None:
    """One listener's fault does not silence the others."""
    for event in [*_caught_up(hook), *hook.call.events]:
        for listener in hook.runtime.shared(listeners):
            try:
                listener(hook, event)
            except Exception:
                log_fault(hook.runtime.home, f"{listener.__module__} at {type(event).__name__}")


def listeners(runtime: Runtime) -> list[Listener]:
    return [
        getattr(import_module(module), name)
        for module, name, light in _LISTENERS
        if light or runtime.mode != "fallback"
    ]


def _caught_up(hook: HookContext) -> list[events.Event]:
    if not hook.call.catch_up:
        return []
    notes = hook.session.notes.get("client", {})
    found = hook.call.catch_up(notes)
    hook.session.notes["client"] = redact_value(notes)
    return found


def _with_folder(runtime: Runtime, call: HookCall, hook_folder: str) -> HookCall:
    if call.session.folder:
        return call
    known = runtime.store.sessions.find(encodable(call.session.key))
    return replace(call, session=replace(call.session, folder=known.folder if known else hook_folder))


def _wait_or_speak(hook: HookContext) -> None:
    """Context that this call cannot carry to the model, or has no room for, waits for the next that can."""
    paragraphs = hook.session.notes.pop("waiting", []) + hook.reply.context
    room = hook.call.limit if hook.call.carries_context else 0
    hook.reply.context = []
    while paragraphs and (room := room - len(paragraphs[0].encode(errors="replace")) - 2) >= 0:
        hook.reply.context.append(paragraphs.pop(0))
    if paragraphs:
        hook.session.notes["waiting"] = paragraphs[:_WAITING_PARAGRAPHS]
