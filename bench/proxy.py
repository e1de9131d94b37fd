"""What the proxy adds to the time until the first token, beside the direct call.

    python -m bench.proxy WORK [--size 10000] [--chats 30] [--pause 0.1]

The upstream is scripted and answers at once, so the difference is all the proxy's. Direct and proxied calls take
turns. The store is built once under WORK, as for `bench.speed`.
"""

import argparse
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import httpx2

from bench.corpus import Corpus
from bench.speed import built
from bench.stage import BIN, Stage
from tests.scripted import Scripted

TURNS = 4
LONG_HISTORY = 200


@contextmanager
def proxy_before(stage: Stage, upstream: str) -> Iterator[str]:
    """Start the installed proxy, and yield its address."""
    command = [BIN / "toldonce", "proxy", "--port", 0, "--upstream", upstream]
    with stage.start(command, stdout=subprocess.PIPE, stderr=None) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().decode().split()[2].rstrip(",")
        finally:
            process.terminate()
    stage.toldonce("daemon", "stop")


def first_token(http: httpx2.Client, url: str, messages: list[dict[str, Any]]) -> float:
    """Return the milliseconds until the first token."""
    body = {"model": "m", "stream": True, "messages": messages}
    request = http.build_request("POST", f"{url}/v1/chat/completions", json=body)
    started = time.perf_counter()
    with closing(http.send(request, stream=True)) as response:
        arrivals = [time.perf_counter() for chunk in response.iter_raw() if b'"content"' in chunk]
    return (arrivals[0] - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--chats", type=int, default=30)
    parser.add_argument("--pause", type=float, default=0.2, help="seconds between requests")
    options = parser.parse_args()
    stage, corpus = built(options.work, options.size), Corpus(time.time_ns())
    (stage.home / "daemon.log").unlink(missing_ok=True)
    stage.toldonce("daemon", "start")
    timings: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with (
        closing(Scripted()) as upstream,
        proxy_before(stage, upstream.url) as proxy,
        httpx2.Client(trust_env=False) as http,
    ):

        def converse(kind: str, history: list[dict[str, Any]]) -> None:
            answer = " ".join(corpus.sentence() for _ in range(8))
            upstream.say = lambda body: answer
            history.append({"role": "user", "content": corpus.prompt()})
            time.sleep(options.pause)
            timings[kind].append((first_token(http, upstream.url, history), first_token(http, proxy, history)))
            if b"[toldonce]" not in upstream.last.raw:
                raise RuntimeError("A request went through without memory, so its time means nothing.")
            history.append({"role": "assistant", "content": answer})

        for _ in range(options.chats):
            history: list[dict[str, Any]] = []
            for turn in range(TURNS):
                converse("later message" if turn else "first message", history)
        history = []
        for _ in range(LONG_HISTORY // 2 + options.chats):
            converse(f"after {LONG_HISTORY} messages" if len(history) >= LONG_HISTORY else "", history)

    if (stage.home / "daemon.log").exists():
        raise RuntimeError(f"Memory had faults, so the times mean nothing. See {stage.home / 'daemon.log'}.")
    print(f"{options.size:,} entries; milliseconds until the first token\n")
    print(
        "| Request | Calls | Direct | Through the proxy | Added, median | Added, 95th percentile |\n" + "|---" * 6 + "|"
    )
    for kind in filter(None, timings):
        direct, proxied = zip(*timings[kind], strict=True)
        added = [through - alone for alone, through in timings[kind]]
        figures = [*map(statistics.median, (direct, proxied, added)), statistics.quantiles(added, n=20)[-1]]
        print(f"| {kind} | {len(added)} | " + " | ".join(f"{figure:.1f}" for figure in figures) + " |")


if __name__ == "__main__":
    main()
