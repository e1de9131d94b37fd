"""How a breach reads: the rule first, since clients cut the rest, then the place and the remedy."""

from collections.abc import Sequence

from toldonce.checks.rules import Breach
from toldonce.model.wording import as_code
from toldonce.text.display import clip, counted, first_few, for_model

_MOST_PLACES = 3
_QUOTE_CHARACTERS = 120


def place(breach: Breach) -> str:
    """Return where it is, in a few words."""
    if breach.path:
        return clip(breach.path, 200) + (f":{breach.line}" if breach.line else "")
    return as_code(clip(breach.quote, _QUOTE_CHARACTERS)) if breach.quote else "the finish"


def lines(breaches: Sequence[Breach]) -> list[str]:
    """Return the indented lines that follow an entry's own."""
    found = list(dict.fromkeys(map(explain, breaches)))
    more = [f"And {counted(len(found) - _MOST_PLACES, 'more place')}."] if len(found) > _MOST_PLACES else []
    return [for_model(f"  {line}") for line in [*found[:_MOST_PLACES], *more]]


def explain(breach: Breach) -> str:
    """Return what is wrong and what to do. It never asks for a revert, which might take another's work with it."""
    check, where = breach.rule.check, place(breach)
    quote = as_code(clip(breach.quote, _QUOTE_CHARACTERS))
    either = " or ".join(as_code(item) for item in check.items[:3])
    files = first_few([clip(path, 100) for path in breach.files], 2)
    match check.verb:
        case "never_run":
            return f"Do not run {where}{_condition(breach)}."
        case "never_call":
            return f"Do not call {where}{' with this input' if check.matching else ''}{_condition(breach)}."
        case "never_say":
            return f"Your message {f'says {quote}' if breach.quote else 'breaks this'}. Put that right, briefly."
        case "never_edit" | "never_create" if breach.is_late:
            deed = "changed" if check.verb == "never_edit" else "made"
            return f"{where} was {deed} by hand. Unless the user asked for that, tell them."
        case "never_edit":
            return f"Leave {where} as it is{_condition(breach)}."
        case "never_create":
            return f"Do not create {where}{_condition(breach)}."
        case "never_write" | "never_code":
            return f"{where} {'now has' if breach.is_late else 'would get'} {quote}. Write it another way."
        case "never_remove" if breach.is_late:
            return f"{where} has lost {quote}. Unless the user asked for that, tell them."
        case "never_remove":
            return f"{where} would lose {quote}. Keep it."
        case "must_read":
            return f"Read {either} before you edit {where}."
        case "must_run":
            return f"Run {either} first: it has not succeeded since {files} changed."
        case "must_change":
            return f"Change {either} too: {files} changed, and that did not."
    return f"See whether this asks anything of you now that {files} changed."


def _condition(breach: Breach) -> str:
    """Return what would make the action right, where that is a plain word such as a flag."""
    unless = breach.rule.check.unless
    is_plain = unless.replace("-", "").replace(" ", "").replace(":", "").replace("_", "").isalnum()
    return f" without {as_code(unless)}" if is_plain else ""
