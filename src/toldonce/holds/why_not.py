"""Why a check that a person tried did not fire."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from toldonce.checks import content, regex
from toldonce.checks.edits import Edit
from toldonce.checks.firing import narrowed_by
from toldonce.checks.judge import names_tool
from toldonce.checks.languages import language_of
from toldonce.checks.rules import Rule
from toldonce.model import times
from toldonce.model.checks import Check
from toldonce.model.entry import Entry, has_expired, is_in_force, is_on_branch
from toldonce.model.wording import as_code
from toldonce.text.display import clip
from toldonce.text.globs import matching_glob
from toldonce.text.shell.steps import Step


class Called(NamedTuple):
    names: Sequence[str]
    input: str  # as JSON


@dataclass
class Actions:
    """What was tried."""

    edits: list[tuple[str | None, Edit]] = field(default_factory=list)  # each with its path in the project, if any
    steps: list[Step] = field(default_factory=list)
    message: str | None = None
    call: Called | None = None


def why_not_in_force(entry: Entry) -> str | None:
    if not entry.accepted:
        return f"the entry is another person's, and not accepted here. Run `toldonce accept {entry.name}`"
    if has_expired(entry):
        return f"the entry ended on {entry.until}"
    if (entry.remind_from or "") > times.today():
        return f"the entry is hidden until {entry.remind_from}"
    if not is_in_force(entry):
        state = entry.progress if entry.status == "active" else entry.status
        return f"the entry is {'a candidate' if state == 'candidate' else state}"
    return None


def why_not(rule: Rule, actions: Actions, branch: str | None) -> str:
    check = rule.check
    branch = next((step.branch for step in reversed(actions.steps) if step.branch), branch)
    for globs in (rule.entry.branches, check.branches):
        if not is_on_branch(globs, branch):
            here = f"this is {_shown(branch)}" if branch else "no branch is checked out"
            return f"it holds only on the branch {_either(globs)}, and {here}"
    match check.verb:
        case "never_run":
            return _at_command(rule, actions.steps) if actions.steps else "it is about commands. Give one with --run"
        case "never_call" if actions.call is None:
            return "it is about tools. Name one with --call"
        case "never_call" if actions.call:
            if not names_tool(rule, actions.call.names):
                return f"{_shown(actions.call.names[0])} does not match {_either(check.items)}"
            return _narrowed(check, [actions.call.input], "the tool's input") or "toldonce's own tools are never held"
        case "never_say" if actions.message is None:
            return "it is about the closing message. Give one with --say"
        case "never_say":
            is_found = regex.search(str(check.pattern), actions.message or "")
            narrowed = _narrowed(check, [actions.message or ""], "the message") if is_found else None
            return narrowed or f"{_shown(str(check.pattern))} is not found in the message"
    if not actions.edits:
        return "it is about files that change. Give one with --file"
    path, edit = next(((path, edit) for path, edit in actions.edits if path and rule.counts(path)), actions.edits[0])
    return _by_path(rule, path, edit) or _by_text(rule, path or "", edit)


def _at_command(rule: Rule, steps: Sequence[Step]) -> str:
    matched = [step for step in steps if step.matching_cue(rule.check.items)]
    if not matched:
        return f"the line does not run {_either(rule.check.items)}; help, dry runs and read-only forms do not count"
    if narrowed := _narrowed(rule.check, [step.text for step in matched], "the command"):
        return narrowed
    if any(form.behind for step in matched for form in step.forms):
        return "the command is behind a runner that the entry's text asks for, or runs in another project"
    return "the command runs in another project, or on another branch"


def _by_path(rule: Rule, path: str | None, edit: Edit) -> str | None:
    check = rule.check
    if path is None:
        return f"{clip(edit.path, 200)} is not a file of this project"
    if check.verb in ("never_edit", "never_create") and not matching_glob(check.items, path):
        return f"{path} does not match {_either(check.items)}"
    if check.within and not matching_glob(check.within, path):
        return f"{path} is not `in` {_either(check.within)}"
    if glob := matching_glob(check.not_in, path):
        return f"`not_in` takes {path} out, by {_shown(glob)}"
    if check.verb in ("never_edit", "never_create", "must_read") and not edit.by_hand:
        return f"{path} is written by a program, and not by hand"
    if check.verb == "never_edit" and edit.is_new:
        return f"{path} does not exist yet. For new files there is never_create"
    if check.verb == "never_create" and not edit.is_new:
        return f"{path} exists already. For such files there is never_edit"
    return None


def _by_text(rule: Rule, path: str, edit: Edit) -> str:
    check = rule.check
    needs_text = rule.reads_text or check.verb in ("never_write", "never_remove", "never_code")
    if needs_text and edit.added is None:
        return f"the line does not say what it writes to {path}. That is checked at the next commit or finish"
    match check.verb:
        case "never_remove" if not edit.removed:
            return f"no line of {path} is removed. Give the file's new text with --text"
        case "never_write" | "never_remove":
            deed, lines = ("added", edit.added or ()) if check.verb == "never_write" else ("removed", edit.removed)
            if not (found := regex.matching_lines(str(check.pattern), lines)):
                return f"no {deed} line matches {_shown(str(check.pattern))}"
            return _narrowed(check, found, "the line") or "the line that matches is only moved"
        case "never_code" if not language_of(path):
            return f"there is no grammar for {path}. For such files there is never_write"
        case "never_code":
            plain = Rule(rule.entry, Check(verb=check.verb, pattern=check.pattern))
            found = [finding.text for finding in content.in_code([plain], edit).new]
            return (_narrowed(check, found, "the code") if found else None) or "no added code matches the pattern"
    if narrowed := _narrowed(check, [edit.text or ""], "the added text"):
        return narrowed
    met = {"must_run": "has run since", "must_change": "is among the changes", "must_read": "is the file, or was read"}
    return f"{_either(check.items)} {met[check.verb]}" if check.verb in met else f"the line itself makes {path}"


def _narrowed(check: Check, texts: Sequence[str], what: str) -> str | None:
    key, _ = narrowed_by(check, texts)
    if key == "matching":
        return f"`matching` {_shown(check.matching)} is not found in {what}"
    return key and f"`unless` {_shown(check.unless)} is found in {what}"


def _either(values: Sequence[str]) -> str:
    return " or ".join(map(_shown, values[:5]))


def _shown(text: str) -> str:
    return as_code(clip(text, 80))
