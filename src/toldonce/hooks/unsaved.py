"""Speaking once when the session cannot be saved, as on a full disk or in a read-only home.

An empty file, named by a hash, marks each thing said: it takes no room and holds no text.
"""

import os
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from toldonce.calls.hook_context import HookContext
from toldonce.model import events

_KEPT_SECONDS = 2 * 86400
_WARNING = "toldonce cannot save anything just now. Run `toldonce doctor`."


def drop_repeats(hook: HookContext) -> None:
    """A hold or a hand-back that would come again without end traps the agent, so each needs its mark."""
    reply, folders = hook.reply, _folders(hook)

    def mark(text: str) -> bool | None:
        return _mark(folders, f"{hook.session.key} {text}")

    is_new_context = any(isinstance(event, events.Started | events.Compacted) for event in hook.call.events)
    reply.context = [text for text in reply.context if mark(text) is not False or is_new_context]
    reply.hold = reply.hold if reply.hold and mark(reply.hold) else None
    reply.carry_on = reply.carry_on if reply.carry_on and mark("hand-back") else None
    if reply.context and hook.call.notifies and mark(_WARNING):
        reply.notice = "\n".join(filter(None, [reply.notice, _WARNING]))


def _folders(hook: HookContext) -> list[Path]:
    folders = [hook.runtime.home.root / "run" / "said"]
    if hasattr(os, "getuid"):
        folders.append(Path(os.environ.get("TMPDIR") or "/tmp", f"toldonce-said-{os.getuid()}"))
    return folders


def _mark(folders: list[Path], text: str) -> bool | None:
    """Whether the text is new. None if no mark can be made."""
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
    for mark in folder.iterdir():
        if time.time() - mark.stat().st_mtime > _KEPT_SECONDS:
            mark.unlink()
