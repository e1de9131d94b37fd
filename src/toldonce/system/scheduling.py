"""Handing a task to whichever manager this system has, and taking it back."""

import sys
from contextlib import suppress

from toldonce.errors import Unavailable
from toldonce.home import Home, write_whole
from toldonce.system import cron, launchd, systemd, task_scheduler
from toldonce.system.task import Manager, Task


def managers_for(task: Task) -> list[Manager]:
    return managers_on(sys.platform, task)


def managers_on(platform: str, task: Task) -> list[Manager]:
    """The best first."""
    special: dict[str, list[Manager]] = {"darwin": [launchd], "win32": [task_scheduler]}
    return special.get(platform) or ([systemd, cron] if task.nightly else [systemd])


def usable_manager(task: Task) -> Manager:
    causes = []
    for manager in managers_for(task):
        try:
            manager.probe()
            return manager
        except Unavailable as error:
            causes.append(str(error))
    raise Unavailable("; ".join(causes))


def install(manager: Manager, task: Task, home: Home) -> None:
    manager.enable(task, home, changed=write_files(manager, task, home))
    for other in managers_for(task):
        if other is not manager:
            _remove_from(other, task, home)


def write_files(manager: Manager, task: Task, home: Home) -> bool:
    """Returns whether any changed."""
    changed = False
    for path, content in manager.files(task, home).items():
        try:
            if not path.exists() or path.read_bytes() != content:
                home.folder()
                path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(path, content, 0o644)
                changed = True
        except OSError as error:
            raise Unavailable(f"{path} cannot be written: {error.strerror}") from None
    return changed


def remove(task: Task, home: Home) -> bool:
    """Returns whether it was there."""
    found = [_remove_from(manager, task, home) for manager in managers_for(task)]
    return any(found)


def _remove_from(manager: Manager, task: Task, home: Home) -> bool:
    files = [path for path in manager.files(task, home) if path.exists()]
    had_entry = False
    # Without its files it cannot start again, even if its manager cannot be reached now.
    with suppress(Unavailable):
        had_entry = manager.disable(task)
    for path in files:
        path.unlink()
    return had_entry or bool(files)
