"""Mending an older store's lessons before anything reads them. Every hook and operation asks, so this stays light."""

from contextlib import suppress
from typing import TYPE_CHECKING

from toldonce.runtime import Runtime
from toldonce.store.flags import LESSONS_TO_UPGRADE
from toldonce.store.sqlite.database import Locked

if TYPE_CHECKING:
    from toldonce.calls.hook_context import HookContext


def upgrade_once(runtime: Runtime, *, in_a_hook: bool = False) -> None:
    if runtime.store.flags.get(LESSONS_TO_UPGRADE) is True:
        from toldonce.lessons.maintenance.upgrade import upgrade_lessons

        upgrade_lessons(runtime, in_a_hook=in_a_hook)


def upgrade_in_hook(hook: "HookContext", event: object) -> None:
    if not hook.notes.briefed:
        with suppress(Locked):
            upgrade_once(hook.runtime, in_a_hook=True)
