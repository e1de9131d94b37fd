"""Choosing what may leave, and exchanging it through a folder or a file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, NotFound
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry, WrittenKind
from toldonce.model.project import Project
from toldonce.text.display import clip, counted

if TYPE_CHECKING:
    from toldonce.share.feeds import Feed, Synced

SharedKind = Literal[WrittenKind, "lesson"]
Corrections = Annotated[bool, "also lessons that quote you"]
Names = Annotated[list[str] | None, "entries"]
Kinds = Annotated[list[SharedKind] | None, "every entry of this kind"]
All = Annotated[bool, "every written entry and lesson"]
_SOON_SECONDS = 60  # time to take back a slip before the team has it


@dataclass(frozen=True)
class Chosen:
    text: str
    entries: list[str]

    def render(self) -> str:
        return self.text


@dataclass(frozen=True)
class Reports:
    reports: list["Synced"]

    @property
    def exit_code(self) -> int:
        return max(report.exit_code for report in self.reports)

    def render(self) -> str:
        return "\n".join(report.render() for report in self.reports)


@dataclass(frozen=True)
class Sharing:
    allowed: bool
    feeds: list["Feed"]
    always: list[str]
    chosen: list[Entry]
    received: list[Entry]
    came_true: dict[str, list[str]]  # for whom, by a lesson's name

    def render(self) -> str:
        lines = ["Sharing is allowed." if self.allowed else "This project is private. See `toldonce share allow`."]
        lines += [
            f"Syncs with {feed.title}; last {times.age(feed.synced) if feed.synced else 'never'}."
            for feed in self.feeds
        ]
        lines += [f"Always chosen: {', '.join(self.always)}."] if self.always else []
        for title, entries in (("Chosen:", self.chosen), ("From others:", self.received)):
            lines += [title, *map(self._line, entries)] if entries else []
        return "\n".join(lines)

    def _line(self, entry: Entry) -> str:
        from toldonce.model.wording import label

        peers = self.came_true.get(entry.name)
        return f"  {label(entry)} {clip(entry.text, 100)}" + (f" (came true for {', '.join(peers)})" if peers else "")


def share_allow(caller: Caller) -> Message:
    """Let this project's entries leave the machine, once you choose them."""
    project = running_project(caller, even_paused=True)
    caller.store.projects.set_shared(project.id, True)
    return Message(
        f"Entries of {project.name} may now leave this machine. None does until you choose it, with "
        "`toldonce peer send` for one person or `toldonce share add` for a folder or a team."
    )


def share_deny(caller: Caller) -> Message:
    """Make this project private again."""
    project = running_project(caller, even_paused=True)
    caller.store.projects.set_shared(project.id, False)
    return Message(f"{project.name} is private. To withdraw what it has sent: toldonce share revoke --all")


def share_add(
    caller: Caller,
    name: Names = None,
    kind: Kinds = None,
    all: All = False,
    always: Annotated[bool, "with --kind or --all: also those written later"] = False,
) -> Chosen:
    """Choose entries for this project's shared folders and team. Later changes to them are sent too."""
    from toldonce.share import choices
    from toldonce.share.nightly import sync_team_later
    from toldonce.share.outgoing import require_allowed, with_steps

    store, project = caller.store, running_project(caller, even_paused=True)
    require_allowed(project)
    kinds, named = _kinds(name, kind, all), [caller.entry(each) for each in name or ()]
    if always and not kinds:
        raise BadInput("--always goes with --kind or --all. A named entry stays chosen anyway.")
    kept_back = choices.kept_back(store) - {entry.id for entry in named}
    others = choices.own_of_kinds(store, project.id, kinds)
    entries = [
        entry
        for entry in with_steps(store, [*named, *others])
        if entry in named or not (entry.id in kept_back or choices.why_not(store, entry, project.id))
    ]
    with store.transaction():
        choices.choose(store, project, entries)
        choices.choose_kinds(store, project.id, kinds if always else ())
    sync_team_later(store, _SOON_SECONDS)
    later = ", and those written later" if always else ""
    return _chosen("Chose", entries, f"{later}. They leave at the next `toldonce share sync` or `toldonce team sync`.")


def share_revoke(caller: Caller, name: Names = None, kind: Kinds = None, all: All = False) -> Chosen:
    """Take entries back from this project's shared folders and team. Those who accepted or changed one keep it."""
    from toldonce.share import choices
    from toldonce.share.nightly import sync_team_later

    store, project = caller.store, running_project(caller, even_paused=True)
    kinds, entries = _kinds(name, kind, all), [caller.entry(each) for each in name or ()]
    with store.transaction():
        of_kinds = [entry for entry in choices.chosen(store, project.id) if entry.kind in kinds]
        choices.drop_kinds(store, project.id, kinds)
        choices.keep_back(store, entries)
    sync_team_later(store, 0)
    return _chosen(
        "Revoked",
        list({entry.id: entry for entry in [*entries, *of_kinds]}.values()),
        ". The next sync withdraws what was sent.",
    )


def share_list(caller: Caller) -> Sharing:
    """Whether this project may share, with what it syncs, what is chosen, and what came from others."""
    from toldonce.share import choices
    from toldonce.share.feeds import Feeds
    from toldonce.share.pull import came_true_for

    store, project = caller.store, caller.project
    if project is None:
        return Sharing(False, [], [], [], [], {})
    chosen = [entry for entry in choices.chosen(store, project.id) if entry.status == "active"]
    return Sharing(
        allowed=project.shared,
        feeds=Feeds(store).where("project = ? AND sort != 'file'", project.id),
        always=choices.chosen_kinds(store, project.id),
        chosen=chosen,
        received=[each for each in store.entries.select([project.id], statuses=["active", "candidate"]) if each.origin],
        came_true={entry.name: peers for entry in chosen if (peers := came_true_for(store, entry.id))},
    )


def share_sync(
    caller: Caller,
    folder: Annotated[Path | None, "by default, each that this project has synced with"] = None,
    corrections: Corrections = False,
    stop: Annotated[bool, "no longer sync with the folder; nothing is removed"] = False,
) -> Reports:
    """Exchange signed records through a folder that Syncthing, Dropbox or git carries. Sleep then does so too."""
    from toldonce.share.feeds import Feeds, Synced
    from toldonce.share.folder import sync_folder

    project, feeds = running_project(caller, even_paused=stop), Feeds(caller.store)
    place = os.path.realpath(folder.expanduser()) if folder else None
    tied = [feed for feed in feeds.of(project.id, "folder") if place in (None, feed.place)]
    if place and not tied and not stop:
        try:
            Path(place).mkdir(exist_ok=True)
        except OSError as error:
            raise BadInput(f"{folder} is not a folder, and cannot be made one: {error.strerror}.") from None
        tied = [feeds.tie(project.id, "folder", place)]
    if not tied:
        raise NotFound(
            f"{project.name} does not sync with {folder or 'a folder'}. Start with `toldonce share sync DIR`."
        )
    if not stop:
        return Reports([sync_folder(caller.runtime, feed, corrections=corrections) for feed in tied])
    for feed in tied:
        feeds.untie(feed)
    return Reports([Synced(feed.place, notes=["It is no longer synced."]) for feed in tied])


def share_export(
    caller: Caller, path: Annotated[Path, "the file to write"], corrections: Corrections = False
) -> Reports:
    """Write the chosen entries to one file of signed records. It is not encrypted."""
    from toldonce.share.folder import export_records

    return Reports(
        [export_records(caller.runtime, running_project(caller), path.expanduser(), corrections=corrections)]
    )


def share_import(caller: Caller, path: Annotated[Path, "a file from `toldonce share export`"]) -> Reports:
    """Hear the records in a file, if their signer is trusted."""
    from toldonce.share.folder import import_records

    return Reports([import_records(caller.runtime, running_project(caller), path.expanduser())])


def running_project(caller: Caller, *, even_paused: bool = False) -> Project:
    from toldonce.share.outgoing import require_running

    project = caller.own_project()
    if project.id == GLOBAL:
        raise BadInput("Global entries are not shared this way. Use `toldonce peer send --with-global` in a project.")
    if not even_paused:
        require_running(caller.store, project)
    return project


def _kinds(names: list[str] | None, kinds: list[SharedKind] | None, every: bool) -> list[str]:
    from toldonce.share.records import SHARED_KINDS

    if not (names or kinds or every):
        raise BadInput("Say which entries: their names, --kind KIND or --all.")
    return list(SHARED_KINDS if every else kinds or ())


def _chosen(verb: str, entries: list[Entry], rest: str) -> Chosen:
    from toldonce.share.feeds import listed

    names = [entry.name for entry in entries]
    return Chosen(
        f"{verb} {counted(len(names), 'entry', 'entries')}{f' ({listed(names)})' if names else ''}{rest}", names
    )
