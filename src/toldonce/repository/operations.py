"""Publishing entries to `.toldonce/`, muting the repository's, and trusting it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, Conflict, NotFound, Refused
from toldonce.exchange.following.lifted import ask_git
from toldonce.files import write_for_others
from toldonce.model.entry import REPOSITORY, Entry, file_of
from toldonce.model.project import Project
from toldonce.repository.folder import read_rules
from toldonce.repository.noticing import follow_folder
from toldonce.repository.place import FOLDER, MOST_RULE_FILES, is_a_home, is_rule_name, listed, name_of
from toldonce.repository.rule_file import KINDS
from toldonce.repository.writing import file_text
from toldonce.share.consent import muting
from toldonce.share.consent.deciding import is_anothers_rule
from toldonce.store.changes.repository import Publication
from toldonce.store.changes.weakening import weakening
from toldonce.store.checkout import find_checkout
from toldonce.text.display import clip, counted

Name = Annotated[str, "a rule of the repository, or of a teammate"]


@dataclass(frozen=True)
class Published:
    written: list[str]  # paths from the repository's root
    unchanged: list[str]
    notes: list[str]

    def render(self) -> str:
        lines = [*(f"Wrote {file}" for file in self.written), *(f"{file} is up to date." for file in self.unchanged)]
        closing = ["Once that is committed, it holds in every clone. From now on, change a rule in its file."]
        return "\n".join([*lines, *self.notes, *(closing if self.written else ())])


def publish(
    caller: Caller,
    names: Annotated[list[str], "entries of this project, or global ones"],
    overwrite: Annotated[bool, "replace a file of that name that says something else"] = False,
) -> Published:
    """Write each entry to `.toldonce/NAME.md`. Once that is committed, it holds for everyone who has the repository."""
    if not names:
        raise BadInput("Name the entries to publish. `toldonce list` shows them.")
    entries = list({entry.id: entry for entry in map(caller.entry, names)}.values())
    project = caller.own_project()
    folder = _folder_to_write(caller, project)
    checkout = find_checkout(str(folder.parent))
    roots = [str(folder.parent), *([checkout.main_root] if checkout else ())]
    listing = listed(roots[0], str(caller.runtime.home.root)) or ()
    there = {name_of(item.name): item.name for item in listing if is_rule_name(item.name)}
    own = {there.get(e.name, f"{e.name}.md"): e for e in entries if e.origin != REPOSITORY}
    if len({*there.values(), *own}) > MOST_RULE_FILES:
        raise Refused(f"Nothing was written: {FOLDER}/ may hold {MOST_RULE_FILES} rules at most.")
    texts = {name: _text_of(caller, entry, name, roots) for name, entry in own.items()}
    changed = [name for name, text in texts.items() if not _is_there(folder / name, text, overwrite=overwrite)]
    if changed:
        folder.mkdir(exist_ok=True)
    for name, entry in own.items():
        if name in changed:
            write_for_others(folder / name, texts[name])
        publication = Publication(entry.id, f"{FOLDER}/{name}", entry.version, (checkout and checkout.commit) or "")
        with caller.store.transaction():
            caller.store.repository.set_published(project.id, publication)
    follow_folder(caller.runtime, project, None)
    written = [f"{FOLDER}/{name}" for name in changed]
    unchanged = [f"{FOLDER}/{name}" for name in own if name not in changed]
    unchanged += [file_of(entry) for entry in entries if entry.origin == REPOSITORY]
    is_ignored = written and ask_git(roots[0], "ls-files", "--others", "--ignored", "--exclude-standard", *written)
    return Published(written, unchanged, [f"Git ignores it. Take {FOLDER}/ out of .gitignore."] if is_ignored else [])


def _folder_to_write(caller: Caller, project: Project) -> Path:
    if not (project.root and os.path.isdir(project.root)):
        raise BadInput(f"The project {project.name} has no folder here. Run this in its repository.")
    folder = Path(project.root, FOLDER)
    if is_a_home(str(folder), str(caller.runtime.home.root)):
        raise Refused(f"{folder} is where toldonce keeps your memory, so no rule is published there.")
    if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
        raise Refused(f"{folder} is a link or a file. Rules are published only to a plain folder.")
    return folder


def _text_of(caller: Caller, entry: Entry, name: str, roots: list[str]) -> bytes:
    obstacles = {
        "belongs to another project": entry.project not in caller.visible,
        f"is a {entry.kind}. Write what it says as a rule, and publish that": entry.kind not in KINDS,
        f"is {entry.status}": entry.status != "active",
        f"is not accepted here. First run `toldonce accept {entry.name}`": not entry.accepted,
        "has a name that no rule file can have": not is_rule_name(name),
    }
    if obstacle := next((words for words, applies in obstacles.items() if applies), None):
        raise Refused(f"Nothing was written: [{entry.name}] {obstacle}.")
    text = file_text(entry.content(), roots).encode()
    if broken := read_rules([(name, text)]).broken:
        raise BadInput(f"Nothing was written: [{entry.name}] would make a broken file: {broken[0].reason}")
    return text


def _is_there(path: Path, text: bytes, *, overwrite: bool) -> bool:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise Refused(f"Nothing was written: {path} is a link or a folder.")
    if not path.exists():
        return False
    is_same = path.read_bytes().replace(b"\r\n", b"\n") == text
    if not (is_same or overwrite):
        raise Conflict(f"Nothing was written: {FOLDER}/{path.name} says something else. To replace it: --overwrite")
    return is_same


def mute(caller: Caller, name: Name) -> Message:
    """Switch a rule of the repository or of a teammate off, for you alone. Its file stays, and nothing is proposed."""
    if theirs := _of_a_teammate(caller, name):
        return muting.mute(caller, theirs)
    entry, store = _of_the_repository(caller, name), caller.store
    weakening(entry, None)  # a block takes a person at a terminal
    with store.transaction():
        store.repository.set_muted(entry, True)
    return Message(f"Muted [{entry.name}] for you. `toldonce unmute {entry.name}` takes that back.")


def unmute(caller: Caller, name: Name) -> Message:
    """Switch a muted rule on again."""
    if theirs := _of_a_teammate(caller, name):
        return muting.unmute(caller, theirs)
    entry = _of_the_repository(caller, name)
    with caller.store.transaction():
        was_muted = caller.store.repository.set_muted(entry, False)
    return Message(f"[{entry.name}] is in force again." if was_muted else f"[{entry.name}] was not muted.")


def _of_a_teammate(caller: Caller, name: str) -> Entry | None:
    if caller.store.repository.named(caller.project, name):
        return None
    entry = caller.entry(name)
    return entry if entry.origin != REPOSITORY and is_anothers_rule(caller.store, entry) else None


def _of_the_repository(caller: Caller, name: str) -> Entry:
    entry = caller.store.repository.named(caller.project, name) or caller.entry(name)
    if entry.origin != REPOSITORY:
        raise NotFound(f"{FOLDER}/ has no rule {clip(name, 80)!r}. End an entry of your own with `toldonce forget`.")
    return entry


def trust_repository(caller: Caller) -> Message:
    """Let this repository's rules ask you and block, and not only hold: on all its branches, and later ones too."""
    project = _set_trust(caller, True)
    line = f"A command or program let {project.name} ask and block. To take that back: toldonce repository untrust"
    with caller.store.transaction():
        caller.store.lifecycle.notices.add_line(project.id, line)
    firm = [entry for entry in _in_checkout(caller) if entry.enforce in ("ask", "block")]
    return Message(f"Trusting {project.name}. Now {counted(len(firm), 'rule asks or blocks', 'rules ask or block')}.")


def untrust_repository(caller: Caller) -> Message:
    """Let this repository's rules go no higher than a hold again."""
    for entry in [entry for entry in _in_checkout(caller) if entry.enforce == "block"][:1]:
        weakening(entry, None)  # a block takes a person at a terminal
    return Message(f"The rules of {_set_trust(caller, False).name} now go no higher than a hold.")


def _set_trust(caller: Caller, is_trusted: bool) -> Project:
    project = caller.project
    has_folder = project and project.root and listed(project.root, str(caller.runtime.home.root)) is not None
    if not project or (is_trusted and not has_folder):
        raise BadInput(f"There is no {FOLDER}/ with rules here. Run this in the repository.")
    with caller.store.transaction():
        caller.store.repository.set_trusted(project.id, is_trusted)
    follow_folder(caller.runtime, project, None)
    return project


def _in_checkout(caller: Caller) -> list[Entry]:
    reading = caller.project and caller.store.repository.followed.reading(caller.project)
    return caller.store.entries.many(reading.entries) if reading else []
