"""Recall of turns on LoCoMo, through `ingest --chat` and `recall`: `python -m bench.locomo FOLDER`.

FOLDER holds one JSON file for each conversation. The first half, by name, is for tuning and the second is reported.

Each conversation is a project and each session a chat. Each question of categories 1 to 4 goes to
`recall(k=100, kind="turn")`. Turn recall is the share of its evidence turns among the first ten hits, and session
recall the share of its evidence sessions among the first ten distinct sessions. `--fit` prints the weights.
"""

import argparse
import json
import re
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from toldonce import Memory
from toldonce.history.search import WEIGHTS, TurnSearch
from toldonce.history.turns import Turns
from toldonce.runtime import Runtime

Place = tuple[str, int]  # a conversation and a turn
Question = tuple[str, set[Place]]


def convert(path: Path) -> tuple[list[dict[str, Any]], list[Question]]:
    data = json.loads(path.read_text(encoding="utf-8"))
    chats, places = [], {}
    for name in (key for key in data if re.fullmatch(r"session_\d+", key)):
        started = datetime.strptime(data[f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
        messages = [
            {
                "role": "user" if turn["speaker"] == data["speaker_a"] else "assistant",
                "name": turn["speaker"],
                "content": f"{turn['text']} {turn.get('blip_caption', '')}".strip(),
            }
            for turn in data[name]
        ]
        chats.append({"id": name, "started": started.isoformat(), "messages": messages})
        places |= {turn["dia_id"]: (name, index) for index, turn in enumerate(data[name])}
    questions = []
    for asked in data["qa"]:
        cited = (f"D{a}:{int(b)}" for a, b in re.findall(r"D:?(\d+):(\d+)", " ".join(asked["evidence"])))
        if asked["category"] <= 4 and (evidence := {places[turn] for turn in cited if turn in places}):
            questions.append((asked["question"], evidence))
    return chats, questions


def recalls(memory: Memory, question: str, evidence: set[Place]) -> tuple[float, float]:
    hits = memory.recall(query=question, k=100, kind="turn").hits
    found = [(hit.source["conversation"], hit.source["turn"]) for hit in hits]
    wanted, sessions = {name for name, _ in evidence}, list(dict.fromkeys(name for name, _ in found))
    return len(evidence & set(found[:10])) / len(evidence), len(wanted & set(sessions[:10])) / len(wanted)


class Example(NamedTuple):
    """One question: a row for each turn."""

    features: np.ndarray
    is_evidence: np.ndarray
    starts: np.ndarray  # the first row of each session


def examples(home: Path, folder: Path, questions: list[Question]) -> Iterator[Example]:
    with Runtime(home) as runtime:
        project, search = [runtime.store.projects.find(str(folder)).id], TurnSearch(runtime.store, runtime.index)
        turns = Turns(runtime.store.db).entries(project)
        places = {int(turn.name.removeprefix("turn-")): tuple(turn.source.values()) for turn in turns}
        for question, evidence in questions:
            found = search.features(question, project)
            rows = [places[number] for number in found.turns]
            yield Example(
                np.stack([found.features[name] for name in WEIGHTS], 1),
                np.array([row in evidence for row in rows]),
                np.flatnonzero([index == 0 for _, index in rows]),
            )


def fit(data: list[Example]) -> dict[str, float]:
    """Newton's method on two losses: a softmax over turns, and a logistic one on each pair of sessions."""
    weights, ridge = np.zeros(len(WEIGHTS)), 0.5
    for _ in range(12):
        slope, curvature = ridge * weights, ridge * np.eye(len(weights))
        for features, is_evidence, starts in data:
            scores = features @ weights
            chances = np.exp(scores) / np.exp(scores).sum()
            expected = chances @ features
            slope += expected - features[is_evidence].mean(axis=0)
            curvature += (features.T * chances) @ features - np.outer(expected, expected)
            # A session scores as its best turn does, smoothly.
            sharp = np.exp(3 * scores)
            totals, cited = np.add.reduceat(sharp, starts), np.logical_or.reduceat(is_evidence, starts)
            sessions = np.add.reduceat(features * sharp[:, None], starts) / totals[:, None]
            gaps = (sessions[cited, None] - sessions[~cited]).reshape(-1, len(weights))
            wrong = 1 / (1 + np.cbrt(totals[cited, None] / totals[~cited]).ravel())
            slope -= wrong @ gaps / cited.sum()
            curvature += (gaps.T * wrong * (1 - wrong)) @ gaps / cited.sum()
        step = np.linalg.solve(curvature, slope)
        weights -= step * min(1, 2.5 / np.abs(step).max())
    return dict(zip(WEIGHTS, weights.round(2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fit", action="store_true", help="use only the tuning half, and print weights fitted to it")
    arguments = parser.parse_args()
    files = sorted(arguments.folder.glob("*.json"))
    halves = {"tuning": files[: len(files) // 2]} | ({} if arguments.fit else {"reported": files[len(files) // 2 :]})
    with tempfile.TemporaryDirectory() as scratch:
        home, data = Path(scratch, "home"), []
        for title, half in halves.items():
            results = []
            for path in half:
                chats, questions = convert(path)
                folder = Path(scratch, path.stem)
                folder.mkdir()
                (folder / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
                with Memory(home=home, project=folder) as memory:
                    memory.call("ingest", chat=[folder / "chats.jsonl"])
                    results += [recalls(memory, *question) for question in questions]
                data += examples(home, folder, questions) if arguments.fit else []
            turns, sessions = map(mean, zip(*results, strict=True))
            print(f"{title}: {len(results)} questions, turn recall@10 {turns:.3f}, session recall@10 {sessions:.3f}")
        if arguments.fit:
            print(json.dumps(fit(data), indent=4))


if __name__ == "__main__":
    main()
