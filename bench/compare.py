"""Hook and command times against another installation, such as the last release, side by side.

    python -m bench.compare OTHER_BIN [--size 10000] [--rounds 60]

OTHER_BIN is the folder of its `toldonce`. Each gets a store of the same entries and runs the hook line that its own
`setup` writes. They take turns in every round, so that drift hits both alike. A ratio is the median of the rounds'
ratios.
"""

import argparse
import json
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.corpus import Corpus
from bench.speed import HELD, session_payloads
from bench.stage import BIN, Stage

LIST_TOOLS = "\n".join(json.dumps({"jsonrpc": "2.0", "id": 1, "method": name}) for name in ("initialize", "tools/list"))
Case = tuple[str, Sequence[object], str]  # its name, its command and its stdin


def cases(stage: Stage, programs: Path, hook: list[str], corpus: Corpus) -> Iterator[Case]:
    for name, payload in session_payloads(stage, corpus).items():
        yield f"{name} hook", hook, payload
    yield "mcp lists its tools", [programs / "toldonce", "mcp"], LIST_TOOLS
    commands = [["--help"], ["recall", corpus.prompt()], ["remember", "observation", corpus.sentence()]]
    for arguments in [*commands, ["read", "uv"], ["context"], ["status"]]:
        yield arguments[0], [programs / "toldonce", *arguments], ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=60, help="with the daemon; a quarter as many without")
    options = parser.parse_args()
    programs = {"other": options.other.absolute(), "this": BIN}
    seconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        stages = {side: Stage(Path(folder, side)) for side in programs}
        corpora = {side: Corpus(2) for side in programs}
        hooks: dict[str, list[str]] = {}

        def toldonce(side: str, *arguments: object) -> None:
            stages[side].run([programs[side] / "toldonce", *arguments])

        def one_round(number: int, condition: str) -> None:
            turns = [
                [(side, case) for case in cases(stages[side], programs[side], hooks[side], corpora[side])]
                for side in programs
            ]
            for pair in zip(*turns, strict=True):
                for side, (name, command, stdin) in pair if number % 2 else reversed(pair):
                    if condition == "no daemon":
                        # This file keeps a hook from spawning a daemon, which would slow the next case.
                        (stages[side].home / "run" / "starting").touch()
                    seconds[f"{name}, {condition}"][side].append(stages[side].seconds(command, stdin))

        try:
            for side, stage in stages.items():
                entries = stage.write_lines("entries.jsonl", [HELD, *Corpus(1).entries(options.size - 1)])
                toldonce(side, "import", entries)
                hooks[side] = stage.wired_hook(programs[side])
                toldonce(side, "daemon", "start")
            for number in range(options.rounds):
                one_round(number, "daemon up")
            for side in stages:
                toldonce(side, "daemon", "stop")
            for number in range(options.rounds // 4):
                one_round(number, "no daemon")
        finally:
            for side in stages:
                toldonce(side, "daemon", "stop")
    print(f"{'median of whole processes':<36}{'other':>9}{'this':>9}{'ratio':>7}")
    for name, sides in seconds.items():
        other, this = (statistics.median(sides[side]) * 1000 for side in programs)
        ratio = statistics.median(ours / theirs for ours, theirs in zip(sides["this"], sides["other"], strict=True))
        print(f"{name:<36}{other:>6.1f} ms{this:>6.1f} ms{ratio:>7.2f}")


if __name__ == "__main__":
    main()
