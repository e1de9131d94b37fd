"""Runs on disk: `experiments/NAME.jsonl` in the home, a header line and then a line for each finished trial."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

from toldonce.errors import BadInput, Conflict, NotFound, Unavailable
from toldonce.experiments.design import Design, Trial
from toldonce.experiments.dialogue import Action, Dialogue
from toldonce.experiments.hand_backs import BEHAVIOUR, BOUNDARY, MECHANISM
from toldonce.experiments.loop import LOOP
from toldonce.experiments.subject import Endpoint, Setup, Step
from toldonce.home import Home, write_whole
from toldonce.text.display import clip

FORMAT = 1
DESIGNS = {design.name: design for design in (BEHAVIOUR, MECHANISM, LOOP, BOUNDARY)}


@dataclass(frozen=True)
class Run:
    path: Path
    design: Design
    setup: Setup
    trials: list[Trial]

    @property
    def name(self) -> str:
        return self.path.stem


def kept_runs(home: Home, names: list[str] | None = None) -> list[Run]:
    """Those named, or else all."""
    paths = {path.stem: path for path in sorted((home.root / "experiments").glob("*.jsonl"))}
    for name in names or []:
        if name not in paths:
            raise NotFound(f"No run is named {clip(name, 80)!r}. Kept runs: {', '.join(paths) or 'none yet'}.")
    return [_read(paths[name]) for name in names or paths]


def carry_out(
    home: Home, design: Design, setup: Setup, endpoint: Endpoint, samples: int, progress: Callable[[int, int], None]
) -> Run:
    """Play the trials that the run still lacks. Its name follows from the setup, so the same command resumes it."""
    path = home.folder("experiments") / f"{design.name}-{_digest(setup, design.material).hex()[:8]}.jsonl"
    try:
        with FileLock(path.with_suffix(".lock"), blocking=False):
            run = _read(path) if path.exists() else Run(path, design, setup, [])
            finished = {trial.key for trial in run.trials}
            # Samples of one prompt follow each other, which the server's prompt cache rewards.
            planned = list(product(design.cases, design.conditions, range(samples)))
            for done, key in enumerate(planned, 1):
                if key not in finished:
                    _keep(run, _play(run, endpoint, *key))
                progress(done, len(planned))
            return run
    except Timeout:
        raise Conflict(f"Another process is working on the run {path.stem}.") from None
    except Unavailable as error:
        if not path.exists():
            raise
        raise Unavailable(f"{error} Finished trials are kept: the same command resumes the run.") from None


def _play(run: Run, endpoint: Endpoint, case: str, condition: str, sample: int) -> Trial:
    steps: list[Step] = []

    def ask(dialogue: Dialogue) -> Step:
        # Conditions share their seeds, so that they differ by the condition alone.
        seed = int.from_bytes(_digest(run.setup.seed, case, sample, len(steps))[:4]) >> 1
        steps.append(endpoint.step(run.setup, dialogue, seed))
        return steps[-1]

    held = run.design.play(case, condition, run.setup.calls, ask)
    actions, tokens = [step.action for step in steps], sum(step.tokens for step in steps)
    return Trial(case=case, condition=condition, sample=sample, actions=actions, tokens=tokens, held=held)


def _keep(run: Run, trial: Trial) -> None:
    if not run.path.exists():
        write_whole(run.path, _line({"format": FORMAT, "experiment": run.design.name, "setup": asdict(run.setup)}))
    with run.path.open("r+b") as file:
        # A killed run may have left half a line.
        file.seek(file.read().rfind(b"\n") + 1)
        file.write(_line(asdict(trial)))
        file.truncate()
    run.trials.append(trial)


def _read(path: Path) -> Run:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")[:-1]
        header, *rows = (json.loads(line) for line in lines if line.strip())
        if header["format"] > FORMAT:
            raise BadInput(f"{path} was written by a newer toldonce. Upgrade toldonce.")
        design = DESIGNS[header["experiment"]]
        trials = [Trial(**row | {"actions": [Action(**each) for each in row["actions"]]}) for row in rows]
        return Run(path, design, Setup(**header["setup"]), [each for each in trials if each.case in design.cases])
    except (ValueError, LookupError, TypeError):
        raise BadInput(f"{path} is damaged. Move it away, and the run starts anew.") from None


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()
