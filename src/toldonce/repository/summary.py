"""The state of a checkout's `.toldonce/`, for `status` and `doctor`."""

import os
from dataclasses import dataclass

from toldonce.errors import BadInput
from toldonce.model.project import Project
from toldonce.repository.folder import read_folder
from toldonce.repository.place import FOLDER, is_a_home, listed
from toldonce.repository.reading import as_entry
from toldonce.repository.rule_file import FileFault
from toldonce.runtime import Runtime
from toldonce.store.redact import redact
from toldonce.text.display import clip, counted, first_few


@dataclass(frozen=True)
class FolderState:
    rules: int
    trusted: bool
    muted: list[str]
    faults: list[str]

    def __str__(self) -> str:
        trust = "trusted" if self.trusted else "not trusted, so none goes higher than a hold"
        muted = f"; muted: {first_few(self.muted, 5)}" if self.muted else ""
        return f"{counted(self.rules, 'rule')} in {FOLDER}/; {trust}{muted}"


def folder_state(runtime: Runtime, project: Project | None, root: str) -> FolderState | None:
    """Return None if the checkout has no such folder."""
    home, rules, path = str(runtime.home.root), runtime.store.repository, os.path.join(root, FOLDER)
    if os.path.islink(path) and not is_a_home(path, home):
        return FolderState(0, False, [], [f"{FOLDER} is a link, and links are not followed."])
    if listed(root, home) is None:
        return None
    folder = read_folder(root, home)
    skipped = [fault for rule in folder.rules for fault in rule.skipped]
    for rule in list(folder.rules):
        try:
            as_entry(rule.content, rule.path)
        except BadInput as error:
            folder.rules.remove(rule)
            folder.broken.append(FileFault(rule.path, 1, str(error)))
    faults = [clip(redact(str(fault)), 400) for fault in sorted([*folder.broken, *skipped])]
    is_trusted = bool(project and rules.is_trusted(project.id))
    return FolderState(len(folder.rules), is_trusted, rules.muted(project.id) if project else [], faults)
