"""`toldonce check` on 100 changed files against 200 rules: `python -m bench.check_command DATA [--parsed]`.

DATA holds `entries.jsonl`. Its entries with checks are repeated up to 200, and published into `.toldonce/`.

The change rewrites two lines in each file of 500 lines, half TypeScript and half Python. A figure is the median
processor time, with git and the code worker, against `python -c pass` in the same run.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

from bench.check_speed import SOURCES
from bench.checks import GIT
from bench.json_lines import read_lines
from bench.stage import BIN, Stage

MODES = {"the working tree": [], "--staged": ["--staged"], "--base": ["--base", "HEAD~1"]}


def publish(stage: Stage, data: Path) -> None:
    checked = [entry for entry in read_lines(data / "entries.jsonl") if entry["checks"]]
    entries = [
        # The number keeps a copy from being merged with its original.
        entry | {"name": f"rule-{n}", "text": f"{n}. {entry['text']}"}
        for n, entry in enumerate(islice(cycle(checked), 200))
    ]
    stage.home.mkdir()
    (stage.home / "config.toml").write_text('[search]\nmodel = "none"\n')
    stage.toldonce("import", stage.write_lines("rules.jsonl", entries))
    stage.toldonce("publish", *(entry["name"] for entry in entries))


def write_sources(stage: Stage, *, changed: bool, parsed: bool) -> None:
    """Each of the 100 files has 500 lines. The change rewrites a line near its top and another near its end."""
    for number, (name, (block, _, _)) in enumerate(islice(cycle(SOURCES.items()), 100)):
        blocks = [block.format(n=n + number * 100) for n in range(100)]
        if not parsed:  # without this word, no pattern can match
            blocks = [block.replace("require", "rateOf") for block in blocks]
        for at in (10, 90) if changed else ():
            blocks[at] = blocks[at].replace("order.amount", "net(order)")
        file = (stage.project / name).with_stem(f"orders{number}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(blocks))


def timed(stage: Stage, command: Sequence[str | Path]) -> tuple[float, float, bytes]:
    """Return the seconds by the clock and of the processor, git's and the worker's included, and the output."""
    started, used = time.perf_counter(), sum(getrusage(RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=stage.project, env=stage.environment, stdout=subprocess.PIPE)
    return time.perf_counter() - started, sum(getrusage(RUSAGE_CHILDREN)[:2]) - used, done.stdout


def measure(stage: Stage, label: str, rounds: int) -> None:
    bare, whole = [], []
    for _ in range(rounds):
        bare += [timed(stage, stage.bare_python()) for _ in range(3)]
        whole.append(timed(stage, [BIN / "toldonce", "check", "--json", *MODES[label]]))
    report = json.loads(whole[-1][2])
    assert (report["files"], report["rules"], report["warnings"]) == (100, 200, []), report["warnings"]
    print(label, dict(Counter(breach["verb"] for breach in report["breaches"])))
    for at, clock in enumerate(("clock", "processor")):
        seconds, start = (statistics.median(run[at] for run in runs) for runs in (whole, bare))
        print(f"  {clock:<10}{seconds * 1000:6.0f} ms = {seconds / start:.1f} x {start * 1000:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--parsed", action="store_true", help="half of the files hold the words of a code pattern")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder))
        publish(stage, options.data)
        write_sources(stage, changed=False, parsed=options.parsed)
        stage.run([*GIT, "add", "-A"])
        stage.run([*GIT, "commit", "-qm", "Start"])
        write_sources(stage, changed=True, parsed=options.parsed)
        measure(stage, "the working tree", options.rounds)
        stage.run([*GIT, "add", "-A"])
        measure(stage, "--staged", options.rounds)
        stage.run([*GIT, "commit", "-qm", "Change"])
        measure(stage, "--base", options.rounds)


if __name__ == "__main__":
    main()
