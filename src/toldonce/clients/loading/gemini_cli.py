"""The rules that Gemini CLI loads: its context files from the repository's root down, with their imports."""

from pathlib import Path

from toldonce.clients import gemini_cli, payloads
from toldonce.clients.loading import files
from toldonce.clients.loading.files import Loading, RulesFile

_HOPS = 5
_OPENING = "<session_context>"


class GeminiCliLoading(Loading):
    def at_start(self) -> list[RulesFile]:
        user, root = gemini_cli.user_folder(), files.repository_root(self.folder)
        return self._in([user], user) + self._in(files.down_to(root, self.folder), root)

    def at_read(self, path: Path) -> list[RulesFile]:
        return self._in(files.down_to(self.folder, path.parent)[1:], files.repository_root(self.folder))

    def transcript(self) -> str | None:
        return self.session.transcript

    def recorded(self, lines: bytes) -> list[str] | None:
        for record in payloads.records_with(_OPENING.encode(), lines):
            match record:
                case {"type": "user", "content": [{"text": str(text)}, *_]} if text.startswith(_OPENING):
                    return [text.partition("<loaded_context>")[2]]
        return None

    def is_recorded(self, path: Path) -> bool:
        return not path.is_relative_to(gemini_cli.user_folder())  # those go into the system prompt

    def _in(self, folders: list[Path], trusted: Path) -> list[RulesFile]:
        layers = files.json_settings(gemini_cli.user_folder() / "settings.json", self.folder / ".gemini/settings.json")
        names = files.texts_in(files.setting(layers, "context", "fileName")[-1:]) or ["GEMINI.md"]
        found = files.existing(folder / name for folder in folders for name in names)
        return files.with_imports(found, _HOPS, lambda path: path.is_relative_to(trusted))
