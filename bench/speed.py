"""How long hooks and commands take as whole processes, beside `python -c pass`, and what memory the daemon takes.

    python -m bench.speed WORK [--sizes 1000 10000 100000] [--parts hooks cold load day peer]

A hook is the line that `setup` writes, run by a shell. Stores are built once under WORK and reused. Subjects take turns
within each round, so that drift hits all alike. Linux only, as it reads the daemon's memory and CPU time from /proc.

    hooks   each kind of hook, and everyday commands, with the daemon warm
    cold    the same with no daemon
    load    hooks during an ingest, an import and a sleep; at the largest size only
    day     the daemon's memory over a long day of calls in many sessions; at the largest size only
    peer    kedger's prompt hook, which is installed for it; only on request
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from bench.checks import GIT
from bench.corpus import Corpus
from bench.stage import BIN, Stage
from toldonce.ipc.client import request

PARTS = ["hooks", "cold", "load", "day"]
PEER = "kedger==0.2.6"
PEER_SECONDS = 15
PEER_SEED = """
import json, sys
from kedger.cli.main import _open_store, _require_principal
store, principal = _open_store(), _require_principal()
for line in open(sys.argv[1]):
    entry = json.loads(line)
    store.remember("constraint", entry["text"], reason=entry["why"], principal_id=principal.principal_id)
"""
HELD = {"kind": "rule", "name": "uv", "text": "Use uv, never pip.", "forbids": ["pip install"], "pinned": True}


def built(work: Path, size: int) -> Stage:
    stage = Stage(work / f"toldonce-{size}")
    if not (stage.folder / "built").exists():
        stage.run([*GIT, "commit", "--allow-empty", "-qm", "Start"])
        stage.toldonce("import", stage.write_lines("entries.jsonl", [HELD, *Corpus(1).entries(size - 1)]))
        (stage.folder / "built").touch()
    return stage


def built_peer(work: Path, size: int) -> Stage:
    programs = work / "kedger/bin"
    if not (programs / "kedger").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "-q", PEER], check=True)
    stage = Stage(work / f"kedger-{size}")
    if not (stage.folder / "built").exists():
        stage.run([programs / "kedger", "init", "--hooks", "none"])
        stage.run([programs / "python", "-c", PEER_SEED, stage.write_lines("entries.jsonl", Corpus(1).entries(size))])
        (stage.folder / "built").touch()
    return stage


class WiredStage(Stage):
    """A built store as it was before anything was measured on it, with Claude Code wired to it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        pristine = self.folder / "pristine"
        if not pristine.exists():
            shutil.copytree(self.home, pristine)
        shutil.rmtree(self.home)
        shutil.copytree(pristine, self.home)
        self.hook, self.bare = self.wired_hook(), self.bare_python()


def action_payloads(stage: Stage, corpus: Corpus, session: str) -> dict[str, str]:
    edit = {"file_path": str(stage.project / corpus.path()), "old_string": "pass", "new_string": corpus.sentence()}
    bash = {"tool_name": "Bash", "tool_input": {"command": f"cd api && {corpus.command()} --verbose {corpus.path()}"}}
    return {
        "command": stage.payload("PreToolUse", session, **bash),
        "command's result": stage.payload("PostToolUse", session, **bash, tool_response={"stdout": corpus.sentence()}),
        "file": stage.payload("PreToolUse", session, tool_name="Edit", tool_input=edit),
        "file's result": stage.payload("PostToolUse", session, tool_name="Edit", tool_input=edit, tool_response={}),
    }


def session_payloads(stage: Stage, corpus: Corpus) -> dict[str, str]:
    """One session, in which no text repeats an earlier one, so that no cache of ours can answer."""
    session = str(uuid.uuid4())
    return {
        "briefing": stage.payload("SessionStart", session, source="startup"),
        "prompt": stage.payload("UserPromptSubmit", session, prompt=corpus.prompt()),
        **action_payloads(stage, corpus, session),
        "finish": stage.payload("Stop", session, last_assistant_message=corpus.sentence()),
        "later prompt": stage.payload("UserPromptSubmit", session, prompt=corpus.prompt()),
    }


def day_payloads(stage: Stage, corpus: Corpus) -> Iterator[str]:
    """Sessions without end, each of four turns of six commands and six edits."""
    while True:
        session = str(uuid.uuid4())
        yield stage.payload("SessionStart", session, source="startup")
        for _ in range(4):
            yield stage.payload("UserPromptSubmit", session, prompt=corpus.prompt())
            for _ in range(6):
                yield from action_payloads(stage, corpus, session).values()
            yield stage.payload("Stop", session, last_assistant_message=corpus.sentence())
        yield stage.payload("SessionEnd", session, reason="other")


def hook_times(
    stage: WiredStage, corpus: Corpus, rounds: int, goes_on: Callable[[], bool] = lambda: True
) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {}
    for _ in range(rounds):
        for name, payload in session_payloads(stage, corpus).items():
            times.setdefault("bare", []).append(stage.seconds(stage.bare))
            times.setdefault(name, []).append(stage.seconds(stage.hook, payload))
        if not goes_on():
            break
    return times


def p95(times: dict[str, list[float]]) -> float:
    return statistics.quantiles([each for name in times if name != "bare" for each in times[name]], n=20)[-1]


def report(label: str, value: str) -> None:
    print(f"  {label:<52}{value}", flush=True)


def median_of(rounds: int, measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(rounds))


def process_state(pid: int) -> tuple[float, float]:
    """Resident megabytes, and CPU seconds so far."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks = int(fields[11]) + int(fields[12])
    return int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6, ticks / os.sysconf("SC_CLK_TCK")


def measure_cold(stage: WiredStage, corpus: Corpus) -> None:
    def first_hook(payload: str, expected: str) -> float:
        stage.toldonce("daemon", "stop")
        started = time.perf_counter()
        assert expected in stage.run(stage.hook, payload)
        return time.perf_counter() - started

    def hold() -> str:
        return stage.payload("PreToolUse", tool_name="Bash", tool_input={"command": "pip install x"})

    report(
        "first hook, daemon down: briefing",
        f"{median_of(5, lambda: first_hook(stage.payload('SessionStart'), '[uv]')):.3f} s",
    )
    report("first hook, daemon down: a hold", f"{median_of(5, lambda: first_hook(hold(), 'deny')):.3f} s")
    prompts = (stage.payload("UserPromptSubmit", prompt=corpus.prompt()) for _ in range(5))
    report(
        "first hook, daemon down: prompt", f"{statistics.median(first_hook(each, '[uv]') for each in prompts):.3f} s"
    )
    stage.toldonce("daemon", "stop")
    listing = "\n".join(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": each}) for each in ("initialize", "tools/list")
    )
    report(
        "mcp lists its tools, and exits",
        f"{median_of(9, lambda: stage.seconds([BIN / 'toldonce', 'mcp'], listing)):.3f} s",
    )
    measure_commands(stage, corpus, "daemon down")

    def ready() -> float:
        stage.toldonce("daemon", "stop")
        return stage.seconds([BIN / "toldonce", "daemon", "start"])

    report("daemon start, until warm", f"{median_of(3, ready):.2f} s")


def measure_commands(stage: Stage, corpus: Corpus, condition: str) -> None:
    commands: dict[str, Callable[[], list[str]]] = {
        "--help": lambda: ["--help"],
        "recall": lambda: ["recall", corpus.prompt()],
        "remember": lambda: ["remember", "observation", corpus.sentence()],
    }
    for name, arguments in commands.items():
        seconds = statistics.median(stage.seconds([BIN / "toldonce", *arguments()]) for _ in range(7))
        report(f"toldonce {name}, {condition}", f"{seconds:.3f} s")


def measure_peer(work: Path, size: int, corpus: Corpus, ours: float) -> None:
    peer = built_peer(work, size)
    command = [work / "kedger/bin/kedger", "hook", "--source", "claude_code"]
    prompts = (peer.payload("UserPromptSubmit", prompt=corpus.prompt()) for _ in range(5))
    try:
        seconds = statistics.median(peer.seconds(command, each, timeout=PEER_SECONDS) for each in prompts)
        report("kedger's prompt hook", f"{seconds * 1000:.0f} ms = {seconds / ours:.0f} x ours")
    except subprocess.TimeoutExpired:
        report("kedger's prompt hook", f"no answer in {PEER_SECONDS} s")


def measure_under_load(stage: WiredStage, corpus: Corpus) -> None:
    idle = p95(hook_times(stage, corpus, 30))
    messages = [{"role": role, "content": corpus.prompt()} for _ in range(20) for role in ("user", "assistant")]
    chats = ({"id": str(uuid.uuid4()), "messages": messages} for _ in range(40))
    loads = {
        "ingest": ["ingest", "--chat", stage.write_lines("chats.jsonl", chats)],
        "embedding": ["import", stage.write_lines("more.jsonl", Corpus(time.time_ns()).entries(3000))],
        "sleep": ["sleep"],
    }
    for name, arguments in loads.items():
        with stage.start([BIN / "toldonce", *arguments]) as load:
            times = hook_times(stage, corpus, 30, lambda: load.poll() is None)
            load.terminate()
        report(f"95th percentile during {name}", f"{p95(times) * 1000:.1f} ms = {p95(times) / idle:.2f} x idle")


def measure_day(stage: Stage, corpus: Corpus, calls: int) -> None:
    pid = json.loads(stage.toldonce("status", "--json"))["daemon"]["pid"]
    megabytes, cpu_before = process_state(pid)
    time.sleep(10)
    report("daemon memory; CPU in 10 idle seconds", f"{megabytes:.0f} MB; {process_state(pid)[1] - cpu_before:.2f} s")
    payloads, sizes = day_payloads(stage, corpus), []
    for _ in range(10):
        for payload in islice(payloads, calls // 10):
            request(str(stage.home), "hook", b"\0" + payload.encode(), "claude-code", take=10, finish=30)
        sizes.append(f"{process_state(pid)[0]:.0f}")
    report(f"daemon memory at each tenth of {calls:,} calls", f"{', '.join(sizes)} MB")


def measure_hooks(stage: WiredStage, corpus: Corpus, rounds: int) -> None:
    medians = {name: statistics.median(each) for name, each in hook_times(stage, corpus, rounds).items()}
    for name, seconds in medians.items():
        label = "python -c pass" if name == "bare" else f"hook: {name}"
        report(label, f"{seconds * 1000:.1f} ms = {seconds / medians['bare']:.2f} x")
    measure_commands(stage, corpus, "daemon up")


def measure(work: Path, size: int, options: argparse.Namespace) -> None:
    if not (parts := set(options.parts) - (set() if size == max(options.sizes) else {"load", "day"})):
        return
    stage, corpus = WiredStage(built(work, size).folder), Corpus(2)
    print(f"{size:,} entries")
    try:
        stage.toldonce("daemon", "start")
        hook_times(stage, corpus, 5)
        if "hooks" in parts:
            measure_hooks(stage, corpus, options.rounds)
        if "peer" in parts:
            measure_peer(work, size, corpus, statistics.median(hook_times(stage, corpus, 10)["prompt"]))
        if "cold" in parts:
            measure_cold(stage, corpus)
        if "day" in parts:
            measure_day(stage, corpus, options.calls)
        if "load" in parts:
            measure_under_load(stage, corpus)
    finally:
        stage.toldonce("daemon", "stop")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "peer"], default=PARTS)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--calls", type=int, default=100_000, help="of the long day")
    options = parser.parse_args()
    for size in options.sizes:
        measure(options.work.resolve(), size, options)


if __name__ == "__main__":
    main()
