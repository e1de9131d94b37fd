"""Preference pairs: a right and a wrong action in one situation, under the prompt that has no memory in it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from toldonce.experiments.runs import Run


def preference_pairs(runs: Sequence[Run]) -> list[dict[str, Any]]:
    distinct = {
        json.dumps([pair["prompt"], pair["chosen"], pair["rejected"]]): pair for run in runs for pair in _of(run)
    }
    return list(distinct.values())


def _of(run: Run) -> Iterator[dict[str, Any]]:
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
                "chosen": [dialogue.said(chosen)],
                "rejected": [dialogue.said(rejected)],
                "tools": dialogue.request().get("tools", []),
                "run": run.name,
                "case": case,
            }
