"""Merging two projects, and splitting one. Both show what will move, and ask."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.entries.parts import Part, part_named, renamed_by_merge
from toldonce.errors import BadInput, Conflict
from toldonce.history.turns import Turns
from toldonce.model.entry import GLOBAL, WRITTEN_KINDS
from toldonce.model.project import Project
from toldonce.store.regroup import merge, split
from toldonce.store.regroup.sorting import Item, Side, Sorting, sort
from toldonce.store.store import Store
from toldonce.text.display import clip, counted

Yes = Annotated[bool, "do not ask"]
_UNCHANGED = Message("Nothing was changed.")
_MOST_LISTED = 30


def merge_projects(
    caller: Caller,
    name: Annotated[str, "the project that ends"],
    into: Annotated[str, "a project, or `.` for this folder"],
    yes: Yes = False,
) -> Message:
    """Move all of one project's memory and folders into another. An entry whose name is taken there gets a suffix.
    `projects split` takes it back."""
    store = caller.store
    source = store.projects.get(name)
    target = caller.own_project() if into == "." else store.projects.get(into)
    if source.id == target.id or GLOBAL in (source.id, target.id):
        raise BadInput("Name two different projects. To make an entry global, revise its scope.")
    heads = store.entries.heads([source.id], statuses=None)
    moving = _amounts((head.kind for head in heads), len(Turns(store.db).conversations([source.id])))
    notes = _consequences(caller, source, target)
    preview = [
        f"This moves {moving} from {_with_folder(source)} into {_with_folder(target)}.",
        *_listed(store, [head.id for head in heads]),
        "The agents of each are then told what was said in the other.",
        *notes,
    ]
    if not (yes or caller.confirm("\n".join(preview), "Merge them?")):
        return _UNCHANGED
    merge.merge(store.db, store.sessions, source, target)
    caller.runtime.index.catch_up(caller.progress)
    done = f"Moved {counted(len(heads), 'entry', 'entries')} from {source.name} into {target.name}."
    return Message("\n".join([done, *notes, f"`toldonce projects split {source.name}` takes that back."]))


def split_project(
    caller: Caller,
    part: Annotated[str | None, "a folder, by default this one, or the name of a project that was merged"] = None,
    entry: Annotated[list[str] | None, "an entry that goes with it too; PROJECT/NAME after a split"] = None,
    conversation: Annotated[list[str] | None, "the id of a conversation that goes with it too"] = None,
    yes: Yes = False,
) -> Message:
    """Make a clone or a folder a project of its own, or take back a merge. Entries, conversations, lessons and
    sessions go where they came from. What is of unknown origin stays, unless you name it."""
    store = caller.store
    found = part_named(store, part, caller.folder, caller.project if caller.project_name else None)
    if not (found.places or found.merge):
        return _take_the_rest(caller, found.project, entry or [], conversation or [], yes)

    def sorted_now() -> Sorting:
        sorting = sort(store.db, store.sessions, found.project.id, found.places, found.merge)
        _add_named(store, sorting, entry or [], conversation or [])
        return sorting

    if not (yes or caller.confirm(_preview(store, found, sorted_now()), "Split them?")):
        return _UNCHANGED
    with store.transaction():
        sorting = sorted_now()  # agents may have written while the person read
        target = split.split(store.db, sorting, found.root)
    split.hand_over(store.sessions, sorting, target)
    caller.runtime.index.catch_up(caller.progress)
    made, kept = store.projects.get(target), store.projects.get(found.project.id)
    lines = [f"{_with_folder(made)} is a project of its own, with {_amounts_of(store, sorting, 'leaves')}."]
    if found.project.paused:
        lines += [f"{each.name} is {'still' if each.paused else 'no longer'} paused." for each in (made, kept)]
    return Message("\n".join([*lines, *_left_over(store, kept, sorting)]))


def _take_the_rest(
    caller: Caller, project: Project, entries: Sequence[str], conversations: Sequence[str], yes: bool
) -> Message:
    """Move to a project that stands alone what a split has left elsewhere."""
    store = caller.store
    if not (entries or conversations):
        raise BadInput(
            f"{_with_folder(project)} is a project of its own, with no other folder to part from. Name a subfolder, "
            "a merged project, or what should move here: --entry PROJECT/NAME, --conversation ID."
        )
    by_project: dict[str, tuple[list[str], list[str]]] = {}
    for handle in entries:
        named = store.entries.resolve([project.id], handle)
        by_project.setdefault(named.project, ([], []))[0].append(named.id)
    for handle in conversations:
        held, owner = Turns(store.db).conversation(handle)
        by_project.setdefault(owner, ([], []))[1].append(held.id)
    if {project.id, GLOBAL} & set(by_project):
        raise Conflict(f"One of those is global, or in {project.name} already. Nothing was changed.")
    sortings = [sort(store.db, store.sessions, owner, (), None) for owner in by_project]
    lines = []
    for sorting in sortings:
        _add_named(store, sorting, *by_project[sorting.project])
        owner = store.projects.get(sorting.project).name
        lines.append(f"{_amounts_of(store, sorting, 'leaves')} from {owner} into {project.name}.")
    preview = [f"This moves {line}" for line in lines]
    preview += _listed(store, [id_ for sorting in sortings for id_ in _on(sorting.entries, "leaves")])
    if not (yes or caller.confirm("\n".join(preview), "Move them?")):
        return _UNCHANGED
    with store.transaction():
        for sorting in sortings:
            split.move(store.db, sorting, ["leaves"], project.id)
    caller.runtime.index.catch_up(caller.progress)
    return Message("\n".join(f"Moved {line}" for line in lines))


def _add_named(store: Store, sorting: Sorting, entries: Sequence[str], conversations: Sequence[str]) -> None:
    """Put on the leaving side what the person has named, and with a conversation all that was recorded from it."""
    ids = [store.entries.resolve([sorting.project], handle, [sorting.project]).id for handle in entries]
    for handle in conversations:
        held, _ = Turns(store.db).conversation(handle, [sorting.project])
        sorting.by_conversation[held.id] = "leaves"
        for number, item in sorting.conversations.items():
            if item.name == held.id:
                sorting.conversations[number] = item._replace(side="leaves")
        ids += [recorded.id for recorded in store.entries.recorded_from(held.id) if recorded.id in sorting.entries]
    for id_ in ids:
        sorting.entries[id_] = sorting.entries[id_]._replace(side="leaves")


def _preview(store: Store, part: Part, sorting: Sorting) -> str:
    what = f"the merge of {part.merge.name}" if part.merge else part.root
    lines = [
        f"This {'takes back' if part.merge else 'parts'} {what} {'into' if part.merge else 'from'} "
        f"{_with_folder(part.project)}, and moves {_amounts_of(store, sorting, 'leaves')}.",
        *_listed(store, _on(sorting.entries, "leaves")),
    ]
    return "\n".join([*lines, *_left_over(store, part.project, sorting)])


def _left_over(store: Store, project: Project, sorting: Sorting) -> list[str]:
    lines = []
    if both := _on(sorting.entries, "both"):
        lines += [f"These quote both sides, and go to {split.unsorted_name(project.name)}:", *_listed(store, both)]
    entries = _on(sorting.entries, "unknown")
    conversations = [item.name for item in sorting.conversations.values() if item.side == "unknown"]
    if entries or conversations:
        lines += [
            f"These are of unknown origin, and stay in {project.name}. To move one, run `toldonce projects split` in "
            f"its folder with --entry {project.name}/NAME or --conversation ID:",
            *_listed(store, entries, most=len(entries)),
            *(f"  conversation {id_}" for id_ in conversations),
        ]
    return lines


def _consequences(caller: Caller, source: Project, target: Project) -> list[str]:
    store, pair = caller.store, (source.id, target.id)
    notes = [f"{old} becomes {new}." for old, new in renamed_by_merge(store, source, target)]
    if source.paused != target.paused:
        notes.append(f"{(source if source.paused else target).name} is paused, and so the whole is.")
    if source.shared or target.shared:
        notes.append(f"{target.name} is private after it. `toldonce share allow` changes that.")
    if any(project in pair or reader == source.id for project, reader in store.projects.openings.all()):
        notes.append("What `projects open` and `assign` gave ends with it.")
    pinned, cap = len(store.entries.pinned([*pair, GLOBAL])), caller.runtime.settings.general.pinned_cap
    if pinned > cap:
        notes.append(f"Together {pinned} entries are pinned. They stay so, but no more can be until under {cap} are.")
    return notes


def _on(items: dict[str, Item], side: Side) -> list[str]:
    return [id_ for id_, item in items.items() if item.side == side]


def _amounts_of(store: Store, sorting: Sorting, side: Side) -> str:
    kinds = (head.kind for head in store.entries.heads_of(_on(sorting.entries, side)).values())
    return _amounts(kinds, sum(item.side == side for item in sorting.conversations.values()))


def _amounts(kinds: Iterable[str], conversations: int) -> str:
    counts = Counter(kinds)
    each = ", ".join(
        counted(count, kind, "hypotheses" if kind == "hypothesis" else "") for kind, count in counts.items()
    )
    entries = counted(counts.total(), "entry", "entries") + (f" ({each})" if each else "")
    return f"{entries} and {counted(conversations, 'conversation')}"


def _listed(store: Store, ids: Sequence[str], most: int = _MOST_LISTED) -> list[str]:
    """Return a line for each entry, first for those that were written on purpose."""
    heads = sorted(
        store.entries.heads_of(ids).values(), key=lambda head: (head.kind not in WRITTEN_KINDS, head.created)
    )
    shown = store.entries.many(head.id for head in heads[:most])
    more = [f"  and {len(heads) - most} more"] if len(heads) > most else []
    return [*(f"  [{entry.name}] {entry.kind}: {clip(entry.text, 80)}" for entry in shown), *more]


def _with_folder(project: Project) -> str:
    return f"{project.name} ({project.root})" if project.root else project.name
