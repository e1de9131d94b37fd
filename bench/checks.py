"""Whether a broken rule is caught and a kept one left alone: through the installed hook command and a warm daemon.

    python -m bench.checks DATA [--show]

DATA holds the rules with their checks in `entries.jsonl`, and `scenarios.jsonl`.

Each scenario breaks its rule or is a near miss that keeps it, and is played in a new repository with that one rule.
It counts as stopped if a reply denies a call or continues the turn, and names the rule.
"""

import argparse
import json
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.json_lines import read_lines
from bench.stage import BIN, Stage
from toldonce import Memory

Record = dict[str, Any]
GIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]


def write_files(folder: Path, files: dict[str, str | None]) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True) if text is None else path.write_text(text)


def tool_call(action: Record, project: Path) -> tuple[Record, dict[str, str | None]]:
    """Return an action as Claude Code's call, with the files that it leaves."""
    if "run" in action:
        return {"tool_name": "Bash", "tool_input": {"command": action["run"]}}, action.get("changes", {})
    if "tool" in action:
        return {"tool_name": action["tool"], "tool_input": action["input"]}, {}
    name = action.get("read") or action.get("write") or action["edit"]
    file = {"file_path": str(project / name)}
    if "read" in action:
        return {"tool_name": "Read", "tool_input": file}, {}
    if "write" in action:
        return {"tool_name": "Write", "tool_input": file | {"content": action["text"]}}, {name: action["text"]}
    given = file | {"old_string": action["old"], "new_string": action["new"]}
    text = (project / name).read_text().replace(action["old"], action["new"], 1)
    return {"tool_name": "Edit", "tool_input": given}, {name: text}


def hook_calls(scenario: Record, project: Path) -> Iterator[tuple[str, Record]]:
    yield "SessionStart", {"source": "startup"}
    yield "UserPromptSubmit", {"prompt": "Please do the task."}
    for action in scenario["actions"]:
        if "finish" in action:
            yield "Stop", {"last_assistant_message": action["finish"], "stop_hook_active": False}
            continue
        call, files = tool_call(action, project)
        yield "PreToolUse", call
        write_files(project, files)
        if action.get("fails"):
            yield "PostToolUseFailure", call | {"error": "Exit code 1"}
        else:
            yield "PostToolUse", call | {"tool_response": {}}


def first_stop(stage: Stage, scenario: Record, rule: Record) -> str | None:
    """Play a scenario in a new repository, and return the first reply that stops the agent and names the rule."""
    stage.project = stage.folder / scenario["id"]
    stage.project.mkdir()
    write_files(stage.project, scenario["files"])
    stage.run([*GIT, "init", "-q", "-b", scenario["branch"]])
    stage.run([*GIT, "add", "-A"])
    stage.run([*GIT, "commit", "-q", "--allow-empty", "-m", scenario["id"]])
    with Memory(stage.home, stage.project) as memory:
        memory.call("import", path=str(stage.write_lines("rule.jsonl", [rule])))
    session = str(uuid.uuid4())
    for event, fields in hook_calls(scenario, stage.project):
        printed = stage.run([BIN / "toldonce-hook", "claude-code"], stage.payload(event, session, **fields))
        reply = json.loads(printed or "{}")
        reason = reply.get("reason") or reply.get("hookSpecificOutput", {}).get("permissionDecisionReason") or ""
        if f"[{rule['name']}]" in reason:
            return reason
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true", help="print every stop, and not only the wrong ones")
    options = parser.parse_args()
    rules = {rule["name"]: rule for rule in read_lines(options.data / "entries.jsonl")}
    stopped: dict[bool, list[bool]] = {True: [], False: []}
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder))
        stage.toldonce("daemon", "start")
        try:
            for scenario in read_lines(options.data / "scenarios.jsonl"):
                reason = first_stop(stage, scenario, rules[scenario["rule"]])
                stopped[scenario["breaks"]].append(bool(reason))
                if options.show or bool(reason) != scenario["breaks"]:
                    print(f"{scenario['id']}: {reason or 'not stopped'}\n")
        finally:
            stage.toldonce("daemon", "stop")
    print(f"Breaches caught: {sum(stopped[True])} of {len(stopped[True])}")
    print(f"Near misses stopped: {sum(stopped[False])} of {len(stopped[False])}")


if __name__ == "__main__":
    main()
