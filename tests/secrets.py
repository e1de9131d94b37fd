"""Made-up secrets in their vendors' formats. They are generated, so that no scanner mistakes this file for a leak."""

import random
import string

_random = random.Random(7)


def _chars(count, alphabet=string.ascii_letters + string.digits):
    return "".join(_random.choices(alphabet, k=count - 2)) + "7" + alphabet[1]


def _hex(count):
    return _chars(count, "abcdef0123456789")


def _upper(count):
    return _chars(count, string.ascii_uppercase + string.digits)


# Each is a text with `{}` where the secret part goes, and that part.
_SHAPES = {
    "aws access key": ("AKIA{}", _upper(16)),
    "aws secret key": ("aws_secret_access_key = {}", _chars(20) + "/" + _chars(19)),
    "airtable": ("patQ3x9LmZr7Tb2Kw.{}", _hex(64)),
    "azure client secret": ("Xy18Q~{}", _chars(34)),
    "terraform cloud": ("Zr7Tb2KwQ3x9Lm.atlasv1.{}", _chars(67)),
    "nvidia": ("nvapi-{}", _chars(64)),
    "keytool": ("keytool -list -keystore release.jks -storepass {}", _chars(12)),
    "github classic": ("ghp_{}", _chars(36)),
    "github fine-grained": ("github_pat_{}", _chars(22) + "_" + _chars(59)),
    "gitlab": ("glpat-{}", _chars(20)),
    "openai": ("sk-{}", _chars(48)),
    "openai project": ("sk-proj-{}", _chars(40) + "_" + _chars(30)),
    "anthropic": ("sk-ant-api03-{}", _chars(80) + "-" + _chars(12)),
    "stripe": ("sk_live_{}", _chars(24)),
    "stripe webhook": ("whsec_{}", _chars(32)),
    "slack": ("xoxb-1234567890-1234567890123-{}", _chars(24)),
    "slack webhook": ("https://hooks.slack.com/services/T0123ABCD/B0123ABCD/{}", _chars(24)),
    "discord webhook": ("https://discord.com/api/webhooks/123456789012345678/{}", _chars(68)),
    "google": ("AIza{}", _chars(35)),
    "google oauth": ("GOCSPX-{}", _chars(28)),
    "jwt": ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}", _chars(43)),
    "npm": ("npm_{}", _chars(36)),
    "pypi": ("pypi-AgEIcHlwaS5vcmc{}", _chars(60)),
    "hugging face": ("hf_{}", _chars(34)),
    "sendgrid": ("SG." + _chars(22) + ".{}", _chars(43)),
    "twilio": ("SK{}", _hex(32)),
    "mailgun": ("key-{}", _hex(32)),
    "digitalocean": ("dop_v1_{}", _hex(64)),
    "shopify": ("shpat_{}", _hex(32)),
    "telegram": ("1234567890:AA{}", _chars(33)),
    "vault": ("hvs.{}", _chars(40)),
    "docker": ("dckr_pat_{}", _chars(27)),
    "groq": ("gsk_{}", _chars(52)),
    "linear": ("lin_api_{}", _chars(40)),
    "age": ("AGE-SECRET-KEY-1{}", _upper(58)),
    "pem": ("-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", _chars(64)),
    "pem cut short": ("-----BEGIN OPENSSH " + "PRIVATE KEY-----\n{}\n", _chars(70)),
    "url password": ("postgres://app:{}@db.internal:5432/shop", "p@ss" + _chars(8)),
    "url token": ("https://{}@git.example.invalid/a/b.git", _hex(40)),
    "env": ("DB_PASSWORD={} psql", "hunter" + _chars(4)),
    "env word": ("export PGPASSWORD={}", "swordfishery"),
    "env, like a name": ("POSTGRES_PASSWORD={}", "oursillysecret"),
    "env key": ("MAPS_KEY={}", _chars(32)),
    "yaml": ("db:\n  password: {}\n", "correcthorsebattery"),
    "json": ('{{"client_secret": "{}"}}', _chars(30)),
    "json in json": ('"{{\\"api_key\\": \\"{}\\"}}"', _chars(30)),
    "python": ("api_key = '{}'", _hex(32)),
    "azure": ("AccountName=shop;AccountKey={}==;EndpointSuffix=core", _chars(86)),
    "bearer": ('curl -H "Authorization: Bearer {}"', _chars(40)),
    "basic": ("Authorization: Basic {}", _chars(24)),
    "header": ("X-Api-Key: {} and more", _chars(32)),
    "query": ("https://example.invalid/v1?page=2&access_token={}", _chars(32)),
    "curl user": ("curl -u admin:{} localhost", _chars(12)),
    "mysql": ("mysql -u root -p{} shop", _chars(12)),
    "flag": ("deploy --password {} --now", _chars(12)),
    "prose": ("the staging password is {}, ask me first", _chars(12)),
    "prose with a place": ("the password for the staging db is {}", _chars(12)),
    "prose, loosely": ("use the token that ops sent, {} it is", _chars(32)),
    "prose in Chinese": ("数据库密码：{}", _chars(24)),
    "markdown": ("**Password:** {}", _chars(12)),
    "table": ("| api key | {} |", _chars(32)),
    "yaml with a comment": ("password: {} # prod", "unguessablewords"),
    "kubernetes": ("- {{ name: DB_PASSWORD, value: {} }}", _chars(12)),
    "dockerfile": ("ENV API_TOKEN {}", _hex(24)),
    "env with a stage": ("PASSWORD_PROD={}", _chars(12)),
    "typed": ('api_key: str = "{}"', _hex(32)),
    "bytes": ('SECRET_KEY = b"{}"', _hex(32)),
    "very long": ("TOKEN=" + _hex(100) + "{}", _hex(12)),
    "php": ("define('DB_PASSWORD', '{}');", "q" + _chars(12)),
    "xml": ("<apiKey>{}</apiKey>", _hex(32)),
    "sql": ("CREATE USER app IDENTIFIED BY '{}'", _chars(12)),
    "pgpass": ("db.internal:5432:shop:app:{}", _chars(12)),
    "go dsn": ("app:{}@tcp(db:3306)/shop", _chars(12)),
    "oracle": ("jdbc:oracle:thin:app/{}@db", _chars(12)),
    "mongosh": ("mongosh -u app -p {}", _chars(12)),
    "piped": ("echo {} | docker login --password-stdin", _chars(12)),
    "aws configure": ("aws configure set aws_secret_access_key {}", _chars(40)),
    "aws csv": ("AKIA" + _upper(16) + ",{}", _chars(40)),
    "coloured": ("\x1b[32mghp_{}\x1b[0m", _chars(36)),
    "url-encoded": ("next=%2Fa%3Fx%3Dghp_{}", _chars(36)),
    "pem in base64": ("LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQ{}", _chars(60)),
}
PLANTED = {kind: (shape.format(secret), secret) for kind, (shape, secret) in _SHAPES.items()}
ALL_IN_ONE_TEXT = "\n".join(text for text, _ in PLANTED.values())


def leaked_into(data):
    """The kinds of which a part is in the text or bytes, in any letter case."""
    data = (data.encode() if isinstance(data, str) else data).lower()
    return [kind for kind, (_, secret) in PLANTED.items() if secret[-10:].lower().encode() in data]
