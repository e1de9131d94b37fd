"""The one redactor, for everything that reaches the disk or leaves the machine.

It is our own because every hook runs it, and the scanning libraries take milliseconds a call.

Redact before cutting a text: half a secret no longer looks like one. A pattern runs, and is compiled, only when one of
its keywords occurs. Nothing may be known again by its redacted text alone, as a later redactor masks other words.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from toldonce.system.per_call import once_a_call
from toldonce.text.display import encodable, printable
from toldonce.text.hidden import without_hidden
from toldonce.text.secrets import prose, tables
from toldonce.text.secrets.commands import STATEMENTS, option_secrets
from toldonce.text.secrets.formats import FORMATS
from toldonce.text.secrets.names import named_secrets
from toldonce.text.secrets.private import private_text
from toldonce.text.secrets.spans import Span
from toldonce.text.secrets.telling_words import names_a_secret
from toldonce.text.secrets.values import compiled, is_noise


class _Finder(NamedTuple):
    label: str
    keywords: tuple[str, ...]  # lower case
    spans: Callable[[str], Iterable[Span]]


# The surest come first, since the first to find a secret names its kind.
_RULES = (
    _Finder("private", ("<private>",), private_text),
    *(_Finder(rule.label, rule.keywords, rule.spans) for rule in (*FORMATS, *STATEMENTS)),
    _Finder("password", (" -", " /p"), option_secrets),
    _Finder("secret", ("",), named_secrets),
    _Finder("secret", tables.KEYWORDS, tables.column_secrets),
    _Finder("password", ("@", "p:", "p=", "p =", "p :"), prose.passwords_after_users),
    _Finder("password", prose.KEYWORDS, prose.handed_secrets),
    _Finder("password", tuple("!@#$%^&*"), prose.passwords_by_policy),
)
_TELLING_WORD = (
    r"passw|passphrase|secret|token|credential|key(?![a-z]{2})|authorization|(?<![a-z])(?:auth|pat|salt)(?![a-z])"
    r"|cipher|fernet|private-lines|session_?id|密码|密钥|パスワード|пароль|contraseña|mot de passe"
)
_PUBLIC_BEFORE = r"(?:ssh-[\w-]+ |nistp\d+ |sha\d+[:=]|base64,|public.?key\W{1,4}(?:is )?)$"
MARKER = r"\[REDACTED:[a-z-]+\]"
_COLOUR_CODE = r"\x1b\[[\d;]{0,20}[mK]"
_NEARBY_CHARACTERS = 60
_MOST_PASSES = 8


@once_a_call
def redact(text: str) -> str:
    """Return the text without hidden characters, and with `[REDACTED:kind]` for each secret and `<private>` span.

    Redacting again changes nothing.
    """
    text = _masked_throughout(without_hidden(encodable(text)))
    # Control codes are stored, but never shown. They go only where they keep a secret from being recognised.
    if (shown := as_shown(text)) != text.replace("\r", ""):
        masked = _masked_throughout(shown)
        return text if masked == shown else masked
    return text


def as_shown(text: str) -> str:
    """Return the text without all that `redact` may take out of it besides secrets."""
    return printable(compiled(_COLOUR_CODE).sub("", text) if "\x1b" in text else text)


def _masked_throughout(text: str) -> str:
    # With one secret gone, what is left may read as another.
    for _ in range(_MOST_PASSES if len(text) >= 6 else 0):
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
    marker = compiled(MARKER)
    after, before = marker.findall(redact(text)), marker.findall(text)
    return sorted(mask[len("[REDACTED:") : -1] for mask in set(after) if after.count(mask) > before.count(mask))


def holds_a_secret(value: Any) -> bool:
    """Return whether redacting plain JSON data would mask anything."""
    return repr(redact_value(value)).count("[REDACTED:") > repr(value).count("[REDACTED:")


def strings_in(value: object) -> Iterator[str]:
    """Yield every string of JSON data, at any depth. Keys are left out."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings_in(member)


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
