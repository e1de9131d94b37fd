import json

import pytest

from tests.support import files_holding
from toldonce.errors import BadInput
from toldonce.share.peers import CARD_BYTES


def test_a_memory_keeps_its_keys_when_renamed(alice, bob):
    before = alice.whoami()
    after = alice.whoami(name="Alice Smith")
    assert (after.name, after.id, after.age_recipient) == ("alice-smith", before.id, before.age_recipient)
    assert before.id != bob.id


def test_private_keys_are_in_the_store_and_nowhere_else(alice):
    age_key, signing_key = str(alice.identity.age_key), alice.identity.signing_key.private_bytes_raw().hex()
    assert {path.name for path in files_holding(alice.root, age_key)} <= {"memory.db", "memory.db-wal"}
    assert not files_holding(alice.root, signing_key)
    assert set(json.loads(json.loads(alice.card.read_text())["body"])) == {"name", "recipient"}
    assert age_key not in repr(alice.identity)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: f"\r\n{json.dumps(json.loads(text), indent=2)}\n\n".replace("\n", "\r\n").encode(),
    ],
)
def test_a_card_survives_an_editor(alice, bob, saved):
    bob.card.write_bytes(saved(bob.card.read_text()))
    alice.trust(peer=str(bob.card))
    assert [(peer.id, peer.trusted) for peer in alice.peer_list().peers] == [(bob.id, True)]


def test_a_card_with_a_swapped_key_is_refused(alice, bob):
    bob.card.write_text(bob.card.read_text().replace(bob.identity.recipient, alice.identity.recipient))
    with pytest.raises(BadInput, match="signature does not match"):
        alice.trust(peer=str(bob.card))
    assert alice.peer_list().peers == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "not a card"), (b"\xff\xfe", "UTF-8"), (b"[" * 5000, "not a card"), (b" " * (CARD_BYTES + 1), "too large")],
)
def test_what_is_no_card_is_named_as_such(alice, data, cause):
    alice.card.write_bytes(data)
    with pytest.raises(BadInput, match=cause):
        alice.trust(peer=str(alice.card))


def test_two_peers_of_one_name_are_never_confused(alice, bob, person):
    other = person("other")
    other.whoami(name="bob")
    other.peer_card(out=other.card)
    for card in (bob.card, other.card):
        alice.trust(peer=str(card))
    with pytest.raises(BadInput, match="Give the whole id"):
        alice.untrust(peer="bob")
    alice.untrust(peer=other.id)
    assert {peer.id: peer.trusted for peer in alice.peer_list().peers} == {bob.id: True, other.id: False}
