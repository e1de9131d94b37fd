"""`toldonce check` finds what a change breaks, at its line, however git and the files are set up."""

import os
import shutil
import subprocess

import pytest

from tests.support import git, make_repository
from toldonce import limits

LOG = "console.log(x)\n"


def test_each_verb_that_a_diff_shows(repo):
    repo.rule("no-js", "never_create: ['lib/*.js']")
    repo.rule("asserts", "never_remove: assert\nexample: assert x")
    repo.rule("casts", "never_code: $X as any\nin: ['*.ts']\nexample: a as any")
    repo.rule("notes", "must_change: [CHANGES]\nin: [lib/]")
    repo.write("t.py", "x\ny\nassert x\n")
    repo.write("b.ts", "f(a as any)\n")
    repo.commit()
    repo.write("src/a.js", f"one\nconsole.log(old)\nthree\n{LOG}")
    repo.write("db/1.sql", "create\nview\n")
    repo.write("db/2.sql", "new\n")
    repo.write("lib/c.js", LOG)
    repo.write("t.py", "x\ny\n")
    repo.write("b.ts", "f(a as any)\n// b as any\ng(b as any)\n")
    assert repo.in_every_mode() == [
        ("asserts", "t.py", 3),
        ("casts", "b.ts", 3),
        ("frozen", "db/1.sql", 2),
        ("no-js", "lib/c.js", 1),
        ("no-log", "src/a.js", 4),
        ("notes", "lib/c.js", 1),
    ]
    repo.write("lib/c.js", "mended\n")
    repo.write("CHANGES", "said\n")
    assert repo.in_every_mode() == []


def test_staged_content_meets_the_staged_rules(repo):
    repo.write("src/b.js", LOG)
    assert repo.breaches("--staged") == []
    repo.git("add", "-A")
    repo.write("src/b.js", "mended\n")
    (repo.root / ".toldonce/no-log.md").unlink()
    assert repo.breaches("--staged") == [("no-log", "src/b.js", 1)]


def test_a_repository_with_no_commit(repo):
    shutil.rmtree(repo.root / ".git")
    assert "not a git repository" in repo.run(expect=2)
    repo.git("init", "-q")
    repo.write(".gitignore", "built.js\n")
    repo.write("src/built.js", LOG)
    assert repo.breaches() == [("no-log", "src/a.js", 2)]
    repo.git("add", "-A")
    assert repo.breaches("--staged") == [("no-log", "src/a.js", 2)]
    assert "no commit yet" in repo.run("--base", "main", expect=2)


def test_a_rename_brings_no_new_lines_and_moves_a_frozen_file(repo):
    (repo.root / "src/a.js").rename(repo.root / "src/z.js")
    (repo.root / "db/1.sql").rename(repo.root / "db/one.sql")
    assert repo.in_every_mode() == [("frozen", "db/1.sql", 1)]


def test_a_line_that_moves_excuses_only_itself(repo):
    many = [f"console.log({number})\n" for number in range(30)]
    repo.write("src/many.js", "".join(many))
    repo.commit()
    repo.write("src/many.js", "")
    repo.write("src/moved.js", "".join(f"  {line}" for line in reversed(many)))
    (repo.root / "src/a.js").rename(repo.root / "src/z.js")
    repo.write("src/b.js", "other\nconsole.log(old)\n")
    assert repo.in_every_mode() == [("no-log", "src/b.js", 2)]


def test_protected_lines_and_banned_code_may_move(repo):
    repo.rule("asserts", "never_remove: assert\nexample: assert x")
    repo.rule("casts", "never_code: $X as any\nin: ['*.ts']\nexample: a as any")
    repo.write("a.ts", "f(a as any)\nassert(1)\nassert(2)\n")
    repo.commit()
    (repo.root / "a.ts").unlink()
    repo.write("b.ts", "f(a as any)\nassert(1)\n")
    assert repo.in_every_mode() == [("asserts", "a.ts", 3)]


def test_of_equal_lines_the_new_ones_are_named(repo):
    repo.write("src/a.js", "zero\none\nconsole.log(old)\nthree\nconsole.log(old)\nfive\nconsole.log(old)\n")
    assert [line for _, _, line in repo.in_every_mode()] == [5, 7]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_line_endings_and_encodings_change_nothing(repo, encoding):
    repo.write("src/a.js", "one\r\nconsole.log(old)\r\nthree\r\nconsole.log(x)".encode(encoding))
    assert repo.in_every_mode() == [("no-log", "src/a.js", 4)]


def test_what_has_no_lines_counts_by_its_path(repo, tmp_path):
    repo.write("db/seed.bin", b"\0one")
    repo.git("submodule", "add", "-q", make_repository(tmp_path / "library"), "db/library")
    repo.commit()
    (tmp_path / "outside.js").write_text(LOG)
    (repo.root / "src/link.js").symlink_to(tmp_path / "outside.js")
    repo.write("src/image.png", b"\0\n" + LOG.encode())
    repo.write("db/library/dirt", "")
    assert repo.breaches() == []
    repo.write("db/seed.bin", b"\0two")
    git(repo.root / "db/library", "commit", "-q", "--allow-empty", "-m", "Next")
    assert repo.in_every_mode() == [("frozen", "db/library", 1), ("frozen", "db/seed.bin", 1)]


def test_a_file_whose_content_stays_is_not_changed(repo):
    repo.git("config", "diff.autoRefreshIndex", "false")
    repo.git("config", "core.autocrlf", "true")
    (repo.root / "db/1.sql").unlink()
    repo.git("checkout", "db")
    os.utime(repo.root / "db/1.sql", (1, 1))
    assert repo.breaches() == []
    (repo.root / "db/1.sql").chmod(0o755)
    assert repo.in_every_mode() == []
    repo.git("rm", "-q", "--cached", "src/a.js")
    assert repo.breaches() == []


def test_odd_names_a_subfolder_and_diff_settings(repo, monkeypatch):
    for setting in [
        "diff.external=false",
        "diff.noprefix=true",
        "diff.relative=true",
        "diff.renames=copies",
        "color.ui=always",
        "core.quotepath=true",
        "core.abbrev=5",
        "diff.x.textconv=false",
        "status.showUntrackedFiles=no",
    ]:
        repo.git("config", *setting.split("="))
    repo.write(".gitattributes", "*.js diff=x\n*.sql -diff\n")
    names = sorted(f"src/{name}.js" for name in ("a b", "größe", 'q"uote', "new\nline", "-x", "[id]*", "back\\slash"))
    for name in names:
        repo.write(name, LOG)
    repo.write("HEAD", "a file with a ref's name\n")
    repo.write(os.fsdecode(b"src/\xff.js"), LOG)
    monkeypatch.chdir(repo.root / "db")
    assert repo.in_every_mode() == [("no-log", name, 1) for name in sorted([*names, "src/?.js"])]


def test_a_change_of_many_files_is_one_change(repo):
    repo.rule("anchored", "never_write: '^TODO$'\nexample: TODO")
    repo.commit()
    repo.write("src/a.js", "one\nthree\n")
    for number in range(450):
        repo.write(f"src/f{number}.js", f"{number}\n")
    repo.write("src/z.js", "console.log(old)\nTODO\n TODO\n")
    assert repo.breaches() == [("anchored", "src/z.js", 2)]


def test_a_file_past_the_limit_is_named(repo, monkeypatch):
    monkeypatch.setattr(limits, "CHECKED_FILE_BYTES", 200)
    repo.write("src/big.js", LOG * 100)
    repo.write("src/small.js", LOG)
    assert repo.in_every_mode() == [("no-log", "src/small.js", 1)]
    assert "src/big.js:1: Not checked: the file is too large" in repo.run("--base", "HEAD~1", expect=1)


def test_what_a_merge_brings_is_not_this_commits(repo):
    repo.git("switch", "-qc", "other")
    repo.write("db/1.sql", "reviewed\n")
    repo.write("src/a.js", f"theirs\n{LOG}")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("src/a.js", "ours\n")
    repo.commit()
    with pytest.raises(subprocess.CalledProcessError):
        repo.git("merge", "other")
    assert "src/a.js is in a merge conflict" in repo.run("--staged", expect=2)
    repo.write("src/a.js", f"both\n{LOG}console.log(mine)\n")
    assert repo.breaches() == [("no-log", "src/a.js", 3)]
    repo.git("add", "-A")
    assert repo.breaches("--staged") == [("no-log", "src/a.js", 3)]


def test_a_range_that_cannot_be_had_is_bad_input(repo, tmp_path, monkeypatch):
    for base in ("nowhere", "", "--output=x", "^HEAD"):
        assert "there is no branch or commit" in repo.run(f"--base={base}", expect=2)
    assert "is a range" in repo.run("--base", "main...HEAD", expect=2)
    assert "not both" in repo.run("--base", "main", "--staged", expect=2)
    repo.git("switch", "-qc", "topic")
    repo.write("src/b.js", LOG)
    repo.commit()
    repo.git("clone", "-q", "--depth=1", "--no-single-branch", repo.root.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    for base in ("origin/main", "HEAD~1"):
        assert "shallow clone" in repo.run("--base", base, expect=2)
    git(tmp_path / "shallow", "fetch", "-q", "--unshallow")
    assert "Did you mean origin/main?" in repo.run("--base", "main", expect=2)
    assert repo.breaches("--base", "origin/main") == [("no-log", "src/b.js", 1)]


def test_the_command_needs_no_home_and_makes_none(repo, user_home):
    repo.write("src/b.js", LOG)
    for home in (user_home, repo.root / "src/a.js"):  # nothing can be made below a file
        done = subprocess.run(["toldonce", "check"], env=os.environ | {"HOME": str(home)}, capture_output=True)
        assert (done.returncode, done.stderr) == (1, b"")
        assert b"[no-log] The rule no-log.\n  src/b.js:1: Adds `console.log(x)`\n" in done.stdout
    assert list(user_home.iterdir()) == []


def test_a_folder_that_is_the_home_holds_no_rules(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.root))
    repo.write("src/b.js", LOG)
    assert repo.in_every_mode() == []
