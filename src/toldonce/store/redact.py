"""The one redactor, for everything that reaches the disk or leaves the machine.

It is our own because every hook runs it: it takes about 0.3 ms, where the scanning libraries take 3 to 8.

Redact before cutting a text: half a secret no longer looks like one. A pattern runs, and is compiled, only when one of
its keywords occurs. Known gap: a secret with no vendor prefix and no telling word beside it is not recognised.

`text.secret_formats` finds secrets by their format or their place in a command, `text.secret_names` by a telling word,
and both ask `text.secret_values` how much a value looks like a secret.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from toldonce.text.display import encodable
from toldonce.text.secret_formats import RULES, option_secrets
from toldonce.text.secret_names import Span, named_secrets, names_a_secret
from toldonce.text.secret_values import compiled, is_noise


class _Finder(NamedTuple):
    label: str
    keywords: tuple[str, ...]  # lower case
    spans: Callable[[str], Iterable[Span]]


# The surest come first, since the first to find a secret names its kind.
_RULES = (
    *(_Finder(rule.label, rule.keywords, rule.spans) for rule in RULES),
    _Finder("password", (" -", " /p"), option_secrets),
    _Finder("secret", ("",), named_secrets),
)
_TELLING_WORD = (
    r"passw|passphrase|secret|token|credential|key(?![a-z]{2})|authorization|(?<![a-z])(?:auth|pat|salt)(?![a-z])"
    r"|private-lines|session_?id|密码|密钥|パスワード|пароль|contraseña|mot de passe"
)
_PUBLIC_BEFORE = r"(?:ssh-[\w-]+ |nistp\d+ |sha\d+[:=]|base64,|public.?key\W{1,4}(?:is )?)$"
_MARKER = r"\[REDACTED:([a-z-]+)\]"
_NEARBY_CHARACTERS = 60
_MOST_PASSES = 8


def redact(text: str) -> str:
    """Return the text with each secret replaced by `[REDACTED:kind]`. Redacting again changes nothing."""
    text = encodable(text)
    # With one secret gone, what is left may read as another.
    for _ in range(_MOST_PASSES if len(text) >= 8 else 0):
        text, before = _one_pass(text), text
        if text == before:
            break
    return text


def _one_pass(text: str) -> str:
    lowered = text.lower()
    for rule in _RULES:
        for keyword in rule.keywords:
            if keyword in lowered:
                text = _masked(text, rule.spans(text), rule.label)
                break
    return _without_noise(text)


def redact_value(value: Any) -> Any:
    """Redact every string of plain JSON data, and a value that only its key shows to be a secret."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list | tuple):
        return [redact_value(item) for item in value]
    if isinstance(value, dict):
        return {redact(str(key)): _redact_member(str(key), item) for key, item in value.items()}
    return value


def secrets_in(text: str) -> list[str]:
    """Return the kinds of secret that the text still holds."""
    marker = compiled(_MARKER)
    after, before = marker.findall(redact(text)), marker.findall(text)
    return sorted({label for label in after if after.count(label) > before.count(label)})


def _redact_member(key: str, value: Any) -> Any:
    if isinstance(value, str) and names_a_secret(key):
        pair = f'{key}="{value}"'
        if redact(pair) != pair:
            return "[REDACTED:secret]"
    return redact_value(value)


def _masked(text: str, spans: Iterable[Span], label: str) -> str:
    pieces, copied = [], 0
    for start, end in sorted(spans):
        if start < copied:
            copied = max(copied, end)
        elif not _is_in_a_marker(text, start):
            pieces += [text[copied:start], f"[REDACTED:{label}]"]
            copied = end
    return "".join([*pieces, text[copied:]])


def _is_in_a_marker(text: str, position: int) -> bool:
    start = text.rfind("[REDACTED", max(0, position - 30), position + len("[REDACTED"))
    return start >= 0 and "]" not in text[start:position]


def _without_noise(text: str) -> str:
    """Redact a long random word that soon follows a telling word or a secret, however the two are joined."""
    pieces, copied, before = [], 0, ""
    for match in compiled(
        r"""(?<![^\s"'`=:：>,(|*])(?!//|sha\d+-|0x[0-9A-Fa-f]{40}\b)[A-Za-z0-9+/_-]{20,}+={0,2}"""
    ).finditer(text):
        if not is_noise(match[0][:200]):
            continue
        gap = text[max(copied, match.start() - _NEARBY_CHARACTERS) : match.start()]
        nearby = (before + gap)[-_NEARBY_CHARACTERS:].lower()
        if compiled(_TELLING_WORD).search(nearby) and not compiled(_PUBLIC_BEFORE).search(nearby):
            pieces += [text[copied : match.start()], "[REDACTED:secret]"]
            copied, before = match.end(), pieces[-1]
    return "".join([*pieces, text[copied:]])
