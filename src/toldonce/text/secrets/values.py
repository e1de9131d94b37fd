"""How much a value, seen alone, looks like a secret."""

import re
from enum import IntEnum
from functools import cache

compiled = cache(re.compile)


class Look(IntEnum):
    """The less a value's place says that it is a secret, the higher the look that it needs to be masked."""

    NOTHING = 0  # a placeholder, a reference, a path, code, or a word that describes: `$TOKEN`, `required`
    TERM = 1  # a technical term or an identifier: `SHA-256`, `new_password1`
    WORDS = 2  # other words, or a long number: `swordfish`
    MIXED = 3  # letters with digits or signs that nothing explains: `hunter2`
    PASSWORD = 4  # the same with capitals or signs, as password policies ask: `Summer(2024)!`
    DIGEST = 5  # long and random in one letter case, as commits and ids are too
    RANDOM = 6  # long and random in both cases
    NEVER = 7  # no value has it


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = word_set("""
    a about after again all also always an and any anything anywhere are as at be because been before being below both
    but by can cannot could did do does each either else elsewhere enough every everything everywhere for from had has
    have he here how i if in inside instead into is it its just least like may me might must my never no nor not nothing
    now nowhere of off on once only or other our out outside over per please she should since so some something
    somewhere still than that the their them then there these they this those through to too twice under unless until up
    us via was we were what whatever when whenever where whether which while who why will with within without would yes
    you your yours above already
""")
# What is said of a secret, or stands in for one. The endings in `_DESCRIBING` suggest more such words.
_DESCRIPTIONS = word_set("""
    none null nil true false undefined unset unknown empty blank absent present default auto inherit include omit read
    write readonly writeonly mandatory necessary obsolete valid invalid correct incorrect wrong right bad good fine ok
    weak strong long longer short shorter stronger weaker simple complex secure insecure safe unsafe private public
    hidden broken stolen forgotten written rewritten chosen given taken shown known sent kept set reset lost gone stale
    fresh random unique same opaque plain plaintext cleartext ciphertext garbage gibberish nonsense overkill legacy
    temporary current previous constant ready trivial separate mismatch match failure error success unclear unicode
    ascii binary uppercase lowercase whitespace compliant redundant irrelevant important persistent transient consistent
    different dummy fake sample example placeholder redacted changeme todo tbd fixme ask see use prompt stdin
    str string bytes byte int integer number bool boolean text char varchar object any array list dict map option
    bearer basic digest bcrypt scrypt argon keychain keyring vault bitwarden lastpass keepass doppler environment
    password passwd passphrase pass pwd pw secret secrets token tokens key keys apikey credential credentials
    required optional hashed encrypted expired revoked missing masked enabled disabled unchanged generated
    obligatoire obligatoria obligatorio requis erforderlich falsch abgelaufen incorrecta incorrecte passwort
""")
_DESCRIBING = (
    r"[a-z]{2,}(?:[^e]ed|[a-z]ing|[^l]ly|ally|[ai]ble|ive|[cnrmtiu]al|ous|less|ful|[st]ion|ment|[tmr]ic|[ci]ent|ary|ure)s?"
    r"|[a-z]{3,}(?:ility|ness|ency)|(?:non|over|under)[a-z]{3,}"
)
# What identifiers and the names of resources are made of.
_CODE_WORDS = word_set("""
    access account admin api app arg args auth aws azure base body buf buffer build cache cert cfg check ci claim cli
    client cloud code conf config confirm context cookie cred creds ctx data database db deploy dev docker entry env
    factory field file flag form func gcp get git github handler hash header helper hex host http https id ids index
    info input item java js json jwt kind label len length level line link linux local login main manager max min mode
    model name new next node oauth old opt options opts order origin output page param params path payload port prod
    production profile provider raw ref refresh req request res resp response result role root row salt scope self
    server service session setting settings side site source spec src staging state store stream style table temp tenant
    test time tls tmp type uri url user username util val value var vars version web one two first last non
""")
# Names that take a number: algorithms, encodings, types, protocols and platforms.
_NUMBERED = (
    r"sha|shake|blake|ripemd|crc|hmac|aes|rsa|ecdsa|(?:x?cha)cha|salsa|poly|curve|secp|nistp|argon|pbkdf|pkcs|fips|fido"
    r"|oauth|saml|tls|ssl|http|ipv|wpa|socks|pop|smb|ntlm|krb|rfc|iso|cve|soc|utf|latin|base|uuid|u?int|float|bytes"
    r"|python|py|node|java|jdk|php|ruby|vue|html|css|web|boto|sqlite|psycopg|urllib|jinja|neo|log|ios|macos|android"
    r"|win|windows|ubuntu|debian|alpine|arm|amd|aarch|gpt|llama|east|west|central|north|south|step|phase|tier|level"
    r"|n?varchar|char|erc|bip|eip|wcag|route|office|microsoft|chrome|firefox|safari"
)
_UNITS = (
    r"[nµm]?s|[mhdwykx]|[kmgt]i?b|px|r?em|st|nd|rd|th|fa|secs?|mins?|hrs?|(?:second|minute|hour|day|week|month|year"
    r"|bit|byte|char|character|digit|word|letter|round|factor|step|time)s?"
)
# A number that has a reason to be there, with the letters that give the reason.
_EXPLAINED = (
    r"(?:(?<![A-Za-z\d])|(?<=[a-z])(?=[A-Z]))(?:"
    r"\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)?|v?\d+(?:\.[\dx]+)+(?:-?(?:alpha|beta|rc)\.?\d*)?"
    rf"|(?i:(?:{_NUMBERED})(?!123|(?:19|20)\d\d(?!\d))[-#]?v?\d{{1,5}}(?:[-_./]\d{{1,5}})*(?:id|mb4|url|sum|[kr]1|[a-z])?"
    rf"|\d[\d,.-]*\+?-?(?:{_UNITS})|auth0|1password|[a-z]\d{{1,2}}[a-z](?![a-z\d])|(?:ed|x)25519|x86_64)"
    r"|[A-Z]{2,5}(?:-\d{1,5})+$|[A-Z]{1,2}\d{1,4}|(?<![A-Za-z\d])[a-z]{1,2}\d{1,3}"
    r")(?![a-z\d])|(?<=[A-Z])v\d(?![a-z\d])"
)
_STAND_IN = (
    r"\$(?:[{(]|[A-Z_][A-Z\d_]*+(?![a-z!@#%^&*])|[a-z_][A-Za-z_]*\d?(?![\w!@#%^&*$])|\d$)"  # a variable
    r"|[#%]?\{[\w.{ ]*(?:[}:,(\[]|$)|%(?:\(|[sdv]$|\w+%)|.*(?:\$\{|\{\{)"  # a template
    r"|[!@&*:]{1,2}[A-Za-z_.]+$|@[a-z-]+\d{0,2}$|--?[A-Za-z][a-z\d-]*(?:=|$)|__\w+__$"  # a tag, a handle or an option
    r"|(?:env|file|fd|op|arn|vault|ssm|ref|urn|secretref):"  # a reference
    r"|<[^>]*>|<[A-Za-z _-]*$|\[[A-Za-z _-]+(?:[]:]|$)|.*(?:\*{3}|[xX]{4}|\.{3}|…|•)|(?i:n/a$)"  # a blank
    r"|(?i:(?:[a-z]+[_-])*(?:your|my|insert|replace|change|example|dummy|fake|some)[_-][a-z_-]+$)"
    r"|\^?\[.*[*+}$]$|\(\?[:=!i]|.*\[\^?(?:a-[fz]|A-Z|0-9)|\([(\w]+[(,]|.*\{[a-z_][\w.()!]*\}"  # a pattern
)
_PLACE = r"(?:~|\.{1,2}|[A-Z]:)?[/\\][\w./\\@*-]*$|[a-z][a-z\d+]*://|\.[a-z.]+$"
# An address, a file, a relative path, a package with its version, or a colour.
_RESOURCE = (
    r"[\w.+-]+@[a-z\d-]+(?:\.[a-z\d-]+)*\.[a-z]{2,}$"
    r"|[\w./-]+\.(?:[a-z]{1,4}|local|internal|properties|keystore|p12)(?::[\w:]+)?$"
    r"|@?[a-z\d_.-]+(?:/[a-z\d_.*-]+)+/?$"
    r"|[\w/-]+@[v^~]?\d\d?(?:\.[\w-]+)+$|[a-z]+[/-][a-z/-]+@v?\d\d?$|#[\da-fA-F]{3,8}$"
)
# A module's constant or attribute, or a type of key.
_MEMBER = r"[a-z]\w*(?:\.\w+)*\.[A-Z\d]+(?:_[A-Z\d]+)+|[a-z]+_[a-z_]+(?:\.[A-Za-z_]\w*)+|\w*(?:Public|Private)Key"
_CALL = (
    r"(?:[a-z_]{3,}=)?[&*!(]*(?P<callee>[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)\w+)*)!?"
    r"""[(\[<][\w.,:=$&*+/?<>()\[\]'"-]*"""
)
# An image with its tag, a shortcut, a setting, a complexity, words added up, or an adjective: `Keycloak24-issued`.
_NOTATION = (
    r"[a-z-]+:v?\d{1,4}(?:[.-][\w.-]+)?$|(?i:ctrl|cmd|alt|shift)\+|(?:[a-z_-]{2,}|[A-Za-z])=[\w.-]+$|O\("
    r"|[a-z]{2,}(?:\+[a-z]{2,})+$"
    r"|[\w.+/-]+-(?:[a-z]{3,}(?:ed|ble)|only|safe|specific|compliant|style|like)$"
)
# No vowel, or consonants that do not go together.
_UNSAYABLE = (
    r"^[^aeiouy]*$|[^aeiouy]{5}|^[^aeiouys][^aeiouyhlrw]"
    r"|q[^ul]|[jv][^aeiouys]|[^aeiouybdn]j|[^aeiouyn]x|[^aeiouyzt]z|z[^aeiouyzl]"
)
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"


def pieces_of(identifier: str) -> list[str]:
    """Return the words and numbers of an identifier in any style, in lower case."""
    return [piece.lower() for piece in compiled(_PIECE).findall(identifier)]


def is_description(word: str) -> bool:
    """Return whether a lower-case word is one that is said about a secret, and so is unlikely to be one."""
    return word in FUNCTION_WORDS or word in _DESCRIPTIONS or bool(compiled(_DESCRIBING).fullmatch(word))


def is_noise(value: str) -> bool:
    """Return whether it is long, of mixed case, and not mostly made of words, as an identifier or a path is."""
    letters = value.removeprefix("0x")
    is_mixed = letters not in (letters.lower(), letters.upper()) and not value.endswith(("PublicKey", "PrivateKey"))
    return len(value) >= 18 and is_mixed and _is_wordless(value, 18)


def is_numbered_name(value: str) -> bool:
    """Return whether it could as well be a product with its version, or a machine with its number."""
    name = compiled(r"([A-Za-z]+(?:[._-][A-Za-z]+)*)[._-]?\d{1,2}(?:\.\d+)*\+?").fullmatch(value)
    words = pieces_of(name[1]) if name else []
    return bool(name) and ((len(words) == 1 and len(words[0]) < 11) or min(map(len, words)) < 4 or _is_known(words))


def look_of(value: str) -> Look:
    """Return how much the value looks like a secret. Only its start is read."""
    value = value[:100].rstrip(".,;:") if value[-3:] != "..." else ""
    if len(value) < 3:
        return Look.NOTHING
    if value.isalpha() and value[1:].islower() and len(value) < 20:
        return _look_of_word(value.lower())
    if compiled(_STAND_IN).match(value):
        return Look.NOTHING
    if " " in value:
        # After a quote that closes one string, the code up to the next can pass for a value.
        return Look.NOTHING if value[0] in " ,)+" else _look_of_phrase(value.split())
    if compiled(r"[\w+/-]+=*").fullmatch(value) and is_noise(value):
        return Look.RANDOM
    if compiled(_PLACE).match(value) or _is_code(value):
        return Look.NOTHING
    # A token's prefix says what it is for, and would pass for words.
    body = compiled(r"(?:[a-z]{1,8}\d?[_.-]){0,3}([A-Za-z\d]{13,})").fullmatch(value)
    if body and not body[1].isalpha() and not compiled(r"[\da-f]+").fullmatch(body[1]) and _is_scrambled(body[1]):
        return Look.DIGEST
    if compiled(_MEMBER).fullmatch(value):
        return Look.TERM
    if compiled(_RESOURCE).match(value):
        return Look.NOTHING if _is_known(pieces_of(value)) else Look.TERM
    if any(map(_is_digest, compiled(r"[A-Za-z\d]{16,}|[A-Za-z\d]{4,}(?:-[A-Za-z\d]{4,}){2,}").findall(value))):
        return Look.DIGEST
    return _look_of_short(value)


def has_look(value: str, least: Look) -> bool:
    """Return whether the value has at least that look. Most words are ruled out without a closer reading."""
    if least >= Look.MIXED:
        if len(value) < (14 if least >= Look.DIGEST else 5) or least is Look.NEVER:
            return False
        if len(value) < 20 and value[1:].islower() and value.isalpha():
            return False
        if not compiled(r"[\d!@#$%^&*?~+]|[A-Z].*[A-Z]|[a-z]{20}|[a-f]{16}").search(value):
            return False
    return look_of(value) >= least


def _is_wordless(value: str, least: int) -> bool:
    """Return whether it has that many letters and digits, too few of them in words that could be spoken."""
    pieces = compiled(_PIECE).findall(value)
    length = sum(map(len, pieces))
    in_words = sum(len(piece) for piece in pieces if len(piece) > 2 and _is_sayable(piece))
    return length >= least and in_words < 0.65 * length and length < 4.5 * len(pieces)


def _is_sayable(piece: str) -> bool:
    word = piece.lower()
    return word in _CODE_WORDS or (piece[-1].islower() and not compiled(_UNSAYABLE).search(word))


def _is_digest(run: str) -> bool:
    if run.isdigit() or len(run) < 14:
        return False
    if compiled(r"(?:0x)?[\da-fA-F-]{16,}").fullmatch(run) or is_noise(run):
        return True
    changes = len(compiled(r"\d[A-Za-z]|[A-Za-z]\d").findall(run))
    if run.isupper() and "-" not in run:
        return changes >= 2
    return (changes >= 5 or (changes >= 2 and _is_wordless(run, 12))) and not compiled(_EXPLAINED).sub("", run).replace(
        "-", ""
    ).isalpha()


def _is_scrambled(run: str) -> bool:
    """Return whether letters and digits take turns in it, and hardly any of its letters could be spoken."""
    pieces = compiled(_PIECE).findall(run)
    spoken = sum(len(piece) for piece in pieces if len(piece) > 3 and piece.isalpha() and _is_sayable(piece.lower()))
    return len(pieces) >= 3 and spoken < (0.7 if len(pieces) >= 5 else 0.5) * len(run) and not _is_largely_known(run)


def _is_code(value: str) -> bool:
    """Return whether it is a call, an index or a generic type whose names are words."""
    call = compiled(_CALL).fullmatch(value)
    if not call or compiled(r"[A-Z][a-z]+\(\d{4}\).*").fullmatch(value):
        return False
    return (
        not _is_wordless(value, 8)
        or _is_largely_known(value)
        or bool(compiled(r"[a-z][a-z\d_.]{5,}").fullmatch(call["callee"]))
    )


def _is_known(words: list[str]) -> bool:
    return any(word in _CODE_WORDS or (len(word) > 1 and is_description(word)) for word in words)


def _is_largely_known(value: str) -> bool:
    return 3 * sum(len(word) for word in pieces_of(value) if len(word) > 2 and _is_known([word])) >= len(value)


def _look_of_word(word: str) -> Look:
    if word in FUNCTION_WORDS or word in _DESCRIPTIONS or not word.strip("x"):
        return Look.NOTHING
    # An ending is only a hint: `lightning` is no description.
    is_common = is_description(word) or (word in _CODE_WORDS and word not in ("admin", "root"))
    return Look.TERM if is_common else Look.WORDS


def _look_of_phrase(words: list[str]) -> Look:
    """Tell a passphrase from a label or a message, which has the small words of a sentence."""
    if not words or not all(word.isascii() for word in words):
        return Look.NOTHING
    described = sum(is_description(word.lower().strip(".,:!?")) for word in words)
    if 4 * described > len(words):
        is_sentence = words[0][0].isupper() or any(word.lower().startswith(("passw", "token")) for word in words)
        return Look.NOTHING if is_sentence else Look.TERM
    is_label = len(words) < 4 and words[0].istitle() and words[-1].islower() and "".join(words).isalpha()
    return Look.NOTHING if is_label else Look.WORDS


def _look_of_short(value: str) -> Look:
    """Judge a value by what is left of it once the numbers of technical terms are taken out."""
    if not any(map(str.isalpha, value)):
        return Look.WORDS if value.isdigit() and len(value) >= 4 else Look.TERM if len(value) >= 4 else Look.NOTHING
    rest = compiled(_EXPLAINED).sub("-", value)
    is_term = rest != value
    # A mark that ends a sentence says nothing about a plain word.
    if rest.endswith(("!", "?")) and not is_term and is_description(rest.rstrip("!?")):
        return Look.NOTHING
    signs = compiled(r"[!@#$%^&*?~]|(?<=[a-z\d])[=(){}<>|](?=.*\d)|\+(?!\Z)").findall(
        compiled(r"->|\?\.|(?<!\d{3})\?$|(?<=[A-Z_]{3})!$").sub(".", rest)
    )
    digits = compiled(r"\d").findall(rest)
    words = [piece for piece in pieces_of(rest) if piece.isalpha()]
    has_both_cases = value not in (value.lower(), value.upper())
    is_broken_up = bool(digits or signs) or len(words) >= 3 or (is_term and len(words) == 2 and value.isalnum())
    is_scrambled = has_both_cases and is_broken_up and _is_wordless(value, 8) and not _is_largely_known(value)
    if is_scrambled and len(rest.replace("-", "")) >= 5:
        return Look.PASSWORD
    if compiled(_NOTATION).match(value):
        return Look.TERM
    if signs:
        return Look.PASSWORD if len(value) >= 8 and (value != rest or digits or has_both_cases) else Look.MIXED
    if digits:
        return _look_of_numbered(value, words, len(digits))
    if is_term:
        return Look.TERM
    if compiled(r"\w(?:\.|::|->|\|)\w").search(value) and _is_known(words):
        return Look.NOTHING
    if (len(words) == 1 and is_description(words[0])) or not value.isascii():
        return Look.NOTHING
    known = sum(_is_known([word]) for word in words)
    is_passphrase = len(words) >= 4 and known <= 1 and "-" in value
    return Look.WORDS if is_passphrase or len(words) == 1 or not known else Look.TERM


def _look_of_numbered(value: str, words: list[str], digits: int) -> Look:
    """Tell `order_id2` and `prod-db-2024`, which name things, from `hunter2` and `Winter2024`."""
    is_joined = len(words) > 1 or not value.isalnum()
    is_styled = not value[0].isupper() or value.isupper() or value.startswith("Test")
    if is_joined and is_styled and (_is_known(words) if digits == 1 else all(_is_known([word]) for word in words)):
        return Look.TERM
    if len(value) < 6 or compiled(r"[a-z]+(?::\w+){2,}").fullmatch(value):
        return Look.TERM
    is_capitalised = value.lstrip("0123456789")[:1].isupper() and not value.isupper()
    # Digits in place of letters, or a word with a year or a count: `t1g3rplum`, `letmein123`.
    is_made_up = value.isalnum() and len(value) >= 9 and bool(compiled(r"\d\D+\d|[A-Za-z]{5}\d{3,4}$").search(value))
    if is_made_up and not _is_known(words):
        return Look.PASSWORD
    # One word and one digit is as often a product and its version.
    return Look.PASSWORD if len(value) >= 8 and is_capitalised and digits + len(words) > 2 else Look.MIXED
