"""Whether a session's agent may have seen text that is private, paused or purged.

If it may, nothing that it words is kept from a hook: no reply, question, command or summary. Any of them could repeat
that text, and a hook cannot check, as the text is not stored. Only a session that is known to be clean counts as such.
The same goes for a session that has been at another project, whose words must not reach this one.
"""

import os
import re
import zlib
from datetime import UTC, datetime

from toldonce.calls.hook_context import HookContext
from toldonce.model import events, times
from toldonce.model.project import Project
from toldonce.store.gate import Spans
from toldonce.store.tombstones import has_tombstones
from toldonce.system.per_call import once_a_call

_TRANSCRIPT_BYTES = 4_000_000
_MOST_NAMES = 100
_CLOCK_TICK_SECONDS = 2  # some file systems round a file's time down by this much
# Compiled at first use, which spares most hooks the time.
_EARLIER_WORK = rb'"(?:assistant|assistant\.message|gemini|forked_from_id)"'
_UNSEEN_HISTORY = rb'(?i)<private>|"history_base"'


def is_clean(hook: HookContext) -> bool:
    """Return whether the agent's words may be kept."""
    return len(hook.notes.places) <= 1 and saw_nothing_withheld(hook)


def may_name(hook: HookContext, name: str, *, is_file: bool = False) -> bool:
    """Return whether a branch's name or a file's path may be kept, which the agent may have made of withheld words.

    It may if it was known while the session was clean, or if the file is older than the session. So ask before an edit.
    """
    notes, key = hook.notes, zlib.crc32(name.encode(errors="replace"))
    if key in notes.open_names:
        return True
    if not (notes.is_clean or (is_file and notes.began_clean and _is_older(name, hook.session.started))):
        return False
    notes.open_names = [*notes.open_names, key][-_MOST_NAMES:]
    return True


def _is_older(path: str, time: str) -> bool:
    try:
        status = os.stat(path)
        changed = max(status.st_mtime, status.st_ctime)  # a rename moves only the second
        return times.stamp(datetime.fromtimestamp(changed + _CLOCK_TICK_SECONDS, UTC)) < time
    except (OSError, ValueError, OverflowError):
        return False


def saw_nothing_withheld(hook: HookContext) -> bool:
    """`delivery.activity` saves the answer for the next call."""
    if any(isinstance(event, events.Prompted | events.Answered) and event.has_private for event in hook.call.events):
        return False
    if hook.is_first:
        return _begins_clean(hook)
    session = hook.session
    return hook.notes.is_clean and not _closed(hook, hook.project).overlaps(session.started, session.active)


@once_a_call
def _closed(hook: HookContext, project: Project | None) -> Spans:
    return hook.store.gate.closed(project)


def _begins_clean(hook: HookContext) -> bool:
    """Judge a session at its first call. It may have begun during a pause, or as another's fork."""
    store, given = hook.store, hook.call.session
    if given.agent:
        parent = store.sessions.find(given.parent_key)
        if parent:
            return parent.notes.is_clean
    transcript = _transcript(given.transcript)
    sources = {event.source for event in hook.call.events if isinstance(event, events.Started)}
    is_prompt = any(isinstance(event, events.Prompted) for event in hook.call.events)
    is_first = given.is_new or sources & {"startup", "clear"} or (is_prompt and transcript is not None)
    if is_first and not re.search(_EARLIER_WORK, transcript or b""):
        return True
    if (transcript is None and "resume" in sources) or given.is_new is False:
        return False
    is_unknown = len(transcript or b"") >= _TRANSCRIPT_BYTES or re.search(_UNSEEN_HISTORY, transcript or b"")
    return not (is_unknown or store.gate.closed(hook.project, given.folder) or has_tombstones(store.db))


def _transcript(path: str | None) -> bytes | None:
    if not (path and os.path.isfile(path)):
        return None
    with open(path, "rb") as file:
        return file.read(_TRANSCRIPT_BYTES)
