"""Cross-validate the correction detector by source, and train it.

    python -m bench.corrections PAIRS.jsonl [--write]

A pair has `source`, `agent`, `user` and `label`. The examples in `bench/examples/` join every training set and no
test set. A fold's thresholds come from its training sources alone. `--write` replaces the weights that toldonce ships.

The detector is a logistic regression on kinds of wording, word pairs, the shape of the agent's message, and
embeddings. Its features were chosen on all eight published sources. The four that were not read for its patterns and
examples, which `--sources` can select, are PackmindHub/context-evaluator, entireio/cli, entireio/skills and
shunkakinoki/dotfiles. The data has no interruptions or refused tool calls, so their weight is set by judgement.
"""

import argparse
import json
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from bench.json_lines import read_lines
from toldonce.lessons.corrections import WEIGHTS, can_teach, features_of, is_worth_asking, judge, meaning_of
from toldonce.lessons.remarks import Remark
from toldonce.lessons.wording.statements import statements
from toldonce.runtime import Runtime

EXAMPLES = Path(__file__).with_name("examples")
WRITTEN = "written examples"
WRITTEN_WEIGHT = 0.7
# A wider scale is a weaker penalty on that group of weights.
SCALES = {"sign": 0.6, "shape": 1.0, "agent": 0.4, "word": 1.5}
MEANING_SCALES = (1.4, 1.4, 3.0)
# The shares of remarks that pass each threshold. About one remark in nine is a correction.
SHARES = {"likely": 0.14, "probable": 0.235, "floor": 0.5}


class Training:
    def __init__(self, pairs, embedder):
        written = [
            {"source": WRITTEN, "agent": "", "user": line, "label": label}
            for name, label in (("corrections.txt", True), ("others.txt", False))
            for line in (EXAMPLES / name).read_text(encoding="utf-8").splitlines()
        ]
        rows = pairs + written
        self.embedder = embedder
        self.remarks = [Remark.typed(row["user"], agent=row["agent"].rstrip()) for row in rows]
        self.labels = np.array([row["label"] for row in rows])
        self.sources = np.array([row["source"] for row in rows])
        features = [features_of(remark.text, remark.agent) for remark in self.remarks]
        self.names = common_features(features, self.sources)
        self.features = np.array([[row.get(name, 0) for name in self.names] for row in features])
        self.meanings = np.array([meaning_of(remark, embedder) for remark in self.remarks])
        self.fitted = {}

    def weights(self, without=frozenset()):
        """Return both models, trained on all but some sources. Thresholds come from sources that a model never saw."""
        weights = {"format": 1, "embedder": self.embedder.name}
        for name in ("words", "meaning"):
            unseen = np.concatenate(
                [
                    self.fit(name, without | {source})[1][self.sources == source]
                    for source in self.real_sources() - without
                ]
            )
            thresholds = {key: round(float(np.quantile(unseen, 1 - share)), 3) for key, share in SHARES.items()}
            weights[name] = self.fit(name, without)[0] | thresholds
        return weights

    def real_sources(self):
        return set(self.sources) - {WRITTEN}

    def fit(self, name, without):
        """Return a model, and its score for every row."""
        if (name, without) not in self.fitted:
            scales = [SCALES[feature.partition(":")[0]] for feature in self.names]
            columns = self.features
            if name == "meaning":
                width = self.meanings.shape[1] // 2
                scales += list(np.repeat(MEANING_SCALES, [width, width, 1]))
                columns = np.hstack([columns, self.meanings])
            is_written = self.sources == WRITTEN
            # The written examples get a bias of their own, as half of them are corrections.
            design = np.column_stack([columns * scales, np.full(len(columns), 10), 2 * is_written]).astype("f")
            kept = ~np.isin(self.sources, list(without))
            found = logistic(design[kept], self.labels[kept], np.where(is_written, WRITTEN_WEIGHT, 1)[kept])
            plain = np.round(found[:-2] * scales, 3).tolist()
            model = {
                "bias": round(float(found[-2]) * 10, 3),
                "signs": dict(zip(self.names, plain, strict=False)),
                "vector": plain[len(self.names) :],
            }
            self.fitted[name, without] = model, design @ found
        return self.fitted[name, without]


def common_features(features, sources):
    """Return the names of the features to train on. A word that only one source uses may be a name, and is left out."""
    counts, found_in = Counter(), defaultdict(set)
    for row, source in zip(features, sources, strict=True):
        counts.update(row.keys())
        for name in row:
            found_in[name].add(source)
    return sorted(name for name in counts if counts[name] >= 3 and (len(found_in[name]) > 1 or "word:" not in name))


def logistic(design, labels, row_weights):
    """Logistic regression with a unit L2 penalty, by Newton's method with conjugate gradients."""
    weights, row_weights = np.zeros(design.shape[1], "f"), row_weights.astype("f")
    for _ in range(8):
        chance = 1 / (1 + np.exp(-design @ weights))
        curvature = row_weights * chance * (1 - chance)
        direction = residual = design.T @ (row_weights * (labels - chance)) - weights
        for _ in range(25):
            bent = design.T @ (curvature * (design @ direction)) + direction
            step = residual @ residual / (direction @ bent + 1e-30)
            weights = weights + step * direction
            before, residual = residual, residual - step * bent
            direction = residual + residual @ residual / (before @ before + 1e-30) * direction
    return weights


def outcomes(remark, embedder, weights):
    """Return whether the agent is asked to save the remark, and whether it is recorded."""
    verdict = judge(remark, embedder, weights=weights)
    return can_teach(remark) and is_worth_asking(
        verdict, states_a_rule=any(statements(remark.own_words))
    ), verdict.likely


def report(title, labels, verdicts):
    asked, likely = verdicts.T
    caught = (likely & labels).sum()
    print(
        f"{title:28} F1 {2 * caught / (likely.sum() + labels.sum()):.2f} "
        f"(precision {caught / likely.sum():.2f}, recall {caught / labels.sum():.2f}); "
        f"the agent is asked at {asked.mean():.2f} of remarks "
        f"(precision {(asked & labels).sum() / asked.sum():.2f}, recall {(asked & labels).sum() / labels.sum():.2f})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--sources", nargs="+", default=[], help="also report on these sources alone")
    options = parser.parse_args()
    pairs = read_lines(options.pairs)
    with tempfile.TemporaryDirectory() as home, Runtime(home) as runtime:
        training = Training(pairs, runtime.index.embedder)
        folds = {source: training.weights(frozenset({source})) for source in training.real_sources()}
        labels, sources = training.labels[: len(pairs)], training.sources[: len(pairs)]
        for title, embedder in (("with embeddings", training.embedder), ("words alone", None)):
            started = time.process_time()
            verdicts = np.array(
                [outcomes(training.remarks[row], embedder, folds[source]) for row, source in enumerate(sources)]
            )
            report(title, labels, verdicts)
            if (chosen := np.isin(sources, options.sources)).any():
                report("  the chosen sources", labels[chosen], verdicts[chosen])
            print(f"  {(time.process_time() - started) / len(pairs) * 1000:.2f} ms of CPU a remark")
        if options.write:
            WEIGHTS.write_text(json.dumps(training.weights(), separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
