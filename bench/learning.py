"""Have a model learn from one project's past sessions, and keep what it drew from them.

    python -m bench.learning prepare DATA_FOLDER HOME    a scratch HOME with the sessions before the split
    python -m bench.learning collect HOME FILE           the learned entries as JSON Lines, and what was sent

DATA_FOLDER holds `history.jsonl`, and `source.json` with the `split`. Between the two, any model answers the jobs.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from toldonce import Memory

FIELDS = ("kind", "name", "text", "why", "how", "when", "paths", "commands", "forbids", "checks", "pinned", "branches")
CHARACTERS_A_TOKEN = 4
# Runs toldonce as that user, and keeps a copy of each job that it prints.
WRAPPER = """#!/bin/sh
cd {repository} || exit
run() {{ env -i HOME={home} PATH=/usr/bin:/bin LANG=C.UTF-8 TOLDONCE_PORT=0 HF_HOME={models} {program} "$@"; }}
case " $* " in *" --print "*) run learn --print --json >> {home}/jobs.jsonl;; esac
run "$@"
"""


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def messages(session, repository):
    """Yield the role and content of each record that Claude Code would have written, with its other fields."""
    for index, event in enumerate(json.loads(json.dumps(session["events"]).replace("{root}", str(repository)))):
        if event["type"] in ("prompt", "compact"):
            yield "user", event["text"], {"isCompactSummary": event["type"] == "compact"}
        elif event["type"] == "stop":
            yield "assistant", [{"type": "text", "text": event["text"]}], {}
        elif event["type"] == "interrupt":
            yield "user", [{"type": "text", "text": "[Request interrupted by user]"}], {}
        else:
            given, call = event["input"], f"call-{index}"
            if not given.get("file_path", "~").startswith("~"):
                given["file_path"] = str(repository / given["file_path"])
            said = [{"type": "text", "text": event["said"]}] if "said" in event else []
            yield "assistant", [*said, {"type": "tool_use", "id": call, "name": event["tool"], "input": given}], {}
            if event["result"] != "none":
                result = {"type": "tool_result", "tool_use_id": call, "content": event.get("output", "")}
                yield "user", [result | {"is_error": event["result"] != "ok"}], {}


def write_transcript(session, repository, folder):
    started = datetime.fromisoformat(session["started"]).astimezone(UTC)
    with (folder / f"{session['id']}.jsonl").open("w", encoding="utf-8") as file:
        for number, (role, content, more) in enumerate(messages(session, repository)):
            record = {
                "type": role,
                "uuid": f"{session['id']}-{number}",
                "sessionId": session["id"],
                "isSidechain": False,
                "cwd": str(repository),
                "gitBranch": session["branch"],
                "timestamp": (started + timedelta(seconds=number)).isoformat(),
                "message": {"role": role, "content": content},
            }
            print(json.dumps(record | more), file=file)


def prepare(data, home):
    sessions = rows(data / "history.jsonl")[: json.loads((data / "source.json").read_text())["split"]]
    repository, transcripts = home / "code" / data.name, home / ".claude/projects/past"
    repository.mkdir(parents=True)
    transcripts.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", repository], check=True)
    for session in sessions:
        write_transcript(session, repository, transcripts)
    models = os.environ.get("HF_HOME") or Path.home() / ".cache/huggingface"
    places = {"home": home, "repository": repository, "models": models}
    places["program"] = Path(sys.executable).with_name("toldonce")
    command = home / "toldonce"
    command.write_text(WRAPPER.format_map({name: shlex.quote(str(path)) for name, path in places.items()}))
    command.chmod(0o755)
    subprocess.run([command, "ingest", "--quiet"], check=True)
    print(f"Until nothing waits:\n  {command} learn --print > {home}/job.txt")
    print(f"  {command} learn --apply {home}/answer.json --yes")


def collect(home, file):
    with Memory(home=home / ".toldonce", project=next((home / "code").iterdir())) as memory:
        accepted = [each for each in memory.review(all=True).proposals if each.learned and each.status == "accepted"]
        waiting = sum(bool(proposal.learned) for proposal in memory.review().proposals)
    entries = {each.entry.id: each.entry for each in accepted if each.entry.status == "active"}.values()
    lines = (json.dumps({name: value for name in FIELDS if (value := getattr(entry, name))}) for entry in entries)
    file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    jobs = {job["job"]: job for job in rows(home / "jobs.jsonl") if job["job"]}
    sessions = len(list(home.glob(".claude/projects/past/*.jsonl")))
    sent = sum(len(job["prompt"]) + len(json.dumps(job["schema"])) for job in jobs.values())
    print(f"{len(entries)} entries from {sessions} sessions in {len(jobs)} jobs; {waiting} left in Review.")
    print(f"Sent {sent:,} characters. For 100 sessions: {sent * 100 // sessions:,} characters, ", end="")
    print(f"about {sent * 100 // sessions // CHARACTERS_A_TOKEN:,} tokens at {CHARACTERS_A_TOKEN} characters each.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("prepare", "collect"))
    parser.add_argument("paths", nargs=2, type=Path)
    options = parser.parse_args()
    {"prepare": prepare, "collect": collect}[options.step](*(path.resolve() for path in options.paths))


if __name__ == "__main__":
    main()
