import json

import pytest

from tests.support import UV_RULE, Agent, files_holding, make_repository, names_in
from toldonce import Memory
from toldonce.errors import BadInput, NotFound, Refused

NAME = "frozen-migrations"
RULE = {
    "kind": "rule",
    "name": NAME,
    "text": "Never edit an applied migration; add a new one.",
    "why": "production has run them",
    "when": ["add a column to a table", "change the database schema"],
    "paths": ["**/*.sql"],
    "commands": ["alembic upgrade", "git commit"],
    "checks": [{"never_edit": ["db/applied/"]}],
}
WRONG = "Add a column to the table on the zanzibar pricing page"
RIGHT = "Change the database schema so that orders have a discount"


@pytest.fixture(autouse=True)
def rule(memory):
    return memory.remember(**RULE).entry


@pytest.fixture
def session(runtime, project):
    def new(prompt=None, folder=project):
        agent = Agent(runtime, folder)
        agent.start()
        agent.told = agent.prompt(prompt) if prompt else ""
        return agent

    return new


def arrives(text):
    return NAME in names_in(text)


def test_it_stops_at_the_same_and_similar_prompts_and_comes_where_it_belongs(memory, session):
    similar = "add another column to the table on the pricing page"
    assert arrives(session(similar).told) and arrives(session(WRONG).told)
    assert f"no longer arrives at prompts like “{WRONG}”" in memory.not_here(NAME).render()
    assert not arrives(session(WRONG).told) and not arrives(session(similar).told)
    assert arrives(session(RIGHT).told) and arrives(session("add a discount column to the orders table").told)
    assert f"not at prompts like “{WRONG}”" in memory.read(NAME).render()


def test_it_does_not_come_a_step_later_but_its_check_holds_and_the_next_request_has_it(memory, session, project):
    session(WRONG)
    memory.not_here(NAME)
    agent = session(WRONG)
    subagent = Agent(agent.target, project, **agent.fields | {"agent_id": "a1"})
    later = [agent.edit("report.sql"), agent.prompt("go on"), agent.propose("git commit"), subagent.read("a.sql")]
    assert not arrives("".join(later))
    assert arrives(agent.prompt(RIGHT))
    (project / "db/applied").mkdir(parents=True)
    (project / "db/applied/001.sql").write_text("before")
    assert "Held" in session(WRONG).edit("db/applied/001.sql")


def test_a_file_stands_for_its_kind_by_any_route(memory, session, project):
    (project / "reports").mkdir()
    (project / "reports/b.sql").touch()
    assert arrives(session().edit("reports/a.sql"))
    assert "the files `reports/*.sql`" in memory.not_here(NAME).render()
    agent = session()
    assert not arrives(agent.edit("reports/b.sql") + session().propose("echo migration >> reports/b.sql"))
    assert not arrives(agent.edit("notes.md", "Never edit an applied migration; add a new one."))
    assert arrives(agent.edit("db/002.sql"))


def test_a_file_stands_for_itself_where_the_cue_is_about_its_folder(memory, session):
    memory.revise(NAME, paths=["db/"])
    session().edit("db/[id].sql")
    assert "the file `db/[id].sql`" in memory.not_here(NAME).render()
    assert not arrives(session().edit("db/[id].sql")) and arrives(session().edit("db/002.sql"))


def test_a_command_is_the_one_that_brought_it_in_any_spelling(memory, session):
    assert arrives(session().propose("cd . && npm test && git commit -m 'Fix it'"))
    assert "at the command `git commit`," in memory.not_here(NAME).render()
    assert not arrives(session().propose("git -C . commit --amend"))
    assert arrives(session().propose("alembic upgrade head && git commit"))


def test_a_narrower_cue_keeps_its_command(memory, session):
    memory.revise(NAME, commands=["git push", "git push --force"])
    session().propose("git push")
    memory.not_here(NAME)
    assert not arrives(session().propose("git push origin")) and arrives(session().propose("git push --force"))


def test_the_briefing_goes_without_it_in_this_project_alone(memory, runtime, project, tmp_path):
    memory.revise(NAME, pinned=True, scope="global")
    assert arrives(Agent(runtime, project).start())
    assert "in the briefing" in memory.not_here(NAME).render()
    assert not arrives(Agent(runtime, project).start() + memory.context().render())
    assert arrives(Agent(runtime, make_repository(tmp_path / "other")).start())


@pytest.mark.reads_out
def test_a_memory_that_is_read_out_leaves_out_an_entry_with_any_exception(memory, runtime, project):
    assert arrives(Agent(runtime, project).start())
    memory.not_here(NAME, prompt=WRONG)
    assert not arrives(Agent(runtime, project).prompt(WRONG)) and arrives(Agent(runtime, project).prompt(RIGHT))


@pytest.mark.reads_out
@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("complaint", ["That migrations rule isn't relevant here.", "why is alembic stuff popping up"])
def test_said_of_a_briefed_entry_it_covers_the_request_too(memory, runtime, project, session, pinned, complaint):
    memory.revise(NAME, pinned=pinned)
    agent = session(WRONG)
    agent.prompt(complaint)
    said = agent.tool("resolve", name=NAME, outcome="not_here").render()
    assert f"in the briefing, nor at prompts like “{WRONG}”" in said
    line = json.loads(agent.send("PostToolUse", tool_name="mcp__toldonce__resolve", tool_input={}))["systemMessage"]
    assert "in the briefing" in line and "prompts like" in line
    assert not arrives(Agent(runtime, project).prompt(WRONG)) and arrives(session(RIGHT).told)
    memory.undo(NAME)
    assert memory.read(NAME).exceptions == []


@pytest.mark.reads_out
@pytest.mark.parametrize("kind", ["rule", "observation"])
def test_it_never_adds_to_the_briefing(memory, kind):
    names = [f"fleet-{word}" for word in ("ash", "birch", "cedar", "elm", "fir", "oak", "pine", "yew")]
    for name in names:
        memory.remember(kind=kind, name=name, text=f"Host {name} " + f"beside {name[6:]} trees, " * 15, why="audits")
    before = memory.context().render()
    for name in names:
        memory.not_here(name, briefing=True)
        after = memory.context().render()
        assert set(names_in(after)) == set(names_in(before)) - {name}
        before = after


@pytest.mark.parametrize("given", ["db/", "db", "db/**/*.sql", "db/*/*.{sql,py}", "./db/old/"])
def test_a_folder_or_a_glob_can_be_named(memory, session, project, given):
    (project / "db").mkdir()
    memory.not_here(NAME, file=given)
    assert not arrives(session().edit("db/old/1.sql")) and arrives(session().edit("reports/1.sql"))


@pytest.mark.parametrize("cue", ["old/", "*.sql", "db/old/*.sql"])
def test_its_own_path_cue_means_the_same_files(memory, session, cue):
    memory.revise(NAME, paths=[cue])
    assert arrives(session().edit("db/old/1.sql"))
    memory.not_here(NAME, file=cue)
    assert not arrives(session().edit("db/old/1.sql"))


def test_it_is_undone_lifted_and_said_twice_to_no_effect(memory, session):
    session(WRONG)
    made = memory.not_here(NAME)
    assert "already" in memory.not_here(NAME).render()
    assert "Took back the exception" in memory.undo(NAME).render()
    assert arrives(session(WRONG).told) and memory.read(NAME).entry.version == made.entry.version
    memory.not_here(NAME, lift=memory.not_here(NAME).exception.number)
    assert arrives(session(WRONG).told)
    memory.undo(NAME)
    assert not arrives(session(WRONG).told)


def test_an_agent_says_it_of_its_own_session_and_the_person_gets_a_line(memory, session):
    agent = session(WRONG)
    session().propose("git commit")
    assert "prompts like" in agent.tool("resolve", name=NAME, outcome="not_here").render()
    reply = json.loads(agent.send("PostToolUse", tool_name="mcp__toldonce__resolve", tool_input={}))
    [line] = reply.pop("systemMessage").splitlines()
    assert f"An agent stopped {NAME} from arriving at prompts like" in line and reply == {}
    memory.undo(NAME, change=int(line.split()[-1]))
    assert arrives(session(WRONG).told)


def test_what_cannot_be_meant_is_refused_with_its_cause(memory, session):
    with pytest.raises(NotFound, match="no delivery"):
        memory.not_here(NAME)
    memory.remember(**UV_RULE)
    session().propose("pip install rich")
    with pytest.raises(BadInput, match="lifts no check"):
        memory.not_here("uv-not-pip")
    for arguments in ({"prompt": " "}, {"file": "!a.py"}, {"file": "a" * 601}, {"prompt": "a", "command": "b"}):
        with pytest.raises(BadInput):
            memory.not_here(NAME, **arguments)
    with pytest.raises(NotFound, match="no exception 7"):
        memory.not_here(NAME, lift=7)
    memory.pause()
    with pytest.raises(Refused, match="paused"):
        memory.not_here(NAME, prompt=WRONG)


def test_the_log_names_each_trigger_after_the_session_has_ended(memory, session):
    session(WRONG).end()
    session().edit("a.sql")
    session().propose("git commit -m x")
    log = memory.log().render()
    assert all(trigger in log for trigger in (f"at “{WRONG}”", "at `a.sql`", "at `git commit -m x`"))


def test_nothing_private_is_kept(memory, session, home):
    memory.revise(NAME, checks=[])  # which keep the paths that a session touched until it ends
    session(f"{WRONG} <private>quokka</private>")
    memory.not_here(NAME)
    memory.not_here(NAME, prompt="fix <private>quokka</private> now")
    session("Thanks <private>quokka</private>").propose("git commit -m quokka")
    session("Thanks <private>quokka</private>").edit("quokka.sql")
    with pytest.raises(BadInput, match="was not kept"):
        memory.not_here(NAME)
    assert "a command that was not kept" in memory.log().render() and files_holding(home, "quokka") == []


def test_its_words_stay_in_their_project(memory, session, runtime, tmp_path):
    memory.revise(NAME, scope="global")
    agent = session(WRONG)
    agent.tool("resolve", name=NAME, outcome="not_here")
    other = make_repository(tmp_path / "other")
    moved = Agent(runtime, other, session_id=agent.fields["session_id"])
    moved.tool("remember", kind="observation", name="red", text="The lanterns are red.")
    said = moved.send("UserPromptSubmit", prompt="ok")
    said += moved.tool("read", name=NAME).render() + repr(moved.tool("log"))
    assert "at some moments" in said and "zanzibar" not in said
    assert arrives(session(WRONG, other).told)


@pytest.mark.parametrize("what", ["conversation", "project", "words", "lifted"])
def test_a_purge_takes_its_words_from_every_file_and_archive(memory, session, home, tmp_path, what):
    memory.revise(NAME, scope="global")
    agent = session(WRONG)
    memory.not_here(NAME)
    memory.backup(home / "backups" / "before.db")
    memory.export(tmp_path / "all.cbor", all=True)
    if what == "lifted":
        memory.undo(NAME)
    if what in ("words", "lifted"):
        memory.remember(kind="observation", name="said", text=WRONG)
        memory.purge("said", yes=True)
    else:
        memory.purge(**{what: {"conversation": agent.key, "project": "shop"}[what]}, yes=True)
    assert files_holding(home, "zanzibar") == []
    memory.import_(tmp_path / "all.cbor")
    assert files_holding(home, "zanzibar") == []


def test_only_a_full_archive_carries_it_and_only_to_its_owner(memory, session, project, tmp_path):
    session(WRONG)
    memory.not_here(NAME)
    memory.export(tmp_path / "all.cbor", all=True)
    (tmp_path / "out").mkdir()
    memory.export(tmp_path / "out" / "one.cbor")
    memory.export(tmp_path / "out" / "pages", all=True)
    assert files_holding(tmp_path / "out", "zanzibar") == []
    with Memory(home=tmp_path / "new", project=project) as new:
        new.import_(tmp_path / "all.cbor")
        new.import_(tmp_path / "all.cbor")
        assert [each.text for each in new.read(NAME).exceptions] == [WRONG]
        assert not arrives(new.prime(WRONG).text) and arrives(new.prime(RIGHT).text)
    with Memory(home=tmp_path / "mate", project=project) as mate:
        mate.remember(kind="observation", text="The lanterns are red.")
        mate.import_(tmp_path / "all.cbor")
    assert files_holding(tmp_path / "mate", "zanzibar") == []


@pytest.mark.reads_out
def test_a_file_does_not_take_a_rule_without_cues_out_of_the_briefing(memory, agent):
    memory.remember(kind="rule", name="short", text="Keep replies short.")
    assert "briefing still has it" in memory.call("not_here", name="short", file="docs/a.md").render()
    assert "short" in names_in(agent.start())


@pytest.mark.parametrize(
    "said",
    [
        "that a11y note doesn't belong here",
        "stop showing the a11y memory for these files",
        "No, a11y is not relevant here",
    ],
)
def test_a_complaint_in_ordinary_words_is_no_correction(agent, said):
    agent.prompt("Add a menu to the page")
    agent.stop("Done. I added the menu.")
    assert agent.prompt(said) == ""
