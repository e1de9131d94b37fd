import json

import pytest

from tests.support import UV_RULE, Agent, files_holding, make_repository
from toldonce import Memory
from toldonce.errors import BadInput
from toldonce.hooks import pipeline
from toldonce.store.tables import MEMORY_TABLES, SESSION_TABLES


def test_an_entry_leaves_no_trace_while_the_daemon_runs(toldonce, memory, home, project, tmp_path):
    memory.remember(**UV_RULE)
    memory.remember(kind="rule", name="quokka-rule", text="Feed the quokka first.", when=["feeding the quokka"])
    memory.revise(name="quokka-rule", text="Feed the wombat first.", pinned=True)
    toldonce("export", tmp_path / "before.cbor")
    toldonce("daemon", "start")
    assert "wombat" in Agent(toldonce, project).start()
    assert files_holding(home, "quokka")

    assert "--yes" in toldonce("purge", "quokka-rule", expect=2).stderr
    toldonce("purge", "quokka-rule", stdin="y\n")

    assert files_holding(home, "quokka") + files_holding(home, "wombat") == []
    toldonce("import", tmp_path / "before.cbor")
    assert [entry["name"] for entry in toldonce.json("list")["entries"]] == ["uv-not-pip"]
    assert "quokka" not in toldonce("recall", "feeding the quokka").stdout


def test_a_conversation_goes_with_what_was_learned_from_it_and_stays_gone(memory, home, tmp_path):
    def chat(name, animal):
        said = ["Tidy the pen.", "I fed it with hay.", f"No, that's wrong. Never feed the {animal} hay, I told you."]
        return {
            "id": name,
            "messages": [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in enumerate(said)],
        }

    (tmp_path / "chats.jsonl").write_text(
        "\n".join(json.dumps(chat(*each)) for each in [("one", "quokka"), ("two", "horse")])
    )
    memory.call("ingest", chat=tmp_path / "chats.jsonl")
    assert files_holding(home, "quokka")
    memory.call("purge", conversation="one", yes=True)
    memory.call("ingest", chat=tmp_path / "chats.jsonl", again=True)
    assert files_holding(home, "quokka") == []
    assert {turn.source["conversation"] for turn in memory.list(kind="turn").entries} == {"two"}


def test_a_project_goes_alone_and_an_empty_filter_is_an_error(memory, home, runtime, tmp_path):
    memory.remember(**UV_RULE)
    zoo = make_repository(tmp_path / "zoo")
    with Memory(home, zoo) as other:
        other.remember(kind="rule", text="Feed the quokka first.")
        other.remember(kind="rule", text="Be brief.", scope="global")
    Agent(runtime, zoo).prompt("where does the quokka sleep at night?")
    for nothing in ({}, {"name": ""}, {"project": "global"}, {"conversation": "unknown"}):
        with pytest.raises(BadInput):
            memory.call("purge", yes=True, **nothing)
    memory.call("purge", project="zoo", yes=True)
    assert files_holding(home, "quokka") == []
    assert len(memory.list(all_projects=True).entries) == 2


def test_a_correction_heard_through_hooks_goes_from_its_session_too(memory, agent, home, runtime):
    agent.prompt("Tidy the pen, please.")
    agent.stop("I fed it with hay.")
    agent.prompt("No, that's wrong. Never feed the quokka hay, I told you.")
    memory.morning()
    (correction,) = memory.list(kind="correction").entries
    memory.purge(name=correction.name, yes=True)
    assert files_holding(home, "quokka") == []


def test_text_under_a_key_that_purge_has_never_heard_of_goes_too(memory, agent, home, runtime):
    memory.remember(kind="rule", name="feeding", text="Feed the quokka first.")
    memory.remember(**UV_RULE)
    assert agent.is_held("pip install x")
    unheard_of = "'$.future', 'quokka', '$.learning.future', 'quokka', '$.client.future', 'quokka'"
    runtime.store.sessions.db.run(f"UPDATE sessions SET notes = json_set(notes, {unheard_of})")
    memory.purge(name="feeding", yes=True)
    assert files_holding(home, "quokka") == []
    assert not agent.is_held("pip install x")


@pytest.mark.parametrize("file", ["memory", "sessions"])
def test_foreign_keys_delete_the_text_of_every_table_that_relies_on_them(runtime, file):
    db, tables = (runtime.store.db, MEMORY_TABLES) if file == "memory" else (runtime.store.sessions.db, SESSION_TABLES)

    def is_reached(table):
        parents = db.column("""SELECT "table" FROM pragma_foreign_key_list(?) WHERE on_delete = 'CASCADE'""", table)
        # A virtual table has no foreign key, and a trigger deletes its rows.
        parents += db.column(
            "SELECT tbl_name FROM sqlite_schema WHERE type = 'trigger' AND instr(sql, ?)", f"DELETE FROM {table} "
        )
        return table in ("entries", "conversations", "sessions") or any(map(is_reached, parents))

    assert [name for name, table in tables.items() if table.text == "cascade" and not is_reached(name)] == []


def test_a_project_takes_the_sessions_that_began_in_a_subfolder_before_it_existed(memory, runtime, home, tmp_path):
    zoo = make_repository(tmp_path / "zoo")
    (zoo / "pens").mkdir()
    Agent(runtime, zoo / "pens").prompt("where does the quokka sleep at night?")
    with Memory(home, zoo) as other:
        other.remember(kind="rule", text="Be brief.")
    memory.purge(project="zoo", yes=True)
    memory.morning()
    assert files_holding(home, "quokka") == []
    assert [project.name for project in memory.projects().projects] == []


def test_a_project_takes_the_words_of_a_session_that_has_moved_on(memory, runtime, home, project, tmp_path):
    memory.remember(**UV_RULE)
    zoo = make_repository(tmp_path / "zoo")
    with Memory(home, zoo) as other:
        other.remember(kind="rule", text="Be brief.")
    agent = Agent(runtime, zoo)
    agent.prompt("where does the quokka sleep at night?")
    agent.fields["cwd"] = str(project)
    assert agent.is_held("pip install x")
    memory.purge(project="zoo", yes=True)
    assert files_holding(home, "quokka") == []
    assert not agent.is_held("pip install x")


@pytest.mark.parametrize("what", ["entry", "conversation"])
def test_a_hook_in_flight_does_not_bring_back_what_was_purged(memory, agent, home, monkeypatch, what):
    memory.remember(kind="rule", name="feeding", text="Feed the wombat first.", paths=["pens/"])
    agent.prompt("ok")
    notes = "json_set(notes, '$.prompts', json_array('feed the quokka'))"
    agent.target.store.sessions.db.run(f"UPDATE sessions SET notes = {notes}")
    run_handlers = pipeline.run_handlers

    def purge_meanwhile(hook):
        run_handlers(hook)
        memory.purge(yes=True, **({"name": "feeding"} if what == "entry" else {"conversation": agent.key}))

    monkeypatch.setattr(pipeline, "run_handlers", purge_meanwhile)
    agent.prompt("and now something else")
    assert files_holding(home, "quokka") == []
