"""What a working day is told: real sessions, replayed through the hook's pipeline in this process.

    python -m bench.sessions SESSIONS [--left-out FOLDER] [--print]

SESSIONS has a folder for each project:

- `entries.jsonl`: the project's rules, as `import` reads them. Their cues were written without sight of the sessions.
- `sessions.jsonl`: `id` and `events`, each a `prompt`, `stop` or `compact` with its `text`, or a `tool` with its
  `input` and `result`. The published figures are for sessions cut to 150 tool calls.
- `turns.jsonl`: `session`, `turn` (its first event), `must` (each name with the event that needs it) and `ok`.

The measures:

- In time: needed entries that were shown by the event that needed them, since the last compaction.
- Early: those shown before that event, or in the briefing or at the prompt. A rule that comes with an edit is read
  only after the edit was written.
- Precision: shown entries that fit their turn; for the briefing, any turn. Pinned entries do not count.
- Characters: all that a session is sent, with the memory file that its client loads.
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from bench.replay import Call, Project, Record, real_projects, replaying, turn_at
from toldonce.delivery import ranking

_NAME = re.compile(r"^- \[([\w/-]+)\] \(", re.MULTILINE)


def count(project: Project, session: Record, told: list[tuple[Call, str]]) -> Counter[str]:
    written = {entry["name"] for entry in project.entries if not entry.get("pinned")}
    starts = [call.event for call in session["calls"] if call.hook == "SessionStart"]
    shown = [(call, name) for call, text in told for name in _NAME.findall(text) if name in written]
    counts = Counter(sessions=1, characters=sum(len(text) for _, text in told), shown=len(shown))
    for name, needed in (must for turn in session["turns"] for must in turn["must"].items()):
        since = max(start for start in starts if start <= needed)
        came = [call for call, each in shown if each == name and since <= call.event <= needed]
        early = any(call.event < needed or call.hook in ("SessionStart", "UserPromptSubmit") for call in came)
        counts.update(needed=1, in_time=bool(came), early=early)
    for call, name in shown:
        turns = session["turns"] if call.hook == "SessionStart" else [turn_at(session, call.event)]
        counts.update(fitting=any(name in turn["must"] or name in turn["ok"] for turn in turns))
    return counts


def score(project: Project, *, prints: bool = False) -> Counter[str]:
    counts: Counter[str] = Counter()
    with replaying(project) as replay:
        for session in project.sessions:
            told = [(call, replay.send(session, call)) for call in session["calls"]]
            counts.update(count(project, session, told))
            for call, text in told if prints else ():
                if text or "prompt" in call.fields:
                    given = call.fields.get("tool_input", {})
                    cause = call.fields.get("prompt") or given.get("command") or given.get("file_path") or session["id"]
                    print(f"> {call.fields.get('tool_name', call.hook)} {cause[:160]!r}\n{text}".strip())
    return counts


def report(title: str, counts: Counter[str]) -> None:
    in_time, early = (counts[key] / max(counts["needed"], 1) for key in ("in_time", "early"))
    precision, characters = counts["fitting"] / max(counts["shown"], 1), counts["characters"] / counts["sessions"]
    print(
        f"{title:16} in time {in_time:.3f}  early {early:.3f}  precision {precision:.3f}  characters {characters:.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("--left-out", type=Path, help="the folder of weights that bench.fit_ranking wrote")
    parser.add_argument("--print", action="store_true", help="print each prompt, and all that is said")
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for project in real_projects(options.sessions):
        weights = options.left_out / f"{project.name}.json" if options.left_out else ranking.WEIGHTS_FILE
        with patch.object(ranking, "SCORERS", ranking.read_scorers(weights)):
            counts = score(project, prints=options.print)
        report(project.name, counts)
        total.update(counts)
    report("all", total)


if __name__ == "__main__":
    main()
