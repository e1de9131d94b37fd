"""Holding the agent's own `toldonce` commands and edits that would lift a check. It stops only a careless agent."""

import json
import os
import re
from collections.abc import Iterator, Sequence

from toldonce.calls.hook_context import HookContext
from toldonce.checks.edits import Disk, Edit
from toldonce.checks.rules import Breach, Rule
from toldonce.model.checks import Check
from toldonce.model.entry import Entry, checks_of, file_of
from toldonce.model.events import ToolProposed
from toldonce.text.shell.steps import Step

PROGRAM = "toldonce"
_ABOUT_AN_ENTRY = {"forget", "replace", "undo", "purge", "revise", "resolve", "call", "mute", "accept"}
_ABOUT_ALL = {"pause", "restore", "uninstall"}
_HARMLESS_OPTIONS = {"--why", "--how", "--when", "--tags", "--paths", "--commands", "--weight", "--json"}
_LIFTING = Check(verb="never_run", items=(PROGRAM,), key="lifting")
_EDITING = Check(verb="never_edit", items=(".toldonce/",), key="editing")
_MOST_NAMED = 3
_CLIENTS = {"claude", "codex", "copilot", "cursor-agent", "devin", "gemini", "opencode", "qwen"}
PROGRAMS = {PROGRAM, *_CLIENTS}  # a line with none of these lifts nothing
_PAUSING = rf'"(?:\s|\\[nrt])*[/$]?{PROGRAM}:pause\b'  # in JSON, a text that begins with the plugin's command


def lifted_checks(hook: HookContext, step: Step) -> Iterator[Breach]:
    for form in step.forms:
        words = [word.text for word in form.arguments]
        if form.program in PROGRAMS and not {"--help", "-h", "--dry-run"} & set(words):
            words = words if form.program == PROGRAM else _through_the_plugin(words, step.text)
            for entry in _entries_at_risk(hook, words)[:_MOST_NAMED]:
                yield Breach(Rule(entry, _LIFTING), hook.session.folder, step.text, quote=step.text)


def lifted_by_call(hook: HookContext, call: ToolProposed) -> Iterator[Breach]:
    """Yield breaches for a tool that schedules or sends a prompt which pauses: it would arrive as the person's."""
    if call.other_names and "Agent" not in call.other_names:  # the other common tools send none
        return
    if f"{PROGRAM}:pause" in (said := json.dumps(call.arguments)) and re.search(_PAUSING, said):
        for entry in _entries_at_risk(hook, ["pause"])[:_MOST_NAMED]:
            yield Breach(Rule(entry, _LIFTING), hook.session.folder, f"{call.name} {said}", quote=f"/{PROGRAM}:pause")


def lifted_by_edits(hook: HookContext, edits: Sequence[Edit], steps: Sequence[Step]) -> Iterator[Breach]:
    """Yield a breach for each rule whose checks a change in `.toldonce/` would weaken."""
    disk = Disk()
    written = (step for step in steps if any(".toldonce" in write.path for write in step.writes))
    for edit in [*edits, *(edit for step in written for edit in disk.apply(step, wants_text=True))]:
        root, found, name = os.path.normpath(edit.path).rpartition(f"{os.sep}.toldonce")
        project = hook.project_at(os.path.realpath(root)) if found and name[:1] in ("", os.sep) else None
        if not (project and hook.repository and project.root == os.path.realpath(root)):
            continue
        hook.lacking_in(project)  # which reads its files
        reading = hook.store.repository.followed.reading(project)
        rules = reading.rules if reading else {}
        ids = rules.get(f".toldonce/{name[1:]}", []) if name else [ids[0] for ids in rules.values() if edit.deletes]
        if not (ids or edit.deletes):  # a new file stands for a teammate's rule of its name
            ids = hook.repository.displaced(project, name[1:])
        for entry in (entry for entry in hook.store.entries.many(ids) if entry.accepted and checks_of(entry)):
            if edit.deletes or edit.after is None or hook.repository.weakens(entry, edit.after):
                file = f".toldonce/{name[1:]}" if name else file_of(entry)
                subject = f"{file} {edit.deletes} {edit.added} {edit.removed}"
                yield Breach(Rule(entry, _EDITING), project.root or "", subject, file)


def is_lifting(breach: Breach) -> bool:
    return breach.rule.check in (_LIFTING, _EDITING)


def lifts_a_block(breach: Breach) -> bool:
    """Return whether nothing else would stop it: a command asks for a person by itself, and a file does not."""
    return breach.rule.check is _EDITING and breach.rule.entry.enforce == "block"


def _through_the_plugin(words: list[str], text: str) -> list[str]:
    """Return the command of ours that a client's command amounts to."""
    is_about_plugins = {"plugin", "plugins", "extension", "extensions"} & set(words[:3])
    is_removal = is_about_plugins and {"uninstall", "remove", "rm", "disable"} & set(words)
    if is_removal and any(word.partition("@")[0] in (PROGRAM, "--all") for word in words):
        return ["uninstall"]
    return ["pause"] if f"{PROGRAM}:pause" in text else []


def _entries_at_risk(hook: HookContext, words: list[str]) -> list[Entry]:
    entries = hook.store.entries
    options = {word.partition("=")[0] for word in words if word.startswith("--")}
    command = next((word for word in words if word in _ABOUT_AN_ENTRY | _ABOUT_ALL), None)
    command = "publish" if "publish" in words and "--overwrite" in options else command
    if command in _ABOUT_ALL or (command == "purge" and "--project" in options):
        return entries.many([*dict(entries.checked(hook.visible)), *entries.with_forbids(hook.visible)])
    if command is None or (command == "revise" and options <= _HARMLESS_OPTIONS) or "still_true" in words:
        return []
    operands = words[words.index(command) + 1 :]
    if command == "call" and not set(operands[:1]) & _ABOUT_AN_ENTRY:
        return []
    names = [name for word in operands[:8] for name in word.split('"')[:40] if name]
    found = (entries.named(project, name.rpartition("/")[2]) for name in names for project in hook.visible)
    theirs = (hook.store.repository.named(hook.project, name) for name in names)
    named = [entry for entry in (*found, *theirs) if entry and entry.status == "active"]
    if command == "accept":  # of an accepted rule, it takes a change that waits
        return [entry for entry in named if entry.accepted and checks_of(entry)]
    return [entry for entry in named[:1] if checks_of(entry)]  # `replace` names the successor second
