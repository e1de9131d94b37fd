"""What stands in a rules file that the client has loaded is not said again, and all else still is."""

import json
import os
import uuid

import pytest

from tests.support import Agent, names_in
from toldonce.hooks.pipeline import handle_call
from toldonce.model import events
from toldonce.text.quotation import Quotable

RULE = "Keep every price in whole cents, never in floats."
OTHER = "Write each date in the shop's own time zone."
PY = '---\npaths:\n  - "src/**/*.{py,pyi}"\n---\n'


def write(folder, files):
    for name, text in files.items():
        path = folder / os.path.expanduser(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


@pytest.fixture
def pinned(memory):
    memory.call("remember", kind="rule", name="cents", text=RULE, pinned=True)


@pytest.fixture
def imported(memory, project):
    """Imports a file of one rule, pins that, and returns its name."""

    def run(name, text=f"## Money\n\n- {RULE}\n"):
        write(project, {name: text})
        (change,) = memory.call("import", path=str(project / name)).changes
        memory.revise(change.name, pinned=True)
        return change.name

    return run


def hears(runtime, client, folder, *happening, **fields):
    session = events.Session(client=client, folder=str(folder), **{"id": str(uuid.uuid4())} | fields)
    return names_in(handle_call(runtime, events.HookCall(session=session, events=list(happening))).text)


def chain(first, hops):
    return {first: "@1.md", **{f"{n}.md": f"See @{n + 1}.md" for n in range(1, hops)}, f"{hops}.md": RULE}


BOTH = json.dumps(
    {"pluginConfigs": {"agents-md@builtin": {"options": {"instructionFiles": "claude-md-and-agents-md"}}}}
)
LOADED = [
    *(("claude-code", {name: RULE}) for name in ("CLAUDE.md", "CLAUDE.local.md", "../CLAUDE.md", "AGENTS.md")),
    ("claude-code", {".claude/rules/deep/money.md": f"---\nglobs: *.rb\n---\n{RULE}"}),
    ("claude-code", {"~/.claude/CLAUDE.md": "@~/mine.md", "~/mine.md": RULE}),
    ("claude-code", {"CLAUDE.md": "\ufeff1. Keep every price in **whole cents**,\r\n   never in floats\r\n"}),
    ("claude-code", chain("CLAUDE.md", 4)),
    ("claude-code", {"CLAUDE.md": "Hello.", "AGENTS.md": RULE, "~/.claude/settings.json": BOTH}),
    ("claude-code", {"CLAUDE.md": RULE, ".claude/settings.json": '{"claudeMdExcludes": 3, '}),
    ("codex", {"AGENTS.md": RULE}),
    ("codex", {"~/.codex/AGENTS.md": RULE, "~/.codex/AGENTS.override.md": ""}),
    ("codex", {"CLAUDE.md": RULE, "~/.codex/config.toml": 'project_doc_fallback_filenames = ["CLAUDE.md"]'}),
    ("codex", {"AGENTS.md": "Hello.\n" * 5000 + RULE, "~/.codex/config.toml": "project_doc_max_bytes = 65536"}),
    ("gemini-cli", chain("GEMINI.md", 5)),
    ("gemini-cli", {"AGENTS.md": RULE, ".gemini/settings.json": '{"context": {"fileName": ["AGENTS.md"]}}'}),
    ("opencode", {"CLAUDE.md": RULE}),
    *(
        ("qwen-code", {name: RULE})
        for name in ("AGENTS.md", "~/.qwen/QWEN.md", ".qwen/QWEN.local.md", ".qwen/rules/a.md")
    ),
    ("opencode", {"docs/a.md": RULE, "opencode.jsonc": '{"instructions": ["docs/*.md",]} // ours'}),
    ("cursor", {".cursor/rules/a.mdc": f"---\nalwaysApply: true\n---\n{RULE}"}),
]
NOT_LOADED = [
    ("claude-code", {".cursor/rules/a.mdc": f"---\nalwaysApply: true\n---\n{RULE}"}),
    ("claude-code", {"CLAUDE.md": "Hello.", "AGENTS.md": RULE}),
    ("claude-code", {"src/CLAUDE.md": RULE}),
    ("claude-code", {".claude/rules/a.md": PY + RULE}),
    ("claude-code", {"CLAUDE.md": f"<!--\n{RULE}\n-->"}),
    ("claude-code", {"CLAUDE.md": "`@a.md`\n```\n@a.md\n```\n@CLAUDE.md @\0", "a.md": RULE}),
    ("claude-code", {"CLAUDE.md": "@../outside.md", "../outside.md": RULE}),
    ("claude-code", chain("CLAUDE.md", 5)),
    ("claude-code", {"CLAUDE.md": RULE, ".claude/settings.local.json": '{"claudeMdExcludes": ["**/CLAUDE.md"]}'}),
    ("claude-code", {"CLAUDE.md": f"Do not {RULE}"}),
    ("codex", {"CLAUDE.md": RULE}),
    ("codex", chain("AGENTS.md", 1)),
    ("codex", {"../AGENTS.md": RULE}),
    ("codex", {"AGENTS.md": RULE, "AGENTS.override.md": "Hello."}),
    ("codex", {"AGENTS.md": "Hello.\n" * 5000 + RULE}),
    ("gemini-cli", {"AGENTS.md": RULE, ".gemini/GEMINI.md": RULE}),
    ("opencode", {"AGENTS.md": "Hello.", "CLAUDE.md": RULE}),
    ("qwen-code", {".qwen/QWEN.md": RULE, ".qwen/rules/a.md": PY + RULE, "src/QWEN.md": RULE}),
    ("cursor", {".cursor/rules/a.mdc": f"---\ndescription: money\nalwaysApply: false\n---\n{RULE}"}),
]


@pytest.mark.parametrize(("client", "files"), LOADED + NOT_LOADED)
def test_the_briefing_leaves_out_just_what_this_client_loads(runtime, project, pinned, client, files):
    write(project, files)
    assert hears(runtime, client, project, events.Started()) == ([] if (client, files) in LOADED else ["cents"])


@pytest.mark.parametrize(
    ("client", "name", "front"),
    [
        ("claude-code", "src/CLAUDE.md", ""),
        ("claude-code", ".claude/rules/a.md", PY),
        ("claude-code", ".claude/rules/a.md", '---\npaths: ["docs/**", "src/*.py"] # ours\n---\n'),
        ("gemini-cli", "src/GEMINI.md", ""),
        ("opencode", "src/AGENTS.md", ""),
        ("qwen-code", ".qwen/rules/a.md", PY),
        ("cursor", ".cursor/rules/a.mdc", "---\nglobs: *.rb,*.py\n---\n"),
    ],
)
def test_a_read_brings_its_folder_s_rules_by_itself(runtime, memory, project, client, name, front):
    memory.call("remember", kind="rule", name="cents", text=RULE, paths=["cart.py"])
    write(project, {name: front + RULE, "src/cart.py": ""})
    read, edit = events.FileTouched("src/cart.py"), events.FileTouched("src/cart.py", edits=True)
    assert hears(runtime, client, project, read, edit) == []
    assert hears(runtime, client, project, edit) == ["cents"]
    assert hears(runtime, "codex", project, read, edit) == ["cents"]


def test_a_loaded_rule_is_silent_until_it_is_broken(runtime, memory, project, imported):
    name = imported("CLAUDE.md", "- Never run `pip install` in this repository.\n")
    agent = Agent(runtime, project)
    assert agent.start() + agent.prompt("Should I run pip install in this repository?") == ""
    assert "Never run `pip install` in this repository." in agent.propose("pip install httpx")
    assert name not in agent.start("compact")


@pytest.mark.parametrize("heading", ["Money", "Conventions"])
def test_the_same_words_in_another_file_count(runtime, project, imported, heading):
    name = imported(".cursor/rules/money.mdc")
    assert names_in(Agent(runtime, project).start()) == [name]
    write(project, {"AGENTS.md": f"# Shop\n\n### {heading}\n\n* {OTHER}\n* {RULE}\n"})
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    assert Agent(runtime, project).start() == ""


@pytest.mark.parametrize(
    ("change", "is_said"),
    [
        ({"text": OTHER}, True),
        ({"text": f"Money: {RULE}"}, True),
        ({"why": "rounding"}, True),
        ({"when": ["a"]}, False),
    ],
)
def test_an_entry_whose_words_were_revised_is_delivered(runtime, memory, project, imported, change, is_said):
    name = imported("CLAUDE.md", f"## Money\n\n- Except in reports. {RULE}\n")
    running = Agent(runtime, project)
    assert running.start() == ""
    memory.revise(name, **change)
    assert names_in(running.prompt("Hello")) == names_in(Agent(runtime, project).start()) == [name] * is_said


def test_a_file_counts_as_it_was_when_it_was_loaded(runtime, memory, project):
    write(project, {"CLAUDE.md": f"- {RULE}\n"})
    agent = Agent(runtime, project)
    agent.start()
    memory.call("remember", kind="rule", name="cents", text=RULE, commands=["make prices"])
    agent.prompt("Hello")
    write(project, {"CLAUDE.md": f"- {OTHER}\n"})
    memory.call("remember", kind="rule", name="dates", text=OTHER, commands=["make prices"])
    assert names_in(agent.propose("make prices")) == ["dates"]


def test_a_reported_file_counts_until_a_compaction(runtime, memory, project):
    memory.call("remember", kind="rule", name="cents", text=RULE, commands=["make prices"])
    write(project, {"src/CLAUDE.md": RULE})
    agent = Agent(runtime, project)
    agent.start()
    assert (
        agent.send("InstructionsLoaded", file_path=str(project / "src/CLAUDE.md"), load_reason="nested_traversal") == ""
    )
    assert agent.propose("make prices") == ""
    agent.start("compact")
    assert names_in(agent.propose("make prices")) == ["cents"]


def test_what_was_reported_at_a_start_is_expected_at_the_next(runtime, project, pinned):
    write(project, {"../policy.md": RULE})
    first = Agent(runtime, project)
    first.send("InstructionsLoaded", file_path=str(project.parent / "policy.md"), load_reason="session_start")
    assert first.start() == first.start("compact") == Agent(runtime, project).start() == ""
    assert runtime.store.sessions.find(first.key).notes.is_clean
    write(project, {"CLAUDE.md": "Hello."})
    assert names_in(Agent(runtime, project).start()) == ["cents"]


@pytest.mark.parametrize(("kind", "is_said"), [("general-purpose", False), ("Explore", True)])
def test_a_subagent_has_the_rules_of_its_kind(runtime, project, pinned, kind, is_said):
    write(project, {"CLAUDE.md": RULE})
    assert bool(Agent(runtime, project, agent_id="a", agent_type=kind).hears("SubagentStart")) == is_said


@pytest.mark.parametrize(("given", "is_said"), [([{"content": RULE}], False), ([{"content": OTHER}], True), (3, True)])
def test_the_transcript_has_the_last_word(runtime, project, pinned, tmp_path, given, is_said):
    write(project, {"CLAUDE.md": RULE})
    agent = Agent(runtime, project, transcript_path=str(tmp_path / "session.jsonl"))
    assert agent.start() == ""
    write(tmp_path, {"session.jsonl": json.dumps({"attachment": {"type": "instructions", "files": given}}) + "\n"})
    assert names_in(agent.propose("ls") + agent.propose("pwd")) == ["cents"] * is_said


@pytest.mark.parametrize("how", ["read", "cat", "part"])
def test_a_file_that_the_agent_has_read_counts(runtime, memory, project, how):
    memory.call("remember", kind="rule", name="cents", text=RULE, commands=["make prices"])
    write(project, {"GEMINI.md": f"Hello.\n\n{RULE}"})
    agent = Agent(runtime, project)
    if how == "cat":
        command = {"command": "cat GEMINI.md"}
        agent.send("PostToolUse", tool_name="Bash", tool_input=command, tool_response={"stdout": f"Hello.\n\n{RULE}"})
    else:
        given = {"file_path": str(project / "GEMINI.md"), "limit": 1 if how == "part" else None}
        agent.send("PreToolUse", tool_name="Read", tool_input=given)
    assert names_in(agent.propose("make prices")) == ["cents"] * (how == "part")


def test_a_pipe_or_a_circle_of_links_does_not_stop_the_hook(runtime, project, pinned):
    os.mkfifo(project / "CLAUDE.md")
    (project / ".claude/rules").mkdir(parents=True)
    for name in "ab":
        (project / ".claude/rules" / name).symlink_to(".")
    assert names_in(Agent(runtime, project).start()) == ["cents"]


@pytest.mark.parametrize(
    ("text", "stands"),
    [
        ("Git: Delete with `git branch -d`.", True),
        ("Git: Log in with [REDACTED:password]. Then fetch.", True),
        ("Git: Delete with `git branch -D`.", False),
        ("Use tabs", False),
        ("Never use", False),
        ("Style: Delete with `git branch -d`.", False),
        ("", False),
    ],
)
def test_only_whole_clauses_in_their_order_stand_in_a_text(text, stands):
    markdown = "# Git\n- Delete with `git branch -d`\n- Log in with x. Then fetch.\n# Style\n- Never use tabs"
    assert Quotable(markdown).has_clauses(text) == stands


def test_all_that_an_import_makes_of_a_loaded_file_is_left_to_the_client(runtime, memory, project):
    rules = "# Shop\n\n<never_do>\n- Drop columns\n- Use tabs\n</never_do>\n\n"
    rules += "| Job | Command |\n|---|---|\n| Test | `make` |\n"
    write(project, {"CLAUDE.md": f"{rules}\n@docs/Billing.md\n", "docs/Billing.md": "Invoices go out monthly.\n"})
    changes = memory.call("import", path=str(project / "CLAUDE.md")).changes
    assert len(changes) == 4
    for change in changes:
        memory.revise(change.name, pinned=True)
    assert Agent(runtime, project).start() == ""
    assert len(hears(runtime, "codex", project, events.Started())) == 4


def test_an_edit_of_a_loaded_file_reaches_the_running_session_and_not_the_next(runtime, memory, project):
    kept = "- Run `make prices` after each change to the catalogue.\n"
    write(project, {"CLAUDE.md": f"{kept}- Give `make prices` the flag for euros.\n"})
    memory.call("import", path=str(project / "CLAUDE.md"))
    running = Agent(runtime, project)
    assert running.start() == ""
    write(project, {"CLAUDE.md": f"{kept}- Give `make prices` the flag for pounds sterling.\n"})
    heard = running.prompt("Hello") + running.propose("make prices")
    assert "pounds" in heard and "catalogue" not in heard
    later = Agent(runtime, project)
    assert names_in(later.start() + later.propose("make prices")) == []
