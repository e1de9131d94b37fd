"""What is said at each moment of a session."""

import os
import zlib
from dataclasses import replace

from toldonce.calls.hook_context import HookContext
from toldonce.delivery.holds import hold_if_forbidden
from toldonce.delivery.situation import Situation
from toldonce.model import events
from toldonce.model.project import Project, visible_from
from toldonce.store.redact import redact
from toldonce.text.shell import files_read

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


def on_event(hook: HookContext, event: events.Event) -> None:
    match event:
        case events.Started(source):
            if source in ("compact", "clear"):
                hook.new_context()
            _brief_once(hook)
        case events.Prompted(text, by_human):
            _brief_once(hook)
            if by_human or hook.call.session.agent:
                _deliver(hook, hook.situation("prompt", text[:_TEXT_CHARACTERS]))
        case events.CommandProposed(command):
            hold_if_forbidden(hook, command)
            _at_command(hook, command)
        case events.CommandRan(command, output, failed):
            if failed:
                _deliver(hook, hook.situation("failure", output[-_TEXT_CHARACTERS:], command))
            _at_command(hook, command)
        case events.FileTouched(path, edits, text):
            _at_file(hook, path, edits, text)
        case events.Compacting():
            hook.reply.summary_request = _SUMMARY_REQUEST
        case events.Compacted(restarts=False):
            hook.new_context()
            _brief_once(hook)


def keep_prompt(hook: HookContext, event: events.Event) -> None:
    """Later actions are ranked with the prompt that led to them. It runs last, so listeners see earlier prompts."""
    if isinstance(event, events.Prompted) and (event.by_human or hook.call.session.agent):
        kept = redact(event.text[: _TEXT_CHARACTERS * 4])[:_PROMPT_CHARACTERS]
        hook.session.notes["prompts"] = [*hook.prompts, kept][-_PROMPTS_KEPT:]
        hook.session.notes.pop("actions", None)


def locate(hook: HookContext, path: str) -> tuple[Project | None, str]:
    """A file belongs to its own repository. Returns that project, and the path from its root."""
    whole = os.path.realpath(os.path.join(hook.call.session.folder, os.path.expanduser(path.replace("\0", ""))))
    project = hook.store.projects.find(os.path.dirname(whole))
    if project is None and hook.project and not hook.project.root:
        project = hook.project
    root = (project and project.root) or os.path.realpath(hook.call.session.folder)
    inside = whole.startswith(os.path.join(root, ""))
    return project, (os.path.relpath(whole, root) if inside else whole).replace(os.sep, "/")


def _brief_once(hook: HookContext) -> None:
    from toldonce.delivery.briefing import MOST_CHARACTERS, brief, start_reminders

    if hook.session.notes.get("briefed"):
        return
    hook.session.notes["briefed"] = True
    only_pinned = hook.session.withheld or bool(hook.call.session.agent)
    characters = MOST_CHARACTERS
    while True:
        briefing = brief(
            hook.runtime,
            hook.project,
            only_pinned=only_pinned,
            tools=hook.call.session.tools,
            characters=characters,
            session=hook.session.key,
            folder=hook.session.folder,
        )
        # Clients count bytes, and other alphabets take up to three for a character.
        if len(briefing.text.encode()) <= hook.call.limit * 0.8 or characters < 500:
            break
        characters = characters * 2 // 3
    if briefing.text:
        hook.reply.context.append(briefing.text)
    for entry, section, length in briefing.shown:
        hook.record("briefing", entry, section, length)
    if not hook.dry:
        start_reminders(hook.store, briefing)


def _at_command(hook: HookContext, command: str) -> None:
    if not _is_new_action(hook, command):
        return
    _deliver(hook, hook.situation("command", command=command))
    for path in files_read(command)[:_MOST_FILES_READ]:
        if os.path.isfile(os.path.join(hook.call.session.folder, path)):
            _at_file(hook, path, False, "")


def _at_file(hook: HookContext, path: str, edits: bool, text: str) -> None:
    if hook.room("file") <= 0 or not _is_new_action(hook, f"{edits} {path} {text[:200]}"):
        return
    project, relative = locate(hook, path)
    if not (project and project.paused):
        situation = hook.situation("file", text[:_TEXT_CHARACTERS])
        _deliver(hook, replace(situation, projects=visible_from(project), path=relative, edits=edits))


def _is_new_action(hook: HookContext, action: str) -> bool:
    """Clients report an action before and after it runs, and agents repeat themselves: each is ranked once a prompt."""
    actions, mark = hook.session.notes.get("actions", []), zlib.crc32(action.encode(errors="replace"))
    if mark in actions:
        return False
    hook.session.notes["actions"] = [*actions, mark][-_ACTIONS_KEPT:]
    return True


def _deliver(hook: HookContext, situation: Situation) -> None:
    from toldonce.delivery.ranking import judge

    hook.situations.append(situation)
    hook.tell(situation.moment, hook.picks(judge(hook.runtime, situation, hook.seen), situation.moment))
