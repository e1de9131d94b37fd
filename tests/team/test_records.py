"""Publishing and pulling records, and what the server checks of them."""

import json
import threading

import pytest
from pydantic import RootModel

from bench.team_rig import offer
from tests.share.people import SECRET
from tests.team.replies import RECORDS, texts
from toldonce.model import times
from toldonce.share.records import RECORD_BYTES, Record
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import BATCH_RECORDS, REQUEST_BYTES
from toldonce.team import records as record_log


def edited(account, change):
    """Return a signed offer whose JSON was changed first, as another version of toldonce might write it."""
    body = json.loads(offer(account.identity, "Zebras pay late.").body)
    change(body, body["graph"]["entries"][0]["versions"][0])
    return Signed.of(account.identity, "record", RootModel[dict](body))


def test_a_retry_stores_nothing_twice_and_pages_follow_on(admin):
    records = [offer(admin.identity, f"Note {number}") for number in range(5)]
    assert admin.publish("shop", *records[:3], records[0]).json() == {"stored": 3, "sequence": 3}
    assert admin.publish("shop", *records).json() == {"stored": 2, "sequence": 5}
    pages = [admin("GET", f"{RECORDS}?after={after}&limit=2").json() for after in (0, 2, 4, 5)]
    assert [(page["cursor"], page["more"]) for page in pages] == [(2, True), (4, True), (5, False), (5, False)]
    assert [text for page in pages for text in texts(page["records"])] == [f"Note {number}" for number in range(5)]
    assert admin("GET", f"{RECORDS}/{records[3].id}").json()["record"] == records[3].model_dump()


def test_a_page_is_bounded_in_bytes_too(admin):
    admin.publish("shop", *(offer(admin.identity, "word " * 180_000, kind="document") for _ in range(6)))
    page = admin("GET", RECORDS).json()
    assert (page["cursor"], page["more"]) == (4, True)


def test_a_slow_commit_is_not_overtaken(admin, monkeypatch):
    """Were the second record visible before the first, a cursor would pass the first for good."""
    other = admin.invite("other")
    admin.publish("shop", offer(admin.identity, "Zero"))
    appended, release, append = threading.Event(), threading.Event(), record_log._append

    def slowly(*arguments):
        append(*arguments)
        if not appended.is_set():
            appended.set()
            release.wait(30)

    monkeypatch.setattr(record_log, "_append", slowly)
    slow = threading.Thread(target=admin.publish, args=("shop", offer(admin.identity, "Slow")))
    quick = threading.Thread(target=other.publish, args=("shop", offer(other.identity, "Quick")))
    slow.start()
    appended.wait(30)
    quick.start()
    quick.join(0.5)
    with admin.server.db.reading() as sql:
        visible = sql.rows("SELECT sequence FROM records")
    release.set()
    slow.join()
    quick.join()
    assert visible == [(1,)]
    assert texts(admin("GET", RECORDS).json()["records"]) == ["Zero", "Slow", "Quick"]


def test_bad_and_oversized_requests_are_refused_whole(admin):
    sound = offer(admin.identity, "Sound.")
    replies = {
        "conversations are never shared": admin.publish("shop", sound, offer(admin.identity, "Hi.", kind="turn")),
        "holds a secret": admin.publish("shop", sound, offer(admin.identity, f"Use {SECRET}")),
        f"{RECORD_BYTES:,}": admin.publish("shop", offer(admin.identity, "x" * RECORD_BYTES, kind="document")),
        f"at most {BATCH_RECORDS}": admin.publish("shop", *[sound] * (BATCH_RECORDS + 1)),
        f"{REQUEST_BYTES:,}": admin("POST", RECORDS, content=iter([bytes(REQUEST_BYTES), b" "])),
        "Invalid JSON": admin("POST", RECORDS, content=b"[" * 100_000),
        "lower-case": admin.publish("shop%00'; DROP TABLE records", sound),
        "after": admin("GET", f"{RECORDS}?after={10**30}"),
        "limit": admin("GET", f"{RECORDS}?limit=many"),
    }
    for cause, reply in replies.items():
        assert reply.is_client_error and cause in reply.json()["message"], cause
    assert admin("GET", "/v1/me").json()["projects"] == []


def test_a_withdrawal_erases_only_its_signers_records(server, admin):
    member, entry = admin.invite("member"), "a" * 32

    def withdrawal(account):
        return Signed.of(account.identity, "record", Record(type="withdrawal", entry=entry, at=times.now()))

    admin.publish("shop", offer(admin.identity, "Zebras pay late.", entry=entry))
    member.publish("shop", withdrawal(member))
    assert len(admin.search("zebras")) == 1
    admin.publish("shop", withdrawal(admin))
    assert admin.search("zebras") == []
    assert "zebra" not in server.everything_stored().lower()


def test_what_a_newer_version_writes_passes_whole_and_is_found(admin):
    def newer(body, version):
        version["content"] |= {"kind": "recipe", "caveat": "Okapis pay never.", "symbols": [{"name": "giraffe"}]}
        version["author"] = "robot"
        body["graph"]["links"] = [{"source": body["entry"], "target": "b" * 32, "type": "inspires"}]
        for level in (body, body["graph"], body["graph"]["entries"][0], version):
            level["novelty"] = {"since": 2}

    record = edited(admin, newer)
    assert admin.publish("shop", record).json() == {"stored": 1, "sequence": 1}
    assert [stored["record"] for stored in admin("GET", RECORDS).json()["records"]] == [record.model_dump()]
    assert [len(admin.search(word)) for word in ("zebras", "okapis", "giraffe", "recipe")] == [1, 1, 1, 1]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_broken_envelope_and_a_secret_in_any_field_are_refused(admin):
    stray_link = {"source": "a" * 32, "target": "b" * 32}
    changes = [
        ("holds a secret", lambda body, version: version["content"].update(caveat=[{"use": SECRET}])),
        ("holds a secret", lambda body, version: version["content"].update(login={"password": "c0rrect-h0rse-9!"})),
        ("holds a secret", lambda body, version: version["content"].update(password="c0rrect-h0rse-9!")),
        ("holds a secret", lambda body, version: version.update(note=SECRET)),
        ("holds a secret", lambda body, version: body.update(novelty=SECRET)),
        ("its entry and no other", lambda body, version: body.update(entry="c" * 32)),
        ("does not touch its entry", lambda body, version: body["graph"].update(links=[stray_link])),
        ("only an offer has a graph", lambda body, version: body.update(type="withdrawal")),
        ("valid dictionary", lambda body, version: body.pop("graph")),
        ("versions.0.version", lambda body, version: version.update(version=2**63)),
        ("content.kind", lambda body, version: version["content"].update(kind=["turn"])),
    ]
    for cause, change in changes:
        reply = admin.publish("shop", edited(admin, change))
        assert reply.is_client_error and cause in reply.json()["message"], reply.text
        assert SECRET not in reply.text
    assert admin("GET", "/v1/me").json()["projects"] == []


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("first", "second", "hits"),
    [
        ({"why": "Okapis"}, {"how": "Giraffes"}, [1, 1]),
        ({"status": "archived"}, {"how": "Giraffes"}, [0, 0]),
        ({"kind": "recipe"}, {"kind": "recipe", "how": "Giraffes"}, [0, 1]),
    ],
)
def test_edits_made_apart_are_indexed_as_members_merge_them(admin, first, second, hits):
    def fork(body, root):
        body["graph"]["entries"][0]["versions"] += [
            root | {"id": digit * 32, "version": 2, "parents": [root["id"]], "content": root["content"] | edit}
            for digit, edit in (("2", second), ("1", first))
        ]

    assert admin.publish("shop", edited(admin, fork)).is_success
    assert [len(admin.search(word)) for word in ("okapis", "giraffes")] == hits
