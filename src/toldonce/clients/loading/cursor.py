"""The rules that Cursor loads, from its documentation. One that the agent may ask for counts once it has read it."""

from pathlib import Path

from toldonce.clients.loading import files
from toldonce.clients.loading.files import Loading, RulesFile


class CursorLoading(Loading):
    def at_start(self) -> list[RulesFile]:
        return files.existing([self.folder / ".cursorrules"]) + _in(self.folder, None)

    def at_read(self, path: Path) -> list[RulesFile]:
        return [file for folder in files.down_to(self.folder, path.parent) for file in _in(folder, path)]


def _in(folder: Path, path: Path | None) -> list[RulesFile]:
    def applies(rule: RulesFile) -> bool:
        is_attached = path is not None and files.covers(files.header(rule, "globs"), folder, path)
        return is_attached or files.header(rule, "alwaysApply") == ["true"]

    rules = files.existing(files.below(folder / ".cursor/rules", ".mdc"))
    return [*files.existing([folder / "AGENTS.md"]), *filter(applies, rules)]
