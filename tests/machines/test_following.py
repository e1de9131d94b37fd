"""All that is mine follows."""

import pytest

from tests.ingest.transcripts import chat, write_lines
from tests.machines.pairs import files_of, pair, readable_by, sync
from tests.support import UV_RULE, files_holding, git, make_repository
from toldonce import Memory
from toldonce.delivery.episodes import close_sessions
from toldonce.history.turns import Turns
from toldonce.machines import parcels, sending
from toldonce.store.changes.weakening import Lifting, lifting_blocks

WORDS = "The walrus ledger closes on quince day."


@pytest.fixture(autouse=True)
def paired(laptop, desk, drive):
    pair(laptop, desk, drive)


def test_entries_come_whole_with_nothing_to_accept(laptop, desk, drive):
    rule = laptop.remember(**UV_RULE, pinned=True).entry
    laptop.note("cents", WORDS)
    laptop.revise(name="cents", why="floats lose money")
    desk.note("brief", "Answer briefly.", scope="global")
    laptop.link(name="cents", type="grew_from", to=rule.name, weight=0.5)
    sync(laptop, desk)
    assert laptop.state() == desk.state()
    assert desk.entry(rule.name).pinned
    assert desk.agent().is_held("pip install httpx")
    assert laptop.entry("brief").project == "global"
    assert desk.store.entries.history(desk.entry("cents").id) == laptop.store.entries.history(laptop.entry("cents").id)
    carried = files_of(drive)
    seen = repr(carried).replace(str(drive), "")
    assert [word for word in ("walrus", "cents", "clone-of", "laptop", "global") if word in seen] == []
    sync(laptop, desk)
    assert files_of(drive) == carried
    desk.forget(name=rule.name)
    desk.link(name="cents", type="grew_from", to=rule.name, remove=True)
    sync(desk, laptop)
    assert laptop.state() == desk.state()
    assert not laptop.agent().is_held("pip install httpx")
    laptop.undo(name=rule.name)
    sync(laptop, desk)
    assert desk.entry(rule.name).status == "active"


def test_edits_made_apart_merge(laptop, desk):
    laptop.note("cents")
    sync(laptop, desk)
    laptop.revise(name="cents", text="Use cents.", why="floats lose money")
    desk.revise(name="cents", text="Use decimals.", tags=["money"])
    sync(laptop, desk)
    assert laptop.state() == desk.state()
    assert (laptop.entry("cents").why, laptop.entry("cents").tags) == ("floats lose money", ["money"])
    assert sorted(entry.text for entry in laptop.list().entries) == ["Use cents.", "Use decimals."]


def test_a_block_that_was_lifted_on_one_is_lifted_on_all(laptop, desk):
    rule = laptop.remember(**UV_RULE, enforce="block").entry
    sync(laptop, desk)
    assert desk.agent().is_held("pip install httpx")
    with lifting_blocks(Lifting(every=True)):
        laptop.forget(name=rule.name)
    sync(laptop, desk)
    assert desk.names() == []


def test_an_exception_follows_and_so_does_its_undoing(laptop, desk):
    laptop.note("cents", paths=["*.py"])
    laptop.not_here(name="cents", file="tests/a.py")
    sync(laptop, desk)
    assert [each.text for each in desk.store.exceptions.select()] == ["tests/a.py"]
    laptop.undo(name="cents")
    sync(desk, laptop)
    sync(desk, laptop)
    assert desk.store.exceptions.select() == laptop.store.exceptions.select() == []


@pytest.mark.parametrize("has_remote", [True, False])
def test_a_clone_that_appears_later_finds_its_entries(laptop, desk, tmp_path, has_remote):
    blog = make_repository(tmp_path / "blog")
    if has_remote:
        git(blog, "remote", "add", "origin", "https://example.invalid/me/blog.git")
    laptop.note("drafts", project=str(blog))
    sync(laptop, desk)
    git(desk.root, "clone", "-q", blog, "writing")
    if has_remote:
        git(desk.root / "writing", "remote", "set-url", "origin", "git@example.invalid:me/blog.git")
    with Memory(home=desk.home, project=desk.root / "writing") as there:
        assert [entry.name for entry in there.list().entries] == ["drafts"]
    assert desk.names() == []


def test_a_paused_project_neither_sends_nor_receives(laptop, desk, drive):
    laptop.note("first")
    desk.note("kept-back", WORDS)
    desk.pause()
    sync(laptop, desk)
    assert (laptop.names(), desk.names()) == (["first"], ["kept-back"])
    assert "walrus" not in readable_by(laptop, files_of(drive).values())
    desk.resume()
    sync(desk, laptop)
    assert laptop.names() == desk.names() == ["first", "kept-back"]


@pytest.mark.parametrize("both_import", [True, False])
def test_rules_of_a_tracked_file_are_not_doubled_and_keep_their_edits(laptop, desk, both_import):
    for machine in (laptop, desk):
        (machine.folder / "AGENTS.md").write_text("- Never run `terraform destroy`.\n")
        git(machine.folder, "add", "AGENTS.md")
        assert machine.project
    for machine in (laptop, desk)[: 1 + both_import]:
        getattr(machine, "import")(path=machine.folder / "AGENTS.md")
    (name,) = laptop.names()
    laptop.revise(name=name, why="it took production down")
    sync(laptop, desk)
    assert (desk.names(), desk.entry(name).why) == ([name], "it took production down")
    desk.revise(name=name, why="twice")
    with (laptop.folder / "AGENTS.md").open("a") as file:
        file.write("- Never run `npm publish`.\n")
    assert len(laptop.names()) == 2
    sync(laptop, desk)
    assert (len(laptop.names()), desk.names(), laptop.entry(name).why) == (2, [name], "twice")
    (desk.folder / "AGENTS.md").write_text((laptop.folder / "AGENTS.md").read_text())
    sync(laptop, desk)
    assert desk.names() == laptop.names()


def test_rules_of_a_file_that_git_does_not_carry_follow(laptop, desk):
    (laptop.folder / "CLAUDE.local.md").write_text("- Never run `terraform destroy`.\n")
    getattr(laptop, "import")(path=laptop.folder / "CLAUDE.local.md")
    sync(laptop, desk)
    assert desk.agent().is_held("terraform destroy")


def test_work_in_flight_follows_before_its_session_ends(laptop, desk):
    agent = laptop.agent()
    agent.prompt("Find out why the discount is a cent off")
    agent.ran("pytest")
    agent.stop("The discount needs floor rounding. Next: port the invoice code.")
    sync(laptop, desk)
    assert "on the machine laptop" in (briefing := desk.context().render())
    assert "port the invoice code" in briefing
    agent.prompt("Now port the invoice code please")
    agent.ran("pytest")
    agent.stop("The invoice is ported. Next: update the changelog.")
    sync(laptop, desk)
    assert "update the changelog" in desk.context().render()
    close_sessions(laptop.runtime, laptop.project)
    sync(laptop, desk)
    assert "update the changelog" in desk.context().render()
    assert [machine.store.entries.count(kinds=["episode"]) for machine in (laptop, desk)] == [1, 1]


@pytest.mark.parametrize("what", ["entry", "project"])
def test_a_purge_leaves_the_folder_while_the_other_machine_is_off(laptop, desk, drive, what):
    laptop.note("ledger", WORDS)
    desk.note("stays", scope="global")
    sync(laptop, desk)
    desk.backup()
    assert "walrus" in readable_by(laptop, files_of(drive).values())
    laptop.purge(yes=True, **({"name": "ledger"} if what == "entry" else {"project": laptop.project.name}))
    laptop.machines_sync()
    assert "walrus" not in readable_by(laptop, files_of(drive).values())
    desk.note("later")
    sync(desk, laptop)
    assert files_holding(desk.home, "walrus") == files_holding(laptop.home, "walrus") == []
    assert "walrus" not in readable_by(laptop, files_of(drive).values())
    assert desk.names() == laptop.names() == ["later", "stays"]


@pytest.mark.parametrize("alone", [True, False])
def test_a_purge_takes_the_same_words_from_the_other_machines_conversations(laptop, desk, alone):
    laptop.note("ledger", WORDS)
    desk.ingest(chat=[write_lines(desk.root / "chat.jsonl", [chat(WORDS, "Noted.", id="talk")])])
    sync(laptop, desk)
    assert Turns(laptop.store.db).conversations(None) == []
    laptop.purge(name="ledger", alone=alone, yes=True)
    sync(laptop, desk)
    assert (desk.names(), bool(files_holding(desk.home, "walrus"))) == ([], alone)


def test_many_entries_are_spread_over_parcels(laptop, desk, monkeypatch):
    monkeypatch.setattr(sending, "_ENTRIES_A_PART", 6)
    monkeypatch.setattr(parcels, "BLOB_BYTES", 1800)
    for number in range(20):
        laptop.note(f"note-{number}")
    laptop.link(name="note-1", type="grew_from", to="note-2", weight=0.5)
    sync(laptop, desk)
    assert len(desk.names()) == 20
    assert desk.state() == laptop.state()
