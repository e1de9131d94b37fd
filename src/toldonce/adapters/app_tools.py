"""What a call of an application's own tool does. No list names these tools, so its name and arguments must tell."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from toldonce.clients import file_tools, tool_calls
from toldonce.model import events

_COMMAND = ("command", "cmd")
_FOLDER = ("cwd", "workdir", "working_directory")


def proposed(name: str, arguments: Mapping[str, Any], folder: str) -> list[events.Event]:
    """Return the events of a call that is about to run."""
    found: list[events.Event] = [*file_tools.touched(name, arguments, folder)]
    if line := file_tools.argument(arguments, _COMMAND):
        start = tool_calls.own_folder(folder, file_tools.argument(arguments, _FOLDER))
        found += tool_calls.command(events.CommandProposed(line, start, name.lower().endswith("powershell")), folder)
    return found


def finished(before: list[events.Event], error: Exception | None) -> list[events.Event]:
    """Return the events of a call that has run, from those that came before it."""
    found: list[events.Event] = []
    for event in before:
        if isinstance(event, events.FileTouched) and event.edits and error is None:
            found.append(replace(event, done=True))
        elif isinstance(event, events.CommandProposed):
            failed = error is not None
            found.append(events.CommandRan(event.command, str(error or ""), failed, event.folder, event.is_powershell))
    return found
