"""Whether a remark corrects the agent: two small linear models, which `bench/corrections.py` trains.

One reads words and their structure. The other adds the meaning, and serves only the embedding model that it was
trained with.
"""

import json
import math
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from toldonce.lessons.correction_features import is_plain_request, signs_of, sounds_lasting
from toldonce.lessons.remarks import Remark

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder, Vectors

WEIGHTS = Path(__file__).with_name("correction_weights.json")
# In log-odds, set by judgement: the labelled pairs hold neither case.
_INTERRUPTING = 0.8
_DOUBTFUL = -1.5
_OPENING_WORDS = 6
_USUAL_CLOSENESS = 0.3


class Verdict(NamedTuple):
    probable: bool  # enough to ask the agent, who is the better judge
    likely: bool  # enough to record
    chance: float


@cache
def trained() -> dict[str, Any]:
    weights: dict[str, Any] = json.loads(WEIGHTS.read_bytes())
    return weights


def judge(
    remark: Remark, embedder: "Embedder | None", *, whole: str = "", weights: dict[str, Any] | None = None
) -> Verdict:
    """`whole` is the uncut prompt, whose vector a hook has already."""
    if remark.reported:
        return Verdict(True, True, 1.0)
    weights = weights or trained()
    signs = signs_of(remark.text, remark.agent)
    if is_plain_request(remark.text, signs) and not remark.interrupts:
        return Verdict(False, False, 0.0)
    # A first prompt corrects nothing, unless it lays down what should hold from now on.
    is_doubtful = remark.among_people or (remark.opening and not sounds_lasting(remark.text))
    shift = _INTERRUPTING * remark.interrupts + _DOUBTFUL * is_doubtful
    model = weights["words"]
    odds = _odds(model, signs) + shift
    # Half of all remarks are plainly no correction, and need no embedding.
    if embedder and embedder.name == weights["embedder"]:
        if odds < model["floor"]:
            return Verdict(False, False, 0.0)
        model = weights["meaning"]
        odds = _odds(model, signs) + shift + float(meaning_of(remark, embedder, whole) @ model["vector"])
    is_likely = odds >= model["likely"] and (not is_doubtful or sounds_lasting(remark.text))
    return Verdict(odds >= model["probable"], is_likely, round(1 / (1 + math.exp(-odds)), 2))


def meaning_of(remark: Remark, embedder: "Embedder", whole: str = "") -> "Vectors":
    """The remark, its first words, and how close it is to the agent's message."""
    import numpy as np

    said = embedder.query(whole or remark.text)
    first = opening_of(remark.text)
    closeness = said @ agent_vector(remark.agent, embedder) - _USUAL_CLOSENESS if remark.agent else 0
    return np.concatenate([said, said if first == remark.text else embedder.query(first), np.full(1, closeness)])


def opening_of(text: str) -> str:
    return " ".join(text.split()[:_OPENING_WORDS])


def agent_vector(message: str, embedder: "Embedder") -> "Vectors":
    return embedder.query(message[-250:])


def _odds(model: dict[str, Any], signs: dict[str, float]) -> float:
    weights = model["signs"]
    return float(model["bias"] + sum(weights.get(name, 0) * value for name, value in signs.items()))
