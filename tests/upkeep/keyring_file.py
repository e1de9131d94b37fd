"""A keyring backend that keeps its secrets in the scratch HOME, so that no test reaches the machine's own."""

from pathlib import Path

from keyring.backend import KeyringBackend


class Keyring(KeyringBackend):
    priority = 0

    def get_password(self, service, username):
        path = Path.home() / f"keyring-{service}-{username}"
        return path.read_text() if path.exists() else None

    def set_password(self, service, username, password):
        (Path.home() / f"keyring-{service}-{username}").write_text(password)
