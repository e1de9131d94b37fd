"""Each rule reaches the model once: from the client where it loads the file, and from us where it does not."""

import json

import pytest

from tests.hooks.test_loaded import write
from tests.lessons.history import CORRECTION, SIMILAR_REQUEST, entries, teach
from tests.real_clients.copilot_cli import CopilotCli
from tests.real_clients.harness import ClaudeCode, Codex, GeminiCli, OpenCode
from tests.real_clients.opencode_2 import OpenCode2
from tests.real_clients.qwen_code import QwenCode
from tests.real_clients.scripted_model import Call
from tests.support import BALLAST, files_holding
from toldonce.runtime import Runtime

AT_THE_START = ["CLAUDE.md", "AGENTS.md", "GEMINI.md", "docs/git.md", ".claude/rules/a.md", ".cursor/rules/a.mdc"]
AT_A_READ = ["src/CLAUDE.md", "src/AGENTS.md", "src/GEMINI.md"]


def rule_of(name):
    return f"Heed what the file {name} says about this shop."


def lay_out(project, toldonce, names, **fields):
    rules = [{"kind": "rule", "name": f"r{abs(hash(name))}", "text": rule_of(name), **fields} for name in names]
    write(project, {name: f"- {rule_of(name)}\n\n" + "@docs/git.md\n" * ("/" not in name) for name in names})
    write(project.parent, {"rules.jsonl": "\n".join(map(json.dumps, rules))})
    toldonce("import", project.parent / "rules.jsonl")


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, CopilotCli, GeminiCli, OpenCode, OpenCode2, QwenCode])
def test_each_rule_arrives_once(kind, toldonce, project):
    lay_out(project, toldonce, AT_THE_START, pinned=True)
    lay_out(project, toldonce, AT_A_READ, paths=["src/cart.py"])
    toldonce.call("remember", **BALLAST)
    write(project, {"src/cart.py": "total = 0\n"})
    with kind(project) as client:
        toldonce("setup", "--no-schedule")
        toldonce("daemon", "start")
        edit = client.edit("src/cart.py", "total = 0", "total = 1")
        requests = client.run("Hello.", client.read("src/cart.py"), edit)
    own_repeats = {"docs/git.md": 2} if kind is CopilotCli else {}  # it expands the import in two of its files
    for request, names in ((requests[0], AT_THE_START), (requests[-1], AT_THE_START + AT_A_READ)):
        assert {name: request.count(rule_of(name)) for name in names} == dict.fromkeys(names, 1) | own_repeats


def test_subagents_and_a_client_told_to_load_nothing_still_get_the_rule_once(toldonce, project, monkeypatch):
    lay_out(project, toldonce, ["CLAUDE.md"], pinned=True)
    brief = {"description": "Count", "prompt": "Count the files.", "run_in_background": False}
    with ClaudeCode(project) as claude:
        toldonce("setup", "--no-schedule")
        toldonce("daemon", "start")
        agents = [Call("Agent", brief | {"subagent_type": kind}) for kind in ("general-purpose", "Explore")]
        requests = claude.run("Delegate.", agents[0], claude.shell("true"), "Two.", agents[1], "Two.")
        assert [request.count(rule_of("CLAUDE.md")) for request in requests] == [1] * 6
        monkeypatch.setenv("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1")
        requests = claude.run("Hello.", claude.shell("sleep 1"), claude.shell("true"))
    assert requests[-1].count(rule_of("CLAUDE.md")) == 1


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        (ClaudeCode, {"~/.claude/settings.json": '{"autoMemoryEnabled": false}'}),
        (Codex, {"~/.codex/AGENTS.override.md": "Be brief."}),
        (Codex, {}),
    ],
)
def test_a_rendered_lesson_arrives_once_whether_or_not_its_file_is_loaded(kind, files, toldonce, project):
    with Runtime(toldonce.home) as runtime:
        teach(runtime, project)
        (lesson,) = entries(runtime, "lesson")
    if kind is Codex:
        toldonce.call("revise", name=lesson.name, scope="global")
    with kind(project) as client:
        write(project, files)
        toldonce("setup", "--no-schedule")
        toldonce("sleep", "--all")
        assert any(path.name in ("AGENTS.md", "MEMORY.md") for path in files_holding(client.folder, CORRECTION))
        toldonce("daemon", "start")
        toldonce("recall", "dependencies")  # waits for the embedding model
        requests = client.run(SIMILAR_REQUEST)
    assert requests[0].count(CORRECTION) == 1
