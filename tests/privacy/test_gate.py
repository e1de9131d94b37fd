import shutil

from tests.support import git, make_repository
from toldonce import Memory
from toldonce.model import times


def test_a_pause_closes_the_gate_for_its_time_and_project_alone(memory, runtime, project, tmp_path):
    before = times.shifted(times.now(), seconds=-1)
    memory.pause()
    during = times.now()
    assert times.shifted(during, days=9) in runtime.store.gate.closed(None, str(project / "src"))
    memory.resume()
    closed, after = runtime.store.gate.closed(None, str(project)), times.shifted(times.now(), seconds=1)
    assert [time in closed for time in (before, during, after)] == [False, True, False]
    assert closed.overlaps(before, after)
    assert not runtime.store.gate.closed(None, str(make_repository(tmp_path / "zoo")))


def test_a_purge_closes_the_past_of_every_folder_of_the_project(memory, runtime, home, tmp_path):
    zoo, clone = make_repository(tmp_path / "zoo"), make_repository(tmp_path / "clone")
    nested = make_repository(zoo / "vendor" / "other")
    for folder in (zoo, clone):
        git(folder, "remote", "add", "origin", "https://example.invalid/zoo.git")
    git(zoo, "worktree", "add", "-q", tmp_path / "branch")
    with Memory(home, zoo) as other:
        other.remember(kind="rule", text="Be brief.")
    before = times.now()
    memory.purge(project="zoo", yes=True)

    def is_closed(folder, time=before):
        return time in runtime.store.gate.closed(None, str(folder))

    assert all(map(is_closed, [zoo, zoo / "pens", clone, tmp_path / "branch"]))
    assert not any([is_closed(nested), is_closed(tmp_path), is_closed(zoo, times.now())])
    shutil.rmtree(zoo)
    assert is_closed(zoo / "pens")
