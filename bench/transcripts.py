"""What transcripts hold, how fast they are read and searched: `python -m bench.transcripts FOLDER`.

The large inputs are copies of the folder's Claude Code transcripts, as one long session and as many short ones. They
are read by the installed command with the embedding model off, beside plain `json.loads` of the same lines.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

from toldonce import Memory
from toldonce.clients.registry import reader_for
from toldonce.clients.transcripts.claude_code import ClaudeCode
from toldonce.history.turns import hashed
from toldonce.model.conversation import Conversation, ToolCall, Turn
from toldonce.runtime import Runtime
from toldonce.search.embedder import Embedder

COMMAND = str(Path(sys.executable).with_name("toldonce"))


def print_counts(files: list[Path]) -> None:
    print(f"{'':32} human  failed  held  refused")
    for path in files:
        steps = list(reader_for(path).read())
        human = sum(isinstance(step, Turn) and step.role == "human" for step in steps)
        calls = Counter(step.outcome for step in steps if isinstance(step, ToolCall))
        print(f"{path.name:32} {human:5} {calls['failed']:7} {calls['held']:5} {calls['refused']:8}")


def write_copies(files: list[Path], folder: Path, megabytes: int, *, one_session: bool) -> None:
    folder.mkdir()
    texts, written, copy = [path.read_text(encoding="utf-8").rstrip() + "\n" for path in files], 0, 0
    while written < megabytes * 1e6:
        session = "long" if one_session else f"copy-{copy}"
        text = re.sub(r'"sessionId": ?"[^"]*"', f'"sessionId":"{session}"', texts[copy % len(texts)])
        # Each copy gets times of its own, or it would be known as already read.
        text = re.sub(r'("timestamp": ?"[^"]*\.\d{3})Z', rf"\g<1>{copy % 1000:03}Z", text)
        with (folder / f"{session}.jsonl").open("a", encoding="utf-8") as file:
            written += file.write(text)
        copy += 1


def run(home: Path, *arguments: object) -> tuple[float, float]:
    """CPU seconds, and peak megabytes."""
    environment = os.environ | {"TOLDONCE_HOME": str(home)}
    child = subprocess.Popen([COMMAND, *map(str, arguments)], env=environment, cwd=home, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def parse(path: Path) -> None:
    with path.open("rb") as file:
        deque(map(json.loads, file), maxlen=0)


def read(path: Path) -> None:
    deque(hashed(item for item in reader_for(path).read() if not isinstance(item, Conversation)), maxlen=0)


def seconds_to(work: Callable[[Path], None], folder: Path) -> float:
    started = time.process_time()
    for path in folder.iterdir():
        work(path)
    return time.process_time() - started


def print_reading(files: list[Path], megabytes: int) -> None:
    for one_session in (True, False):
        for size in (megabytes, megabytes * 10):
            with tempfile.TemporaryDirectory() as scratch:
                home, folder = Path(scratch), Path(scratch, "transcripts")
                (home / "config.toml").write_text('[search]\nmodel = "none"\n')
                write_copies(files, folder, size, one_session=one_session)
                actual = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
                seconds, peak = run(home, "ingest", "--quiet", folder)
                print(
                    f"{'one session' if one_session else 'many sessions':14} {actual:5.0f} MB: "
                    f"json.loads {actual / seconds_to(parse, folder):.0f} MB/s, "
                    f"read and redact {actual / seconds_to(read, folder):.0f} MB/s, "
                    f"whole command {actual / seconds:.0f} MB/s, "
                    f"peak {peak:.0f} MB"
                )


def embed_each_text_once(embedder: Embedder) -> None:
    """Only the search is timed, and embedding every copy would take an hour."""
    embed, known = embedder.embed, {}

    def remembering(texts: list[str]) -> np.ndarray:
        new = [text for text in texts if text not in known]
        known.update(zip(new, embed(new), strict=True))
        return np.array([known[text] for text in texts])

    embedder.embed = remembering


def print_searching(files: list[Path], total: int) -> None:
    """The turns are the transcripts' own, repeated, so every word is as common as it is there."""
    turns = [step for path in files for step in reader_for(path).read() if isinstance(step, Turn)]
    messages = [{"role": "assistant", "content": turn.text} for turn in turns]
    queries = [turn.text[:200] for turn in turns if turn.role == "human"]
    with tempfile.TemporaryDirectory() as scratch, Memory(home=scratch, project=scratch) as memory:
        chats = Path(scratch, "chats.jsonl")
        with chats.open("w") as file:
            file.writelines(json.dumps({"id": n, "messages": messages}) + "\n" for n in range(total // len(turns)))
        with Runtime(scratch) as runtime:
            embed_each_text_once(runtime.index.embedder)
        memory.call("ingest", chat=[chats])
        seconds = []
        for query in queries:
            started = time.process_time()
            memory.recall(query=query, kind="turn")
            seconds.append(time.process_time() - started)
        cold, peak = run(Path(scratch), "recall", queries[0])
        print(f"{total:,} turns: {median(seconds) * 1000:.0f} ms warm; {cold:.2f} s and {peak:.0f} MB as a command")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megabytes", type=int, default=20, help="the smaller size; the larger is ten times that")
    parser.add_argument("--turns", type=int, help="instead, time recall among so many turns of one project")
    arguments = parser.parse_args()
    files = [path for path in sorted(arguments.folder.glob("*.json*")) if reader_for(path)]
    if arguments.turns:
        print_searching(files, arguments.turns)
        return
    print_counts(files)
    print_reading([path for path in files if isinstance(reader_for(path), ClaudeCode)], arguments.megabytes)


if __name__ == "__main__":
    main()
