"""Pauses and purges outlive a restore, and a purge reaches every copy in the home."""

import json
from contextlib import closing

import apsw
import pytest

from tests.support import UV_RULE, Agent, files_holding, make_repository
from toldonce import Memory
from toldonce.backup.operations import back_up_if_changed
from toldonce.daemon.jobs import run_due_jobs
from toldonce.errors import BadInput, NotFound
from toldonce.model import times
from toldonce.privacy import erase
from toldonce.store.purge import delete_from_memory
from toldonce.store.sqlite.files import SCHEMAS

QUOKKA = {"kind": "rule", "name": "feeding", "text": "Feed the quokka fresh leaves before every release."}


@pytest.fixture(autouse=True)
def words_only(home):
    home.mkdir()
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')


@pytest.fixture
def say(tmp_path):
    """Adds a prompt to a Claude Code transcript, and returns its path."""

    def add(folder, text, session="one", at=None):
        path = tmp_path / f"{session}.jsonl"
        said = {"type": "user", "sessionId": session, "cwd": str(folder), "timestamp": at or times.now()}
        with path.open("a") as file:
            file.write(json.dumps(said | {"message": {"role": "user", "content": text}}) + "\n")
        return path

    return add


def damage(memory, home):
    memory.close()
    (home / "memory.db").write_bytes((home / "memory.db").read_bytes()[:100] + b"\xff" * 20_000)


def turns(memory):
    return {turn.text for turn in memory.list(kind="turn", all_projects=True).entries}


@pytest.mark.parametrize("what", [{"name": "feeding"}, {"conversation": "one"}, {"project": "shop"}])
def test_a_purge_reaches_every_copy_in_the_home_and_outlives_one_from_elsewhere(
    memory, runtime, home, project, tmp_path, say, what
):
    with Memory(home, make_repository(tmp_path / "zoo")) as other:
        other.remember(**UV_RULE)
    if "conversation" not in what:
        memory.remember(**QUOKKA)
    transcript = say(project, QUOKKA["text"])
    memory.ingest(paths=[transcript])
    elsewhere = memory.backup(path=tmp_path / "elsewhere.db").path
    memory.backup(path=home / "mine" / "kept.db")
    back_up_if_changed(runtime)
    runtime.close()
    memory.restore(path=elsewhere)
    (home / "rejected").mkdir()
    (home / "rejected" / "inbox-1.jsonl").write_text("quokka")
    (home / "backups" / "memory-1.damaged").write_text("quokka")
    copies = sorted(home.glob("*/*.db"))

    assert memory.purge(yes=True, **what).exit_code == 0
    assert files_holding(home, "quokka") == []
    assert sorted(home.glob("*/*.db")) == copies
    for copy in (elsewhere, home / "mine" / "kept.db"):
        memory.restore(path=copy)
        memory.ingest(paths=[transcript], again=True)
        assert files_holding(home, "quokka") == []
        assert memory.read("zoo/uv-not-pip").entry.status == "active"


def test_a_purge_reaches_a_project_that_only_the_copy_before_a_restore_knows_by_that_id(memory, home, tmp_path):
    memory.remember(**UV_RULE)
    early = memory.backup(path=tmp_path / "early.db").path
    with Memory(home, make_repository(tmp_path / "zoo")) as zoo:
        zoo.remember(**QUOKKA)
        zoo.restore(path=early)
        zoo.remember(**UV_RULE)
        zoo.purge(project="zoo", yes=True)
    assert files_holding(home, "quokka") == []


def test_a_project_that_was_begun_anew_survives_a_restore(memory):
    memory.remember(**QUOKKA)
    memory.purge(project="shop", yes=True)
    memory.remember(**UV_RULE)
    memory.restore(path=memory.backup().path)
    assert [entry.name for entry in memory.list().entries] == ["uv-not-pip"]


@pytest.mark.parametrize("is_damaged", [False, True])
@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_pause_outlives_a_backup_that_is_older_than_its_project(memory, home, tmp_path, say, is_damaged, is_resumed):
    memory.remember(**UV_RULE)
    backup, folder = memory.backup().path, make_repository(tmp_path / "zoo")
    with Memory(home, folder) as zoo:
        say(folder, "The horse is fed.", at=times.shifted(times.now(), seconds=-5))
        zoo.pause()
        transcript = say(folder, "The quokka is a secret.")
        if is_resumed:
            zoo.resume()
    if is_damaged:
        damage(memory, home)
    assert ("Still paused: zoo." in memory.restore(path=backup).render()) == (not is_resumed)
    with Memory(home, folder) as zoo:
        assert zoo.resume().text == ("Nothing was paused here." if is_resumed else "Resumed zoo.")
        zoo.ingest(paths=[transcript])
    assert turns(memory) == {"The horse is fed."}


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_pauses_and_purges_outlive_starting_over(memory, home, project, tmp_path, say, is_encrypted):
    folder = make_repository(tmp_path / "zoo")
    transcripts = [say(project, "The horse is fed.", "kept"), say(project, "The quokka is purged.")]
    memory.ingest(paths=transcripts)
    memory.purge(conversation="one", yes=True)
    with Memory(home, folder) as zoo:
        zoo.pause()
        transcripts.append(say(folder, "The quokka is paused.", "paused"))
    if is_encrypted:
        memory.encryption(state="on", key_file=tmp_path / "key")
        assert files_holding(home, "kept_pauses") == []
    memory.close()
    (home / "memory.db").write_bytes(b"")

    assert "Began an empty store" in memory.doctor(start_over=True).render()

    with Memory(home, folder) as zoo:
        assert zoo.resume().text == "Resumed zoo."
    memory.ingest(paths=transcripts, again=True)
    assert turns(memory) == {"The horse is fed."}


def test_a_backup_made_during_a_pause_does_not_pause_again(memory, runtime):
    memory.remember(**UV_RULE)
    memory.pause(all=True)
    backup = memory.backup().path
    memory.resume(all=True)
    memory.restore(path=backup)
    assert not runtime.store.is_paused(None)


def test_a_paused_project_stays_paused_when_it_is_purged(memory, runtime, home, project, say):
    memory.remember(**QUOKKA)
    memory.pause()
    assert "stays paused" in memory.purge(project="shop", yes=True).text
    Agent(runtime, project).prompt("the quokka is still a secret")
    transcript = say(project, "the quokka is still a secret")
    memory.resume()
    memory.ingest(paths=[transcript])
    assert files_holding(home, "quokka") == []


def test_a_restore_does_not_give_back_consent(memory, runtime, home, tmp_path):
    memory.remember(**UV_RULE)
    memory.share_allow()
    with Memory(home, make_repository(tmp_path / "zoo")) as zoo:
        zoo.open_project(name="shop")
    backup = memory.backup().path
    memory.share_deny()
    memory.close_project(name="shop")
    memory.restore(path=backup)
    assert not runtime.store.projects.get("shop").shared
    assert runtime.store.projects.openings.all() == []


def test_an_entry_takes_the_turns_and_episodes_in_its_words_and_no_others(memory, runtime, home, project, say):
    long_ago = times.shifted(times.now(), days=-9)
    kept = {"Cut a release before lunch.", "The horse eats fresh leaves."}
    for text in [*kept, "Remember: before every release, feed the quokka some fresh leaves!"]:
        memory.ingest(paths=[say(project, text, "old", at=long_ago)])
    reworded = "we always feed the quokka leaves ahead of a release"
    transcript = say(project, reworded)
    for is_over in (True, False):
        agent = Agent(runtime, project, transcript_path=str(transcript))
        agent.prompt(reworded)
        agent.edit("pen.py")
        if is_over:
            agent.end()
    memory.remember(**QUOKKA)
    memory.revise(name="feeding", text="Be kind to animals.")

    with pytest.raises(BadInput, match=r"(?s)--alone.*turn-.*\(episode\)"):
        memory.purge(name="feeding")
    assert "2 turns" in memory.purge(name="feeding", yes=True).text
    memory.ingest(paths=[transcript, transcript.with_name("old.jsonl")], again=True)
    memory.morning()
    assert files_holding(home, "quokka") == []
    assert turns(memory) == kept


def test_alone_leaves_the_turn_which_can_then_be_purged_by_its_name(memory, home, project, say):
    memory.ingest(paths=[say(project, QUOKKA["text"])])
    memory.remember(**QUOKKA)
    memory.purge(name="feeding", alone=True, yes=True)
    (turn,) = memory.list(kind="turn").entries
    memory.purge(name=turn.name, yes=True)
    assert files_holding(home, "quokka") == []


def test_what_someone_saved_in_the_same_words_is_named_and_kept(memory):
    memory.remember(**QUOKKA)
    memory.remember(kind="task", name="chore", text="Feed the quokka fresh leaves before every release, from today.")
    assert "[chore]" in memory.purge(name="feeding", yes=True).text
    assert [entry.name for entry in memory.list().entries] == ["chore"]


@pytest.mark.parametrize("again", [{"finish": True}, {"name": "feeding"}])
def test_a_purge_behind_another_programs_read_says_so_and_is_finished_later(memory, runtime, home, monkeypatch, again):
    monkeypatch.setattr(erase, "_SECONDS_TO_WAIT_FOR_READERS", 0.1)
    memory.remember(**QUOKKA)
    with closing(apsw.Connection(str(home / "memory.db"))) as reader:
        reader.execute("BEGIN; SELECT * FROM entries").fetchall()
        purged = memory.purge(name="feeding", yes=True)
        assert (purged.exit_code, "Another program is reading" in purged.text) == (1, True)
        assert "finish_purge" in [job.operation for job in runtime.store.jobs.all()]
    assert "toldonce purge --finish" in memory.doctor().render()
    assert memory.purge(**again).exit_code == 0
    assert "toldonce purge --finish" not in memory.doctor().render()
    assert files_holding(home, "quokka") == []


@pytest.mark.parametrize("what", [{"name": "feeding"}, {"conversation": "one"}, {"project": "shop"}])
def test_pauses_and_purges_move_with_an_archive_of_everything(memory, home, project, tmp_path, say, what):
    zoo = make_repository(tmp_path / "zoo")
    if "conversation" not in what:
        memory.remember(**QUOKKA)
    purged = say(project, QUOKKA["text"])
    memory.ingest(paths=[purged])
    memory.purge(**what, yes=True)
    with Memory(home, zoo) as other:
        other.pause()
    paused = say(zoo, "The wombat is for sale.", "two")
    archive = memory.export(path=tmp_path / "all.cbor", all=True).path
    assert b"quokka" not in archive.read_bytes()

    with Memory(tmp_path / "new", project) as moved:
        assert "Still paused: zoo." in moved.call("import", path=archive).render()
        moved.ingest(paths=[purged, paused, say(project, "List the open invoices.", "three")])
        assert turns(moved) == {"List the open invoices."}


def test_another_memory_s_archive_pauses_nothing_unless_it_is_accepted(memory, runtime, project, tmp_path):
    with Memory(tmp_path / "theirs", project) as theirs:
        theirs.pause()
        archive = theirs.export(path=tmp_path / "all.cbor", all=True).path
    memory.remember(**UV_RULE)
    assert "--accept" in memory.call("import", path=archive).render()
    assert runtime.store.gate.pauses() == []
    memory.call("import", path=archive, accept=True)
    assert runtime.store.projects.get("shop").paused


def test_an_older_archive_does_not_pause_again(memory, runtime, tmp_path):
    memory.remember(**UV_RULE)
    memory.pause()
    archive = memory.export(path=tmp_path / "all.cbor", all=True).path
    memory.resume()
    memory.restore(path=memory.backup().path)
    assert "--accept" not in memory.call("import", path=archive).render()  # it is still known as this memory's own
    assert not runtime.store.projects.get("shop").paused


def test_a_remark_that_waits_to_be_learned_from_goes_with_the_entry(memory, runtime, agent, home):
    memory.remember(**QUOKKA)
    agent.prompt(f"Remember this. {QUOKKA['text']}")
    agent.stop("Saved.")
    agent.end()
    run_due_jobs(runtime)
    memory.purge(name="feeding", yes=True)
    assert files_holding(home, "quokka") == []


@pytest.mark.parametrize("operation", ["replace", "forget"])
def test_a_reason_in_the_entry_s_words_goes_with_it_for_good(memory, home, project, tmp_path, operation):
    memory.remember(**UV_RULE)
    memory.remember(kind="rule", name="brief", text="Be brief.")
    memory.forget(name="brief", reason="it made the answers too terse")
    memory.remember(**QUOKKA)
    if operation == "replace":
        memory.replace(old="uv-not-pip", new="feeding", reason="the quokka comes first")
    else:
        memory.forget(name="uv-not-pip", reason="we feed the quokka fresh leaves now")
    archive = memory.export(path=tmp_path / "before.cbor", all=True).path
    elsewhere = memory.backup(path=tmp_path / "elsewhere.db").path
    memory.backup()

    memory.purge(name="feeding", yes=True)

    assert files_holding(home, "quokka") == []
    assert "too terse" in memory.read(name="brief").render()
    memory.restore(path=elsewhere)
    assert files_holding(home, "quokka") == []
    with Memory(tmp_path / "new", project) as moved:
        moved.call("import", path=memory.export(path=tmp_path / "after.cbor", all=True).path)
        moved.call("import", path=archive, accept=True)
    assert files_holding(tmp_path / "new", "quokka") == []


@pytest.fixture
def before_it_was_global(memory):
    memory.remember(**QUOKKA)
    memory.revise(name="feeding", text="Feed the quokka twice before every release.")
    then = times.now()
    memory.revise(name="feeding", scope="global", text="Feed the animals before every release.")
    return then


@pytest.mark.parametrize("is_taken", [False, True])
def test_other_projects_agents_do_not_read_what_an_entry_said_before_it_was_global(
    agent, runtime, tmp_path, before_it_was_global, is_taken
):
    assert "quokka" in agent.tool("read", name="feeding", at=before_it_was_global).render()
    other = Agent(runtime, make_repository(tmp_path / "zoo"))
    if is_taken:
        other.tool("revise", name="feeding", scope="project")
    assert "quokka" not in repr(other.tool("read", name="feeding"))
    with pytest.raises(NotFound, match="not open to you"):
        other.tool("read", name="feeding", at=before_it_was_global)


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_project_s_purge_takes_what_a_global_entry_said_there(
    memory, home, project, tmp_path, before_it_was_global, is_moved
):
    archive = memory.export(path=tmp_path / "all.cbor", all=True).path
    home = tmp_path / "new" if is_moved else home
    with Memory(home, project) as here:
        here.call("import", path=archive)
        here.remember(**UV_RULE)
        here.backup()
        here.purge(project="shop", yes=True)
        here.call("import", path=archive)
        assert here.read(name="feeding").entry.text == "Feed the animals before every release."
    assert files_holding(home, "quokka") == []


def test_sleep_takes_what_the_first_release_purged_out_of_its_backups(memory, runtime, home):
    entry = memory.remember(**QUOKKA).entry
    old = memory.backup().path
    with runtime.store.transaction():
        delete_from_memory(runtime.store, [entry.id])
    runtime.store.db.run((SCHEMAS / "memory/0002/7_purges.sql").read_text())
    assert b"quokka" in old.read_bytes()
    memory.call("sleep")
    assert files_holding(home, "quokka") == []
