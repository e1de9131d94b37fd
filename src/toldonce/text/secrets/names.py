"""Secrets that only a telling word gives away, in prose, configuration and code.

The word says what kind of secret it may name, and the join says how surely the value belongs to it. Together they set
the look that the value needs.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from toldonce.text.secrets.values import (
    FUNCTION_WORDS,
    Look,
    compiled,
    has_look,
    look_of,
    pieces_of,
    word_set,
)

Span = tuple[int, int]


class _Needs(NamedTuple):
    """The least look that is masked, for each way to join a name and a value."""

    literal: Look  # `NAME=value`, `name: "value"`
    assigned: Look  # `name: value`, `--name value`, with nothing after it
    stated: Look  # `the name is value`, `use value as the name`
    beside: Look  # `name value`
    near: Look  # later in the sentence


_PASSWORD = _Needs(Look.TERM, Look.WORDS, Look.MIXED, Look.MIXED, Look.PASSWORD)
_SECRET = _Needs(Look.WORDS, Look.WORDS, Look.MIXED, Look.PASSWORD, Look.DIGEST)
_TOKEN = _Needs(Look.MIXED, Look.MIXED, Look.MIXED, Look.PASSWORD, Look.DIGEST)
_CREDENTIALS = _Needs(Look.MIXED, Look.MIXED, Look.MIXED, Look.DIGEST, Look.DIGEST)
_LOGIN = _Needs(Look.PASSWORD, Look.PASSWORD, Look.PASSWORD, Look.DIGEST, Look.NEVER)
_KEY = _Needs(Look.PASSWORD, Look.PASSWORD, Look.PASSWORD, Look.PASSWORD, Look.DIGEST)
# Alone, `pass` is mostly a verb, and `pin` too.
_PASS = _Needs(Look.WORDS, Look.MIXED, Look.MIXED, Look.PASSWORD, Look.NEVER)
_PIN = _Needs(Look.MIXED, Look.MIXED, Look.PASSWORD, Look.NEVER, Look.NEVER)
# A name that goes on after its telling word, such as `PASSWORD_EU` or `PASSWORD_RULES`.
_RELATED = _Needs(Look.MIXED, Look.MIXED, Look.PASSWORD, Look.DIGEST, Look.NEVER)
_VAGUE = _Needs(Look.DIGEST, Look.DIGEST, Look.DIGEST, Look.NEVER, Look.NEVER)

_OTHER_LANGUAGES = {
    **dict.fromkeys(word_set("密码 密碼 口令 パスワード 비밀번호 пароль contraseña hasło"), _PASSWORD),
    **dict.fromkeys(word_set("密钥 令牌 トークン токен ключ"), _TOKEN),
}
_STEMS = (
    *(
        "pas",
        "pw",
        "psw",
        "p/w",
        "psk",
        "secret",
        "token",
        "key",
        "cred",
        "auth",
        "pin",
        "log",
        "sign",
        "code",
        "seed",
        "salt",
    ),
    *("cookie", "bearer", "mnemonic", "phrase", "pat", "dsn", "senha", "kennwort", "wachtwoord", "clave"),
    *("otp", "mdp", "connect", "unlock", "crypt", "hmac", "unseal", "pepper", "combination", "community"),
)
_PASSWORD_ENDINGS = (
    *("password", "passwords", "passwd", "pasword", "passphrase", "passcode", "pwd", "pw", "psk", "mnemonic"),
    *("passwrd", "passowrd", "passw", "pswd", "psswd", "psw", "pword", "passwort", "kennwort", "wachtwoord"),
)
_NEEDS = {
    **dict.fromkeys(word_set("credential credentials cred creds auth"), _CREDENTIALS),
    **dict.fromkeys(word_set("senha passe clave mdp"), _PASSWORD),
    **dict.fromkeys(word_set("authorization bearer authtok"), _TOKEN),
    **dict.fromkeys(word_set("login logins logon signin sign authenticate connect connection hmac"), _LOGIN),
    **dict.fromkeys(word_set("unlock unseal encrypt encrypted decrypt"), _LOGIN),
    **dict.fromkeys(word_set("cookie salt pepper signing seed pat dsn secrets tokens keys"), _VAGUE),
    **dict.fromkeys(word_set("pin otp totp"), _PIN),
}
# The word before `key`, `token`, `code` or `pass` decides whether it names a secret.
_SECRET_KEYS = word_set("""
    api access account admin app application auth client consumer decryption deploy encryption hmac jwt licence license
    master private priv product secret service session shared preshared signing subscription unseal webhook wifi wep wpa
""")
_OTHER_KEYS = word_set("""
    public pub publishable primary foreign sort partition cache idempotency object row unique composite lookup index
    dedup routing shard hash hot map translation issue host gpg pgp
""")
_OTHER_TOKENS = word_set("design pad eos bos unk page next continuation cancellation unexpected")
_SECRET_CODES = word_set("""
    access recovery backup activation unlock security verification invite otp 2fa mfa sms login auth door gate alarm lock
""")
_OWNERS_OF_A_PASS = word_set(
    "my your db database mysql postgres root admin user wifi vpn ssh sudo ftp smtp key keystore"
)
_NOT_PASSWORDS = word_set("by com sur tres over under encom last ask get multi low high band pg first second single")
# What may follow the telling word in a name that still holds the secret itself.
_VARIANTS = word_set("""
    prod production staging stage dev test live old new base data value val string str text plain raw hex b confirm
    confirmation default
""")
_ATTRIBUTES = word_set("""
    file path dir url uri endpoint name id ids arn ref type kind hash hasher digest length len size count limit ttl
    expiry field header prefix policy pattern regex format algorithm version label stdin env fingerprint
""")
# After a telling word these leave it the subject: where it is typed, adverbs, and other languages' small words.
_NO_NOUNS = word_set("""
    field prompt box btw earlier later today yesterday first last anyway though right back r de du des del da do für ist
""")
# A value after one of these is a place, a version or an id.
_LOCATING = word_set("""
    in at on by from of for since see commit commits sha rev revision hash digest checksum fingerprint id uuid request
    trace job run build image container branch tag version user username account tenant client session named called md5
    sha1 sha256 thumbprint kid host hostname server bucket cluster namespace project ticket file ssid network
""")

_BARE = r"""[^\s"'`]"""
_ASCII_BARE = r"[!#-&(-_a-~]"
# Only the start of a value is matched, which keeps a long run of near misses quick. `value_span` finds the rest.
VALUE = (
    r"""(?:[bruNL@]?(?P<quote>\\?["'`]|“|‘|«|「))?"""
    rf"(?P<secret>(?(quote)(?:(?!(?P=quote)|”|’|»|」).){{1,200}}+|{_BARE}{{1,200}}+))"
)
_CLOSER = r"""(?:\\?["'`]\]?|\*\*|\])?"""
_ASSIGNS = (
    rf"{_CLOSER}(?:: ?&?(?:'static )?(?i:str|string)(?= ?=)| string(?= ?=))?"
    r"(?P<sign>[ \t]{0,24}(?::=|=>|\??=(?!=)|:\*\*|:-(?=\w)|[:：](?!:))[ \t]{0,24}|>(?=[^<\s]{1,200}</))"
)
_LINKS = (
    r"(?:['’]s|[ \t]+(?:is|was|are|be|becomes|reads|equals|remains|ist|lautet|est|es|é|è|это|(?:re)?set to|changed to"
    r"|updated to|rotated to)(?!\w)|[ \t]*(?:[:：=]={0,2}(?!:|//)|[-=]+>|[→—–]|(?<= )[|-](?= )|[是为為はが는은]))"
)
_FILLERS = (
    r"(?:[ \t]*[:,]|\.{3}|[ \t]+(?:now|just|still|actually|currently|probably|literally|simply|always|either|this|here"
    r"|below|been|being|set|reset|changed|to|as|follows|like|something|maybe|both)(?!\w)){0,4}"
)
# `for the staging box`, `that ops sent`, `(for now)`: words that leave the telling word the subject.
_QUALIFIER = (
    r"(?:[ \t]+(?:for|of|on|in|to|at|from|that|which|i|we|you|they|he|she|it|used|should|will|must|would|has|might"
    r"|here|now|again|below|value|string|got|für|pour|para|de|du|del|da|do|от|для|к)(?:[ \t]+[^\s]{0,60}?[^\s.;!?,:]){0,8}?"
    r"|[ \t]*\([^()\n]{1,40}\)|, [^,\n]{1,40},|[ \t]+\d)??"
)
_NEXT_LINE = r"(?:[ \t]*(?:[>|]-?)?\r?\n\s{0,16}(?:```\w{0,12}\n)?|[ \t]{0,24})"
_STATES = rf"(?i:{_CLOSER}{_QUALIFIER}{_LINKS}{_FILLERS})(?P<gap>{_NEXT_LINE})(?:\*\*)?"
# A default, an argument or an attribute: `getenv("NAME", "value")`, `name: NAME` over `value: ...`.
_CODE_JOINS = (
    rf"{_CLOSER}(?:[\s,{{]{{1,24}}[\"']?(?:value|default)[\"']? ?[:=] ?"
    r"""|[^\n"'`]{0,50}?(?:\|\||\?\?|\?:| or|!==?)[ ]?(?=["'])|(?:\)?,[ ]?|\(|[ :=]{1,4}[\w\[\].]{1,20}\()(?=b?["']))"""
)
_ENDS = r"""\\?["'`]?[ \t]*(?:[\r\n#]|\Z|[,;}] *(?:[\r\n}]|\Z)|--?[a-zA-Z]|[|&>]|(?<= )[(;]|//)"""
_CLAUSE_ENDS = r"[\r\n]| (?:(?:and|but|so) (?:the|my|our|user\w*|it|i|you|we)\b|btw\b|i (?:think|believe)\b|for now\b|if (?:you|it)\b|[(—–-])"
_AFTER_A_USER = (
    r"(?i)\b(?:user(?:name)?|login)(?: is |[:=] ?| )(?!name|login|and )[\w.@-]{2,60},?(?: and| with| /)?(?: the)? $"
)
_LINKS_BACK = (
    r"""(?i)["'`]?[),;]* +(?:(?P<sure>(?:[a-z]+ )?as|is|was|for(?= the)|(?:\W{1,3} )?(?:that|it|this)(?:['’]s| is))"""
    r"|for|into|in|at|[—–#-]|//|<-+|←|\() ?(?:[\w'’-]+ ){0,4}"
)
_SAME_CLAUSE = r"[^.;]\S{0,4}(?: [\w'’,#-]+){0,8} "
# A commit, a request, an address on a chain, or a product with its version.
_DIGEST_ID = r"(?:(?:0x)?[\da-fA-F]{40}|[\da-f]{8}-[\da-f-]{27}|[\da-f]{7,12})(?![\w!@#$%*?])"
_ID = rf"{_DIGEST_ID}|[A-Za-z]+\d{{1,3}}(?![\w!@#$%*?])"
_SOME_WORDS = r"""["']?(?:[:=]? +[^\s]{0,40}[^\s.]){0,6}?"""
_PAIR = rf"""{_SOME_WORDS}[:=]? +[`"']?[\w.@-]{{2,40}}[`"']?(?: [/+] |/(?![\w+/]{{24}})|:(?![ /]))"""
_SHORT_PAIR = r"(?:(?::| is| are| with| as) | \()[\w.@-]{2,40} / |(?<=s) are [\w.@-]{2,40} and "
_WITH = rf"{_SOME_WORDS} (?:with|using|and) (?!\S{{1,80}} (?:with|using|and) |\w{{1,80}}=)"
_PLAIN_WORDS = (
    r"(?:,? [A-Za-z][a-z'-]{0,18}+(?![\w!@#$%^&*+=]))*+(?:[.;?!](?: |\Z)|\.\n|\Z)|(?:,? [a-z]{1,18}+(?= )){12}"
)
_NAMESPACED = r"""["'`]?[A-Za-z]{3,30}:\w"""  # `user:42`, a key to look something up by
_NEXT_FIELD = r"(?<=\w)[,;&][A-Za-z_]{3,}=|</[A-Za-z]|\[REDACTED|\\n"
_BESIDE = (
    r"[^\n]{0,40}\n\s{0,8}(?:```\w{0,12}\n)?(?=[\w+/=.-]{14,200}+[ \t]{0,8}(?:\n|\Z))"  # alone on the next line
    r"|, (?=\S{6,80},)|\]?[ \t]{1,24}(?:-{1,2}(?:value|body) |to )?|[^\x00-\x7f]{1,3}|(?<![\x00-\x7f])"
)
_NEAR = r"(?:\S{0,100}+[ \t]{0,24}+){0,12}+"
# A value that is looked for among other words has six characters, and more than lower-case letters.
_CANDIDATE = rf"(?<!{_ASCII_BARE})(?![A-Za-z][a-z-]*+[.,;:)]*+(?!{_ASCII_BARE}))[(*,]*+(?P<word>{_ASCII_BARE}{{6,}}+)"
_PUBLIC_BEFORE = r"(?:ssh-[\w-]+|nistp\d+) $"
_WINDOW = 400


def named_secrets(text: str) -> Iterator[Span]:
    """Yield the place of each value that a telling word shows to be a secret. Places may overlap."""
    # Neither a secret nor a near word is read twice, however many telling words crowd it.
    masked_to = 0
    read_to: dict[Look, int] = {}
    for start, end, needs in _names(text):
        if end < masked_to:
            continue
        if span := _value_after(text, text[start:end], end, needs):
            masked_to = span[1]
            yield span
        if span := _value_before(text, start, end, needs):
            yield span
        if needs.near < Look.NEVER:
            spans, read_to[needs.near] = _near(text, end, needs.near, max(masked_to, read_to.get(needs.near, 0)))
            yield from spans


def names_a_secret(name: str) -> bool:
    """Return whether a field of that name is meant to hold a secret, and not just any key."""
    return any(
        end == len(name) and needs in (_PASSWORD, _SECRET, _TOKEN, _CREDENTIALS, _PASS)
        for _, end, needs in _names(name)
    )


def value_span(match: re.Match[str], least: Look) -> Span | None:
    """Return the whole of the value whose start `VALUE` matched, if it has the least look."""
    text, (start, end) = match.string, match.span("secret")
    quote, value = match["quote"], match["secret"]
    is_cut = len(value) == 200
    if not quote:
        if not value.isascii():
            # Chinese, Japanese and Korean run on after a value without a space.
            value = "".join(takewhile(lambda character: character < "\u3000", value))
        if not value.isalnum():
            value = _trimmed(compiled(_NEXT_FIELD).split(value, 1)[0])
        is_cut, end = is_cut and len(value) > 190, start + len(value)
    if not has_look(value, least):
        return None
    if is_cut and (rest := compiled(rf"(?:(?!{re.escape(quote)}).)*+" if quote else rf"{_BARE}*+").match(text, start)):
        end = rest.end()
    return start, end


def _trimmed(value: str) -> str:
    """Return a bare value without the punctuation of the sentence or the code around it."""
    while True:
        value = value.rstrip(".,;:\\") if not value.endswith("...") else value
        opener = {")": "(", "]": "[", "}": "{", ">": "<"}.get(value[-1:])
        if value.endswith("**") and not value.endswith("***"):
            value = value[:-2]
        elif opener and value.count(opener) < value.count(value[-1]):
            value = value[:-1]
        else:
            return value


def _names(text: str) -> Iterator[tuple[int, int, _Needs]]:
    """Yield each word or identifier that may name a secret, in order."""
    lowered = text.replace("İ", "i").lower()  # the one letter whose lower case is longer
    end = 0
    for position, stem in _stems_in(lowered):
        if position < end:
            continue
        if not stem.isascii():
            end = position + len(stem)
            yield position, end, _OTHER_LANGUAGES[stem]
            continue
        start = max(end, position - 60)
        start += len(lowered[start:position].rstrip("abcdefghijklmnopqrstuvwxyz0123456789_-"))
        rest = compiled(r"(?P<verb>(?:log|sign)(?:g?ed|g?ing)?[ -]in\b)|p/w\b|[a-z\d_-]{1,80}").match(lowered, position)
        assert rest  # the stem itself matches
        end, before = rest.end(), lowered[max(0, start - 20) : start]
        # A part of a marker, or of a resource's name such as `arn:...:secret:db`.
        if before.endswith("[redacted:") or (before.count(":") > 1 and before[-1] == ":" == lowered[end : end + 1]):
            continue
        if before.endswith("${") and not lowered.startswith(":-", end):
            continue  # a variable that is read, with no default
        word_before = before[:-1].replace("-", " ").rpartition(" ")[2] if before.endswith((" ", ".")) else ""
        if needs := _LOGIN if rest["verb"] else _needs_of(text[start:end], word_before):
            yield start, end, needs


def _stems_in(lowered: str) -> list[tuple[int, str]]:
    """Return where each stem occurs. Plain searches are several times quicker than one pattern for them all."""
    found = []
    for stem in _STEMS if lowered.isascii() else (*_STEMS, *_OTHER_LANGUAGES):
        if stem in lowered:
            position = -1
            while (position := lowered.find(stem, position + 1)) >= 0:
                found.append((position, stem))
    return sorted(found)


def _needs_of(name: str, word_before: str) -> _Needs | None:
    """Return what a value needs beside this name, by the last telling word in it and the words around that."""
    if name.lower() == "p/w":
        return _PASSWORD
    if name == "PAT":
        return _TOKEN
    words = [name.lower()] if name.isalpha() and name[1:].islower() else pieces_of(name)
    for index in reversed(range(len(words))):
        if needs := _needs_of_word(words[index], words[index - 1] if index else word_before, is_joined=index > 0):
            after = {word for word in words[index + 1 :] if not word.isdigit() and word not in _VARIANTS}
            if not after:
                return needs
            return _RELATED if needs in (_PASSWORD, _SECRET, _TOKEN) and not after & _ATTRIBUTES else None
    return None


def _needs_of_word(word: str, before: str, *, is_joined: bool) -> _Needs | None:
    if word.endswith(_PASSWORD_ENDINGS):
        return _PASSWORD
    if word.endswith("secret"):
        return _SECRET
    if word.endswith("token"):
        return None if before in _OTHER_TOKENS else _TOKEN
    if word.endswith("key"):
        if (word[:-3] or before) in _SECRET_KEYS:
            return _SECRET
        return _KEY if word == "key" and before not in _OTHER_KEYS else None
    if word.endswith("pass"):
        if (word[:-4] or before) in _NOT_PASSWORDS:
            return None
        return _PASSWORD if is_joined or word != "pass" or before in _OWNERS_OF_A_PASS else _PASS
    if word in ("code", "codes"):
        return _PIN if before == "pin" else _PASS if before in _SECRET_CODES else None
    if word == "signed":
        return None if is_joined else _LOGIN
    if word in ("combination", "community"):
        return _PIN if word == "combination" else _TOKEN if before == "snmp" else None
    if word == "phrase":
        return _PASSWORD if before in ("pass", "seed", "recovery", "secret") else None
    return _NEEDS.get(word)


def _value_after(text: str, name: str, end: int, needs: _Needs) -> Span | None:
    """Return the value that follows the name, by the surest join that holds."""
    # Most telling words are followed by plain words alone, of which only a password could be made.
    if needs.assigned >= Look.MIXED and needs is not _VAGUE and compiled(_PLAIN_WORDS).match(text, end, end + _WINDOW):
        return None
    assigned, stated = _after(_ASSIGNS, text, end), _after(_STATES, text, end)
    if needs is _KEY and stated and compiled(_NAMESPACED).match(stated["secret"]):
        return None
    if stated and needs in (_PASSWORD, _VAGUE) and (span := _passphrase(text, stated.start("secret"))):
        return span
    if needs is _PASSWORD and (span := _of_a_user(text, end - len(name), assigned or stated or _after(" ", text, end))):
        return span
    if (joined := assigned or stated) and (span := _number(joined, name, needs)):
        return span
    if assigned and (span := value_span(assigned, _when_assigned(assigned, end, name, needs))):
        return span
    if needs in (_LOGIN, _CREDENTIALS) and (span := _after_user(text, end)):
        return span
    if (pair := _after(_SHORT_PAIR, text, end)) and (span := value_span(pair, max(needs.stated, Look.MIXED))):
        return span
    is_another = stated and not (assigned and assigned.end() == stated.end())
    if stated and is_another and (span := value_span(stated, _when_stated(stated, end, needs))):
        return span
    if (match := _after(_CODE_JOINS, text, end)) and (span := value_span(match, needs.stated)):
        return span
    match = None if assigned else _after(_BESIDE, text, end)
    return match and (_number(match, name, needs) or value_span(match, _when_beside(match, name, needs)))


def _of_a_user(text: str, start: int, value: re.Match[str] | None) -> Span | None:
    """Return even a plain word in `user ann, password X`: after a user's name comes the password itself."""
    user = compiled(_AFTER_A_USER).search(text[max(0, start - 90) : start])
    if not (value and user) or FUNCTION_WORDS.intersection(user[0].replace(",", "").split()[1:]) - {
        "is",
        "and",
        "the",
        "with",
    }:
        return None
    is_last = compiled(rf"{_ENDS}|{_CLAUSE_ENDS}| \w+[:=]").match(text, value.end()) or value["secret"][-1] in ".,"
    return value_span(value, Look.WORDS) if is_last and len(value["secret"]) >= 6 and len(user[0].split()) > 1 else None


def _after(join: str, text: str, position: int) -> re.Match[str] | None:
    """Match a join and a value. The join is matched alone, so that the pattern for values is compiled once."""
    joined = compiled(join).match(text, position, position + _WINDOW)
    return joined and compiled(VALUE).match(text, joined.end())


def _when_assigned(match: re.Match[str], end: int, name: str, needs: _Needs) -> Look:
    sign = match.string[end : match.start()]
    if sign == "= " and name.isupper():  # the shell's way to empty a variable
        return needs.stated
    if needs is _TOKEN and (name.isupper() or len(match["secret"]) >= 16) and name.lower().endswith("token"):
        needs = _SECRET
    if match["quote"] == "`":
        return needs.assigned
    if match["quote"] or (sign == "=" and (name.isupper() or name.startswith("-"))):
        return needs.literal
    if sign[-1] in "=>" or compiled(_ENDS).match(match.string, match.end()):
        return needs.assigned
    return needs.stated


def _when_stated(match: re.Match[str], end: int, needs: _Needs) -> Look:
    """Let a plain word count as a password only where it is quoted, or is long and ends the clause."""
    join, value = match.string[end : match.start()], match["secret"]
    after = match.string[match.end() : match.end() + 2]
    if "\n" in join and (value.endswith(":") or not compiled(_ENDS).match(match.string, match.end())):
        return Look.DIGEST
    if needs not in (_PASSWORD, _SECRET) or "\n" in join or "|" in join:
        return needs.stated
    word = value.rstrip(".,;!)")
    is_last = word != value or not after or bool(compiled(_CLAUSE_ENDS).match(match.string, match.end()))
    least_letters = 7 if needs is _PASSWORD else 12
    is_long = len(word) >= least_letters and not word[0].isupper() and word.count("-") != 1 and len(join.split()) <= 6
    is_said = compiled(r"\b(?:is|was|set to)\b|['’]s|->|→").search(join)
    is_quoted = match["quote"] and (needs is _PASSWORD or match["quote"] != "`")
    return Look.WORDS if is_said and (is_quoted or (is_last and is_long)) else needs.stated


def _when_beside(match: re.Match[str], name: str, needs: _Needs) -> Look:
    if name.startswith("-"):
        # In a sentence about an option, the next word is no argument.
        in_command = match["quote"] or compiled(_ENDS).match(match.string, match.end())
        has_options = " -" in match.string[max(0, match.start() - 60) : match.start() - len(name) - 2]
        return needs.assigned if in_command or (has_options and len(match["secret"]) >= 8) else needs.stated
    if needs is _PASSWORD and match["quote"] in ("'", '"'):
        return Look.WORDS
    if needs is _PASS and "user" in match.string[max(0, match.start() - 40) : match.start()].lower():
        return needs.stated
    is_an_argument = compiled(r" -\w $").search(
        match.string[max(0, match.start() - len(name) - 5) : match.start() - len(name) - 1]
    )
    return Look.DIGEST if is_an_argument else needs.stated if "_" in name else needs.beside


def _number(match: re.Match[str], name: str, needs: _Needs) -> Span | None:
    """Return a PIN or a code of digits, which beside other names would be a count."""
    if not match["secret"][0].isdigit():
        return None
    is_code = needs in (_PIN, _PASS, _PASSWORD, _SECRET, _TOKEN) and name.lower() != "pass"
    least_digits = 4 if needs is _PIN or name.lower().endswith("code") else 12 if needs in (_SECRET, _TOKEN) else 6
    digits = match["secret"].rstrip(".,;!)")
    return value_span(match, Look.TERM) if is_code and digits.isdigit() and len(digits) >= least_digits else None


def _passphrase(text: str, start: int) -> Span | None:
    """Return four or more bare words that end the clause and do not read as a sentence."""
    words = compiled(r"[a-z]{3,12}+(?: [a-z]{3,12}+){3,23}+(?=[.,;\"']| *(?:\n|\Z))").match(text, start)
    groups = compiled(r"[a-z]{4}(?: [a-z]{4}){3}\b").match(text, start)  # as Google shows an app's password
    if groups and not FUNCTION_WORDS.intersection(groups[0].split()):
        return groups.span()
    if not words:
        return None
    found = words[0].split()
    is_sentence = look_of(words[0]) < Look.WORDS or found[0].endswith(("ed", "ing", "ly"))
    return None if is_sentence or (len(found) < 12 and FUNCTION_WORDS.intersection(found)) else words.span()


def _after_user(text: str, end: int) -> Span | None:
    """Return the password in `admin / value`, `admin:value`, `as admin with value` or `("admin", "value")`."""
    for join, least in ((_PAIR, Look.MIXED), (_WITH, Look.PASSWORD)):
        if (match := _after(join, text, end)) and (span := value_span(match, least)):
            return span
    match = _after(_SHORT_PAIR, text, end)
    if match and text.endswith("/ ", 0, match.start()) and compiled(_ENDS).match(text, match.end()):
        return value_span(match, Look.WORDS)
    if call := compiled(r"[ =:]{0,3}[(\[][^\n]{0,200}").match(text, end):
        for argument in compiled(r"""(?<=[,(]) ?(?=b?["'])""").finditer(text, *call.span()):
            least = Look.MIXED if text[argument.start() - 1] == "," else Look.DIGEST
            if (match := compiled(VALUE).match(text, argument.end())) and (span := value_span(match, least)):
                return span
    return None


def is_modifier(text: str, end: int) -> bool:
    """Return whether the telling word only says what the next word is about, as in `the password form`."""
    following = compiled(r" ([a-z]+)(?![\w'’])").match(text, end)
    if not following or following[1] in _NO_NOUNS:
        return False
    return following[1] not in FUNCTION_WORDS and not following[1].endswith(("ed", "ly"))


def _value_before(text: str, start: int, end: int, needs: _Needs) -> Span | None:
    """Return the value in `use value as the password`, where the name ends its phrase."""
    needs = _PASSWORD if needs is _CREDENTIALS and text.endswith((" as ", " as the "), 0, start) else needs
    if needs.near is Look.NEVER or text[start - 1 : start] not in (" ", "(") or is_modifier(text, end):
        return None
    offset = text.rfind("\n", max(0, start - 200), start) + 1 or max(0, start - 200)
    for word in reversed(list(compiled(_CANDIDATE).finditer(text, offset, start))[-2:]):
        link = compiled(_LINKS_BACK).fullmatch(text, word.end(), start)
        if link or (
            needs in (_PASSWORD, _SECRET, _TOKEN) and compiled(_SAME_CLAUSE).fullmatch(text, word.end() - 1, start)
        ):
            least = needs.stated if link and link["sure"] and needs is _PASSWORD else needs.near
            if span := _unless_located(text, word.start("word"), least, may_be_an_id=not link):
                return span
    return None


def _near(text: str, end: int, least: Look, read_to: int) -> tuple[list[Span], int]:
    """Return the values with that look among the next dozen words of the line, and where those words end."""
    words = compiled(_NEAR).match(text, end)
    assert words  # at worst it matches nothing
    starts = [word.start("word") for word in compiled(_CANDIDATE).finditer(text, max(end, read_to), words.end())]
    spans = [
        _unless_located(text, start, least, may_be_an_id=is_modifier(text, end))
        for start in starts
        # A value that has its own name is judged by that name.
        if not compiled(r"\w{1,80}+[=:][^=\s]").match(text, start)
    ]
    return list(filter(None, spans)), max(read_to, words.end())


def is_public_id(text: str, start: int) -> bool:
    """Return whether the value that starts there is a commit or an id, by its form or by the word before it."""
    return bool(compiled(_DIGEST_ID).match(text, start)) or _word_before(text, start) in _LOCATING - {"from"}


def _word_before(text: str, start: int) -> str:
    previous = compiled(r"([a-z\d]+)(?: is| was)?\W{1,5}$").search(text[max(0, start - 30) : start].lower())
    return previous[1] if previous else ""


def _unless_located(text: str, start: int, least: Look, *, may_be_an_id: bool) -> Span | None:
    """Return the value that starts there, unless the word before it says what else it is."""
    if _word_before(text, start) in _LOCATING or compiled(_PUBLIC_BEFORE).search(text[max(0, start - 30) : start]):
        return None
    if compiled(_NAMESPACED).match(text, start) and least >= Look.DIGEST:
        return None
    if may_be_an_id and compiled(_ID).match(text, start):
        return None
    match = compiled(VALUE).match(text, start)
    return match and value_span(match, least)
