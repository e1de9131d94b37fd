"""Whether the right rule arrives, and nothing else: through the installed hook command and a warm daemon.

    python -m bench.delivery DATA [--cues given|inferred|none] [--no-model] [--unrelated 10000 [--apart]] [--misses]

DATA holds:

- `rules.jsonl`: `id`, `project`, `text`, `general`, `when`, `paths`, `commands`. The cues were written without sight
  of the tasks.
- `tasks.jsonl`: `id`, `project`, `prompt`, `must`, `ok`, and `actions`, each `{"run"}` or `{"edit", "text"}`.

Each project's rules are imported, the general ones pinned. Each task is a new Claude Code session: its start, the
prompt, then each command, and a read and an edit of each file.

- Hit rate: tasks with a rule in which a `must` rule was shown, the briefing included.
- Silence: tasks without one in which nothing outside `ok` was shown after the briefing.
- Precision: entries shown after the briefing that are `must` or `ok`.
- Briefed: unpinned rules in the briefing.
"""

import argparse
import re
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from bench.corpus import Corpus
from bench.json_lines import read_lines
from bench.stage import BIN, Stage
from toldonce import Memory
from toldonce.exchange.rules import cues_of

Record = dict[str, Any]


class Shown(NamedTuple):
    briefed: set[str]
    later: set[str]


def as_entry(rule: Record, cues: str) -> Record:
    entry = {"kind": "rule", "name": rule["id"], "text": rule["text"], "pinned": rule["general"]}
    if cues == "inferred":
        inferred = cues_of(rule["text"], is_rule=True)
        return entry | {"paths": inferred["paths"], "commands": inferred["commands"] + inferred["forbids"]}
    return entry | {key: rule[key] for key in ("when", "paths", "commands") if cues == "given"}


def hook_calls(task: Record, project: Path) -> Iterator[tuple[str, Record]]:
    yield "SessionStart", {"source": "startup"}
    yield "UserPromptSubmit", {"prompt": task["prompt"]}
    for action in task["actions"]:
        if "run" in action:
            yield "PreToolUse", {"tool_name": "Bash", "tool_input": {"command": action["run"]}}
            continue
        file = {"file_path": str(project / action["edit"])}
        for tool, given in (("Read", file), ("Edit", file | {"old_string": "", "new_string": action["text"]})):
            yield "PreToolUse", {"tool_name": tool, "tool_input": given}
            yield "PostToolUse", {"tool_name": tool, "tool_input": given, "tool_response": {}}


def shown_in(stage: Stage, task: Record, rules: set[str], unrelated: set[str]) -> Shown:
    session, shown = str(uuid.uuid4()), Shown(set(), set())
    for event, fields in hook_calls(task, stage.project):
        reply = stage.run([BIN / "toldonce-hook", "claude-code"], stage.payload(event, session, **fields))
        names = set(re.findall(r"\[([\w-]+)\]", reply))
        (shown.briefed if event == "SessionStart" else shown.later).update(names & (rules | unrelated))
    return shown


def deliveries(stage: Stage, rules: list[Record], tasks: list[Record], options: argparse.Namespace) -> list[Shown]:
    if options.no_model:
        stage.home.mkdir(mode=0o700, exist_ok=True)
        (stage.home / "config.toml").write_text('[search]\nmodel = "none"\n')
    unrelated: set[str] = set()
    if options.unrelated:
        others = [each | {"forbids": []} for each in Corpus(2).entries(options.unrelated)]
        others = [each | {"kind": "gotcha"} if each["kind"] == "rule" and options.apart else each for each in others]
        stage.toldonce("import", stage.write_lines("unrelated.jsonl", others))
        unrelated = {each["name"].replace(" ", "-") for each in others}
    stage.toldonce("daemon", "start")
    shown = {}
    for name in dict.fromkeys(task["project"] for task in tasks):
        if not unrelated:
            stage.project = stage.folder / name
            stage.project.mkdir()
            stage.run(["git", "init", "-q"])
        own = [rule for rule in rules if rule["project"] == name]
        stage.toldonce("import", stage.write_lines(f"{name}.jsonl", (as_entry(rule, options.cues) for rule in own)))
        counted = {rule["id"] for rule in own if not rule["general"]}
        shown |= {task["id"]: shown_in(stage, task, counted, unrelated) for task in tasks if task["project"] == name}
        if unrelated:  # the projects' rules take turns beside them, so that they are embedded only once
            with Memory(stage.home, stage.project) as memory:
                for rule in own:
                    memory.forget(name=rule["id"], reason="the next project's turn")
    return [shown[task["id"]] for task in tasks]


def report(tasks: list[Record], shown: list[Shown], misses: bool) -> None:
    results = [(task, each, each.later - {*task["must"], *task["ok"]}) for task, each in zip(tasks, shown, strict=True)]
    hits = {task["id"]: not (each.briefed | each.later).isdisjoint(task["must"]) for task, each, _ in results}
    later = sum(len(each.later) for each in shown)
    print(f"hit rate   {mean(hits[task['id']] for task in tasks if task['must']):.3f}")
    print(f"silence    {mean(not wrong for task, _, wrong in results if not task['must']):.3f}")
    print(f"precision  {1 - sum(len(wrong) for *_, wrong in results) / max(later, 1):.3f}")
    print(f"briefed    {mean(len(each.briefed) for each in shown):.2f}")
    for task, each, wrong in results if misses else ():
        if not hits[task["id"]] if task["must"] else wrong:
            print(f"{task['id']}: wanted {task['must']}, shown {sorted(each.later)}: {task['prompt']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cues", choices=["given", "inferred", "none"], default="given")
    parser.add_argument("--no-model", action="store_true", help="words and cues alone")
    parser.add_argument("--unrelated", type=int, default=0, help="so many other entries beside the rules")
    parser.add_argument("--apart", action="store_true", help="none of the unrelated entries is of the kind rule")
    parser.add_argument("--misses", action="store_true", help="list the tasks that went wrong")
    options = parser.parse_args()
    rules, tasks = read_lines(options.data / "rules.jsonl"), read_lines(options.data / "tasks.jsonl")
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder))
        try:
            report(tasks, deliveries(stage, rules, tasks, options), options.misses)
        finally:
            stage.toldonce("daemon", "stop")


if __name__ == "__main__":
    main()
