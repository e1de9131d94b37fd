"""No quote, cue or lesson leaves its project unless the person says so."""

from dataclasses import replace

import cbor2
import pytest

from tests.lessons.history import CORRECTION, SIMILAR_REQUEST, correct, entries, versions
from tests.support import UV_RULE, Agent, files_holding, make_repository
from toldonce import Memory
from toldonce.clients.wired_places import wired_places
from toldonce.lessons import incidents
from toldonce.lessons.client_files import render
from toldonce.lessons.lesson import Lesson
from toldonce.lessons.maintenance.first_use import upgrade_once
from toldonce.model.entry import GLOBAL
from toldonce.runtime import Runtime
from toldonce.store.sqlite.files import SCHEMAS

WORDS = {"shop": "Zebrafish", "blog": "Marmoset", "wiki": "Okapi"}


@pytest.fixture
def folders(runtime, project, user_home):
    """Three projects in which the user made one correction, each time with a word of that project."""
    (user_home / ".codex").mkdir()
    folders = {name: project if name == "shop" else make_repository(project.with_name(name)) for name in WORDS}
    for name, folder in folders.items():
        correct(runtime, folder, correction=f"{CORRECTION[:-1]}, the {WORDS[name]} auditors insist.")
    return folders


def migrate(runtime):
    runtime.store.db.run("CREATE TABLE predictions (lesson TEXT)")
    runtime.store.db.run((SCHEMAS / "memory/0002/5_lessons.sql").read_text())


def words_heard(runtime, folder):
    agent = Agent(runtime, folder)
    heard = agent.start() + agent.prompt(SIMILAR_REQUEST) + agent.tool("recall", query="uv auditors").render()
    for entry in runtime.store.entries.select([GLOBAL, runtime.store.projects.find(str(folder)).id], statuses=None):
        heard += repr(runtime.store.entries.history(entry.id))
    return [word for word in WORDS.values() if word in heard]


def merge_as_the_first_release_did(runtime):
    store = runtime.store
    kept, twin, later = sorted(entries(runtime, "lesson"), key=lambda entry: entry.created)
    lesson = replace(Lesson.read(kept), sessions=3)
    for other in (twin, later):
        lesson = lesson.with_quote(Lesson.read(other).quotes[0])
    changes = lesson.entry_fields() | {"scope": "global"}
    merged = store.write.revise(kept.id, changes, author="toldonce", note="said in two projects")
    store.lifecycle.replace(twin, merged, reason="said in two projects", author="toldonce")
    for incident in [*incidents.of_lesson(store, twin.id), *incidents.of_lesson(store, later.id)]:
        incidents.attach(store, incident.entry, merged.id)
        store.links.add(merged.id, "grew_from", incident.entry, 1.0, author="toldonce")
    store.write.drop(later.id)  # what was said after the merge had no lesson of its own
    render(runtime, [store.projects.get(GLOBAL)], wired_places(runtime.home), asked=True)
    return merged


def test_sleep_proposes_one_wording_and_moves_no_quote(runtime, memory, folders, user_home):
    memory.call("sleep", all=True), memory.call("sleep", all=True)

    wordings = [Lesson.read(entry).global_rule for entry in entries(runtime, "lesson")]
    assert sorted(wordings) == ["", "", "Don't use pip here. We use uv for dependencies."]
    assert runtime.store.entries.select([GLOBAL]) == [] and not (user_home / ".codex/AGENTS.md").exists()
    assert {name: words_heard(runtime, folder) for name, folder in folders.items()} == {
        name: [word] for name, word in WORDS.items()
    }


def test_the_rule_that_the_person_accepts_outlives_its_project(runtime, project, memory):
    correct(runtime, project, correction=f"{CORRECTION[:-1]}, the Zebrafish auditors insist.")
    correct(runtime, make_repository(project.with_name("blog")))
    memory.call("sleep")
    (proposal,) = memory.call("review").proposals

    memory.call("accept_proposal", number=proposal.number)
    memory.call("purge", project="shop", yes=True)

    (rule,) = runtime.store.entries.select([GLOBAL])
    assert rule.text in proposal.summary and "Zebrafish" not in repr(rule)
    assert len(entries(runtime, "lesson")) == 1
    elsewhere = Agent(runtime, make_repository(project.with_name("wiki")))
    assert rule.text in elsewhere.prompt("install the dependencies with pip")


def test_a_global_lesson_takes_no_quote_from_another_project(runtime, project, memory):
    correct(runtime, project)
    shared = memory.revise(entries(runtime, "lesson")[0].name, scope="global").entry
    correct(runtime, make_repository(project.with_name("blog")), correction=f"{CORRECTION} Marmoset said so.")

    memory.call("sleep", all=True)

    assert runtime.store.entries.get(shared.id).content() == shared.content()


def test_an_old_global_lesson_goes_back_to_its_projects(runtime, memory, folders, user_home):
    merge_as_the_first_release_did(runtime)
    assert "Marmoset" in (user_home / ".codex/AGENTS.md").read_text()
    migrate(runtime)

    upgrade_once(runtime)

    assert not (user_home / ".codex/AGENTS.md").exists()
    for name, folder in folders.items():
        assert words_heard(runtime, folder) == [WORDS[name]]
        assert len(Agent(runtime, folder).tool("recall", kind="lesson").hits) == 1
    memory.call("sleep", all=True)
    before = versions(runtime)
    memory.call("sleep", all=True)
    assert versions(runtime) == before


@pytest.mark.parametrize("purged", ["shop", "blog"])
def test_purging_a_project_leaves_the_lessons_of_the_others(runtime, memory, folders, home, purged):
    merge_as_the_first_release_did(runtime)
    memory.call("sleep", all=True)

    memory.call("purge", project=purged, yes=True)

    assert len(entries(runtime, "lesson")) == 2
    assert files_holding(home, WORDS[purged]) == []


def test_the_veto_of_an_old_global_lesson_holds_in_each_project(runtime, memory, folders):
    memory.call("veto", name=merge_as_the_first_release_did(runtime).name)

    memory.call("sleep", all=True)

    assert entries(runtime, "lesson") == [] and len(entries(runtime, "lesson", "archived")) == 3


def test_learned_cues_leave_every_version_of_a_global_rule(runtime, memory, home):
    def learn(entry, cue):
        changes = {"when": [*UV_RULE["when"], cue], "details": {"learning": {"cues": [cue]}}}
        runtime.store.write.revise(entry.id, changes, author="toldonce", note="learned a cue from a miss")

    shared = memory.remember(**UV_RULE, scope="global").entry
    own = memory.remember(**UV_RULE | {"name": "own"}).entry
    learn(shared, "bill the Zebrafish account"), learn(shared, "pay Zebrafish"), learn(own, "feed the Okapi")
    runtime.index.catch_up()
    migrate(runtime)

    upgrade_once(runtime)

    assert runtime.store.entries.get(shared.id).when == UV_RULE["when"]
    assert "feed the Okapi" in runtime.store.entries.get(own.id).when
    assert files_holding(home, "Zebrafish") == []


def test_setup_for_one_repository_writes_nothing_for_the_others(runtime, memory, toldonce, folders, user_home):
    (user_home / ".claude").mkdir()
    toldonce("setup", "--project")
    shop = runtime.store.projects.find(str(folders["shop"]))
    memory.revise(runtime.store.entries.select([shop.id], kinds=["lesson"])[0].name, scope="global")

    memory.call("sleep", all=True)

    assert [
        word for word in WORDS.values() for client in (".codex", ".claude") if files_holding(user_home / client, word)
    ] == []


def test_unasked_nothing_is_written_for_a_client_that_is_not_wired(runtime, folders, user_home):
    (user_home / ".claude").mkdir()
    assert render(runtime, runtime.store.projects.all(), wired_places(runtime.home), asked=False) == []
    assert list((user_home / ".claude").iterdir()) == []


def old_archive(memory, path):
    memory.export(path=path, all=True)
    path.write_bytes(cbor2.dumps(cbor2.loads(path.read_bytes()) | {"version": 1}))
    return path


@pytest.mark.parametrize("purged", list(WORDS))
@pytest.mark.parametrize("is_own", [True, False])
def test_an_old_archive_brings_no_purged_words_in_a_joint_lesson(
    runtime, memory, folders, home, tmp_path, purged, is_own
):
    merge_as_the_first_release_did(runtime)
    archive = old_archive(memory, tmp_path / "old.cbor")
    migrate(runtime)
    memory.purge(project=purged, yes=True)
    if not is_own:
        runtime.store.flags.set("memory", "another")

    with Memory(home, make_repository(tmp_path / "fourth")) as fourth:
        fourth.call("import", path=archive)

    assert files_holding(home, WORDS[purged]) == []


def test_a_joint_lesson_of_an_old_archive_is_parted_as_it_comes_in(runtime, memory, folders, tmp_path):
    merge_as_the_first_release_did(runtime)
    archive = old_archive(memory, tmp_path / "old.cbor")
    with Runtime(tmp_path / "new") as new, Memory(tmp_path / "new", folders["shop"]) as moved:
        moved.call("import", path=archive)
        assert new.store.entries.select([GLOBAL], kinds=["lesson"]) == []
        assert words_heard(new, folders["blog"]) == [WORDS["blog"]]


def test_a_wording_is_proposed_though_the_other_projects_are_paused(runtime, memory, folders):
    for name in ("blog", "wiki"):
        memory.call("pause", project=name)
    memory.call("sleep", all=True)
    assert [proposal.kind for proposal in memory.review().proposals] == ["global_rule"]
