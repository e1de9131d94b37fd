"""Recall of turns on LoCoMo, through `ingest --chat` and `recall`: `python -m bench.locomo FOLDER`.

FOLDER holds one JSON file for each conversation. The first half, by name, is for tuning and the second is reported.
"""

import argparse
import json
import re
import tempfile
from datetime import datetime
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from toldonce import Memory
from toldonce.runtime import Runtime
from toldonce.search.turns import WEIGHTS, TurnSearch
from toldonce.store.turns import Turns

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
    for each in data["qa"]:
        cited = (f"D{a}:{int(b)}" for a, b in re.findall(r"D:?(\d+):(\d+)", " ".join(each["evidence"])))
        if each["category"] <= 4 and (evidence := {places[turn] for turn in cited if turn in places}):
            questions.append((each["question"], evidence))
    return chats, questions


def recalls(memory: Memory, question: str, evidence: set[Place]) -> tuple[float, float]:
    hits = memory.recall(query=question, k=100, kind="turn").hits
    found = [(hit.source["conversation"], hit.source["turn"]) for hit in hits]
    wanted, sessions = {name for name, _ in evidence}, list(dict.fromkeys(name for name, _ in found))
    return len(evidence & set(found[:10])) / len(evidence), len(wanted & set(sessions[:10])) / len(wanted)


def examples(home: Path, folder: Path, questions: list[Question]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each question, every turn's features and whether it is evidence."""
    with Runtime(home) as runtime:
        project, search = [runtime.store.projects.find(str(folder)).id], TurnSearch(runtime.store, runtime.index)
        turns = Turns(runtime.store.db).entries(project)
        numbers = {tuple(turn.source.values()): int(turn.name.removeprefix("turn-")) for turn in turns}
        weighed = [
            (search.weigh(question, project), [numbers[each] for each in cited]) for question, cited in questions
        ]
    return [
        (np.stack([each.features[name] for name in WEIGHTS], 1), np.isin(each.turns, cited)) for each, cited in weighed
    ]


def fit(data: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """The weights under which a softmax over the turns gives the evidence most probability, by Newton's method."""
    weights, ridge = np.zeros(len(WEIGHTS)), 0.5
    for _ in range(12):
        slope, curvature = ridge * weights, ridge * np.eye(len(weights))
        for features, is_evidence in data:
            chances = np.exp(features @ weights)
            chances /= chances.sum()
            expected = chances @ features
            slope += expected - features[is_evidence].mean(axis=0)
            curvature += (features.T * chances) @ features - np.outer(expected, expected)
        step = np.linalg.solve(curvature, slope)
        weights -= step * min(1, 2.5 / np.abs(step).max())
    return dict(zip(WEIGHTS, weights.round(2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fit", action="store_true", help="use only the tuning half, and print weights fitted to it")
    parser.add_argument("--words-only", action="store_true", help="without the embedding model")
    arguments = parser.parse_args()
    files = sorted(arguments.folder.glob("*.json"))
    halves = {"tuning": files[: len(files) // 2]} | ({} if arguments.fit else {"reported": files[len(files) // 2 :]})
    with tempfile.TemporaryDirectory() as scratch:
        home, data = Path(scratch, "home"), []
        home.mkdir()
        (home / "config.toml").write_text('[search]\nmodel = "none"\n' if arguments.words_only else "")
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
