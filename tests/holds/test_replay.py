import json

import pytest

from tests.ingest.transcripts import (
    Claude,
    codex_event,
    codex_item,
    codex_meta,
    gemini_header,
    gemini_message,
    opencode_export,
    opencode_message,
    read,
    write_lines,
)
from tests.support import files_holding, make_repository
from toldonce import Memory
from toldonce.exchange.conversations import collect_conversations
from toldonce.history import replay as replay_module
from toldonce.history.identity import LINES_CHARACTERS
from toldonce.history.turns import Turns
from toldonce.model.conversation import Action, Aside

NO_LOGS = {"never_write": r"console\.log\(", "example": "console.log(x)"}
LINT = {"must_run": ["pnpm lint"], "in": ["*.ts"]}
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


class Session(Claude):
    def __init__(self, folder, session="s1", branch="main"):
        super().__init__(folder, session)
        self.common["gitBranch"] = branch
        self.user("Do the task.")

    def uses(self, tool, given, result=None):
        call = f"call-{len(self.records)}"
        use = {"type": "tool_use", "id": call, "name": tool, "input": given}
        self.add("assistant", message={"role": "assistant", "content": [use]})
        return self.user([{"type": "tool_result", "tool_use_id": call, "content": "ok"}], toolUseResult=result)

    def edits(self, path, new="new", old="old"):
        return self.uses("Edit", {"file_path": path, "old_string": old, "new_string": new})

    def creates(self, path, text="text"):
        return self.uses("Write", {"file_path": path, "content": text}, {"type": "create"})


@pytest.fixture
def ingest(memory, user_home):
    return lambda *sessions: memory.ingest([session.save(user_home) for session in sessions])


@pytest.fixture
def replayed(memory):
    return lambda check: memory.try_(checks=[check]).replay.checks[0]


def places(result):
    return [firing.place for firing in result.firings]


def stored_actions(runtime):
    turns = Turns(runtime.store.db)
    numbers = runtime.store.db.column("SELECT number FROM conversations")
    return [each.step for number in numbers for each in turns.stored(number) if isinstance(each.step, Action)]


@pytest.mark.parametrize(
    ("check", "found", "chances"),
    [
        ({"never_run": ["git push --force"]}, ["`git push -f`"], 3),
        ({"never_run": ["git push"], "branches": ["dev"]}, [], 3),
        ({"never_run": ["git push"], "branches": ["main"]}, ["`git push -f`"], 3),
        ({"never_edit": ["db/"]}, ["db/1.sql"], 4),
        ({"never_create": ["db/"]}, ["db/2.sql"], 4),
        (NO_LOGS, ["src/a.ts", "src/b.ts"], 4),
        ({"never_remove": "DROP", "example": "DROP"}, ["db/1.sql"], 4),
        ({"never_code": "$X as any", "example": "a as any"}, ["src/a.ts"], 4),
        ({"never_call": ["mcp__gh__merge*"]}, ["`mcp__gh__merge_pr`"], 8),
        ({"never_say": "(?i)absolutely", "example": "absolutely"}, ["`Absolutely done.`"], 1),
        ({"never_say": "Let me", "example": "Let me"}, [], 1),
        ({"must_read": ["docs/db.md"], "in": ["db/"]}, [], 1),
        ({"must_read": ["docs/style.md"]}, ["src/a.ts"], 1),
        (LINT, ["the finish"], 1),
        (LINT | {"before": ["git push"]}, ["`git push -f`"], 1),
        ({"must_change": ["db/"], "in": ["src/"]}, [], 1),
        ({"must_confirm": True}, ["the finish"], 1),
    ],
)
def test_each_verb_is_replayed(ingest, replayed, project, check, found, chances):
    session = Session(project).agent("Let me see.").uses("Read", {"file_path": str(project / "docs/db.md")})
    session.edits("src/a.ts", "console.log(a as any)").edits("db/1.sql", old="DROP TABLE a").creates("db/2.sql")
    session.runs("echo 'console.log(b)' >> src/b.ts").runs("cd ../other && git push -f").runs("git push -f")
    ingest(session.uses("mcp__gh__merge_pr", {"number": 1}).agent("Absolutely done."))
    result = replayed(check)
    assert (places(result), result.chances) == (found, chances)
    assert result.sessions == ["s1"] * bool(found)


def test_a_step_counts_only_if_it_succeeded_after_the_change(ingest, replayed, project):
    ingest(
        Session(project, "kept").edits("a.ts").runs("pnpm lint").agent("Done."),
        Session(project, "failed").edits("a.ts").runs("pnpm lint", error="Exit code 1").agent("Done."),
        Session(project, "early").runs("pnpm lint").edits("a.ts").agent("Done.").user("Thanks.").agent("Welcome."),
        Session(project, "asking").edits("a.ts").agent("Which of the two names do you want?"),
    )
    result = replayed(LINT)
    assert (result.sessions, len(result.firings), result.chances) == (["early", "failed"], 2, 3)


def test_a_command_is_judged_where_and_on_the_branch_that_it_began(ingest, replayed, project, user_home):
    session = Session(project).runs("git commit -m a && git switch -c x && cd db", gitBranch="x")
    session.common |= {"gitBranch": "x", "cwd": str(project / "db")}
    ingest(session.runs("git commit -m b").runs("sed -i s/a/b/ 1.sql"))
    assert places(replayed({"never_run": ["git commit"], "branches": ["main"]})) == ["`git commit -m a`"]
    assert places(replayed({"never_edit": ["db/"]})) == ["db/1.sql"]


def test_todays_disk_changes_nothing(ingest, replayed, project, committed):
    ingest(Session(project).runs("rm -r db/* && cp b.ts a.ts && git commit -F note").creates("new.md"))
    checks = [{"never_edit": ["db/", "*.md"]}, NO_LOGS, {"never_run": ["git commit"], "matching": "WIP"}]
    checks.append({"never_create": ["*.md"]})
    before = [places(replayed(check)) for check in checks]
    committed({"db/1.sql": "x", "b.ts": "console.log(b)", "note": "WIP", "new.md": "x"})
    assert [places(replayed(check)) for check in checks] == before == [[], [], [], ["new.md"]]


def test_a_write_says_what_its_new_checks_would_have_stopped(memory, ingest, project, agent):
    rule = {"kind": "rule", "text": "No logs.", "why": "noise", "when": ["debugging", "logging"], "name": "logs"}
    assert "nothing to try it on" in memory.remember("rule", "Lint.", checks=[LINT]).render()
    ingest(Session(project).edits("a.ts", "console.log(a)").edits("b.ts").runs("git stash"))
    assert (
        "the last session: it would have fired at 1 of 2 edits, in 1 session, such as `console.log(a)` in a.ts."
    ) in agent.tool("remember", **rule, checks=[NO_LOGS]).render()
    revised = memory.revise("logs", checks=[NO_LOGS, {"never_run": ["git push"]}])
    assert revised.replayed == ["Tried on the last session: it would not have fired, in 1 command."]
    assert memory.revise("logs", text="No logs at all.").replayed == []
    assert "1 of 1 command" in memory.revise("logs", forbids=["git stash"]).render()
    assert "- [logs] never run `git stash`: it would have fired" in memory.try_().render()


def test_it_says_when_a_check_fires_nearly_all_the_time(memory, ingest, project):
    session = Session(project)
    for number in range(6):
        session.edits(f"src/{number}.ts")
    ingest(session)
    assert "nearly all the time" in memory.try_(checks=[{"never_edit": ["src/"]}]).render()
    assert "nearly all the time" not in memory.try_(checks=[{"never_edit": ["src/1.ts"]}]).render()


def test_what_is_not_recorded_is_not_reported_as_never(memory, ingest, project):
    ingest(Session(project, branch="").runs("git push").uses("mcp__gh__merge", {"base": "main"}))
    on_main = {"never_run": ["git push"], "branches": ["main"]}
    assert "as the branch is not recorded" in memory.try_(checks=[on_main]).render()
    assert "input of tools is not" in memory.try_(checks=[{"never_call": ["mcp__*"], "matching": "main"}]).render()


def test_it_stays_in_the_project_and_within_its_time(memory, ingest, runtime, project, tmp_path, monkeypatch):
    other = make_repository(tmp_path / "other")
    ingest(*(Session(project, name).runs("git push") for name in "abc"), Session(other, "d").runs("git push"))
    entry = memory.remember("rule", "No push.", forbids=["git push"], scope="global").entry
    here = runtime.store.projects.find(str(project))
    assert replay_module.replay(runtime.store, here, [entry]).checks[0].sessions == ["c", "b", "a"]
    monkeypatch.setattr(replay_module, "_FEWEST_STEPS", 2)
    hurried = replay_module.replay(runtime.store, here, [entry], seconds=0)
    assert (hurried.sessions, hurried.recorded, hurried.checks[0].sessions) == (1, 3, ["c"])


def test_edits_are_stored_once_redacted_bounded_and_unsearchable(memory, ingest, runtime, project, home):
    session = Session(project).edits("a.ts", f"quokka = 1\nkey = '{TOKEN}'\n" + "long line\n" * 5000)
    ingest(session.creates(".env", "COLOUR=wombat").uses("mcp__web__type", {"text": "numbat"}))
    ingest(session.edits("a.ts").agent("Done."))
    actions = stored_actions(runtime)
    assert [action.how for action in actions] == ["change", "create", "call", "change"]
    assert actions[0].added.startswith("quokka = 1\nkey = '[REDACTED") and len(actions[0].added) <= LINES_CHARACTERS
    assert not any(files_holding(home, text) for text in (TOKEN, "wombat", "numbat"))
    assert not any("quokka" in hit.text for hit in memory.recall("quokka").hits)
    [archived] = collect_conversations(runtime.store, runtime.store.projects.all())
    assert [type(step).__name__ for _, step in archived.steps] == ["Turn", "Turn"]


def test_edits_pass_the_gate(memory, ingest, runtime, project, home, tmp_path):
    other = make_repository(tmp_path / "other")
    with Memory(home, other) as elsewhere:
        elsewhere.remember("observation", "A project.")
        elsewhere.pause()
    ingest(
        Session(project, "a").edits("a.ts", "kept").edits(str(other / "b.ts"), "quokka"),
        Session(project, "b").user("Use <private>wombat</private>").agent("Yes.").user("Go.").edits("c.ts", "w0mbat"),
    )
    assert [action.added for action in stored_actions(runtime)] == ["kept"]


def test_a_purge_reaches_the_edit_that_wrote_the_words(memory, ingest, project, home):
    words = "The quokka ledger moves to the Lisbon vault on Fridays"
    session = Session(project).edits("NOTES.md", words).agent("Done.")
    ingest(session)
    memory.purge(memory.remember("observation", words).entry.name, yes=True)
    ingest(session.user("More."))
    assert not files_holding(home, "Lisbon vault")


def test_every_client_records_its_edits(project, tmp_path):
    update = {"type": "update", "unified_diff": "@@ -1,2 +1,2 @@\n same\n-old\n+new\n", "move_path": None}
    changes = {str(project / "a.ts"): update}
    gemini_call = {"id": "c", "name": "replace", "status": "success"}
    gemini_call["args"] = {"file_path": "a.ts", "old_string": "same\nold", "new_string": "same\nnew"}
    patch = "*** Begin Patch\n*** Update File: a.ts\n@@\n same\n-old\n+new\n*** End Patch"
    transcripts = [
        [codex_meta(project), codex_event("patch_apply_end", success=True, changes=changes)],
        [codex_meta(project), codex_item("FileChange", status="completed", changes=changes)],
        [gemini_header(), gemini_message(1, "gemini", "", toolCalls=[gemini_call])],
    ]
    paths = [write_lines(tmp_path / f"{number}.jsonl", records) for number, records in enumerate(transcripts)]
    for tool, given in {
        "edit": {"filePath": "a.ts", "oldString": "old", "newString": "new"},
        "apply_patch": {"patchText": patch},
    }.items():
        message = opencode_message(1, "assistant", "")
        message["parts"] = [{"type": "tool", "tool": tool, "state": {"status": "completed", "input": given}}]
        paths.append(tmp_path / f"{tool}.json")
        paths[-1].write_text(json.dumps(opencode_export(project, [message])))
    for path in paths:
        steps = [item.step if isinstance(item, Aside) else item for item in read(path)]
        found = [(each.how, each.path[-4:], each.added, each.removed) for each in steps if isinstance(each, Action)]
        assert found == [("change", "a.ts", "new", "old")], path
