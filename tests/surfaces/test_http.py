import jsonschema
import pytest
from starlette.testclient import TestClient

from tests.support import UV_RULE
from toldonce import limits
from toldonce.daemon.app import application
from toldonce.ipc.control import token


@pytest.fixture
def http(runtime):
    headers = {"Authorization": f"Bearer {token(runtime.home)}"}
    with TestClient(application(runtime), "http://127.0.0.1:7411", headers=headers) as client:
        yield client


def test_operations_over_http(http, project):
    assert http.post("/memory/remember", json=UV_RULE).json()["error"]["code"] == "bad_input"
    assert http.post("/memory/remember", json=UV_RULE | {"project": str(project)}).json()["entry"]["version"] == 1
    assert http.post("/memory/recall?project=shop", json={"query": "pip"}).json()["hits"][0]["name"] == "uv-not-pip"
    assert http.post("/memory/recall", json={"query": "pip"}).json()["hits"][0]["name"] == "uv-not-pip"
    assert http.post("/memory/remember?project=shop", json=UV_RULE).status_code == 409
    bare = http.post("/memory/remember?project=shop&as=agent", json={"kind": "rule", "text": "X."})
    assert "also needs" in bare.json()["error"]["message"]


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/memory/export", b"{}", 404),
        ("/memory/recall", b"[1]", 400),
        ("/memory/recall", b"[" * 100_000, 400),
    ],
    ids=["local operation", "no object", "deep"],
)
def test_bad_requests(http, path, body, status):
    assert http.post(path, content=body).status_code == status


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_past_the_limit_gets_the_json_error(http, is_chunked):
    def post(size):
        body = b"{}".ljust(size)
        return http.post("/memory/list", content=iter([body]) if is_chunked else body)

    assert post(limits.REQUEST_BYTES).status_code == 200
    refused = post(limits.REQUEST_BYTES + 1)
    assert ("content-length" not in refused.request.headers) == is_chunked
    assert refused.status_code == 413
    assert refused.json() == {"error": {"code": "too_large", "message": "A request may have 8,388,608 bytes at most."}}


def test_an_operations_own_limit_keeps_its_message(http):
    refused = http.post("/memory/recall?as=agent", json={"query": "x" * (limits.QUERY_CHARACTERS + 1)})
    assert refused.status_code == 413 and refused.json()["error"]["message"].startswith("query has")


@pytest.mark.parametrize("path", ["/memory/list", "/memory/openapi.json", "/mcp", "/sse", "/messages/"])
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Host": "elsewhere.invalid:7411"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
    ],
)
def test_every_route_is_guarded(http, path, headers, status):
    response = http.post(path, json={}, headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_mcp_accepts_a_client_that_takes_only_json(http):
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert len(http.post("/mcp", json=listing, headers={"Accept": "application/json"}).json()["result"]["tools"]) == 10


def test_the_description_fits_what_comes_back(http, project):
    description = http.get("/memory/openapi.json").json()
    schema = description["paths"]["/memory/remember"]["post"]["responses"]["200"]["content"]["application/json"][
        "schema"
    ]
    result = http.post("/memory/remember", params={"project": str(project)}, json=UV_RULE).json()
    validator = jsonschema.Draft202012Validator(schema | {"components": description["components"]})
    assert validator.is_valid(result)
    assert not validator.is_valid({"entry": {}})
