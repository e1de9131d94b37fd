import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.redaction import example_secrets, example_sentences, is_wrong
from tests.secrets import ALL_IN_ONE_TEXT, PLANTED, leaked_into
from tests.support import git
from toldonce import limits
from toldonce.errors import TooLarge
from toldonce.model.entry import Content
from toldonce.share.records import fingerprints_of
from toldonce.store.redact import redact, redact_value, secrets_in
from toldonce.store.validate import checked


@pytest.mark.parametrize("kind", PLANTED)
def test_each_kind_of_secret_is_removed(kind):
    text = f"Note this: {PLANTED[kind][0]}"
    assert leaked_into(text) == [kind]
    assert leaked_into(redact(text)) == []
    assert redact(text).startswith("Note this: ")
    assert secrets_in(text)
    assert redact(redact(text)) == redact(text)
    assert not secrets_in(redact(text))


@pytest.mark.parametrize(
    "text",
    [
        "token_count = 12",
        "max_tokens=4096",
        "fixed in 3f786850e387550fdab836ed7e6dc881de23001b",
        "request 123e4567-e89b-12d3-a456-426614174000 failed",
        "see /home/dev/shop/src/auth/token.py:71 and src/secret/key.py:12",
        "token = get_token(user)",
        "connect(password=password, token=self.token)",
        "password = os.environ['DB_PASSWORD']",
        "export API_KEY=$OPENAI_API_KEY",
        "password: ${{ secrets.DB }}",
        "def login(password: str, token: str | None = None):",
        "The password: ask the team lead for it.",
        "PWD=/home/dev/shop",
        "private_key = ~/.ssh/id_ed25519",
        "git@github.com:shop/api.git and http://localhost:8080/a@b",
        "postgres://user:${PASSWORD}@db/shop",
        "use the task-runner-configuration-file and sk-learn-style-estimators",
        "PRIMARY KEY: id, sort_key=name",
        "Auth: OAuth2 through the gateway",
        "The token is refreshed every 15min.",
        "Use Bearer authentication-everywhere",
        "id-token: write",
        "tests pass: 1204 of them",
        "The auth design is in https://docs.example.invalid/document/d/1aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE/edit",
        "the token bug was fixed in 3f786850e387550fdab836ed7e6dc881de23001b",
        "the token comes from OAuth2AuthorizationCodeGrantFilter in src/main/java/Auth2/TokenV2",
        "deploy key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIk3Jd8Lq2Zx7Vb1Nm5Qw9Er4Ty6Ui0Op",
        'js-tokens "integrity": "sha512-k3Jd8Lq2Zx7Vb1Nm5Qw9Er4Ty6Ui0OpAs2Df5Gh=="',
        'CACHE_KEY = "user-profile-by-id-v2"',
        'required = ["DB_PASSWORD", "S3_BUCKET"]',
        "PASSWORD_HASHER=argon2id TOKEN_TTL=3600s",
        "api_key = <your key here>",
        "password: SecretStr",
        "api_key = _api_key_sentinel",
        "The API key is SHA-256 hashed",
        "fetch(url, { credentials: 'same-origin' })",
        "The password is Argon2id-derived, and the token is valid for 3600s.",
        "Use user_id2 as the key and OAuth2 for the token exchange.",
        "The password is required.",
        '"password": "Enter your password"',
        "The password form uses Bootstrap5.",
        "password = new_password1",
        "docker run -u 1000:1000 -p 8080:80 nginx",
        "mysql -u root -p shop",
        "--- PASS: TestLogin2FA (0.02s)",
        "arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop",
        "The login page was built with Angular17.",
        "Pass `timeout=Timeout5s()` when the token is slow to come.",
        "The secret of this design is immutability.",
        "Авторизация: токен хранится в cookie",
    ],
)
def test_ordinary_text_survives(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        ("here's the token {}, go ahead", "0f3a" * 8),
        ("pw: {}", "otter42"),
        ("Log in with DB_PASSWORD={} please", "otter42"),
        ("the project token is {}", "0f3a" * 8),
        ("DB_PASSWORD={}", "lightning"),
        ("use {} as the password", "otter42"),
        ("password: {}", "Summer(2024)!"),
        ("The password for the staging box is {}.", "otter42"),
        ("the password is {}.", "swordfish"),
        ("the passphrase is {}", "plum kettle winter otter"),
        ("It wants a password, so try {} first", "Plum7Kettle"),
        ("log in with admin / {}", "otter42"),
        ("the PIN is {}", "4821"),
        ("密码是{}，别告诉别人", "otter42"),
        ("connect(password={},port=5432)", "Plum7Kettle"),
        ('os.getenv("DB_PASSWORD", "{}")', "otter42"),
        ('smtp.login("bob", "{}")', "otter42"),
        ("cast send --private-key {} --legacy", "0x" + "0f3a" * 16),
        ("echo {} | sudo -S systemctl restart web", "Plum7Kettle"),
        ("keytool -list -storepass {}", "Plum8Kettle"),
        ("gh secret set DB_PASS --body {}", "Plum9Kettle"),
        ("some-tool -u bob -p {} run", "otter42"),
        ("username: qa1\npass: {}", "swordfish"),
        ("ssh into the box as pi, password {}", "swordfish"),
        ("put {} in the Authorization header", "0f3a" * 8),
        ("you'll need {} to unlock the keychain", "Plum7Kettle"),
        ("ldapsearch -x -w {} -b dc=shop", "swordfish"),
    ],
)
def test_the_secret_goes_and_the_words_around_it_stay(shape, secret):
    assert redact(shape.format(secret)) in (shape.format(f"[REDACTED:{kind}]") for kind in ("secret", "password"))


@pytest.mark.parametrize(
    ("cases", "most"),
    [(example_secrets, 0.03), (example_sentences, 0.015)],
    ids=["secrets left", "sentences changed"],
)
def test_few_of_the_examples_go_wrong(cases, most):
    wrong = [is_wrong(case, redact) for case in cases()]
    assert sum(wrong) < most * len(wrong)


@pytest.mark.parametrize(
    "text",
    [
        "the password is [REDACTED:secret], ask me first",
        "password: '[REDACTED:secret]' and token=[REDACTED:github-token]",
        "mysql -u root -p[REDACTED:password] shop2",
        "postgres://app:[REDACTED:password]@db1.internal:5432/shop",
        "curl -u admin:[REDACTED:password] -H 'Authorization: Bearer [REDACTED:token]'",
        "echo [REDACTED:password] | docker login --password-stdin",
    ],
)
def test_text_that_was_stored_masked_stays_as_it_is(text):
    assert redact(text) == text


def test_a_field_called_key_is_not_taken_for_a_secret():
    record = {"key": "0f3a" * 8, "session_id": "123e4567-e89b-12d3-a456-426614174000", "tokens": "1200"}
    assert redact_value(record) == record


def test_redacting_spliced_examples_twice_changes_nothing():
    draw = random.Random(1)
    lines = [text.split(" ") for text, _ in example_secrets() + example_sentences()]
    for _ in range(1000):
        parts = [" ".join(words[draw.randrange(len(words)) :]) for words in draw.sample(lines, 4)]
        once = redact(draw.choice([" ", " ", "\n", ", ", "", "="]).join(parts))
        assert redact(once) == once


def test_a_text_that_masking_takes_past_its_limit_is_refused():
    with pytest.raises(TooLarge, match="once its secrets are masked"):
        checked(Content(kind="rule", text="X.", tags=["PASSWORD=abc".rjust(limits.ITEM_CHARACTERS, "_")]))


def test_a_value_on_the_line_below_its_name():
    assert "hunter9" not in redact("- name: DB_PASSWORD\n  value: hunter9")


def test_a_value_is_judged_by_its_key_too():
    assert redact_value({"env": {"DB_PASSWORD": "swordfish", "USER": "app"}}) == {
        "env": {"DB_PASSWORD": "[REDACTED:secret]", "USER": "app"}
    }


@given(st.lists(st.sampled_from([text for text, _ in PLANTED.values()]) | st.text(max_size=20), max_size=6))
def test_redacting_twice_changes_nothing(pieces):
    once = redact("\n".join(pieces))
    assert redact(once) == once


@pytest.mark.parametrize(
    "unit",
    ["token=", "token:a.", "sk-", "://a:", "-----BEGIN PRIVATE KEY-----", 'password="', "eyJ", "mysql ", "pw is "],
)
def test_a_long_run_of_near_misses_still_ends_and_still_redacts(unit):
    assert leaked_into(redact(unit * 5_000 + "\n-----\n" + ALL_IN_ONE_TEXT)) == []


def test_the_names_and_ids_that_we_make_ourselves_are_no_secrets(memory, runtime, project):
    git(project, "remote", "add", "origin", "git@example.invalid:admin/root.git")
    entry = memory.remember(kind="rule", text="Keep the token short.").entry
    aliases = runtime.store.projects.aliases(entry.project)
    assert {alias.partition(":")[0] for alias in aliases} == {"git", "remote", "root"}
    ours = [*aliases, *fingerprints_of(runtime.store, entry.project), vars(entry)]
    assert redact_value(ours) == ours


@pytest.mark.parametrize(
    ("text", "secret"),
    [("I changed the password to redteapot41 today", "redteapot41"), ("the password is MARBLE-7310 ok", "MARBLE")],
)
def test_a_new_password_and_one_shaped_like_a_ticket_are_masked(text, secret):
    assert secret not in redact(text)
