"""Amending reasoning from an entry's page."""

import re

from tests.web.signed_in import text_of


def test_judging_unlinking_extending_and_finishing(visitor, memory):
    steps = [
        {"name": "faster", "kind": "goal", "text": "Faster."},
        {"name": "dns", "kind": "hypothesis", "text": "It is DNS."},
        {"name": "hosts", "kind": "decision", "text": "Pin the hosts."},
    ]
    saved = memory.chain("hunt", "Timeouts.", steps)
    hunt, goal, dns, _ = (f"entry/{entry.id}" for entry in (saved.entry, *saved.added))
    visitor.post(f"{dns}/judge", verdict="disproven", note="It hangs by IP too.")
    memory.remember(
        "observation", "A slow lookup.", name="log", links=[{"type": "confirms", "to": "dns", "weight": 0.2}]
    )
    page = visitor.get(dns)
    assert "evidence conflicts" in page and "evidence conflicts" in visitor.get("entries")
    page = visitor.post(f"{dns}/unlink", link=re.search(r'value="(in confirms \w+)"', page)[1])
    assert "Removed the link" in page and "evidence conflicts" not in page
    assert memory.read("dns").entry.evidence == "It hangs by IP too."
    visitor.post(f"{dns}/unlink", 400, link="")

    memory.remember("decision", "Pool them.", name="pool", links=[{"type": "replaces", "to": "hosts", "weight": 1}])
    assert "It ends in hosts, which was reversed" in text_of(visitor.get(hunt))
    assert "which was reversed" not in visitor.post(f"{hunt}/extend", step="pool")
    assert "Reopen" in visitor.post(f"{goal}/finish")
    assert memory.read("faster").entry.progress == "done"
