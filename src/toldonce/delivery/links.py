"""What an entry brings along: a symptom its cause and fix, a dead end its disproof, a reversal its reason."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from toldonce.calls.branches import holds_in
from toldonce.calls.hook_context import MOST_LINES, HookContext, Pick
from toldonce.delivery.situation import Situation
from toldonce.model import wording
from toldonce.model.entry import WRITTEN_KINDS, Entry
from toldonce.model.events import PREFIX
from toldonce.store.graph.reasoning import Reached, Reasoning
from toldonce.text.display import clip, for_model
from toldonce.text.terms import content_terms

_FINDINGS = ("observation", "gotcha", "hypothesis", "question")  # the kinds that others are concluded from
_MOST_WALKED = 16
_MOST_OF_ONE = 4
_RECALLED_CHARACTERS = 400
_LINKED = "linked to"
MOST_FOLLOWED = 3  # of the entries that fit and were seen
# The best of each part comes before the second of any: a cause, a fix, then a dead end.
_PARTS = (
    ("confirmed", "observation", "open"),
    ("decision", "gotcha", "rule", "done"),
    ("replaced", "disproven", "rejection"),
)


class Follower:
    """Made for one moment of a hook call."""

    def __init__(self, hook: HookContext, situation: Situation, *, wants_reasons: bool) -> None:
        self._hook, self._situation, self._wants_reasons = hook, situation, wants_reasons
        self._reasoning = Reasoning(hook.store, situation.projects)

    def picks(self, fitting: Sequence[Pick]) -> list[Pick]:
        """Return the unseen that there is room for, each before what it brings. One that was seen still brings it."""
        hook = self._hook
        room, kept_back = hook.room(self._situation.moment), hook.kept_back
        fitting = [pick for pick in fitting if self.applies(pick.entry)]
        own = [pick for pick in fitting if pick.entry.id not in kept_back][: max(room, 0)]
        taken = {pick.entry.id for pick in own}
        free_lines, spare = room - len(own), MOST_LINES - len(own)
        picks = []
        is_about_the_matter = not self._situation.is_action  # to touch a file is not to meet the symptom again
        for place, pick in enumerate(fitting):
            is_shown = pick in own
            picks += [pick._replace(entry=self._worded(pick.entry))] * is_shown
            if not (is_shown or (pick.entry.id in hook.seen and place < MOST_FOLLOWED and is_about_the_matter)):
                continue
            for entry, relation in self._brought_by(pick.entry):
                if entry.id in kept_back or entry.id in taken or spare <= 0 or not (is_shown or free_lines > 0):
                    continue
                taken.add(entry.id)
                worded = self._worded(entry)
                if relation and entry.status == "active":
                    worded = replace(worded, text=f"{relation}: {worded.text}")
                picks.append(Pick(worded, f"{_LINKED} {pick.entry.name}", is_extra=free_lines <= 0))
                is_shown, free_lines, spare = True, free_lines - 1, spare - 1
        return picks

    def recall_dead_end(self, fitting: Sequence[Pick]) -> None:
        """Point, once, to a dead end that the request heads for, if the context has it only in passing."""
        hook = self._hook
        hook.heads_for_dead_end = any(_is_dead_end(pick.entry) for pick in fitting)
        for entry in (pick.entry for pick in fitting if pick.entry.id in hook.seen and self.applies(pick.entry)):
            if _is_dead_end(entry) and entry.id not in hook.notes.recalled and self._came_in_passing(entry):
                hook.notes.recalled = [*hook.notes.recalled, entry.id]
                said = clip(
                    wording.line(self._worded(entry), _RECALLED_CHARACTERS).partition(") ")[2], _RECALLED_CHARACTERS
                )
                deed = "ruled out" if entry.verdict == "disproven" else "given up"
                line = f"{PREFIX} Something like this was {deed} before ({entry.name}): {said}"
                hook.reply.context += [] if hook.session.withheld else [for_model(line)]
                return

    def _came_in_passing(self, entry: Entry) -> bool:
        """Return whether it was never the answer to a prompt, or only beside another and is now asked for by name."""
        session, sessions = self._hook.session, self._hook.store.sessions
        own = [
            each for each in sessions.delivered(sessions=[session.key], entry=entry.id) if each.epoch == session.epoch
        ]
        answered = {each.at for each in own if each.moment == "prompt" and not each.why.startswith(_LINKED)}
        if answered and set(content_terms(entry.name)) <= set(content_terms(self._situation.text)):
            given = [each for each in sessions.delivered(sessions=[session.key]) if each.moment == "prompt"]
            return all(next((each.entry for each in given if each.at == at), None) != entry.id for at in answered)
        return bool(own) and not answered

    def spares_a_hunt(self, entry: Entry) -> bool:
        """Return whether it is a dead end, or a symptom whose cause is known."""
        results = self._reasoning.next_to(entry, "result") if entry.kind == "observation" else []
        return _is_dead_end(entry) or any(other.verdict == "confirmed" for other in results)

    def applies(self, entry: Entry) -> bool:
        """Return whether it may be said here. A reversed decision and a finished fix are of use though they ended."""
        hook, situation = self._hook, self._situation
        if entry.project not in situation.projects:  # the index may not yet know that it has moved
            return False
        if entry.id in hook.unwanted or entry.id in hook.lacking_in(hook.project):
            return False
        if entry.kind == "decision" and self._reasoning.reversal(entry):
            entry = replace(entry, status="active")
        return holds_in(entry, situation.folder or hook.call.session.folder)

    def _brought_by(self, entry: Entry) -> list[tuple[Entry, str]]:
        """Return each with the words that tie it in. They are the same few each time, whatever has been seen."""
        found: dict[str, tuple[Entry, str]] = {}
        for other, relation in self._linked_to(entry):
            as_said = replace(other, progress=None) if other.progress == "done" else other
            if other.id != entry.id and other.kind in WRITTEN_KINDS and self.applies(as_said):
                found.setdefault(other.id, (other, relation))
        return list(found.values())[:_MOST_OF_ONE]

    def _linked_to(self, entry: Entry) -> Iterator[tuple[Entry, str]]:
        reasoning, name = self._reasoning, entry.name
        if reversal := reasoning.reversal(entry):
            yield from [(reversal.successor, f"In place of {name}")] if reversal.successor else []
            return
        if entry.kind not in (*_FINDINGS, "decision", "rejection") and not self._wants_reasons:
            return
        yield from ((other, f"Speaks against {name}") for other in reasoning.next_to(entry, "disproof"))
        if entry.verdict == "disproven":
            yield from self._results([entry, *reasoning.next_to(entry, "ground")], lambda part: part == "confirmed")
        elif entry.kind in _FINDINGS:
            # Some write that a symptom grew from its cause.
            causes = [other for other in reasoning.next_to(entry, "ground") if other.verdict == "confirmed"]
            yield from ((cause, self._led_to(cause, entry)) for cause in causes)
            results = list(self._results([entry, *causes]))
            # A chain's summary says where its hunt has got to, as that it is fixed.
            yield from (*results[:2], *((whole, "") for whole in reasoning.next_to(entry, "chain")[:1]), *results[2:])
        if entry.kind == "rejection":
            yield from ((other, self._led_to(other, entry)) for other in reasoning.next_to(entry, "ground")[:1])
        if self._wants_reasons:
            yield from ((other, f"The reasoning behind {name}") for other in reasoning.next_to(entry, "chain"))
            earlier = [Reached(other, entry) for other in reasoning.next_to(entry, "predecessor")]
            grounds = _by_parts(earlier + reasoning.walk(entry, "ground", most=_MOST_WALKED))
            yield from ((other, f"Came before {through.name}") for other, through in grounds)

    def _results(self, starts: list[Entry], wanted: Callable[[str], bool] = bool) -> Iterator[tuple[Entry, str]]:
        walks = (self._reasoning.walk(start, "result", "successor", most=_MOST_WALKED) for start in starts[:3])
        reached = [each for each in chain(*walks) if wanted(_part_of(each.entry)) and not self._is_midway(each.entry)]
        for other, through in _by_parts(reached):
            if self._reasoning.share_a_chain(other, through):
                yield other, ""  # that one step follows another in a chain does not make it the other's result
            else:
                yield other, f"{'In place of' if through.status == 'replaced' else 'Came of'} {through.name}"

    def _is_midway(self, entry: Entry) -> bool:
        """Return whether it is a finished task of a chain that has more to do, and so not the fix."""
        chains = self._reasoning.next_to(entry, "chain") if entry.progress == "done" else []
        steps = (step for whole in chains for step in self._reasoning.steps_of(whole))
        return any(step.kind in ("goal", "task") and step.status == "active" and not step.is_closed for step in steps)

    def _led_to(self, ground: Entry, entry: Entry) -> str:
        return "" if self._reasoning.share_a_chain(ground, entry) else f"Led to {entry.name}"

    def _worded(self, entry: Entry) -> Entry:
        if reversal := self._reasoning.reversal(entry):
            return wording.as_reversed(entry, reversal.reason, reversal.successor.name if reversal.successor else None)
        return entry


def _by_parts(reached: list[Reached]) -> list[Reached]:
    """A hunt narrows, so its latest confirmed step is the cause, and only its latest finished task can be the fix."""

    def of_sort(sort: str) -> list[Reached]:
        found = [each for each in reached if _part_of(each.entry) == sort]
        latest_first = sorted(found, key=lambda each: each.entry.created)[::-1]
        return latest_first[:1] if sort == "done" else latest_first if sort == "confirmed" else found

    ranked = ([each for sort in part for each in of_sort(sort)] for part in _PARTS)
    return [each for row in zip_longest(*ranked) for each in row if each]


def _is_dead_end(entry: Entry) -> bool:
    return _part_of(entry) in _PARTS[-1]


def _part_of(entry: Entry) -> str:
    if entry.status != "active":
        return entry.status
    return entry.verdict or ("done" if entry.progress == "done" else entry.kind)
