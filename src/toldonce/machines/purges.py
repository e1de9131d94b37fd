"""Purges between machines: each is carried out on all of them, and its text leaves the carrier.

What a machine purged before it was paired stays out of that machine, and is not deleted on the others.
"""

from collections.abc import Iterable, Mapping

from toldonce.backup.exclusions import PROJECT
from toldonce.history.turns import Turns
from toldonce.machines import parcels, projects
from toldonce.machines.carriers import Carrier
from toldonce.machines.circle import Circle
from toldonce.machines.parcels import Parcel
from toldonce.model import times
from toldonce.model.entry import WRITTEN_KINDS
from toldonce.model.graph import derived_id
from toldonce.model.not_here import TOMBSTONE
from toldonce.model.project import Project
from toldonce.privacy.erase import ALONE, PurgeTarget, erase
from toldonce.privacy.purge import with_same_words
from toldonce.runtime import Runtime
from toldonce.share.identity import Identity
from toldonce.share.signed import NewerFormat
from toldonce.store.gate import places
from toldonce.store.graph.erased import version_tombstones, without_erased
from toldonce.store.graph.plain import from_plain
from toldonce.store.purge import CONVERSATION
from toldonce.store.store import Store

_OF_CONVERSATIONS = ("step:", "contents:")  # hashes of words that never left this machine


def note_own(store: Store, circle: Circle) -> None:
    """Add the purges that were made here to those that travel."""
    new = set(store.entries.purged()) - set(circle.earlier_purges) - circle.purges.keys()
    closed = {place: until for place, until in store.gate.closed_places().items() if until > circle.since}
    _add(circle, {name: times.now() for name in new if not name.startswith(_OF_CONVERSATIONS)}, closed)


def digest_of(purges: Iterable[str], closed: Mapping[str, str]) -> str:
    return derived_id(*sorted(purges), repr(sorted(closed.items())))


def carry_out(runtime: Runtime, circle: Circle, head: Parcel) -> int:
    """Purge here what another machine has, and return how many entries that took."""
    store = runtime.store
    new = {name: at for name, at in head.purges.items() if name not in circle.purges}
    closed = {place: until for place, until in head.places.items() if until > circle.places.get(place, "")}
    entries, targets = store.entries.many(new), []
    for entry in entries:
        if entry.kind in WRITTEN_KINDS and ALONE + entry.id not in head.purges:
            targets.append(with_same_words(runtime, entry))
    for project in store.projects.all():
        by_place = (closed.get(place, "") for place in places(store.gate.aliases_of(project)))
        by_id = "" if store.projects.aliases(project.id, "remote:") else new.get(PROJECT + project.id, "")
        if (until := max(by_place, default="") or by_id) > circle.since:
            new[PROJECT + project.id] = until
            targets.append(_up_to(store, project, until))
    laid = [name for name in new if not name.startswith(PROJECT) and not store.entries.is_purged(name)]
    before = store.entries.count(statuses=None)
    # Erasing rewrites every backup, so all but whole projects go in one.
    together = PurgeTarget(laid=laid)
    for target in targets:
        for name, part in vars(target).items():
            if isinstance(part, list) and not target.project:
                getattr(together, name).extend(part)
    store.gate.close_places((place, until) for place, until in closed.items() if until > circle.since)
    for target in [*(target for target in targets if target.project), *[together] * bool(together.tombstones)]:
        circle.problems += erase(runtime, target)
    _add(circle, new, closed)
    return before - store.entries.count(statuses=None)


def scrub(store: Store, circle: Circle, identity: Identity, carrier: Carrier, marks: Mapping[str, str]) -> None:
    """Delete the parcels with purged text of machines that have yet to hear of it. They write the rest again."""
    digest, tainted = digest_of(circle.purges, circle.places), []
    if not (circle.purges or circle.places):
        return
    for key, mark in marks.items():
        machine_id, _, slot = key.partition("/")
        is_behind = (
            machine_id != circle.own and machine_id in circle.paired and circle.caught_up.get(machine_id) != digest
        )
        if not is_behind or slot == parcels.HEAD or circle.scrubbed.get(key) == digest + mark:
            continue
        try:
            parcel = parcels.unseal(identity, key, carrier.read(key))
        except NewerFormat:
            tainted.append(key)
        else:
            tainted += [key] if parcel and parcel.graph and _holds_purged(store, circle, parcel) else []
        circle.scrubbed[key] = digest + mark
    carrier.delete(tainted)


def _add(circle: Circle, purges: Mapping[str, str], closed: Mapping[str, str]) -> None:
    closed = {place: until for place, until in closed.items() if until > circle.places.get(place, "")}
    if purges or closed:
        circle.purges |= purges
        circle.places |= closed
        circle.sent = {}  # a note may have left a history, and another machine may have deleted parcels of this one


def _up_to(store: Store, project: Project, until: str) -> PurgeTarget:
    """Return the whole project, or only its past if the work here has gone on since."""
    entries, conversations = (
        store.entries.select([project.id], statuses=None),
        Turns(store.db).conversations([project.id]),
    )
    older = [entry for entry in entries if entry.created <= until]
    ended = [each.id for each in conversations if (each.started or "") <= until]
    if len(older) == len(entries) and len(ended) == len(conversations):
        return PurgeTarget(project=project, until=until)
    return PurgeTarget(entries=older, laid=[CONVERSATION + conversation for conversation in ended])


def _holds_purged(store: Store, circle: Circle, parcel: Parcel) -> bool:
    purges, erased = circle.purges, version_tombstones(store)
    until = {
        their_id: projects.purged_until(store, signs) or purges.get(PROJECT + their_id, "")
        for their_id, signs in parcel.projects.items()
    }
    for history in from_plain(parcel.graph).entries:
        conversation = (history.versions[-1].content.source or {}).get("conversation")
        is_of_purged = history.id in purges or f"{CONVERSATION}{conversation}" in purges
        is_past = circle.since < until[history.project] >= history.versions[0].recorded
        if is_of_purged or is_past or without_erased(history.versions, erased) != history.versions:
            return True
    carried = (each.exception for each in parcel.exceptions)
    return any(TOMBSTONE + each.id in purges or f"{CONVERSATION}{each.conversation}" in purges for each in carried)
