"""A repository whose refs are in git's reftable format is read as one with files. A real git makes it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support import git
from toldonce import Memory
from toldonce.store.checkout import find_checkout

CACHE = Path(__file__).parents[2] / ".agent-clis/git"
OUTER_ENVIRONMENT = dict(os.environ)


@pytest.fixture(autouse=True)
def newer_git(tmp_path, monkeypatch):
    """Git has the format from 2.45 on. Where the system's is older, one comes from conda-forge."""
    if not subprocess.run(["git", "init", "--ref-format=reftable", tmp_path / "probe"], capture_output=True).returncode:
        return
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "lock"):
        if not (CACHE / "complete").exists():
            if not shutil.which("micromamba"):
                pytest.skip("git is older than 2.45, and there is no micromamba to fetch a newer one")
            command = ["micromamba", "create", "-qy", "-p", CACHE.resolve() / "env", "-c", "conda-forge", "git>=2.45"]
            subprocess.run(command, env=OUTER_ENVIRONMENT, check=True)
            (CACHE / "complete").touch()
    monkeypatch.setenv("PATH", str(CACHE / "env/bin"), prepend=os.pathsep)


def make(folder, *options):
    git(folder.parent, "init", "-q", "-b", "main", "--ref-format=reftable", *options, folder)
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    return folder


def agrees_with_git(folder):
    checkout = find_checkout(str(folder))
    return (checkout.branch or "", checkout.commit) == (
        git(folder, "branch", "--show-current"),
        git(folder, "rev-parse", "@"),
    )


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_the_branch_the_commit_and_the_log_follow_git(tmp_path, hashes):
    folder = make(tmp_path / "shop", f"--object-format={hashes}")
    git(folder, "config", "reftable.blockSize", "512")
    refs = "".join(f"create refs/heads/{letter}/{number} HEAD\n" for letter in "az" for number in range(300))
    subprocess.run(["git", "-C", folder, "update-ref", "--stdin"], input=refs, text=True, check=True)
    steps = ["switch z/299", "switch -c é/x", "tag -a v1 -m v1", "switch --detach", "switch a/0", "branch -m z/300"]
    for step in [*steps, "pack-refs --all", "switch main"]:
        git(folder, *step.split())
        git(folder, "commit", "-q", "--allow-empty", "-m", step)
        assert agrees_with_git(folder), step
    git(folder, "reflog", "delete", "HEAD@{0}")
    logged = git(folder, "reflog", "--format=%H", "--grep-reflog=^commit").split()
    assert list(find_checkout(str(folder)).committed) == logged[::-1]
    git(folder, "update-ref", "-d", "refs/heads/main")
    assert (find_checkout(str(folder)).branch, find_checkout(str(folder)).commit) == ("main", None)


def test_a_worktree_and_a_clone(tmp_path):
    folder = make(tmp_path / "shop")
    git(folder, "worktree", "add", "-b", "side", tmp_path / "side")
    git(tmp_path / "side", "commit", "-q", "--allow-empty", "-m", "Aside")
    git(tmp_path, "clone", "--ref-format=reftable", folder, "clone")
    assert all(map(agrees_with_git, [folder, tmp_path / "side", tmp_path / "clone"]))
    assert [find_checkout(str(tmp_path / name)).is_clone for name in ("clone", "shop")] == [True, False]


def test_an_entry_knows_its_branch_and_a_moved_repository_keeps_its_entries(tmp_path, home):
    folder = make(tmp_path / "shop")
    with Memory(home=home, project=folder) as memory:
        memory.remember(kind="observation", name="cents", text="Totals are in cents.")
        entry = memory.read(name="cents").entry
    assert (entry.branch, entry.commit) == ("main", git(folder, "rev-parse", "@"))
    with Memory(home=home, project=folder.rename(tmp_path / "store")) as memory:
        assert memory.read(name="cents").entry.id == entry.id


def test_a_damaged_table_gives_no_fault(tmp_path):
    folder = make(tmp_path / "shop")
    git(folder, "pack-refs", "--all")
    (table,) = (folder / ".git/reftable").glob("*.ref")
    whole, branches = table.read_bytes(), set()
    table.chmod(0o600)
    for place in range(len(whole)):
        for damaged in (whole[:place], whole[:place] + b"\xff" + whole[place + 1 :]):
            table.write_bytes(damaged)
            checkout = find_checkout(str(folder))
            branches.add((checkout.branch, checkout.commit, checkout.committed)[0])
    assert {None, "main"} <= branches
