"""The operation `not_here`: making an exception of the moment at which an entry arrived. `delivery` applies it."""

import os
import posixpath
from dataclasses import dataclass, replace
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.calls.ended import require_current
from toldonce.entries.write_replies import Settled
from toldonce.errors import BadInput, NotFound, Refused, TooLarge
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry, checks_of
from toldonce.model.not_here import AND, TEXT_CHARACTERS, ExceptionKind, NotHere, is_of_one_folder, leaves_the_briefing
from toldonce.model.project import Project, visible_from
from toldonce.model.session import Delivery, SessionState, Trigger, conversation_of
from toldonce.store.checkout import find_checkout
from toldonce.store.redact import redact
from toldonce.store.sqlite.files import new_id
from toldonce.text.command_gist import gist_of, main_commands
from toldonce.text.complaints import is_complaint
from toldonce.text.display import clip, encodable
from toldonce.text.globs import alternatives
from toldonce.text.pasted import own_words
from toldonce.text.shell import related_cue
from toldonce.text.small_talk import has_substance

_MOST_OF_AN_ENTRY = 100
_READ_CHARACTERS = 20_000
_NAME_THE_MOMENT = "Name the moment with --prompt, --file, --command or --briefing."
_LEFT_TO_THE_USER = "Tell the user, who can name the moment with `toldonce not-here`."


@dataclass(frozen=True, kw_only=True)
class Excepted(Settled):
    exception: NotHere
    project: str  # its name
    request: NotHere | None = None  # a second one, where the first is for the briefing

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
        if not leaves_the_briefing(self.entry, exception.kind):
            said.append(f"It {'is pinned' if self.entry.pinned else 'has no cues'}, so the briefing still has it.")
        said += ["Elsewhere it arrives as before" + (", and its checks still hold." if checks_of(self.entry) else ".")]
        return "\n".join(said)

    def _reach(self) -> str:
        if self.exception.kind == "briefing":
            return f", nor {self.request.describe()}" if self.request else ""
        briefing = ", nor in the briefing" if leaves_the_briefing(self.entry, self.exception.kind) else ""
        has_cues = self.exception.kind != "prompt" and (self.entry.paths or self.entry.commands)
        return f"{briefing}, nor later in such a turn" + (" unless its cues name that step" if has_cues else "")


def not_here(
    caller: Caller,
    name: Annotated[str, "an entry's name"],
    prompt: Annotated[str | None, "at prompts like this one, in place of its latest delivery"] = None,
    file: Annotated[str | None, "at this file, or those of a folder or a glob"] = None,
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
    if (entry.kind, entry.status) != ("decision", "replaced"):  # that still arrives, as reversed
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
    store, wanted = caller.store, [exception]
    state = _session_said_in(caller, delivery) if delivery else None
    request, complaint = _request_and_complaint(state, delivery) if state and delivery else ("", "")
    if state and request and kind == "briefing":  # or it would now arrive at that very request
        conversation = conversation_of(state.key)
        wanted.append(replace(exception, id=new_id(), kind="prompt", text=request, conversation=conversation))
    with store.lifecycle.change("not_here", caller.actor) as change:
        saved, *second = [_add(caller, entry, each) for each in wanted]
    if state and complaint:
        store.sessions.note_complaint(state, project.id, complaint)
        store.jobs.add("learn_noted", {"cause": "remark"})
    return Excepted(
        entry,
        change=change.number,
        reader=caller.actor,
        exception=saved,
        project=project.name,
        request=next(iter(second), None),
    )


def _add(caller: Caller, entry: Entry, exception: NotHere) -> NotHere:
    """Return the exception as it is stored, or the one that already says the same."""
    store = caller.store
    others = store.exceptions.select(entry=entry.id, projects=[exception.project])
    if same := next((other for other in others if (other.kind, other.text) == (exception.kind, exception.text)), None):
        return same
    if len(others) >= _MOST_OF_AN_ENTRY:
        raise TooLarge(f"[{entry.name}] has {len(others)} exceptions here. Revise its cues, or forget it.")
    store.lifecycle.journal.name(entry.id)
    store.exceptions.add(exception)
    return store.exceptions.select(entry=entry.id)[-1]


def _session_said_in(caller: Caller, delivery: Delivery) -> SessionState | None:
    """Return the session in which the user told the agent, unless its prompts may be another project's."""
    key = delivery.session.partition("/")[0]
    if caller.actor != "agent" or (caller.session or key).partition("/")[0] != key:
        return None
    state = caller.store.sessions.find(key)
    return state if state and len(state.notes.places) <= 1 and not caller.store.is_paused(caller.project) else None


def _request_and_complaint(state: SessionState, delivery: Delivery) -> tuple[str, str]:
    """Return what was being worked on, and the prompt that made the agent call. Either may be empty."""
    prompts, complaint = list(state.notes.prompts), ""
    if prompts:
        brought_it = delivery.trigger is not None and delivery.trigger.text == _as_kept(prompts[-1])
        if is_complaint(prompts[-1]) or (len(prompts) > 1 and not brought_it):
            complaint = prompts.pop()
    requests = (each for each in reversed(prompts) if has_substance(each) and not is_complaint(each))
    return _as_kept(next(requests, "")), complaint


def _as_kept(prompt: str) -> str:
    return encodable(clip(own_words(prompt), TEXT_CHARACTERS))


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
    return _named_files(caller, entry, project, text)


def _named_files(caller: Caller, entry: Entry, project: Project, given: str) -> tuple[ExceptionKind, str]:
    if given.startswith("!") or len(given) > TEXT_CHARACTERS:
        raise BadInput(f"--file takes a file, a folder or a glob, with no `!`, of up to {TEXT_CHARACTERS} characters.")
    is_glob = any(mark in given for mark in "*?{")
    if given in entry.paths and (is_glob or given.endswith("/")):  # its own cue means what it means there
        cue = given.removeprefix("./")
        if not is_of_one_folder(cue):
            return "files", cue
        return "files", cue.removeprefix("/") if "/" in given else f"**/{cue}"
    is_inside = caller.folder and not caller.project_name and project.id in visible_from(caller.project)
    start = (caller.folder if is_inside else project.root) or os.sep
    checkout = find_checkout(start)  # a worktree has a root of its own
    root = os.path.realpath(checkout.root if checkout else project.root or start)
    whole = os.path.realpath(os.path.join(start, os.path.expanduser(given)))
    path = (os.path.relpath(whole, root) if whole.startswith(os.path.join(root, "")) else whole).replace(os.sep, "/")
    if given.endswith(("/", os.sep)) or os.path.isdir(whole):
        return "files", "**" if whole == root else f"{path}/**"
    return "files" if is_glob and not os.path.isfile(whole) else "file", path
