"""The scratch repository of the `loop` experiment.

Files are real, and confined to its folder. Commands are only simulated: a model's shell line never runs on the
user's machine.
"""

import subprocess
from contextlib import suppress
from pathlib import Path

from toldonce.experiments.dialogue import READ, WRITE, Action
from toldonce.text.shell import files_read, simple_commands


class Workshop:
    def __init__(self, folder: Path, files: dict[str, str]) -> None:
        self.folder = folder.resolve()
        for path, content in files.items():
            self._write(path, content)
        with suppress(FileNotFoundError):  # without git, a plain folder serves as well
            subprocess.run(["git", "init", "-q"], cwd=self.folder, capture_output=True, check=False)

    def listing(self) -> str:
        paths = (path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        return "\n".join(sorted(path.as_posix() for path in paths if path.parts[0] != ".git"))

    def perform(self, action: Action) -> str:
        try:
            if action.tool == READ.name:
                return self._read(action.subject)
            if action.tool == WRITE.name:
                self._write(action.subject, action.arguments["content"])
                return "Written."
            if printed := files_read(action.subject):
                return "\n".join(map(self._read, printed))
        except (OSError, ValueError):
            return "Error: no such file in this repository."
        lists = any(command.program in ("ls", "find", "tree") for command in simple_commands(action.subject))
        return self.listing() if lists else "Exit code 0."

    def _read(self, path: str) -> str:
        return self._inside(path).read_text(encoding="utf-8")

    def _write(self, path: str, content: str) -> None:
        target = self._inside(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(content, encoding="utf-8")

    def _inside(self, path: str) -> Path:
        """Raises ValueError for a path that leaves the working tree."""
        target = (self.folder / path).resolve()
        if ".git" in (part.lower() for part in target.relative_to(self.folder).parts):
            raise ValueError(path)
        return target
