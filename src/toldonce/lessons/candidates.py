"""Plain statements of the user's that nobody recorded, kept as quoted candidates. Only a person is asked about them.

Each statement also feeds a lesson, which knows its other wordings and whether it was saved or taken back.
"""

from collections.abc import Sequence
from typing import get_args

from toldonce.lessons import incidents
from toldonce.lessons.lesson import Lesson
from toldonce.lessons.remarks import Remark
from toldonce.lessons.wording.claims import UserClaim
from toldonce.lessons.wording.retractions import split_retractions
from toldonce.lessons.wording.statements import statements
from toldonce.model.conversation import Conversation, Step, Turn
from toldonce.model.entry import WRITTEN_KINDS, Content, Entry, Status
from toldonce.model.project import Project, visible_from
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.complaints import is_complaint
from toldonce.text.similarity import are_opposites, phrase_of
from toldonce.text.terms import content_terms

_MOST_IN_A_TURN = 3
_COVERED = 0.7  # of a statement's terms, for an entry to count as its record


def write_candidates(runtime: Runtime, project: Project, conversation: Conversation, steps: Sequence[Step]) -> int:
    """Write a candidate for each statement of the user's that no entry records. Returns how many are new."""
    store, written = runtime.store, 0
    for turn in (step for step in steps if isinstance(step, Turn) and step.role == "human"):
        stated = list(statements(turn.text))[:_MOST_IN_A_TURN]
        if not stated or is_complaint(turn.text) or _is_settled(store, project.id, conversation.id, turn):
            continue
        _, standing = split_retractions(turn.text)
        for kind, quote in stated:
            if not set(content_terms(quote)) <= set(content_terms(standing)) or _is_recorded(runtime, project, quote):
                continue
            twins = _other_wordings(runtime, project.id, quote)
            if any(twin.status != "candidate" or twin.created > turn.at for twin in twins):
                continue
            source = {"conversation": conversation.id, "turn": turn.index}
            content = Content(kind=kind, text=f'"{quote}"', status="candidate", source=source, happened=turn.at[:10])
            with store.transaction():
                for twin in twins:  # the latest wording stands for all
                    store.write.drop(twin.id)
                store.write.add(project.id, content, author="toldonce", created=turn.at)
            written += not twins
    return written


def _is_settled(store: Store, project: str, conversation: str, turn: Turn) -> bool:
    """Return whether the turn was disowned, or its lesson was taken back."""
    met = incidents.find(store, project, conversation, Remark.typed(turn.text).fingerprint)
    entry = store.entries.find(met.lesson) if met and met.lesson else None
    lesson = Lesson.read(entry) if entry else None
    return (met is not None and met.entry is None) or bool(lesson and lesson.ended)


def _other_wordings(runtime: Runtime, project: str, quote: str) -> list[Entry]:
    """Return the entries that began as a candidate which says the same, whatever has become of them since."""
    store, embedder, claim = runtime.store, runtime.index.embedder, UserClaim(quote)
    claim.phrase.vector = phrase_of(quote, embedder).vector
    twins = []
    for entry in store.entries.first_candidates(project):
        texts = {version.content.text.strip('"') for version in store.entries.history(entry.id)}
        near = (text for text in texts if claim.terms & UserClaim(text).terms)
        if any(claim.sameness(UserClaim(text, phrase_of(text, embedder).vector)) for text in near):
            twins.append(entry)
    return twins


def _is_recorded(runtime: Runtime, project: Project, quote: str) -> bool:
    """Return whether an entry in any status says the same: what someone threw out must not come back."""
    statuses = get_args(Status)
    near = runtime.index.search(quote, visible_from(project), k=5, kinds=WRITTEN_KINDS, statuses=statuses, embed=False)
    return any(_covers(entry, quote) for entry in runtime.store.entries.many(hit.id for hit in near))


def _covers(entry: Entry, quote: str) -> bool:
    """Return whether the entry says the same, or has most words of the quote and all its numbers."""
    said, written = UserClaim(quote), UserClaim(entry.text)
    is_another_guess = entry.status == "candidate" and not (entry.source or {}).get("learned")
    if not is_another_guess and said.sameness(written):
        return True
    stated = set(content_terms(quote))
    recorded = " ".join([entry.name, entry.text, *entry.notes.values(), *entry.cues("command")])
    missing = stated - set(content_terms(recorded))
    if len(missing) > len(stated) * (1 - _COVERED) or any(map(str.isdigit, missing)):
        return False
    # A rejection may name what is unwanted without any "not".
    return (entry.kind == "rejection" and not written.phrase.rejected) or not are_opposites(said.phrase, written.phrase)
