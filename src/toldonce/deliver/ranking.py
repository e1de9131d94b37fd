"""Which written entries bear on a situation."""

from collections.abc import Set

from toldonce.deliver.situation import Judgement, Situation
from toldonce.model.entry import WRITTEN_KINDS
from toldonce.runtime import Runtime


def judge(runtime: Runtime, situation: Situation, seen: Set[str], *, explain: bool = False) -> list[Judgement]:
    """Best first, without the `seen`. Only those that speak, unless `explain` also asks for the near misses."""
    query = " ".join([situation.text, situation.path or "", situation.command or ""])
    hits = runtime.index.search(query, situation.projects, k=20, kinds=WRITTEN_KINDS)
    judged = [Judgement(hit.id, hit.score, hit.score >= 0.5, "shares words") for hit in hits if hit.id not in seen]
    return [each for each in judged if each.speaks or explain]
