"""Kill the daemon and the CLI in the middle of writes, imports and sleep, and check what is left.

    python -m bench.kills [--kills 1000] [--seed 1]

After each kill the store must open and pass SQLite's checks, hold every acknowledged write and every import whole or
not at all, and the index must find exactly what the store holds.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from bench.stage import BIN, Stage
from toldonce import Memory
from toldonce.api import registry
from toldonce.api.dispatch import ask_daemon
from toldonce.calls.caller import Caller
from toldonce.errors import ToldonceError
from toldonce.home import Home
from toldonce.ipc import control
from toldonce.runtime import Runtime

IMPORT_SIZE = 60
VICTIMS = ("daemon", "remember", "import", "sleep")


class Trial:
    def __init__(self, folder: Path, seed: int) -> None:
        self.stage = Stage(folder)
        self.random = random.Random(seed)
        self.acknowledged: set[str] = set()
        self.imports: list[str] = []
        self.durations: dict[str, float] = {}
        self.killed: Counter[str] = Counter()
        self.count = 0

    def run(self, kills: int) -> None:
        while self.killed.total() < kills:
            victim = min(VICTIMS, key=lambda each: self.killed[each])
            self.killed[victim] += self._kill_daemon() if victim == "daemon" else self._kill_command(victim)
            self._check()

    def _word(self) -> str:
        """One that no other entry holds, so that a search for it has one right answer."""
        self.count += 1
        return "zq" + "".join("bcdfghjkmn"[int(digit)] for digit in f"{self.count:07d}") + "x"

    def _kill_daemon(self) -> bool:
        daemon = self.stage.start([BIN / "toldonce", "daemon", "run"])
        while control.daemon_state(Home(self.stage.home)).condition != "running":
            assert daemon.poll() is None, "the daemon did not start"
            time.sleep(0.02)
        timer = threading.Timer(self.random.uniform(0, 0.1), os.kill, (daemon.pid, signal.SIGKILL))
        with Runtime(self.stage.home) as runtime:
            caller = Caller(runtime=runtime, folder=str(self.stage.project))
            try:
                while True:
                    word = self._word()
                    if not ask_daemon(
                        caller, registry.find("remember"), {"kind": "rule", "name": word, "text": word}, "json"
                    ):
                        break
                    self.acknowledged.add(word)
                    if timer.ident is None:
                        timer.start()
            except ToldonceError as error:
                assert "stopped during the call" in str(error), error
        daemon.kill()
        daemon.wait()
        return True

    def _kill_command(self, victim: str) -> bool:
        """Returns whether the signal came before the command ended. The first run of each only takes its measure."""
        word = self._word()
        arguments: list[object] = [victim]
        if victim == "remember":
            arguments += ["rule", word, "--name", word]
        elif victim == "import":
            lines = [{"kind": "observation", "name": f"{word}-{n}", "text": f"{word} {n}"} for n in range(IMPORT_SIZE)]
            arguments.append(self.stage.write_lines(f"{word}.jsonl", lines))
            self.imports.append(word)
        started = time.perf_counter()
        with self.stage.start([BIN / "toldonce", *arguments]) as command:
            try:
                # Most of a command's life is imports, so the blow falls in its later part.
                command.wait(
                    self.durations[victim] * self.random.uniform(0.25, 1) if victim in self.durations else None
                )
            except subprocess.TimeoutExpired:
                command.kill()
        if command.returncode == -signal.SIGKILL:
            self.durations[victim] *= 1.02
            return True
        assert command.returncode == 0, f"{victim} failed"
        self.durations[victim] = time.perf_counter() - started
        self.acknowledged |= {"remember": {word}, "import": {f"{word}-0"}}.get(victim, set())
        return False

    def _check(self) -> None:
        with Runtime(self.stage.home, mode="fallback") as runtime:
            for db in (runtime.store.db, runtime.store.sessions.db):
                assert db.value("PRAGMA integrity_check") == "ok"
                assert db.rows("PRAGMA foreign_key_check") == []
            stored = set(runtime.store.db.column("SELECT name FROM entries"))
        assert self.acknowledged <= stored, f"lost: {self.acknowledged - stored}"
        sizes = Counter(name.partition("-")[0] for name in stored)
        assert all(sizes[word] in (0, IMPORT_SIZE) for word in self.imports), "half an import"
        with Memory(self.stage.home, self.stage.project) as memory:
            for word in {*sorted(sizes)[-3:], *self.imports[-1:]}:
                found = {hit.name for hit in memory.recall(query=word, k=IMPORT_SIZE).hits if word in hit.text}
                assert len(found) == sizes[word], f"the index finds {len(found)} of {sizes[word]} for {word}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), options.seed)
        trial.run(options.kills)
    print(json.dumps({"kills": trial.killed, "acknowledged writes, all kept": len(trial.acknowledged)}))


if __name__ == "__main__":
    main()
