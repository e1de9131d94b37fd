"""Secrets that only a telling word gives away, in prose, configuration and code.

The word says what kind of secret it may name, and the join says how surely the value belongs to it. Together they set
the look that the value needs.
"""

import re
from collections.abc import Iterator

from toldonce.text.secrets.spans import VALUE, Span, value_span
from toldonce.text.secrets.telling_words import (
    CREDENTIALS,
    KEY,
    LOGIN,
    PASS,
    PASSWORD,
    PIN,
    SECRET,
    TOKEN,
    VAGUE,
    Needs,
    telling_words,
)
from toldonce.text.secrets.values import FUNCTION_WORDS, Look, compiled, look_of, word_set

# After a telling word these leave it the subject: where it is typed, adverbs, and other languages' small words.
_NO_NOUNS = word_set("""
    field prompt box header variable btw earlier later today yesterday first last anyway though right back r de du des
    del da do für ist
""")
# A value after one of these is a place, a version or an id.
_LOCATING = word_set("""
    in at on by from of for since see commit commits sha rev revision hash digest checksum fingerprint id uuid request
    trace job run build image container branch tag version user username account tenant client session named called md5
    sha1 sha256 thumbprint kid host hostname server bucket cluster namespace project ticket file ssid network
""")

_PLACES = _LOCATING | word_set("manager store service console portal panel settings policy page long")

_ASCII_BARE = r"[!#-&(-_a-~]"
_CLOSER = r"""(?:\\?["'`]\]?|\*\*|\])?"""
# `=`, `: `, `: str =`, `=>`, `<name>`.
_ASSIGNS = (
    rf"{_CLOSER}(?:: ?&?(?:'static )?(?i:str|string)(?= ?=)| string(?= ?=))?"
    r"(?P<sign>[ \t]{0,24}(?::=|=>|<-(?= )|\??=(?!=)|:\*\*|:-(?=\w)|[:：](?!:))[ \t]{0,24}"
    r"|>(?=[^<\s]{1,200}</))"
)
# `is`, `was changed to`, an arrow or a dash.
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
    r"|here|now|again|below|value|string|got|für|pour|para|de|du|del|da|do|от|для|к)"
    r"(?:[ \t]+[^\s]{0,60}?[^\s.;!?,:]){0,8}?"
    r"|[ \t]*\([^()\n]{1,40}\)|, [^,\n]{1,40},|[ \t]+\d)??"
)
_NEXT_LINE = r"(?:[ \t]*(?:[>|]-?)?\r?\n\s{0,16}(?:```\w{0,12}\n)?|[ \t]{0,24})"
_STATES = rf"(?i:{_CLOSER}{_QUALIFIER}{_LINKS}{_FILLERS})(?P<gap>{_NEXT_LINE})(?:\*\*)?"
# A default, an argument or an attribute: `getenv("NAME", "value")`, `name: NAME` over `value: ...`.
_CODE_JOINS = (
    rf"{_CLOSER}(?:[\s,{{]{{1,24}}[\"']?(?:value|default)[\"']? ?[:=] ?"
    r"""|[^\n"'`]{0,50}?(?:\|\||\?\?|\?:| or|!==?)[ ]?(?=["'])|(?:\)?,[ ]?|\(|[ :=]{1,4}[\w\[\].]{1,20}\()(?=b?["']))"""
)
# The end of a line, a statement or an option's argument.
_ENDS = r"""\\?["'`]?[ \t]*(?:[\r\n#]|\Z|[,;}] *(?:[\r\n}]|\Z)|--?[a-zA-Z]|[|&>]|(?<= )[(;]|//)"""
_CLAUSE_ENDS = (
    r"[\r\n]| (?:(?:and|but|so) (?:the|my|our|user\w*|it|i|you|we)\b|btw\b|i (?:think|believe)\b|for now\b"
    r"|if (?:you|it)\b|[(—–-])"
)
# `user ann, `, `login: ann` on the line above, `log in as ann, `.
_AFTER_A_USER = (
    r"(?i)\b(?:(?:user(?:name)?|login)(?: is |[:=] ?| )|as (?=\S{2,60}(?:, | with )))(?!name|login|and )"
    r"(?P<user>[\w.@-]{2,60}),?(?: and| with| /)?(?: the)?(?: |\r?\n {0,8})\Z"
)
# From a value to the telling word after it: `X as the`, `X is my`, `X into the`.
_LINKS_BACK = (
    r"""(?i)["'`]?[),;]* +(?:(?P<sure>(?:[a-z]+ )?as|is|was|(?:should|will) be|for(?= the)"""
    r"""|(?:\W{1,3} )?(?:that|it|this)(?:['’]s| is))"""
    r"|for|into|in|at|[—–#-]|//|<-+|←|\() ?(?:\.?[\w'’-]+ ){0,4}"
)
_SAME_CLAUSE = r"[^.;]\S{0,4}(?: [\w'’,#-]+){0,8} "
# A commit, a request, an address on a chain, or a product with its version.
_DIGEST_ID = r"(?:(?:0x)?[\da-fA-F]{40}|[\da-f]{8}-[\da-f-]{27}|[\da-f]{7,12})(?![\w!@#$%*?])"
_ID = rf"{_DIGEST_ID}|[A-Za-z]+\d{{1,3}}(?![\w!@#$%*?])"
_SOME_WORDS = r"""["']?(?:[:=]? +[^\s]{0,40}[^\s.]){0,6}?"""
# Up to the password in `ann / X`, `ann:X` and `as ann with X`.
_PAIR = rf"""{_SOME_WORDS}[:=]? +[`"']?[\w.@-]{{2,40}}[`"']?(?: [/+] |/(?![\w+/]{{24}})|:(?![ /]))"""
_SHORT_PAIR = r"(?:(?::| is| are| with| as) | \()[\w.@-]{2,40} / |(?<=s) are [\w.@-]{2,40} and "
_WITH = rf"{_SOME_WORDS} (?:with|using|and) (?!\S{{1,80}} (?:with|using|and) |\w{{1,80}}=)"
# The rest of a sentence that has no digit or sign.
_PLAIN_WORDS = (
    r"(?:,? [A-Za-z][a-z'-]{0,18}+(?![\w!@#$%^&*+=]))*+(?:[.;?!](?: |\Z)|\.\n|\Z)|(?:,? [a-z]{1,18}+(?= )){12}"
)
_NAMESPACED = r"""["'`]?[A-Za-z]{3,30}:\w"""  # `user:42`, a key to look something up by
_BESIDE = (
    r"[^\n]{0,40}\n\s{0,8}(?:```\w{0,12}\n)?(?=[\w+/=.-]{14,200}+[ \t]{0,8}(?:\n|\Z))"  # alone on the next line
    r"|, (?=\S{6,80},)|\]?[ \t]{1,24}(?:-{1,2}(?:value|body) |to )?|[^\x00-\x7f]{1,3}|(?<![\x00-\x7f])"
)
_NEAR = r"(?:\S{0,100}+[ \t]{0,24}+){0,12}+"
# A value that is looked for among other words has six characters, and more than lower-case letters.
_CANDIDATE = rf"(?<!{_ASCII_BARE})(?![A-Za-z][a-z-]*+[.,;:)]*+(?!{_ASCII_BARE}))[(*,]*+(?P<word>{_ASCII_BARE}{{6,}}+)"
_PUBLIC_BEFORE = r"(?:ssh-[\w-]+|nistp\d+) $"
_PHRASE_WORD = r"[A-Za-z\d][A-Za-z\d!@#$%&*]{0,23}+"
_PHRASE = rf"{_PHRASE_WORD}(?: {_PHRASE_WORD}){{2,11}}?(?=[.,;](?:\s|\Z)|[\"']| *\Z|{_CLAUSE_ENDS})"
_WINDOW = 400


def named_secrets(text: str) -> Iterator[Span]:
    """Yield the place of each value that a telling word shows to be a secret. Places may overlap."""
    # Neither a secret nor a near word is read twice, however many telling words crowd it.
    masked_to = 0
    read_to: dict[Look, int] = {}
    for start, end, needs in telling_words(text):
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


def _value_after(text: str, name: str, end: int, needs: Needs) -> Span | None:
    """Return the value that follows the name, by the surest join that holds."""
    # Most telling words are followed by plain words alone, of which only a password could be made.
    if needs.assigned >= Look.MIXED and needs is not VAGUE and compiled(_PLAIN_WORDS).match(text, end, end + _WINDOW):
        return None
    assigned, stated = _after(_ASSIGNS, text, end), _after(_STATES, text, end)
    if needs is KEY and stated and compiled(_NAMESPACED).match(stated["secret"]):
        return None
    if stated and needs in (PASSWORD, VAGUE) and (span := _passphrase(text, stated.start("secret"))):
        return span
    if stated and needs is PASSWORD and (span := _unusual_passphrase(text, end, stated.start("secret"))):
        return span
    given = assigned or stated or (_after(" ", text, end) if needs is PASSWORD else None)
    if needs in (PASSWORD, PASS) and (span := _of_a_user(text, end - len(name), given)):
        return span
    if (joined := assigned or stated) and (span := _number(joined, name, needs)):
        return span
    if assigned and (span := value_span(assigned, _when_assigned(assigned, end, name, needs))):
        return span
    if needs in (LOGIN, CREDENTIALS) and (span := _after_user(text, end)):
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
    if not (value and user) or user["user"].lower() in FUNCTION_WORDS:
        return None
    is_last = compiled(rf"{_ENDS}|{_CLAUSE_ENDS}| \w+[:=]").match(text, value.end()) or value["secret"][-1] in ".,"
    return value_span(value, Look.WORDS) if is_last and len(value["secret"]) >= 6 else None


def _after(join: str, text: str, position: int) -> re.Match[str] | None:
    """Match a join and a value. The join is matched alone, so that the pattern for values is compiled once."""
    joined = compiled(join).match(text, position, position + _WINDOW)
    return joined and compiled(VALUE).match(text, joined.end())


def _when_assigned(match: re.Match[str], end: int, name: str, needs: Needs) -> Look:
    sign = match.string[end : match.start()]
    if sign == "= " and name.isupper():  # the shell's way to empty a variable
        return needs.stated
    if needs is TOKEN and (name.isupper() or len(match["secret"]) >= 16) and name.lower().endswith("token"):
        needs = SECRET
    if match["quote"] == "`":
        return needs.assigned
    if match["quote"] or (sign == "=" and (name.isupper() or name.startswith("-"))):
        return needs.literal
    if sign[-1] in "=>" or compiled(_ENDS).match(match.string, match.end()):
        return needs.assigned
    return needs.stated


def _when_stated(match: re.Match[str], end: int, needs: Needs) -> Look:
    """Let a plain word count as a password only where it is quoted, or is long and ends the clause."""
    join, value = match.string[end : match.start()], match["secret"]
    after = match.string[match.end() : match.end() + 2]
    if "\n" in join and (value.endswith(":") or not compiled(_ENDS).match(match.string, match.end())):
        return Look.DIGEST
    if needs not in (PASSWORD, SECRET) or "\n" in join or "|" in join:
        return needs.stated
    word = value.rstrip(".,;!)")
    is_last = word != value or not after or bool(compiled(_CLAUSE_ENDS).match(match.string, match.end()))
    least_letters = 7 if needs is PASSWORD else 12
    is_long = len(word) >= least_letters and not word[0].isupper() and word.count("-") != 1 and len(join.split()) <= 6
    is_said = compiled(r"\b(?:is|was|set to|(?:should|will) be)\b|['’]s|->|→").search(join)
    is_quoted = match["quote"] and (needs is PASSWORD or match["quote"] != "`")
    return Look.WORDS if is_said and (is_quoted or (is_last and is_long)) else needs.stated


def _when_beside(match: re.Match[str], name: str, needs: Needs) -> Look:
    if name.startswith("-"):
        # In a sentence about an option, the next word is no argument.
        in_command = match["quote"] or compiled(_ENDS).match(match.string, match.end())
        has_options = " -" in match.string[max(0, match.start() - 60) : match.start() - len(name) - 2]
        return needs.assigned if in_command or (has_options and len(match["secret"]) >= 8) else needs.stated
    if needs is PASSWORD and match["quote"] in ("'", '"'):
        return Look.WORDS
    if needs is PASS and "user" in match.string[max(0, match.start() - 40) : match.start()].lower():
        return needs.stated
    is_an_argument = compiled(r" -\w $").search(
        match.string[max(0, match.start() - len(name) - 5) : match.start() - len(name) - 1]
    )
    return Look.DIGEST if is_an_argument else needs.stated if "_" in name else needs.beside


def _number(match: re.Match[str], name: str, needs: Needs) -> Span | None:
    """Return a PIN or a code of digits, which beside other names would be a count."""
    if not match["secret"][0].isdigit():
        return None
    is_code = needs in (PIN, PASS, PASSWORD, SECRET, TOKEN) and name.lower() != "pass"
    least_digits = 4 if needs is PIN or name.lower().endswith("code") else 12 if needs in (SECRET, TOKEN) else 6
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


def _unusual_passphrase(text: str, end: int, start: int) -> Span | None:
    """Return three or more words that end the clause, if all are capitalised or one looks like a password itself."""
    join = text[end:start]
    if join == "=":  # an assignment, which a command may follow
        return None
    if "\n" in join or not compiled(r"\b(?:is|was|set to|changed to|be)\b|['’]s|[:=]").search(join):
        return None
    if not (phrase := compiled(_PHRASE).match(text, start)):
        return None
    words = phrase[0].split()
    if words[0].lower() in FUNCTION_WORDS - {"my", "the"} or words[0].endswith(("ed", "ly")):
        return None
    if all(word.istitle() or word.isdigit() for word in words):
        # A title names a place or states a policy, and then says so in its last word.
        is_secret = len(words) > 3 and look_of(words[-1].lower()) >= Look.TERM and words[-1].lower() not in _PLACES
    else:
        is_plain = FUNCTION_WORDS.isdisjoint(words) and _LOCATING.isdisjoint(words)
        is_secret = is_plain and any(not word.isalpha() and look_of(word) >= Look.MIXED for word in words)
    return phrase.span() if is_secret else None


def _after_user(text: str, end: int) -> Span | None:
    """Return the password in `admin / value`, `admin:value`, `as admin with value` or `("admin", "value")`."""
    # What `the login page` is made with is no password.
    for join, least in ((_PAIR, Look.MIXED), (_WITH, Look.NEVER if is_modifier(text, end) else Look.PASSWORD)):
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


def _value_before(text: str, start: int, end: int, needs: Needs) -> Span | None:
    """Return the value in `use value as the password`, where the name ends its phrase."""
    needs = PASSWORD if needs is CREDENTIALS and text.endswith((" as ", " as the "), 0, start) else needs
    if needs.near is Look.NEVER or text[start - 1 : start] not in (" ", "(") or is_modifier(text, end):
        return None
    offset = text.rfind("\n", max(0, start - 200), start) + 1 or max(0, start - 200)
    for word in reversed(list(compiled(_CANDIDATE).finditer(text, offset, start))[-2:]):
        link = compiled(_LINKS_BACK).fullmatch(text, word.end(), start)
        if link or (
            needs in (PASSWORD, SECRET, TOKEN) and compiled(_SAME_CLAUSE).fullmatch(text, word.end() - 1, start)
        ):
            least = needs.stated if link and link["sure"] and needs is PASSWORD else needs.near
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
