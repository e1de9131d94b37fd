"""Choosing what may leave, and exchanging it through a folder or a file."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, NotFound
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry, WrittenKind
from toldonce.model.project import Project
from toldonce.model.wording import label
from toldonce.share import choices
from toldonce.share.consent import deciding, owners
from toldonce.share.consent.waiting import waiting_line
from toldonce.share.feeds import Feed, Feeds, Synced, listed
from toldonce.share.folder import export_records, import_records, sync_folder
from toldonce.share.outgoing import outgoing_graph, require_allowed, require_not_paused, with_steps
from toldonce.share.pull import came_true_for, count_unreadable
from toldonce.share.records import SHARED_KINDS
from toldonce.store.changes.weakening import is_checking
from toldonce.store.graph.contents import entry_lines
from toldonce.text.display import clip, counted

SharedKind = Literal[WrittenKind, "lesson"]
Corrections = Annotated[bool, "also lessons that quote you"]
Names = Annotated[list[str] | None, "entries"]
Kinds = Annotated[list[SharedKind] | None, "every entry of this kind"]
All = Annotated[bool, "every written entry and lesson"]


@dataclass(frozen=True)
class ChosenEntries:
    text: str
    entries: list[str]

    def render(self) -> str:
        return self.text


@dataclass(frozen=True)
class SyncReports:
    reports: list[Synced]

    @property
    def exit_code(self) -> int:
        return max(report.exit_code for report in self.reports)

    def render(self) -> str:
        return "\n".join(report.render() for report in self.reports)


@dataclass(frozen=True)
class Sharing:
    allowed: bool
    feeds: list[Feed]
    always: list[str]
    chosen: list[Entry]
    received: list[Entry]
    came_true: dict[str, list[str]]  # for whom, by a lesson's name
    unreadable: int = 0  # records that this version refused
    owners: dict[str, str] = field(default_factory=dict)  # of others' rules, by name
    waiting: str | None = None

    def render(self) -> str:
        lines = ["Sharing is allowed." if self.allowed else "This project is private. See `toldonce share allow`."]
        lines += [
            f"Syncs with {feed.title}; last {times.age(feed.synced) if feed.synced else 'never'}."
            for feed in self.feeds
        ]
        if self.unreadable:
            lines.append(f"{counted(self.unreadable, 'record')} could not be read. An upgrade tries them again.")
        lines += [f"Always chosen: {', '.join(self.always)}."] if self.always else []
        for title, entries in (("Chosen:", self.chosen), ("From others:", self.received)):
            lines += [title, *map(self._line, entries)] if entries else []
        return "\n".join(filter(None, [*lines, self.waiting]))

    def _line(self, entry: Entry) -> str:
        peers = self.came_true.get(entry.name)
        owner = f" (owner: {self.owners[entry.name]})" if entry.name in self.owners else ""
        return f"  {label(entry)} {clip(entry.text, 100)}{owner}" + (
            f" (came true for {', '.join(peers)})" if peers else ""
        )


def share_allow(caller: Caller) -> Message:
    """Let this project's entries leave the machine, once you choose them."""
    project = project_to_share(caller, even_paused=True)
    caller.store.projects.set_shared(project.id, True)
    return Message(
        f"Entries of {project.name} may now leave this machine. None does until you choose it, with "
        "`toldonce peer send` for one person or `toldonce share add` for a folder or a team."
    )


def share_deny(caller: Caller) -> Message:
    """Make this project private again."""
    project = project_to_share(caller, even_paused=True)
    caller.store.projects.set_shared(project.id, False)
    return Message(f"{project.name} is private. To withdraw what it has sent: toldonce share revoke --all")


def share_add(
    caller: Caller,
    name: Names = None,
    kind: Kinds = None,
    all: All = False,
    always: Annotated[bool, "with --kind or --all: also those written later"] = False,
) -> ChosenEntries:
    """Choose entries for this project's shared folders and team. Later changes to them are sent too."""
    store, project = caller.store, project_to_share(caller, even_paused=True)
    require_allowed(project)
    kinds, named = _kinds(name, kind, all), [caller.entry(handle) for handle in name or ()]
    if always and not kinds:
        raise BadInput("--always goes with --kind or --all. A named entry stays chosen anyway.")
    kept_back = choices.kept_back(store) - {entry.id for entry in named}
    others = choices.own_of_kinds(store, project.id, kinds)
    entries = [
        entry
        for entry in with_steps(store, [*named, *others])
        if entry in named or not (entry.id in kept_back or choices.why_not_shareable(store, entry, project.id))
    ]
    with store.transaction():
        choices.choose(store, project, entries)
        choices.choose_kinds(store, project.id, kinds if always else ())
    later = ", and those written later" if always else ", but none written later (see --always)" if kinds else ""
    words = "".join(f"\n{line}" for history in outgoing_graph(store, entries).entries for line in entry_lines(history))
    return _chosen(
        "Chose", entries, f"{later}. They leave at the next `toldonce share sync` or `toldonce team sync`.{words}"
    )


def share_revoke(caller: Caller, name: Names = None, kind: Kinds = None, all: All = False) -> ChosenEntries:
    """Take entries back from this project's shared folders and team. For the others, that removes a rule of yours."""
    store, project = caller.store, project_to_share(caller, even_paused=True)
    kinds, entries = _kinds(name, kind, all), [caller.entry(handle) for handle in name or ()]
    with store.transaction():
        of_kinds = [entry for entry in choices.chosen(store, project.id) if entry.kind in kinds]
        choices.drop_kinds(store, project.id, kinds)
        choices.keep_back(store, entries)
    named = {entry.id: entry for entry in [*entries, *of_kinds]}.values()
    theirs = [entry for entry in named if deciding.is_anothers_rule(store, entry)]
    stay = "".join(
        f"\n[{entry.name}] belongs to {owners.owner_name(store, owners.ownership_of(store, entry.id))}, so the others "
        f"keep it. Your changes to it are no longer sent. To switch it off for yourself: toldonce mute {entry.name}"
        for entry in theirs
    )
    if own := [entry for entry in named if entry not in theirs]:
        if lifted := [e.name for e in own if is_checking(e)]:
            line = f"A command or program withdrew {listed(lifted)}, whose checks end for the others too."
            with store.transaction():
                store.lifecycle.notices.add_line(project.id, f"{line} To take that back: toldonce share add NAME")
        return _chosen("Revoked", own, f". The next sync withdraws what was sent.{stay}")
    return _chosen("Revoked", [], f".{stay}")


def share_list(caller: Caller) -> Sharing:
    """Whether this project may share, with what it syncs, what is chosen, and what came from others."""
    store, project = caller.store, caller.project
    if project is None:
        return Sharing(False, [], [], [], [], {})
    chosen = [entry for entry in choices.chosen(store, project.id) if entry.status == "active"]
    feeds = Feeds(store).select("folder", "team", project=project.id)
    current = store.entries.select([project.id], statuses=["active", "candidate"])
    return Sharing(
        allowed=project.shared,
        feeds=feeds,
        always=choices.chosen_kinds(store, project.id),
        chosen=chosen,
        received=[entry for entry in current if entry.origin],
        came_true={entry.name: peers for entry in chosen if (peers := came_true_for(store, entry.id))},
        unreadable=sum(count_unreadable(store, feed) for feed in feeds),
        owners={
            entry.name: owners.owner_name(store, owners.ownership_of(store, entry.id))
            for entry in current
            if (entry.origin or entry in chosen) and deciding.is_anothers_rule(store, entry)
        },
        waiting=waiting_line(store, [project.id]),
    )


def share_sync(
    caller: Caller,
    folder: Annotated[Path | None, "by default, each that this project has synced with"] = None,
    corrections: Corrections = False,
    stop: Annotated[bool, "no longer sync with the folder; nothing is removed"] = False,
) -> SyncReports:
    """Exchange signed records through a folder that Syncthing, Dropbox or git carries. Sleep then does so too."""
    project, feeds = project_to_share(caller, even_paused=stop), Feeds(caller.store)
    place = os.path.realpath(folder.expanduser()) if folder else None
    folders = [feed for feed in feeds.select("folder", project=project.id) if place in (None, feed.place)]
    if place and not folders and not stop:
        try:
            Path(place).mkdir(exist_ok=True)
        except OSError as error:
            raise BadInput(f"{folder} is not a folder, and cannot be made one: {error.strerror}.") from None
        folders = [feeds.add(project.id, "folder", place)]
    if not folders:
        raise NotFound(
            f"{project.name} does not sync with {folder or 'a folder'}. Start with `toldonce share sync DIR`."
        )
    if not stop:
        return SyncReports([sync_folder(caller.runtime, feed, corrections=corrections) for feed in folders])
    for feed in folders:
        feeds.remove(feed)
    return SyncReports([Synced(feed.place, notes=["It is no longer synced."]) for feed in folders])


def share_export(
    caller: Caller, path: Annotated[Path, "the file to write"], corrections: Corrections = False
) -> SyncReports:
    """Write the chosen entries to one file of signed records. It is not encrypted."""
    return SyncReports(
        [export_records(caller.runtime, project_to_share(caller), path.expanduser(), corrections=corrections)]
    )


def share_import(caller: Caller, path: Annotated[Path, "a file from `toldonce share export`"]) -> SyncReports:
    """Take in the records of a file, if their signer is trusted."""
    return SyncReports([import_records(caller.runtime, project_to_share(caller), path.expanduser())])


def project_to_share(caller: Caller, *, even_paused: bool = False) -> Project:
    """Return the caller's project, or refuse if it is the global one or paused."""
    project = caller.own_project()
    if project.id == GLOBAL:
        raise BadInput("Global entries are not shared this way. Use `toldonce peer send --with-global` in a project.")
    if not even_paused:
        require_not_paused(caller.store, project)
    return project


def _kinds(names: list[str] | None, kinds: list[SharedKind] | None, every: bool) -> list[str]:
    if not (names or kinds or every):
        raise BadInput("Say which entries: their names, --kind KIND or --all.")
    return list(SHARED_KINDS if every else kinds or ())


def _chosen(verb: str, entries: list[Entry], rest: str) -> ChosenEntries:
    names = [entry.name for entry in entries]
    return ChosenEntries(
        f"{verb} {counted(len(names), 'entry', 'entries')}{f' ({listed(names)})' if names else ''}{rest}", names
    )
