"""Telling a hand-back from a finished turn: `python -m bench.handbacks HANDBACKS.jsonl [--errors]`.

Each line holds `source`, `text` and a `label`: asks, offers or done.

The detector has no trained parameters, so it is validated by holding out sources: its rules were written from four,
and then run on the other four. The data has no labels for whether a question asks for permission.
"""

import argparse
from pathlib import Path

from bench.json_lines import read_lines
from toldonce.text.hand_backs import classify


def f1(pairs: list[tuple[bool, bool]]) -> float:
    hits = sum(truth and guess for truth, guess in pairs)
    return 2 * hits / max(1, sum(truth + guess for truth, guess in pairs))


def report(title: str, rows: list[dict[str, str]]) -> None:
    ours = f1([(row["label"] != "done", row["guess"] != "done") for row in rows])
    baseline = f1([(row["label"] != "done", "?" in row["text"]) for row in rows])
    both = [row for row in rows if "done" not in (row["label"], row["guess"])]
    told_apart = sum(row["label"] == row["guess"] for row in both) / max(1, len(both))
    print(f"{title:34} {len(rows):5} {ours:6.3f} {baseline:6.3f} {told_apart:16.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--errors", action="store_true", help="print the messages judged wrongly")
    arguments = parser.parse_args()
    rows = read_lines(arguments.path)
    for row in rows:
        row["guess"] = classify(row["text"]).kind
        if arguments.errors and (row["guess"] == "done") != (row["label"] == "done"):
            print(f"{row['source']}: {row['label']}, judged {row['guess']}: {row['text']!r}\n")
    sources = sorted({row["source"] for row in rows})
    print(f"{'':34} {'rows':>5} {'F1':>6} {'?':>6} {'asks or offers':>16}")
    for source in sources:
        report(source, [row for row in rows if row["source"] == source])
    report("1st, 3rd, ... source", [row for row in rows if row["source"] in sources[::2]])
    report("2nd, 4th, ... source", [row for row in rows if row["source"] in sources[1::2]])
    report("all", rows)


if __name__ == "__main__":
    main()
