"""A check as a model or a person wrote it, turned into the form to store, or refused with the right form."""

import json
import re
from difflib import get_close_matches
from typing import Any

from toldonce import limits
from toldonce.checks.firing import require_able_to_fire
from toldonce.errors import BadInput, TooLarge
from toldonce.model.checks import FINISH, VERBS
from toldonce.text.globs import alternatives

__all__ = ["normalised", "require_able_to_fire"]

_FORMS = {
    "never_run": '{"never_run": ["git push --force"]}',
    "never_edit": '{"never_edit": ["db/migrations/"]}',
    "never_create": '{"never_create": ["*.js"]}',
    "never_write": '{"never_write": "TODO|FIXME", "in": ["src/"], "example": "# TODO"}',
    "never_remove": '{"never_remove": "assert", "in": ["tests/"], "example": "assert ok"}',
    "never_code": '{"never_code": "$X as any", "in": ["*.ts"], "example": "f(x as any)"}',
    "never_call": '{"never_call": ["mcp__github__merge*"]}',
    "never_say": '{"never_say": "(?i)should work", "example": "It should work now."}',
    "must_read": '{"must_read": ["docs/api.md"], "in": ["src/api/"]}',
    "must_run": '{"must_run": ["pnpm lint"], "in": ["*.ts"], "before": ["git commit"]}',
    "must_change": '{"must_change": ["CHANGELOG.md"], "in": ["src/"]}',
    "must_confirm": '{"must_confirm": true, "in": ["src/"]}',
}
_KEYS = {
    "in": "globs",
    "not_in": "globs",
    "matching": "regex",
    "unless": "regex",
    "before": "commands",
    "branches": "globs",
    "example": "text",
}
# What a word that is spelled quite otherwise most likely stands for.
_MEANT = {
    **dict.fromkeys(("path", "paths", "files", "glob", "globs", "include", "when"), "in"),
    **dict.fromkeys(("exclude", "excludes", "except", "ignore", "ignores"), "not_in"),
    **dict.fromkeys(("regex", "pattern", "if", "contains"), "matching"),
    **dict.fromkeys(("forbid", "forbids", "command", "commands"), "never_run"),
    **dict.fromkeys(("never_delete", "never_change", "never_modify", "never_touch"), "never_edit"),
    **dict.fromkeys(("never_add", "never_use", "never_import"), "never_write"),
    **dict.fromkeys(("must_update", "must_edit", "must_write"), "must_change"),
}
_OF_THE_ENTRY = ("enforce", "until", "name", "text", "why", "message", "reason", "description")
_ENDS = "finishing finished stop stopping end ending done complete completion turn task reply respond response"
_MOMENTS = {
    **dict.fromkeys((FINISH, *_ENDS.split()), FINISH),
    **dict.fromkeys(("commit", "commits", "committing"), "git commit"),
    **dict.fromkeys(("push", "pushes", "pushing"), "git push"),
    **dict.fromkeys(("pr", "pull request"), "gh pr create"),
}
_FILLERS = {"before", "pre", "on", "at", "when", "the", "a", "each", "every", "you", "of"}
_RULE_KEYS = {"rule", "pattern", "kind", "regex", "all", "any", "not", "inside", "has", "follows", "precedes"}
_CONFIG_KEYS = ("rule", "constraints", "utils", "transform")


def normalised(check: object) -> dict[str, Any]:
    """Return the form to store: the verb, then the keys that are set. Raise `BadInput` for what cannot be read so."""
    given = _keys(_object(check))
    verbs = [name for name in given if name in VERBS]
    if len(verbs) > 1:
        raise BadInput(f"A check has one verb, and this has {' and '.join(verbs)}. Make a check of each.")
    if not verbs:
        raise BadInput(f"A check needs one verb with a value, as in {_FORMS['never_run']}. Verbs: {', '.join(VERBS)}.")
    verb = verbs[0]
    stored = {verb: _value(verb, VERBS[verb].value, given[verb], verb)}
    for key in (key for key in _KEYS if key in given):
        if key not in VERBS[verb].keys:
            raise BadInput(f"`{key}` means nothing beside {verb}, which takes {', '.join(VERBS[verb].keys)}.")
        stored[key] = _value(key, _KEYS[key], given[key], verb)
    if "before" in stored:
        stored["before"] = list(dict.fromkeys(map(_moment, stored["before"])))
    return stored


def _moment(cue: str) -> str:
    """Return the moment that a word such as `finsh` or `committing` stands for, and any other cue as it is."""
    if cue == "pre-commit" or not re.fullmatch(r"[A-Za-z][A-Za-z _-]*", cue):  # the first is a program too
        return cue
    words = [word for word in re.split(r"[ _-]+", cue.lower()) if word not in _FILLERS]
    if words and all(_MOMENTS.get(word) == FINISH for word in words):
        return FINISH
    said = " ".join(words)
    near = get_close_matches(said, (FINISH, "finishing", "commit", "committing"), 1, 0.81) if len(words) == 1 else []
    return _MOMENTS.get(said) or (_MOMENTS[near[0]] if near else cue)


def _object(check: object) -> dict[Any, Any]:
    if isinstance(check, str):
        _require_size("A check", len(check), limits.CHECK_CHARACTERS)
        try:
            check = json.loads(check.lstrip("\ufeff"), strict=False)
        except RecursionError:
            raise TooLarge(f"A check may be nested {limits.CHECK_NESTING} levels deep at most.") from None
        except ValueError as error:
            hint = " Write each backslash twice." if "escape" in str(error) else ""
            raise BadInput(f"A check is a JSON object, such as {_FORMS['never_run']}: {error}.{hint}") from None
    if not isinstance(check, dict):
        raise BadInput(f"A check is an object with one verb, such as {_FORMS['never_run']}.")
    _require_plain_data(check)
    return check


def _require_plain_data(check: dict[Any, Any]) -> None:
    size = 0
    pending: list[tuple[object, int]] = [(check, 1)]
    while pending:
        value, depth = pending.pop()
        size += 1 + (len(value) if isinstance(value, str) else 0)
        _require_size("A check", size, limits.CHECK_CHARACTERS)
        if isinstance(value, dict | list | tuple):
            if depth > limits.CHECK_NESTING:
                raise TooLarge(f"A check may be nested {limits.CHECK_NESTING} levels deep at most.")
            pending += [(part, depth + 1) for part in ((*value, *value.values()) if isinstance(value, dict) else value)]
        elif isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
            raise BadInput("A check holds a NUL or half of a surrogate pair, which is no text.")
        elif not isinstance(value, str | int | None):
            raise BadInput(f"A check holds a {type(value).__name__} where text is needed. Put it in quotes.")


def _keys(check: dict[Any, Any]) -> dict[str, Any]:
    """Return what is set, under the names that we know."""
    known = {name.replace("_", ""): name for name in (*VERBS, *_KEYS)}
    given: dict[str, Any] = {}
    for key, value in check.items():
        name = known.get(re.sub(r"[\s_-]", "", str(key).lower()))
        is_regex = name in ("matching", "unless", "never_write", "never_remove", "never_say")
        if _is_empty(value if is_regex else [value]):  # to a regex, a space means something
            continue
        if not name:
            raise BadInput(f"A check has no verb or key {str(key)[:40]!r}. {_instead_of(str(key).lower())}")
        if name in given:
            raise BadInput(f"A check has `{name}` twice. Give it once.")
        given[name] = value
    return given


def _is_empty(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(_is_empty(item.strip() if isinstance(item, str) else item) for item in value)
    return value is None or value is False or value in ("", {})


def _instead_of(key: str) -> str:
    if key in _OF_THE_ENTRY:
        return "That belongs to the entry, not to its check."
    nearest = _MEANT.get(key) or next(iter(get_close_matches(key, [*VERBS, *_KEYS], 1, 0.7)), None)
    if nearest:
        return f"Did you mean `{nearest}`" + (f", as in {_FORMS[nearest]}?" if nearest in VERBS else "?")
    return f"The verb is the key, as in {_FORMS['never_run']}. Verbs: {', '.join(VERBS)}. Keys: {', '.join(_KEYS)}."


def _value(key: str, kind: str, value: Any, verb: str) -> Any:
    if kind == "true":
        if str(value).strip().lower() not in ("true", "yes", "1"):
            raise BadInput(f"{verb} takes true, as in {_FORMS[verb]}. The entry's text says what to confirm.")
        return True
    if kind == "code" and isinstance(value, list | tuple):
        parts = [_value(key, kind, part, verb) for part in value if not _is_empty(part)]
        rules = [{"pattern": part} if isinstance(part, str) else part for part in parts]
        return {"any": rules} if parts[1:] else parts[0]
    if kind == "code" and (rule := _rule_object(value)):
        return rule
    if isinstance(value, str) and kind in ("commands", "globs", "tools") and re.match(r'\s*\[\s*"', value):
        value = _from_json(value)
    texts = [item for item in (value if isinstance(value, list | tuple) else [value]) if not _is_empty(item)]
    if not (texts and all(isinstance(text, str) for text in texts) and (kind == "regex" or "".join(texts).strip())):
        wanted = {"regex": "a regex", "text": "text", "code": "a pattern or a rule object"}.get(kind)
        raise BadInput(f"`{key}` takes {wanted or 'a list of ' + kind}. A whole check: {_FORMS[verb]}.")
    if kind == "text":
        return "\n".join(texts)
    if kind == "code":
        return texts[0].strip()
    if kind == "regex":
        # In JSON, \b with one backslash is a backspace.
        regex = (texts[0] if len(texts) == 1 else "|".join(f"(?:{text})" for text in texts)).replace("\b", r"\b")
        _require_size(f"The regex of `{key}`", len(regex), limits.REGEX_CHARACTERS)
        return regex
    if kind != "commands":
        texts = [part for text in texts for part in _split(text)]
    if kind == "tools":  # names are matched without braces
        texts = [name for text in _items(key, texts) for name in alternatives(text) or [text]]
    return _items(key, texts)


def _items(key: str, texts: list[str]) -> list[str]:
    items = list(dict.fromkeys(text.strip() for text in texts if text.strip()))
    if len(items) > limits.LIST_ITEMS:
        raise TooLarge(f"`{key}` may have {limits.LIST_ITEMS} items at most.")
    _require_size(f"An item of `{key}`", max(map(len, items)), limits.ITEM_CHARACTERS)
    return items


def _split(globs: str) -> list[str]:
    """Return the globs of `*.ts, *.tsx`. A comma in braces or brackets, or after a backslash, divides nothing."""
    parts = re.split(r"\n|(?<!\\),(?![^{]*\}|[^[]*\])", globs)
    return parts if any(part.strip() for part in parts) else [globs]


def _rule_object(value: object) -> dict[str, Any] | None:
    if isinstance(value, str):
        value = _from_json(value)
        if not (isinstance(value, dict) and _RULE_KEYS & set(value)):
            return None
        _require_plain_data({"": value})
    if not isinstance(value, dict):
        return None
    rule: dict[str, Any] = json.loads(json.dumps(value))
    if "rule" not in rule:
        return {key: part for key, part in rule.items() if key != "language"}
    if "files" in rule or "ignores" in rule:
        raise BadInput("A rule object cannot choose its files. Put `files` in the check's `in`, `ignores` in `not_in`.")
    if misplaced := sorted(_RULE_KEYS & set(rule) - {"rule"}):
        raise BadInput(f"`{misplaced[0]}` means nothing beside `rule`. Put it inside.")
    return {key: rule[key] for key in _CONFIG_KEYS if rule.get(key) or key == "rule"}


def _from_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _require_size(what: str, size: int, most: int) -> None:
    if size > most:
        raise TooLarge(f"{what} may have {most:,} characters at most. Split it into several checks.")
