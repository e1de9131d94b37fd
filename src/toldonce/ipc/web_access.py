"""Who may open the web UI: signed passes that expire, and the optional password."""

import hashlib
import hmac
import json
import os
import time
import unicodedata
from dataclasses import dataclass

from toldonce.errors import BadInput
from toldonce.home import Home, write_whole
from toldonce.ipc.control import token

LINK_MINUTES = 15
PASSWORD_CHARACTERS = range(8, 1025)
_PASSWORD_FORMAT = 1


@dataclass(frozen=True)
class WebSettings:
    """`[web]`: a second address, which serves the UI alone and only for the password."""

    host: str | None = None
    port: int = 7413


class WebAccess:
    def __init__(self, home: Home) -> None:
        self._token = token(home)
        self._password_file = home.root / "password.json"

    def sign(self, purpose: str, text: str = "") -> str:
        """Nothing can be learned of the token from it. A new password voids all that was signed."""
        key = self._token.encode() + self._stored_password()
        return hmac.new(key, ascii((purpose, text)).encode(), "sha256").hexdigest()[:40]

    def is_signed(self, signature: str, purpose: str, text: str) -> bool:
        return hmac.compare_digest(ascii(signature), ascii(self.sign(purpose, text)))

    def issue(self, purpose: str, seconds: float) -> str:
        claim = f"{int(time.time() + seconds)}-{os.urandom(6).hex()}"
        return f"{claim}-{self.sign(purpose, claim)}"

    def honours(self, given: str, purpose: str) -> bool:
        claim, _, signature = given.rpartition("-")
        return self.is_signed(signature, purpose, claim) and int(claim.partition("-")[0]) > time.time()

    @property
    def has_password(self) -> bool:
        return bool(self._stored_password())

    def set_password(self, password: str) -> None:
        if len(password) not in PASSWORD_CHARACTERS:
            raise BadInput(f"A password has {PASSWORD_CHARACTERS[0]} to {PASSWORD_CHARACTERS[-1]:,} characters.")
        salt = os.urandom(16).hex()
        stored = {"format": _PASSWORD_FORMAT, "salt": salt, "scrypt": _hashed(password, salt)}
        write_whole(self._password_file, json.dumps(stored).encode())

    def remove_password(self) -> None:
        self._password_file.unlink(missing_ok=True)

    def is_password(self, given: str) -> bool:
        try:
            stored = json.loads(self._stored_password())
            return hmac.compare_digest(_hashed(given, stored["salt"]), stored["scrypt"])
        except (ValueError, KeyError, TypeError):
            raise BadInput("No readable password is set. Run `toldonce ui password`.") from None

    def _stored_password(self) -> bytes:
        try:
            return self._password_file.read_bytes()
        except FileNotFoundError:
            return b""


def _hashed(password: str, salt: str) -> str:
    typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return hashlib.scrypt(typed, salt=salt.encode(), n=2**14, r=8, p=5).hex()
