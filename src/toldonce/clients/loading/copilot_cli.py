"""The rules that Copilot CLI loads: its own files, and those of most other agents."""

from pathlib import Path

from toldonce.clients import payloads
from toldonce.clients.compatible import copilot_cli
from toldonce.clients.loading import files
from toldonce.clients.loading.files import Loading, RulesFile

_NAMES = (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md")
_HOPS = 4
_EVERY_FILE = {"*", "**", "**/*"}


class CopilotCliLoading(Loading):
    read_bytes = 20_000

    def at_start(self) -> list[RulesFile]:
        if self.session.agent:
            return []  # only some kinds of subagent are given any
        root = files.repository_root(self.folder)
        own = files.existing([copilot_cli.user_folder() / "copilot-instructions.md"])
        unscoped = [file for file, globs in self._scoped() if not globs or _EVERY_FILE.intersection(globs)]
        return [*own, *self._in(files.down_to(root, self.folder)), *unscoped]

    def at_read(self, path: Path) -> list[RulesFile]:
        if self.session.agent:
            return []
        root = files.repository_root(self.folder)
        matching = [file for file, globs in self._scoped() if files.covers(globs, root, path)]
        return [*self._in(files.down_to(self.folder, path.parent)[1:]), *matching]

    def transcript(self) -> str | None:
        return None if self.session.agent else self.session.transcript

    def recorded(self, lines: bytes) -> list[str] | None:
        for record in payloads.records_with(b'"system.message"', lines):
            match record:
                case {"type": "system.message", "data": {"content": str(text)}} if "agentId" not in record:
                    return [text]
        return None

    def _in(self, folders: list[Path]) -> list[RulesFile]:
        root = files.repository_root(self.folder)
        found = files.existing(folder / name for folder in folders for name in _NAMES)
        return files.with_imports(found, _HOPS, lambda path: path.is_relative_to(root))

    def _scoped(self) -> list[tuple[RulesFile, list[str]]]:
        """Return the files of the folders of rules, each with the globs that it is limited to."""
        root = files.repository_root(self.folder)
        folders = [
            (copilot_cli.user_folder() / "instructions", ".instructions.md", "applyTo"),
            (root / ".github/instructions", ".instructions.md", "applyTo"),
            (root / ".claude/rules", ".md", "paths"),
        ]
        return [
            (file, files.header(file, key))
            for folder, suffix, key in folders
            for file in files.existing(files.below(folder, suffix))
        ]
