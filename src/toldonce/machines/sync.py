"""One sync: hear who is paired and what was purged, take in the others' parcels, and write this machine's."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from toldonce.backup.successor import rejoin_team
from toldonce.errors import BadInput, ToldonceError
from toldonce.lessons.client_files import follow_store
from toldonce.machines import pairing, parcels, purges
from toldonce.machines.carriers import Carrier, carrier_of
from toldonce.machines.circle import Circle, Machine, circle_locked, circle_of, describe_circle, save_circle
from toldonce.machines.parcels import Parcel
from toldonce.machines.receiving import Receiver, count_lifts
from toldonce.machines.sending import Sender
from toldonce.model import times
from toldonce.runtime import Runtime
from toldonce.share.consent.succession import set_own_machine
from toldonce.share.feeds import listed
from toldonce.share.peers import Peer
from toldonce.share.signed import NewerFormat
from toldonce.store.changes import outline
from toldonce.store.changes.weakening import Lifting, lifting_blocks
from toldonce.text.display import counted

NOT_PAIRED = "This machine is not paired. Run `toldonce machines pair FOLDER` on the one that has your memory."


@dataclass
class MachinesSynced:
    """What one sync did. Entries are given by name."""

    state: str = ""
    joined: list[str] = field(default_factory=list)  # machines
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    purged: int = 0
    conflicts: list[str] = field(default_factory=list)
    unpinned: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return int(bool(self.problems))

    def render(self) -> str:
        lists = (
            ("Joined", self.joined),
            ("New", self.added),
            ("Changed", self.changed),
            ("In conflict, for you or the agent to settle", self.conflicts),
            ("Not pinned, as the cap is reached", self.unpinned),
        )
        lines = [f"{title}: {listed(names)}." for title, names in lists if names]
        lines += [f"Purged {counted(self.purged, 'entry', 'entries')}, as another machine did."] * bool(self.purged)
        return "\n".join(
            [f"{self.state[:1].upper()}{self.state[1:]}.", *(lines or ["Nothing new came."]), *self.problems]
        )


def sync_machines(runtime: Runtime) -> MachinesSynced:
    """Sync, and keep for `status` what went wrong."""
    store = runtime.store
    with circle_locked(runtime):
        if not (circle := circle_of(store)):
            raise BadInput(NOT_PAIRED)
        circle.problems, report, sequence = [], MachinesSynced(), store.flags.sequence()
        try:
            rejoin_team(store)
            # What the user has confirmed on one machine needs no confirming on the next.
            with carrier_of(store, circle) as carrier, lifting_blocks(Lifting(every=True)):
                _Sync(runtime, circle, carrier, report).run()
            circle.synced = times.now()
        except (ToldonceError, OSError) as error:
            circle.problems.append(f"The sync with your other machines failed: {error}")
        finally:
            circle.problems = list(dict.fromkeys(circle.problems))[:10]
            save_circle(store, circle)
    if store.flags.sequence() != sequence:
        runtime.index.catch_up()
        follow_store(runtime, sequence)
    report.state, report.problems = describe_circle(circle), circle.problems
    return report


class MachinesWatch:
    """Remembers what was last seen, here and on the carrier. The daemon calls `step` a few times a minute."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._seen: object = None

    def step(self) -> None:
        store = self._runtime.store
        rejoin_team(store)
        if not (circle := circle_of(store)) or circle.is_removed:
            return
        try:
            with carrier_of(store, circle) as carrier:
                news = carrier.stamp()
        except (ToldonceError, OSError):
            news = None  # the sync says why
        sessions = store.sessions.with_activity()
        stamp = (news, outline.stamp(store.db), [(session.key, session.active) for session in sessions])
        if stamp != self._seen or (circle.problems and news is not None):
            sync_machines(self._runtime)
            self._seen = stamp


class _Sync:
    def __init__(self, runtime: Runtime, circle: Circle, carrier: Carrier, report: MachinesSynced) -> None:
        self._runtime, self._store, self._circle, self._carrier = runtime, runtime.store, circle, carrier
        self._report = report
        self._identity = pairing.identity_in(runtime.store, circle)
        self._unreadable = Counter[str]()
        self._read: set[str] = set()

    def run(self) -> None:
        store, circle, carrier = self._store, self._circle, self._carrier
        if circle.is_removed:
            return
        if circle.store != store.flags.get("store"):
            circle.start_afresh()
            if circle.own != self._identity.id:
                pairing.ask_as_successor(circle, self._identity, carrier)
            circle.store, circle.lifts = store.flags.get("store"), {}
        marks, before = carrier.marks(), dict(circle.machines)
        purges.note_own(store, circle)
        count_lifts(store, circle)
        self._hear_heads(marks)
        if not circle.is_removed:
            pairing.admit(circle, self._identity, carrier, marks)
        self._follow_roster(before)
        if circle.is_removed:
            return
        self._hear_heads(marks)
        self._take_parts(marks)
        purges.note_own(store, circle)
        save_circle(store, circle)  # a code must stay used, whatever happens next
        Sender(store, circle, self._identity, carrier).send(marks)
        purges.scrub(store, circle, self._identity, carrier, marks)
        self._clear_away(marks)

    def _hear_heads(self, marks: Mapping[str, str]) -> None:
        """Read the heads of the paired machines, and of those that these name. A removal counts before any purge."""
        circle, heads = self._circle, dict[str, Parcel]()
        farewells = {parcels.farewell_slot(machine_id) for machine_id in circle.machines}
        while keys := [key for key in self._unread(marks) if key.partition("/")[2] in (parcels.HEAD, *farewells)]:
            found = {key: parcel for key in keys if (parcel := self._open(key))}
            for key, parcel in sorted(found.items(), key=lambda item: _first_removal(item[1], circle)):
                if parcel.slot in farewells and parcel.at < circle.since:
                    circle.taken[key] = marks[key]  # it ended an earlier pairing
                elif key.partition("/")[0] in circle.paired:
                    heads[key] = parcel
                    for machine_id, each in parcel.machines.items():
                        theirs = Machine(each.name, each.recipient, each.added, each.removed or "")
                        circle.machines[machine_id] = circle.machines.get(machine_id, theirs).joined_with(theirs)
        for key, head in heads.items():
            if (machine_id := key.partition("/")[0]) in circle.paired and head.slot == parcels.HEAD:
                self._report.purged += purges.carry_out(self._runtime, circle, head)
                circle.caught_up[machine_id] = purges.digest_of(head.purges, head.places)
                circle.is_waiting &= machine_id == circle.own
            circle.taken[key] = marks[key]

    def _follow_roster(self, before: Mapping[str, Machine]) -> None:
        """Trust one's own machines on shared folders and the team too, and no longer those that were removed."""
        circle = self._circle
        for machine_id, machine in circle.machines.items():
            if machine_id != circle.own and machine != before.get(machine_id):
                peer = Peer(machine_id, self._identity.name, None)
                set_own_machine(self._store, peer, is_own=machine.is_paired)
                self._report.joined += [machine.name] * machine.is_paired

    def _take_parts(self, marks: Mapping[str, str]) -> None:
        circle, receiver, whole = self._circle, Receiver(self._runtime, self._circle), set()
        for key in self._unread(marks):
            if parcel := self._open(key):
                is_own_work = key == f"{circle.own}/{parcels.WORK}"
                if not parcel.graph or is_own_work or receiver.take(key, parcel):
                    whole.add(key)
        circle.taken |= {key: marks[key] for key in whole - receiver.join_links()}
        merged, report = receiver.merged, self._report
        report.added, report.changed = (
            self._names(merged.added),
            self._names(sorted({*merged.changed} - {*merged.added})),
        )
        report.conflicts, report.unpinned = (
            self._names([one for one, _ in merged.conflicts]),
            self._names(merged.unpinned),
        )
        circle.problems += [
            f"{counted(count, 'parcel')} of {circle.machines[machine_id].name} cannot be used: half copied, altered or "
            "older than what came before. A sync on that machine writes them anew."
            for machine_id, count in self._unreadable.items()
        ]

    def _unread(self, marks: Mapping[str, str]) -> list[str]:
        circle, paired = self._circle, self._circle.paired
        keys = (key for key, mark in marks.items() if circle.taken.get(key) != mark and key not in self._read)
        return [
            key for key in keys if key.partition("/")[0] in paired and len(key.partition("/")[2]) == len(parcels.HEAD)
        ]

    def _open(self, key: str) -> Parcel | None:
        """Return a parcel that is sound and no step back."""
        circle, (machine_id, _, slot) = self._circle, key.partition("/")
        self._read.add(key)
        if (sealed := self._carrier.read(key)) is None:
            return None
        try:
            parcel = parcels.unseal(self._identity, key, sealed)
        except NewerFormat:
            circle.problems.append(f"{circle.machines[machine_id].name} runs a newer toldonce. Upgrade this one.")
            return None
        if machine_id == circle.own:
            circle.clock = max(circle.clock, parcel.at if parcel else "")
            part = next((part for part, (_, _, slots) in circle.sent.items() if slot in slots), None)
            if part and parcel and parcel.at == circle.sent[part][1]:
                return Parcel(format=parcel.format, slot=parcels.REQUEST, at=parcel.at)  # it holds no news
            circle.sent.pop(part or "", None)
        if parcel and parcel.at >= circle.latest.get(key, ""):
            circle.latest[key], circle.heard[machine_id] = parcel.at, max(parcel.at, circle.heard.get(machine_id, ""))
            return parcel
        # What was never readable here may be an invitation, or from before this machine joined.
        self._unreadable.update([machine_id] if key in circle.latest and machine_id != circle.own else [])
        return None

    def _clear_away(self, marks: Mapping[str, str]) -> None:
        circle = self._circle
        removed = circle.machines.keys() - circle.paired.keys()
        # A request may be that of a machine that is being paired again, and a farewell is for the others too.
        spared = {machine_id: (parcels.REQUEST, parcels.farewell_slot(machine_id)) for machine_id in removed}
        keys = (key.partition("/") for key in marks)
        self._carrier.delete(
            [f"{owner}/{slot}" for owner, _, slot in keys if owner in removed and slot not in spared[owner]]
        )
        circle.taken = {key: mark for key, mark in circle.taken.items() if key in marks}
        circle.scrubbed = {key: mark for key, mark in circle.scrubbed.items() if key in marks}

    def _names(self, ids: list[str]) -> list[str]:
        return [entry.name for entry in self._store.entries.many(dict.fromkeys(ids))]


def _first_removal(head: Parcel, circle: Circle) -> str:
    """Return when it removes a machine that is still paired here. Of two that remove each other, the first counts."""
    removals = (each.removed for known, each in head.machines.items() if known in circle.paired and each.removed)
    return min(removals, default="9")
