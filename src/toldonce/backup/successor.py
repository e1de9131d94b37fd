"""Whose a restored store is. In its own home it stays itself; in another it becomes a machine of its own."""

import hashlib
from dataclasses import replace

from toldonce.errors import ToldonceError
from toldonce.home import Home
from toldonce.share.consent.succession import set_own_machine, voucher_for
from toldonce.share.feeds import Feeds
from toldonce.share.identity import Identity, replace_identity, stored_identity
from toldonce.share.membership import drop_membership, has_team, membership, save_membership
from toldonce.share.peers import Peer
from toldonce.share.team import calls
from toldonce.share.team_client import TeamClient, TokenRefused, join
from toldonce.store.flags import BORROWED_TOKEN, MACHINES, MADE_IN
from toldonce.store.store import Store
from toldonce.system.births import folder_mark

_HOW_IT_JOINS = (
    "It joins your paired machines at the next sync, unless the original was removed from them: "
    "then run `toldonce machines pair` on one of those."
)
_HOW_TO_PAIR = "To keep the two the same, run `toldonce machines pair`."


def settle_identity(home: Home, live: Store | None, restored: Store) -> list[str]:
    """Give a backup's draft the keys, token and pairing that it is to have here. `live` is None for a damaged store."""
    earlier, present = stored_identity(restored), stored_identity(live) if live else None
    if not (present or earlier):
        return []
    if live and present:
        # Neither a key nor the removal of a machine is taken back.
        if earlier and earlier.id != present.id:
            present = _succeed(restored, earlier, present)
        replace_identity(restored, present)
        if has_team(live) and (not has_team(restored) or not earlier or earlier.id != present.id):
            if has_team(restored) and membership(restored)[::2] != membership(live)[::2]:
                _drop_team_feeds(restored)
            save_membership(restored, membership(live))
            restored.flags.set(BORROWED_TOKEN, live.flags.get(BORROWED_TOKEN))
        if live.flags.get(MACHINES) or not earlier or earlier.id == present.id:
            restored.flags.set(MACHINES, live.flags.get(MACHINES))
        return []
    made_in = restored.flags.get(MADE_IN)
    if not earlier or (made_in == folder_mark(home.root) if made_in else live is None):
        return []
    successor = _succeed(restored, earlier, Identity.generate(earlier.name))
    replace_identity(restored, successor)
    pairing = _HOW_IT_JOINS if restored.flags.get(MACHINES) else _HOW_TO_PAIR
    return [f"The backup is from another home, so this is a machine of its own now, with new keys. {pairing}"]


def _succeed(restored: Store, earlier: Identity, successor: Identity) -> Identity:
    replace_identity(restored, successor)
    set_own_machine(restored, Peer(earlier.id, earlier.name, earlier.recipient), is_own=True)
    restored.flags.set(BORROWED_TOKEN, _digest(restored) if has_team(restored) else None)
    if pairing := restored.flags.get(MACHINES):
        # Or this machine could read the other's parcels after it was removed.
        restored.flags.set(MACHINES, pairing | {"key": ""})
    age_keys = successor.earlier | earlier.earlier | {earlier.id: str(earlier.age_key)}
    return replace(successor, voucher=voucher_for(earlier, successor.id).model_dump_json(), earlier=age_keys)


def rejoin_team(store: Store) -> list[str]:
    """Trade the token that came with a backup for one of this machine's own. Return what to tell."""
    if not (borrowed := store.flags.get(BORROWED_TOKEN)):
        return []
    lines = []
    if has_team(store) and borrowed == _digest(store):
        before = membership(store)
        try:
            with TeamClient.of(store) as client:
                joined = join(store, before.url, calls.invite_machine(client).code)
        except TokenRefused:
            drop_membership(store)
            lines = [f"The backup's token of {before.organisation} is no longer valid. Ask for a new invite."]
        except ToldonceError as error:
            return [f"It has no token of its own for {before.organisation} yet, and the daemon tries again. {error}"]
        else:
            save_membership(store, before._replace(token=joined.token))
            lines = [f"It has joined {before.organisation} as a further machine of {joined.member.name}."]
    store.flags.set(BORROWED_TOKEN, None)
    return lines


def _digest(store: Store) -> str:
    return hashlib.sha256(membership(store).token.encode()).hexdigest()


def _drop_team_feeds(store: Store) -> None:
    """Forget the feeds of another organisation, to which nothing must flow unasked."""
    for feed in Feeds(store).select("team"):
        Feeds(store).remove(feed)
