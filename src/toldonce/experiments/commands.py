"""`toldonce experiment …`"""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Conflict
from toldonce.experiments.dialogue import Calls, Endpoint, Setup
from toldonce.experiments.loop import loop_design
from toldonce.experiments.own_cases import own_cases
from toldonce.experiments.report import Report, report
from toldonce.experiments.runs import DESIGNS, complete_run, preference_pairs, stored_runs
from toldonce.home import write_whole
from toldonce.text.display import counted

MOST_SAMPLES = 1000
_NO_RUNS = "No run is kept yet. Start with `toldonce experiment behaviour --url URL`."


def _command(name: str) -> Callable[..., Report]:
    def experiment(
        caller: Caller,
        url: Annotated[str, "an OpenAI-compatible server; a key goes in TOLDONCE_EXPERIMENT_KEY"],
        model: Annotated[str | None, "needed if the server has several"] = None,
        samples: Annotated[int, "trials for each case and condition; a higher number extends the run"] = 5,
        seed: Annotated[int, "another seed is another run"] = 0,
        calls: Annotated[Calls, "json is for a model without tool calls"] = "native",
        temperature: Annotated[float, "from 0 to 2"] = 1.0,
        max_tokens: Annotated[int, "for each answer, thinking included"] = 2048,
        cases: Annotated[Path | None, "for loop: a TOML file of tasks that try your own rules"] = None,
    ) -> Report:
        if cases and name != "loop":
            raise BadInput("--cases goes with `experiment loop`.")
        design = loop_design(own_cases(caller, cases)) if cases else DESIGNS[name]
        if not 1 <= samples <= MOST_SAMPLES:
            raise BadInput(f"--samples must be from 1 to {MOST_SAMPLES:,}.")
        if not 0 <= temperature <= 2:
            raise BadInput("--temperature must be from 0 to 2.")
        if max_tokens < 1:
            raise BadInput("--max-tokens must be at least 1.")
        with closing(Endpoint(url)) as endpoint:
            setup = Setup(
                url=endpoint.url,
                model=model or endpoint.only_model(),
                calls=calls,
                temperature=float(temperature),
                max_tokens=max_tokens,
                seed=seed,
            )
            progress = partial(caller.progress, "Running trials")
            return report(complete_run(caller.runtime.home, design, setup, endpoint, samples, progress))

    experiment.__doc__ = f"{DESIGNS[name].question} The run is kept, and the same command resumes it."
    return experiment


behaviour = _command("behaviour")
mechanism = _command("mechanism")
loop = _command("loop")
boundary = _command("boundary")


@dataclass(frozen=True)
class RunReports:
    runs: list[Report]

    def render(self) -> str:
        return "\n\n\n".join(run.render() for run in self.runs) or _NO_RUNS


def runs(caller: Caller, run: Annotated[list[str] | None, "only this run"] = None) -> RunReports:
    """Show the figures of the kept runs. No model is called."""
    return RunReports([report(stored) for stored in stored_runs(caller.runtime.home, run)])


@dataclass(frozen=True)
class PairsWritten:
    pairs: int
    path: str

    def render(self) -> str:
        return f"Wrote {counted(self.pairs, 'preference pair')} to {self.path}."


def pairs(
    caller: Caller,
    out: Annotated[Path, "the JSON Lines file to write"] = Path("pairs.jsonl"),
    run: Annotated[list[str] | None, "only from this run"] = None,
) -> PairsWritten:
    """Write preference pairs (prompt, chosen, rejected) from the kept runs. No model is called."""
    if not (kept := stored_runs(caller.runtime.home, run)):
        raise BadInput(_NO_RUNS)
    if not (found := preference_pairs(kept)):
        raise BadInput("No case has both a right and a wrong answer yet. Extend a run with a higher --samples.")
    if out.exists():
        raise Conflict(f"{out} exists already. Remove it, or choose another file with --out.")
    try:
        write_whole(out, "".join(json.dumps(pair) + "\n" for pair in found).encode())
    except OSError as error:
        raise BadInput(f"{out} cannot be written: {error.strerror}.") from None
    return PairsWritten(len(found), str(out))
