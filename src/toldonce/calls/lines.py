"""The steps of a hook call's shell line, which checks and delivery both need."""

import os

from toldonce.calls.hook_context import HookContext
from toldonce.model import events
from toldonce.system.per_call import once_a_call
from toldonce.text.shell.steps import Step, read_line

Line = tuple[str, tuple[Step, ...]]  # where a shell line starts, and its steps


@once_a_call
def line_of(hook: HookContext, event: events.CommandProposed | events.CommandRan) -> Line:
    folder = os.path.join(hook.call.session.folder, event.folder)
    return folder, read_line(event.command, folder, is_powershell=event.is_powershell)
