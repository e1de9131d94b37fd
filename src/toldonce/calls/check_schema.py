"""A check as a JSON Schema: one flat object, since some model APIs refuse `anyOf` and objects without properties."""

from typing import Any

from toldonce.model.checks import VERBS

LIST_KEYS = (
    *(name for name, verb in VERBS.items() if verb.value in ("commands", "globs", "tools")),
    *("in", "not_in", "before", "branches"),
)
# All that a model knows of checks. Every character is sent with each request.
KEYS = {
    "never_run": "commands like 'git push --force', no regex; other spellings match",
    "never_edit": "globs of files not to change or delete",
    "never_create": "globs of new files not to make",
    "never_write": "regex for one added line (RE2: no lookaround)",
    "never_remove": "regex for one removed line",
    "never_code": "ast-grep pattern for added code: '$X as any'",
    "never_call": "globs of tool names: 'mcp__github__merge*'",
    "never_say": "regex for the closing message",
    "must_read": "files, one of which is read before an edit",
    "must_run": "commands, one of which must succeed after edits. One check for each step",
    "must_change": "globs, one of which must change along with edits",
    "must_confirm": "asks once after edits, for a step that needs judgement",
    "in": "globs of the edited files that count",
    "not_in": "globs of exempt files",
    "matching": "regex that the command, line or input must also have",
    "unless": "regex that exempts it: '--draft'",
    "before": "when a must_ check is due: commands, or 'finish' (default)",
    "branches": "only on these branches",
    "example": "text that breaks it; required with a regex verb or never_code",
}
_SELF_EVIDENT = ("never_create", "never_remove", "not_in", "branches")  # to a model, beside the others


def check_schema(*, described: bool) -> dict[str, Any]:
    said = {key: {"description": words} for key, words in KEYS.items() if described and key not in _SELF_EVIDENT}
    properties = {key: _type_of(key) | said.get(key, {}) for key in KEYS}
    return {"type": "object", "properties": properties}


def _type_of(key: str) -> dict[str, Any]:
    if key in LIST_KEYS:
        return {"type": "array", "items": {"type": "string"}}
    return {"type": "boolean" if key == "must_confirm" else "string"}
