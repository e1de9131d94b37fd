import os
import shutil
import time
from datetime import datetime, timedelta

import pytest

from tests.support import UV_RULE, files_holding
from toldonce import Memory
from toldonce.backup import automatic
from toldonce.backup.operations import back_up_if_changed
from toldonce.errors import BadInput, NotFound


def spoil(path):
    path.write_bytes(path.read_bytes()[:100] + b"\xff" * 20_000)


def test_one_is_due_after_a_change_once_the_last_is_an_hour_old(memory, runtime):
    assert not automatic.is_due(runtime.home)
    memory.remember(**UV_RULE)
    assert automatic.is_due(runtime.home)
    assert back_up_if_changed(runtime) == back_up_if_changed(runtime) == []
    (made,) = automatic.candidates(runtime.home)
    memory.remember(kind="task", text="Sweep the pen.")
    assert not automatic.is_due(runtime.home)
    for hours in (-2, 3 * 365 * 24):
        os.utime(made, (0, time.time() + hours * 3600))
        assert automatic.is_due(runtime.home)


def test_rotation_keeps_recent_days_and_weeks_and_all_that_the_person_made(memory, runtime):
    memory.remember(**UV_RULE)
    own, start = memory.backup().path, datetime(2026, 3, 2, 9)
    moments = [start + timedelta(days=day, hours=hour) for day in range(26) for hour in (0, 5)]
    for number, moment in enumerate([start + timedelta(days=999), *moments], 1):
        (own.parent / f"auto-{number:04}-{moment:%Y%m%d-%H%M%S}.db").touch()
        automatic.rotate(runtime.home)
    kept = sorted(path.name[14:21] for path in own.parent.glob("auto-*"))
    assert kept == ["0315-14", "0322-14", "0325-14", "0326-14", "0327-09", "0327-14"]
    assert own.exists()


def test_a_failure_is_kept_until_one_succeeds(memory, runtime, monkeypatch):
    memory.remember(**UV_RULE)
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1000))
        assert "nearly full" in back_up_if_changed(runtime)[0]
    assert "nearly full" in automatic.last_failure(runtime.home)
    assert not automatic.is_due(runtime.home)
    assert back_up_if_changed(runtime) == []
    assert automatic.last_failure(runtime.home) is None


@pytest.mark.parametrize("mishap", [spoil, lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_plain_restore_takes_the_newest_sound_backup_and_a_damaged_store_replaces_none(memory, runtime, home, mishap):
    memory.remember(**UV_RULE)
    back_up_if_changed(runtime)
    memory.remember(kind="task", text="Sweep the pen.")
    back_up_if_changed(runtime)
    memory.close()
    runtime.close()
    backups = automatic.candidates(runtime.home)
    spoil(backups[0])
    mishap(home / "memory.db")
    back_up_if_changed(runtime)
    runtime.close()
    assert automatic.candidates(runtime.home) == backups

    assert f"Passed over {backups[0]}" in memory.restore().render()
    assert [entry.name for entry in memory.list().entries] == ["uv-not-pip"]


def test_plain_restore_asks_before_it_replaces_a_sound_store(memory, runtime):
    memory.remember(**UV_RULE)
    with pytest.raises(NotFound, match="no sound backup"):
        memory.restore()
    back_up_if_changed(runtime)
    memory.forget(name="uv-not-pip")
    with pytest.raises(BadInput, match="The store is sound"):
        memory.restore()
    assert memory.restore(yes=True).entries == len(memory.list().entries) == 1


@pytest.mark.parametrize("there", ["nothing", "a plain store", "a damaged store"])
def test_an_encrypted_backup_stays_encrypted_on_a_new_machine(memory, project, tmp_path, there):
    memory.remember(kind="rule", name="feeding", text="Feed the quokka first.")
    memory.encryption(state="on", key_file=tmp_path / "key")
    backup = memory.backup(path=tmp_path / "moved.db").path
    with Memory(tmp_path / "new", project) as new:
        if there != "nothing":
            new.remember(**UV_RULE)
            new.close()
        if there == "a damaged store":
            spoil(tmp_path / "new" / "memory.db")
        assert "Encryption is on" in new.restore(path=backup, key_file=tmp_path / "key").render()
        assert new.recall(query="quokka").hits[0].name == "feeding"
        assert files_holding(tmp_path / "new", "quokka") == []
