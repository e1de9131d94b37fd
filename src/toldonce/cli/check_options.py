"""Checks on the command line: `--check` with JSON or YAML, or a single one spelled out as options."""

import argparse
import json
from typing import Any

from toldonce import limits
from toldonce.calls.check_schema import KEYS, LIST_KEYS
from toldonce.calls.new_checks import with_flags
from toldonce.errors import BadInput
from toldonce.model.checks import VERBS

_PREFIX = "_check_"
_FORM = "Write it as JSON or YAML, like '{never_edit: [db/migrations/]}', with a regex or a glob in quotes"
_METAVARS = {"commands": "COMMAND", "globs": "GLOB", "tools": "TOOL", "regex": "REGEX", "code": "PATTERN"}
_KEY_METAVARS = {"before": "COMMAND", "matching": "REGEX", "unless": "REGEX", "example": "TEXT"}


def add_check_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check",
        "--checks",
        dest=f"{_PREFIX}objects",
        action="append",
        metavar="CHECK",
        help="a check as JSON or YAML, like '{never_edit: [db/migrations/]}'; may be repeated; '[]' for none",
    )
    group = parser.add_argument_group("one check without JSON", "a verb, and any of the options that narrow it")
    for key, words in KEYS.items():
        flag = _flag(key)
        if key == "must_confirm":
            group.add_argument(flag, dest=_PREFIX + key, action="append_const", const=True, help=words)
        else:
            metavar = _METAVARS[VERBS[key].value] if key in VERBS else _KEY_METAVARS.get(key, "GLOB")
            group.add_argument(flag, dest=_PREFIX + key, action="append", metavar=metavar, help=words)


def with_values_attached(arguments: list[str]) -> list[str]:
    """Return `--unless --draft` as `--unless=--draft`, since argparse takes any word with a dash for an option."""
    keys = {_flag(key): key for key in KEYS if key != "must_confirm"}
    attached: list[str] = []
    for word in arguments:
        key = keys.get(attached[-1]) if attached and "--" not in attached else None
        # No command, glob or tool starts with two dashes, so there the value was left out.
        if key and word.startswith("-") and word != "--" and not (key in LIST_KEYS and word.startswith("--")):
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached


def _flag(key: str) -> str:
    return "--on-branch" if key == "branches" else f"--{key.replace('_', '-')}"  # the entry has --branches


def given_checks(parsed: argparse.Namespace) -> list[Any] | None:
    """Return the checks that the options give, or None if they say nothing of checks."""
    given = {name.removeprefix(_PREFIX): values for name, values in vars(parsed).items() if name.startswith(_PREFIX)}
    given = {key: values for key, values in given.items() if values}
    if not given:
        return None
    checks = [check for text in given.pop("objects", ()) for check in parse_checks(text)]
    return [*checks, _spelled_out(given)] if given else checks


def _spelled_out(given: dict[str, list[Any]]) -> dict[str, Any]:
    verbs = [key for key in given if key in VERBS]
    if not verbs:
        raise BadInput("These options narrow a check, so they need its verb, such as --never-edit. See --help.")
    repeated = [key for key, values in given.items() if values[1:] and key not in LIST_KEYS]
    if verbs[1:] or repeated:
        flags = " and ".join(f"--{key.replace('_', '-')}" for key in repeated or verbs)
        raise BadInput(f"{flags}: options spell out one check only. Give each further one with --check.")
    return {key: values if key in LIST_KEYS else values[0] for key, values in given.items()}


def parse_checks(text: str) -> list[Any]:
    if len(text) > limits.CHECKS_CHARACTERS:
        raise BadInput(f"--check has {len(text):,} characters, and the limit is {limits.CHECKS_CHARACTERS:,}.")
    if text.strip().lower() == "none":
        return []
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = _yaml(text)
    checks = value if isinstance(value, list) else [value]
    if not all(isinstance(check, dict) for check in checks):
        raise BadInput(f"--check takes an object. {_FORM}.")
    return checks


def _yaml(text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        # Every value stays text, so that a branch 1.10 is not 1.1.
        return with_flags(YAML(typ="base", pure=True).load(text))
    except (YAMLError, RecursionError, TypeError) as error:
        raise BadInput(
            f"--check cannot be read: {getattr(error, 'problem', 'it is nested too deeply')}. {_FORM}."
        ) from None
