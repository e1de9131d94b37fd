"""A miss: an entry covered a correction, and was not delivered. The situation then becomes one of its cues."""

from toldonce.learn.lessons import KEY
from toldonce.learn.likeness import Phrase, disagree, likeness, phrase_of
from toldonce.learn.remarks import Remark
from toldonce.model import limits
from toldonce.model.entry import GLOBAL, Entry
from toldonce.model.text import clip
from toldonce.runtime import Runtime

MOST_LEARNED_CUES = 8
NOTE = "learned a cue from a miss"
_KINDS = ("rule", "rejection", "gotcha", "decision")
_COVERS = 0.42


def covering_entries(runtime: Runtime, project: str, said: Phrase) -> list[Entry]:
    """The written entries that say what a correction says, best first."""
    hits = runtime.index.search(said.text, [project, GLOBAL], k=4, kinds=_KINDS) if said.terms else []
    scored = []
    for entry in runtime.store.entries.many(hit.id for hit in hits):
        written = phrase_of(entry.text[:600], runtime.index.embedder)
        # A rejection names what is unwanted without any "not".
        if (score := likeness(said, written)) >= _COVERS and (entry.kind == "rejection" or not disagree(said, written)):
            scored.append((score, entry))
    return [entry for _, entry in sorted(scored, key=lambda each: -each[0])]


def learn_cue(runtime: Runtime, project: str, conversation: str, remark: Remark) -> bool:
    """Whether the remark showed a miss."""
    if not remark.request:
        return False
    covering = covering_entries(runtime, project, phrase_of(remark.text, runtime.index.embedder))
    entry = next((each for each in covering if each.created < remark.at), None)
    if entry is None or entry.pinned or not entry.accepted or _was_delivered(runtime, entry, conversation, remark.at):
        return False
    cue = clip(remark.request, 160)
    with runtime.store.transaction():
        entry = runtime.store.entries.get(entry.id)
        learned = entry.details.get(KEY, {}).get("cues", [])
        # A learned cue that someone has since removed is not added again.
        if cue in entry.when or cue in learned or len(entry.when) >= limits.LIST_ITEMS:
            return False
        dropped, kept = learned[: 1 - MOST_LEARNED_CUES], learned[1 - MOST_LEARNED_CUES :]
        changes = {
            "when": [*(each for each in entry.when if each not in dropped), cue],
            "details": entry.details | {KEY: {"cues": [*kept, cue]}},
        }
        runtime.store.write.revise(entry.id, changes, author="toldonce", note=NOTE)
    return True


def _was_delivered(runtime: Runtime, entry: Entry, conversation: str, before: str) -> bool:
    """What the correction itself brought up came too late. A transcript dates the prompt just before its hook."""
    earlier = "entry = ? AND at < ? AND substr(session, instr(session, ':') + 1) = ? LIMIT 1"
    return bool(runtime.store.sessions.deliveries(earlier, entry.id, before, conversation))
