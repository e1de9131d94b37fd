"""The rules that OpenCode loads: AGENTS.md or else CLAUDE.md, and what its `instructions` name. It knows no imports.

Version 2 loads no CLAUDE.md, and looks for AGENTS.md up to the home folder.
"""

import glob
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from toldonce.clients import opencode
from toldonce.clients.loading import files
from toldonce.clients.loading.files import Loading, RulesFile

_NAMES = ("AGENTS.md", "CLAUDE.md")


class OpenCodeLoading(Loading):
    rereads = True

    def at_start(self) -> list[RulesFile]:
        user, folders = opencode.describe().folder, files.down_to(files.repository_root(self.folder), self.folder)
        if self.session.version == 2:
            above = files.down_to(Path.home(), self.folder) or folders
            return files.existing([*(folder / "AGENTS.md" for folder in (user, *above)), *_named(user, folders)])
        found = files.existing([user / "AGENTS.md", Path.home() / ".claude/CLAUDE.md"])[:1]
        by_name = (files.existing(folder / name for folder in folders) for name in _NAMES)
        return [*found, *next(filter(None, by_name), []), *files.existing(_named(user, folders))]

    def at_read(self, path: Path) -> list[RulesFile]:
        nested = files.down_to(self.folder, path.parent)[1:]
        names = _NAMES[:1] if self.session.version == 2 else _NAMES
        return [file for folder in nested for file in files.existing(folder / name for name in names)[:1]]


def _named(user: Path, folders: list[Path]) -> Iterator[Path]:
    configs = (folder / name for folder in (user, *folders) for name in ("opencode.json", "opencode.jsonc"))
    for pattern in files.texts_in(files.setting(files.json_settings(*configs), "instructions")):
        # Walking a whole repository would take too long, so `**` stands for one folder or none.
        for choice in {pattern.replace("**/", ""), pattern}:
            for folder in folders:
                found = glob.iglob(os.path.expanduser(choice), root_dir=folder)
                yield from (folder / name for name in islice(found, files.MOST_FILES))
