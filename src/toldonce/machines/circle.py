"""What this memory knows of its owner's machines. It is one flag of the store, and holds no word of an entry."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from filelock import FileLock, Timeout

from toldonce.errors import BadInput, Unavailable
from toldonce.model import times
from toldonce.model.stored import from_known_keys
from toldonce.runtime import Runtime
from toldonce.store.flags import MACHINES
from toldonce.store.store import Store

FORMAT = 1
MOST_MACHINES = 20
_LOCK_SECONDS = 120


@dataclass(frozen=True)
class Machine:
    name: str
    recipient: str  # its age public key
    added: str
    removed: str = ""

    @property
    def is_paired(self) -> bool:
        return self.added > self.removed

    def joined_with(self, other: "Machine") -> "Machine":
        """Return what two machines know of it together. The latest addition or removal wins."""
        newer = max(self, other, key=lambda known: (known.added, known.name))
        return replace(newer, removed=max(self.removed, other.removed))


@dataclass(kw_only=True)
class Circle:
    format: int = FORMAT
    own: str  # the id of this machine
    key: str = field(default="", repr=False)  # its age key for parcels; that for packs goes with a backup
    store: str  # the id of the store, which a restore changes
    folder: str | None  # None for the team server
    since: str
    machines: dict[str, Machine]  # by id; the removed ones too
    code: str = ""  # of the open invitation
    code_until: str = ""
    is_waiting: bool = False  # until another machine has answered
    earlier_purges: list[str] = field(default_factory=list)  # tombstones from before the pairing, which stay here
    purges: dict[str, str] = field(default_factory=dict)  # the later tombstones, each with its time
    places: dict[str, str] = field(default_factory=dict)  # and the places of the projects that were purged since
    lifts: dict[str, int] = field(default_factory=dict)  # how often each exception was lifted or put back
    followed: list[str] = field(default_factory=list)  # hashes of the rules files that others have named
    clock: str = ""  # of the latest parcel from here
    sent: dict[str, tuple[str, str, list[str]]] = field(default_factory=dict)  # by part: its digest, time and slots
    # By `MACHINE/SLOT`:
    taken: dict[str, str] = field(default_factory=dict)  # the carrier's mark of what was wholly taken in
    latest: dict[str, str] = field(default_factory=dict)  # the time of the newest parcel that was ever there
    scrubbed: dict[str, str] = field(default_factory=dict)  # the purges and the mark at which it was last searched
    index: dict[str, int] = field(default_factory=dict)  # where it stands in the server's feed
    cursor: int = 0
    checkpoint: str = ""
    # By machine:
    heard: dict[str, str] = field(default_factory=dict)  # when a parcel of it last came
    caught_up: dict[str, str] = field(default_factory=dict)  # a digest of the purges that it has carried out
    synced: str = ""
    problems: list[str] = field(default_factory=list)  # of the last sync

    @property
    def paired(self) -> dict[str, Machine]:
        return {machine_id: machine for machine_id, machine in self.machines.items() if machine.is_paired}

    @property
    def is_removed(self) -> bool:
        return self.own not in self.paired

    @property
    def where(self) -> str:
        return self.folder or "the team server"

    def add(self, machine_id: str, name: str, recipient: str) -> None:
        removed = self.machines[machine_id].removed if machine_id in self.machines else ""
        self.machines[machine_id] = Machine(name, recipient, later_than(removed), removed)

    def remove(self, machine_id: str) -> None:
        machine = self.machines[machine_id]
        self.machines[machine_id] = replace(machine, removed=later_than(machine.added))

    def start_afresh(self) -> None:
        """Have the next sync read and write everything."""
        self.sent, self.taken, self.index, self.cursor, self.checkpoint = {}, {}, {}, 0, ""


def later_than(time: str) -> str:
    """Return the present, or a moment after `time` if some clock was wrong."""
    return max(times.now(), times.shifted(time, microseconds=1)) if time else times.now()


def circle_of(store: Store) -> Circle | None:
    stored: dict[str, Any] | None = store.flags.get(MACHINES)
    if not stored:
        return None
    if stored["format"] > FORMAT:
        raise BadInput("A newer toldonce has paired this machine. Upgrade toldonce.")
    machines = {machine_id: from_known_keys(Machine, known) for machine_id, known in stored["machines"].items()}
    return from_known_keys(Circle, stored | {"machines": machines})


def save_circle(store: Store, circle: Circle | None) -> None:
    store.flags.set(MACHINES, circle and asdict(circle))


@contextmanager
def circle_locked(runtime: Runtime) -> Iterator[None]:
    try:
        with FileLock(runtime.home.folder() / "machines.lock", timeout=_LOCK_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise Unavailable("A sync with your other machines is still running. Try again when it has ended.") from None


def describe_circle(circle: Circle) -> str:
    """Return one line on how it stands."""
    others = [machine.name for machine_id, machine in circle.paired.items() if machine_id != circle.own]
    if circle.is_removed:
        return "another of your machines has removed this one; to pair again, run `toldonce machines pair` there"
    if circle.is_waiting:
        return (
            f"waiting to be let in through {circle.where}: the daemon of your other machine must run. If it does, "
            "this may be the backup of a machine that was removed, or its code is spent. To pair anew, run "
            "`toldonce machines pair` there, and here the line that it prints"
        )
    state = f"paired with {', '.join(others)}" if others else "no other machine has joined"
    return f"{state} through {circle.where}; last sync {times.age(circle.synced) if circle.synced else 'never'}"
