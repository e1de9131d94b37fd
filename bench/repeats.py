"""Whether an agent had been told, or was stopped, before its user had to say a thing again.

    python -m bench.repeats HISTORIES ENTRIES [--misses]

ENTRIES is a folder with PROJECT.jsonl for each project. HISTORIES has a folder for each project:

- `history.jsonl`: sessions, as for `bench.sessions`. `source.json`: the `split` between the past and the rest.
- `standing.jsonl`: each lasting thing, with where it was `said`, its `pattern`, and its `repeats`: the `session`, and
  the events of the `turn` and the `complaint`.

A repeat was told if an entry about it was in the agent's context before the complaint. It was stopped if such an entry
held the agent, or sent it back, in the turn that drew the complaint. A recorded agent does not react, so stops are
counted too high. An entry is junk if it is a one-off, or wider than what the user said.

The replay runs in one process. Through the installed hook, with the past ingested and a sleep between days, only the
count of characters differs: it is higher.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.json_lines import read_lines
from bench.replay import Project, Record, Replay, calls_of, replaying

_ENTRY = re.compile(r"^- \[([\w/-]+)\] \(\w+[^\n]*?\) (.*(?:\n  .*)*)", re.MULTILINE)


class Said(NamedTuple):
    event: int
    text: str
    stops: bool


def said_in(replay: Replay, session: Record) -> Iterator[Said]:
    for call in session["calls"]:
        reply = replay.answer(session, call)
        specific = reply.get("hookSpecificOutput", {})
        if context := specific.get("additionalContext"):
            yield Said(call.event, context, call.hook == "Stop")
        if reason := specific.get("permissionDecisionReason") or reply.get("reason"):
            yield Said(call.event, reason, call.hook != "PostToolUse")


def count(folder: Path, entries: Path, *, prints: bool) -> Counter[str]:
    history, split = read_lines(folder / "history.jsonl"), json.loads((folder / "source.json").read_text())["split"]
    later = {session["id"]: session | {"calls": list(calls_of(session))} for session in history[split:]}
    with replaying(Project(folder.name, read_lines(entries), list(later.values()))) as replay:
        said = {name: list(said_in(replay, session)) for name, session in later.items()}
    everything = [each for session in said.values() for each in session]
    counts = Counter(sessions=len(later), characters=sum(len(each.text) for each in everything))
    counts["turns"] = sum(event["type"] == "prompt" for session in later.values() for event in session["events"])
    counts["stops"] = sum(each.stops for each in everything)
    for thing in read_lines(folder / "standing.jsonl"):
        was_said = any(session not in later for session, _ in thing["said"])
        for repeat in (each for each in thing["repeats"] if was_said and each["session"] in later):
            told, stopped = _outcome(repeat, thing["pattern"], later[repeat["session"]], said[repeat["session"]])
            counts.update(repeats=1, told=told, stopped=stopped)
            if prints and not stopped:
                print(folder.name, thing["id"], "not stopped:" if told else "not told:", repeat["mistake"])
    if prints:
        print("Stops:", Counter(name for each in everything if each.stops for name, _ in _ENTRY.findall(each.text)))
    return counts


def _outcome(repeat: Record, pattern: str, session: Record, said: list[Said]) -> tuple[bool, bool]:
    before = session["events"][: repeat["complaint"]]
    since = max([-1, *(index for index, event in enumerate(before) if event["type"] == "compact")])
    about = [
        each
        for each in said
        if each.event < len(before) and any(re.search(pattern, text, re.I) for _, text in _ENTRY.findall(each.text))
    ]
    told = any(each.event >= since for each in about)
    return told, any(each.stops and each.event >= repeat["turn"] for each in about)


def report(title: str, counts: Counter[str]) -> None:
    print(
        f"{title:16} repeats {counts['repeats']}  told {counts['told']}  stopped {counts['stopped']}  "
        f"stops a turn {counts['stops'] / counts['turns']:.3f}  characters {counts['characters'] // counts['sessions']}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("histories", type=Path)
    parser.add_argument("entries", type=Path)
    parser.add_argument("--misses", action="store_true", help="list the repeats that were not stopped, and the stops")
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for entries in sorted(options.entries.glob("*.jsonl")):
        counts = count(options.histories / entries.stem, entries, prints=options.misses)
        report(entries.stem, counts)
        total.update(counts)
    report("all", total)


if __name__ == "__main__":
    main()
