"""The operation `not_here`: making an exception of the moment at which an entry arrived. `delivery` applies it."""

import os
import posixpath
from dataclasses import dataclass, replace
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.entries.write_replies import Settled
from toldonce.entries.write_rules import require_current
from toldonce.errors import BadInput, NotFound, Refused, TooLarge
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry, checks_of
from toldonce.model.not_here import AND, TEXT_CHARACTERS, ExceptionKind, NotHere
from toldonce.model.project import Project, visible_from
from toldonce.model.session import Delivery, Trigger, conversation_of
from toldonce.store.checkout import find_checkout
from toldonce.store.redact import redact
from toldonce.store.sqlite.files import new_id
from toldonce.text.command_gist import gist_of, main_commands
from toldonce.text.display import clip, encodable
from toldonce.text.globs import alternatives
from toldonce.text.shell import related_cue

_MOST_OF_AN_ENTRY = 100
_READ_CHARACTERS = 20_000
_NAME_THE_MOMENT = "Name the moment with --prompt, --file, --command or --briefing."
_LEFT_TO_THE_USER = "Tell the user, who can name the moment with `toldonce not-here`."


@dataclass(frozen=True, kw_only=True)
class Excepted(Settled):
    exception: NotHere
    project: str  # its name

    def render(self) -> str:
        if self.change is None or self.exception.is_lifted:
            return self.understood()
        undo = f"`toldonce undo {self.entry.name} --change {self.change}`"
        how = f"The user can take this back with {undo}." if self.reader == "agent" else f"{undo} takes this back."
        return f"{self.understood()}\n{how}"

    def understood(self) -> str:
        name, exception = self.entry.name, self.exception
        if exception.is_lifted:
            return f"[{name}] may arrive {exception.describe()} again."
        if self.change is None:
            return f"[{name}] was already kept from arriving {exception.describe()}."
        said = [f"In {self.project}, [{name}] no longer arrives {exception.describe()}{self._reach()}."]
        said += ["It is pinned, so the briefing still has it."] * (self.entry.pinned and exception.kind != "briefing")
        said += ["Elsewhere it arrives as before" + (", and its checks still hold." if checks_of(self.entry) else ".")]
        return "\n".join(said)

    def _reach(self) -> str:
        if self.exception.kind == "briefing":
            return ""
        briefing = "" if self.entry.pinned else ", nor in the briefing"
        has_cues = self.exception.kind != "prompt" and (self.entry.paths or self.entry.commands)
        return f"{briefing}, nor later in such a turn" + (" unless its cues name that step" if has_cues else "")


def not_here(
    caller: Caller,
    name: Annotated[str, "an entry's name"],
    prompt: Annotated[str | None, "at prompts like this one, in place of its latest delivery"] = None,
    file: Annotated[str | None, "at this file, or with a name such as `*.md` at those of its folder"] = None,
    command: Annotated[str | None, "at this command"] = None,
    briefing: Annotated[bool, "in the briefing"] = False,
    session: Annotated[str | None, "its latest delivery to the session whose id holds this"] = None,
    at: Annotated[str | None, "its delivery at this time, as `log --json` gives it"] = None,
    lift: Annotated[int | None, "end the exception that `read` lists under this number"] = None,
) -> Excepted:
    """Stop an entry from arriving at moments like that of its latest delivery here. It still arrives elsewhere, and
    its checks still hold."""
    moments = (prompt, file, command, briefing or None, session or at, lift)
    if sum(given is not None for given in moments) > 1:
        raise BadInput("Give one of --prompt, --file, --command, --briefing, --session and --lift, and no more.")
    entry = caller.entry(name)
    if lift is not None:
        return _lift(caller, entry, lift)
    require_current(caller, entry)
    delivery = None
    if prompt is None and file is None and command is None and not briefing:
        delivery, project = _latest_delivery(caller, entry, session, at)
        kind, text = _moments_like(caller, entry, delivery)
    else:
        project = _project_for(caller, entry)
        kind, text = _named_moments(caller, entry, project, prompt, file, command)
    exception = NotHere(
        id=new_id(),
        entry=entry.id,
        project=project.id,
        kind=kind,
        text=text,
        conversation=conversation_of(delivery.session).partition("/")[0] if delivery and text else None,
        author=caller.actor,
        at=delivery.at if delivery else times.now(),
    )
    store = caller.store
    with store.lifecycle.change("not_here", caller.actor) as change:
        others = store.exceptions.select(entry=entry.id, projects=[project.id])
        same = next((other for other in others if (other.kind, other.text) == (kind, text)), None)
        if not same:
            if len(others) >= _MOST_OF_AN_ENTRY:
                raise TooLarge(f"[{entry.name}] has {len(others)} exceptions here. Revise its cues, or forget it.")
            store.lifecycle.journal.name(entry.id)
            store.exceptions.add(exception)
        saved = same or store.exceptions.select(entry=entry.id)[-1]
    return Excepted(entry, change=change.number, reader=caller.actor, exception=saved, project=project.name)


def _lift(caller: Caller, entry: Entry, number: int) -> Excepted:
    store = caller.store
    with store.lifecycle.change("lift", caller.actor) as change:
        found = next((each for each in store.exceptions.select(entry=entry.id) if each.number == number), None)
        if found is None:
            raise NotFound(f"[{entry.name}] has no exception {number}. `toldonce read {entry.name}` lists them.")
        store.lifecycle.journal.name(entry.id)
        store.exceptions.set_lifted(found.id, True)
    project = store.projects.get(found.project).name
    return Excepted(entry, change=change.number, exception=replace(found, is_lifted=True), project=project)


def _project_for(caller: Caller, entry: Entry) -> Project:
    """Return the project in which a moment that was named by hand is meant."""
    project = caller.own_project() if entry.project in caller.visible else caller.store.projects.get(entry.project)
    if project.id == GLOBAL:
        raise BadInput("An exception holds in one project. Run this in its folder, or give --project.")
    return project


def _latest_delivery(caller: Caller, entry: Entry, session: str | None, at: str | None) -> tuple[Delivery, Project]:
    """Return it with the project in which it came. An agent means its own session, if that has had the entry."""
    store = caller.store
    found = [each for each in store.sessions.delivered(entry=entry.id)[::-1] if not each.withheld]
    found = [each for each in found if (session or "") in each.session and at in (None, each.at)]
    found.sort(key=lambda each: not f"{each.session}/".startswith(f"{caller.session}/"))
    was_held = False
    for delivery in found:
        state = store.sessions.find(delivery.session)
        folder = (delivery.trigger and delivery.trigger.folder) or (state.folder if state else "")
        project = store.projects.find(folder) if folder else store.projects.get((state and state.project) or GLOBAL)
        is_here = project.id == caller.project.id if project and caller.project else folder == caller.folder
        is_named = caller.actor == "person" and (session or at or entry.project not in caller.visible)
        if is_here or is_named:
            if delivery.moment != "hold":
                return delivery, project or store.projects.ensure(folder)
            was_held = True
    if was_held:
        raise BadInput(
            f"Nothing was changed: [{entry.name}] has come here only when its check was broken, and “not here” lifts "
            "no check. Revise its checks to narrow them."
        )
    instead = _LEFT_TO_THE_USER if caller.actor == "agent" else _NAME_THE_MOMENT
    raise NotFound(f"Nothing was changed: no delivery of [{entry.name}] is on record here. {instead}")


def _moments_like(caller: Caller, entry: Entry, delivery: Delivery) -> tuple[ExceptionKind, str]:
    match delivery.trigger:
        case _ if delivery.moment == "briefing":
            return "briefing", ""
        case Trigger("prompt", text) if text:
            return "prompt", text
        case Trigger("file", text) if text:
            return _files_like(entry, text)
        case Trigger("command", text) if gists := _commands_in(text, entry.commands):
            return "command", gists
    instead = _LEFT_TO_THE_USER if caller.actor == "agent" else _NAME_THE_MOMENT
    raise BadInput(f"Nothing was changed: what last brought [{entry.name}] was not kept. {instead}")


def _files_like(entry: Entry, path: str) -> tuple[ExceptionKind, str]:
    """Return the folder's files with that ending; or the file alone, where the entry's cues are about those others."""
    folder, name = posixpath.split(path)
    ending = "".join(f".{part}" for part in name.lstrip(".").split(".")[1:][-2:])
    cues = [each.removeprefix("/") for glob in entry.paths for each in alternatives(glob)]
    is_about_them = any(
        (folder and f"{cue}/".startswith(f"{folder}/")) or (cue.endswith(ending) and "*" not in posixpath.basename(cue))
        for cue in cues
    )
    return ("file", path) if is_about_them or not ending else ("files", posixpath.join(folder, f"*{ending}"))


def _commands_in(line: str, cues: list[str]) -> str:
    """Return what the line does. Of several commands, those that the cues name are what brought the entry."""
    commands = main_commands(line)
    cued = [(command, cue) for command in commands if (cue := related_cue(cues, [command]))]
    # With the cue too, or one that says more than the gist would go on bringing the entry.
    gists = [each for command, cue in cued for each in (gist_of(command), cue)] or map(gist_of, commands)
    return clip(AND.join(dict.fromkeys(gists)), TEXT_CHARACTERS)


def _named_moments(
    caller: Caller, entry: Entry, project: Project, prompt: str | None, file: str | None, command: str | None
) -> tuple[ExceptionKind, str]:
    given = next((each for each in (prompt, file, command) if each is not None), None)
    if given is None:
        return "briefing", ""
    if caller.store.is_paused(project):
        raise Refused("Nothing was changed: memory is paused, and keeps no words. Run `toldonce resume` first.")
    if not (text := encodable(redact(given[:_READ_CHARACTERS])).replace("\0", "").strip()):
        raise BadInput(f"The moment is empty. {_NAME_THE_MOMENT}")
    if prompt is not None:
        return "prompt", clip(text, TEXT_CHARACTERS)
    if command is not None:
        if not (gists := _commands_in(text, entry.commands)):
            raise BadInput(f"{clip(text, 80)!r} runs no command.")
        return "command", gists
    return _named_files(caller, project, text)


def _named_files(caller: Caller, project: Project, given: str) -> tuple[ExceptionKind, str]:
    is_inside = caller.folder and not caller.project_name and project.id in visible_from(caller.project)
    start = (caller.folder if is_inside else project.root) or os.sep
    checkout = find_checkout(start)  # a worktree has a root of its own
    root = os.path.realpath(checkout.root if checkout else project.root or start)
    whole = os.path.realpath(os.path.join(start, os.path.expanduser(given)))
    path = (os.path.relpath(whole, root) if whole.startswith(os.path.join(root, "")) else whole).replace(os.sep, "/")
    is_pattern = path.count("*") == 1 and posixpath.basename(path).startswith("*")
    if os.path.isdir(whole) or ("*" in path and not is_pattern) or len(path) > TEXT_CHARACTERS:
        raise BadInput("--file takes one file, or those of one folder as in `docs/*` or `docs/*.md`.")
    return "files" if is_pattern else "file", path
