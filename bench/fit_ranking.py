"""Fits the weights and the bars of `toldonce.delivery.ranking`, and writes `weights.json`.

    python -m bench.fit_ranking SESSIONS TASKS [--left-out FOLDER]

SESSIONS holds real sessions and TASKS short tasks; see `bench.sessions` and `bench.delivery`. `--left-out` also
writes, for each project of SESSIONS, a file of weights that were fitted without it.

The weights are a logistic fit on both sets together. The bar is the highest at which ranking alone serves 0.91 of the
short tasks; for entries without cues, 0.68. The terms for failures, and for more than 300 entries of a kind, are set
by hand, as the sessions have too few of either. `bench.delivery --unrelated 10000` tries the latter.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from bench.replay import Project, real_projects, replaying, task_projects, turn_at
from toldonce.delivery import prompts, ranking
from toldonce.delivery.features import Features, features_of
from toldonce.delivery.ranking import Evidence, Scorer, Scorers
from toldonce.delivery.situation import Situation
from toldonce.model.moments import MOMENTS

_MUST_WEIGHT = 4  # a needed entry counts as so many that merely fit
_RIDGE = 0.5
_HIT_RATE, _BARE_HIT_RATE = 0.91, 0.68  # with cues and without, by ranking alone; the briefing adds to both


class Moment(NamedTuple):
    """One call of the ranker, with the labels of its turn. Entries go by their names."""

    situation: Situation
    request: str
    found: list[Features]
    turn: dict[str, Any]

    def fits(self, name: str) -> bool:
        return name in self.turn["must"] or name in self.turn["ok"]


Session = list[Moment]


def record(project: Project) -> list[Session]:
    """Replay a project once. Its candidates and their features do not depend on the weights."""
    sessions: list[Session] = []
    asked: list[tuple[Situation, str, list[Features]]] = []

    def noting(runtime: Any, reader: Any, situation: Situation, request: str) -> list[Features]:
        asked.append((deepcopy(situation), request, features_of(runtime, reader, situation, request)))
        return asked[-1][2]

    with replaying(project) as replay, patch.object(ranking, "features_of", noting):
        names = {entry.id: entry.name for entry in replay.runtime.store.entries.select(None) if not entry.pinned}
        for session in project.sessions:
            sessions.append([])
            for call in (call for call in session["calls"] if call.hook not in ("Stop", "SessionEnd")):
                asked.clear()
                replay.send(session, call)
                for situation, request, found in asked:
                    named = [each._replace(entry=names[each.entry]) for each in found if each.entry in names]
                    if named and situation.moment != "failure":
                        sessions[-1].append(Moment(situation, request, named, turn_at(session, call.event)))
    return sessions


def without_vectors(sessions: Iterable[Session]) -> list[Session]:
    return [
        [moment._replace(found=[each._replace(meaning=None) for each in moment.found]) for moment in session]
        for session in sessions
    ]


def fit_weights(real: list[Session], tasks: list[Session]) -> Evidence:
    """Return a logistic regression. The tasks have a base of their own, which is dropped."""
    rows, labels, weights = [], [], []
    for is_task, session in [*((False, session) for session in real), *((True, session) for session in tasks)]:
        # A turn of fifty reads is one piece of evidence, not fifty.
        alike = Counter(map(_sort_of, session))
        for moment in session:
            asks, share = prompts.only_asks(moment.request), 1 / alike[_sort_of(moment)]
            for each in moment.found:
                rows.append([*ranking.evidence_of(each, moment.situation, asks=asks), is_task])
                labels.append(moment.fits(each.entry))
                must = _MUST_WEIGHT if each.entry in moment.turn["must"] else 1
                weights.append(must * (share**0.5 if each.cue else share))
    x, y, weight = (np.array(values, dtype=float) for values in (rows, labels, weights))
    fitted = np.zeros(x.shape[1])
    for _ in range(10):  # Newton's method
        p = 1 / (1 + np.exp(-x @ fitted))
        curvature = (x.T * (weight * p * (1 - p))) @ x + _RIDGE * np.eye(len(fitted))
        fitted -= np.linalg.solve(curvature, x.T @ (weight * (p - y)) + _RIDGE * fitted)
    return Evidence(*fitted[:-1].round(2).tolist())


def _sort_of(moment: Moment) -> object:
    return moment.turn["turn"], moment.situation.moment, moment.situation.edits


def fit_bar(weights: Evidence, tasks: list[Session], hit_rate: float) -> float:
    """Return the highest bar at which enough tasks get a rule that they need.

    A bar set by the precision of real sessions would follow whichever few projects it was fitted on.
    """
    scorers = Scorers(Scorer(weights, 0), Scorer(weights, 0))
    needy = [task for task in tasks if task and task[0].turn["must"]]
    scores = [[(m, ranking.scored(m.found, m.situation, m.request, scorers)) for m in task] for task in needy]
    for bar in (step / 20 for step in range(0, -60, -1)):
        if sum(_is_served(task, bar) for task in scores) >= hit_rate * len(needy):
            return bar
    raise SystemExit(f"No bar gives a hit rate of {hit_rate}.")


def _is_served(task: list[tuple[Moment, list[tuple[float, Features]]]], bar: float) -> bool:
    said: set[str] = set()
    for moment, ranked in task:
        over = (each for score, each in ranked if ranking.is_said(score - bar, each, moment.situation, len(said)))
        new = [each.entry for each in over if each.entry not in said]
        said.update(new[: MOMENTS[moment.situation.moment].most_entries])
    return not said.isdisjoint(task[0][0].turn["must"])


def write_scorers(path: Path, real: list[Session], tasks: list[Session], bare_tasks: list[Session]) -> None:
    stored = {}
    for name, view in (("with_vectors", list), ("words_only", without_vectors)):
        weights = fit_weights(view(real), view(tasks + bare_tasks))
        bar = fit_bar(weights, view(tasks), _HIT_RATE)
        # Less is known of an entry without cues, so at one bar for both it would seldom be said.
        allowance = bar - fit_bar(weights, view(bare_tasks), _BARE_HIT_RATE)
        weights = weights._replace(no_when=round(weights.no_when + allowance, 2))
        stored[name] = {"bar": bar, "weights": weights._asdict()}
    path.write_text(json.dumps(stored, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--left-out", type=Path, help="a folder for the weights fitted without each project")
    options = parser.parse_args()
    real = {project.name: record(project) for project in real_projects(options.sessions)}
    tasks = [
        [task for project in task_projects(options.tasks, cues) for task in record(project)]
        for cues in ("given", "none")
    ]
    write_scorers(ranking.WEIGHTS_FILE, [session for sessions in real.values() for session in sessions], *tasks)
    for left_out in real if options.left_out else ():
        options.left_out.mkdir(exist_ok=True)
        others = [session for name, sessions in real.items() if name != left_out for session in sessions]
        write_scorers(options.left_out / f"{left_out}.json", others, *tasks)


if __name__ == "__main__":
    main()
