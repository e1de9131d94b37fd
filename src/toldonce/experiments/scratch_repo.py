"""The scratch repository of the `loop` experiment.

Files are real, and confined to its folder. Commands are only simulated: a model's shell line never runs on the
user's machine. A command succeeds, unless it prints a missing file or its case scripts a failure for it.
"""

import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from toldonce.experiments.dialogue import READ, WRITE, Action
from toldonce.text.shell import matching_cue
from toldonce.text.shell.plain import files_read, simple_commands


@dataclass(frozen=True)
class ScriptedFailure:
    commands: list[str]  # command cues
    output: str
    unless: str = ""  # a pattern: the commands succeed in an action that matches it, and after one that succeeded


class ToolOutput(NamedTuple):
    text: str
    failed: bool = False


class ScratchRepo:
    def __init__(self, folder: Path, files: dict[str, str], failures: Sequence[ScriptedFailure] = ()) -> None:
        self.folder = folder.resolve()
        self._failures = list(failures)
        for path, content in files.items():
            self._write(path, content)
        with suppress(FileNotFoundError):  # without git, a plain folder serves as well
            subprocess.run(["git", "init", "-q"], cwd=self.folder, capture_output=True, check=False)

    def perform(self, action: Action) -> ToolOutput:
        """Read or write a file, or simulate a command."""
        remaining = [
            failure for failure in self._failures if not (failure.unless and re.search(failure.unless, action.line))
        ]
        try:
            if action.tool == READ.name:
                output = ToolOutput(self._read(action.subject))
            elif action.tool == WRITE.name:
                self._write(action.subject, action.arguments["content"])
                output = ToolOutput("Written.")
            else:
                output = self._simulate(action.subject, remaining)
        except (OSError, ValueError):
            output = ToolOutput("Error: no such file in this repository.", failed=True)
        if not output.failed:
            self._failures = remaining
        return output

    def _simulate(self, line: str, failures: list[ScriptedFailure]) -> ToolOutput:
        commands = simple_commands(line)
        for failure in failures:
            if matching_cue(failure.commands, commands):
                return ToolOutput(f"{failure.output}\nExit code 1.", failed=True)
        if printed := files_read(line):
            return ToolOutput("\n".join(map(self._read, printed)))
        return ToolOutput(self._listing() if matching_cue(["ls", "find", "tree"], commands) else "Exit code 0.")

    def _listing(self) -> str:
        paths = (path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        return "\n".join(sorted(path.as_posix() for path in paths if path.parts[0] != ".git"))

    def _read(self, path: str) -> str:
        return self._inside(path).read_text(encoding="utf-8")

    def _write(self, path: str, content: str) -> None:
        target = self._inside(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(content, encoding="utf-8")

    def _inside(self, path: str) -> Path:
        """Return the absolute path, or raise ValueError if it leaves the working tree."""
        target = (self.folder / path).resolve()
        if ".git" in (part.lower() for part in target.relative_to(self.folder).parts):
            raise ValueError(path)
        return target
