"""A guess gives way to the saved entry about the same thing, so that it never outlives that entry."""

from collections.abc import Iterable
from typing import get_args

from toldonce.lessons.lesson import Lesson
from toldonce.lessons.wording.claims import UserClaim
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry, Status
from toldonce.runtime import Runtime
from toldonce.store.graph.reasoning import WRITTEN_DOWN
from toldonce.store.store import Store
from toldonce.text.similarity import COMMONPLACE, Phrase, disagree, overlap

_SAVED_KINDS = ("rule", "rejection", "gotcha", "decision", "observation", "hypothesis")
_WRITTEN_WITHIN_HOURS = 1
# The overlap of terms from which an entry is about the same thing. Less will do if it was saved just afterwards.
_SAME_SUBJECT, _SAME_SUBJECT_SOON_AFTER = 0.75, 0.3


def give_way_to_changes(store: Store, guesses: list[Entry], since: int) -> None:
    """Retire the guesses whose place is taken by an entry that changed after that sequence number."""
    heads = store.entries.changed_between(since, store.flags.sequence(), -1)
    projects = {GLOBAL, *(guess.project for guess in guesses)}
    changed = store.entries.many(head.id for head in heads if head.kind in _SAVED_KINDS and head.project in projects)
    saved = _with_wordings(store, changed)
    for guess in guesses:
        _give_way(store, guess, saved)


def give_way(runtime: Runtime, guesses: Iterable[Entry]) -> int:
    """Retire the guesses whose place is taken by any entry. Returns how many."""
    store, retired = runtime.store, 0
    for guess in guesses:
        said = " ".join(text for _, text in _sayings(guess)[-2:])
        projects = [guess.project, GLOBAL]
        if said and store.entries.select(projects, kinds=_SAVED_KINDS, statuses=None, limit=1):
            hits = runtime.index.search(said, projects, k=8, kinds=_SAVED_KINDS, statuses=get_args(Status), embed=False)
            retired += _give_way(store, guess, _with_wordings(store, store.entries.many(hit.id for hit in hits)))
    return retired


def _with_wordings(store: Store, entries: list[Entry]) -> list[tuple[Entry, list[UserClaim]]]:
    """Return the saved ones, each with every text that it has had."""
    found = []
    for entry in entries:
        if entry.status != "candidate" and entry.accepted:
            earlier = store.entries.history(entry.id) if entry.version > 1 else []
            texts = {entry.text, *(version.content.text for version in earlier)}
            found.append((entry, [UserClaim(text.strip('"')) for text in texts]))
    return found


def _give_way(store: Store, guess: Entry, saved: list[tuple[Entry, list[UserClaim]]]) -> bool:
    sayings = [(at, UserClaim.of(Phrase(text))) for at, text in _sayings(guess)]
    heirs = [
        entry
        for entry, wordings in saved
        if entry.project in (guess.project, GLOBAL)
        and any(_takes_place(entry, written, at, said) for written in wordings for at, said in sayings)
        and (entry.updated > sayings[-1][0] or _agrees(entry, sayings[0][0], sayings[-1][1]))
    ]
    if not heirs or guess.pinned:
        return False
    heir = max(heirs, key=lambda entry: (entry.status == "active", entry.created))
    note = WRITTEN_DOWN + heir.name
    if guess.kind != "lesson":
        store.write.drop(guess.id)
    elif heir.status == "active":
        store.lifecycle.replace(guess, heir, reason=note, author="toldonce")
    else:
        store.write.revise(guess.id, {"status": "archived"}, author="toldonce", note=note)
    return True


def _takes_place(entry: Entry, written: UserClaim, at: str, said: UserClaim) -> bool:
    if not said.terms & written.terms - COMMONPLACE:
        return False
    is_soon_after = at <= entry.created <= times.shifted(at, hours=_WRITTEN_WITHIN_HOURS)
    if said.is_rule and entry.kind in ("observation", "hypothesis") and not (is_soon_after or written.is_rule):
        return False
    if said.sameness(written) or written.reverses(said):
        return True
    least = _SAME_SUBJECT_SOON_AFTER if is_soon_after else _SAME_SUBJECT
    shares_much = len(said.terms & written.terms) > 1 or bool(said.phrase.rejected & written.terms - COMMONPLACE)
    return shares_much and overlap(said.terms, written.terms) >= least


def _agrees(entry: Entry, first_said: str, said: UserClaim) -> bool:
    """Return whether an entry that is older than the user's last word stood for it. If not, the user overruled it."""
    written = UserClaim(entry.text)
    # A rejection may name what is unwanted without any "not".
    is_bare = entry.kind == "rejection" and not written.phrase.rejected
    differs = not is_bare and (disagree(said.phrase, written.phrase) or said.reverses(written))
    return not differs and (entry.status == "active" or entry.updated > first_said)


def _sayings(guess: Entry) -> list[tuple[str, str]]:
    """Return when and in what words the user said it, oldest first."""
    if guess.kind != "lesson":
        return [(guess.created, guess.text.strip('"'))]
    lesson = Lesson.read(guess)
    return [(quote.at, quote.user) for quote in lesson.quotes] if lesson else []
