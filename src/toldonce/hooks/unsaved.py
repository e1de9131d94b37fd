"""Saying each thing only once when the session cannot be saved, as on a full disk or in a read-only home.

An empty file, named by a hash, marks each thing said: it takes no room and holds no text.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from toldonce.calls.hook_context import HookContext
from toldonce.model import events

_KEPT_SECONDS = 2 * 86400
_WARNING = "toldonce cannot save anything just now. Run `toldonce doctor`."


def drop_repeats(hook: HookContext, *, warn: bool) -> None:
    """Take from the reply what was said before. A hold or a hand-back that came without end would trap the agent."""
    reply, folders = hook.reply, _folders(hook)

    def is_new(text: str) -> bool | None:
        return _make_marker(folders, f"{hook.session.key} {text}")

    is_new_context = any(isinstance(event, events.Started | events.Compacted) for event in hook.call.events)
    reply.context = [text for text in reply.context if is_new(text) is not False or is_new_context]
    reply.hold = reply.hold if reply.hold and is_new(reply.hold) else None
    reply.continuation = reply.continuation if reply.continuation and is_new("hand-back") else None
    if warn and reply.context and hook.call.notifies and is_new(_WARNING):
        reply.notice = "\n".join(filter(None, [reply.notice, _WARNING]))


def _folders(hook: HookContext) -> list[Path]:
    folders = [hook.runtime.home.root / "run" / "said"]
    if hasattr(os, "getuid"):
        folders.append(Path(os.environ.get("TMPDIR") or "/tmp", f"toldonce-said-{os.getuid()}"))
    return folders


def _make_marker(folders: list[Path], text: str) -> bool | None:
    """Make the marker file for a text. Return whether it is new, or None if none can be made."""
    from hashlib import blake2b  # only this rare path needs it

    name = blake2b(f"{folders[0]} {text}".encode(errors="replace"), digest_size=16).hexdigest()
    if any(os.path.exists(folder / name) for folder in folders):
        return False
    for folder in folders:
        with suppress(OSError):
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            if _is_ours(folder):
                _expire(folder)
                (folder / name).touch(mode=0o600, exist_ok=False)
                return True
    return None


def _is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and (not hasattr(os, "getuid") or folder.stat().st_uid == os.getuid())


def _expire(folder: Path) -> None:
    for marker in folder.iterdir():
        if time.time() - marker.stat().st_mtime > _KEPT_SECONDS:
            marker.unlink()
