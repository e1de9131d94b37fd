"""The rules that Qwen Code loads: its context files from the repository's root down, and its folders of rules."""

from pathlib import Path

from toldonce.clients import qwen_code
from toldonce.clients.loading import files
from toldonce.clients.loading.files import Loading, RulesFile

_HOPS = 5


class QwenCodeLoading(Loading):
    def at_start(self) -> list[RulesFile]:
        user, root = qwen_code.user_folder(), files.repository_root(self.folder)
        layers = files.json_settings(user / "settings.json", self.folder / ".qwen/settings.json")
        names = files.texts_in(files.setting(layers, "context", "fileName")[-1:]) or ["QWEN.md", "AGENTS.md"]
        own = files.existing(user / name for name in names)
        found = files.existing(folder / name for folder in files.down_to(root, self.folder) for name in names)
        found += files.existing([root / ".qwen/QWEN.local.md"])
        return [
            *files.with_imports(own, _HOPS, lambda path: path.is_relative_to(user)),
            *files.with_imports(found, _HOPS, lambda path: path.is_relative_to(root)),
            *(rule for rule in self._rules(root) if not files.header(rule, "paths")),
        ]

    def at_read(self, path: Path) -> list[RulesFile]:
        root = files.repository_root(self.folder)
        return [rule for rule in self._rules(root) if files.covers(files.header(rule, "paths"), root, path)]

    def _rules(self, root: Path) -> list[RulesFile]:
        folders = (qwen_code.user_folder() / "rules", root / ".qwen/rules")
        return files.existing(path for folder in folders for path in files.below(folder, ".md"))
