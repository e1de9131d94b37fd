"""Which folders are one project, and merging and splitting them."""

import shutil

import pytest

from tests.ingest.transcripts import Claude, chat, ingest_chats, turns_of, write_lines
from tests.lessons.history import correct
from tests.support import UV_RULE, Agent, files_holding, git, make_repository
from toldonce import Memory
from toldonce.errors import BadInput
from toldonce.runtime import Runtime

HOST = "https://example.invalid"


@pytest.fixture
def at(home):
    """Return the memory as it is used from a folder."""
    opened = {}
    yield lambda folder: opened.get(folder) or opened.setdefault(folder, Memory(home, folder))
    for memory in opened.values():
        memory.close()


@pytest.fixture
def starter(tmp_path):
    folder = make_repository(tmp_path / "starter")
    git(folder, "remote", "add", "origin", f"{HOST}/kits/starter.git")
    return folder


def clone(source, name):
    git(source.parent, "clone", "-q", source, name)
    if git(source, "remote"):
        git(source.parent / name, "remote", "set-url", "origin", git(source, "remote", "get-url", "origin"))
    return source.parent / name


def copy(source, name):
    return shutil.copytree(source, source.parent / name, copy_function=shutil.copy)


def publish(folder, address=None):
    if "origin" in git(folder, "remote"):
        git(folder, "remote", "remove", "origin")
    git(folder, "remote", "add", "origin", f"{HOST}/{address or 'me/' + folder.name}")


def say(memory, folder, text):
    session = Claude(folder, session=text.replace(" ", "-")).user(text).agent("Done.")
    memory.call("ingest", paths=[write_lines(folder.parent / "transcript.jsonl", session.records)])


def work(memory, folder):
    memory.remember(kind="decision", name=f"{folder.name}-db", text=f"The store of {folder.name} is SQLite.")
    say(memory, folder, f"plan {folder.name}")


def names(memory):
    return sorted(entry.name for entry in memory.list(status="any").entries)


def all_rows(runtime):
    """Return what a merge moves, but for the counters by which indexes follow changes."""
    db = runtime.store.db
    tables = "projects aliases checkouts openings versions links conversations surprises remarks effects merges"
    rows = {table: sorted(db.rows(f"SELECT * FROM {table}"), key=repr) for table in tables.split()}
    rows["entries"] = sorted(db.rows("SELECT id, project, name, pinned, head, updated, layer FROM entries"))
    return rows | {"sessions": {session.key: session.project for session in runtime.store.sessions.select()}}


@pytest.mark.parametrize("make", [clone, copy])
@pytest.mark.parametrize("is_hosted", [True, False])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.reads_out
def test_copies_of_a_starter_part_when_each_gets_its_remote(at, runtime, starter, make, is_hosted, first):
    if not is_hosted:
        git(starter, "remote", "remove", "origin")
    folders = [make(starter, name) for name in ("alpha", "beta")]
    for folder in folders:
        work(at(folder), folder)
    for folder in folders:
        publish(folder)
        at(folder).remember(kind="goal", name=f"{folder.name}-goal", text=f"Ship {folder.name}.") if first else None
    for own, other in (folders, folders[::-1]) if first else (folders[::-1], folders):
        briefing = Agent(runtime, own).start()
        assert f"[{own.name}-db]" in briefing
        assert other.name not in briefing
        assert turns_of(at(own)) == [f"plan {own.name}", "Done."]
        assert other.name not in at(own).tool("recall", {"query": "plan the store", "all_projects": True})
    assert [project.name for project in at(starter).projects().projects] == ["alpha", "beta"]
    assert names(at(make(starter, "gamma"))) == []


def test_copies_part_though_they_keep_the_starter_as_upstream_and_it_keeps_its_own(at, starter):
    folders = [starter, *(clone(starter, name) for name in ("alpha", "beta", "gamma"))]
    for folder in folders:
        work(at(folder), folder)
    for folder in folders[1:]:
        git(folder, "remote", "rename", "origin", "upstream")
        publish(folder)
    assert [names(at(folder)) for folder in folders] == [[f"{folder.name}-db"] for folder in folders]


def test_a_copy_that_was_moved_takes_along_what_was_said_in_its_old_folder(at, starter, tmp_path):
    alpha, beta = clone(starter, "alpha"), clone(starter, "beta")
    for folder in (alpha, beta):
        work(at(folder), folder)
    moved = shutil.move(beta, tmp_path / "moved")
    publish(alpha)
    publish(moved)
    assert (names(at(moved)), turns_of(at(moved))) == (["beta-db"], ["plan beta", "Done."])
    assert (names(at(alpha)), turns_of(at(alpha))) == (["alpha-db"], ["plan alpha", "Done."])


def test_a_new_clone_of_a_starter_is_not_the_project_that_began_there(at, starter):
    alpha = clone(starter, "alpha")
    work(at(alpha), alpha)
    publish(alpha)
    assert names(at(clone(starter, "beta"))) == []
    assert names(at(clone(alpha, "second"))) == ["alpha-db"]


def test_lessons_and_sessions_follow_their_conversations(at, runtime, starter):
    alpha, beta = clone(starter, "alpha"), clone(starter, "beta")
    for folder in (alpha, beta):
        work(at(folder), folder)
    banner = ("style the banner", "It is red.", "No, never use red in a banner. We always use green.")
    session = [correct(runtime, beta, *banner) for _ in range(2)][-1]
    correct(runtime, alpha)
    correct(runtime, beta, correction="No, don't use pip here. We use uv for dependencies, as beta must.")
    publish(alpha)
    publish(beta)

    def lessons(**where):
        return [entry.text for entry in at(alpha).call("list", kind="lesson", **where).entries]

    assert lessons() == []
    assert ["green" in text for text in lessons(project="beta")] == [True]
    assert ["uv" in text for text in lessons(project="alpha-unsorted")] == [True]
    assert "beta" not in at(alpha).list().render()
    assert runtime.store.sessions.find(session.key).project == runtime.store.projects.get("beta").id


def test_what_cannot_be_placed_goes_to_neither_until_the_person_names_it(at, runtime, starter):
    alpha, beta = clone(starter, "alpha"), clone(starter, "beta")
    for folder in (alpha, beta):
        work(at(folder), folder)
    at(alpha).call("remember", kind="rule", name="from-the-web", text="Either's.", project="alpha")
    publish(alpha)
    publish(beta)
    assert (names(at(alpha)), names(at(beta))) == (["alpha-db"], ["beta-db"])
    told = [Agent(runtime, beta).send("SessionStart", source="startup") for _ in range(2)]
    assert ["alpha-unsorted" in reply for reply in told] == [True, False]
    at(beta).split_project(entry=["alpha-unsorted/from-the-web"], yes=True)
    assert names(at(beta)) == ["beta-db", "from-the-web"]


def test_entries_with_no_recorded_folder_are_placed_by_commit_and_age(at, runtime, starter):
    alpha = clone(starter, "alpha")
    at(alpha).remember(kind="rule", name="early", text="Before beta was.")
    beta = clone(starter, "beta")
    for folder in (alpha, beta):
        git(folder, "commit", "--allow-empty", "-m", folder.name)
        work(at(folder), folder)
    for table in ("entry_places", "checkouts"):  # as in a store of the first format
        runtime.store.db.run(f"DELETE FROM {table}")
    publish(alpha)
    publish(beta)
    assert (names(at(alpha)), names(at(beta))) == (["alpha-db", "early"], ["beta-db"])


@pytest.mark.parametrize(
    "remotes",
    [
        ("kits/renamed", None),
        ("kits/renamed", "kits/renamed.git"),
        ("me/starter", None),
        ("me/starter", "you/starter"),
        ("me/starter", "kits/renamed"),
    ],
)
def test_forks_and_renamed_remotes_stay_one_project(at, starter, tmp_path, remotes):
    folders = [clone(starter, name) for name in ("one", "two")]
    for folder in folders:
        work(at(folder), folder)
    for folder, remote in zip(folders, remotes, strict=True):
        if remote:
            publish(folder, remote)
    git(folders[0], "worktree", "add", tmp_path / "tree")
    for folder in (*folders, tmp_path / "tree", clone(folders[0], "three")):
        assert names(at(folder)) == ["one-db", "two-db"]
    assert names(at(shutil.move(folders[0], tmp_path / "moved"))) == ["one-db", "two-db"]


def test_clones_that_exchange_work_stay_one_whatever_their_remotes(at, starter):
    one, two = clone(starter, "one"), clone(starter, "two")
    for folder in (one, two):
        work(at(folder), folder)
    git(one, "commit", "--allow-empty", "-m", "Work")
    git(two, "pull", one, "main")
    publish(one)
    publish(two)
    assert names(at(two)) == ["one-db", "two-db"]


def test_a_new_clone_of_a_fork_that_names_its_upstream_is_the_same_project(at, starter):
    work(at(starter), starter)
    fork = clone(starter, "fork")
    git(fork, "remote", "rename", "origin", "upstream")
    publish(fork, "me/starter")
    assert names(at(fork)) == ["starter-db"]


@pytest.mark.reads_out
def test_copies_that_cannot_be_parted_just_now_are_told_nothing(at, runtime, starter):
    alpha, beta = clone(starter, "alpha"), clone(starter, "beta")
    for folder in (alpha, beta):
        work(at(folder), folder)
    publish(alpha)
    publish(beta)
    with Runtime(runtime.home.root) as other, other.store.transaction():
        assert Agent(runtime, beta).start() == ""
    assert "[beta-db]" in Agent(runtime, beta).start()


def test_copies_that_the_person_merged_stay_one(at, starter):
    alpha, beta = clone(starter, "alpha"), clone(starter, "beta")
    for folder in (alpha, beta):
        work(at(folder), folder)
    publish(alpha)
    publish(beta)
    assert names(at(beta)) == ["beta-db"]
    at(alpha).merge_projects(name="beta", into="alpha", yes=True)
    assert names(at(beta)) == ["alpha-db", "beta-db"]


def test_split_shows_what_moves_asks_and_lets_the_person_name_the_rest(toldonce, at, starter, tmp_path):
    alpha, beta = clone(starter, "alpha"), clone(starter, "beta")
    for folder in (alpha, beta):
        work(at(folder), folder)
    for name in ("named", "unnamed"):
        at(alpha).call("remember", kind="rule", name=name, text="Either's.", project="alpha")
    asked = toldonce("projects", "split", cwd=beta, stdin="n\n")
    moving, staying = asked.stderr.split("unknown origin")
    assert ("[beta-db]" in moving, "1 conversation" in moving, "[named]" in staying) == (True, True, True)
    assert "alpha-db" not in asked.stderr
    assert len(names(at(beta))) == 4
    toldonce("projects", "split", beta, "--entry", "named", stdin="y\n")
    at(beta).remember(kind="goal", name="later", text="Ship it.")
    assert (names(at(alpha)), names(at(beta))) == (["alpha-db", "unnamed"], ["beta-db", "later", "named"])
    assert turns_of(at(alpha)) == ["plan alpha", "Done."]
    assert "beta-db" in names(at(shutil.move(beta, tmp_path / "moved")))
    assert "no other folder" in toldonce("projects", "split", cwd=alpha, expect=2).stderr
    assert str(alpha) in toldonce("projects", "split", "alpha", expect=2).stderr
    assert "is no folder" in toldonce("projects", "split", "nothing", expect=2).stderr


@pytest.fixture
def blog(memory, at, runtime, project, tmp_path):
    """A second living repository, with a rule that has the name of one in the first."""
    folder = make_repository(tmp_path / "blog")
    for each in (project, folder):
        at(each).remember(**UV_RULE, pinned=True)
        at(each).revise(name="uv-not-pip", why=f"{each.name} says so")
        work(at(each), each)
        correct(runtime, each, correction=f"No, never deploy {each.name} on a Friday. That is how it stays.")
        ingest_chats(at(each), tmp_path, chat(f"Hello, {each.name}.", id="the-same-id"))
    return folder


def test_merge_shows_what_moves_and_asks(toldonce, blog, runtime):
    before = all_rows(runtime)
    asked = toldonce("projects", "merge", "blog", "shop", stdin="n\n").stderr
    assert all(part in asked for part in ("[blog-db]", "2 conversations", "uv-not-pip becomes uv-not-pip-2", str(blog)))
    assert "--yes" in toldonce("projects", "merge", "blog", "shop", expect=2).stderr
    assert all_rows(runtime) == before
    assert "projects split blog" in toldonce("projects", "merge", "blog", "shop", stdin="y\n").stdout


@pytest.mark.parametrize("how", ["by name", "from its folder", "from the other folder"])
def test_split_takes_a_merge_back_exactly(memory, at, blog, runtime, how):
    memory.open_project(name="blog")
    memory.assign_project()
    memory.share_allow()
    before = all_rows(runtime)
    memory.merge_projects(name="blog", into="shop", yes=True)
    (merged,) = memory.projects().projects
    assert (merged.shared, merged.open_to, merged.assigned) == (False, [], False)
    (at(blog) if how == "from its folder" else memory).split_project(
        part="blog" if how == "by name" else None, yes=True
    )
    assert all_rows(runtime) == before
    assert [hit.name for hit in at(blog).recall(query="the store is SQLite", kind="decision").hits] == ["blog-db"]


@pytest.mark.parametrize("order", [("blog", "shop"), ("shop", "blog")])
def test_merges_in_a_row_are_taken_back_in_any_order(memory, at, blog, runtime, tmp_path, order):
    third = make_repository(tmp_path / "third")
    work(at(third), third)
    before = all_rows(runtime)
    memory.merge_projects(name="blog", into="shop", yes=True)
    memory.merge_projects(name="shop", into="third", yes=True)
    for name in order:
        memory.split_project(part=name, yes=True)
    assert all_rows(runtime) == before


def test_what_was_written_while_merged_goes_where_it_came_from(memory, at, blog, project, home):
    memory.merge_projects(name="blog", into="shop", yes=True)
    for folder in (project, blog):
        at(folder).remember(kind="goal", name=f"{folder.name}-goal", text="Later.")
        say(at(folder), folder, f"later in {folder.name}")
    memory.purge(name="blog-db", yes=True)
    assert files_holding(home, "blog-db") == []
    memory.split_project(part="blog", yes=True)
    for own, other in ((project, blog), (blog, project)):
        assert f"{own.name}-goal" in names(at(own))
        assert f"later in {own.name}" in turns_of(at(own))
        assert other.name not in at(own).list().render() + "".join(turns_of(at(own)))


def test_undo_on_a_merged_entry_points_to_split_and_works_again_after_it(memory, at, blog):
    memory.merge_projects(name="blog", into="shop", yes=True)
    with pytest.raises(BadInput, match="projects split"):
        memory.undo(name="uv-not-pip-2")
    memory.split_project(part="blog", yes=True)
    at(blog).undo(name="uv-not-pip")
    assert at(blog).read(name="uv-not-pip").entry.why == UV_RULE["why"]


@pytest.mark.parametrize("regroup", ["merge", "merge and split", "pause while merged"])
def test_a_merge_and_a_split_keep_every_pause(memory, at, blog, tmp_path, regroup):
    if regroup == "pause while merged":
        memory.merge_projects(name="blog", into="shop", yes=True)
    at(blog).pause()
    session = Claude(blog, session="paused").user("the walrus plan").agent("Done.")
    at(blog).resume()
    if regroup != "pause while merged":
        memory.merge_projects(name="blog", into="shop", yes=True)
    if regroup != "merge":
        memory.split_project(part="blog", yes=True)
    session.user("the open plan")
    at(blog).ingest(paths=[write_lines(tmp_path / "late.jsonl", session.records)])
    assert ("the open plan" in turns_of(at(blog)), "the walrus plan" in turns_of(at(blog))) == (True, False)


@pytest.mark.parametrize(("paused", "after"), [("blog", {"blog"}), ("shop", {"shop"}), (None, {"blog", "shop"})])
def test_a_pause_in_force_stays_with_its_folders(memory, blog, paused, after):
    if paused:
        memory.call("pause", project=paused)
    memory.merge_projects(name="blog", into="shop", yes=True)
    if not paused:
        memory.pause()
    assert memory.projects().projects[0].paused
    memory.split_project(part="blog", yes=True)
    assert {project.name for project in memory.projects().projects if project.paused} == after


def test_copies_that_part_keep_their_pause(at, starter, tmp_path):
    alpha, beta = clone(starter, "alpha"), clone(starter, "beta")
    for folder in (alpha, beta):
        work(at(folder), folder)
    at(beta).pause()
    session = Claude(beta, session="paused").user("the walrus plan")
    publish(alpha)
    publish(beta)
    assert [project.paused for project in at(beta).projects().projects] == [True, True]
    at(beta).resume()
    at(beta).ingest(paths=[write_lines(tmp_path / "late.jsonl", session.records)])
    assert turns_of(at(beta)) == ["plan beta", "Done."]


def plain(folder, *below):
    for name in below:
        (folder / name).mkdir(parents=True)
    return [folder, *(folder / name for name in below)]


@pytest.mark.parametrize(
    ("name", "remembers"), [("Documents", True), ("code", True), ("Dokumente", True), ("odd", False)]
)
def test_a_folder_of_unrelated_work_does_not_swallow_what_lies_in_it(at, runtime, user_home, name, remembers):
    (user_home / ".config").mkdir()
    (user_home / ".config/user-dirs.dirs").write_text('XDG_DOCUMENTS_DIR="$HOME/Dokumente"\n')
    top, taxes, novel = plain(user_home / name, "taxes", "novel")
    say(at(top), top, "what is in here")
    if remembers:
        at(top).remember(kind="goal", name="tidy", text="Tidy up.")
    work(at(taxes), taxes)
    assert Agent(runtime, novel).start() == ""
    work(at(novel), novel)
    assert (names(at(taxes)), names(at(novel))) == (["taxes-db"], ["novel-db"])
    assert turns_of(at(novel)) == ["plan novel", "Done."]


def test_a_home_folder_under_git_holds_only_its_dotfiles(at, user_home):
    git(user_home, "init", "-q")
    _, taxes, novel, settings = plain(user_home, "taxes", "novel", ".config/editor")
    at(user_home).remember(kind="goal", name="dotfiles", text="Tidy up.")
    work(at(taxes), taxes)
    assert (names(at(novel)), names(at(settings))) == ([], ["dotfiles"])


def test_a_folder_with_a_manifest_is_one_project_from_the_first_word(at, user_home):
    top, source = plain(user_home / "tool", "src")
    (top / "pyproject.toml").touch()
    say(at(top), top, "what is in here")
    work(at(source), source)
    assert names(at(top)) == ["src-db"]


def test_a_rule_reaches_a_subfolder_that_was_talked_in_before_it_was_written(at, runtime, user_home):
    top, one, two = plain(user_home / "thesis", "one", "two")
    for folder in (top, one):
        say(at(folder), folder, f"read {folder.name}")
    at(top).tool("remember", UV_RULE)
    assert all(Agent(runtime, folder).is_held("pip install x") for folder in (one, two))


def test_pausing_a_folder_pauses_the_projects_below_it(at, runtime, user_home, tmp_path):
    top, taxes, novel = plain(user_home / "Documents", "taxes", "novel")
    work(at(taxes), taxes)
    at(top).pause()
    assert Agent(runtime, taxes).start() == ""
    sessions = [Claude(folder, session=folder.name).user("the walrus plan") for folder in (taxes, novel)]
    at(top).resume()
    for session in sessions:
        at(top).ingest(paths=[write_lines(tmp_path / "late.jsonl", session.records)])
    assert "the walrus plan" not in turns_of(at(top), all_projects=True)


def test_split_parts_a_subfolder_from_a_plain_project(at, user_home):
    top, one, two = plain(user_home / "clients", "one", "two")
    for folder in (top, one, two):
        work(at(folder), folder)
    with pytest.raises(BadInput, match="one-db"):
        at(one).split_project()
    at(one).split_project(yes=True)
    assert (names(at(one)), names(at(two))) == (["one-db"], ["clients-db", "two-db"])
    assert turns_of(at(one)) == ["plan one", "Done."]


@pytest.mark.parametrize("kind", ["in a worktree", "taken over", "nested"])
def test_every_kind_of_submodule_gets_its_parents_rules(memory, at, runtime, project, tmp_path, kind):
    memory.remember(**UV_RULE, pinned=True)
    library, folder = make_repository(tmp_path / "lib"), project / "vendor/my lib"
    if kind == "taken over":
        git(project, "clone", library, folder)
    git(project, "submodule", "add", library, "vendor/my lib")
    git(project, "commit", "-m", "Add the library")
    if kind == "in a worktree":
        git(project, "worktree", "add", tmp_path / "tree")
        git(tmp_path / "tree", "submodule", "update", "--init")
        folder = tmp_path / "tree/vendor/my lib"
    elif kind == "nested":
        at(folder).remember(kind="goal", text="The library's own.")
        git(folder, "submodule", "add", make_repository(tmp_path / "inner"), "inner")
        folder = folder / "inner"
    for _ in ("before it has a project", "and after"):
        assert "[uv-not-pip]" in Agent(runtime, folder).start()
        assert Agent(runtime, folder).is_held("pip install x")
        at(folder).remember(kind="goal", text="Its own.")
    assert names(memory) == ["uv-not-pip"]


def test_a_clone_that_merely_lies_in_a_repository_is_no_submodule(memory, at, project):
    memory.remember(**UV_RULE)
    assert names(at(make_repository(project / "scratch"))) == []
