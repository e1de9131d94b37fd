"""How fast imports are, and how well real instruction files are cut into rules.

python -m bench.importing notes [--count 2800]
python -m bench.importing lines [--count 100000] [--no-model]
python -m bench.importing rules DATA    (a folder with files/, rules.jsonl and tasks.jsonl)

`rules` imports each project's files into a project of its own, and tries the tasks through `prime`. An entry matches
a rule if the longer of the two texts has 80% of the shorter one's words. During `lines`, another process sends hooks
and writes, to see that forbidden commands are still held and how long a write waits.
"""

import argparse
import json
import os
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.corpus import Corpus
from bench.stage import BIN, Stage
from toldonce import Memory

_NOTE = "---\nname: {name}\ndescription: {cue}\ntype: {sort}\n---\n{text}\n\n**Why:** {why}\n"
_SAME_RULE = 0.8  # the share of the shorter text's words that the longer has too


def timed(stage: Stage, label: str, *arguments: object) -> None:
    before = os.times()
    seconds = stage.seconds([BIN / "toldonce", *arguments])
    after = os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{label}: {seconds:.1f} s, {used:.1f} s of CPU")


def notes(stage: Stage, count: int) -> None:
    folder, entries = stage.folder / "memory", list(Corpus(1).entries(count))
    folder.mkdir()
    for number, entry in enumerate(entries):
        sort, cue = ("feedback", entry["when"][0]) if "when" in entry else ("project", entry["name"])
        (folder / f"{number}.md").write_text(_NOTE.format(cue=cue, sort=sort, **entry))
    timed(stage, f"import {count:,} notes", "import", folder)
    timed(stage, "import them again", "import", folder)
    asked = [entry for entry in entries if "when" in entry][:200]
    with Memory(home=stage.home, project=stage.project) as memory:
        found = sum(entry["text"] in memory.call("prime", text=entry["when"][0]).text for entry in asked)
    print(f"delivered when the prompt is its description: {found} of {len(asked)}")
    for name in ("export.zip", "export.cbor"):
        timed(stage, name, "export", stage.folder / name)
        timed(Stage(stage.folder / f"new-{name}"), "  into a new home", "import", stage.folder / name)


def lines(stage: Stage, count: int) -> None:
    path = stage.write_lines("entries.jsonl", Corpus(1).entries(count))
    stage.toldonce("remember", "rule", "Install with uv.", "--forbids", "pip install")
    command = {"tool_name": "Bash", "tool_input": {"command": "pip install httpx"}}
    started, importing = time.perf_counter(), stage.start([BIN / "toldonce", "import", path])
    waits, held = [], []
    try:
        with Memory(home=stage.home, project=stage.project) as memory:
            while importing.poll() is None:
                held.append(
                    "deny" in stage.run([BIN / "toldonce-hook", "claude-code"], stage.payload("PreToolUse", **command))
                )
                before = time.perf_counter()
                memory.revise(name="install-uv", why=f"reason {len(waits)}")
                waits.append(time.perf_counter() - before)
                time.sleep(0.5)
        print(f"import {count:,} lines: {time.perf_counter() - started:.1f} s, exit code {importing.returncode}")
        print(
            f"meanwhile: {sum(held)} of {len(held)} forbidden commands held; a write waited {max(waits):.1f} s at most"
        )
    finally:
        importing.kill()
        stage.toldonce("daemon", "stop")
    timed(stage, "import them again", "import", path)


def rules(stage: Stage, data: Path) -> None:
    labelled, tasks = (
        [*map(json.loads, (data / name).read_text().splitlines())] for name in ("rules.jsonl", "tasks.jsonl")
    )
    counts: Counter[str] = Counter()
    for file in sorted((data / "files").glob("*.md")):
        (stage.folder / file.stem).mkdir()
        with Memory(home=stage.home, project=stage.folder / file.stem) as memory:
            memory.call("import", path=file)
            entries = memory.list().entries
            known = [rule for rule in labelled if rule["project"] == file.stem]
            names = {rule["id"]: {entry.name for entry in entries if _same(rule["text"], entry.text)} for rule in known}
            counts.update(entries=len(entries), holding=sum(bool(entry.forbids or entry.checks) for entry in entries))
            counts.update(labelled=len(known), found=sum(map(bool, names.values())))
            counts.update(as_one_entry=sum(len(found) == 1 for found in names.values()))
            for task in (task for task in tasks if task["project"] == file.stem):
                _try(memory, task, names, counts)
    print(json.dumps(counts, indent=1))


def _try(memory: Memory, task: dict, names: dict[str, set[str]], counts: Counter[str]) -> None:
    must, ok = ({name for rule in task[key] for name in names[rule]} for key in ("must", "ok"))
    at_prompt = {entry.name for entry in memory.call("prime", text=task["prompt"]).entries}
    if not task["must"]:
        counts.update(tasks_without_rule=1, silent=at_prompt <= ok)
        return
    shown = set(at_prompt)
    for action in task["actions"]:
        primed = memory.call("prime", text=task["prompt"], file=action.get("edit"), command=action.get("run"))
        shown |= {entry.name for entry in primed.entries}
    counts.update(tasks_with_rule=1, hit_at_prompt=bool(at_prompt & must), hit=bool(shown & must), shown=len(shown))


def _same(one: str, other: str) -> bool:
    shorter, longer = sorted((set(re.findall(r"\w+", text.lower())) for text in (one, other)), key=len)
    return len(shorter & longer) >= _SAME_RULE * len(shorter)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["notes", "lines", "rules"])
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--count", type=int)
    parser.add_argument("--no-model", action="store_true", help="leave embedding out")
    given = parser.parse_args()
    if given.what == "rules" and not given.data:
        parser.error("rules needs the data folder")
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder))
        if given.no_model:
            stage.home.mkdir(mode=0o700)
            (stage.home / "config.toml").write_text('[search]\nmodel = "none"\n')
        if given.what == "rules":
            rules(stage, given.data.resolve())
        elif given.what == "notes":
            notes(stage, given.count or 2800)
        else:
            lines(stage, given.count or 100_000)


if __name__ == "__main__":
    main()
