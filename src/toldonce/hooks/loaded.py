"""Following which rules a session's client has put before its model, so that none of them is said again.

An entry counts as loaded by its words, not by the file that it came from. At a context's start the client's own rules
of discovery say what to expect. Its reports add to that, and its transcript has the last word.
"""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

from toldonce.calls.hook_context import HookContext
from toldonce.clients import payloads
from toldonce.clients.loading import files
from toldonce.clients.loading.files import Loading, RulesFile
from toldonce.clients.registry import CLIENTS, is_rules_file
from toldonce.delivery.updates import tell_pinned
from toldonce.lessons.sections import lessons_listed_in
from toldonce.model import events
from toldonce.model.project import visible_from
from toldonce.model.session import LoadedRules
from toldonce.store.redact import redact
from toldonce.store.scans import EntryWords, latest_words, words_of
from toldonce.system.per_call import real_path
from toldonce.text.display import possible_path
from toldonce.text.quotation import Quotable

_KINDS = ("rule", "rejection", "gotcha", "decision", "observation")
_MOST_OF_A_KIND = 2000
_MOST_CHANGES = 10_000
_EARLIER_SESSIONS = 8
# What every client's tool for reading passes on whole.
_READ_CHARACTERS = 40_000
_READ_LINES = 2000
_RANGE_ARGUMENTS = ("offset", "limit", "start_line", "end_line", "view_range")
_WORDS_WITHOUT_A_HEADING = 5
_MOST_HEADINGS = 4
_HEADINGS_CHARACTERS = 300
_NEGATION = r"(?i)\b(?:no|not|never|avoid|forbidden|prohibited|banned|anti|bad|wrong|deprecated|superseded)\b|n['’]t"


def follow_loaded(hook: HookContext, event: events.Event) -> None:
    """Bring `hook.seen` up to date with what the client has loaded, or loads with this event."""
    if not ((row := CLIENTS.get(hook.session.client)) and row.loading and hook.session.folder):
        return
    before = hook.notes.loaded.ids
    is_new_context = (isinstance(event, events.Started) and event.source in ("compact", "clear")) or (
        isinstance(event, events.Compacted) and not event.restarts
    )
    _Follower(hook, row.loading()).follow(event, is_new_context)
    if (now := hook.notes.loaded.ids) != before:
        due = before - now - hook.store.sessions.seen(hook.session) - hook.lacking_in(hook.project)
        hook.seen = (hook.seen | now) - due
        if due and hook.notes.briefed and not is_new_context:
            # The briefing left these to the client.
            tell_pinned(hook, [entry for entry in hook.store.entries.pinned(hook.visible) if entry.id in due])


class _Follower:
    def __init__(self, hook: HookContext, kind: type[Loading]) -> None:
        self._hook = hook
        self._kind = kind

    @property
    def _notes(self) -> LoadedRules:
        return self._hook.notes.loaded

    @cached_property
    def _client(self) -> Loading:
        return self._kind(self._hook.call.session, Path(self._notes.folder))

    def follow(self, event: events.Event, is_new_context: bool) -> None:
        if is_new_context or not self._notes.folder:
            self._begin()
        else:
            self._follow_store()
            if event == events.Started("resume") or (self._kind.rereads and isinstance(event, events.Prompted)):
                self._load(self._client.at_start(), is_expected=not self._notes.is_confirmed)
        match event:
            case events.RulesLoaded(path, at_start):
                self._take_report(self._absolute(path), at_start)
            case events.FileTouched(path, edits=False, done=False) if not self._hook.reply.hold:
                self._take_read(self._absolute(path))
            case events.FileTouched(path, edits=True, done=True) if str(self._absolute(path)) in self._notes.files:
                self._load(files.existing([self._absolute(path)]))  # the agent knows what it has written
            case events.CommandRan(command, output) if len(output) <= _READ_CHARACTERS:
                if any(is_rules_file(word.strip("\"';")) for word in command[:1000].split() if "." in word):
                    self._take_evidence(Quotable(output))
        if not self._notes.is_confirmed:
            self._read_transcript()

    def _begin(self) -> None:
        hook, old = self._hook, self._notes
        given, sessions = hook.call.session, hook.store.sessions
        parent = sessions.find(given.parent_key) if given.agent else None
        folder = old.folder or (parent and parent.notes.loaded.folder) or real_path(hook.session.folder)
        hook.notes.loaded = LoadedRules(folder=folder, offset=old.offset, sequence=hook.sequence)
        found = self._client.at_start()
        discovery = self._notes.discovery = _checksum(ascii([folder, *(str(file.path) for file in found)]))
        self._notes.reported = old.reported if old.discovery == discovery else []
        # Where discovery finds the same as before, the client will load what it reported then.
        earlier = sessions.select(folder=folder, client=given.client, limit=_EARLIER_SESSIONS)
        alike = (
            each for each in (self._notes, *(each.notes.loaded for each in earlier)) if each.discovery == discovery
        )
        reported = next((each.reported for each in alike if each.reported), [])
        self._load([file for file in found if not self._client.is_recorded(file.path)])
        self._load(found + files.existing(map(Path, reported)), is_expected=True)

    def _take_report(self, path: Path, at_start: bool) -> None:
        if at_start and (name := redact(str(path))) not in self._notes.reported:
            self._notes.reported = [*self._notes.reported, name][: files.MOST_FILES]
        if file := files.read(path):
            self._load([file])
            self._notes.lessons = sorted({*self._notes.lessons, *lessons_listed_in(file.text)})

    def _take_read(self, path: Path) -> None:
        if not os.path.isfile(path):
            return
        self._load(self._client.at_read(path))
        calls = [event.arguments for event in self._hook.call.events if isinstance(event, events.ToolProposed)]
        is_part = any(any(files.setting(calls, name)) for name in _RANGE_ARGUMENTS)
        if not is_part and (path.suffix.lower() == ".md" or is_rules_file(path.as_posix())):
            file = files.read(path, _READ_CHARACTERS + 1)
            if file and os.path.getsize(path) <= self._kind.read_bytes and file.text.count("\n") < _READ_LINES:
                self._load([file])

    def _read_transcript(self) -> None:
        notes = self._notes
        lines, notes.offset = payloads.transcript_tail(self._client.transcript(), notes.offset)
        if lines and (texts := self._client.recorded(lines)) is not None:
            recorded = Quotable("\n\n".join(texts))
            held = [file for file in _unchanged(notes.expected_files) if recorded.has_clauses(_body(file.text))]
            notes.files |= {str(file.path): _stamp(file) for file in held}
            notes.expected, notes.expected_files, notes.is_confirmed = {}, {}, True
            self._take_evidence(recorded, held)

    def _take_evidence(self, quotable: Quotable, shown: Sequence[RulesFile] = ()) -> None:
        self._notes.entries |= self._standing_in(quotable, shown, self._latest(self._hook.visible))
        self._notes.lessons = sorted({*self._notes.lessons, *lessons_listed_in(quotable.markdown)})

    def _load(self, found: list[RulesFile], *, is_expected: bool = False) -> None:
        hook, notes = self._hook, self._notes
        stamps, entries = (notes.expected_files, notes.expected) if is_expected else (notes.files, notes.entries)
        known = notes.files | stamps
        new = {name: file for file in found if known.get(name := redact(str(file.path))) != _stamp(file)}
        if not new:
            return
        owners = (hook.project_at(str(file.path.parent)) for file in new.values())
        projects = {*hook.visible, *(project for owner in owners for project in visible_from(owner))}
        entries |= self._standing_in_files(list(new.values()), self._latest(projects))
        notes.expected = {key: words for key, words in notes.expected.items() if key not in notes.entries}
        stamps |= {name: _stamp(file) for name, file in list(new.items())[: max(0, files.MOST_FILES - len(stamps))]}

    def _follow_store(self) -> None:
        """Let go of entries whose words were revised, and take in new ones that the loaded files already had."""
        notes, store = self._notes, self._hook.store
        after, notes.sequence = notes.sequence, self._hook.sequence
        if after == notes.sequence or not (notes.files or notes.expected_files or notes.entries):
            return
        heads = store.entries.changed_between(after, notes.sequence, _MOST_CHANGES)
        is_complete = after < notes.sequence and len(heads) < _MOST_CHANGES  # a restore turns the sequence back
        changed = words_of(store.db, [head.id for head in heads if head.kind in _KINDS] if is_complete else notes.ids)
        for entries, stamps in ((notes.entries, notes.files), (notes.expected, notes.expected_files)):
            if others := [words for words in changed if entries.get(words.id) != _key(words)]:
                for words in others:
                    entries.pop(words.id, None)
                entries |= self._standing_in_files(_unchanged(stamps), others)

    def _latest(self, projects: Iterable[str]) -> list[EntryWords]:
        return latest_words(self._hook.store.db, sorted(projects), _KINDS, _MOST_OF_A_KIND)

    def _standing_in_files(self, found: list[RulesFile], entries: list[EntryWords]) -> dict[str, int]:
        text = "\n\n".join(file.text for file in found)[: files.MOST_BYTES]
        return self._standing_in(Quotable(text), found, entries)

    def _standing_in(self, quotable: Quotable, found: Sequence[RulesFile], entries: list[EntryWords]) -> dict[str, int]:
        """Return the key of each entry that stands in the text, which holds the files that were `found`."""
        paths = [path.as_posix() for file in found for path in (file.path, Path(real_path(str(file.path))))]
        names = {words.file for words in entries if words.file}
        own = {name for name in names if any(path.endswith("/" + name.lstrip("~/")) for path in paths)}
        likely = (words for words in entries if quotable.may_have(words.text))
        return {words.id: _key(words) for words in likely if self._stands(words, quotable, words.file in own)}

    def _stands(self, words: EntryWords, quotable: Quotable, is_own_file: bool) -> bool:
        """An import joins a passage to its headings and its lead-in. Any other text must stand there in one piece."""
        if not all(map(quotable.has_clauses, words.notes)):
            return False
        if words.file and any(map(quotable.has_clauses, _readings(words.text, is_own_file))):
            return words.version == 1 or quotable.has_item(words.text) or not self._was_reworded(words.id)
        return quotable.has_item(words.text)

    def _was_reworded(self, entry: str) -> bool:
        """Return whether the latest change to its text came from elsewhere than its file."""
        steps = pairwise(version.content for version in self._hook.store.entries.history(entry))
        return [old.source == new.source for old, new in steps if old.text != new.text][-1:] == [True]

    def _absolute(self, path: str) -> Path:
        """Return the path with its folder resolved. A link keeps its own name, by which clients find rules."""
        whole = Path(possible_path(os.path.join(self._hook.session.folder, os.path.expanduser(path))))
        return Path(real_path(str(whole.parent)), whole.name)


def _readings(text: str, is_own_file: bool) -> Iterator[str]:
    """Yield the text, and the same without its headings: an import may word them otherwise, and so may another file."""
    yield text
    for colon in islice(re.finditer(r":\s", text[:_HEADINGS_CHARACTERS]), _MOST_HEADINGS):
        headings, rest = text[: colon.start()], text[colon.end() :]
        says_more = re.search(_NEGATION, headings) or re.search(r"\D[.!?]\s", headings)
        stands_alone = len(rest.split()) >= _WORDS_WITHOUT_A_HEADING and not says_more
        if "\n" not in headings and (is_own_file or stands_alone):
            yield rest


def _body(text: str) -> str:
    """Return a file's text without what a client may take out of it or replace: its front matter and its imports."""
    return re.sub(r"(?s)\A---\n.*?\n---|(?<!\S)@\S+", "\n\n", text)


def _unchanged(stamps: dict[str, list[int]]) -> list[RulesFile]:
    """Return the files that still say what they did when they were loaded."""
    found = (file._replace(text=file.text[: stamps[str(file.path)][0]]) for file in files.existing(map(Path, stamps)))
    return [file for file in found if _stamp(file) == stamps[str(file.path)]]


def _stamp(file: RulesFile) -> list[int]:
    return [len(file.text), _checksum(file.text)]


def _key(words: EntryWords) -> int:
    return _checksum("\n".join([words.text, *words.notes]))


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
