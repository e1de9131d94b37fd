import pytest

from toldonce.store.redact import redact


@pytest.mark.parametrize(
    ("sentence", "phrase"),
    [
        ("the wifi password is {}", "correct horse battery Zq1staple"),
        ("the master password for the vault is {}", "Seven Herons Ate My Toast"),
        ("The passphrase was {}. Keep it safe.", "My Uncle Paints 9 Fences"),
        ("password: {}, and the user is ann", "blue hunter2 harbour lisbon"),
        ("my password is {} btw", "tr0mbone garden waffle"),
    ],
)
def test_a_passphrase_is_masked_whole(sentence, phrase):
    assert redact(sentence.format(phrase)) == sentence.format("[REDACTED:secret]")


@pytest.mark.parametrize(
    "text",
    [
        "Password Reset Email Template Review",
        "Password: Must Be Twelve Characters Long",
        "The source of the password is Google Cloud Secret Manager.",
        "The password is hashed using argon2id.",
        "the password is plain old SHA-256",
    ],
)
def test_a_title_or_a_description_stays(text):
    assert redact(text) == text
