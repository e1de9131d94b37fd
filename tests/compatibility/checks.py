"""Checks that the tests of several formats share."""

import re
import time
from contextlib import closing

import apsw

from tests.compatibility.story import RULE

_COMMENT_OR_TOKEN = re.compile(r"""--[^\n]*|/\*.*?\*/|('[^']*'|"[^"]*"|\w+|\S)""", re.DOTALL)


def assert_rule(memory):
    rule = memory.read(RULE["name"]).entry
    assert {field: getattr(rule, field) for field in RULE} == RULE


def assert_written_entries(memory):
    assert_rule(memory)
    assert memory.read("kafka").entry.why == "Redis lost jobs"
    assert memory.read("spec").entry.text == "  先清理缓存\r\nline two\n"
    task, guess = memory.read("migrate").entry, memory.read("slow-disk").entry
    assert (task.due, task.remind_days, guess.verdict, guess.evidence) == ("2027-03-01", 3, "disproven", "it was DNS")
    assert memory.recall("缓存").hits[0].name == "spec"


def assert_link(memory):
    assert "grew from [redis] (0.8" in memory.tool("read", {"name": "one-worker"})


def assert_history(memory):
    assert_link(memory)
    assert len(memory.read(RULE["name"]).history) == 2
    assert memory.read("redis").entry.status == "replaced"
    assert memory.read("why-kafka").entry.steps == ["redis", "kafka"]


def rows(database, sql):
    with closing(apsw.Connection(str(database), flags=apsw.SQLITE_OPEN_READWRITE)) as db:
        db.set_busy_timeout(60_000)
        return db.execute(sql).fetchall()


def layout(database):
    """Return the format number and every definition in an SQLite file, without comments and spacing."""
    definitions = rows(database, "SELECT name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'")
    tokens = {name: " ".join(filter(None, _COMMENT_OR_TOKEN.findall(sql))) for name, sql in definitions}
    return rows(database, "PRAGMA user_version"), tokens


def assert_sound_and_current(old, fresh):
    assert layout(old) == layout(fresh)
    assert rows(old, "PRAGMA integrity_check") == [("ok",)]
    assert rows(old, "PRAGMA foreign_key_check") == []


def wait_for(user, is_done):
    """Wait for the user's daemon to do something. A logged fault ends the wait; so does pytest's own timeout."""
    log = user.home / "daemon.log"
    while not is_done():
        assert not (log.exists() and log.read_text()), log.read_text()
        time.sleep(0.1)
