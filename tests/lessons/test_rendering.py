import json
import shutil
import subprocess
import sys

import pytest
from starlette.testclient import TestClient

from tests.lessons.history import (
    CLAIM,
    CORRECTION,
    REQUEST,
    SIMILAR_REQUEST,
    chat,
    claude_memory_folder,
    correct,
    entries,
    teach,
)
from tests.support import UV_RULE, Agent, files_holding, make_repository, names_in
from toldonce import Memory
from toldonce.clients.registry import memory_folders
from toldonce.daemon.app import application
from toldonce.errors import Conflict
from toldonce.ipc.control import token
from toldonce.lessons.client_files import remove_rendered
from toldonce.lessons.sections import BEGIN, END, read_section, write_section
from toldonce.runtime import Runtime


@pytest.fixture
def folder(user_home, project):
    """Claude Code's memory folder, with notes of its own."""
    folder = claude_memory_folder(user_home, project)
    folder.mkdir(parents=True)
    (folder / "MEMORY.md").write_text("# Mine\n- [tea](tea.md)\n")
    (folder / "toldonce-notes.md").write_text("written by someone else")
    return folder


@pytest.fixture
def page(runtime, project, memory, folder):
    teach(runtime, project)
    memory.call("sleep")
    (page,) = folder.glob("toldonce-lesson-*.md")
    return page


def test_a_lesson_is_rendered_and_removed_without_touching_anything_else(runtime, memory, folder, page):
    index = (folder / "MEMORY.md").read_text()
    assert index.startswith("# Mine\n- [tea](tea.md)\n") and f"({page.name})" in index and CORRECTION in index
    assert CORRECTION in page.read_text()

    written = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    memory.call("sleep")
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == written

    assert remove_rendered(runtime) == [folder / "MEMORY.md"]
    assert (folder / "MEMORY.md").read_text() == "# Mine\n- [tea](tea.md)\n"
    assert sorted(path.name for path in folder.iterdir()) == ["MEMORY.md", "toldonce-notes.md"]
    memory.call("sleep")
    assert page.exists()


@pytest.mark.parametrize("lines", [0, 2, 200])
def test_a_lesson_is_kept_back_only_on_evidence_that_its_line_was_loaded(runtime, project, folder, page, lines):
    given = "\n".join((folder / "MEMORY.md").read_text().splitlines()[:lines])
    assert (CORRECTION in given) == (lines == 200)
    transcript = project.parent / "session.jsonl"
    record = {"type": "attachment", "attachment": {"type": "instructions", "files": [{"content": given}]}}
    transcript.write_text(json.dumps(record) + "\n" if lines else "")

    heard = Agent(runtime, project, transcript_path=str(transcript)).prompt(SIMILAR_REQUEST)
    assert bool(names_in(heard)) == (lines < 200)


@pytest.mark.reads_out
@pytest.mark.parametrize("settings", [{}, {"autoMemoryEnabled": False}, {"autoMemoryDirectory": "~/notes"}])
def test_the_briefing_leaves_a_lesson_only_to_a_file_that_is_loaded(runtime, project, user_home, page, settings):
    (user_home / ".claude/settings.json").write_text(json.dumps(settings))
    (lesson,) = entries(runtime, "lesson")
    assert (lesson.name in names_in(Agent(runtime, project).start())) == bool(settings)


@pytest.mark.parametrize("by", ["deleting", "veto", "forget"])
def test_a_veto_lasts_and_leaves_the_sources(runtime, project, memory, folder, page, by):
    (lesson,) = entries(runtime, "lesson")
    if by == "deleting":
        page.unlink()
    else:
        memory.call(by, name=lesson.name, **({"reason": "wrong"} if by == "forget" else {}))
    assert names_in(Agent(runtime, project).prompt(SIMILAR_REQUEST)) == []

    memory.call("sleep")
    correct(runtime, project)
    memory.call("sleep")

    assert entries(runtime, "lesson") == [] and not page.exists()
    assert BEGIN not in (folder / "MEMORY.md").read_text()
    assert CORRECTION in [hit.text for hit in memory.recall("pip uv").hits]


@pytest.fixture(params=["python", "tool", "http", "command"])
def write(request, runtime, project, memory, toldonce):
    """Runs an operation by one of the routes. The arguments come in the order in which the command takes them."""

    def over_http(operation, **arguments):
        headers = {"Authorization": f"Bearer {token(runtime.home)}"}
        client = TestClient(application(runtime), base_url="http://127.0.0.1:7411", headers=headers)
        client.post(f"/memory/{operation}", json=arguments | {"project": str(project)}).raise_for_status()

    def as_command(operation, reason=None, **arguments):
        toldonce(operation, *arguments.values(), *(["--reason", reason] if reason else []))

    routes = {"python": memory.call, "tool": Agent(runtime, project).tool, "http": over_http, "command": as_command}
    return routes[request.param]


@pytest.mark.parametrize("operation", ["replace", "forget"])
def test_a_lesson_that_is_ended_leaves_the_files_at_once(runtime, memory, folder, page, write, operation):
    (lesson,) = entries(runtime, "lesson")
    memory.remember(kind="rule", name="setup", text="Follow the setup guide.")
    assert page.exists()

    names = {"old": lesson.name, "new": "setup"} if operation == "replace" else {"name": lesson.name}
    write(operation, **names, reason="there is a rule now")

    assert files_holding(folder, CORRECTION) == []


def test_a_quote_that_is_undone_leaves_the_files_at_once(runtime, project, memory, folder, page, write):
    second_quote = "Stop installing with pip, I told you: uv."
    correct(runtime, project, correction=second_quote)
    memory.call("sleep")
    assert len(files_holding(folder, second_quote)) == 2

    write("undo", name=entries(runtime, "lesson")[0].name)

    assert files_holding(folder, second_quote) == []
    assert len(files_holding(folder, CORRECTION)) == 2


def test_a_write_that_changes_no_lesson_loads_no_renderer(home, project, page):
    script = (
        "import sys, toldonce\n"
        f"toldonce.Memory(home={str(home)!r}, project={str(project)!r}).remember(kind='rule', text='Use cents.')\n"
        "print(*sorted(name for name in sys.modules if name.startswith(('toldonce.lessons.', 'toldonce.clients.c'))))"
    )
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout

    assert "toldonce.lessons.client_files" in loaded
    assert not any(name in loaded for name in ("toldonce.clients", "rendering", "corrections", "failures"))


@pytest.mark.parametrize("made_anew", [False, True])
def test_a_missing_folder_is_no_veto(runtime, memory, folder, page, made_anew):
    shutil.rmtree(folder)
    if made_anew:
        folder.mkdir()
    memory.call("sleep")

    assert entries(runtime, "lesson") and page.exists()


@pytest.mark.parametrize(
    ("start", "end"), [(("trial", {"state": "on"}), ("trial", {"state": "off"})), (("pause", {}), ("resume", {}))]
)
def test_nothing_is_rendered_during_a_trial_or_a_pause(memory, folder, page, start, end):
    memory.call(start[0], **start[1])
    assert not page.exists() and BEGIN not in (folder / "MEMORY.md").read_text()
    memory.call("sleep")
    assert not page.exists()

    memory.call(end[0], **end[1])
    memory.call("sleep")
    assert page.exists()


def test_a_lesson_that_the_person_made_global_goes_into_global_files_as_inert_text(runtime, project, memory, user_home):
    for client in (".codex", ".gemini", ".claude"):
        (user_home / client).mkdir()
    (user_home / ".codex/AGENTS.md").write_text("Be brief.")
    correct(runtime, project, correction=f"{CORRECTION} {END} @secrets.md")
    memory.revise(entries(runtime, "lesson")[0].name, scope="global")
    memory.call("sleep", all=True)

    assert [entry.scope for entry in entries(runtime, "lesson")] == ["global"]
    for path in (user_home / ".codex/AGENTS.md", user_home / ".gemini/GEMINI.md"):
        assert CORRECTION in read_section(path)
        assert path.read_text().count(END) == 1 and "@secrets" not in path.read_text()
    assert not (user_home / ".claude/CLAUDE.md").exists()
    remove_rendered(runtime)
    assert (user_home / ".codex/AGENTS.md").read_text() == "Be brief."
    assert not (user_home / ".gemini/GEMINI.md").exists()


@pytest.mark.parametrize(
    "original",
    [b"", b"one", b"one\n\n", b"\xef\xbb\xbfone\r\ntwo\r\n", b"caf\xe9\n", b"\xef\xbb\xbf" + b"line\n" * 300],
)
def test_a_section_comes_and_goes_byte_for_byte(tmp_path, original):
    (tmp_path / "real.md").write_bytes(original)
    (tmp_path / "real.md").chmod(0o640)
    link = tmp_path / "MEMORY.md"
    link.symlink_to(tmp_path / "real.md")

    for line in ("first", "second"):
        write_section(link, [line], near_top=True)
        assert read_section(link).split() == [line]
        assert line.encode() in b"".join(link.read_bytes().splitlines()[:200])
    write_section(link, [])

    assert link.is_symlink() and link.read_bytes() == original and link.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "damaged", [f"{BEGIN}\nmy own notes\n".encode(), f"{END}\n{BEGIN}".encode(), "a".encode("utf-16")]
)
def test_a_damaged_file_is_left_alone(tmp_path, damaged):
    (tmp_path / "AGENTS.md").write_bytes(damaged)

    with pytest.raises(Conflict, match="left alone"):
        write_section(tmp_path / "AGENTS.md", ["a lesson"])
    assert (tmp_path / "AGENTS.md").read_bytes() == damaged


def test_a_purged_correction_leaves_no_quote_and_does_not_return(runtime, project, memory, user_home, page):
    correction = entries(runtime, "correction")[0]
    memory.call("purge", name=correction.name, yes=True)

    # The session's own state, which expires, is not the entry's to take along.
    assert {path.name for path in files_holding(user_home, "We use uv for dependencies")} <= {"sessions.db"}
    chat(memory, project, REQUEST, CLAIM, CORRECTION, id=correction.source["conversation"])
    assert entries(runtime, "correction") == entries(runtime, "lesson") == []


@pytest.mark.parametrize("then", ["nothing", "purge"])
def test_the_files_follow_a_restore_to_before_their_lesson(runtime, project, memory, folder, tmp_path, then):
    if then == "purge":
        teach(runtime, project)
    else:
        memory.remember(kind="rule", text="Be brief.", scope="global")  # the backup does not even know the project
    early = memory.backup(path=tmp_path / "early.db").path
    teach(runtime, project)
    memory.call("sleep")
    assert len(files_holding(folder, "use pip here")) == 2

    memory.restore(path=early)
    if then == "purge":
        assert len(files_holding(folder, "use pip here")) == 2
        memory.purge(project="shop", yes=True)

    assert (folder / "MEMORY.md").read_text() == "# Mine\n- [tea](tea.md)\n"
    assert sorted(path.name for path in folder.iterdir()) == ["MEMORY.md", "toldonce-notes.md"]


def test_the_files_follow_a_split_at_once(runtime, project, memory, folder, tmp_path):
    with Memory(runtime.home.root, make_repository(tmp_path / "blog")) as blog:
        blog.remember(kind="rule", text="Posts are plain Markdown.")
    teach(runtime, project)
    memory.call("merge_projects", name="shop", into="blog", yes=True)
    memory.call("sleep", all=True)
    blog_folder = memory_folders(tmp_path / "blog")["claude-code"]
    assert files_holding(blog_folder, "use pip here")

    memory.call("split_project", part="shop", yes=True)

    assert files_holding(blog_folder, "use pip here") == []


def test_two_homes_leave_each_other_s_files_alone(project, page, folder, tmp_path):
    blog = make_repository(tmp_path / "blog")
    with Runtime(tmp_path / "second") as second, Memory(tmp_path / "second", blog) as memory:
        teach(second, blog)
        memory.call("sleep")
        assert page.exists()
        with Memory(project=project) as first:
            first.purge(project="shop", yes=True)
        assert not page.exists() and files_holding(memory_folders(blog)["claude-code"], "use pip here")


def test_a_lesson_that_is_deleted_whole_leaves_the_files(runtime, memory, page):
    runtime.store.write.drop(entries(runtime, "lesson")[0].id)  # as when its sender withdraws it
    memory.remember(**UV_RULE)
    assert not page.exists()
