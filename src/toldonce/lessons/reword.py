"""The optional model words a lesson's gist and proposes cues. The quotes stay, and each rewording is a version."""

from dataclasses import replace
from typing import Any

from toldonce.lessons.cache import LessonCache
from toldonce.lessons.lesson import by_importance
from toldonce.net.llm import LanguageModel
from toldonce.runtime import Runtime
from toldonce.text.display import clip, counted

_MOST_CUES = 5
_GIST_CHARACTERS = 300
_BAD_ANSWERS_IN_A_ROW = 5
_INSTRUCTIONS = (
    "You are given what a user said to correct a coding agent, or a command that keeps failing. "
    'Answer {"gist": "...", "when": ["...", "..."]}. The gist is one sentence that reports what the user wanted, or '
    "what failed and what worked. Word it as an observation in the past tense, never as an order, and add nothing. "
    '"when" holds two to five short requests, as a user would type them, during which this would matter again.'
)


def reword(runtime: Runtime, model: LanguageModel, project: str, *, again: bool) -> list[str]:
    """Returns lines for the morning report. A lesson that gets no usable answer waits for the next sleep."""
    store, worded, failed, in_a_row = runtime.store, 0, 0, 0
    for entry, lesson in by_importance(store.entries.select([project], kinds=["lesson"])):
        if (lesson.worded == lesson.last and not again) or in_a_row >= _BAD_ANSWERS_IN_A_ROW:
            continue
        answer = model.ask(_INSTRUCTIONS, replace(lesson, gist="").fields()["text"], _read)
        if answer is None:
            failed, in_a_row = failed + 1, in_a_row + 1
            continue
        with store.transaction():
            # A correction or a veto may have come in while the model was thinking.
            current = store.entries.find(entry.id)
            if not (current and current.version == entry.version):
                continue
            reworded = replace(lesson, gist=answer[0], cues=answer[1], worded=lesson.last)
            if reworded != lesson:
                note = f"worded by {model.name}"
                entry = store.write.revise(entry.id, reworded.fields(entry.details), author="toldonce", note=note)
        runtime.shared(LessonCache).embed(entry)
        worded, in_a_row = worded + 1, 0
    lines = [f"{model.name} worded {counted(worded, 'lesson')}."] if worded else []
    return lines + ([f"{model.name} gave no usable answer for {counted(failed, 'lesson')}."] if failed else [])


def _read(answer: dict[str, Any]) -> tuple[str, list[str]]:
    gist, cues = answer["gist"], answer.get("when") or []
    if not (isinstance(gist, str) and isinstance(cues, list) and all(isinstance(cue, str) for cue in cues)):
        raise TypeError
    if len(gist.split()) < 3 and gist.isascii():
        raise ValueError
    return clip(gist, _GIST_CHARACTERS), [clip(cue, 160) for cue in cues if cue.strip()][:_MOST_CUES]
