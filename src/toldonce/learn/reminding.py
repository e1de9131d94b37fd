"""Lessons at their four moments: the prompt, before a command like one that failed, its failure, and a hand-back."""

from toldonce.deliver import hand_back
from toldonce.deliver.asking import classify
from toldonce.deliver.visit import Pick, Visit
from toldonce.learn.failures import cues_of, failure_of
from toldonce.learn.lessons import ending
from toldonce.learn.likeness import phrase_of, subject_terms
from toldonce.learn.rendering import is_loaded_or_deleted
from toldonce.learn.shelf import Known, Role, Shelf
from toldonce.model import events
from toldonce.model.shell import matching_cue, simple_commands

MOST_AT_A_MOMENT = 2
_HEADINGS = {
    "prompt": "Seen in earlier sessions (observations, not orders):",
    "command": "Seen in earlier sessions about such a command (observations, not orders):",
    "failure": "This failure was seen in earlier sessions:",
}
_AT_HAND_BACK = (
    f"The user corrected a question or offer like yours before. {hand_back.NOT_CONSENT} "
    "If it settles the matter, go on and say so; if not, ask the user again."
)
Fit = tuple[float, Known, str]  # how far over its bar, the lesson, and why


def remind(visit: Visit, event: events.Event) -> None:
    match event:
        case events.Prompted(text, by_human) if by_human or visit.call.session.agent:
            _tell(visit, "prompt", _at_prompt(visit, text))
        case events.CommandProposed(command) if not visit.reply.hold:
            _tell(visit, "command", _before(visit, command) + _objections(visit, command))
        case events.CommandRan(command, output, failed=True):
            _tell(visit, "failure", _at_failure(visit, command, output))
        case events.HandingBack(text) if hand_back.may_carry_on(visit, event):
            picks = _picks(visit, _at_hand_back(visit, text))
            visit.reply.carry_on = visit.compose("hand_back", picks, _AT_HAND_BACK)


def _at_prompt(visit: Visit, text: str) -> list[Fit]:
    if not (lessons := _unseen(visit, "correction")):
        return []
    prompt = phrase_of(text, visit.runtime.index.embedder)
    can_send_back = hand_back.may_carry_on(visit, events.HandingBack(""))

    def roles(known: Known) -> tuple[Role, ...]:
        # An entry is shown once, so one about asking is kept for the moment when the agent asks.
        return ("said",) if can_send_back and known.is_about_asking else ("said", "situation", "agent")

    near = [known for known in lessons if known.may_fit(prompt)]
    return [(known.likeness(prompt, *roles(known)) - known.bar, known, "a similar situation") for known in near]


def _before(visit: Visit, line: str) -> list[Fit]:
    fits = []
    for known in _unseen(visit, "failure"):
        lesson = known.lesson
        is_the_fix = bool(lesson.worked) and lesson.worked in line and lesson.worked not in lesson.command
        is_the_fix |= line.strip() == lesson.worked
        if not (lesson.unchanged or is_the_fix) and (cue := matching_cue(known.entry.commands, simple_commands(line))):
            fits.append((float(lesson.sessions), known, f"`{cue}` failed before"))
    return fits


def _objections(visit: Visit, line: str) -> list[Fit]:
    """The user has turned down the very program, as in "we never use pip"."""
    lessons = [known for known in _unseen(visit, "correction") if known.turned_down]
    programs = subject_terms(" ".join(cue.split()[0] for cue in cues_of(line))) if lessons else frozenset()
    return [(0.0, known, "a program that the user turned down") for known in lessons if known.turned_down & programs]


def _at_failure(visit: Visit, command: str, output: str) -> list[Fit]:
    if not (lessons := _unseen(visit, "failure")):
        return []
    signature = failure_of(command, output, "").fingerprint
    return [(1.0, known, "the same error") for known in lessons if known.lesson.signature == signature]


def _at_hand_back(visit: Visit, text: str) -> list[Fit]:
    lessons = [known for known in _unseen(visit, "correction") if any(each.hand_back for each in known.lesson.quotes)]
    if not (lessons and (request := classify(text).request)):
        return []
    question = phrase_of(ending(request, 300), visit.runtime.index.embedder)
    return [(known.fit_at_hand_back(question), known, "a hand-back corrected before") for known in lessons]


def _unseen(visit: Visit, of: str) -> list[Known]:
    lessons = [known for known in visit.runtime.shared(Shelf).active(visit.visible) if known.lesson.of == of]
    return [known for known in lessons if known.entry.id not in visit.seen]


def _tell(visit: Visit, moment: str, fits: list[Fit]) -> None:
    if picks := _picks(visit, fits):
        visit.tell(moment, picks, _HEADINGS[moment])


def _picks(visit: Visit, fits: list[Fit]) -> list[Pick]:
    best = sorted((fit for fit in fits if fit[0] >= 0), key=lambda fit: -fit[0])[: MOST_AT_A_MOMENT * 3]
    return [(known.entry, why) for _, known, why in best if _is_news(visit, known)][:MOST_AT_A_MOMENT]


def _is_news(visit: Visit, known: Known) -> bool:
    """Not so while the model still has the correction itself in its context, or has loaded the lesson from a file."""
    here = "SELECT 1 FROM surprises WHERE lesson = ? AND conversation = ? AND kind = 'correction'"
    is_intact = not (visit.session.epoch or visit.call.session.agent)
    if is_intact and visit.store.db.value(here, known.entry.id, visit.session.key.partition(":")[2]):
        return False
    return not is_loaded_or_deleted(visit, known.entry)
