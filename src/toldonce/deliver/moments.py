"""What is said at each moment of a session."""

import os
import zlib
from dataclasses import replace

from toldonce.deliver.holds import hold_if_forbidden
from toldonce.deliver.situation import Situation
from toldonce.deliver.visit import Visit
from toldonce.model import events
from toldonce.model.project import Project, visible_from
from toldonce.model.shell import files_read
from toldonce.store.redact import redact

_PROMPTS_KEPT = 3
_PROMPT_CHARACTERS = 1200
_ACTIONS_KEPT = 48
_TEXT_CHARACTERS = 8000
_MOST_FILES_READ = 3
_SUMMARY_REQUEST = (
    f"{events.MARK} End the summary with two short lists. 'Saved in toldonce': the names of the entries written or "
    "revised in this session. 'Still to write down': decisions with their reasons, dead ends and corrections from the "
    "user that are not saved yet, so that they are saved with `remember` right after this."
)


def on_event(visit: Visit, event: events.Event) -> None:
    match event:
        case events.Started(source):
            if source in ("compact", "clear"):
                visit.new_context()
            _brief_once(visit)
        case events.Prompted(text, by_human):
            _brief_once(visit)
            if by_human or visit.call.session.agent:
                _deliver(visit, visit.situation("prompt", text[:_TEXT_CHARACTERS]))
        case events.CommandProposed(command):
            hold_if_forbidden(visit, command)
            _at_command(visit, command)
        case events.CommandRan(command, output, failed):
            if failed:
                _deliver(visit, visit.situation("failure", output[-_TEXT_CHARACTERS:], command))
            _at_command(visit, command)
        case events.FileTouched(path, edits, text):
            _at_file(visit, path, edits, text)
        case events.Compacting():
            visit.reply.summary_request = _SUMMARY_REQUEST
        case events.Compacted(restarts=False):
            visit.new_context()
            _brief_once(visit)


def keep_prompt(visit: Visit, event: events.Event) -> None:
    """Later actions are ranked with the prompt that led to them. It runs last, so listeners see earlier prompts."""
    if isinstance(event, events.Prompted) and (event.by_human or visit.call.session.agent):
        kept = redact(event.text[: _TEXT_CHARACTERS * 4])[:_PROMPT_CHARACTERS]
        visit.session.notes["prompts"] = [*visit.prompts, kept][-_PROMPTS_KEPT:]
        visit.session.notes.pop("actions", None)


def locate(visit: Visit, path: str) -> tuple[Project | None, str]:
    """A file belongs to its own repository. Returns that project, and the path from its root."""
    whole = os.path.realpath(os.path.join(visit.call.session.folder, os.path.expanduser(path.replace("\0", ""))))
    project = visit.store.projects.find(os.path.dirname(whole))
    if project is None and visit.project and not visit.project.root:
        project = visit.project
    root = (project and project.root) or os.path.realpath(visit.call.session.folder)
    inside = whole.startswith(os.path.join(root, ""))
    return project, (os.path.relpath(whole, root) if inside else whole).replace(os.sep, "/")


def _brief_once(visit: Visit) -> None:
    from toldonce.deliver.briefing import MOST_CHARACTERS, brief, start_reminders

    if visit.session.notes.get("briefed"):
        return
    visit.session.notes["briefed"] = True
    only_pinned = visit.session.withheld or bool(visit.call.session.agent)
    characters = MOST_CHARACTERS
    while True:
        briefing = brief(
            visit.runtime,
            visit.project,
            only_pinned=only_pinned,
            tools=visit.call.session.tools,
            characters=characters,
            session=visit.session.key,
            folder=visit.session.folder,
        )
        # Clients count bytes, and other alphabets take up to three for a character.
        if len(briefing.text.encode()) <= visit.call.limit * 0.8 or characters < 500:
            break
        characters = characters * 2 // 3
    if briefing.text:
        visit.reply.context.append(briefing.text)
    for entry, section, length in briefing.shown:
        visit.record("briefing", entry, section, length)
    if not visit.dry:
        start_reminders(visit.store, briefing)


def _at_command(visit: Visit, command: str) -> None:
    if not _is_new_action(visit, command):
        return
    _deliver(visit, visit.situation("command", command=command))
    for path in files_read(command)[:_MOST_FILES_READ]:
        if os.path.isfile(os.path.join(visit.call.session.folder, path)):
            _at_file(visit, path, False, "")


def _at_file(visit: Visit, path: str, edits: bool, text: str) -> None:
    if visit.room("file") <= 0 or not _is_new_action(visit, f"{edits} {path} {text[:200]}"):
        return
    project, relative = locate(visit, path)
    if not (project and project.paused):
        situation = visit.situation("file", text[:_TEXT_CHARACTERS])
        _deliver(visit, replace(situation, projects=visible_from(project), path=relative, edits=edits))


def _is_new_action(visit: Visit, action: str) -> bool:
    """Clients report an action before and after it runs, and agents repeat themselves: each is ranked once a prompt."""
    actions, mark = visit.session.notes.get("actions", []), zlib.crc32(action.encode(errors="replace"))
    if mark in actions:
        return False
    visit.session.notes["actions"] = [*actions, mark][-_ACTIONS_KEPT:]
    return True


def _deliver(visit: Visit, situation: Situation) -> None:
    from toldonce.deliver.ranking import judge

    visit.situations.append(situation)
    visit.tell(situation.moment, visit.picks(judge(visit.runtime, situation, visit.seen), situation.moment))
