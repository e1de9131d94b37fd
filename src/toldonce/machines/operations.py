"""The `machines` commands."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, Conflict, NotFound, ToldonceError
from toldonce.ipc import control
from toldonce.machines import pairing
from toldonce.machines.carriers import carrier_of
from toldonce.machines.circle import Circle, circle_locked, circle_of, describe_circle, save_circle
from toldonce.machines.sending import Sender
from toldonce.machines.sync import NOT_PAIRED, MachinesSynced, sync_machines
from toldonce.model import times
from toldonce.net.urls import server_root
from toldonce.share.consent.succession import set_own_machine
from toldonce.share.identity import checked_name, is_called, label
from toldonce.share.membership import has_team, membership
from toldonce.share.peers import Peer
from toldonce.share.team import calls
from toldonce.share.team_client import TeamClient
from toldonce.share.team_operations import team_join
from toldonce.store.store import Store
from toldonce.text.display import clip

MachineName = Annotated[str | None, "what to call this machine; by default, its host name"]


@dataclass(frozen=True)
class PairingLine:
    line: str
    code: str
    expires: str

    def render(self) -> str:
        return f"On your other machine, run this within {pairing.CODE_HOURS} hours. It works once.\n  {self.line}"


@dataclass(frozen=True)
class PairedMachine:
    name: str
    id: str
    is_this: bool
    heard: str | None  # the time of its latest news


@dataclass(frozen=True)
class PairedMachines:
    state: str
    machines: list[PairedMachine]
    problems: list[str]

    def render(self) -> str:
        lines = [f"{self.state[0].upper()}{self.state[1:]}".rstrip(".") + "."]
        for machine in self.machines:
            news = f"last news {times.age(machine.heard)}" if machine.heard else "no news yet"
            lines.append(f"  {label(machine.name, machine.id)}  {'this machine' if machine.is_this else news}")
        return "\n".join([*lines, *self.problems])


def machines(caller: Caller) -> PairedMachines:
    """List your paired machines."""
    if not (circle := circle_of(caller.store)):
        return PairedMachines(NOT_PAIRED, [], [])
    listed = [
        PairedMachine(machine.name, machine_id, machine_id == circle.own, circle.heard.get(machine_id))
        for machine_id, machine in circle.paired.items()
    ]
    return PairedMachines(describe_circle(circle), listed, circle.problems)


def machines_pair(
    caller: Caller,
    folder: Annotated[Path | None, "a folder that all your machines share; without it, the team server"] = None,
    name: MachineName = None,
) -> PairingLine:
    """Print the line that pairs another machine of yours. All your entries, of every project, then follow you there,
    end-to-end encrypted."""
    store = caller.store
    place, name = _existing(caller, folder) if folder else None, name and checked_name(name)
    if (known := circle_of(store)) and not known.is_removed and (not place or place == known.folder):
        sync_machines(caller.runtime)  # a machine may be waiting with the last code
    with circle_locked(caller.runtime):
        circle = circle_of(store)
        if circle and not circle.is_removed and (len(circle.paired) > 1 or not (place or has_team(store))):
            if place and place != circle.folder:
                raise Conflict(f"Your machines are paired through {circle.where}. Leave out the folder.")
        elif not (place or has_team(store)):
            raise BadInput("Name a folder that your machines share, or join a team first.")
        else:
            circle = pairing.new_circle(store, place, name or pairing.host_name())
        identity = pairing.identity_in(store, circle)
        if name:
            circle.add(circle.own, name, identity.recipient)
        with carrier_of(store, circle) as carrier:
            code = pairing.invite(circle, identity, carrier)
        if not circle.folder:
            with TeamClient.of(store) as client:
                code = f"{calls.invite_machine(client).code}.{code}"
        save_circle(store, circle)
    sync_machines(caller.runtime)
    control.spawn(caller.runtime.home)  # which lets the other machine in
    line = shlex.join(["toldonce", "machines", "join", circle.folder or membership(store).url, code])
    return PairingLine(line, code, circle.code_until)


def machines_join(
    caller: Caller,
    place: Annotated[str, "the shared folder, as it is called on this machine, or the team server's URL"],
    code: Annotated[str, "from `toldonce machines pair`"],
    name: MachineName = None,
) -> Message:
    """Pair this machine, with the line that `toldonce machines pair` printed. Both memories become one."""
    store = caller.store
    invite, _, typed = code.strip().rpartition(".")
    code, name = pairing.read_code(typed), checked_name(name) if name else pairing.host_name()
    folder = None if invite else _existing(caller, Path(place))
    with circle_locked(caller.runtime):
        known = circle_of(store)
        if known and len(known.paired) > 1 and not (known.is_removed or known.is_waiting):
            raise Conflict(
                "This machine is paired already. To add another, run `toldonce machines pair` here. "
                f"To part this one first: toldonce machines remove {known.machines[known.own].name}"
            )
        lines = _join_team(caller, place, invite) if invite else []
        circle = pairing.new_circle(store, folder, name)
        with carrier_of(store, circle) as carrier:
            pairing.answer_invitation(circle, pairing.identity_in(store, circle), carrier, code)
        save_circle(store, circle)
    problems = sync_machines(caller.runtime).problems
    control.spawn(caller.runtime.home)
    done = "Asked to be let in. While your other machine is on, the two memories become one within a minute."
    return Message("\n".join([*lines, f"{done} `toldonce machines` shows how it stands.", *problems]))


def machines_sync(caller: Caller) -> MachinesSynced:
    """Exchange with your other machines now. The daemon does so by itself."""
    return sync_machines(caller.runtime)


def machines_remove(caller: Caller, machine: Annotated[str, "its name or id"]) -> Message:
    """Part a machine from the others, or this one. It keeps what it has, and can read nothing that is written later."""
    store = caller.store
    with circle_locked(caller.runtime):
        if not (circle := circle_of(store)):
            raise BadInput(NOT_PAIRED)
        machine_id, identity = _the_machine(circle, machine), pairing.identity_in(store, circle)
        gone, recipients = circle.machines[machine_id], [each.recipient for each in circle.paired.values()]
        circle.remove(machine_id)
        is_own = machine_id == circle.own
        save_circle(store, None if is_own else circle)
        problems = []
        try:
            with carrier_of(store, circle) as carrier:
                if is_own:
                    carrier.delete([key for key in carrier.marks() if key.startswith(machine_id)])
                Sender(store, circle, identity, carrier).bid_farewell(machine_id, recipients)
        except (ToldonceError, OSError) as error:
            problems = [f"The others were not told, so remove it there too. {error}"] if is_own else []
        if is_own:
            return Message("\n".join(["This machine is no longer paired. It keeps what it has.", *problems]))
        save_circle(store, circle)
        set_own_machine(store, Peer(machine_id, identity.name, None), is_own=False)
    problems = [*_revoke_token(store, machine_id), *sync_machines(caller.runtime).problems]
    still = ", ".join(each.name for each in circle.paired.values())
    done = f"Removed {gone.name}. It keeps what it has, and can read nothing new. Still paired: {still}."
    return Message("\n".join([done, *problems]))


def _existing(caller: Caller, folder: Path) -> str:
    path = os.path.abspath(os.path.join(caller.folder or "", folder.expanduser()))
    if not os.path.isdir(path):
        raise BadInput(f"{clip(str(folder), 200)} is no folder on this machine. Name one that your machines share.")
    return path


def _join_team(caller: Caller, url: str, invite: str) -> list[str]:
    """Join as a further machine of the member who made the invite, unless this is one."""
    try:
        return team_join(caller, url, invite).text.splitlines()
    except BadInput:
        if not (has_team(caller.store) and membership(caller.store).url == server_root(url, "The team's URL")):
            raise
        return []  # if it is another member's, it finds no invitation


def _the_machine(circle: Circle, handle: str) -> str:
    listed = circle.paired | {circle.own: circle.machines[circle.own]}
    found = [machine_id for machine_id, machine in listed.items() if is_called(handle, machine.name, machine_id)]
    if len(found) != 1:
        known = ", ".join(label(machine.name, machine_id) for machine_id, machine in listed.items())
        raise NotFound(f"{len(found)} machines are called {clip(handle, 60)!r}. Give one of: {known}.")
    return found[0]


def _revoke_token(store: Store, machine_id: str) -> list[str]:
    if not has_team(store):
        return []
    try:
        with TeamClient.of(store) as client:
            if not any(signer.id == machine_id and not signer.revoked for signer in calls.overview(client).signers):
                return []
            calls.revoke_machine(client, machine_id)
    except ToldonceError as error:
        return [f"If it has a token of the team, ask an admin to revoke that. {error}"]
    return ["Its token of the team is revoked."]
