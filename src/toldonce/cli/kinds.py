"""The kind of an entry that a person saves with `toldonce remember "text"` alone."""

from toldonce.errors import BadInput
from toldonce.exchange.passages import passages_in
from toldonce.model.entry import WRITTEN_KINDS, WrittenKind

_KIND_OF_AN_OPTION: dict[str, WrittenKind] = {
    "verdict": "hypothesis",
    "due": "task",
    "progress": "task",
    "forbids": "rule",
    "checks": "rule",
}
_READ_CHARACTERS = 2000


def kind_of(given: dict[str, object]) -> WrittenKind:
    """Return the kind that an option implies. Else an order is a rule, as in an import, and the rest an observation."""
    text = str(given["text"])
    if (word := text.strip().lower()) in WRITTEN_KINDS:
        raise BadInput(f'The text is missing: toldonce remember {word} "TEXT".')
    if implied := [kind for option, kind in _KIND_OF_AN_OPTION.items() if option in given]:
        return implied[0]
    return (
        "rule"
        if any(passage.is_rule for passage in passages_in(text[:_READ_CHARACTERS], is_a_note=True))
        else "observation"
    )
