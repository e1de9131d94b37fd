"""Content as it may be stored: within the limits, normalised and redacted."""

import json
import math
import re
import zlib
from collections.abc import Container
from typing import Any, get_args

from toldonce import limits
from toldonce.errors import BadInput, TooLarge
from toldonce.model import times
from toldonce.model.checks import Enforce
from toldonce.model.entry import (
    CONTENT_FIELDS,
    LIST_FIELDS,
    NOTE_FIELDS,
    STATE_FIELDS,
    Content,
    Kind,
    Progress,
    Scope,
    Status,
    Verdict,
)
from toldonce.store.redact import MARKER, redact, redact_value
from toldonce.store.redact_checks import redacted_check
from toldonce.text import wordlists
from toldonce.text.display import kebab_case, slug
from toldonce.text.sentences import sentences

_CHOICES = {
    "kind": get_args(Kind),
    "status": get_args(Status),
    "scope": get_args(Scope),
    "enforce": get_args(Enforce),
    "verdict": (*get_args(Verdict), None),
    "progress": (*get_args(Progress), None),
}
_NOTES = (*NOTE_FIELDS, "taken_by", "commit", "branch")
_LISTS = (*LIST_FIELDS, "branches", "steps", "step_ids")
_FILLER = frozenset(wordlists.LEFT_OUT_OF_NAMES.split())
_NEGATIONS = frozenset(wordlists.NEGATIONS.split())
_FIELD_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_MOST_BRACE_CHOICES = 256
_ONLY_HIDDEN = "(only hidden characters)"


def checked(content: Content, stored: Content | None = None) -> Content:
    """Return the content normalised and redacted, or raise `BadInput`.

    Text that is already in the `stored` content stays as it is, so that a newer redactor rewrites nothing unasked.
    """
    values, before = dict(vars(content)), vars(stored) if stored else {}
    for field, choices in _CHOICES.items():
        if values[field] not in choices:
            raise BadInput(f"{field} cannot be {values[field]!r}. Use one of: {', '.join(filter(None, choices))}.")
    values["text"] = _text(content, [before.get("text")])
    for field in _NOTES:
        values[field] = checked_note(values[field], field, [before.get(field)])
    values["tags"] = _tags(content.tags, before.get("tags", ()))
    for field in _LISTS:
        values[field] = _items(values[field], field, before.get(field, ()))
    values["checks"] = _checks(content.checks, before.get("checks", ()))
    for field in ("source", "details", "unknown"):
        if not values[field] or values[field] != before.get(field):
            values[field] = _json_object(values[field], field)
    for name in values["unknown"]:
        if name in CONTENT_FIELDS or not _FIELD_NAME.fullmatch(name):
            raise BadInput(f"{name[:40]!r} cannot be the name of a field.")
    if not content.name or content.name != before.get("name"):
        values["name"] = _name(content.name, values["text"], content.kind)
    values["weight"] = checked_weight(content.weight)
    values["pinned"] = bool(content.pinned)
    _check_globs([*values["paths"], *values["branches"]])
    values.update(_dates(content) | _state(content))
    return Content(**values)


def redacted_again(content: Content) -> Content:
    """Return stored content as it may leave. A newer redactor must not make it unfit to be stored elsewhere."""
    values = redact_value(vars(content) | {"checks": []})
    values["checks"] = list(map(redacted_check, content.checks))
    most = limits.DOCUMENT_CHARACTERS if content.kind == "document" else limits.TEXT_CHARACTERS
    values["text"] = _within(values["text"], content.text, most) if values["text"].strip() else _ONLY_HIDDEN
    if values["text"] != content.text:
        # A name that was made from the text may hold what is now masked there.
        masked = _words(content.text) - _words(values["text"])
        kept = [word for word in values["name"].split("-") if word not in masked]
        if len(kept) <= values["name"].count("-"):
            # The suffix keeps two such names apart, and is too short to tell the secret.
            values["name"] = "-".join([*kept, f"x{zlib.crc32(content.name.encode()) % 100:02}"])
    for field in _NOTES:
        values[field] = values[field] and _within(values[field], getattr(content, field), limits.NOTE_CHARACTERS)
    for field in _LISTS:
        pairs = zip(values[field], getattr(content, field), strict=True)
        values[field] = [_within(item, stored, limits.ITEM_CHARACTERS) for item, stored in pairs]
    return Content(**values)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"['’]", "", text).lower()))


def _within(redacted: str, stored: str, most: int) -> str:
    """Return the text with shorter masks if they took it past its limit."""
    return re.sub(MARKER, "…", redacted) if len(stored) <= most < len(redacted) else redacted


def checked_note(note: str | None, field: str, stored: Container[object] = ()) -> str | None:
    return None if note is None else _bounded(note, field, limits.NOTE_CHARACTERS, stored).strip() or None


def checked_weight(weight: float) -> float:
    if not isinstance(weight, int | float) or math.isnan(weight) or not 0 <= weight <= 1:
        raise BadInput(f"weight cannot be {weight!r}. Give a number from 0 to 1.")
    return float(weight)


def require_whole_reminder(has_start: bool, has_days: bool) -> None:
    if has_start != has_days:
        raise BadInput("remind_from and remind_days go together. Give both or neither.")


def with_its_flag(name: str, text: str) -> str:
    """Return the name with the flag of its ban: one cut from "never git push --force" must not ban all pushing."""
    flag = re.search(r"\s--?([A-Za-z][\w-]{0,20})", "".join(sentences(text[:300])[:1]).partition("; ")[0])
    if not flag or _NEGATIONS.isdisjoint(name.split("-")) or f"-{slug(flag[1])}-" in f"-{name}-":
        return name
    return f"{name}-{slug(flag[1])}"


def _bounded(text: object, field: str, most: int, stored: Container[object] = ()) -> str:
    if not isinstance(text, str):
        raise BadInput(f"{field} must be text, not {type(text).__name__}.")
    if len(text) > most:
        raise TooLarge(f"{field} has {len(text):,} characters, and the limit is {most:,}.")
    # What is stored must pass this check again, when it is revised or imported.
    if text not in stored and len(text := redact(text)) > most:
        raise TooLarge(f"{field} has {len(text):,} characters once its secrets are masked, and the limit is {most:,}.")
    return text


def _text(content: Content, stored: Container[object]) -> str:
    verbatim = content.kind == "document"
    text = _bounded(content.text, "text", limits.DOCUMENT_CHARACTERS if verbatim else limits.TEXT_CHARACTERS, stored)
    if not text.strip():
        raise BadInput("text is empty. Say what there is to remember.")
    return text if verbatim else text.replace("\r\n", "\n").strip()


def _items(items: object, field: str, stored: Container[object]) -> list[str]:
    if not isinstance(items, list | tuple):
        raise BadInput(f"{field} must be a list of strings.")
    if len(items) > limits.LIST_ITEMS:
        raise TooLarge(f"{field} has {len(items):,} items, and the limit is {limits.LIST_ITEMS}.")
    cleaned = (_bounded(item, f"an item of {field}", limits.ITEM_CHARACTERS, stored).strip() for item in items)
    return list(filter(None, cleaned if field == "steps" else dict.fromkeys(cleaned)))


def _tags(tags: Any, stored: Container[object]) -> Any:
    """Return the tags, with those that were made of a heading as `slug` makes them."""
    if not isinstance(tags, list):
        return tags
    return [slug(tag) if isinstance(tag, str) and tag not in stored and tag == kebab_case(tag) else tag for tag in tags]


def _json_object(value: object, field: str) -> Any:
    if not value:
        return None if field == "source" else {}
    if not isinstance(value, dict):
        raise BadInput(f"{field} must be an object.")
    _require_plain_json(value, field, limits.DETAILS_CHARACTERS)
    return redact_value(value)


def _checks(checks: object, stored: Container[object]) -> list[dict[str, Any]]:
    """Return the checks, bounded and otherwise unread: one may have a verb of a newer version."""
    if checks == []:
        return []
    require_bounded_checks(checks)
    kept = (check if check in stored else redacted_check(check) for check in json.loads(json.dumps(checks)))
    return list({json.dumps(check, sort_keys=True): check for check in kept}.values())


def require_bounded_checks(checks: object) -> None:
    if not isinstance(checks, list | tuple) or not all(isinstance(check, dict) for check in checks):
        raise BadInput('checks must be a list of objects, like [{"never_edit": ["db/migrations/"]}].')
    if len(checks) > limits.LIST_ITEMS:
        raise TooLarge(f"checks has {len(checks):,} items, and the limit is {limits.LIST_ITEMS}.")
    # They travel two levels down in `details`.
    _require_plain_json(checks, "checks", limits.CHECKS_CHARACTERS, limits.NESTING - 2)


def _require_plain_json(value: object, field: str, characters: int, depth: int = limits.NESTING) -> None:
    level: list[Any] = [value]
    for _ in range(depth):
        inner = (node.values() if isinstance(node, dict) else node for node in level)
        if not (level := [node for group in inner for node in group if isinstance(node, dict | list | tuple)]):
            break
    else:
        raise TooLarge(f"{field} is nested more than {depth} levels deep.")
    try:
        size = len(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise BadInput(f"{field} must be plain JSON: {error}") from None
    if size > characters:
        raise TooLarge(f"{field} has {size:,} characters, and the limit is {characters:,}.")


def _name(given: str, text: str, kind: str) -> str:
    if not given:
        words = [word for word in slug(re.sub(r"['’]|\[REDACTED:[a-z-]+\]", "", text[:300])).split("-") if word]
        made = "-".join([word for word in words if word not in _FILLER][:5])[:48].rstrip("-")
        return with_its_flag(made, text) or kind
    if not (name := slug(_bounded(given, "name", limits.NAME_CHARACTERS))):
        raise BadInput(f"The name {given!r} has no letter or digit. Use a short kebab-case one, like uv-not-pip.")
    return name


def _check_globs(globs: list[str]) -> None:
    for glob in globs:
        if "{" in glob and math.prod(group.count(",") + 1 for group in glob.split("{")[1:]) > _MOST_BRACE_CHOICES:
            raise TooLarge(f"The path cue {glob[:60]!r} expands to more than {_MOST_BRACE_CHOICES} patterns.")


def _dates(content: Content) -> dict[str, str | None]:
    require_whole_reminder(content.remind_from is not None, content.remind_days is not None)
    if content.remind_days is not None and not (
        isinstance(content.remind_days, int) and 1 <= content.remind_days <= 3650
    ):
        raise BadInput(f"remind_days cannot be {content.remind_days!r}. Give a whole number from 1 to 3650.")
    dates = {"happened": content.happened, "remind_from": content.remind_from}
    for field, text in (("due", content.due), ("until", content.until)):
        dates[field] = None if str(text).strip().lower() in ("none", "") else text
    return {field: times.parse_date(str(text), field) if text else None for field, text in dates.items()}


def _state(content: Content) -> dict[str, str | None]:
    for field, kinds in STATE_FIELDS.items():
        if getattr(content, field) and content.kind not in kinds:
            raise BadInput(f"Only a {' or a '.join(kinds)} has a {field}, and this is a {content.kind}.")
    return {
        "progress": (content.progress or "open")
        if content.kind == "task"
        else content.progress
        if content.is_closed
        else None,
        "verdict": content.verdict or ("open" if content.kind == "hypothesis" else None),
    }
