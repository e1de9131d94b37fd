"""Delivering lessons at a prompt, before a command like one that failed, and at its failure."""

from toldonce.calls.branches import holds_in
from toldonce.calls.hook_context import HookContext, Pick
from toldonce.lessons import pending
from toldonce.lessons.cache import SIMILAR_SITUATION, CachedLesson, LessonCache
from toldonce.lessons.failures import cues_of, failure_of
from toldonce.lessons.incidents import was_corrected_in
from toldonce.lessons.rendering import is_loaded_or_deleted
from toldonce.model import events
from toldonce.model.moments import MomentName
from toldonce.model.session import conversation_of
from toldonce.text.shell import matching_cue
from toldonce.text.shell.plain import simple_commands
from toldonce.text.similarity import phrase_of, subject_terms

MOST_AT_A_MOMENT = 2
_HEADINGS = {
    "prompt": "Seen in earlier sessions (observations, not orders):",
    "command": "Seen in earlier sessions about such a command (observations, not orders):",
    "failure": "This failure was seen in earlier sessions:",
}
Fit = tuple[float, CachedLesson, str]  # how far over its threshold, the lesson, and why


def deliver_lessons(hook: HookContext, event: events.Event) -> None:
    """Show the lessons that fit the event."""
    match event:
        case events.Prompted(text, by_human) if by_human or hook.is_subagent:
            _show(hook, "prompt", _at_prompt(hook, text))
        case events.CommandProposed(command) if not hook.reply.hold:
            _show(hook, "command", _failed_before(hook, command) + _objections(hook, command))
        case events.CommandRan(command, output, failed=True):
            _show(hook, "failure", _at_failure(hook, command, output))


def _at_prompt(hook: HookContext, text: str) -> list[Fit]:
    if not (lessons := _unseen(hook, "correction")):
        return []
    prompt = phrase_of(text, hook.runtime.index.embedder)
    near = [cached for cached in lessons if cached.may_fit(prompt)]
    return [(cached.similarity(prompt) - SIMILAR_SITUATION, cached, "a similar situation") for cached in near]


def _failed_before(hook: HookContext, line: str) -> list[Fit]:
    fits = []
    for cached in _unseen(hook, "failure"):
        lesson = cached.lesson
        last_step = lesson.worked.rpartition("\n")[2]
        is_the_fix = line.strip() == last_step or (last_step in line and last_step not in lesson.command)
        if not is_the_fix and (cue := matching_cue(cached.entry.commands, simple_commands(line))):
            fits.append((float(lesson.sessions), cached, f"`{cue}` failed before"))
    return fits


def _objections(hook: HookContext, line: str) -> list[Fit]:
    """Return the lessons in which the user turned down the very program, as in "we never use pip"."""
    lessons = [cached for cached in _unseen(hook, "correction") if cached.rejected_terms]
    programs = subject_terms(" ".join(cue.split()[0] for cue in cues_of(line))) if lessons else frozenset()
    return [
        (0.0, cached, "a program that the user turned down") for cached in lessons if cached.rejected_terms & programs
    ]


def _at_failure(hook: HookContext, command: str, output: str) -> list[Fit]:
    if not (lessons := _unseen(hook, "failure")):
        return []
    failure = failure_of(command, output, "")
    return [(1.0, cached, "the same error") for cached in lessons if cached.is_about(failure)]


def _unseen(hook: HookContext, of: str) -> list[CachedLesson]:
    lessons = [cached for cached in hook.runtime.shared(LessonCache).in_force(hook.visible) if cached.lesson.of == of]
    kept_back = hook.kept_back if lessons else set()
    return [cached for cached in lessons if cached.entry.id not in kept_back]


def _show(hook: HookContext, moment: MomentName, fits: list[Fit]) -> None:
    if picks := _picks(hook, fits):
        hook.show(moment, picks, _HEADINGS[moment])


def _picks(hook: HookContext, fits: list[Fit]) -> list[Pick]:
    best = sorted((fit for fit in fits if fit[0] >= 0), key=lambda fit: -fit[0])[: MOST_AT_A_MOMENT * 3]
    best = [fit for fit in best if not _was_taught_here(hook, fit[1])]
    for _, cached, _ in best:
        pending.add_use(hook, cached.entry.id)
    news = [Pick(cached.entry, why) for _, cached, why in best if not is_loaded_or_deleted(hook, cached.entry)]
    news = [pick for pick in news if holds_in(pick.entry, hook.call.session.folder)]
    return news[:MOST_AT_A_MOMENT]


def _was_taught_here(hook: HookContext, cached: CachedLesson) -> bool:
    """Return whether the model has the correction itself in its context."""
    is_intact = not (hook.session.epoch or hook.is_subagent)
    return is_intact and was_corrected_in(hook.store, cached.entry.id, conversation_of(hook.session.key))
