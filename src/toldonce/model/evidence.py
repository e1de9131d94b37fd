"""A hypothesis's evidence, and the verdict that follows from it.

`evidence` has one finding on each line, newest first, so that a cut drops the oldest. A line without a label was given
with the present verdict. Being plain text, it travels, merges and is undone like any other note.
"""

from typing import Any, NamedTuple

from toldonce.model.entry import Content, Verdict

# A `confirms` or `disproves` link below this weight is noted, and decides nothing.
LEAST_DECISIVE = 0.5
SIDES: dict[str, Verdict] = {"confirms": "confirmed", "disproves": "disproven"}

_DECISIVE = {"confirmed": "For", "disproven": "Against"}
_WEAK = {"confirmed": "Weakly for", "disproven": "Weakly against"}
_OVERRULED = {"confirmed": "Earlier, for", "disproven": "Earlier, against"}
_NEUTRAL = "Earlier"
_COUNTING = {label: side for labels in (_DECISIVE, _WEAK) for side, label in labels.items()}
_LABELS = {*_COUNTING, *_OVERRULED.values(), _NEUTRAL}


class _Finding(NamedTuple):
    label: str
    text: str


def _findings(hypothesis: Content) -> list[_Finding]:
    """Return its evidence, newest first."""
    found = []
    for line in filter(None, map(str.strip, (hypothesis.evidence or "").split("\n"))):
        label, _, text = line.partition(": ")
        found.append(_Finding(label, text) if label in _LABELS and text else _Finding("", line))
    return found


def is_in_conflict(entry: Content) -> bool:
    """Return whether evidence speaks both for and against a hypothesis, and nobody has judged it since."""
    if not (entry.verdict and entry.evidence):
        return False
    sides = {_COUNTING.get(finding.label) for finding in _findings(entry)} | {entry.verdict}
    return sides.issuperset(_DECISIVE)


def has_fallen(entry: Content) -> bool:
    """Return whether nothing may rest on a hypothesis: it is disproven, or decisive evidence conflicts."""
    return entry.verdict == "disproven" or (entry.verdict == "inconclusive" and is_in_conflict(entry))


def speaks_for(hypothesis: Content, verdict: str) -> bool:
    """Return whether the evidence so far could bear out that verdict."""
    return any(
        finding.label in (_DECISIVE.get(verdict), _WEAK.get(verdict), _NEUTRAL) for finding in _labelled(hypothesis)
    )


def cites(hypothesis: Content, name: str) -> bool:
    return any(finding.text == _citing(name) for finding in _findings(hypothesis))


def judged(hypothesis: Content, verdict: Verdict, note: str | None) -> dict[str, Any]:
    """Return the changes for a verdict that someone gives outright. It overrules what spoke for another."""
    is_new = verdict != hypothesis.verdict
    kept = _labelled(hypothesis) if is_new else _findings(hypothesis)
    if is_new or verdict in _DECISIVE:
        sides = [_COUNTING.get(finding.label, verdict) for finding in kept]
        kept = [
            finding if side == verdict else finding._replace(label=_OVERRULED[side])
            for finding, side in zip(kept, sides, strict=True)
        ]
    return _changes(verdict, _with_note(kept, note))


def noted(hypothesis: Content, note: str) -> dict[str, Any]:
    """Return the changes for one more finding that judges nothing."""
    return _changes(hypothesis.verdict, _with_note(_findings(hypothesis), note))


def weighed(hypothesis: Content, side: Verdict, weight: float, name: str) -> dict[str, Any]:
    """Return the changes for a link from the entry `name`. Against decisive evidence it can only make a conflict."""
    kept = _findings(hypothesis)
    if weight < LEAST_DECISIVE:
        return _changes(hypothesis.verdict, [_Finding(_WEAK[side], _citing(name)), *kept])
    if hypothesis.verdict != side:
        kept = _labelled(hypothesis)
        if hypothesis.verdict in _DECISIVE and hypothesis.verdict not in _decided(kept):
            kept.append(_Finding(_DECISIVE[hypothesis.verdict], f"it was judged {hypothesis.verdict}"))
    kept.insert(0, _Finding(_DECISIVE[side], _citing(name)))
    return _changes(side if hypothesis.verdict == side or _decided(kept) == {side} else "inconclusive", kept)


def withdrawn(hypothesis: Content, side: Verdict, name: str) -> dict[str, Any]:
    """Return the changes for the removal of such a link. A verdict that hung on it goes with it."""
    labels = {_DECISIVE[side], _WEAK[side], _OVERRULED[side], *([""] if hypothesis.verdict == side else [])}
    cited = {_Finding(label, _citing(name)) for label in labels}
    kept = [finding for finding in _findings(hypothesis) if finding not in cited]
    before, after = _labelled(hypothesis), _labelled(hypothesis, kept)
    verdict = hypothesis.verdict
    if side in _decided(before) - _decided(after):
        verdict = next((other for other in SIDES.values() if other in _decided(after)), "open")
    if kept == _findings(hypothesis):
        return {}
    if verdict != hypothesis.verdict and verdict in _DECISIVE:  # the conflict is over, and so is the need for sides
        kept = [_Finding("" if label == _DECISIVE[verdict] else label, text) for label, text in kept]
    return _changes(verdict, kept)


def joined(copies: list[Content]) -> str | None:
    """Return the findings of several copies of one hypothesis, each once. The first copy has the verdict."""
    first: dict[str, _Finding] = {}
    for copy in copies:
        for finding in _findings(copy) if copy.verdict == copies[0].verdict else _labelled(copy):
            first.setdefault(finding.text, finding)
    return _text(list(first.values()))


def _labelled(hypothesis: Content, among: list[_Finding] | None = None) -> list[_Finding]:
    """Return the findings, each saying which verdict it was given with."""
    label = _DECISIVE.get(hypothesis.verdict or "", _NEUTRAL)
    return [_Finding(each.label or label, each.text) for each in (_findings(hypothesis) if among is None else among)]


def _decided(among: list[_Finding]) -> set[str]:
    return {side for side, label in _DECISIVE.items() if any(finding.label == label for finding in among)}


def _with_note(kept: list[_Finding], note: str | None) -> list[_Finding]:
    new = _findings(Content(kind="hypothesis", text="", evidence=note))
    said = {finding.text for finding in new}
    return [*new, *(finding for finding in kept if finding.text not in said)]


def _citing(name: str) -> str:
    return f"see [{name}]"


def _text(kept: list[_Finding]) -> str | None:
    return "\n".join(f"{label}: {text}" if label else text for label, text in kept) or None


def _changes(verdict: Verdict | None, kept: list[_Finding]) -> dict[str, Any]:
    return {"verdict": verdict, "evidence": _text(kept)}
