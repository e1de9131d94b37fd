import json
import threading

import pytest

from bench.team_rig import offer
from tests.share.people import SECRET
from toldonce.errors import Unavailable
from toldonce.model import times
from toldonce.share.records import RECORD_BYTES, Record
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import BATCH_RECORDS, REQUEST_BYTES
from toldonce.team import records as ledger
from toldonce.team.database import open_database

RECORDS = "/v1/projects/shop/records"


def texts(found):
    bodies = (json.loads(each["record"]["body"]) for each in found)
    return [body["graph"]["entries"][0]["versions"][0]["content"]["text"] for body in bodies if "graph" in body]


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
    appended, release, append = threading.Event(), threading.Event(), ledger._append

    def slowly(*arguments):
        append(*arguments)
        if not appended.is_set():
            appended.set()
            release.wait(30)

    monkeypatch.setattr(ledger, "_append", slowly)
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
        "weight": admin.publish("shop", offer(admin.identity, "Heavy.", weight=9.0)),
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


def test_search_takes_any_words_and_ranks_rare_ones_first(admin):
    notes = ["Don't pass --no-cache to the C++ build.", "先清理缓存再运行pytest", "Refunds go through the outbox.\0"]
    admin.publish("shop", *(offer(admin.identity, text) for text in notes))
    for start in (0, 200):
        filler = (f"The {('build', 'deploy')[n % 2]} of service {n} is slow." for n in range(start, start + 200))
        admin.publish("shop", *(offer(admin.identity, text) for text in filler))
    for query, expected in (("c++ build", 0), ("--no-cache", 0), ("缓存", 1), ('"refund" NOT (slow', 2)):
        assert texts(admin.search(query))[0] == notes[expected], query
    assert admin.search("\" ' ? % \0") == []


def test_search_finds_common_words_together_among_many(admin):
    admin.publish("shop", *(offer(admin.identity, f"Build {n}") for n in range(200)))
    admin.publish("shop", *(offer(admin.identity, f"Deploy {n}") for n in range(200)))
    admin.publish("shop", offer(admin.identity, "Build, then deploy."))
    admin.publish("shop", *(offer(admin.identity, f"Build {n}") for n in range(200)))
    admin.publish("shop", *(offer(admin.identity, f"Deploy {n}") for n in range(200)))
    assert texts(admin.search("deploy build", k=1)) == ["Build, then deploy."]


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


def test_words_are_indexed_again_when_the_analyser_changes(server, admin):
    admin.publish("shop", offer(admin.identity, "Zebras pay late."))
    with server.db.writing() as sql:
        sql.rows("UPDATE latest SET words = 'outdated'")
        sql.rows("UPDATE analyser SET edition = -1")
    assert admin.search("zebras") == []
    server.team.ledger.refresh_words()
    assert texts(admin.search("zebras")) == ["Zebras pay late."]


def test_a_newer_database_is_left_alone(server, database):
    with server.db.writing() as sql:
        sql.rows("INSERT INTO formats VALUES (2)" if "://" in database else "PRAGMA user_version = 2")
    with pytest.raises(Unavailable, match="newer toldonce"):
        open_database(database)


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_the_server_outlives_a_restart_of_postgresql(admin, cluster):
    admin.publish("shop", offer(admin.identity, "Before."))
    cluster.control("restart")
    assert [admin("GET", "/health").status_code for _ in range(2)] == [503, 200]
    assert texts(admin("GET", RECORDS).json()["records"]) == ["Before."]
