"""What the handlers of one hook call share: the session, the project, and the reply as it takes shape."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

from toldonce.model import wording
from toldonce.model.chain import reversed_ending
from toldonce.model.entry import Entry
from toldonce.model.events import PREFIX, HookCall, Reply
from toldonce.model.moments import CHARACTERS_AT_A_MOMENT, MOMENTS, MomentName
from toldonce.model.project import Project, visible_from
from toldonce.model.session import Delivery, SessionNotes, SessionState, Trigger
from toldonce.runtime import Runtime
from toldonce.store.checkout import find_checkout
from toldonce.store.jobs import JobName
from toldonce.system.per_call import real_path

if TYPE_CHECKING:
    from toldonce.checks.work import Fact

_SHORTEST_LINE = 250
MOST_LINES = CHARACTERS_AT_A_MOMENT // _SHORTEST_LINE - 1  # beside the heading
_MOST_STALE_NUDGES = 3
_NO_EPOCH = -1


class Pick(NamedTuple):
    """An entry that was chosen for delivery."""

    entry: Entry
    why: str  # a few words for `log` and `prime --explain`; never the user's text
    is_extra: bool = False  # brought along past the moment's number of entries, and so set under the one before


class Ranked(NamedTuple):
    """How well an entry fits a moment."""

    id: str
    score: float
    above_threshold: bool
    why: str
    recurs: bool  # it fits in a way that makes a habit; see `delivery.standing`
    is_near: bool = False  # over the lower bar, which holds for a dead end and a solved symptom


class RepositoryFollower(Protocol):
    """What `repository.noticing` does for one hook call."""

    def project_at(self, folder: str, known: Project | None) -> Project | None: ...
    def follow(self, project: Project) -> None: ...
    def displaced(self, project: Project, file: str) -> list[str]: ...
    def weakens(self, entry: Entry, text: str) -> bool: ...


class HookContext:
    """One hook call in progress. Handlers leave here what the call did, and `hooks.commit` stores it."""

    def __init__(self, runtime: Runtime, call: HookCall, project: Project | None, session: SessionState) -> None:
        self.runtime = runtime
        self.store = runtime.store
        self.call = call
        self.project = project
        self.session = session
        self.reply = Reply()
        self.loaded_notes: str | None = None  # as JSON, by which the commit tells what this call changed
        self.is_first = True  # of its session, apart from reports of loaded files
        self.unwanted: set[str] = set()  # the ids of the entries that an exception keeps from the present event
        self.unbriefed: set[str] = set()  # the ids of the lessons that the briefing leaves to a file
        self.trigger: Trigger | None = None  # the present event, in its raw words
        self.heads_for_dead_end = False  # whether the present prompt proposes what was given up
        self.resumes = False  # whether the present prompt asks to take up earlier work
        self.file: str | None = None  # the one of its files that is being ranked
        # What the commit stores, beside the session:
        self.deliveries: list[Delivery] = []
        self.activity: list[tuple[str, dict[str, object]]] = []  # each with its kind
        self.jobs: list[tuple[JobName, dict[str, object], float]] = []  # each with its arguments and delay
        self.writes: list[Callable[[], object]] = []  # of features, to their own tables in `sessions.db`
        self.facts: list[tuple[str, Fact]] = []  # those of the writes that add to a session's work, with its key
        self.unstored_facts: list[tuple[str, Fact]] = []  # the same, of earlier calls that still wait for the lock
        self.reminders: list[str] = []  # ids of those that were shown
        # `prime --explain` makes this a list, which then gets all that was ranked.
        self.explanations: list[tuple[MomentName, Ranked]] | None = None
        self._characters: dict[MomentName, int] = {}
        self._sequence = (-1, 0)  # with the count of writes at which it was read
        self._projects: dict[str, Project | None] = {}
        self.follow: Callable[[Project], None] = lambda project: None  # brings in what changed in its imported files
        self.repository: RepositoryFollower | None = None
        self._lacking: dict[tuple[str, str | None], set[str]] = {}

    @property
    def notes(self) -> SessionNotes:
        return self.session.notes

    @property
    def visible(self) -> list[str]:
        return visible_from(self.project)

    @property
    def is_subagent(self) -> bool:
        return bool(self.call.session.agent)

    @property
    def has_our_tools(self) -> bool:
        """Whether the model may be asked to call one. A subagent often has none, and its task is not the memory."""
        return self.call.session.tools and not self.is_subagent

    @property
    def sequence(self) -> int:
        """The store's sequence number. It is read again only after this process has written."""
        if self._sequence[0] != (writes := self.store.writes):
            self._sequence = (writes, self.store.flags.sequence())
        return self._sequence[1]

    @cached_property
    def seen(self) -> set[str]:
        """The ids of the entries that the model's context already holds: from us, or from its client's rules."""
        return self.store.sessions.seen(self.session) | self.notes.loaded.ids

    def lacking_in(self, project: Project | None) -> set[str]:
        """Return the ids of the entries that the files of the project's checkout leave out."""
        if project is None:
            return set()
        if (key := (project.id, project.root)) not in self._lacking:
            self._lacking[key] = set()  # a fault in following is met once
            if self.repository:
                self.repository.follow(project)
            self.follow(project)
            self._lacking[key] = self.store.followed.lacking(project)
        return self._lacking[key]

    @property
    def kept_back(self) -> set[str]:
        """The ids of the entries that are not to be said now."""
        return self.seen | self.unwanted

    def project_at(self, folder: str) -> Project | None:
        """Return the project of a real path. A plain folder with none belongs to the session's, if it lies in it."""
        if folder not in self._projects:
            own, checkout = self.project, find_checkout(folder)
            # A home folder under git is a project only for its dotfiles.
            is_own = own and checkout and checkout.root == own.root != real_path(os.path.expanduser("~"))
            is_below = own and not checkout and os.path.join(folder, "").startswith(os.path.join(own.root or "", ""))
            self._projects[folder] = own if is_own else self.store.projects.find(folder) or (own if is_below else None)
            if self.repository and checkout and not is_own:
                self._projects[folder] = self.repository.project_at(folder, self._projects[folder])
        return self._projects[folder]

    def room(self, moment: MomentName) -> int:
        """Return how many more entries this call may show at the moment."""
        return MOMENTS[moment].most_entries - sum(delivery.moment == moment for delivery in self.deliveries)

    def show(self, moment: MomentName, picks: Sequence[Pick], heading: str | None = None) -> None:
        """Add entries to the reply as context."""
        if text := self.compose(moment, picks, heading or MOMENTS[moment].heading):
            self.reply.context.append(text)

    def compose(self, moment: MomentName, picks: Sequence[Pick], heading: str) -> str | None:
        """Word the unseen entries within the moment's budget, and log them. A trial may withhold the text."""
        head = f"{PREFIX} {heading}"
        characters = CHARACTERS_AT_A_MOMENT - self._characters.get(moment, 0) - len(head) - 2
        extra = sum(pick.is_extra for pick in picks)
        most = max(0, min(self.room(moment) + extra, characters // _SHORTEST_LINE))
        if not (picks := [pick for pick in picks if pick.entry.id not in self.kept_back][:most]):
            return None
        entries = [pick.entry for pick in picks]
        doubts = {entry.id: doubt for entry in entries if entry.status == "active" and (doubt := self._doubt(entry))}
        closing = self._request_to_check(entries, doubts)
        lines = wording.fit(entries, characters - len(closing) - 2 * extra, doubts)
        for pick, line in zip(picks, lines, strict=True):
            if line.is_shown:
                self.log_delivery(moment, pick, len(line.text))
        said = ("  " * pick.is_extra + line.text for pick, line in zip(picks, lines, strict=True))
        text = "\n".join([head, *said]) + closing
        self._characters[moment] = self._characters.get(moment, 0) + len(text) + 2
        return None if self.session.withheld else text

    def nudge(self, kind: str, text: str, *, most: int) -> None:
        """Add a one-line request to the reply, unless the session has had `most` of this kind."""
        if self._count_nudge(kind, text, most) and not self.session.withheld:
            self.reply.context.append(f"{PREFIX} {text}")

    def tell_person(self, line: str) -> None:
        """Add a line that the person sees and the model does not."""
        self.reply.notice = f"{self.reply.notice}\n{line}" if self.reply.notice else f"toldonce: {line}"

    def log_delivery(self, moment: MomentName, pick: Pick, characters: int) -> None:
        """Count an entry as seen, and put it in the log of deliveries."""
        entry = pick.entry
        self.seen.add(entry.id)
        self._log(moment, entry.id, entry.name, pick.why, characters, self.session.withheld and not entry.pinned)

    def log_naming(self, moment: MomentName, pick: Pick, characters: int) -> None:
        """Put in the log an entry that was only named. It belongs to no context, so it stays due."""
        is_seen = pick.entry.id in self.seen
        self.log_delivery(moment, pick, characters)
        self.deliveries[-1] = replace(self.deliveries[-1], epoch=_NO_EPOCH)
        if not is_seen:
            self.seen.discard(pick.entry.id)

    def queue_job(self, job: JobName, arguments: dict[str, object], *, delay: float = 0) -> None:
        """Have the daemon run a job in the background, in this session's folder."""
        self.jobs.append((job, arguments, delay))

    def start_new_context(self, *, keeping: MomentName | None = None) -> None:
        """Forget what the model was shown, as after a compaction, but for what came at that moment."""
        sessions, session = self.store.sessions, self.session
        kept = sessions.seen(session, keeping) if keeping else set()
        if keeping and kept:
            self.writes.append(partial(sessions.carry_over, session.key, session.epoch, keeping))
        session.epoch += 1
        self.notes.told, self.notes.withdrawn, self.notes.recalled = 0, [], []
        self.seen = self.notes.loaded.ids | kept  # `hooks.loaded` has already begun the new context
        self.notes.briefed, self.notes.actions, self.notes.waiting = False, [], []

    def _doubt(self, entry: Entry) -> str | None:
        if entry.step_ids and (ending := reversed_ending(self.store.entries.many(entry.step_ids))):
            return f"it ends in {wording.cause(ending, self.visible)}, which was reversed"
        if causes := self.store.lifecycle.causes_of_doubt(entry.id):
            return f"it rested on {wording.cause(causes[0], self.visible)}, which no longer stands"
        rival = self.store.links.rival_of(entry.id, self.visible)
        return f"it contradicts {rival}" if rival else None

    def _request_to_check(self, entries: list[Entry], doubts: dict[str, str]) -> str:
        if flagged := next((entry for entry in entries if entry.stale or entry.id in doubts), None):
            text = f'Check {flagged.name}, then settle it: resolve(name, outcome="still_true"), revise or replace.'
            return f"\n{text}" if self._count_nudge("stale", text, _MOST_STALE_NUDGES) else ""
        return ""

    def _count_nudge(self, kind: str, text: str, most: int) -> bool:
        given = self.notes.nudges.get(kind, 0)
        if given >= most or not self.has_our_tools:
            return False
        self.notes.nudges[kind] = given + 1
        self._log("nudge", None, kind, "", len(text), self.session.withheld)
        return True

    def _log(self, moment: MomentName, entry: str | None, name: str, why: str, characters: int, withheld: bool) -> None:
        trigger = Trigger("file", self.file) if moment == "file" and self.file else self.trigger
        self.deliveries.append(
            Delivery(
                session=self.session.key,
                epoch=self.session.epoch,
                at=self.session.active,
                moment=moment,
                entry=entry,
                name=name,
                why=why,
                characters=characters,
                withheld=withheld,
                trigger=trigger if entry and moment != "briefing" else None,
            )
        )
