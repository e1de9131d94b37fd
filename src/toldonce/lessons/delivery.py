"""Lessons at their four moments: the prompt, before a command like one that failed, its failure, and a hand-back."""

from toldonce.calls.hook_context import HookContext, Pick
from toldonce.delivery import hand_back
from toldonce.lessons.cache import CachedLesson, LessonCache, Role
from toldonce.lessons.client_files import is_loaded_or_deleted
from toldonce.lessons.failures import cues_of, failure_of
from toldonce.lessons.lesson import ending
from toldonce.model import events
from toldonce.text.hand_backs import classify
from toldonce.text.shell import matching_cue, simple_commands
from toldonce.text.similarity import phrase_of, subject_terms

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
Fit = tuple[float, CachedLesson, str]  # how far over its bar, the lesson, and why


def remind(hook: HookContext, event: events.Event) -> None:
    match event:
        case events.Prompted(text, by_human) if by_human or hook.call.session.agent:
            _tell(hook, "prompt", _at_prompt(hook, text))
        case events.CommandProposed(command) if not hook.reply.hold:
            _tell(hook, "command", _before(hook, command) + _objections(hook, command))
        case events.CommandRan(command, output, failed=True):
            _tell(hook, "failure", _at_failure(hook, command, output))
        case events.HandingBack(text) if hand_back.may_carry_on(hook, event):
            picks = _picks(hook, _at_hand_back(hook, text))
            hook.reply.carry_on = hook.compose("hand_back", picks, _AT_HAND_BACK)


def _at_prompt(hook: HookContext, text: str) -> list[Fit]:
    if not (lessons := _unseen(hook, "correction")):
        return []
    prompt = phrase_of(text, hook.runtime.index.embedder)
    can_send_back = hand_back.may_carry_on(hook, events.HandingBack(""))

    def roles(known: CachedLesson) -> tuple[Role, ...]:
        # An entry is shown once, so one about asking is kept for the moment when the agent asks.
        return ("said",) if can_send_back and known.is_about_asking else ("said", "situation", "agent")

    near = [known for known in lessons if known.may_fit(prompt)]
    return [(known.similarity(prompt, *roles(known)) - known.bar, known, "a similar situation") for known in near]


def _before(hook: HookContext, line: str) -> list[Fit]:
    fits = []
    for known in _unseen(hook, "failure"):
        lesson = known.lesson
        is_the_fix = bool(lesson.worked) and lesson.worked in line and lesson.worked not in lesson.command
        is_the_fix |= line.strip() == lesson.worked
        if not (lesson.unchanged or is_the_fix) and (cue := matching_cue(known.entry.commands, simple_commands(line))):
            fits.append((float(lesson.sessions), known, f"`{cue}` failed before"))
    return fits


def _objections(hook: HookContext, line: str) -> list[Fit]:
    """The user has turned down the very program, as in "we never use pip"."""
    lessons = [known for known in _unseen(hook, "correction") if known.turned_down]
    programs = subject_terms(" ".join(cue.split()[0] for cue in cues_of(line))) if lessons else frozenset()
    return [(0.0, known, "a program that the user turned down") for known in lessons if known.turned_down & programs]


def _at_failure(hook: HookContext, command: str, output: str) -> list[Fit]:
    if not (lessons := _unseen(hook, "failure")):
        return []
    signature = failure_of(command, output, "").fingerprint
    return [(1.0, known, "the same error") for known in lessons if known.lesson.signature == signature]


def _at_hand_back(hook: HookContext, text: str) -> list[Fit]:
    lessons = [known for known in _unseen(hook, "correction") if any(each.hand_back for each in known.lesson.quotes)]
    if not (lessons and (request := classify(text).request)):
        return []
    question = phrase_of(ending(request, 300), hook.runtime.index.embedder)
    return [(known.fit_at_hand_back(question), known, "a hand-back corrected before") for known in lessons]


def _unseen(hook: HookContext, of: str) -> list[CachedLesson]:
    lessons = [known for known in hook.runtime.shared(LessonCache).active(hook.visible) if known.lesson.of == of]
    return [known for known in lessons if known.entry.id not in hook.seen]


def _tell(hook: HookContext, moment: str, fits: list[Fit]) -> None:
    if picks := _picks(hook, fits):
        hook.tell(moment, picks, _HEADINGS[moment])


def _picks(hook: HookContext, fits: list[Fit]) -> list[Pick]:
    best = sorted((fit for fit in fits if fit[0] >= 0), key=lambda fit: -fit[0])[: MOST_AT_A_MOMENT * 3]
    return [(known.entry, why) for _, known, why in best if _is_news(hook, known)][:MOST_AT_A_MOMENT]


def _is_news(hook: HookContext, known: CachedLesson) -> bool:
    """Not so while the model still has the correction itself in its context, or has loaded the lesson from a file."""
    here = "SELECT 1 FROM surprises WHERE lesson = ? AND conversation = ? AND kind = 'correction'"
    is_intact = not (hook.session.epoch or hook.call.session.agent)
    if is_intact and hook.store.db.value(here, known.entry.id, hook.session.key.partition(":")[2]):
        return False
    return not is_loaded_or_deleted(hook, known.entry)
