import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from toldonce.text.globs import glob_keys, matching_glob, path_keys
from toldonce.text.shell import command_keys, cue_key, related_cue
from toldonce.text.shell.plain import simple_commands, with_inner


@pytest.mark.parametrize(
    ("glob", "path", "matches"),
    [
        ("docs/", "docs/a/b.md", True),
        ("docs/", "site/docs/b.md", True),
        ("docs/", "docsify.md", False),
        ("/docs", "site/docs/b.md", False),
        ("./src/app.py", "src/app.py", True),
        ("*.{ts,tsx}", "web/page.tsx", True),
        ("*.{ts,tsx}", "web/page.js", False),
        ("src/*.py", "src/deep/a.py", False),
        ("src/**/*.test.ts", "src/deep/a.test.ts", True),
        ("**/migrations/**", "db/migrations/1.sql", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("app/[id]/", "app/[id]/page.tsx", True),
        ("[", "a", False),
    ],
)
def test_globs(glob, path, matches):
    assert bool(matching_glob([glob], path)) == matches
    assert not matches or glob_keys(glob) & path_keys(path)


def test_a_later_negation_takes_a_path_out():
    assert matching_glob(["docs/", "!docs/api/"], "docs/api/a.md") is None
    assert matching_glob(["docs/", "docs/guide/", "!docs/api/"], "docs/guide/a.md") == "docs/guide/"


def test_a_glob_of_many_stars_is_quick_to_fail():
    assert matching_glob(["*a" * 40 + "b", "**/a/" * 40 + "b"], "a/" * 60 + "a" * 200) is None


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(["a", "b.py", "*", "**", "*.py", "b*", "?"]), min_size=1, max_size=3),
    st.sampled_from(["", "/"]),
    st.lists(st.sampled_from(["a", "b.py", "b.x.py"]), min_size=1, max_size=4),
)
def test_globs_match_as_git_does_and_their_keys_miss_nothing(parts, anchor, names):
    glob, path = anchor + "/".join(parts), "/".join(names)
    matches = bool(matching_glob([glob], path))
    assert matches == GitIgnoreSpec.from_lines([glob]).match_file(path)
    assert not matches or glob_keys(glob) & path_keys(path)


@pytest.mark.parametrize(
    ("cue", "line", "matches"),
    [
        ("pytest", "cd api && uv run --with x pytest -q", True),
        ("vitest run", "npx vitest run a.test.ts", True),
        ("rake test", "bundle exec rake test", True),
        ("uv run pytest", "python3 -m pytest", True),
        ("uv run", "uv run pytest", True),
        ("pip install", "pip3 install x", True),
        ("git push --force", "git push origin main --force", True),
        ("git push --force", "git push", False),
        ("pytest", 'echo "uv run pytest"', False),
        ("pytest", "uv add pytest", False),
    ],
)
def test_command_cues_see_through_runners(cue, line, matches):
    commands = with_inner(simple_commands(line))
    assert bool(related_cue([cue], commands)) == matches
    assert not matches or cue_key(cue) in command_keys(commands)
