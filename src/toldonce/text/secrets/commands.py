"""Secrets that their place in a command or a statement gives away."""

from collections.abc import Iterator

from toldonce.text.secrets.formats import Rule
from toldonce.text.secrets.spans import VALUE, Span, value_span
from toldonce.text.secrets.values import Look, compiled


def _after(keywords: str, join: str, least: Look = Look.TERM) -> Rule:
    return Rule("password", tuple(keywords.split(",")), join, least, is_join=True)


_SAME_COMMAND = r"[^\n|;&]{0,200}?"
_OPTIONS = r"(?: +-[\w=-]{1,30}){0,6}"
_ARGUMENT = r""" +(?:"[^"\n]{1,80}"|'[^'\n]{1,80}'|[^\s|;&]{1,120})"""
_READS_A_SECRET = r"sudo(?: -\w{1,8}){0,6} -\w{0,8}S|passw|passphrase|secret|token|login|cryptsetup|kinit|\bsu\b"
# Commands and statements that take a password by position. Long options are names, and need no rule.
STATEMENTS = (
    _after("identified ", r"(?i)\bidentified (?:with \w{1,40} )?by (?=['\"])"),
    _after("identified ", r"(?i)\bidentified by ", Look.MIXED),
    _after("password", r"(?:(?i:with|login|encrypted) (?i:password) |(?i:set password for) \S{1,80} ?= ?)(?=['\"])"),
    _after("requirepass,masterauth", r"(?m)(?:^|--|(?i:set) )(?:requirepass|masterauth) +", Look.WORDS),
    _after("machine ", r"\bmachine \S{1,80}\s+login \S{1,80}\s+password "),
    _after("auth ", r"(?:\bAUTH|redis-cli[^\n|;&]{0,80}? auth) (?:default )?", Look.MIXED),
    _after("storepass,keypass", r" -(?:src|dest)?(?:store|key)pass +", Look.WORDS),
    _after("pass:", r" -{1,2}[\w-]{0,12}pass\w{0,4} pass:"),
    _after("securestring", r"(?i)ConvertTo-SecureString (?:-String )?"),
    _after(
        "htpasswd", rf"htpasswd(?= -\w*n){_OPTIONS}{_ARGUMENT} +|htpasswd(?= -\w*b){_OPTIONS}(?:{_ARGUMENT}){{2}} +"
    ),
    _after(
        "_user ,change_password,net user,wpa_pass",
        rf"(?:rabbitmqctl (?:add_user|change_password|authenticate_user)|\bnet user|wpa_passphrase){_ARGUMENT} +(?!/)",
        Look.WORDS,
    ),
    _after("alias set", rf"\bmc alias set(?:{_ARGUMENT}){{3}} +", Look.WORDS),
    _after(
        "secret,vault",
        rf"(?:secrets?|vault)\b{_SAME_COMMAND} (?:--body|-b|--value|--secret-string|--data)[ =]|--from-literal[ =]\w+=",
        Look.MIXED,
    ),
    _after("secrets set,secret set", rf"secrets? set{_ARGUMENT} +(?!-)", Look.PASSWORD),
    # `root:` before a hash names a repository's root commit, as in our own aliases and shared records.
    _after("admin,root", r"""(?<![\w/.-])(?:admin|root)(?::(?![0-9a-f]{16})| ?/ ?|["'], ?(?=["']))""", Look.PASSWORD),
    # The last argument of a command whose name says that it sets or takes a password.
    _after(
        "passw,pwd ,unlock ,obscure ,basic.,airportnetwork,secrets set",
        r"(?:(?:(?:[\w-]|openssl )passwd|[a-z]pwd|\w-password|http-basic\.\S{1,80}|-setairportnetwork|secrets set)"
        rf"(?:{_ARGUMENT}){{1,4}}?(?<![,:])|\w (?:unlock|obscure)) +(?=[^\s|;&-]\S{{5,80}}+ *(?:[\n|;&#]|\Z))",
        Look.MIXED,
    ),
    _after("secret ,password ", r"(?m)^ *(?:enable|username \S{1,80}(?: \w{1,12}){0,2}) (?:secret|password) (?:\d )?"),
    _after("setuser ", rf"(?i)\bsetuser {_SAME_COMMAND} >"),
    _after("pragma ", r"(?i)\bpragma (?:re)?key ?= ?"),
    _after("config ", rf"\bconfig{_OPTIONS} (?:set )?[\w-]{{1,60}}\.[\w.-]{{1,60}} [\w.-]{{1,40}}:(?!//)", Look.MIXED),
    _after("community ", r"snmp-server community "),
    _after("/user:", r"(?i)\bnet use [^\n]{1,120}?/user:\S{1,80} +(?!/)"),
    _after("<(echo", rf"(?:{_READS_A_SECRET}){_SAME_COMMAND}<\(echo (?:-n )?", Look.WORDS),
    _after("<<<", rf"(?:{_READS_A_SECRET}){_SAME_COMMAND}<<< ?", Look.WORDS),
    _after(
        "echo ,printf ,yes ",
        rf"""\b(?:echo(?: -\w+)?|yes|printf(?: ["']?%s(?:\\n)?["']?)?) +"""
        rf"""(?:["']?[\w.-]{{1,40}}:(?=[^\n|]{{1,80}}\|[ a-z]{{0,8}}chpasswd))?"""
        rf"(?=[^\n|]{{1,200}}+\|(?! *(?:[a-z]?grep|tee|sed|awk) ){_SAME_COMMAND}(?:{_READS_A_SECRET}))",
        Look.WORDS,
    ),
    _after(
        "echo ,printf ",
        r"\b(?:echo(?: -\w+)?|printf) +(?=\S{1,200}+ ?>>? ?\S{0,80}?(?i:pass|secret|token|key|cred))(?![\"']?\w+=)",
        Look.MIXED,
    ),
)

# The short options that take a password, with the programs that have them.
_PASSWORD_OPTIONS = {
    "-p": r"sshpass|mongo\w*|cqlsh|cypher-shell|twine|useradd|usermod|(?:docker|podman|az|oc|registry|cf) login"
    r"|security [a-z]+-keychain|arangosh|couchbase-cli|beeline",
    "-P": r"sqlcmd|bcp|[oit]sql|mosquitto_[ps]ub|ipmitool|(?:un)?zip|security import|ssh-keygen",
    "-w": r"ldap[a-z]+|security add-[a-z]+-password",
    "-a": r"(?:redis|valkey|keydb)-(?:cli|benchmark)",
    "-k": r"openssl|nuget",
    "-K": r"openssl",
    "-N": r"ssh-keygen",
    "-A": r"snmp[a-z]+",
    "-X": r"snmp[a-z]+",
    "-c": r"snmp[a-z]+",
    "-s": r"slappasswd",
    "-pw": r"plink|pscp|psftp|putty",
    "/p": r"signtool|xfreerdp|schtasks|certutil",
}
_GLUES_ITS_PASSWORD = r"mysql\w*|mariadb[\w-]*|mongo\w*|7z[az]?|(?:un)?rar|sshpass"
# Their short options take paths, packages, tags and test names, which can look like anything.
_TAKES_NO_SECRET = (
    r"mkdir|cp|mv|ls|git|cargo|tsc|pytest|jest|vitest|go|make|cmake|mvn|gradlew?|dotnet|msbuild|docker|podman|compose"
    r"|tmux|screen|[a-z]?grep|rg|sed|xargs|npx|nx|uv|conda|xcodebuild|claude"
)
_NAMES_A_USER = r" (?:-[uUl]|--user(?:name)?|/u)[ =:]|\blogin\b"
_OPTION = (
    r" (?P<option>-pw|-[pPwWakKNAXcstuU]|/p|--(?:proxy-)?user|--auth|--creds)(?P<gap>[ =:]?)"
    r"(?!(?<![ =:])[a-z-]+[=:])"  # not the start of a longer option
)


def option_secrets(text: str) -> Iterator[Span]:
    """Yield the place of each password that is the argument of a short option, or half of `user:password`."""
    position = 0
    while option := compiled(_OPTION).search(text, position):
        flag, position = option["option"], option.end()
        command = compiled(r"(?<!\\)\n|[|;]|&&").split(text[max(0, option.start() - 200) : option.start()])[-1]
        user = compiled(r"""["']?[\w.@\\-]{0,80}[:%,](?!//)""").match(text, position)
        if user and (flag in ("-u", "-U") or flag.startswith("--") or (flag == "-a" and _runs("https?|xh", command))):
            least = Look.TERM if _runs("curl", command) else Look.NEVER if _runs("git", command) else Look.MIXED
            position = user.end()
        else:
            least = _least_look(flag, command, is_glued=not option["gap"])
        if (value := compiled(VALUE).match(text, position)) and (span := value_span(value, least)):
            position = span[1]
            yield span


def _least_look(flag: str, command: str, *, is_glued: bool) -> Look:
    """Return the look that an option's argument needs: any for a known program, more where only a user is named."""
    programs = _PASSWORD_OPTIONS.get(flag)
    if is_glued and flag == "-p":
        programs = _GLUES_ITS_PASSWORD
    if programs and _runs(programs, command):
        return Look.MIXED if is_glued and flag != "-p" else Look.TERM
    if flag in ("-p", "-P", "-w", "-W", "/p") and compiled(_NAMES_A_USER).search(command):
        return Look.PASSWORD if is_glued or _runs(_GLUES_ITS_PASSWORD, command) else Look.MIXED
    if is_glued or _runs(_TAKES_NO_SECRET, command):
        return Look.NEVER
    if flag in ("-t", "-k", "-a", "-s"):
        return Look.DIGEST if flag in ("-t", "-k") else Look.RANDOM
    return Look.PASSWORD if flag in ("-p", "-P", "-pw") else Look.NEVER


def _runs(programs: str, command: str) -> bool:
    return bool(compiled(rf"(?<![\w-])(?:{programs})(?:\.exe)?(?![\w:/-])").search(command))
