"""The audit log, and how long it keeps an event."""

from bench.team_rig import offer
from toldonce.model import times
from toldonce.team import audit


def age_events(db, days):
    with db.writing() as sql:
        sql.rows("UPDATE audit SET at = ?", times.shifted(times.now(), days=-days))


def actions(admin):
    return [event["action"] for event in admin("GET", "/v1/audit").json()["events"]]


def test_the_audit_log_shows_who_did_what_without_their_words(admin):
    member = admin.invite("member")
    member.publish("shop", offer(member.identity, "Zebras pay late."))
    member("GET", "/v1/projects/shop/records")
    member.search("zebras")
    member("GET", "/v1/audit")
    admin("DELETE", f"/v1/members/{member.identity.id}")
    log = admin("GET", "/v1/audit")
    events = log.json()["events"]
    assert [(event["member"].partition("#")[0], event["action"]) for event in events[:7]] == [
        ("admin-of-acme", "revoke"),
        *(("member", action) for action in ("denied", "search", "pull", "publish", "join")),
        ("admin-of-acme", "invite"),
    ]
    assert "zebras" not in log.text.lower()
    assert admin("GET", f"/v1/audit?before={events[1]['number']}&limit=2").json()["events"] == events[2:4]


def test_a_refusal_is_logged_with_its_route(admin):
    member = admin.invite("member", projects=["shop"])
    member("GET", "/v1/members")
    member.publish("payroll", offer(member.identity, "Mine."))
    events = admin("GET", "/v1/audit?limit=2").json()["events"]
    assert [(event["action"], event["detail"]) for event in events] == [("denied", "publish"), ("denied", "members")]


def test_only_events_past_the_limit_are_trimmed(server, admin):
    age_events(server.db, audit.KEPT_DAYS - 1)
    admin.search("zebras")
    for days, left in ((audit.KEPT_DAYS, 3), (0, 3), (audit.KEPT_DAYS - 2, 1)):
        with audit.trimming(server.db, days):
            pass
        assert actions(admin) == ["search", "join", "invite"][:left], days


def test_trimming_goes_in_batches_and_no_number_is_used_twice(server, admin, monkeypatch):
    monkeypatch.setattr(audit, "_TRIM_BATCH", 2)
    for _ in range(4):
        admin.search("zebras")
    age_events(server.db, 2)
    assert [audit.trim_batch(server.db, 1) for _ in range(4)] == [2, 2, 1, 0]
    admin.search("zebras")
    assert audit.trim_batch(server.db, 1) == 1
    assert [event["number"] for event in admin("GET", "/v1/audit").json()["events"]] == [7]
