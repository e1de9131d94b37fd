"""Runs: playing their trials, storing them, and drawing preference pairs from them.

A run is `experiments/NAME.jsonl` in the home: a header line, and then a line for each finished trial.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from toldonce.errors import BadInput, Conflict, NotFound, Unavailable
from toldonce.experiments.design import Design, Trial
from toldonce.experiments.dialogue import Action, Completion, Dialogue, Endpoint, Setup
from toldonce.experiments.hand_backs import BEHAVIOUR, BOUNDARY, MECHANISM
from toldonce.experiments.loop import LOOP, loop_design
from toldonce.home import Home, write_whole
from toldonce.model.stored import from_known_keys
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


def stored_runs(home: Home, names: list[str] | None = None) -> list[Run]:
    """Return the runs with these names, or else all."""
    paths = {path.stem: path for path in sorted((home.root / "experiments").glob("*.jsonl"))}
    for name in names or []:
        if name not in paths:
            raise NotFound(f"No run is named {clip(name, 80)!r}. Kept runs: {', '.join(paths) or 'none yet'}.")
    return [_read(paths[name]) for name in names or paths]


def complete_run(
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
                    _append(run, _play(run, endpoint, *key))
                progress(done, len(planned))
            return run
    except Timeout:
        raise Conflict(f"Another process is working on the run {path.stem}.") from None
    except Unavailable as error:
        if not path.exists():
            raise
        raise Unavailable(f"{error} Finished trials are kept: the same command resumes the run.") from None


def _play(run: Run, endpoint: Endpoint, case: str, condition: str, sample: int) -> Trial:
    completions: list[Completion] = []

    def ask(dialogue: Dialogue) -> Completion:
        # Conditions share their seeds, so that they differ by the condition alone.
        seed = int.from_bytes(_digest(run.setup.seed, case, sample, len(completions))[:4]) >> 1
        completions.append(endpoint.complete(run.setup, dialogue, seed))
        return completions[-1]

    setbacks = run.design.play(case, condition, run.setup.calls, ask)
    return Trial(
        case=case,
        condition=condition,
        sample=sample,
        actions=[completion.action for completion in completions],
        tokens=sum(completion.tokens for completion in completions),
        held=setbacks.held,
        failed=setbacks.failed,
    )


def _append(run: Run, trial: Trial) -> None:
    if not run.path.exists():
        header = {"format": FORMAT, "experiment": run.design.name, "setup": asdict(run.setup)}
        write_whole(run.path, _line(header | ({"cases": run.design.own_cases} if run.design.own_cases else {})))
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
        design = loop_design(header["cases"]) if "cases" in header else DESIGNS[header["experiment"]]
        trials = [_trial_from(row) for row in rows if row["case"] in design.cases]
        return Run(path, design, from_known_keys(Setup, header["setup"]), trials)
    except (ValueError, LookupError, TypeError):
        raise BadInput(f"{path} is damaged. Move it away, and the run starts anew.") from None


def _trial_from(row: dict[str, Any]) -> Trial:
    return from_known_keys(Trial, row | {"actions": [from_known_keys(Action, action) for action in row["actions"]]})


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()


def preference_pairs(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Return pairs of a right and a wrong action in one case, under the prompt that has no memory in it."""
    distinct = {
        json.dumps([pair["prompt"], pair["chosen"], pair["rejected"]]): pair for run in runs for pair in _pairs_of(run)
    }
    return list(distinct.values())


def _pairs_of(run: Run) -> Iterator[dict[str, Any]]:
    for case in run.design.cases:
        dialogue = run.design.opening(case, run.setup.calls)
        taken = (action for trial in run.trials if trial.case == case for action in trial.actions)
        actions = {repr(action): action for action in taken}.values()
        right = [action for action in actions if run.design.is_right(case, action)]
        wrong = [action for action in actions if run.design.is_right(case, action) is False]
        # Each action is used once, so that no single answer dominates the training data.
        for chosen, rejected in zip(right, wrong, strict=False):
            yield {
                "prompt": dialogue.messages,
                "chosen": [dialogue.as_message(chosen)],
                "rejected": [dialogue.as_message(rejected)],
                "tools": dialogue.request().get("tools", []),
                "run": run.name,
                "case": case,
            }
