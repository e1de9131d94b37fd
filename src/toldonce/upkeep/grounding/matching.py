"""Finding, among all that a branch's commits took away, what an entry names. Its cost follows the entry's length."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toldonce.upkeep.grounding import stated_values
from toldonce.upkeep.grounding.history import BranchHistory, Event, Since
from toldonce.upkeep.grounding.mentions import Mentions, is_end_of
from toldonce.upkeep.grounding.outline import runner_of
from toldonce.upkeep.grounding.repository import folders_of
from toldonce.upkeep.grounding.stated_values import Subject
from toldonce.upkeep.values import is_unmistakable


class Suspicion(NamedTuple):
    """An entry names what a later commit took away. It may be back, or elsewhere."""

    event: Event
    named: str  # the path of the file or folder, the name, or the value's token
    mention: str = ""  # how the entry writes that path
    subject: Subject | None = None  # of a value


class Losses:
    def __init__(self, history: BranchHistory, events: Sequence[Event]) -> None:
        self._history = history
        self._files: dict[str, dict[str, list[Event]]] = defaultdict(lambda: defaultdict(list))  # by last name, path
        self._names: dict[str, list[Event]] = defaultdict(list)
        self._values: dict[str, list[Event]] = defaultdict(list)
        self._subjects: dict[str, dict[str, list[Suspicion]]] = {}  # by token, then by word
        for event in events:
            change = event.change
            if change.sort in ("file", "rename"):
                for path in (change.path, *folders_of(change.path)):
                    self._files[path.rpartition("/")[2]][path].append(event)
            elif change.sort == "value":
                for token in stated_values.lost_tokens(change):
                    self._values[token].append(event)
            else:
                self._names[change.name].append(event)

    def departures(self, mention: str, since: Since) -> Iterator[tuple[str, list[Event]]]:
        """Each file or folder that a mention may mean, with the deletions and renames of it or in it."""
        for path, events in self._files.get(mention.rstrip("/").rpartition("/")[2], {}).items():
            if is_end_of(mention, path) and (later := [each for each in events if self._history.follows(each, since)]):
                yield path, later

    def fate(self, event: Event) -> Event:
        """The last of the renames that a file went through from there, or its deletion."""
        while event.change.sort == "rename":
            path = event.change.name
            events = self._files.get(path.rpartition("/")[2], {}).get(path, [])
            following = next((e for e in events if e.position > event.position and e.change.path == path), None)
            if following is None:
                break
            event = following
        return event

    def of_names(self, mentions: Mentions, since: Since) -> Iterator[Suspicion]:
        for name in sorted(self._names.keys() & mentions.identifiers):
            for event in reversed(self._names[name]):
                change = event.change
                if self._history.follows(event, since) and (
                    mentions.names_script(name, runner_of(change.path) or "")
                    if change.sort == "script"
                    else mentions.names_symbol(name, change.path)
                ):
                    yield Suspicion(event, name)
                    break

    def of_values(self, mentions: Mentions, since: Since) -> Iterator[Suspicion]:
        for token in sorted(self._values.keys() & mentions.tokens):
            by_word = self._by_word(token)
            near = {each for word in ("", *mentions.terms) for each in by_word.get(word, ())}
            for each in sorted(near, key=lambda each: each.event, reverse=True):
                assert each.subject
                if self._history.follows(each.event, since) and stated_values.is_stated(
                    mentions, each.event.change, token, each.subject
                ):
                    yield each

    def _by_word(self, token: str) -> dict[str, list[Suspicion]]:
        if token not in self._subjects:
            by_word = self._subjects[token] = defaultdict(list)
            for event in self._values[token]:
                change = event.change
                subject = stated_values.subject_of(change.path, change.scope, change.name, change.old, token)
                for word in [""] if is_unmistakable(token) else subject.own | subject.around:
                    by_word[word].append(Suspicion(event, token, subject=subject))
        return self._subjects[token]
