"""What these agents' tools share. Their arguments differ only in spelling, so a table of names describes each agent."""

from typing import Any, NamedTuple

from toldonce.clients import edits, file_tools, patches, payloads, tool_calls
from toldonce.clients.description import SERVER
from toldonce.model import events
from toldonce.text.lines import lines_of

_PATH = ("path", "file_path", "filePath", "target_file")
_OLD = ("old_str", "old_string", "oldString")
_NEW = ("new_str", "new_string", "newString", "code", "newCode")
_WHOLE = ("file_text", "content")
_MOST_CUTS = 8


class Tools(NamedTuple):
    shells: tuple[str, ...]
    readers: tuple[str, ...]
    editors: tuple[str, ...]
    question: str
    mcp_prefix: str  # an MCP tool's name is this, its server, the separator and its own name
    mcp_separator: str

    def proposed(self, tool: str, given: Any, folder: str) -> list[events.Event]:
        """Return the events of a call that is about to run."""
        if names := self.mcp_names(tool):
            found = tool_calls.proposed_in(folder, names[0], given)
            return found and [events.ToolProposed(names[0], given, (tool, *names[1:])), *found[1:]]
        found = tool_calls.proposed(tool, given)
        if tool in self.shells:
            command = events.CommandProposed(given["command"], _start(given, folder), tool_calls.IS_POWERSHELL_USUAL)
            return [*found, *tool_calls.command(command, folder)]
        if tool == self.question:
            return [*found, payloads.question_asked(as_question(given))]
        return [*found, *self._files(tool, given, folder, done=False)]

    def finished(self, tool: str, given: Any, folder: str, output: str, *, failed: bool) -> list[events.Event]:
        """Return the events of a call that has run."""
        if tool in self.shells:
            start, is_powershell = _start(given, folder), tool_calls.IS_POWERSHELL_USUAL
            return tool_calls.command(events.CommandRan(given["command"], output, failed, start, is_powershell), folder)
        if failed:
            return []
        if tool == self.question:
            return [payloads.answered(output)]
        if names := self.mcp_names(tool):
            return tool_calls.finished_in(folder, names[0], given)
        return [*self._files(tool, given, folder, done=True)]

    def mcp_names(self, tool: str) -> list[str]:
        """Return each reading of an MCP tool's name, the likeliest first: either part may hold the separator."""
        words = tool.removeprefix(self.mcp_prefix).split(self.mcp_separator, _MOST_CUTS)
        cuts = range(1, len(words)) if tool.startswith(self.mcp_prefix) else range(0)
        joined = self.mcp_separator.join
        names = [tool_calls.mcp_name(joined(words[:cut]), joined(words[cut:])) for cut in cuts]
        # Servers tend to have hyphens in their names, and tools underscores.
        return names[::-1] if self.mcp_separator == "-" else names

    def is_ours(self, tool: str) -> bool:
        return tool.startswith(f"{self.mcp_prefix}{SERVER}{self.mcp_separator}")

    def _files(self, tool: str, given: Any, folder: str, *, done: bool) -> list[events.FileTouched]:
        if tool not in (*self.readers, *self.editors):
            return []
        if patch := given if isinstance(given, str) else file_tools.argument(given, ("input", "patch")):
            return patches.patched(patch, done=done, folder=folder)
        by_path: dict[str, list[dict[str, Any]]] = {}
        for part in given.get("replacements") or [given]:
            if path := file_tools.argument(part, _PATH):
                by_path.setdefault(path, []).append(part)
        if tool in self.readers or given.get("command") == "view":
            return [events.FileTouched(path, done=done) for path in by_path]
        return [_changed(edits.Target(path, folder, done), parts) for path, parts in by_path.items()]


def as_question(given: dict[str, Any]) -> dict[str, Any]:
    """Return a question tool's arguments in the usual shape. Copilot's is a message with a form, or with choices."""
    if "questions" in given:
        return given
    fields = (given.get("requestedSchema") or {}).get("properties") or {}
    options = given.get("choices") or [option for field in fields.values() for option in field.get("enum") or ()]
    return {"question": given.get("question") or given.get("message"), "options": options}


def _start(given: dict[str, Any], folder: str) -> str:
    return tool_calls.own_folder(folder, given.get("workdir"))


def _changed(target: edits.Target, parts: list[dict[str, Any]]) -> events.FileTouched:
    if (whole := file_tools.argument(parts[0], _WHOLE)) is not None:
        return edits.written(target, whole)
    replacements = [
        edits.Replacement(
            file_tools.argument(part, _OLD), file_tools.argument(part, _NEW), bool(part.get("replace_all"))
        )
        for part in parts
    ]
    if replacements[0].old is None:  # an insertion
        return edits.with_lines(target, replacements[0].new or "", [], lines_of(replacements[0].new))
    return edits.edited(target, replacements)
