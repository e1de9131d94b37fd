"""Delivering written entries at each moment of a session: its start, a prompt, a command, a failure and a file."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from toldonce.calls.hook_context import HookContext, Pick
from toldonce.calls.lines import line_of
from toldonce.delivery.briefing import MOST_CHARACTERS, brief
from toldonce.delivery.situation import Situation
from toldonce.model import events
from toldonce.model.moments import MomentName
from toldonce.model.project import Project, visible_from
from toldonce.store.redact import redact
from toldonce.system.per_call import real_path
from toldonce.text.display import encodable
from toldonce.text.shell.steps import Step

_PROMPTS_KEPT = 3
_PROMPT_CHARACTERS = 1200
_ACTIONS_KEPT = 48
_TEXT_CHARACTERS = 8000
_MOST_FILES_OF_A_COMMAND = 3
_MOST_FOLDERS_OF_A_COMMAND = 4
_SUMMARY_REQUEST = (
    f"{events.PREFIX} End the summary with a short list, 'Still to write down': decisions with their reasons, dead "
    "ends and corrections from the user that are not saved in toldonce yet."
)
_SAVE_REQUEST = "Save now what your summary has still to write down, if anything."


def deliver_entries(hook: HookContext, event: events.Event) -> None:
    """Add the briefing, or the entries that bear on the event, to the reply."""
    match event:
        case events.Started(source):
            if event.lost_briefing:
                hook.start_new_context(keeping="failure")  # which came in a tool's result
            elif source in ("compact", "clear"):
                hook.start_new_context()
            if hook.call.briefs_at_start or source == "subagent":
                _brief_once(hook, was_compacted=source == "compact")
        case events.Prompted():
            _brief_once(hook)
            if request := _request_in(hook, event):
                _deliver(hook, situation_of(hook, "prompt", request[:_TEXT_CHARACTERS]))
        case events.CommandProposed():
            _at_command(hook, event)
        case events.CommandRan(command, output, failed):
            if failed:
                _deliver(hook, situation_of(hook, "failure", output[-_TEXT_CHARACTERS:], command))
            _at_command(hook, event)
        case events.FileTouched(path, edits, text):
            _at_file(hook, path, edits, text)
        case events.Compacting() if hook.has_our_tools:
            hook.reply.summary_request = _SUMMARY_REQUEST
        case events.Compacted(restarts=False):
            hook.start_new_context()
            _brief_once(hook, was_compacted=True)


def keep_prompt(hook: HookContext, event: events.Event) -> None:
    """Keep a prompt in the session, so that the actions that follow are ranked with it."""
    if isinstance(event, events.Prompted) and (request := _request_in(hook, event)):
        kept = redact(request[: _TEXT_CHARACTERS * 4])[:_PROMPT_CHARACTERS]
        hook.notes.prompts = [*hook.notes.prompts, kept][-_PROMPTS_KEPT:]
        hook.notes.actions = []


def situation_of(hook: HookContext, moment: MomentName, text: str = "", command: str | None = None) -> Situation:
    notes = hook.notes
    return Situation(
        moment=moment,
        projects=hook.visible,
        prompts=notes.prompts,
        text=text,
        command=command,
        told=notes.told,
        trail=notes.trail,
    )


def locate(hook: HookContext, path: str) -> tuple[Project | None, str]:
    """Return the project that a file belongs to, which is its own repository's, and its path from that root."""
    path = os.path.expanduser(encodable(path).replace("\0", ""))
    whole = real_path(os.path.join(hook.call.session.folder, path))
    project = hook.project_at(os.path.dirname(whole))
    if project is None and hook.project and whole.startswith(os.path.join(hook.project.root or "", "")):
        project = hook.project
    root = (project and project.root) or real_path(hook.call.session.folder)
    inside = whole.startswith(os.path.join(root, ""))
    return project, (os.path.relpath(whole, root) if inside else whole).replace(os.sep, "/")


def _request_in(hook: HookContext, event: events.Prompted) -> str:
    return event.text if event.by_human or hook.is_subagent else event.from_teammate


def _deliver(hook: HookContext, situation: Situation) -> None:
    from toldonce.delivery.choosing import choose  # with the index, which a briefing does without

    picks = choose(hook, situation)
    hook.show(situation.moment, picks)
    hook.notes.told += len(picks)


def _brief_once(hook: HookContext, *, was_compacted: bool = False) -> None:
    if hook.notes.briefed:
        return
    hook.notes.briefed = True
    characters = MOST_CHARACTERS
    while True:
        briefing = brief(
            hook.runtime,
            hook.project,
            only_pinned=hook.session.withheld or hook.is_subagent,
            tools=hook.call.session.tools,
            characters=characters,
            session=hook.session.key,
            folder=hook.session.folder,
            seen=hook.seen | hook.unbriefed,
            is_busy=was_compacted and hook.notes.learning.at_work,
        )
        # Clients count bytes, and other alphabets take up to three for a character.
        if len(briefing.text.encode()) + briefing.unsaid_bytes <= hook.call.limit * 0.8 or characters < 500:
            break
        characters = characters * 2 // 3
    if briefing.text:
        hook.reply.context.append(briefing.text)
    for entry, section, length in briefing.shown:
        hook.log_delivery("briefing", Pick(entry, section), length)
    hook.reminders += briefing.reminders
    hook.notes.handed_over = briefing.hands_over
    if was_compacted and briefing.hands_over:
        hook.nudge("unsaved", _SAVE_REQUEST, most=1)


def _at_command(hook: HookContext, event: events.CommandProposed | events.CommandRan) -> None:
    if not _is_new_action(hook, event.command):
        return
    _, steps = line_of(hook, event)
    if projects := _projects_worked_in(hook, steps):
        _deliver(hook, replace(situation_of(hook, "command", command=event.command), projects=projects))
    written = {write.path: write.text or "" for step in steps for write in step.writes if write.by_hand}
    for path in islice(written, _MOST_FILES_OF_A_COMMAND):
        _at_file(hook, path, True, written[path])
    read = dict.fromkeys(path for step in steps for path in step.reads if path not in written)
    for path in islice(filter(os.path.isfile, read), _MOST_FILES_OF_A_COMMAND):
        _at_file(hook, path, False, "")


def _projects_worked_in(hook: HookContext, steps: Sequence[Step]) -> list[str]:
    """Return the projects whose entries bear on a line: `cd ../other && …` belongs to that repository."""
    here = os.path.normpath(hook.call.session.folder)
    folders = dict.fromkeys(step.folder or here for step in steps if step.forms[0].program not in ("cd", "pushd"))
    visible: list[str] = []
    for folder in islice(folders or [here], _MOST_FOLDERS_OF_A_COMMAND):
        if folder == here:
            visible += hook.visible
        elif not hook.store.is_paused(project := locate(hook, os.path.join(folder, "file"))[0]):
            visible += visible_from(project)
    return list(dict.fromkeys(visible))


def _at_file(hook: HookContext, path: str, edits: bool, text: str) -> None:
    if hook.room("file") <= 0 or not _is_new_action(hook, f"{edits} {path} {text[:200]}"):
        return
    project, relative = locate(hook, path)
    hook.file = path
    if not hook.store.is_paused(project):
        situation = situation_of(hook, "file", text[:_TEXT_CHARACTERS])
        folder = project.root if project and project != hook.project else None
        _deliver(hook, replace(situation, projects=visible_from(project), path=relative, edits=edits, folder=folder))


def _is_new_action(hook: HookContext, action: str) -> bool:
    """Note an action, and return whether it is the first of its kind since the prompt. Clients report each twice."""
    action_hash = zlib.crc32(redact(action[:_TEXT_CHARACTERS]).encode(errors="replace"))  # it is stored
    if action_hash in hook.notes.actions:
        return False
    hook.notes.actions = [*hook.notes.actions, action_hash][-_ACTIONS_KEPT:]
    return True
