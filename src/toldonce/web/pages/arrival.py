"""When an entry reaches an agent, in words. What can be asked of the code that delivers is asked of it."""

from toldonce.delivery.briefing import brief
from toldonce.model import times
from toldonce.model.checks import FINISH, VERBS, Check
from toldonce.model.entry import (
    CUE_FIELDS,
    GLOBAL,
    WRITTEN_KINDS,
    Entry,
    checks_of,
    has_expired,
    is_in_force,
    is_lacking,
)
from toldonce.web.request import PageRequest

_BEFORE_AN_ACTION = {
    "hold": "is held once. Sent again it goes through, and you see that.",
    "ask": "is put to you. A client that cannot ask refuses it.",
    "block": "is refused every time.",
}


def when_it_arrives(request: PageRequest, entry: Entry) -> list[str]:
    project = request.default_project if entry.project == GLOBAL else request.store.projects.get(entry.project)
    if entry.status not in ("active", "candidate"):
        return [f"Never: it is {entry.status}."]
    if entry.is_closed:
        return [f"Only when an agent searches for it: the {entry.kind} is {entry.progress}."]
    if is_lacking(entry, request.lacking):
        if not entry.branch or "file" not in (entry.source or {}):
            return ["Not in this checkout: it is muted, or `.toldonce/` there words it otherwise or has dropped it."]
        return [f"Only in a checkout whose files have it, as on the branch {entry.branch}."]
    if has_expired(entry):
        return [f"Never: its last day was {entry.until}."]
    if (entry.remind_from or "") > times.today():
        return [f"Not before {entry.remind_from}. From then on, in the briefing as a reminder."]
    if request.store.is_paused(project):
        return ["Not now: memory is paused."]

    briefing, lines = brief(request.runtime, project, folder=project.root), []
    section = next((section for shown, section, *_ in briefing.shown if shown.id == entry.id), None)
    if section and entry.pinned:
        lines.append("In the briefing of every session.")
    elif section:
        lines.append(f"In the briefing of a session that starts now in {project.name}, under “{section}”.")
    elif entry.pinned and entry.branches:
        lines.append("In the briefing of a session on its branches, if there is room.")
    elif entry.pinned:
        lines.append("It is pinned, but the briefing has no room for it.")
    lines += [] if section and entry.pinned else _at_moments(entry, is_briefed=bool(section))
    return [*lines, *_at_a_breach(request, entry), *_bounds(entry)]


def _at_a_breach(request: PageRequest, entry: Entry) -> list[str]:
    checks = checks_of(entry)
    if not checks or entry.kind == "lesson":
        return []
    if not (entry.accepted and entry.status == "active"):
        return ["Its checks apply only once you accept it."]
    if entry.enforce == "tell" or (entry.enforce == "hold" and request.runtime.settings.general.hold == "never"):
        cause = "" if entry.enforce == "tell" else ', as config.toml has hold = "never"'
        return [f"When an agent breaks a check. It is told, and not stopped{cause}."]
    stopping = [check for check in checks if _is_before_an_action(check)]
    # To ask the agent a question is to hold it once, whatever the entry says.
    mode = entry.enforce if any(check.verb != "must_confirm" for check in stopping) else "hold"
    lines = [f"Before an action that breaks a check. The action {_BEFORE_AN_ACTION[mode]}"] if stopping else []
    if any(map(_is_at_the_finish, checks)):
        lines.append("When an agent finishes with a check broken. It is sent back to work, once a turn.")
    return lines


def _is_before_an_action(check: Check) -> bool:
    return check.before != (FINISH,) if "before" in VERBS[check.verb].keys else check.verb != "never_say"


def _is_at_the_finish(check: Check) -> bool:
    return FINISH in check.before if "before" in VERBS[check.verb].keys else check.verb == "never_say"


def _bounds(entry: Entry) -> list[str]:
    on = [f"on the branches {', '.join(entry.branches)}"] if entry.branches else []
    bounds = " and ".join([*on, *([f"until {entry.until}"] if entry.until else [])])
    return [f"All of this only {bounds}."] if bounds else []


def _at_moments(entry: Entry, *, is_briefed: bool) -> list[str]:
    if entry.kind == "lesson" and is_in_force(entry):
        return ["When the situation or the failure that it was learned from comes again."]
    if entry.kind == "episode":
        return ["When an agent searches for it. Its unfinished work may be named in a briefing."]
    if entry.kind not in WRITTEN_KINDS or not is_in_force(entry):
        return ["When an agent searches for it."]
    cues = ", or fits a cue below" if any(getattr(entry, name) for name in CUE_FIELDS) else ""
    opening = "Once it has left the briefing: when" if is_briefed else "When"
    return [f"{opening} a prompt, file, command or failure resembles its text{cues}."]
