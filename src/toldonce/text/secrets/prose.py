"""Secrets that a sentence hands over without naming them: `it wants a password, so try X`, `you can get in with X`."""

from collections.abc import Iterator

from toldonce.text.secrets.names import is_modifier, is_public_id
from toldonce.text.secrets.spans import VALUE, Span, value_span
from toldonce.text.secrets.values import FUNCTION_WORDS, Look, compiled, is_numbered_name, look_of

KEYWORDS = (
    *("pas", "pw", "cred", "log", "sign", "lock", "get ", "gets ", "ssh", "sudo", "wifi", "wi-fi", "vpn", "prompt"),
    *("protect", "open", "account", "auth", "crypt", "keystore"),
)
_PASSWORD = r"(?i)(?<![\w/-])(?:pass(?:word|wd|phrase|code|wort)|pwd?|creds|credentials|mot de passe)(?![\w/-])"
# Getting in, or being asked for what lets one in.
_ENTERING = (
    r"(?i)\b(?:(?:log(?:g?ed|g?ing)?|sign(?:ed|ing)?|gets?|got|ssh)(?: you| me| us)?[ -]?(?:in|into|on|onto)"
    r"|unlock\w*|locked|sudo|prompt(?:s|ed)|protected|auth(?= to)|authenticates?|decrypts?)\b"
)
_GUARDED = r"(?i)\b(?:wi-?fi|vpn|keystore|account|opens with|b?crypt|encrypted)\b"
_HANDING = (
    r"(?:\b(?i:(?P<typed>enter|type|put|paste|input|it['’]?s|it is|that['’]s|c['’]est)"
    r"|try|tried|uses?|using|with|wants|needs?|takes|send|both"
    r"|(?P<changed>to|from))(?: just| now| in)? |(?P<mark>[:,+/] |[(,] ?(?=[\"'])))"
    r"(?=[\"'`]?[^\s\"'`]{0,30}?[\d!@#$%&*])"
)
_SUBJECT = (
    r"(?<![^\s(])[^\s]{6,60}+"
    r"(?= (?:(?:should|will|still|also) )?(?:works?|gets?|lets?|unlocks?|opens?|is what|is the one)\b)"
)
_CHANGING = r"(?i)\b(?:chang|reset|set|rotat|updat|switch)"
_FOLLOWING = r"""["'`]?(?: ([a-z]+))?"""
# Both cases, a digit and a sign, as password policies ask, in a word that is no code, address or reference.
_BY_POLICY = (
    r"""(?<![^\s"'`(:=>,])(?=[\w-]{0,30}[!@#$%^&*])(?![\w-]{1,30}[#@%]v?\d{1,3}\b|\w{1,30}#(?!(?:19|20)\d\d\b))"""
    r"""[A-Za-z\d][\w!@#$%^&*-]{7,31}+(?=[.,;)]{0,2}(?:[\s"'`]|\Z))"""
)
_AFTER_A_USER = (
    r"(?:@[a-z\d.-]{1,60}\.[a-z]{2,12}[`'\"]?(?:,? | [/|+-] | and |:)"
    r"|(?<![\w-])(?:[ul]|un|usr|user|login) ?[:=] ?\S{1,60}\s{1,3}(?:[/|] )?(?P<named>p ?[:=] ?))"
)
_BEFORE_CHARACTERS, _AFTER_CHARACTERS = 140, 70


def handed_secrets(text: str) -> Iterator[Span]:
    """Yield the place of each value that is entered, tried or used where the talk is of passwords or of getting in."""
    for join in compiled(_HANDING).finditer(text):
        if not (span := _unusual_value(text, join.end())):
            continue
        value, following = text[span[0] : span[1]], compiled(_FOLLOWING).match(text, span[1])
        if following and following[1] and following[1] not in FUNCTION_WORDS and following[1] != "first":
            continue  # it says what kind of thing the next word is
        if (is_numbered_name(value) and not join["typed"]) or is_public_id(text, span[0]):
            continue
        before = text[max(0, join.start() - _BEFORE_CHARACTERS) : join.start()]
        if join["changed"] and not compiled(_CHANGING).search(before[-60:]):
            continue
        around = _around(text, span, whole_lines=not join["mark"])
        if _speaks_of_a_password(around) or compiled(_ENTERING).search(around):
            is_loose = join["mark"] and (join["mark"] != ": " or text[span[1] : span[1] + 1].strip(".\n"))
            least = Look.PASSWORD if is_loose and not join["mark"].startswith(("+", "(")) else Look.MIXED
        else:
            is_used = not join["changed"] and (not join["mark"] or text[join.end()] in "\"'")
            least = Look.PASSWORD if is_used and compiled(_GUARDED).search(around) else Look.NEVER
        if look_of(value) >= least:
            yield span
    for subject in compiled(_SUBJECT).finditer(text) if compiled(_ENTERING).search(text) else ():
        span = _unusual_value(text, subject.start())
        is_a_name = span and (is_numbered_name(text[span[0] : span[1]]) or is_public_id(text, span[0]))
        if span and not is_a_name and compiled(_ENTERING).search(text, span[1], span[1] + _AFTER_CHARACTERS):
            yield span


def passwords_by_policy(text: str) -> Iterator[Span]:
    """Yield the place of each word that needs no telling word, as hardly anything but a password is spelled so."""
    for word in compiled(_BY_POLICY).finditer(text):
        value = word[0]
        has_all_sorts = value not in (value.lower(), value.upper()) and any(map(str.isdigit, value))
        is_encoded = compiled(r"\*\*|^\d+\*|%[\dA-F]{2}|%[sdf]\b|\$\w+$|[\w-]+\*$|\^\d|\w\*\d").search(value)
        if (
            has_all_sorts
            and not is_encoded
            and not is_numbered_name(value.rstrip("!"))
            and look_of(value) >= Look.PASSWORD
        ):
            yield word.span()


def passwords_after_users(text: str) -> Iterator[Span]:
    """Yield the place of the password in `ann@example.org / X` and `u: ann p: X`."""
    position = 0
    while user := compiled(_AFTER_A_USER).search(text, position):
        position = user.end()
        if span := _unusual_value(text, position):
            position = span[1]
            value = text[span[0] : span[1]]
            is_plain = user["named"] or (user[0].endswith(("/ ", ":")) and not compiled(r"[/.]").search(value))
            if compiled(r"\b(?:scp|rsync) ").search(text, max(0, user.start() - 100), user.start()):
                continue  # a path on that host
            if is_plain or (look_of(value) is Look.PASSWORD and not is_numbered_name(value) and "/" not in value):
                yield span


def _unusual_value(text: str, start: int) -> Span | None:
    match = compiled(VALUE).match(text, start)
    is_one_word = match and not compiled(r"[ /]|\w[=:]\w|\((?!\d)|%[\dA-F]{2}|\d\.\d+\W*$|^[$@&*!#]+\D+$").search(
        match["secret"]
    )
    return value_span(match, Look.MIXED) if match and is_one_word else None


def _around(text: str, span: Span, *, whole_lines: bool) -> str:
    """Return the words on both sides of a value, within its paragraph or else its line."""
    end = "\n\n" if whole_lines else "\n"
    before, after = text[max(0, span[0] - _BEFORE_CHARACTERS) : span[0]], text[span[1] : span[1] + _AFTER_CHARACTERS]
    return f"{before.rpartition(end)[2]}… {after.partition(end)[0]}"


def _speaks_of_a_password(text: str) -> bool:
    return any(not is_modifier(text, word.end()) for word in compiled(_PASSWORD).finditer(text))
