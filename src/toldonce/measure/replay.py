"""The user's history, replayed twice: with lessons, and with the k most similar earlier messages on every turn."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from toldonce.history.turns import Turns
from toldonce.lessons.cache import bar_of, closest, texts_of
from toldonce.lessons.delivery import MOST_AT_A_MOMENT
from toldonce.lessons.lesson import Lesson, Quote
from toldonce.lessons.remarks import Remark, remarks_in
from toldonce.runtime import Runtime
from toldonce.text.display import counted
from toldonce.text.similarity import Phrase, phrase_of, similarity

MOST_PROMPTS = 3000  # of each project, the latest


@dataclass
class ReplayArm:
    caught: int = 0  # repeated corrections whose earlier telling was injected before them, in their session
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


def replay(runtime: Runtime, projects: Sequence[str], k: int, progress: Callable[[str, int, int], None]) -> Compared:
    compared = Compared(k)
    for project in projects:
        _Replay(runtime, compared).run(_history(runtime, project), progress)
    return compared


def _history(runtime: Runtime, project: str) -> list[_Prompt]:
    turns, prompts = Turns(runtime.store.db), []
    rows = runtime.store.db.rows("SELECT conversation, fingerprint, lesson FROM surprises WHERE project = ?", project)
    taught = {(conversation, fingerprint): lesson for conversation, fingerprint, lesson in rows}
    for conversation in turns.conversations([project]):
        for remark in remarks_in(turns.steps(conversation.id, project)):
            prompts.append(_Prompt(conversation.id, remark, taught.get((conversation.id, remark.fingerprint))))
        if len(prompts) >= MOST_PROMPTS:
            break
    return sorted(prompts, key=lambda each: each.remark.at)[-MOST_PROMPTS:]


class _Replay:
    """At each prompt, both arms know only what came before it, in other sessions."""

    def __init__(self, runtime: Runtime, compared: Compared) -> None:
        self._embedder = runtime.index.embedder
        self._compared = compared
        self._lessons: dict[str, tuple[Lesson, float, list[Phrase]]] = {}
        self._taught_in: defaultdict[str, set[str]] = defaultdict(set)
        self._earlier: list[tuple[_Prompt, Phrase]] = []

    def run(self, prompts: list[_Prompt], progress: Callable[[str, int, int], None]) -> None:
        compared = self._compared
        told: defaultdict[str, set[str]] = defaultdict(set)
        retrieved: defaultdict[str, set[str | None]] = defaultdict(set)
        for done, prompt in enumerate(prompts):
            progress("Replaying", done, len(prompts))
            here, phrase = prompt.conversation, phrase_of(prompt.remark.text, self._embedder)
            compared.prompts += 1
            if prompt.lesson and self._taught_in[prompt.lesson] - {here}:
                compared.repeated_corrections += 1
                compared.toldonce.caught += prompt.lesson in told[here]
                compared.similar_messages.caught += prompt.lesson in retrieved[here]
            lessons = self._speaking(phrase, here, told[here])
            told[here].update(lessons)
            _count(compared.toldonce, [self._lessons[each][0].fields()["text"] for each in lessons])
            similar = self._most_similar(phrase, here)
            retrieved[here].update(each.lesson for each in similar)
            _count(compared.similar_messages, [each.remark.text for each in similar])
            self._learn(prompt, phrase)

    def _speaking(self, prompt: Phrase, conversation: str, told: set[str]) -> list[str]:
        fits = [
            (closest(prompt, lesson, phrases) - bar, name)
            for name, (lesson, bar, phrases) in self._lessons.items()
            if name not in told and conversation not in self._taught_in[name]
        ]
        return [lesson for fit, lesson in heapq.nlargest(MOST_AT_A_MOMENT, fits) if fit >= 0]

    def _most_similar(self, prompt: Phrase, conversation: str) -> list[_Prompt]:
        others = (each for each in self._earlier if each[0].conversation != conversation)
        return [
            each[0] for each in heapq.nlargest(self._compared.k, others, key=lambda each: similarity(prompt, each[1]))
        ]

    def _learn(self, prompt: _Prompt, phrase: Phrase) -> None:
        self._earlier.append((prompt, phrase))
        if prompt.lesson:
            self._taught_in[prompt.lesson].add(prompt.conversation)
            before = self._lessons[prompt.lesson][0] if prompt.lesson in self._lessons else Lesson()
            quotes = before.quoting(Quote.of(prompt.remark)).quotes
            lesson = Lesson(quotes=quotes, sessions=len(self._taught_in[prompt.lesson]), last=prompt.remark.at)
            phrases = [phrase_of(text, self._embedder) for role, text in texts_of(lesson) if role != "hand_back"]
            self._lessons[prompt.lesson] = (lesson, bar_of(lesson), phrases)


def _count(arm: ReplayArm, texts: list[str]) -> None:
    arm.turns += bool(texts)
    arm.characters += sum(map(len, texts))
