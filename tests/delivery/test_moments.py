from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support import UV_RULE, Agent, make_repository, names_in
from toldonce import Memory
from toldonce.delivery.ranking import rank
from toldonce.delivery.situation import Situation
from toldonce.model.entry import Content
from toldonce.model.project import visible_from
from toldonce.runtime import Runtime

MIGRATIONS = {
    "kind": "rule",
    "name": "frozen-migrations",
    "text": "Never edit an applied migration.",
    "why": "production has run it",
    "when": ["add a column to a table"],
    "paths": ["db/migrations/*.{sql,py}"],
}


def test_an_entry_is_shown_once_a_session_with_its_age(memory, agent, runtime, project):
    memory.remember(**MIGRATIONS)
    assert "[frozen-migrations] (rule, today)" in agent.prompt("add a column to a table")
    assert agent.edit("db/migrations/001.sql") == ""
    assert names_in(Agent(runtime, project).edit("db/migrations/001.sql")) == ["frozen-migrations"]


def test_budgets_hold_at_the_prompt_and_at_a_file(memory, agent, runtime, project):
    for number in range(8):
        memory.remember(**MIGRATIONS | {"name": f"rule-{number}", "text": "Never edit an applied migration. " * 40})
    agent.start()
    said = agent.prompt("add a column to a table")
    assert 1 <= len(names_in(said)) <= 3
    assert len(said) <= 1500
    assert 1 <= len(names_in(agent.read("db/migrations/001.sql"))) <= 2


def test_a_file_read_through_the_shell_counts(memory, agent, project):
    memory.remember(**MIGRATIONS)
    (project / "db/migrations").mkdir(parents=True)
    (project / "db/migrations/001.sql").touch()
    assert names_in(agent.propose("sed -n 1,20p db/migrations/001.sql")) == ["frozen-migrations"]


@pytest.mark.parametrize(
    "line",
    [
        "cd db && cat migrations/001.sql",
        "cd db; sed -i s/1/2/ migrations/*.sql",
        "cat > db/migrations/002.sql <<END\nselect 2;\nEND",
        "echo x | tee -a db/migrations/001.sql",
        "rm -r db",
    ],
)
def test_a_file_written_or_read_after_a_cd_counts(memory, agent, project, line):
    memory.remember(**MIGRATIONS)
    (project / "db/migrations").mkdir(parents=True)
    (project / "db/migrations/001.sql").touch()
    assert names_in(agent.propose("cd docs && rm -r db")) == []
    assert names_in(agent.propose(line)) == ["frozen-migrations"]


def test_a_command_belongs_to_the_repository_that_it_runs_in(memory, agent, home, tmp_path):
    rule = {"kind": "rule", "text": "Pin what you install.", "commands": ["npm install"]}
    memory.remember(**rule, name="ours")
    with Memory(home, make_repository(tmp_path / "site")) as other:
        other.remember(**rule, name="theirs")
    assert names_in(agent.propose(f"cd '{tmp_path / 'site'}' && npm install")) == ["theirs"]
    assert names_in(agent.propose("cd web && npm install")) == ["ours"]


def test_a_file_belongs_to_its_own_repository(memory, agent, home, tmp_path):
    memory.remember(**MIGRATIONS)
    with Memory(home, make_repository(tmp_path / "billing")) as other:
        other.remember(**MIGRATIONS | {"name": "theirs"})
    assert names_in(agent.edit(tmp_path / "billing/db/migrations/1.sql")) == ["theirs"]


def test_a_hold_gives_every_reason_even_those_shown_before(memory, agent):
    memory.remember(**UV_RULE, pinned=True)
    memory.remember(kind="gotcha", name="system-python", text="It installs system-wide.", forbids=["pip"])
    memory.remember(kind="rule", name="gentle", text="Pin versions.", commands=["pip install"])
    agent.start()
    assert not agent.is_held('echo "pip install x"')
    assert names_in(agent.propose("pip3 install x"))[:2] == ["uv-not-pip", "system-python"]
    assert not agent.is_held("pip3 install x")


def test_only_forbids_holds_and_never_once_replaced_or_switched_off(memory, agent, runtime, project, home):
    memory.remember(kind="rule", name="sign", text="Sign each commit.", commands=["git commit"])
    assert not agent.is_held("git commit -m x")
    memory.remember(**UV_RULE)
    (home / "config.toml").write_text('hold = "never"')
    reply = agent.send("PreToolUse", tool_name="Bash", tool_input={"command": "pip install x"})
    assert "[uv-not-pip]" in reply
    assert "permissionDecision" not in reply
    (home / "config.toml").write_text("hold = ")
    with Runtime(home, mode="fallback") as in_a_hook:
        assert Agent(in_a_hook, project).is_held("pip install x")
    (home / "config.toml").unlink()
    memory.replace(old="uv-not-pip", new="sign")
    assert "uv-not-pip" not in Agent(runtime, project).propose("pip install x")


def test_parallel_calls_of_one_session_hold_once(memory, agent):
    memory.remember(**UV_RULE)
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(agent.is_held, ["pip install x"] * 8)) == 1


@pytest.mark.faults("saving a session: ReadOnlyError")
def test_a_hold_that_cannot_be_recorded_does_not_hold(memory, agent, runtime, home, monkeypatch):
    memory.remember(**UV_RULE)
    (home / "run").touch()
    monkeypatch.setenv("TMPDIR", str(home / "run"))
    runtime.store.sessions.db.connection.pragma("query_only", True)
    assert not agent.is_held("pip install x")


def test_anothers_entry_neither_holds_nor_is_pinned_until_accepted(memory, runtime, project):
    here = runtime.store.projects.ensure(str(project))
    runtime.store.write.add(here.id, Content(**UV_RULE, pinned=True), author="person", origin="laptop", accepted=False)
    assert names_in(memory.context().text) == []
    assert "from laptop, not accepted" in memory.call("prime", text="add a dependency").text
    assert not Agent(runtime, project).is_held("pip install x")
    memory.accept("uv-not-pip")
    assert names_in(memory.context().text) == ["uv-not-pip"]
    assert Agent(runtime, project).is_held("pip install x")


def test_a_stale_entry_is_flagged_and_one_without_cues_brings_no_errand(memory, runtime, agent):
    stale = memory.remember(**MIGRATIONS).entry
    runtime.store.write.set_stale(stale.id, "db/migrations was deleted")
    memory.remember(kind="rule", name="bare", text="Format docs with mdformat.", paths=["docs/"])
    assert "MAY BE STALE: db/migrations was deleted" in agent.edit("db/migrations/1.sql")
    assert agent.edit("docs/a.md").endswith("Format docs with mdformat.")


def test_prime_explains_and_records_nothing(memory):
    memory.remember(**MIGRATIONS)
    memory.remember(**UV_RULE)
    for _ in range(2):
        primed = memory.call("prime", text="add a column to a table", explain=True)
        assert names_in(primed.text) == ["frozen-migrations"]
    verdicts = {each.name: each.shown for each in primed.explanation}
    assert verdicts == {"frozen-migrations": True, "uv-not-pip": False}
    assert memory.call("log").deliveries == []


def test_the_log_tells_what_went_where_and_why(memory, agent):
    memory.remember(**UV_RULE)
    agent.propose("pip install x")
    (delivery,) = memory.call("log").deliveries
    assert (delivery.session, delivery.moment, delivery.why) == (agent.key, "hold", "never run `pip install`")


def test_a_pause_records_and_delivers_nothing(memory, agent, runtime):
    memory.remember(**UV_RULE, pinned=True)
    for everywhere in (False, True):
        memory.call("pause", all=everywhere)
        assert agent.start() + agent.prompt("add a dependency") + agent.propose("pip install x") == ""
        assert runtime.store.sessions.select() == []
        memory.call("resume")
    assert agent.is_held("pip install x")


def test_a_cue_is_met_in_a_programmers_other_words(memory, runtime, project):
    memory.remember(**UV_RULE)
    memory.remember(**MIGRATIONS)
    for prompt, name in (
        ("Please add the requests library", "uv-not-pip"),
        ("add a discount field", "frozen-migrations"),
    ):
        assert names_in(Agent(runtime, project).prompt(prompt)) == [name]


def test_a_plain_new_request_is_no_correction(memory, agent):
    agent.prompt("Add a discount to the cart")
    for prompt in ("fix the typo in the README", "Change the page title"):
        agent.stop("Done. I added the discount and the tests pass.")
        assert agent.prompt(prompt) == ""
    assert memory.morning().corrections == 0


def test_an_entry_about_one_file_of_the_task_is_not_said_at_another(memory, runtime, project):
    memory.remember(kind="rule", name="plural", text="Name tables in the plural.", paths=["*.sql"], when=["new table"])
    task = Situation(moment="file", projects=visible_from(runtime.store.projects.find(str(project))), edits=True)
    task.prompts.append("add a new table, and document it")
    for path, is_said in (("schema.sql", True), ("README.md", False)):
        assert bool(rank(runtime, replace(task, path=path, text="a new table"), set())) is is_said


def test_of_entries_without_cues_a_long_overview_does_not_answer_every_question(memory, agent):
    parts = "parser lexer router mailer scheduler logger exporter importer renderer indexer uploader"
    overview = " ".join(f"The {part} lives in its own folder, has one owner and ships apart." for part in parts.split())
    memory.remember(kind="observation", name="overview", text=overview)
    memory.remember(kind="observation", name="staging", text="The staging server is heron.")
    assert names_in(agent.prompt("where does the router strip a trailing slash?")) == []
    assert names_in(agent.prompt("what is the staging server called?")) == ["staging"]
