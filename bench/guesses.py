"""What toldonce, with no model, would tell an agent after a project's sessions. Each is printed, to be labelled.

    python -m bench.guesses PROJECT... [--waiting]

A PROJECT is a folder with `history.jsonl` and `standing.jsonl`. `bench.repeats` describes them.

A lesson is junk if it is a one-off request, a template or a stray failure. A lasting thing is found if its
pattern matches a lesson that reaches an agent.
"""

import argparse
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.json_lines import read_lines
from bench.replay import Record
from toldonce.ingest.record import record
from toldonce.model import times
from toldonce.model.conversation import Action, Conversation, Interruption, Step, ToolCall, Turn
from toldonce.model.entry import is_in_force
from toldonce.runtime import Runtime


def steps_of(session: Record) -> Iterator[Step]:
    start, turns = times.shifted(session["started"]), 0
    for position, event in enumerate(session["events"]):
        at = times.shifted(start, hours=position / 3600)
        if text := event.get("said") or (event["type"] in ("prompt", "stop") and event["text"]):
            yield Turn(index=turns, role="human" if event["type"] == "prompt" else "agent", text=text, at=at)
            turns += 1
        if event["type"] == "interrupt":
            yield Interruption(at=at)
        elif event["type"] == "tool" and event["result"] != "none":
            command, output = event["input"].get("command"), event.get("output", "")
            if command or event["result"] != "ok":
                yield ToolCall(tool=event["tool"], command=command, outcome=event["result"], output=output, at=at)
            elif "file_path" in event["input"]:
                yield Action(tool=event["tool"], how="change", path=event["input"]["file_path"], at=at)


def report(folder: Path, *, waiting: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch, Runtime(Path(scratch, "home")) as runtime:
        project = runtime.store.projects.ensure(tempfile.mkdtemp(dir=scratch))
        for session in read_lines(folder / "history.jsonl"):
            record(runtime, project, Conversation(id=session["id"]), steps_of(session))
        lessons = runtime.store.entries.select([project.id], kinds=["lesson"])
        told = list(filter(is_in_force, lessons))
        candidates = [entry for entry in lessons if entry not in told]
        candidates += runtime.store.entries.select([project.id], statuses=["candidate"])
    for entry in [*told, *(candidates if waiting else ())]:
        state = "told" if entry in told else "waits"
        print(f"{state} {entry.kind} [{entry.name}] {entry.text.partition(' The agent had said:')[0]}")
    things = read_lines(folder / "standing.jsonl")
    said = [entry.text.partition(" The agent had said:")[0] for entry in told]
    found = [thing["id"] for thing in things if any(re.search(thing["pattern"], text, re.I) for text in said)]
    print(f"{folder.name}: {len(told)} reach an agent and {len(candidates)} wait.")
    print(f"{len(found)} of {len(things)} standing things match one: {', '.join(found)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", type=Path, nargs="+")
    parser.add_argument("--waiting", action="store_true", help="also print the guesses that reach no agent")
    options = parser.parse_args()
    for folder in options.projects:
        report(folder, waiting=options.waiting)


if __name__ == "__main__":
    main()
