"""How an entry came to be: what it grew from, what was ruled out, what it replaced and what replaced it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from toldonce.calls.caller import Caller
from toldonce.errors import NotFound
from toldonce.lazy import LazyPackage
from toldonce.model import times, wording
from toldonce.model.chain import reversed_ending
from toldonce.model.entry import Entry, Kind, Status, Verdict
from toldonce.store.graph.reasoning import Reasoning, Role
from toldonce.text.display import clip

if TYPE_CHECKING:
    import toldonce.entries.recall  # `read` comes here too, and searches nothing
else:
    toldonce = LazyPackage("toldonce")

_MOST_STEPS = 30  # of each part
_TEXT_CHARACTERS = 600
_SAVED_TOGETHER_HOURS = 1  # findings of one sitting are saved in any order
_TITLES = {
    "grew_from": "It grew from",
    "ruled_out": "Ruled out on the way",
    "replaces": "It replaced",
    "replaced_by": "It was replaced by",
    "disproved_by": "Against it",
    "led_to": "It led to",
}


@dataclass(frozen=True)
class StoryStep:
    id: str
    name: str
    kind: Kind
    status: Status
    verdict: Verdict | None
    label: str
    text: str
    because: str | None  # why it was decided, ruled out or reversed, as a sentence

    def line(self, characters: int = _TEXT_CHARACTERS) -> str:
        return (
            f"- {self.label} {wording.followed_by(clip(self.text, characters), clip(self.because or '', characters))}"
        )


@dataclass(frozen=True)
class Story:
    entry: StoryStep
    grew_from: list[StoryStep]  # from the first finding on
    ruled_out: list[StoryStep]
    replaces: list[StoryStep]
    replaced_by: list[StoryStep]
    disproved_by: list[StoryStep]
    led_to: list[StoryStep]

    def parts(self) -> Iterator[tuple[str, list[StoryStep]]]:
        return ((title, steps) for part, title in _TITLES.items() if (steps := getattr(self, part)))

    def render(self) -> str:
        lines = [self.entry.line(4 * _TEXT_CHARACTERS)[2:]]
        for title, steps in self.parts():
            lines += [f"{title}:", *(step.line() for step in steps)]
        return "\n".join(lines if lines[1:] else [*lines, "No other entry is linked to it as a reason or a result."])


def why(caller: Caller, name: Annotated[str, "an entry's name, or words to find it by"]) -> Story:
    """How an entry came to be: what it grew from, what was ruled out, and what replaced it."""
    try:
        entry = caller.entry_to_read(name)
    except NotFound:
        is_meant_as_a_name = len(name.split()) == 1 and any(mark in name for mark in "-/[")
        if is_meant_as_a_name or not (found := toldonce.entries.recall.best_written(caller, name)):
            raise
        entry = found
    return story_of(caller, entry)


def story_of(caller: Caller, entry: Entry) -> Story:
    reasoning = Reasoning(caller.store, caller.readable)
    told = {entry.id}

    def steps(entries: Iterable[Entry]) -> list[StoryStep]:
        new = list({other.id: other for other in entries if other.id not in told}.values())[:_MOST_STEPS]
        told.update(other.id for other in new)
        return [_step(reasoning, other) for other in new]

    def walk(role: Role) -> list[Entry]:
        return [each.entry for each in reasoning.walk(entry, role, most=_MOST_STEPS)]

    grounds = sorted(walk("ground"), key=lambda ground: ground.created)
    beside = [other for each in (*grounds, entry) for other in reasoning.next_to(each, "result", "disproved")]
    results = walk("result")
    if entry.verdict not in (None, "confirmed"):  # the later steps of its chain only came after it
        grown = {link.source for link in caller.store.links.select(target=entry.id, type="grew_from")}
        results = [other for other in results if other.id in grown]
    links = (link for each in (entry, *grounds) for link in caller.store.links.select(source=each.id, type="grew_from"))
    named = {link.target for link in links}
    dead_ends = [other for other in (*grounds, *beside) if _was_ruled_out_before(caller, other, entry)]
    return Story(
        entry=_step(reasoning, entry),
        replaces=steps(walk("predecessor")),
        replaced_by=steps(walk("successor")),
        disproved_by=steps(reasoning.next_to(entry, "disproof")),
        ruled_out=steps(dead_ends),
        grew_from=steps(other for other in grounds if other.id in named or not _is_side_track(other, entry)),
        led_to=steps(results),
    )


def _was_ruled_out_before(caller: Caller, other: Entry, entry: Entry) -> bool:
    """The way to a cause ends when it is confirmed, and that to another suspect or a decision when it is saved."""
    if not _is_dead_end(other) or entry.kind not in ("hypothesis", "decision", "rejection"):
        return _is_dead_end(other)
    end = entry.updated if entry.verdict == "confirmed" else entry.created
    then = caller.store.entries.as_of(other, times.shifted(end, hours=_SAVED_TOGETHER_HOURS))
    return then is not None and _is_dead_end(then)


def _is_side_track(earlier: Entry, entry: Entry) -> bool:
    """Its place in a chain does not make a dead end a ground, nor one suspect that of another."""
    return _is_dead_end(earlier) or bool(entry.verdict and earlier.verdict in ("open", "inconclusive"))


def _is_dead_end(entry: Entry) -> bool:
    return entry.verdict == "disproven" or entry.kind == "rejection"


def _step(reasoning: Reasoning, entry: Entry) -> StoryStep:
    said = [f"{'Its reason had been' if entry.status == 'replaced' else 'Why'}: {entry.why}"] if entry.why else []
    if evidence := wording.evidence_line(entry):
        said.append(f"Evidence: {evidence}")
    for disproof in reasoning.next_to(entry, "disproof")[:3]:
        if clip(disproof.text, 60).rstrip("…") not in evidence:
            said.append(f"Against it, [{disproof.name}]: {disproof.text}")
    if (reversal := reasoning.reversal(entry)) and reversal.reason:
        said.insert(0, f"{'Reversed' if entry.kind == 'decision' else 'Replaced'} {wording.because(reversal.reason)}")
    if entry.status == "active" and (ending := reversed_ending(reasoning.steps_of(entry))):
        said.append(f"It ends in [{ending.name}], which was reversed")
    because = " ".join(map(wording.as_sentence, said)) or None
    return StoryStep(
        entry.id, entry.name, entry.kind, entry.status, entry.verdict, wording.label(entry), entry.text, because
    )
