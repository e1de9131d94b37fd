"""The events that tool calls give in every client: that a tool is called, and what a shell line does."""

import os
import re
from dataclasses import replace
from typing import Any

from toldonce.clients import file_tools, patches
from toldonce.clients.description import PLUGIN_SERVER, SERVER
from toldonce.model import events

# On Windows every client but Claude Code, which has a tool for each shell, hands its lines to PowerShell.
IS_POWERSHELL_USUAL = os.name == "nt"
OUR_PREFIXES = (f"mcp__{SERVER}__", f"mcp__{PLUGIN_SERVER}__")
# A rule that was saved in one client names a tool as that one does.
_SAME_TOOLS = (
    ("Bash", "bash", "shell", "Shell", "run_shell_command", "exec", "run_in_terminal", "run_terminal_command"),
    ("Read", "read", "read_file", "view"),
    ("Write", "write", "write_file", "create", "create_file"),
    ("Edit", "edit", "replace", "StrReplace", "replace_string_in_file", "search_replace"),
    ("Grep", "grep", "grep_search"),
    ("Glob", "glob"),
    ("WebFetch", "webfetch", "web_fetch", "fetch_webpage"),
    ("WebSearch", "websearch", "google_web_search", "web_search"),
    ("TodoWrite", "todowrite", "write_todos", "update_plan", "TaskCreate", "todo_write", "manage_todo_list"),
    (
        "Agent",
        "agent",
        "subagent",
        "Task",
        "task",
        "invoke_agent",
        "spawn_agent",
        "collaborationspawn_agent",
        "run_subagent",
        "runSubagent",
        "spawn_subagent",
    ),
    ("AskUserQuestion", "question", "ask_user", "request_user_input", "ask_user_question", "vscode_askQuestions"),
)
_PATCH_PROGRAMS = ("apply_patch", "applypatch")
_PATCH_START = "*** Begin Patch"
# An indented one that more of the patch follows is a line of the file.
_PATCH_END = r"(?m)^\*\*\* End Patch|^[ \t]+\*\*\* End Patch(?![ \t\r]*\n[-+ @*])"


def mcp_name(server: str, tool: str) -> str:
    return "mcp__" + re.sub(r"[^\w-]", "_", f"{server}__{tool}", flags=re.ASCII)


def proposed(name: str, arguments: Any) -> list[events.Event]:
    """Return the event for a tool that is about to be called. Our own give none, so that nothing can hold them."""
    other_names = next((names for names in _SAME_TOOLS if name in names), ())
    return [] if name.startswith(OUR_PREFIXES) else [events.ToolProposed(name, arguments, other_names)]


def proposed_in(folder: str, name: str, arguments: Any) -> list[events.Event]:
    """As `proposed`, followed by the edits of an MCP tool that writes local files."""
    found = proposed(name, arguments)
    return found and [*found, *file_tools.local_edits(name, arguments, folder)]


def finished_in(folder: str, name: str, arguments: Any) -> list[events.Event]:
    """Return the edits of an MCP tool that has written local files. The disk no longer tells which were new."""
    edits = [] if name.startswith(OUR_PREFIXES) else file_tools.local_edits(name, arguments, folder)
    return [replace(edit, done=True, is_new=None) for edit in edits]


def or_mcp_edits(*names: str) -> str:
    """Return a matcher of these tools, and of the MCP tools whose names say that they may write files."""
    return f"^(?:{'|'.join(names)}|mcp_{file_tools.MAY_EDIT})$"


def all_but(*names: str) -> str:
    """Return a matcher, in JavaScript's syntax, of every tool whose name none of these patterns matches."""
    return f"^(?!(?:{'|'.join(names)})$).*"


def own_folder(session_folder: str, named: object) -> str:
    """Return the absolute folder that a call names for its command, or nothing if that is the session's."""
    folder = os.path.normpath(os.path.join(session_folder, named)) if named and isinstance(named, str) else ""
    return folder if os.path.isabs(folder) and folder != os.path.normpath(session_folder) else ""


def command(event: events.CommandProposed | events.CommandRan, session_folder: str) -> list[events.Event]:
    """Return a shell line's event, after those of the patches that it applies."""
    done = isinstance(event, events.CommandRan)
    if _PATCH_START not in event.command or (isinstance(event, events.CommandRan) and _applied_nothing(event)):
        return [event]
    from toldonce.text.shell.steps import read_line  # with the grammar, which few lines need

    start = event.folder or session_folder
    line, texts = _without_patches(event.command)
    steps = read_line(line, start, is_powershell=event.is_powershell)
    patchers = [step for step in steps if any(form.program in _PATCH_PROGRAMS for form in step.forms)]
    found: list[events.Event] = []
    for place, patch in enumerate(texts if patchers else ()):
        folder = patchers[min(place, len(patchers) - 1)].folder or start
        found += patched_by_line(patch, done=done, folder=folder)
    return [*found[: 2 * patches.MOST_FILES], event]


def patched_by_line(patch: str, *, done: bool, folder: str) -> list[events.FileTouched]:
    """Return the events of a shell line's patch. Their paths are absolute, as the line may have changed folders."""
    files = patches.patched(patch, done=done, folder=folder)
    return [replace(file, path=os.path.normpath(os.path.join(folder, file.path))) for file in files]


def _applied_nothing(event: events.CommandRan) -> bool:
    return event.failed and "Success. Updated the following files" not in event.output


def _without_patches(line: str) -> tuple[str, list[str]]:
    """Take each patch out of a line, be it in a heredoc, an argument or a pipe. What is left is short."""
    *closed, rest = re.split(_PATCH_END, line, maxsplit=10)
    pieces = [piece.partition(_PATCH_START) for piece in closed]
    return "".join([*(outside for outside, _, _ in pieces), rest]), [patch for _, _, patch in pieces if patch]
