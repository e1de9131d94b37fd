"""When an entry reaches an agent, in words. What can be asked of the code that delivers is asked of it."""

from toldonce.delivery.briefing import brief
from toldonce.model import times
from toldonce.model.entry import CUE_FIELDS, GLOBAL, WRITTEN_KINDS, Entry, is_in_force
from toldonce.web.request import PageRequest


def when_it_arrives(request: PageRequest, entry: Entry) -> list[str]:
    project = request.default_project if entry.project == GLOBAL else request.store.projects.get(entry.project)
    if entry.status not in ("active", "candidate"):
        return [f"Never: it is {entry.status}."]
    if entry.progress in ("done", "dropped"):
        return [f"Only when an agent searches for it: the task is {entry.progress}."]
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
    elif entry.pinned:
        lines.append("It is pinned, but the briefing has no room for it.")
    return [*lines, *([] if section and entry.pinned else _at_moments(entry, is_briefed=bool(section)))]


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
