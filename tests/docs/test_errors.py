"""The errors that programs tell apart: exit codes, HTTP statuses, error codes and `ToldonceError`."""

import pytest

import toldonce
from tests.compatibility.user import User, request

ENTRY = {"kind": "observation", "name": "taken", "text": "It is taken."}
WRONG_CALLS = [
    ("remember", {"kind": "observation"}, 400, "bad_input"),
    ("recall", {"colour": "red"}, 400, "bad_input"),
    ("read", {"name": "no-such-entry"}, 404, "not_found"),
    ("remember", ENTRY | {"text": "Something else."}, 409, "conflict"),
    ("remember", {"kind": "observation", "text": "word " * 20_001}, 413, "too_large"),
]


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with User(tmp_path_factory.mktemp("errors")) as user:
        user.toldonce("remember", ENTRY["kind"], ENTRY["text"], "--name", ENTRY["name"])
        user.url, user.token = user.start_daemon(), (user.home / "token").read_text()
        yield user


def error_of(answer):
    error = answer.json()["error"]
    assert isinstance(error["message"], str)
    return answer.status_code, error["code"]


@pytest.mark.parametrize(("operation", "arguments", "status", "code"), WRONG_CALLS, ids=[c[3] for c in WRONG_CALLS])
def test_a_wrong_call_fails_alike_everywhere_and_changes_nothing(operation, arguments, status, code, user):
    answer = request("POST", f"{user.url}/memory/{operation}?project=shop", user.token, json=arguments)
    assert error_of(answer) == (status, code)
    done = user.run("toldonce", "call", operation, "-", stdin=answer.request.content.decode(), expect=2)
    assert (done.stdout, bool(done.stderr)) == ("", True)
    with user.memory() as memory:
        with pytest.raises(toldonce.ToldonceError) as raised:
            memory.call(operation, **arguments)
        assert raised.value.code == code
        assert [entry.text for entry in memory.list().entries] == [ENTRY["text"]]


def test_http_turns_away_strangers_pages_and_operations_on_files(user):
    recall, page = f"{user.url}/memory/recall", {"Origin": "https://page.example.invalid"}
    assert error_of(request("POST", recall)) == (401, "unauthorized")
    assert error_of(request("GET", f"{user.url}/memory/openapi.json")) == (401, "unauthorized")
    assert error_of(request("POST", recall, user.token, headers=page)) == (403, "refused")
    assert error_of(request("POST", f"{user.url}/memory/purge", user.token)) == (404, "not_found")


@pytest.mark.parametrize("command", ["no-such-command", "list --no-such-option", "read", "import no-such-file.md"])
def test_bad_input_exits_2(command, user):
    assert user.run("toldonce", *command.split(), expect=2).stderr


def test_a_fault_in_the_settings_exits_2_and_is_named(tmp_path):
    user = User(tmp_path / "reader")
    user.write(".toldonce/config.toml", "no_such_key = 1\n")
    assert "config.toml" in user.run("toldonce", "list", expect=2).stderr


def test_with_a_corrupt_store_commands_exit_1(tmp_path):
    user = User(tmp_path / "reader")
    user.write(".toldonce/memory.db", "not a database " * 100)
    assert "memory.db" in user.run("toldonce", "list", expect=1).stderr
    user.run("toldonce", "doctor", expect=1)
    with user.memory() as memory, pytest.raises(toldonce.ToldonceError) as raised:
        memory.list()
    assert raised.value.code == "unavailable"
