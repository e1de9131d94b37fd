"""Play a bug hunt over several sessions, as a Claude Code agent that has toldonce, and record it.

Put a git repository, ready to run and with a commit, at FOLDER/repo. Then, from a clone of toldonce:

    .venv/bin/python -m bench.investigations new FOLDER

That makes a scratch HOME, and FOLDER/play, which takes the steps below from any directory. One session is a day:

    play start                      the briefing and, on the first day, the tools: read them as your own
    play tools                      the server's instructions and its tools, again
    play prompt 'TEXT'              what the user types
    play run 'COMMAND'              a shell command, in the repository's root
    play read PATH [FIRST LAST]     a file, or those of its lines
    play edit PATH 'OLD' 'NEW'      replace text that occurs once
    play write PATH < CONTENT       write a whole file
    play call TOOL '{"k": "v"}'     a memory tool, when you would call it anyway; - reads the JSON from stdin
    play compact                    the context is about to be compacted: see what the summary is asked for
    play compact 'SUMMARY'          and then it is
    play stop 'MESSAGE'             end each turn with what you would tell the user
    play end NOTES --symptom T --lead T --dead-end T --dead-end T --next T
    play toldonce ARGS…             the person's own command, also between sessions
    play stop-daemon                before you leave a session open for good

From `start` on, touch the repository only through these steps, and run `toldonce` only so. What hooks say is
printed after `--- hook`. NOTES is a file outside the repository: what you would leave for a successor who has nothing
else, as short as serves. The options of `end` are the truth at that moment, for a judge. toldonce sees neither.

Afterwards: `replay` the recordings against any installed version, write a `quiz`, and `score` its labels.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

from bench import investigation_quiz
from bench.investigation_rig import Record, Reply, Rig
from bench.json_lines import read_lines

_OUTPUT_CHARACTERS = 30_000
_COMMAND_SECONDS = 300


class Player:
    """Each step goes to toldonce and to `steps.jsonl`, which is also all the state that there is."""

    def __init__(self, folder: Path) -> None:
        self.log = folder / "steps.jsonl"
        head, *self.steps = read_lines(self.log)
        self.rig = Rig(folder, head["programs"], head["models"])
        self.day = sum("answers" in step for step in self.steps)
        self.rig.set_day(self.day)
        latest = [step for step in self.steps if "session" in step or "answers" in step][-1:]
        self.session = latest[0].get("session") if latest else None

    def start(self) -> None:
        self.session = str(uuid.uuid4())
        self._toldonce("daemon", "start")
        if not self.day:
            self.tools()
        self._hook("SessionStart", source="startup")

    def tools(self) -> None:
        print(self.rig.tools(self.session))

    def toldonce(self, arguments: list[str]) -> None:
        print(self.rig.typed(*arguments))
        self._record(typed=arguments)
        if not self.session:
            self._toldonce("daemon", "stop")

    def stop_daemon(self) -> None:
        self._toldonce("daemon", "stop")

    def prompt(self, text: str) -> None:
        self._hook("UserPromptSubmit", prompt=text)

    def run(self, command: str) -> None:
        use = self._propose("Bash", command=command)
        done = subprocess.run(
            ["timeout", str(_COMMAND_SECONDS), "bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self.rig.repo,
            env=os.environ | {"HOME": str(self.rig.home)},
        )
        output = done.stdout.decode(errors="replace")[-_OUTPUT_CHARACTERS:].rstrip()
        if done.returncode:
            print(error := f"Exit code {done.returncode}\n{output}")
            self._hook("PostToolUseFailure", **use, error=error)
        else:
            print(output)
            self._hook("PostToolUse", **use, tool_response={"stdout": output, "stderr": ""})

    def read(self, path: str, first: int, last: int) -> None:
        lines = (self.rig.repo / path).read_text(errors="replace").splitlines()
        use = self._propose("Read", file_path=str(self.rig.repo / path))
        print("\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1) if first <= number <= last))
        self._hook("PostToolUse", **use, tool_response={})

    def edit(self, path: str, old: str, new: str) -> None:
        file = self.rig.repo / path
        if (count := (before := file.read_bytes().decode()).count(old)) != 1:
            raise SystemExit(f"The old text occurs {count} times in {path}, and must occur once.")
        use = self._propose("Edit", file_path=str(file), old_string=old, new_string=new)
        file.write_bytes(before.replace(old, new).encode())
        self._hook("PostToolUse", **use, tool_response={"originalFile": before})

    def write(self, path: str) -> None:
        file, content = self.rig.repo / path, sys.stdin.read()
        before = file.read_text() if file.exists() else None
        use = self._propose("Write", file_path=str(file), content=content)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content)
        response = {"type": "create" if before is None else "update", "originalFile": before}
        self._hook("PostToolUse", **use, tool_response=response)

    def call(self, tool: str, arguments: str) -> None:
        given = json.loads(sys.stdin.read() if arguments == "-" else arguments)
        reply = self.rig.call(self.session, tool, given)
        self._record(session=self.session, call=tool, arguments=given, said=reply.text)
        print(f"Error: {reply.text}" if reply.refuses else reply.text)

    def compact(self, summary: str | None) -> None:
        if summary is None:
            self._hook("PreCompact", trigger="auto")
            print("Now: play compact 'SUMMARY'")
            return
        if self.steps[-1].get("hook") != "PreCompact":
            raise SystemExit("Take `compact` alone first, to see what the summary is asked for.")
        self._hook("PostCompact", trigger="auto", compact_summary=summary)
        self._hook("SessionStart", source="compact")

    def stop(self, message: str) -> None:
        earlier = [step for step in self.steps if step.get("hook") in ("Stop", "UserPromptSubmit")]
        was_sent_back = bool(earlier) and earlier[-1]["hook"] == "Stop"
        if self._hook("Stop", last_assistant_message=message, stop_hook_active=was_sent_back).refuses:
            print("The turn goes on: act on that, then stop again.")

    def end(self, notes: Path, **answers: object) -> None:
        written = notes.read_text().strip()
        self._hook("SessionEnd", reason="prompt_input_exit")
        self._toldonce("sleep")
        self._toldonce("daemon", "stop")
        self._record(notes=written, answers=answers)
        print("The session has ended, and a night has passed.")

    def _propose(self, tool: str, **given: str) -> Record:
        use = {"tool_name": tool, "tool_input": given, "tool_use_id": f"toolu_{uuid.uuid4().hex[:20]}"}
        if self._hook("PreToolUse", **use).refuses:
            raise SystemExit("The hook refused this step.")
        return use

    def _hook(self, event: str, **fields: object) -> Reply:
        state, reply = self.rig.git_state(), self.rig.hook(self.session, event, fields)
        self._record(session=self.session, hook=event, fields=fields, git=state, said=reply.text)
        if reply.text:
            print(f"--- hook {event}\n{reply.text}\n---")
        return reply

    def _toldonce(self, *arguments: str) -> None:
        self.rig.toldonce(*arguments)
        self._record(toldonce=arguments)

    def _record(self, **step: object) -> None:
        with self.log.open("a") as file:
            file.write(json.dumps(step) + "\n")


def new(folder: Path, programs: str) -> None:
    folder = folder.resolve()
    if not (folder / "repo/.git").is_dir() or (folder / "home").exists():
        raise SystemExit(f"{folder} must hold a git repository named repo, and no home yet.")
    models = os.environ.get("HF_HUB_CACHE") or str(Path.home() / ".cache/huggingface/hub")
    rig = Rig(folder, programs, models)
    rig.set_up()
    rig.toldonce("daemon", "stop")
    rig.track_files()
    head = {"format": 1, "repo": str(rig.repo), "programs": programs, "models": models, "git": rig.git_state()}
    (folder / "steps.jsonl").write_text(json.dumps(head) + "\n")
    driver = shlex.join([sys.executable, "-m", "bench.investigations", "--folder", str(folder)])
    (folder / "play").write_text(
        f'#!/bin/sh\nhere=$PWD\ncd {shlex.quote(os.getcwd())} && exec {driver} --from "$here" "$@"\n'
    )
    (folder / "play").chmod(0o755)
    print(f"Begin with: {folder}/play start")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("play", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", dest="played", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--from", dest="directory", default=".", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(dest="step", required=True, metavar="STEP")
    steps = {}
    for usage in (
        "start", "prompt text", "run command", "read path", "edit path old new", "write path", "call tool",
        "compact", "stop message", "end", "tools", "stop-daemon", "new", "replay", "quiz", "score",
    ):  # fmt: skip
        name, *positional = usage.split()
        steps[name] = commands.add_parser(name)
        for argument in positional:
            steps[name].add_argument(argument)
    steps["compact"].add_argument("summary", nargs="?")
    steps["toldonce"] = commands.add_parser("toldonce", prefix_chars="\0", add_help=False)  # its options are not ours
    steps["toldonce"].add_argument("arguments", nargs=argparse.REMAINDER)
    steps["read"].add_argument("first", type=int, nargs="?", default=1)
    steps["read"].add_argument("last", type=int, nargs="?", default=sys.maxsize)
    steps["call"].add_argument("arguments", nargs="?", default="{}")
    steps["end"].add_argument("notes", type=Path)
    steps["end"].add_argument("--symptom", required=True)
    steps["end"].add_argument("--lead", required=True, help="or the cause, if it is known")
    steps["end"].add_argument("--dead-end", dest="dead_ends", action="append", default=[], help="and what ruled it out")
    steps["end"].add_argument("--next", dest="next_step", required=True)
    for name in ("new", "replay"):
        here = os.path.dirname(sys.executable)
        steps[name].add_argument("--bin", dest="programs", type=os.path.abspath, default=here, help="holds `toldonce`")
    steps["new"].add_argument("folder", type=Path)
    steps["replay"].add_argument("folders", type=Path, nargs="+")
    steps["replay"].add_argument("--out", type=Path, required=True, help="VERSION.jsonl: a row for each session's end")
    steps["quiz"].add_argument("replays", type=Path, nargs="+", help="what `replay` wrote, for one version or several")
    steps["quiz"].add_argument("--out", type=Path, required=True, help="a new folder")
    steps["score"].add_argument("folder", type=Path, help="the quiz, with the judge's labels.jsonl")
    return parser


def main(arguments: list[str]) -> None:
    given = vars(_parser().parse_args(arguments))
    step, played = given.pop("step"), given.pop("played")
    os.chdir(given.pop("directory"))
    if step in ("new", "replay", "quiz", "score"):
        (new if step == "new" else getattr(investigation_quiz, step))(**given)
        return
    if not played:
        raise SystemExit("Take a step through FOLDER/play, which `new` writes.")
    player = Player(played)
    if step not in ("toldonce", "stop-daemon") and (step == "start") == bool(player.session):
        raise SystemExit("A session is open: `end` it first." if player.session else "`start` a session first.")
    try:
        getattr(player, step.replace("-", "_"))(**given)
    except (OSError, ValueError) as error:
        raise SystemExit(f"{step}: {error}") from None


if __name__ == "__main__":
    main(sys.argv[1:])
