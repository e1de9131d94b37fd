import pytest
from hypothesis import given
from hypothesis import strategies as st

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
        "Авторизация: токен хранится в cookie",
    ],
)
def test_ordinary_text_survives(text):
    assert redact(text) == text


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
    "unit", ["token=", "token:a.", "sk-", "://a:", "-----BEGIN PRIVATE KEY-----", 'password="', "eyJ", "mysql "]
)
def test_a_long_run_of_near_misses_still_ends_and_still_redacts(unit):
    assert leaked_into(redact(unit * 20_000 + "\n-----\n" + ALL_IN_ONE_TEXT)) == []


def test_the_names_and_ids_that_we_make_ourselves_are_no_secrets(memory, runtime, project):
    git(project, "remote", "add", "origin", "git@example.invalid:admin/root.git")
    entry = memory.remember(kind="rule", text="Keep the token short.").entry
    aliases = runtime.store.projects.aliases(entry.project)
    assert {alias.partition(":")[0] for alias in aliases} == {"git", "remote", "root"}
    ours = [*aliases, *fingerprints_of(runtime.store, entry.project), vars(entry)]
    assert redact_value(ours) == ours
