"""The user's history, replayed twice: with lessons, and with the k most similar earlier messages on every turn."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from toldonce.history.turns import Turns
from toldonce.lessons import incidents
from toldonce.lessons.cache import SIMILAR_SITUATION, texts_of
from toldonce.lessons.delivery import MOST_AT_A_MOMENT
from toldonce.lessons.learning import remarks_in
from toldonce.lessons.lesson import Lesson, Quote
from toldonce.lessons.remarks import Remark
from toldonce.runtime import Runtime
from toldonce.text.display import counted
from toldonce.text.similarity import Phrase, phrase_of, similarity

MOST_PROMPTS = 3000  # of each project, the latest


@dataclass
class ReplayArm:
    caught: int = 0  # repeated corrections of which an earlier instance was injected before them, in their session
    characters: int = 0
    turns: int = 0  # on which it injected anything


@dataclass
class Compared:
    k: int
    prompts: int = 0
    repeated_corrections: int = 0
    toldonce: ReplayArm = field(default_factory=ReplayArm)
    similar_messages: ReplayArm = field(default_factory=ReplayArm)

    def render(self) -> str:
        if not self.prompts:
            return "There is no history to replay. `toldonce ingest` reads past sessions."
        lines = [
            f"Replayed {counted(self.prompts, 'prompt')}, of which {self.repeated_corrections:,} repeat a correction "
            "from an earlier session.",
            "",
            f"{'':28}{'repeats caught':>16}{'turns spoken on':>17}{'characters':>12}",
        ]
        for name, arm in (("toldonce", self.toldonce), (f"{self.k} most similar messages", self.similar_messages)):
            lines.append(f"{name:28}{arm.caught:>16,}{arm.turns:>17,}{arm.characters:>12,}")
        lines += [
            "",
            "Only lessons at the prompt are replayed, and what counts as a repeat is toldonce's own judgement.",
        ]
        if self.repeated_corrections < 10:
            lines.append("That is too few repeats to tell which catches more.")
        return "\n".join(lines)


class _Prompt(NamedTuple):
    conversation: str
    remark: Remark
    lesson: str | None  # the id of the one that it taught


class _ReplayedLesson(NamedTuple):
    """A lesson as it would have been at this point of the history."""

    lesson: Lesson
    phrases: list[Phrase]


def replay(runtime: Runtime, projects: Sequence[str], k: int, progress: Callable[[str, int, int], None]) -> Compared:
    """Replay each project's prompts in order, and count what each arm would have injected and caught."""
    compared = Compared(k)
    for project in projects:
        run, prompts = _Replay(runtime, compared), _history(runtime, project)
        for done, prompt in enumerate(prompts):
            progress("Replaying", done, len(prompts))
            run.step(prompt)
    return compared


def _history(runtime: Runtime, project: str) -> list[_Prompt]:
    """Return a project's latest prompts, oldest first."""
    turns, prompts = Turns(runtime.store.db), []
    lessons = {
        (incident.conversation, incident.fingerprint): incident.lesson
        for incident in incidents.in_projects(runtime.store, [project])
    }
    for conversation in turns.conversations([project]):
        for remark in remarks_in(turns.steps(conversation.id, project)):
            prompts.append(_Prompt(conversation.id, remark, lessons.get((conversation.id, remark.fingerprint))))
        if len(prompts) >= MOST_PROMPTS:
            break
    return sorted(prompts, key=lambda prompt: prompt.remark.at)[-MOST_PROMPTS:]


class _Replay:
    """One project's replay. At each prompt, both arms know only what came before it, in other sessions."""

    def __init__(self, runtime: Runtime, compared: Compared) -> None:
        self._embedder = runtime.index.embedder
        self._compared = compared
        self._earlier: list[tuple[_Prompt, Phrase]] = []
        self._lessons: dict[str, _ReplayedLesson] = {}
        self._taught_in: defaultdict[str, set[str]] = defaultdict(set)  # conversations, by lesson
        # By conversation, the lessons that each arm has brought into it.
        self._delivered: defaultdict[str, set[str]] = defaultdict(set)
        self._retrieved: defaultdict[str, set[str | None]] = defaultdict(set)

    def step(self, prompt: _Prompt) -> None:
        compared, conversation = self._compared, prompt.conversation
        phrase = phrase_of(prompt.remark.text, self._embedder)
        compared.prompts += 1
        if prompt.lesson and self._taught_in[prompt.lesson] - {conversation}:
            compared.repeated_corrections += 1
            compared.toldonce.caught += prompt.lesson in self._delivered[conversation]
            compared.similar_messages.caught += prompt.lesson in self._retrieved[conversation]

        lesson_ids = self._lessons_to_deliver(phrase, conversation)
        self._delivered[conversation].update(lesson_ids)
        _count_injected(compared.toldonce, [self._lessons[lesson_id].lesson.text for lesson_id in lesson_ids])

        similar = self._most_similar(phrase, conversation)
        self._retrieved[conversation].update(earlier.lesson for earlier in similar)
        _count_injected(compared.similar_messages, [earlier.remark.text for earlier in similar])

        self._earlier.append((prompt, phrase))
        if prompt.lesson:
            self._learn(prompt.lesson, prompt)

    def _lessons_to_deliver(self, phrase: Phrase, conversation: str) -> list[str]:
        told = self._delivered[conversation]
        margins = [
            (max(similarity(phrase, own) for own in phrases) - SIMILAR_SITUATION, lesson_id)
            for lesson_id, (lesson, phrases) in self._lessons.items()
            if lesson.recurs and lesson_id not in told and conversation not in self._taught_in[lesson_id]
        ]
        return [lesson_id for margin, lesson_id in heapq.nlargest(MOST_AT_A_MOMENT, margins) if margin >= 0]

    def _most_similar(self, phrase: Phrase, conversation: str) -> list[_Prompt]:
        others = ((prompt, earlier) for prompt, earlier in self._earlier if prompt.conversation != conversation)
        nearest = heapq.nlargest(self._compared.k, others, key=lambda other: similarity(phrase, other[1]))
        return [prompt for prompt, _ in nearest]

    def _learn(self, lesson_id: str, prompt: _Prompt) -> None:
        self._taught_in[lesson_id].add(prompt.conversation)
        before = self._lessons[lesson_id].lesson if lesson_id in self._lessons else Lesson()
        quotes = before.with_quote(Quote.of(prompt.remark)).quotes
        lesson = Lesson(quotes=quotes, sessions=len(self._taught_in[lesson_id]), last=prompt.remark.at)
        phrases = [phrase_of(text, self._embedder) for _, text in texts_of(lesson)]
        self._lessons[lesson_id] = _ReplayedLesson(lesson, phrases)


def _count_injected(arm: ReplayArm, texts: list[str]) -> None:
    arm.turns += bool(texts)
    arm.characters += sum(map(len, texts))
