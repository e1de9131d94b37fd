"""Holding the agent's own `toldonce` commands that would lift a check. It stops a careless agent, and no other."""

from collections.abc import Iterator

from toldonce.calls.hook_context import HookContext
from toldonce.checks.rules import Breach, Rule
from toldonce.model.checks import Check
from toldonce.model.entry import Entry, checks_of
from toldonce.text.shell.steps import Step

PROGRAM = "toldonce"
_ABOUT_AN_ENTRY = {"forget", "replace", "undo", "purge", "revise", "resolve", "call"}
_ABOUT_ALL = {"pause", "restore", "uninstall"}
_HARMLESS_OPTIONS = {"--why", "--how", "--when", "--tags", "--paths", "--commands", "--weight", "--json"}
_LIFTING = Check(verb="never_run", items=(PROGRAM,), key="lifting")
_MOST_NAMED = 3


def lifted_checks(hook: HookContext, step: Step) -> Iterator[Breach]:
    for form in step.forms:
        words = [word.text for word in form.arguments]
        if form.program == PROGRAM and not {"--help", "-h", "--dry-run"} & set(words):
            for entry in _entries_at_risk(hook, words)[:_MOST_NAMED]:
                yield Breach(Rule(entry, _LIFTING), hook.session.folder, step.text, quote=step.text)


def is_lifting(breach: Breach) -> bool:
    return breach.rule.check is _LIFTING


def _entries_at_risk(hook: HookContext, words: list[str]) -> list[Entry]:
    entries = hook.store.entries
    options = {word.partition("=")[0] for word in words if word.startswith("--")}
    command = next((word for word in words if word in _ABOUT_AN_ENTRY | _ABOUT_ALL), None)
    if command in _ABOUT_ALL or (command == "purge" and "--project" in options):
        return entries.many(entry for entry, _ in entries.checked(hook.visible))
    if command is None or (command == "revise" and options <= _HARMLESS_OPTIONS) or "still_true" in words:
        return []
    operands = words[words.index(command) + 1 :]
    if command == "call" and not set(operands[:1]) & _ABOUT_AN_ENTRY:
        return []
    names = [name for word in operands[:8] for name in word.split('"')[:40] if name]
    found = (entries.named(project, name.rpartition("/")[2]) for name in names for project in hook.visible)
    named = [entry for entry in found if entry and entry.status == "active"]
    return [entry for entry in named[:1] if checks_of(entry)]  # `replace` names the successor second
