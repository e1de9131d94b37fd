"""What checks add to a hook, against a bare Python start: `python -m bench.check_speed DATA [--rounds 100]`.

DATA holds `entries.jsonl`. Its entries with checks are repeated up to 400, in a repository of 100,000 files.
"""

import argparse
import statistics
import tempfile
import uuid
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from bench.checks import GIT
from bench.json_lines import read_lines
from bench.stage import Stage

# Each file has 500 lines, with words that the code patterns need, so that it is parsed.
SOURCES = {
    "packages/core/src/orders.ts": (
        "export function total{n}(order: Order): number {{\n  const rate = require{n}(order.currency) as Rate\n"
        "  console.warn(JSON.stringify(order))\n  return order.amount * rate.value + {n}\n}}\n",
        "rate.value + 50\n",
        "rate.value + fee(order, {n})\n",
    ),
    "src/shop/orders.py": (
        "def total{n}(order: Order) -> int:\n    rate = rate_of(order.currency)\n    log.info(order)\n"
        "    return order.amount * rate + {n}\n\n",
        "rate + 50\n",
        "rate + fee(order, {n})\n",
    ),
}


def fill(stage: Stage, data: Path, files: int) -> None:
    for number in range(files):
        folder = stage.project / "data" / str(number // 200)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").touch()
    for name, (block, _, _) in SOURCES.items():
        (stage.project / name).parent.mkdir(parents=True)
        (stage.project / name).write_text("".join(block.format(n=n) for n in range(100)))
    stage.run([*GIT, "add", "-A"])
    stage.run([*GIT, "commit", "-qm", "Start"])
    checked = [entry for entry in read_lines(data / "entries.jsonl") if entry["checks"]]
    entries = [entry | {"name": f"rule-{n}"} for n, entry in enumerate(islice(cycle(checked), 400))]
    stage.toldonce("import", stage.write_lines("rules.jsonl", entries))


def calls(stage: Stage, number: int) -> Iterator[tuple[str, str, dict[str, object]]]:
    """Yield one turn's hook calls, each with its label."""
    for name, (_, old, new) in SOURCES.items():
        given = {"file_path": str(stage.project / name), "old_string": old, "new_string": new.format(n=number)}
        for label, event in (("before", "PreToolUse"), ("after", "PostToolUse")):
            yield f"{label} an edit of {Path(name).suffix}", event, {"tool_name": "Edit", "tool_input": given}
    line = {"tool_name": "Bash", "tool_input": {"command": f"cd src && make build N={number} 2>&1 | tail -5"}}
    yield "before a command", "PreToolUse", line
    yield "after a command", "PostToolUse", line
    if number % 10 == 0:
        yield "a finish that asks git", "Stop", {"last_assistant_message": "Done."}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--files", type=int, default=100_000)
    options = parser.parse_args()
    seconds: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        stage, session = Stage(Path(folder)), str(uuid.uuid4())
        fill(stage, options.data, options.files)
        hook, python = stage.wired_hook(), stage.bare_python()
        stage.toldonce("sleep")
        stage.toldonce("daemon", "start")
        try:
            stage.run(hook, stage.payload("UserPromptSubmit", session, prompt="Add the fee to the total."))
            # Reading what the rules ask for keeps the edits from being held, which would spare them some work.
            checks = [check for entry in read_lines(options.data / "entries.jsonl") for check in entry["checks"]]
            for guide in {path for check in checks for path in check.get("must_read", ())}:
                given = {"file_path": str(stage.project / guide)}
                stage.run(hook, stage.payload("PreToolUse", session, tool_name="Read", tool_input=given))
            for number in range(options.rounds):
                for label, event, fields in calls(stage, number):
                    seconds.setdefault("python -c pass", []).append(stage.seconds(python))
                    seconds.setdefault(label, []).append(stage.seconds(hook, stage.payload(event, session, **fields)))
        finally:
            stage.toldonce("daemon", "stop")
    bare = statistics.median(seconds["python -c pass"])
    for label, times in seconds.items():
        print(f"{label:<28}{statistics.median(times) * 1000:7.1f} ms = {statistics.median(times) / bare:.2f} x")


if __name__ == "__main__":
    main()
