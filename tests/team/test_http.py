"""The server's HTTP: bodies, errors, the OpenAPI description and metrics. One database is enough for these."""

import http.client
import json
from contextlib import closing

import pytest
from jsonschema import validate

from bench.team_rig import offer
from tests.team.replies import RECORDS
from toldonce.share.team_protocol import REQUEST_BYTES
from toldonce.team.routes import JOIN_BYTES

pytestmark = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def post_without_body(server, token, path, size):
    """Announce a body and never send it. Return the reply's status and error."""
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request("POST", path, headers={"Authorization": f"Bearer {token}", "Content-Length": str(size)})
        reply = connection.getresponse()
        return reply.status, json.load(reply)["code"]


def test_the_token_and_role_are_checked_before_the_body_is_read(server, admin):
    reader = admin.invite("reader", role="reader")
    for size in (100, REQUEST_BYTES + 1):
        assert post_without_body(server, "tdt_unknown", RECORDS, size) == (401, "unauthorized")
        assert post_without_body(server, reader.token, RECORDS, size) == (403, "refused")
        assert post_without_body(server, reader.token, "/v1/join", size) == (401, "unauthorized")


def test_a_body_is_limited_whether_its_size_is_declared_or_not(server, admin):
    for token, path, limit in ((admin.token, RECORDS, REQUEST_BYTES), (admin.code(), "/v1/join", JOIN_BYTES)):
        assert post_without_body(server, token, path, limit + 1) == (413, "too_large")
        chunked = server.ask(token, "POST", path, content=iter([bytes(limit), b" "]))
        assert chunked.status_code == 413
        assert chunked.json() == {"code": "too_large", "message": f"A request can have {limit:,} bytes."}
        assert server.ask(token, "POST", path, content=bytes(limit)).status_code == 400


def test_a_body_that_does_not_come_is_given_up(server, admin, monkeypatch):
    monkeypatch.setattr("toldonce.team.guard.BODY_SECONDS", 0.05)
    assert post_without_body(server, admin.token, RECORDS, 100) == (400, "bad_input")


@pytest.mark.parametrize("content_type", ["application/json", "application/x-www-form-urlencoded", "text/plain"])
def test_a_body_is_json_whatever_its_type_says(server, admin, content_type):
    headers = {"Authorization": f"Bearer {admin.token}", "Content-Type": content_type}
    reply = server.http.post("/v1/search", content='{"query": "zebras"}'.encode("utf-8-sig"), headers=headers)
    assert reply.json() == {"hits": []}


def test_a_wrong_body_is_bad_input_and_is_not_quoted(admin):
    for body in (b"", b"null", b"[]", b"\xff", rb'{"query": "\ud800"}', b'{"query": "zebras", "k": "1"}', b"zebras"):
        reply = admin("POST", "/v1/search", content=body)
        assert (reply.status_code, reply.json()["code"]) == (400, "bad_input"), body
        assert reply.json()["message"].startswith("The body is wrong: ") and "zebras" not in reply.text


def test_other_paths_and_methods_get_an_error_in_json_and_head_works(server):
    for method, path, status in (("GET", "/docs", 404), ("GET", "/redoc", 404), ("PUT", "/v1/me", 405)):
        reply = server.ask(None, method, path)
        assert (reply.status_code, reply.json()["code"]) == (status, "no_route")
    head = server.ask(None, "HEAD", "/health")
    assert (head.status_code, head.content, head.headers["cache-control"]) == (200, b"", "no-store")


def test_a_crash_is_logged_whole_and_reported_vaguely(server, admin, monkeypatch, caplog):
    monkeypatch.setattr(server.team.records, "projects", lambda access: {}["private detail"])
    reply = admin("GET", "/v1/me")
    assert (reply.status_code, reply.json()["code"]) == (500, "failed")
    assert "private detail" in caplog.text and "private detail" not in reply.text


def test_replies_fit_the_openapi_description(server, admin):
    description = server.ask(None, "GET", "/openapi.json").json()
    admin.publish("shop", offer(admin.identity, "First."))
    for path in ("/health", "/v1/me", "/v1/members", "/v1/audit", "/v1/projects/{project}/records"):
        responses = description["paths"][path]["get"]["responses"]
        assert set(responses) == {"200", "default"}
        schema = responses["200"]["content"]["application/json"]["schema"]
        validate(admin("GET", path.format(project="shop")).json(), schema | {"components": description["components"]})
    assert description["paths"]["/v1/audit"]["get"]["security"] == [{"token": ["admin"]}]


def test_metrics_count_each_request_by_route_and_status(server, admin):
    admin("GET", "/v1/me")
    server.ask(None, "GET", "/v1/me")
    metrics = server.ask(None, "GET", "/metrics").text
    assert 'toldonce_team_requests_total{route="standing",status="401"} 1.0\n' in metrics
    assert 'toldonce_team_request_seconds_count{route="standing"} 2.0\n' in metrics
    assert "_created" not in metrics
