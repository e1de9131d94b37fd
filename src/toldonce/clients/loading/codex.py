"""The rules that Codex loads: one file for each folder from the project's root down, up to a size, and no imports."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from toldonce.clients import codex, payloads
from toldonce.clients.loading import files
from toldonce.clients.loading.files import Loading, RulesFile

_NAMES = ("AGENTS.override.md", "AGENTS.md")
_MOST_BYTES = 32 * 1024


class CodexLoading(Loading):
    def at_start(self) -> list[RulesFile]:
        user = codex.user_folder()
        found = [file for file in files.existing(user / name for name in _NAMES) if file.text.strip()][:1]
        folders = files.down_to(self._root(_settings([user])), self.folder)
        settings = _settings([user, *(folder / ".codex" for folder in folders)])
        names = [*_NAMES, *files.texts_in(files.setting(settings, "project_doc_fallback_filenames")[-1:])]
        sizes = [size for size in files.setting(settings, "project_doc_max_bytes") if isinstance(size, int)]
        room = sizes[-1] if sizes else _MOST_BYTES
        for folder in folders:
            path = next(filter(os.path.isfile, (folder / name for name in names)), None)
            if path and (file := files.read(path, room)):
                found.append(file)
                room -= os.path.getsize(path)
        return found

    def transcript(self) -> str | None:
        return self.session.transcript

    def recorded(self, lines: bytes) -> list[str] | None:
        states = [each for each in payloads.records_with(b'"agents_md"', lines) if each.get("type") == "world_state"]
        given = files.setting(states, "payload", "state", "agents_md")[:1]
        return files.texts_in(files.setting(given, "text")) if given else None

    def _root(self, settings: list[Any]) -> Path:
        markers = files.texts_in(files.setting(settings, "project_root_markers") or [".git"])
        above = (self.folder, *self.folder.parents)
        return next((each for each in above if any(os.path.exists(each / name) for name in markers)), self.folder)


def _settings(folders: list[Path]) -> list[Any]:
    found = []
    for file in files.existing(folder / "config.toml" for folder in folders):
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            found.append(tomllib.loads(file.text))
    return found
