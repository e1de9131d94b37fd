"""The words and identifiers that may name a secret, and the look that a value needs beside each."""

from collections.abc import Iterator
from typing import NamedTuple

from toldonce.text.secrets.values import Look, compiled, pieces_of, word_set


class Needs(NamedTuple):
    """The least look that is masked, for each way to join a name and a value."""

    literal: Look  # `NAME=value`, `name: "value"`
    assigned: Look  # `name: value`, `--name value`, with nothing after it
    stated: Look  # `the name is value`, `use value as the name`
    beside: Look  # `name value`
    near: Look  # later in the sentence


PASSWORD = Needs(Look.TERM, Look.WORDS, Look.MIXED, Look.MIXED, Look.PASSWORD)
SECRET = Needs(Look.WORDS, Look.WORDS, Look.MIXED, Look.PASSWORD, Look.DIGEST)
TOKEN = Needs(Look.MIXED, Look.MIXED, Look.MIXED, Look.PASSWORD, Look.DIGEST)
CREDENTIALS = Needs(Look.MIXED, Look.MIXED, Look.MIXED, Look.DIGEST, Look.DIGEST)
LOGIN = Needs(Look.PASSWORD, Look.PASSWORD, Look.PASSWORD, Look.DIGEST, Look.NEVER)
KEY = Needs(Look.PASSWORD, Look.PASSWORD, Look.PASSWORD, Look.PASSWORD, Look.DIGEST)
# Alone, `pass` is mostly a verb, and `pin` too.
PASS = Needs(Look.WORDS, Look.MIXED, Look.MIXED, Look.PASSWORD, Look.NEVER)
PIN = Needs(Look.MIXED, Look.MIXED, Look.PASSWORD, Look.NEVER, Look.NEVER)
# A name that goes on after its telling word, such as `PASSWORD_EU` or `PASSWORD_RULES`.
_RELATED = Needs(Look.MIXED, Look.MIXED, Look.PASSWORD, Look.DIGEST, Look.NEVER)
VAGUE = Needs(Look.DIGEST, Look.DIGEST, Look.DIGEST, Look.NEVER, Look.NEVER)

_OTHER_LANGUAGES = {
    **dict.fromkeys(word_set("密码 密碼 口令 パスワード 비밀번호 пароль contraseña hasło"), PASSWORD),
    **dict.fromkeys(word_set("密钥 令牌 トークン токен ключ"), TOKEN),
}
# Every telling word in Latin letters holds one of these.
_STEMS = word_set("""
    pas pw psw p/w u/p psk secret token key cred auth pin log sign code seed salt cookie bearer mnemonic phrase pat dsn
    senha kennwort wachtwoord clave otp mdp connect unlock crypt hmac unseal pepper combination community
""")
_PASSWORD_ENDINGS = (
    *("password", "passwords", "passwd", "pasword", "passphrase", "passcode", "pwd", "pw", "psk", "mnemonic"),
    *("passwrd", "passowrd", "passw", "pswd", "psswd", "psw", "pword", "passwort", "kennwort", "wachtwoord"),
)
_NEEDS = {
    **dict.fromkeys(word_set("credential credentials cred creds auth"), CREDENTIALS),
    **dict.fromkeys(word_set("senha passe clave mdp"), PASSWORD),
    **dict.fromkeys(word_set("authorization bearer authtok"), TOKEN),
    **dict.fromkeys(word_set("login logins logon signin sign authenticate connect connection hmac"), LOGIN),
    **dict.fromkeys(word_set("unlock unseal encrypt encrypted decrypt"), LOGIN),
    **dict.fromkeys(word_set("cookie salt pepper signing seed pat dsn secrets tokens keys"), VAGUE),
    **dict.fromkeys(word_set("pin otp totp"), PIN),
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
    access recovery backup activation unlock security verification invite otp 2fa mfa sms login auth door gate alarm
    lock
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
_REST_OF_A_NAME = r"(?P<verb>(?:log|sign)(?:g?ed|g?ing)?[ -]in\b)|(?:p/w|u/p)\b|[a-z\d_-]{1,80}"


def names_a_secret(name: str) -> bool:
    """Return whether a field of that name is meant to hold a secret, and not just any key."""
    return any(
        end == len(name) and needs in (PASSWORD, SECRET, TOKEN, CREDENTIALS, PASS)
        for _, end, needs in telling_words(name)
    )


def telling_words(text: str) -> Iterator[tuple[int, int, Needs]]:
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
        rest = compiled(_REST_OF_A_NAME).match(lowered, position)
        assert rest  # the stem itself matches
        end, before = rest.end(), lowered[max(0, start - 20) : start]
        # A part of a marker, or of a resource's name such as `arn:...:secret:db`.
        if before.endswith("[redacted:") or (before.count(":") > 1 and before[-1] == ":" == lowered[end : end + 1]):
            continue
        if before.endswith("${") and not lowered.startswith(":-", end):
            continue  # a variable that is read, with no default
        word_before = before[:-1].replace("-", " ").rpartition(" ")[2] if before.endswith((" ", ".")) else ""
        if needs := LOGIN if rest["verb"] else _needs_of(text[start:end], word_before):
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


def _needs_of(name: str, word_before: str) -> Needs | None:
    """Return what a value needs beside this name, by the last telling word in it and the words around that."""
    if name.lower() == "p/w":
        return PASSWORD
    if name.lower() == "u/p":
        return CREDENTIALS
    if name == "PAT":
        return TOKEN
    words = [name.lower()] if name.isalpha() and name[1:].islower() else pieces_of(name)
    for index in reversed(range(len(words))):
        if needs := _needs_of_word(words[index], words[index - 1] if index else word_before, is_joined=index > 0):
            after = {word for word in words[index + 1 :] if not word.isdigit() and word not in _VARIANTS}
            if not after:
                return needs
            return _RELATED if needs in (PASSWORD, SECRET, TOKEN) and not after & _ATTRIBUTES else None
    return None


def _needs_of_word(word: str, before: str, *, is_joined: bool) -> Needs | None:
    if word.endswith(_PASSWORD_ENDINGS):
        return PASSWORD
    if word.endswith("secret"):
        return SECRET
    if word.endswith("token"):
        return None if before in _OTHER_TOKENS else TOKEN
    if word.endswith("key"):
        if (word[:-3] or before) in _SECRET_KEYS:
            return SECRET
        return KEY if word == "key" and before not in _OTHER_KEYS else None
    if word.endswith("pass"):
        if (word[:-4] or before) in _NOT_PASSWORDS:
            return None
        return PASSWORD if is_joined or word != "pass" or before in _OWNERS_OF_A_PASS else PASS
    if word in ("code", "codes"):
        return PIN if before == "pin" else PASS if before in _SECRET_CODES else None
    if word == "signed":
        return None if is_joined else LOGIN
    if word in ("combination", "community"):
        return PIN if word == "combination" else TOKEN if before == "snmp" else None
    if word == "phrase":
        return PASSWORD if before in ("pass", "seed", "recovery", "secret") else None
    return _NEEDS.get(word)
