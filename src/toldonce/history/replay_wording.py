"""A replay in a line or two for each check. It tells of the check, not of the agent, on whom a tally backfires."""

from toldonce.history.replay import CheckReplay, Firing, Replay
from toldonce.model.wording import as_code
from toldonce.text.display import clip, counted, for_model

NOTHING_RECORDED = "No session of this project is recorded yet, so there is nothing to try it on."
_MOST_EXAMPLES = 2
_PLURALS = {
    "due point": ("point where it could fall due", "points where it could fall due"),
    "session with edits": ("session with edits", "sessions with edits"),
}


def lines(replay: Replay, *, named: bool = False) -> list[str]:
    if not replay.sessions:
        return [NOTHING_RECORDED]
    latest = "the last session" if replay.sessions == 1 else f"the last {replay.sessions:,} sessions"
    heading = f"Tried on {latest}" + (f" of {replay.recorded:,}" if replay.recorded > replay.sessions else "")
    if len(replay.checks) == 1 and not named:
        return [for_model(f"{heading}: {_outcome(replay.checks[0])}")]
    said = (f"- {f'[{each.name}] ' * named}{clip(each.check, 100)}: {_outcome(each)}" for each in replay.checks)
    return [f"{heading}:", *map(for_model, said)]


def unit_words(unit: str) -> tuple[str, str]:
    """Return the singular and the plural."""
    return _PLURALS.get(unit, (unit, f"{unit}s"))


def _outcome(result: CheckReplay) -> str:
    singular, plural = unit_words(result.unit)
    if not result.chances:
        return f"there is nothing to try it on, as {result.unknown or f'no {singular} is recorded'}."
    chances = counted(result.chances, singular, plural)
    rest = f" Some could not be tried, as {result.unknown}." if result.unknown else ""
    if not result.firings:
        return f"it would not have fired, in {chances}.{rest}"
    sessions = "" if result.unit == "session with edits" else f", in {counted(len(result.sessions), 'session')}"
    examples = list(dict.fromkeys(map(example, result.firings)))[:_MOST_EXAMPLES]
    such_as = f", such as {' and '.join(examples)}" if examples else ""
    wide = (
        " That is nearly all the time, which usually means that a check is too wide: narrow it, unless that is meant."
        if result.is_too_wide
        else ""
    )
    return f"it would have fired at {len(result.firings):,} of {chances}{sessions}{such_as}.{wide}{rest}"


def example(firing: Firing) -> str:
    if firing.changed:
        return f"{firing.place} after {clip(firing.changed, 100)} changed"
    return f"{as_code(clip(firing.quote, 60))} in {firing.place}" if firing.quote else firing.place
