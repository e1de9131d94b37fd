"""The lines that the person gets about a repository's rules: new ones, weakened checks and broken files."""

from toldonce.exchange.following.lifted import was_edited
from toldonce.exchange.following.readings import Readings
from toldonce.model.entry import Entry, file_of
from toldonce.model.project import Project
from toldonce.repository.place import FOLDER
from toldonce.repository.rule_file import FileFault
from toldonce.store.changes.weakening import is_checking, loosenings
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, first_few

_MOST_FAULTS = 5


def tell_changes(store: Store, project: Project, readings: Readings, earlier: dict[str, Entry]) -> None:
    """`earlier` are the repository's entries as they were before this reading."""
    now = {file_of(entry): entry for entry in store.entries.many(sorted(readings.now.entries))}
    own = {each.file: each.entry for each in store.repository.published(project.id)}
    known = {entry.name for entry in earlier.values()}
    if new := [entry for file, entry in sorted(now.items()) if entry.name not in known and file not in own]:
        line = f"This repository brings {counted(len(new), 'rule')} in {FOLDER}/, now in force for your agents: "
        line += f"{_names(new)}. To switch one off for yourself: toldonce mute NAME"
        store.lifecycle.notices.add_line(project.id, line)
    capped = {entry.name for entry in earlier.values() if is_capped(entry)}
    if waiting := [entry for entry in now.values() if is_capped(entry) and entry.name not in capped]:
        line = f"The repository asks for more than a hold in {_names(waiting)}. To grant it: toldonce repository trust"
        store.lifecycle.notices.add_line(project.id, line)
    muted, lifted = store.repository.muted(project.id), {}
    for old in (earlier[entry] for entry in sorted(readings.before.entries) if entry in earlier):
        file = file_of(old)
        is_own_again = file in own and own[file] not in readings.now.hides
        # The same file gives less once the person has taken their trust back, which they know.
        is_changed = readings.now.sums.get(file) != readings.before.sums.get(file)
        is_weaker = is_changed and (file not in now or any(loosenings(old, now[file])))
        if is_weaker and is_checking(old) and not is_own_again and old.name not in muted:
            lifted[file] = old
    is_same_branch = readings.is_same_branch and readings.now.branch
    if lifted and (is_same_branch or was_edited(readings.now.root, set(lifted))):
        line = f"A change in {FOLDER}/ weakened or lifted the checks of {_names(list(lifted.values()))}."
        store.lifecycle.notices.add_line(project.id, f"{line} To take that back, restore the file.")


def tell_outdone(store: Store, project: Project, readings: Readings, outdone: list[str]) -> None:
    """Name the teammates' rules that have just given way to a weaker file, or to its removal."""
    now = {entry.name: entry for entry in store.entries.many(readings.now.entries)} if outdone else {}
    copies = store.entries.many(each for each in outdone if each not in readings.before.hides)
    checking = [each for each in copies if each.accepted and is_checking(each)]
    if lifted := [each for each in checking if each.name not in now or any(loosenings(each, now[each.name]))]:
        line = f"{FOLDER}/ has taken over the shared {_names(lifted)}, and weakened or lifted the checks."
        store.lifecycle.notices.add_line(project.id, line)


def tell_faults(
    store: Store, project: Project, readings: Readings, broken: list[FileFault], skipped: list[FileFault]
) -> None:
    lines = [
        f"{clip(str(fault), 400)} "
        + ("Its last good version holds." if fault.path in readings.now.rules else "The other rules hold.")
        for fault in broken
    ]
    lines += [clip(str(fault), 400) for fault in skipped]
    if lines[_MOST_FAULTS:]:
        lines[_MOST_FAULTS:] = [f"`toldonce doctor` lists {len(lines) - _MOST_FAULTS} more faults in {FOLDER}/."]
    for line in lines:
        store.lifecycle.notices.add_line(project.id, line)


def is_capped(entry: Entry) -> bool:
    """Return whether its file asks for more than the repository is trusted with."""
    return (entry.source or {}).get("enforce") != entry.enforce


def _names(entries: list[Entry]) -> str:
    return first_few([f"[{entry.name}]" for entry in entries], 3)
