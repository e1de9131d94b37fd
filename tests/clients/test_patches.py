"""Reading a patch, and applying it in memory."""

from collections import Counter
from difflib import unified_diff

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toldonce.clients import patches

CODE = "class A:\n    def f():\n        pass\n\nclass B:\n    def f():\n        pass\n"


def patch_of(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def events_of(folder, *lines, done=False):
    found = patches.patched(patch_of(*lines), done=done, folder=str(folder))
    return [(event.path, event.is_new, event.deletes, event.before, event.after) for event in found]


@pytest.mark.parametrize(
    ("hunks", "after"),
    [
        ("-        pass|+        one", CODE.replace("pass", "one", 1)),
        ("@@ class B:|@@     def f():|-        pass|+        two", CODE[:-5] + "two\n"),
        ("@@|-        pass|+        two|*** End of File", CODE[:-5] + "two\n"),
        (
            "@@| def f():  |-pass|+        one||@@ class B:|-pass|+        two|",
            CODE.replace("pass", "one", 1)[:-5] + "two\n",
        ),
        ("@@ class A:|+last", CODE + "last\n"),
        ("@@|-        pass||-class B:", CODE.replace("        pass\n\nclass B:", "", 1)),
        ("@@ class C:|-        pass", None),
        ("@@|-missing", None),
    ],
)
def test_a_hunk_lands_where_the_tool_puts_it(hunks, after):
    (file,) = patches.parse(patch_of("*** Update File: a.py", *hunks.split("|")))
    assert patches.applied(file.hunks, CODE) == after


def test_each_action_gives_the_files_state_before_and_afterwards(tmp_path):
    (tmp_path / "old").write_bytes("\ufeffa\r\nb\r\n".encode())
    (tmp_path / "gone").write_text("x\n")
    lines = ["  *** Add File: made ", "+m", "*** Delete File: gone"]
    lines += ["*** Update File: old", "*** Move to: new", "@@", " a", "-b", "+c"]
    assert events_of(tmp_path, *lines) == [
        ("made", True, False, "", "m\n"),
        ("gone", False, True, "x\n", ""),
        ("old", False, True, "a\nb\n", None),
        ("new", True, False, "a\nb\n", "a\nc\n"),
    ]
    (tmp_path / "new").write_text("a\nc\n")
    assert events_of(tmp_path, *lines, done=True)[-1] == ("new", True, False, "a\nb\n", "a\nc\n")


def test_a_file_that_is_named_twice_is_patched_in_turn(tmp_path):
    lines = ["*** Add File: a", "+one", "*** Update File: ./a", "-one", "+two"]
    assert events_of(tmp_path, *lines)[1][3:] == ("one\n", "two\n")


def test_a_file_that_is_deleted_and_added_again_changes_only_in_its_differences(tmp_path):
    (tmp_path / "a").write_text("kept\nold\n")
    (event,) = patches.patched(
        patch_of("*** Delete File: a", "*** Add File: a", "+kept", "+new"), done=False, folder=str(tmp_path)
    )
    assert (event.is_new, event.deletes, event.added_lines, event.removed_lines) == (False, False, ("new",), ("old",))


def test_a_marker_that_a_file_quotes_is_no_marker():
    files = patches.parse(patch_of("*** Update File: a", " *** Delete File: b", "+*** Add File: c", "-*** End Patch"))
    assert [(file.path, len(file.hunks[0].lines)) for file in files] == [("a", 3)]


def test_a_long_hunk_of_like_lines_is_looked_for_in_linear_time():
    (file,) = patches.parse(patch_of("*** Update File: a", *[" a"] * 50_000, "-b"))
    assert patches.applied(file.hunks, "a\n" * 200_000) is None


WORDS = ["a", "b", " a", "", "+", "-x", "@@", "*** End Patch", "*** Add File: z", "é\u2028"]
LINES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12)


@given(LINES, LINES)
def test_a_diff_with_all_its_context_turns_the_old_text_into_the_new(tmp_path, old, new):
    hunk = list(unified_diff(old, new, n=99, lineterm=""))[3:]
    before, after = ("".join(f"{line}\n" for line in lines) for lines in (old, new))
    for text, done in ((before, False), (after, True)):
        (tmp_path / "a").write_text(text)
        (event,) = patches.patched(patch_of("*** Update File: a", "@@", *hunk), done=done, folder=str(tmp_path))
        assert (event.before, event.after) == (before, after)
        assert Counter(old) - Counter(event.removed_lines) + Counter(event.added_lines) == Counter(new)


@given(st.lists(st.sampled_from(["keep", "keep", "keep", "drop", "change"]), min_size=1, max_size=30))
def test_several_hunks_apply_in_order(fates):
    old = [f"line {number}" for number in range(len(fates))]
    new = [line if fate == "keep" else f"{line}!" for line, fate in zip(old, fates, strict=True) if fate != "drop"]
    diff = ["@@" if line.startswith("@@") else line for line in unified_diff(old, new, n=1, lineterm="")][2:]
    (file,) = patches.parse(patch_of("*** Update File: a", *diff))
    assert patches.applied(file.hunks, "\n".join(old)).splitlines() == new


MARKERS = ["*** Update File: a", "*** Add File: a", "*** Delete File: a", "*** Move to: b", "*** End of File"]


@given(st.lists(st.sampled_from([*MARKERS, *WORDS, "-a", "*** Update File: \0"]) | st.text(max_size=3)), st.booleans())
def test_any_text_is_read_without_a_fault_or_a_change_on_the_disk(tmp_path, lines, done):
    (tmp_path / "a").write_text("a\nb\n")
    assert all(event.edits for event in patches.patched("\n".join(lines), done=done, folder=str(tmp_path)))
    assert (tmp_path / "a").read_text() == "a\nb\n"
