"""The rules that Claude Code loads. What depends on its flags, its version or a dialog is left to its reports."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from toldonce.clients import claude_code, payloads
from toldonce.clients.loading import files
from toldonce.clients.loading.files import Loading, RulesFile
from toldonce.store.checkout import find_checkout

_OWN_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_SHARED_FILES = ("AGENTS.md", ".claude/AGENTS.md")
_AGENTS_WITHOUT_RULES = ("Explore", "Plan")
_HOPS = 4
_MEMORY_LINES = 200
_MEMORY_BYTES = 25_000


class ClaudeCodeLoading(Loading):
    def at_start(self) -> list[RulesFile]:
        if self.session.agent_type in _AGENTS_WITHOUT_RULES or self._mode == "managed-only":
            return []
        user = claude_code.user_folder()
        own = [*files.existing([user / "CLAUDE.md"]), *self._rules(user, self.folder, None)]
        found = [file for folder in self._above for file in self._in(folder)]
        return [*self._expanded(own, Path(self.folder.anchor)), *self._expanded(found, self.folder), *self._memory()]

    def at_read(self, path: Path) -> list[RulesFile]:
        if not path.is_relative_to(self.folder):
            return []
        nested = files.down_to(self.folder, path.parent)[1:]
        found = [file for folder in nested for file in self._in(folder)]
        found += [file for folder in (*self._above, *nested) for file in self._rules(folder / ".claude", folder, path)]
        own = self._rules(claude_code.user_folder(), self.folder, path)
        return [*self._expanded(own, Path(self.folder.anchor)), *self._expanded(found, self.folder)]

    def transcript(self) -> str | None:
        main, agent = self.session.transcript, self.session.agent
        return f"{main.removesuffix('.jsonl')}/subagents/agent-{agent}.jsonl" if main and agent else main

    def recorded(self, lines: bytes) -> list[str] | None:
        texts: list[str] = []
        for attachment in _attachments("instructions", lines):
            texts += files.texts_in(
                files.setting(given if isinstance(given := attachment.get("files"), list) else [], "content")
            )
            if "changed" not in attachment:
                return texts
        # This follows the instructions, so by itself it shows that there were none.
        return texts if any("changed" not in each for each in _attachments("session_context", lines)) else None

    def _in(self, folder: Path) -> list[RulesFile]:
        found = files.existing(folder / name for name in _OWN_FILES)
        is_instead = self._mode == "claude-md-or-agents-md" and not found and not self._has_own_files
        if is_instead or self._mode == "claude-md-and-agents-md":
            found += files.existing(folder / name for name in _SHARED_FILES)
        return found + self._rules(folder / ".claude", folder, None)

    def _rules(self, settings: Path, root: Path, path: Path | None) -> list[RulesFile]:
        """Return the rules that are scoped to the path, or without one, those that are not scoped."""
        rules = files.existing(files.below(settings / "rules", ".md"))
        if settings != claude_code.user_folder():  # a link that leads out needs the user's approval
            rules = [rule for rule in rules if Path(os.path.realpath(rule.path)).is_relative_to(root)]
        if path:
            return [rule for rule in rules if files.covers(files.header(rule, "paths"), root, path)]
        return [rule for rule in rules if set(files.header(rule, "paths")) <= {"**"}]

    def _expanded(self, found: list[RulesFile], trusted: Path) -> list[RulesFile]:
        if not found:
            return []
        excluded = files.texts_in(files.setting(self._settings, "claudeMdExcludes"))
        globs = [glob for glob in excluded if "/" in glob]  # they are held against absolute paths

        def is_kept(path: Path) -> bool:
            return not any(
                files.covers(globs, Path(path.anchor), each) for each in (path, Path(os.path.realpath(path)))
            )

        kept = [file for file in found if is_kept(file.path)]
        return files.with_imports(kept, _HOPS, lambda path: path.is_relative_to(trusted) and is_kept(path))

    def _memory(self) -> list[RulesFile]:
        is_off = files.setting(self._settings, "autoMemoryEnabled")[-1:] == [False]
        if is_off or files.setting(self._settings, "autoMemoryDirectory"):
            return []
        checkout = find_checkout(str(self.folder))
        folder = claude_code.describe().memory(Path(checkout.main_root) if checkout else self.folder)
        index = files.read(folder / "MEMORY.md", _MEMORY_BYTES) if folder else None
        return [index._replace(text="\n".join(index.text.split("\n")[:_MEMORY_LINES]))] if index else []

    @cached_property
    def _above(self) -> list[Path]:
        return files.down_to(Path(self.folder.anchor), self.folder)

    @cached_property
    def _has_own_files(self) -> bool:
        paths = {folder / name for folder in self._above for name in _OWN_FILES}
        return any(map(os.path.isfile, paths - {claude_code.user_folder() / "CLAUDE.md"}))

    @cached_property
    def _settings(self) -> list[Any]:
        own = (self.folder / ".claude" / name for name in ("settings.json", "settings.local.json"))
        return files.json_settings(claude_code.user_folder() / "settings.json", *own)

    @cached_property
    def _mode(self) -> str:
        user = files.json_settings(claude_code.user_folder() / "settings.json")
        chosen = files.setting(user, "pluginConfigs", "agents-md@builtin", "options", "instructionFiles")
        return next(iter(files.texts_in(chosen)), "claude-md-or-agents-md")


def _attachments(kind: str, lines: bytes) -> list[dict[str, Any]]:
    """Return those of a kind, newest first."""
    found = files.setting(list(payloads.records_with(f'"{kind}"'.encode(), lines)), "attachment")
    return [each for each in found if isinstance(each, dict) and each.get("type") == kind]
