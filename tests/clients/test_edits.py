"""The lines that each client's edit, write and patch tools add and remove."""

import json
import os
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toldonce.clients import edits, registry
from toldonce.clients.edits import Target
from toldonce.model.events import FileTouched

OLD = "RATE = 5\nkept = 1\nlimit = RATE\n"
NEW = "RATE = 7\nkept = 1\nlimit = RATE\nextra = 2\n"
PATCH = """*** Begin Patch
*** Update File: src/cart.py
@@ def total():
 unchanged
-old
+new
+newer
*** Add File: docs/a b.md
+Title
*** Update File: old.py
*** Move to: new.py
*** Delete File: rates.py
*** End Patch
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "rates.py").write_text(OLD)
    return tmp_path / "rates.py"


def touched(client, name, tool, arguments, folder, response=None):
    if client == "opencode":
        call = {"tool": tool, "sessionID": "s"}
        before = {"input": call, "output": {"args": arguments}}
        after = {"input": call | {"args": arguments}, "output": {"output": ""}}
        payload = {"directory": str(folder)} | (after if name == "after" else before)
    else:
        payload = {"hook_event_name": name, "session_id": "s", "cwd": str(folder), "tool_response": response}
        payload |= {"tool_name": tool, "tool_input": arguments}
    return [event for event in registry.dialect(client).parse(payload).events if isinstance(event, FileTouched)]


def lines_of(event):
    assert (event.added, event.removed) == (len(event.added_lines), len(event.removed_lines))
    return list(event.added_lines), list(event.removed_lines)


@pytest.mark.parametrize(
    ("client", "name", "tool", "path_key", "response"),
    [
        ("claude-code", "PreToolUse", "Write", "file_path", None),
        ("claude-code", "PostToolUse", "Write", "file_path", {"type": "update", "originalFile": OLD}),
        ("gemini-cli", "BeforeTool", "write_file", "file_path", None),
        ("gemini-cli", "AfterTool", "write_file", "file_path", {"returnDisplay": {"originalContent": OLD}}),
        ("opencode", "before", "write", "filePath", None),
    ],
)
def test_a_write_is_compared_with_the_old_file(file, client, name, tool, path_key, response):
    if response:
        file.write_text(NEW)
    (event,) = touched(client, name, tool, {path_key: file.name, "content": NEW}, file.parent, response)
    assert lines_of(event) == (["RATE = 7", "extra = 2"], ["RATE = 5"])
    assert (event.text, event.done) == (NEW, bool(response))


@pytest.mark.parametrize(
    ("client", "name", "path_key", "tool", "response"),
    [
        ("claude-code", "PreToolUse", "file_path", "Write", None),
        ("claude-code", "PostToolUse", "file_path", "Write", {"type": "create", "originalFile": None}),
        ("opencode", "after", "filePath", "write", None),
    ],
)
def test_a_write_with_no_old_text_adds_every_line(tmp_path, client, name, path_key, tool, response):
    (event,) = touched(client, name, tool, {path_key: "new.md", "content": "# v2\n\nNew.\n"}, tmp_path, response)
    assert lines_of(event) == (["# v2", "", "New."], [])


@pytest.mark.parametrize("everywhere", [False, True])
@pytest.mark.parametrize(
    ("client", "name", "tool", "keys", "response"),
    [
        ("claude-code", "PreToolUse", "Edit", "file_path old_string new_string replace_all", None),
        ("claude-code", "PostToolUse", "Edit", "file_path old_string new_string replace_all", {"originalFile": OLD}),
        ("gemini-cli", "BeforeTool", "replace", "file_path old_string new_string allow_multiple", None),
        (
            "gemini-cli",
            "AfterTool",
            "replace",
            "file_path old_string new_string allow_multiple",
            {"returnDisplay": {"originalContent": OLD}},
        ),
        ("opencode", "before", "edit", "filePath oldString newString replaceAll", None),
    ],
)
def test_an_edit_of_part_of_a_line_gives_whole_lines(file, client, name, tool, keys, response, everywhere):
    if response:
        file.unlink()
    arguments = dict(zip(keys.split(), [str(file), "RATE", "TAX", everywhere], strict=True))
    (event,) = touched(client, name, tool, arguments, "/", response)
    count = 2 if everywhere else 1
    assert lines_of(event) == (["TAX = 5", "limit = TAX"][:count], ["RATE = 5", "limit = RATE"][:count])
    assert event.text == "TAX"


def test_without_the_old_file_an_edit_is_judged_by_its_own_text_without_its_anchors(tmp_path):
    old, new = "a\nb\nmiddle\nc\nz", "a\nB\nmiddle\nC\nD\nz"
    expected = [FileTouched("a.py", True, new, 3, 2, True, ("B", "C", "D"), ("b", "c"), False)]
    edit = {"old_string": old, "new_string": new}
    assert touched("claude-code", "PostToolUse", "Edit", edit | {"file_path": "a.py"}, tmp_path) == expected
    arguments = {"filePath": "a.py", "oldString": old, "newString": new}
    assert touched("opencode", "after", "edit", arguments, tmp_path) == expected
    payload = {"hook_event_name": "afterFileEdit", "conversation_id": "s", "file_path": "a.py", "edits": [edit]}
    assert registry.dialect("cursor").parse(payload).events == expected


def test_several_edits_apply_in_turn(file):
    steps = [{"old_string": "5", "new_string": "6"}, {"old_string": "6", "new_string": "7"}]
    (event,) = touched("claude-code", "PreToolUse", "MultiEdit", {"file_path": str(file), "edits": steps}, "/")
    assert lines_of(event) == (["RATE = 7"], ["RATE = 5"])


def test_a_notebook_cell_is_added_and_not_compared_with_the_file(file):
    arguments = {"notebook_path": str(file), "new_source": "kept = 1"}
    (event,) = touched("claude-code", "PreToolUse", "NotebookEdit", arguments, "/")
    assert lines_of(event) == (["kept = 1"], [])


@pytest.mark.parametrize(
    ("client", "name", "key", "deleted"),
    [
        ("codex", "PreToolUse", "command", OLD.splitlines()),
        ("codex", "PostToolUse", "command", []),
        ("opencode", "before", "patchText", OLD.splitlines()),
        ("opencode", "after", "patchText", []),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_patch_gives_each_files_lines(file, client, name, key, deleted, newline):
    found = touched(client, name, "apply_patch", {key: PATCH.replace("\n", newline)}, file.parent)
    assert [(event.path, *lines_of(event)) for event in found] == [
        ("src/cart.py", ["new", "newer"], ["old"]),
        ("docs/a b.md", ["Title"], []),
        ("old.py", [], []),
        ("new.py", [], []),
        ("rates.py", [], deleted),
    ]
    assert found[0].text == "new\nnewer"


def test_moved_lines_and_line_endings_are_no_change(file):
    file.write_bytes("\ufeffa\r\nb\u2028c\r\n".encode())
    assert lines_of(edits.written(Target(str(file)), "b\u2028c\na\nd\x0ce\n")) == (["d\x0ce"], [])


def test_a_pipe_or_a_large_file_is_not_read(file, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    file.write_text("old\n" * 300_000)
    for path in (tmp_path / "pipe", tmp_path, file):
        assert lines_of(edits.written(Target(str(path)), "new")) == (["new"], [])


def test_a_large_edit_is_bounded():
    """Comparing these lines pairwise, or making this replacement, would take hours or terabytes."""
    old = "".join(f"{number % 1000}\n" for number in range(500_000))
    assert lines_of(edits.written(Target("a", done=True, original=old), f"first\n{old}last")) == (["first", "last"], [])
    huge = edits.Replacement("a", "b" * 1_000_000, everywhere=True)
    assert lines_of(edits.edited(Target("a", done=True, original="a" * 900_000), [huge])) == ([huge.new], ["a"])


LINES = st.lists(st.sampled_from(["a", "b", "c", " a"]), max_size=8)


@given(LINES, LINES)
def test_the_old_lines_with_the_change_are_the_new_ones(old, new):
    added, removed = lines_of(edits.written(Target("a", done=True, original="\n".join(old)), "\n".join(new)))
    assert Counter(old) - Counter(removed) + Counter(added) == Counter(new)
    assert not set(added) & set(removed)


def state_of(event):
    return event.is_new, event.deletes, event.before, event.after


@pytest.mark.parametrize(
    ("client", "name", "tool", "keys"),
    [
        ("claude-code", "PreToolUse", "Edit", "file_path old_string new_string"),
        ("gemini-cli", "BeforeTool", "replace", "file_path old_string new_string"),
        ("opencode", "before", "edit", "filePath oldString newString"),
    ],
)
def test_an_edit_of_nothing_makes_a_file(tmp_path, client, name, tool, keys):
    (event,) = touched(client, name, tool, dict(zip(keys.split(), ["new.py", "", NEW], strict=True)), tmp_path)
    assert state_of(event) == (True, False, "", NEW)


def test_a_finished_edit_is_undone_in_memory_to_find_the_old_text(file):
    event = edits.edited(Target(str(file), done=True), [edits.Replacement("= 4", "= 5")])
    assert state_of(event) == (False, False, OLD.replace("5", "4"), OLD)
    assert lines_of(event) == (["RATE = 5"], ["RATE = 4"])
    assert edits.edited(Target(str(file), done=True), [edits.Replacement("TAX", "RATE")]).before is None


CODE = 'def total(prices):\n    if not prices:\n        return "none"\n    log(prices)\n    return sum(prices)\n'


@pytest.mark.parametrize(
    ("old", "removed"),
    [
        ('if not prices:\nreturn "none"\n', [1, 2]),
        ("return “none”", [2]),
        ('return \\"none\\"', [2]),
        ("return sum( prices )", [4]),
        ("return sun(prices)", [4]),
        ("if not prices:\n  raise Misremembered\nlog(prices)", [1, 2, 3]),
        ("nothing like it at all", None),
    ],
)
def test_a_misquoted_passage_is_found_where_the_client_forgives_that(tmp_path, old, removed):
    (tmp_path / "a.py").write_text(CODE)
    arguments = {"file_path": "a.py", "old_string": old, "new_string": "pass"}
    (exact,) = touched("claude-code", "PreToolUse", "Edit", arguments, tmp_path)
    (shifted,) = touched("gemini-cli", "BeforeTool", "replace", arguments, tmp_path)
    (plain,) = touched(
        "opencode", "before", "edit", {"filePath": "a.py", "oldString": old, "newString": "pass"}, tmp_path
    )
    assert (exact.before, exact.after) == (CODE, None)
    if removed is None:
        assert shifted.after is plain.after is None
        return
    lines = [CODE.splitlines()[number] for number in removed]
    assert lines_of(plain) == (["pass"], lines)
    assert lines_of(shifted) == ([lines[0].removesuffix(lines[0].lstrip()) + "pass"], lines)


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ({"cell_id": "x1", "new_source": "a = 1\nc = 3"}, (["c = 3"], ["b = 2"])),
        ({"cell_id": "cell-0", "edit_mode": "delete", "new_source": "ignored"}, ([], ["a = 1", "b = 2"])),
        ({"cell_id": "x1", "edit_mode": "insert", "new_source": "a = 1"}, (["a = 1"], [])),
    ],
)
def test_a_notebook_edit_is_compared_with_its_cell(file, arguments, lines):
    file.write_text(json.dumps({"cells": [{"id": "x1", "source": ["a = 1\n", "b = 2"]}]}))
    (event,) = touched("claude-code", "PreToolUse", "NotebookEdit", arguments | {"notebook_path": str(file)}, "/")
    assert (lines_of(event), event.is_new) == (lines, False)
