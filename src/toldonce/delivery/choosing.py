"""Which entries a moment gets: those that ranking puts over the bar, reversed decisions, and what their links bring."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from toldonce.calls.hook_context import HookContext, Pick, Ranked
from toldonce.delivery import ranking
from toldonce.delivery.links import MOST_FOLLOWED, Follower
from toldonce.delivery.prompts import COMMON_TERMS
from toldonce.delivery.situation import Situation
from toldonce.delivery.standing import note_fits
from toldonce.model.entry import Entry
from toldonce.model.session import Trail
from toldonce.text.questions import questions_of_reason
from toldonce.text.terms import content_terms, is_unspaced

_MOST_ENTRIES_READ = 15
_MOST_REVERSALS = 2
_DECIDED = ("decision", "rejection", "chain")
_TELLING_LETTERS = 5


def choose(hook: HookContext, situation: Situation) -> list[Pick]:
    """Return the best entries that apply and are unseen, as many as the moment has room for."""
    kept_back = hook.kept_back
    ranked = ranking.rank(hook.runtime, situation, kept_back, explain=hook.explanations is not None)
    if hook.explanations is not None:
        hook.explanations += [(situation.moment, entry) for entry in ranked]
    over = [entry for entry in ranked if entry.above_threshold]
    if recurring := [entry.id for entry in over if entry.recurs]:
        hook.writes.append(partial(note_fits, hook.store, hook.session.key, recurring))
    # The best are read even if they were seen, since what they are linked to may not have been.
    wanted = [entry for place, entry in enumerate(over) if place < MOST_FOLLOWED or entry.id not in kept_back]
    question = " ".join(questions_of_reason(situation.text)) if situation.moment == "prompt" else ""
    follower = Follower(hook, situation, wants_reasons=bool(question))
    near = [] if over else _read(hook, [entry for entry in ranked[:1] if entry.is_near])
    found = _read(hook, wanted) + [pick for pick in near if follower.spares_a_hunt(pick.entry)]
    fitting = {pick.entry.id: pick for pick in (*_past_decisions(hook, situation, question), *found)}
    if situation.moment == "prompt" and not question:
        follower.recall_dead_end(list(fitting.values())[:MOST_FOLLOWED])
    return follower.picks(list(fitting.values()))


def _past_decisions(hook: HookContext, situation: Situation, question: str) -> list[Pick]:
    """Return the reversed decisions that fit, and the decision that a question asks about.

    They are ranked apart, so that a reversed decision takes no weight from the entries in force.
    """
    if not (question or hook.store.entries.count(situation.projects, kinds=["decision"], statuses=["replaced"])):
        return []
    decided = replace(situation, kinds=_DECIDED, statuses=("active", "replaced"), trail=Trail())
    ranked = ranking.rank(hook.runtime, decided, hook.kept_back, explain=bool(question))
    found, over = _read(hook, ranked), {entry.id for entry in ranked if entry.above_threshold}
    reversals = [pick for pick in found if pick.entry.id in over and pick.entry.status == "replaced"]
    answers = [
        Pick(pick.entry, "asked for its reason") for pick in found if question and _is_about(question, pick.entry)
    ]
    return reversals[:_MOST_REVERSALS] + answers[:1]


def _is_about(question: str, entry: Entry) -> bool:
    """Return whether they share a telling word. Names carry over between languages, where meaning may not."""
    named = set(content_terms(entry.name))
    shared = set(content_terms(question)).intersection([*named, *content_terms(" ".join([entry.text, *entry.when]))])
    return any(term in named or len(term) >= _TELLING_LETTERS or is_unspaced(term) for term in shared - COMMON_TERMS)


def _read(hook: HookContext, ranked: Sequence[Ranked]) -> list[Pick]:
    why = {entry.id: entry.why for entry in ranked[:_MOST_ENTRIES_READ]}
    return [Pick(entry, why[entry.id]) for entry in hook.store.entries.many(why)] if why else []
