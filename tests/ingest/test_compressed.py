"""Codex compresses its old rollouts."""

import sys

from tests.ingest.transcripts import codex_event, codex_meta, turns_of, write_lines


def compress(path):
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    packed = path.with_name(f"{path.name}.zst")
    packed.write_bytes(zstd.compress(path.read_bytes()))
    path.unlink()
    return packed


def rollout(folder, project, name, *prompts):
    events = [codex_event("user_message", message=prompt) for prompt in prompts]
    return write_lines(folder / f"rollout-{name}.jsonl", [codex_meta(project, id=name), *events])


def test_a_rollout_is_read_once_in_whichever_form_it_is(memory, user_home, project):
    sessions = user_home / ".codex/sessions"
    known = rollout(sessions, project, "known", "First.")
    memory.call("ingest")
    compress(known)
    compress(rollout(user_home / ".codex/archived_sessions", project, "old", "Old."))
    memory.call("ingest")
    assert sorted(turns_of(memory)) == ["First.", "Old."]
    rollout(sessions, project, "known", "First.", "Resumed.")
    memory.call("ingest")
    assert sorted(turns_of(memory)) == ["First.", "Old.", "Resumed."]


def test_one_can_be_named_and_so_can_its_folder(memory, tmp_path, project):
    memory.call("ingest", paths=[compress(rollout(tmp_path / "a", project, "a", "Named."))])
    memory.call("ingest", paths=[compress(rollout(tmp_path / "b", project, "b", "Below.")).parent])
    assert sorted(turns_of(memory)) == ["Below.", "Named."]


def test_a_damaged_one_is_named_and_the_others_are_read(memory, user_home, project):
    sessions = user_home / ".codex/sessions"
    cut, _ = (compress(rollout(sessions, project, name, f"The {name} one.")) for name in ("cut", "whole"))
    cut.write_bytes(cut.read_bytes()[:-9])
    (sessions / "rollout-other.jsonl.zst").write_bytes(b"not packed")
    assert memory.call("ingest").render().count("cannot be unpacked") == 2
    assert turns_of(memory) == ["The whole one."]
