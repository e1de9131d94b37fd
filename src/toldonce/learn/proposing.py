"""Storing verified drafts as proposals: a new entry, more words for a known one, or a change of mind."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from toldonce.errors import BadInput
from toldonce.history.quotes import add_quotes, quotes_of
from toldonce.history.turns import Turns
from toldonce.learn.answers import Taken
from toldonce.learn.arming import EntryDraft
from toldonce.learn.known import known_entries
from toldonce.learn.messages import comparable
from toldonce.lessons.lesson import Lesson
from toldonce.model.checks import VERBS
from toldonce.model.entry import CUE_FIELDS, REPOSITORY, Content, Entry, Version, checks_of, is_learned
from toldonce.model.project import Project
from toldonce.store.graph.reasoning import WRITTEN_DOWN
from toldonce.store.store import Store
from toldonce.store.validate import checked
from toldonce.text.display import slug
from toldonce.upkeep.review.learned import CURRENT, Learned
from toldonce.upkeep.review.proposals import Proposals

_MOST_CUES = 8  # of one sort, to which later jobs add


class Proposer:
    """Call it in a transaction. A draft that cannot be stored raises `BadInput` with the reason."""

    def __init__(self, store: Store, project: Project) -> None:
        self._store, self._project, self._proposals = store, project, Proposals(store)

    def propose(self, draft: EntryDraft) -> Taken:
        known = known_entries(self._store, self._project)
        same = self._same_as(draft, known)
        old = self._replaced_by(draft, known, same)
        if same and same is not old:
            return self.refine(same, draft, old)
        if "text" not in draft.fields:
            raise BadInput("It has no text, and names no known entry.")
        if draft.fields.get("kind") == "chain":
            raise BadInput("A chain is made of other entries, and cannot be learned.")
        if draft.fields.pop("scope", None) == "global":
            draft.notes.append("It stays in this project: only you can make it global.")
        turn = Turns(self._store.db).numbered([draft.quotes[0].turn]).get(draft.quotes[0].turn)
        if not turn:
            raise BadInput("The turn that it quotes is gone.")
        source = {**(turn.source or {}), "learned": True}
        draft.fields.setdefault("kind", "rule")
        content = Content(**draft.fields, status="candidate", source=source)
        entry = self._store.write.add(self._project.id, content, author="toldonce", vary_name=True)
        return self._put(entry, draft, Learned(), old, is_new=True)

    def text_of(self, name: str) -> str:
        """Return the text of the known entry with that name, or nothing."""
        named = (entry for entry in known_entries(self._store, self._project) if entry.name == slug(name))
        return next((entry.text for entry in named if entry.status in CURRENT), "")

    def refine(self, entry: Entry, draft: EntryDraft, old: Entry | None = None) -> Taken:
        """Add the draft's quotes to an entry, and propose its cues and checks. Only a learned one may be reworded."""
        if entry.origin == REPOSITORY:
            raise BadInput(f"The repository has this already, as [{entry.name}].")
        waiting = self._proposals.learned_for(entry)
        learned = (waiting and waiting.learned) or Learned()
        changes = learned.changes | self._changes(replace(entry, **learned.changes), draft)
        checked(replace(entry.content(), **changes), stored=entry.content())
        if entry.status == "candidate":
            entry, changes = self._store.write.revise(entry.id, changes, author="toldonce"), {}
        elif changes and self._proposals.was_turned_down(entry):
            draft.notes.append("It stays as it is: you rejected a change to it.")
            changes, draft.tried = {}, []
        return self._put(entry, draft, replace(learned, changes=changes), old or (waiting.other if waiting else None))

    def _put(self, entry: Entry, draft: EntryDraft, learned: Learned, old: Entry | None, is_new: bool = False) -> Taken:
        store, replaces = self._store, old.name if old else None
        add_quotes(store.db, entry.id, draft.quotes)
        if old and old.status == "candidate":
            # It never was in force, so there is nothing to decide about it. What it was to replace is passed on.
            earlier = self._proposals.learned_for(old)
            store.write.revise(old.id, {"status": "replaced"}, author="toldonce", note="you changed your mind")
            store.links.add(entry.id, "replaces", old.id, 1.0, author="toldonce")
            old = earlier.other if earlier else None
            learned = replace(learned, guesses=earlier.learned.guesses if earlier and earlier.learned else [])
        armed = {check.describe() for check in checks_of(replace(entry, **learned.changes))}
        by_check = {each.check: each for each in (*learned.tried, *draft.tried)}
        tried = [each for each in by_check.values() if each.check in armed or not each.is_armed]
        guesses = list(dict.fromkeys([*learned.guesses, *self._guessed_from(draft)]))
        number = None
        if entry.status == "candidate" or learned.changes or old:
            number = self._proposals.put_learned(entry, replace(learned, tried=tried, guesses=guesses), old)
        else:
            for guess in store.entries.many(guesses):
                if guess.status in CURRENT:
                    store.lifecycle.replace(guess, entry, reason=WRITTEN_DOWN + entry.name, author="toldonce")
        return Taken(
            name=entry.name,
            text=learned.changes.get("text", entry.text),
            is_new=is_new,
            status="waiting" if number else "active",
            proposal=number,
            replaces=replaces,
            quotes=quotes_of(store.db, entry.id, [self._project.id]),
            tried=tried,
            notes=draft.notes,
        )

    def _same_as(self, draft: EntryDraft, known: list[Entry]) -> Entry | None:
        """Return the current entry that the draft names or repeats. Refuse one that has ended before."""
        name, text = slug(draft.fields.get("name", "")), comparable(draft.fields.get("text", "")).lower()
        twins = [entry for entry in known if comparable(entry.text).lower() == text]
        named = [entry for entry in known if entry.name == name]
        if current := next((entry for entry in (*twins, *named) if entry.status in CURRENT), None):
            return current
        said = {(quote.turn, quote.text) for quote in draft.quotes}
        for entry in (entry for entry in known if entry.status not in CURRENT):
            is_from_its_words = said <= {(quote.turn, quote.text) for quote in quotes_of(self._store.db, entry.id)}
            if entry.status == "archived" and (is_from_its_words or entry in twins or entry in named):
                raise BadInput(f"You rejected this before, as [{entry.name}].")
            if is_from_its_words and (entry in twins or entry in named):
                raise BadInput(f"[{entry.name}] said this, and has since been replaced.")
        return None

    def _replaced_by(self, draft: EntryDraft, known: list[Entry], same: Entry | None) -> Entry | None:
        if not draft.replaces:
            return None
        name = slug(draft.replaces)
        named = sorted((entry for entry in known if entry.name == name), key=lambda entry: entry.scope == "global")
        if not (old := next((entry for entry in named if entry.status in CURRENT), None)):
            draft.notes += [] if named else [f"It replaces nothing: no entry here is named {name}."]
            return None
        if old.origin == REPOSITORY:
            draft.notes.append(f"It replaces nothing: [{name}] is the repository's, and changes only in its file.")
            return None
        if old is same and comparable(draft.fields.get("text", old.text)) == comparable(old.text):
            return None
        latest = max((quote.at for quote in quotes_of(self._store.db, old.id)), default="")
        if latest > max(quote.at for quote in draft.quotes):
            raise BadInput(f"It would replace [{old.name}], which you said later, on {latest[:10]}.")
        return old

    def _changes(self, entry: Entry, draft: EntryDraft) -> dict[str, Any]:
        """Return what the draft changes. It takes nothing away from what someone else has written."""
        given, history = draft.fields, self._store.entries.history(entry.id)
        edits = [(old.content, new.content) for old, new in pairwise(history) if not _is_a_models(new)]

        def is_ours(name: str) -> bool:
            return is_learned(entry) and all(getattr(old, name) == getattr(new, name) for old, new in edits)

        changes: dict[str, Any] = {
            name: given[name] for name in ("text", "why", "how") if name in given and is_ours(name)
        }
        for name in given.keys() & set(CUE_FIELDS):
            own = getattr(entry, name)
            changes[name] = list(dict.fromkeys([*own, *given[name]]))[: max(_MOST_CUES, len(own))]
        changes |= {"pinned": True} if given.get("pinned") else {}
        new = given.get("checks", [])
        if new and is_ours("checks"):
            changes["checks"] = [*(check for check in entry.checks if _verb(check) not in map(_verb, new)), *new]
        elif new:
            had = {check.verb for check in checks_of(entry)}
            changes["checks"] = [*entry.checks, *(check for check in new if _verb(check) not in had)]
            for verb in dict.fromkeys(_verb(check) for check in new if check not in changes["checks"]):
                draft.notes.append(f"Left off a check: the rule has its own `{verb}`, which only you can change.")
        if entry.enforce in ("ask", "block") and {"checks", "forbids"} & changes.keys():
            draft.notes.append(f"Its checks stay as they are: only you can add to those that {entry.enforce}.")
            changes = {name: value for name, value in changes.items() if name not in ("checks", "forbids")}
        return {name: value for name, value in changes.items() if value != getattr(entry, name)}

    def _guessed_from(self, draft: EntryDraft) -> list[str]:
        """Return the ids of the lessons and candidates that word rules made of the words which the draft quotes."""
        quotes = [comparable(quote.text) for quote in draft.quotes]
        return [
            entry
            for entry, said in self._guesses
            if said and any(quote in said or (said in quote and len(said.split()) > 3) for quote in quotes)
        ]

    @cached_property
    def _guesses(self) -> list[tuple[str, str]]:
        entries, found = self._store.entries, []
        for entry in entries.select([self._project.id], kinds=["lesson"], statuses=CURRENT):
            lesson = Lesson.read(entry)
            found += [(entry.id, comparable(quote.user)) for quote in (lesson.quotes if lesson else ())]
        for entry in entries.select([self._project.id], statuses=["candidate"]):
            if entry.kind != "lesson" and entry.author == "toldonce" and not is_learned(entry):
                found.append((entry.id, comparable(entry.text.strip('"'))))
        return found


def _is_a_models(version: Version) -> bool:
    """Return whether a model made that change, be it through a proposal."""
    return version.author == "toldonce" or (version.note or "").endswith(": refined")


def _verb(check: dict[str, Any]) -> str | None:
    return next((key for key in check if key in VERBS), None)
