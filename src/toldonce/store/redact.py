"""The one redactor, for everything that reaches the disk or leaves the machine.

It is our own because every hook runs it: it takes about 0.3 ms, where the scanning libraries take 3 to 8.
Steps and imported rules are known again by a hash of their redacted text, and stored text is redacted again when it is
revised or exported. So a change here must keep what was stored from being doubled or rewritten.

Redact before cutting a text: half a secret no longer looks like one. A pattern runs, and is compiled, only when one of
its keywords occurs. Known gap: a secret with no vendor prefix and no telling word beside it is not recognised.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from toldonce.text.display import encodable


class _Rule(NamedTuple):
    label: str
    keywords: tuple[str, ...]  # lower case
    pattern: str  # the group `secret` is replaced, or else the whole match
    confirms: Callable[[re.Match[str]], bool] | None = None


def _token(label: str, keywords: str, body: str) -> _Rule:
    return _Rule(
        label, tuple(keywords.split()), rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%[0-9A-F]{{2}})|(?<=[\d[]m))(?:{body})"
    )


_SECRET_WORDS = ("pass", "pwd", "_pw", "secret", "token", "key", "credential", "auth", "dsn")
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])pass|pwd|(?<=_)pw|secret|token|credentials?|(?<![a-z])_?auth"
    r"|(?:api|access|account|app|client|encryption|license|master|private|secret|signing|subscription)[ _-]?key"
    r"(?:_base|-data)?)(?:_(?:prod|production|staging|dev|test|live|old|new|\d{1,2}))?"
)
# Only the start of a value is judged, which keeps a long run of near misses quick. `_end_of` finds the rest.
_VALUE = r"""(?:b?(?P<quote>\\?["'`]))?(?P<secret>(?(quote)(?:(?!(?P=quote))[^\n]){1,80}+|[^\s"'`]{1,80}+))"""
_ASSIGNS = (
    r"""(?:\\?["']\]?|\*\*)?(?:: ?&?(?i:str|string)(?= ?=))?(?P<gap>[ \t]{0,8}(?::=|=>|=|:\*\*|:(?!:))[ \t]{0,8})"""
)
_TELLING_WORD = (
    r"passw|passphrase|secret|token|credential|key(?![a-z]{2})|authorization|(?<![a-z])(?:auth|pat|salt)(?![a-z])"
    r"|private-lines|session_?id|密码|密钥|パスワード|пароль|contraseña|mot de passe"
)
_PUBLIC_BEFORE = r"(?:ssh-[\w-]+ |nistp\d+ |sha\d+[:=]|base64,|public.?key\W{1,4}(?:is )?)$"
# A variable or a type, named for what it holds.
_IDENTIFIER = rf"(?:(?i:[a-z_]*{_SECRET_NAME}(?:_[a-z_]+)?)|[A-Za-z]*(?:Secret|Key)(?:Str|String|Bytes|Types?))[,;)]*"
MARKER = r"\[REDACTED:([a-z-]+)\]"
_NEARBY_CHARACTERS = 60
_MOST_PASSES = 4
_PLACEHOLDER = re.compile(
    r"\[REDACTED|\$[A-Z_{(]|\$[a-z_]+$|\{|<.*>|<[A-Za-z _-]*$|%[(sd{]|%\w+%|[*xX.…]{3,}$"
    r"|(?i:(?:your|my)[_-].*(?:key|token|here|password|secret)$)"
    r"|(?i:(?:none|null|nil|true|false|undefined|str|string|bytes|required|optional|include|omit|write|read)\W*$)"
)
_CODE = re.compile(r"[A-Za-z_][\w.:]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+\W*$|[=(\[&]")
_LINE_END = re.compile(r"[ \t]*+(?:[\r\n#]|\Z)")
_PATH = re.compile(r"(?:~|\.{1,2}|[A-Z]:)?[/\\](?:[\w.@-]{1,30}[/\\])*[\w.-]{0,30}$|https?://")


def _looks_random(value: str) -> bool:
    value = value.rstrip(".,;:)!?")
    has_letters = any(map(str.isalpha, value))
    return (
        len(value) >= 6 and has_letters and bool(re.search(r"[\d!@#$%^&*+]|[a-z][A-Z].*[a-z][A-Z].*[a-z][A-Z]", value))
    )


def _is_noise(value: str) -> bool:
    """Return whether it is long, of mixed case, and not mostly made of words, as an identifier or a path is."""
    letters = len(re.findall(r"[A-Za-z0-9]", value))
    in_words = sum(len(word) for word in re.findall(r"[A-Za-z][a-z]{2,}", value) if re.search("[aeiouAEIOU]", word))
    pieces = len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", value))
    is_mixed = value not in (value.lower(), value.upper())
    return is_mixed and letters >= 18 and in_words < 0.65 * letters and letters < 3.5 * pieces


def _is_value(match: re.Match[str]) -> bool:
    return not _PLACEHOLDER.match(match["secret"]) and (not _PATH.match(match["secret"]) or _is_noise(match["secret"]))


def _is_assigned_secret(match: re.Match[str]) -> bool:
    name, value = match["name"].lower(), match["secret"]
    if len(value) < 3 or not _is_value(match):
        return False
    if name.strip("_") == "auth" and len(value) < 12:
        return False
    is_password = name.startswith(("passw", "passp", "pwd"))
    if match["quote"]:
        return is_password or _looks_random(value) or (len(value) >= 8 and " " not in value)
    is_variable = match["name"].isupper() and match["gap"] == "="
    if _CODE.match(value) or (not is_variable and _compiled(_IDENTIFIER).fullmatch(value)):
        return False
    ends_line = bool(_LINE_END.match(match.string, match.end()))
    plain_word_counts = match["gap"] == "=" or ends_line
    if is_password and plain_word_counts:
        return True
    return _looks_random(value) or (plain_word_counts and (len(value) >= 16 or match["name"].isupper()))


def _is_stated_secret(match: re.Match[str]) -> bool:
    return _is_value(match) and not _CODE.match(match["secret"]) and _looks_random(match["secret"])


_RULES = (
    _Rule(
        "private-key",
        ("private key",),
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:(?!-----)[\s\S])*+-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"|(?:\s+(?:Proc-Type|DEK-Info): \S+)*+(?:[\s\\]+[A-Za-z0-9+/=]{16,})+)",
    ),
    _token("private-key", "ls0tls1crudjti", r"LS0tLS1CRUdJTi(?:BSU0EgUFJJ|BQUklWQVRF|BFQyBQUklW|BPUEVOU1NI)[\w+/=]+"),
    _token("artifactory-key", "akcp", r"AKCp[A-Za-z0-9]{50,}"),
    _token("age-key", "age-secret-key-", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    _token("aws-key", "akia asia abia acca", r"A(?:KIA|SIA|BIA|CCA)[A-Z0-9]{16}\b"),
    _token("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}"),
    _token("gitlab-token", "glpat- glrt- gldt- glptt-", r"gl(?:pat|rt|dt|ptt)-[\w.-]{20,}"),
    _token("api-key", "sk-", r"sk-(?:(?:ant|proj|or|svcacct|admin)-[\w-]{16,}|(?=[\w-]{0,200}[A-Z0-9])[\w-]*\w{20,})"),
    _token("stripe-key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9+/]{16,}"),
    _token("slack-token", "xox xapp-", r"(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}"),
    _Rule("webhook", ("hooks.slack.com",), r"hooks\.slack\.com/(?:services|workflows|triggers)/(?P<secret>[\w/]{20,})"),
    _Rule("webhook", ("/api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d+/(?P<secret>[\w-]{30,})"),
    _token("google-key", "aiza gocspx- ya29.", r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{30,}"),
    _Rule("jwt", ("eyj",), r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}"),
    _token("toldonce-token", "tdi_ tdt_", r"td[it]_[0-9a-f]{64}"),
    _token("npm-token", "npm_", r"npm_[A-Za-z0-9]{30,}"),
    _token("pypi-token", "pypi-", r"pypi-Ag[\w-]{30,}"),
    _token("rubygems-key", "rubygems_", r"rubygems_[0-9a-f]{40,}"),
    _token("huggingface-token", "hf_", r"hf_[A-Za-z0-9]{30,}"),
    _token("sendgrid-key", "sg.", r"SG\.[\w-]{16,64}\.[\w-]{16,}"),
    _token("twilio-key", "sk", r"SK[0-9a-fA-F]{32}\b"),
    _token("mail-key", "key- -us", r"key-[0-9a-f]{32}\b|[0-9a-f]{32}-us\d{1,2}\b"),
    _token("digitalocean-token", "_v1_", r"do[opr]_v1_[0-9a-f]{40,}"),
    _token("shopify-token", "shpat_ shpss_ shpca_ shppa_", r"shp(?:at|ss|ca|pa)_[0-9a-fA-F]{32}"),
    _token("square-token", "sq0", r"sq0(?:atp|csp)-[\w-]{22,}"),
    _Rule("telegram-token", (":aa",), r"(?<!\d)\d{8,11}:AA[\w-]{30,}"),
    _token("discord-token", ".g", r"[MNO][A-Za-z0-9]{23,27}\.G[\w-]{5}\.[\w-]{27,}"),
    _token("vault-token", "hvs. hvb.", r"hv[sb]\.[\w-]{24,}"),
    _token("docker-token", "dckr_", r"dckr_[po]at_[\w-]{20,}"),
    _token("model-key", "gsk_ xai- pplx- r8_", r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}"),
    _token("databricks-token", "dapi", r"dapi[0-9a-f]{32}"),
    _token("atlassian-token", "atatt", r"ATATT[\w=-]{40,}"),
    _token(
        "service-token",
        "lin_api_ ntn_ secret_ sbp_ sb_secret_ glsa_ glc_ sntry dp.pt. dp.st. pmak- tskey- pscale_ nfp_ figd_"
        " pul- nrak-",
        r"(?:lin_api_|ntn_|secret_|sbp_|sb_secret_|glsa_|glc_|sntry[su]_|dp\.[ps]t\.|PMAK-|tskey-[a-z]+-"
        r"|pscale_[a-z]+_|nfp_|figd_|pul-|NRAK-)(?=[\w-]{0,200}\d)(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w=+/-]{24,}",
    ),
    _Rule("password", ("://",), r"://[^\s:/@\[]{0,200}+:(?!\d+/)(?P<secret>[^\s\"'<>]{1,300})@(?=[\w\[])", _is_value),
    _Rule(
        "password", ("@tcp(", "oauth2:"), r"""(?:\w:(?=\S{3,80}@tcp\()|oauth2:)(?P<secret>[^\s"'@]{3,80})@""", _is_value
    ),
    _Rule("password", ("jdbc:oracle",), r"jdbc:oracle:\w+:\w+/(?P<secret>[^\s@]{3,80})@", _is_value),
    _Rule("password", (":5432:",), r":5432:[\w*-]{1,60}:[\w*-]{1,60}:(?P<secret>\S{3,80})", _is_value),
    _Rule("token", ("://",), r"https?://(?P<secret>[A-Za-z0-9_-]{24,300})@"),
    _Rule("signature", ("sig=", "signature="), r"(?i)[?&;](?:sig|(?:x-\w{3,4}-)?signature)=(?P<secret>[\w%+/=-]{20,})"),
    _Rule(
        "token",
        ("authorization",),
        r"""(?i)authorization["']?\s{0,4}[:=]\s{0,4}["']?"""
        r"(?:basic|bearer|token|bot|apikey) (?P<secret>[\w.~+/=-]{6,})",
    ),
    _Rule("token", ("bearer ",), r"(?i)\bbearer (?P<secret>[\w.~+/=-]{16,})", _is_stated_secret),
    _Rule("cookie", ("cookie:",), r"""(?i)\bcookie: ?(?P<secret>[\w.-]{1,80}=[^\s"';]{8,}(?:; ?[\w.-]+=[^\s"';]+)*)"""),
    _Rule("password", ("curl",), r"""(?<= )(?:-u|--user)[ =]["']?[\w.@-]{1,80}:(?P<secret>[^\s"']{3,})""", _is_value),
    _Rule("password", ("mysql", "mariadb"), rf"\b(?:mysql|mariadb)\w*\b[^\n|;&]{{0,200}}? -p{_VALUE}", _is_value),
    _Rule(
        "password",
        ("sshpass", " login", "redis-cli", "mongo", "sqlcmd"),
        r"(?:sshpass -p ?|(?:(?:docker|podman|az) login|mongo(?:sh|dump|restore)(?= ))[^\n|;&]{0,200}? -p "
        rf"|redis-cli[^\n|;&]{{0,200}}? -a |sqlcmd[^\n|;&]{{0,200}}? -P ){_VALUE}",
        _is_value,
    ),
    _Rule(
        "password", ("--password-stdin",), r"""echo ["']?(?P<secret>[^\s"']{3,300})["']? ?\|.{0,200}-stdin""", _is_value
    ),
    _Rule(
        "password",
        ("identified by", "with password"),
        rf"(?i:identified by|with password) (?=['\"]){_VALUE}",
        _is_value,
    ),
    _Rule(
        "secret",
        ("password>", "secret>", "token>", "key>"),
        r"(?i)<\w{0,20}(?:password|secret|token|apikey)>(?P<secret>[^<\s]{3,300})</",
        _is_value,
    ),
    _Rule(
        "secret",
        _SECRET_WORDS,
        rf"(?P<name>(?i:{_SECRET_NAME})){_ASSIGNS}{_VALUE}",
        _is_assigned_secret,
    ),
    # A name and its value side by side: in a manifest, a call, a Dockerfile or a command that sets it.
    _Rule(
        "secret",
        ("password", "secret", "token", "api_key", "apikey"),
        r"""(?:(?i:password|secret|token|api_?key)["']?,?\s{1,16}["']?value["']?[:=] ?"""
        r"""|_(?:PASSWORD|SECRET|TOKEN|KEY)["'], ?(?=["'][^A-Z])"""
        rf"|(?:ENV|setx|setenv|set(?: -\w+)?) \w{{0,40}}(?i:_password|_secret|token|_key) ){_VALUE}",
        _is_stated_secret,
    ),
    _Rule(
        "secret",
        ("_key", "_pat", "?key=", "&key="),
        rf"(?:[A-Z0-9]_(?:KEY|PAT) ?= ?|[?&]key=)(?=[\"']?[^\s\"']{{16}})(?![\"']?[a-z_.:/-]{{12}}){_VALUE}",
        _is_stated_secret,
    ),
    _Rule("secret", ("--",), rf"--[a-z-]{{0,30}}(?:password|token|secret|api-key) (?!-){_VALUE}", _is_stated_secret),
    _Rule(
        "secret",
        ("passw", "passphrase", "api key", "token", "secret"),
        r"(?i:\b(?:password|passphrase|api key|token|secret)(?: is now| is| was)"
        rf"|\b(?:password|api key) (?:for|of)(?: [\w.@-]{{1,30}}){{1,4}}? is|\bpassword(?: to)?):? {_VALUE}",
        _is_stated_secret,
    ),
)
_compiled = cache(re.compile)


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
                text = _apply(rule, text)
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
    marker = _compiled(MARKER)
    after, before = marker.findall(redact(text)), marker.findall(text)
    return sorted({label for label in after if after.count(label) > before.count(label)})


def strings_in(value: object) -> Iterator[str]:
    """Yield every string of JSON data, at any depth. Keys are left out."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings_in(member)


def _redact_member(key: str, value: Any) -> Any:
    if isinstance(value, str) and _compiled(rf"(?i){_SECRET_NAME}$").search(key):
        pair = f'{key}="{value}"'
        if redact(pair) != pair:
            return "[REDACTED:secret]"
    return redact_value(value)


def _apply(rule: _Rule, text: str) -> str:
    pattern = _compiled(rule.pattern)
    group = "secret" if "secret" in pattern.groupindex else 0
    pieces, copied, position = [], 0, 0
    while match := pattern.search(text, position):
        if _is_in_a_marker(text, match.start(group)) or (rule.confirms and not rule.confirms(match)):
            # What was taken for a harmless value may itself hold an assignment.
            position = max(match.start(group), match.start() + 1)
            continue
        pieces += [text[copied : match.start(group)], f"[REDACTED:{rule.label}]"]
        copied = position = _end_of(match) if "quote" in pattern.groupindex else match.end(group)
    return "".join([*pieces, text[copied:]])


def _is_in_a_marker(text: str, position: int) -> bool:
    start = text.rfind("[REDACTED", max(0, position - 30), position + len("[REDACTED"))
    return start >= 0 and "]" not in text[start:position]


def _end_of(value: re.Match[str]) -> int:
    rest = rf"(?:(?!{re.escape(value['quote'])}).)*+" if value["quote"] else r"""[^\s"'`]*+"""
    found = _compiled(rest).match(value.string, value.end("secret"))
    assert found  # at worst it matches nothing
    return found.end()


def _without_noise(text: str) -> str:
    """Redact a long random word that soon follows a telling word or a secret, however the two are joined."""
    pieces, copied, before = [], 0, ""
    for match in _compiled(r"""(?<![^\s"'`=:：>,(|*])(?!//|sha\d+-)[A-Za-z0-9+/_-]{20,}+={0,2}""").finditer(text):
        if not _is_noise(match[0][:200]):
            continue
        gap = text[max(copied, match.start() - _NEARBY_CHARACTERS) : match.start()]
        nearby = (before + gap)[-_NEARBY_CHARACTERS:].lower()
        if _compiled(_TELLING_WORD).search(nearby) and not _compiled(_PUBLIC_BEFORE).search(nearby):
            pieces += [text[copied : match.start()], "[REDACTED:secret]"]
            copied, before = match.end(), pieces[-1]
    return "".join([*pieces, text[copied:]])
