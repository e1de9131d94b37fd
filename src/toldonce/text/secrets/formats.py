"""Secrets that their own format or their place in a URL or a header gives away."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from toldonce.text.secrets.spans import VALUE, Span, value_span
from toldonce.text.secrets.values import Look, compiled, has_look


class Rule(NamedTuple):
    label: str
    keywords: tuple[str, ...]  # lower case
    pattern: str  # the group `secret` is masked, or else the whole match
    least: Look = Look.NOTHING
    is_join: bool = False  # the secret is the value that follows the match

    def spans(self, text: str) -> Iterator[Span]:
        """Yield the place of each secret that the rule finds."""
        pattern, position = compiled(self.pattern), 0
        while match := pattern.search(text, position):
            span = self._span(match)
            if span:
                yield span
            position = max(span[1] if span else 0, match.end())

    def _span(self, match: re.Match[str]) -> Span | None:
        if self.is_join:
            value = compiled(VALUE).match(match.string, match.end())
            return value and value_span(value, self.least)
        group = "secret" if "secret" in match.re.groupindex else 0
        return match.span(group) if not self.least or has_look(match[group], self.least) else None


def _token(label: str, keywords: str, body: str) -> Rule:
    return Rule(
        label, tuple(keywords.split()), rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%[0-9A-F]{{2}})|(?<=[\d[]m))(?:{body})"
    )


_VENDORS = (
    Rule(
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
    _token(
        "api-key", "sk-", r"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{16,}|sk-(?=[\w-]{0,200}[A-Z0-9])[\w-]{0,200}\w{20,}"
    ),
    _token("stripe-key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9+/]{16,}"),
    _token("slack-token", "xox xapp-", r"(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}"),
    Rule("webhook", ("hooks.slack.com",), r"hooks\.slack\.com/(?:services|workflows|triggers)/(?P<secret>[\w/]{20,})"),
    Rule("webhook", ("/api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d+/(?P<secret>[\w-]{30,})"),
    _token("google-key", "aiza gocspx- ya29.", r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{30,}"),
    Rule("jwt", ("eyj",), r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}"),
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
    Rule("telegram-token", (":aa",), r"(?<!\d)\d{8,11}:AA[\w-]{30,}"),
    _token("discord-token", ".g", r"[MNO][A-Za-z0-9]{23,27}\.G[\w-]{5}\.[\w-]{27,}"),
    _token("vault-token", "hvs. hvb.", r"hv[sb]\.[\w-]{24,}"),
    _token("docker-token", "dckr_", r"dckr_[po]at_[\w-]{20,}"),
    _token("model-key", "gsk_ xai- pplx- r8_", r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}"),
    _token("databricks-token", "dapi", r"dapi[0-9a-f]{32}"),
    _token("atlassian-token", "atatt", r"ATATT[\w=-]{40,}"),
    _token("airtable-token", "pat", r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"),
    _token("mapbox-token", "sk.ey", r"sk\.ey[\w-]{20,}\.[\w-]{20,}"),
    _token("azure-secret", "q~", r"[\w~.-]{3}\dQ~[\w~.-]{31,34}"),
    _token("terraform-token", ".atlasv1.", r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}"),
    _token("hubspot-token", "pat-na pat-eu", r"pat-(?:na|eu)\d-[0-9a-f-]{36}"),
    _token(
        "service-token",
        "hrku- ops_ey fm2_ fo1_ cfpat- xkeysib- bkua_ ccipat_ nvapi- lsv2_ pcsk_ tvly- napi_ rnd_ vcp_ phx_",
        r"(?:HRKU-|ops_ey|fm2_|fo1_|CFPAT-|xkeysib-|bkua_|CCIPAT_|nvapi-|lsv2_|pcsk_|tvly-|napi_|rnd_|vcp_|phx_)"
        r"(?=[\w-]{0,200}\d)(?=[\w-]{0,200}[A-Za-z0-9]{20})[\w=+/-]{24,}",
    ),
    _token(
        "service-token",
        "lin_api_ ntn_ secret_ sbp_ sb_secret_ glsa_ glc_ sntry dp.pt. dp.st. pmak- tskey- pscale_ nfp_ figd_"
        " pul- nrak-",
        r"(?:lin_api_|ntn_|secret_|sbp_|sb_secret_|glsa_|glc_|sntry[su]_|dp\.[ps]t\.|PMAK-|tskey-[a-z]+-"
        r"|pscale_[a-z]+_|nfp_|figd_|pul-|NRAK-)(?=[\w-]{0,200}\d)(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w=+/-]{24,}",
    ),
)
_ADDRESSES = (
    Rule("password", ("://",), r"://[^\s:/@\[]{0,200}+:(?!\d+/)(?P<secret>[^\s\"'<>]{1,300})@(?=[\w\[])", Look.TERM),
    Rule(
        "password", ("@tcp(", "oauth2:"), r"""(?:\w:(?=\S{3,80}@tcp\()|oauth2:)(?P<secret>[^\s"']{3,80})@""", Look.TERM
    ),
    Rule(
        "password",
        ("jdbc:oracle", "sqlplus", "pdp ", "rman "),
        r"(?:jdbc:oracle:\w+:|\b(?:sqlplus|expdp|impdp|rman target) (?:-\w+ )?)\w+/(?P<secret>[^\s@]{3,80})",
        Look.TERM,
    ),
    Rule("password", (":5432:",), r":5432:[\w*-]{1,60}:[\w*-]{1,60}:(?P<secret>\S{3,80})", Look.TERM),
    Rule(
        "password",
        (":*:", "432:", "433:"),
        r"(?m)^[\w.*-]{1,80}:(?:\d{4}|\*):[\w*-]{1,60}:[\w*-]{1,60}:(?P<secret>\S{3,80})$",
        Look.WORDS,
    ),
    Rule(
        "password",
        ("@",),
        r"""(?<![^\s"'=])(?!mailto|npm)\w{2,40}:(?P<secret>[^\s"'/@]{6,80})@(?!sha\d)[a-z]""",
        Look.MIXED,
    ),
    # A variable of any name whose value is long and random, unless the name says what else it is.
    Rule(
        "secret",
        ("=",),
        r"""(?<![\w$])[A-Z][A-Z\d_]{2,60}+(?<!ID)(?<!SHA)(?<!HASH)(?<!SUM)(?<!PUBLIC_KEY)(?<!ADDRESS)=["']?"""
        r"(?P<secret>[\w+/-]{20,200}+={0,2})(?![\w.])",
        Look.RANDOM,
    ),
    Rule("token", ("://",), r"https?://(?P<secret>[A-Za-z0-9_-]{24,300})@"),
    Rule("signature", ("sig=", "signature="), r"(?i)[?&;](?:sig|(?:x-\w{3,4}-)?signature)=(?P<secret>[\w%+/=-]{20,})"),
    Rule(
        "token",
        ("authorization",),
        r"""(?i)authorization["']?\s{0,4}[:=,]\s{0,4}["']?"""
        r"(?:basic|bearer|token|bot|apikey) (?P<secret>[\w.~+/=-]{6,})",
        Look.WORDS,
    ),
    Rule("cookie", ("cookie:",), r"""(?i)\bcookie: ?(?P<secret>[\w.-]{1,80}=[^\s"';]{8,}(?:; ?[\w.-]+=[^\s"';]+)*)"""),
)
FORMATS = (*_VENDORS, *_ADDRESSES)
