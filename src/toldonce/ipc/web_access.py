"""Who may open the web UI: passes that expire and can be revoked, and the optional password."""

import hashlib
import hmac
import json
import os
import time
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from itsdangerous import BadSignature, TimestampSigner

from toldonce.errors import BadInput
from toldonce.home import Home, write_whole
from toldonce.ipc.control import token

LINK_MINUTES = 15
SESSION_DAYS = 30
SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1024
_PASSWORD_FORMAT = 1
_PASSES = "run/passes"

# A pass is valid only for the purpose that it was issued for.
Purpose = Literal["link", "single-use link", "session", "remote session"]
PASS_SECONDS: dict[Purpose, int] = {
    "link": LINK_MINUTES * 60,
    "single-use link": LINK_MINUTES * 60,
    "session": SESSION_DAYS * 86400,
    "remote session": SESSION_DAYS * 86400,
}


@dataclass(frozen=True)
class WebSettings:
    """`[web]`: a second address, which serves the UI alone and only for the password."""

    host: str | None = None  # a second address, which serves the UI alone, and only for the password
    port: int = 7413  # of that address


class WebAccess:
    """A pass is valid while its signature holds and its empty file in `run/passes` exists.

    The signature is made with the daemon's token and the stored password. The file lets a pass end for good.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._token = token(home)
        self._password_file = home.root / "password.json"

    @property
    def base_path(self) -> str:
        """The secret path of this home's pages, which only a browser that has signed in is told.

        A browser sends its cookies to every port of a host, so only the cookie's path keeps it from other servers.
        """
        return f"/ui/{hmac.new(self._token.encode(), b'path', 'sha256').hexdigest()[:24]}/"

    def issue_pass(self, purpose: Purpose) -> str:
        self._home.folder("run")
        self._home.folder(_PASSES)
        for file in self._files(purpose):
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > PASS_SECONDS[purpose]:
                    file.unlink()
        pass_id = os.urandom(8).hex()
        self._file(purpose, pass_id).touch(mode=0o600)
        return self._signer(purpose).sign(pass_id).decode()

    def pass_id(self, given: str, purpose: Purpose) -> str | None:
        """Return the id of a valid pass, or None. Compare passes by id: one pass has several valid spellings."""
        try:
            pass_id = self._signer(purpose).unsign(given, max_age=PASS_SECONDS[purpose]).decode()
        except BadSignature:
            return None
        return pass_id if self._file(purpose, pass_id).exists() else None

    def revoke(self, purpose: Purpose, pass_id: str) -> bool:
        """End a pass. Of several callers at once, one gets True."""
        try:
            self._file(purpose, pass_id).unlink()
        except FileNotFoundError:
            return False
        return True

    def revoke_all(self, *purposes: Purpose) -> None:
        for purpose in purposes:
            for file in self._files(purpose):
                file.unlink(missing_ok=True)

    def form_token(self, session_id: str) -> str:
        return self._signer("form").get_signature(session_id).decode()

    def is_form_token(self, given: str, session_id: str) -> bool:
        return self._signer("form").verify_signature(session_id, given)

    @property
    def has_password(self) -> bool:
        return bool(self._stored_password())

    def set_password(self, password: str) -> None:
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise BadInput(f"A password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")
        salt = os.urandom(16).hex()
        stored = {"format": _PASSWORD_FORMAT, "salt": salt, "scrypt": _hash_password(password, salt)}
        write_whole(self._password_file, json.dumps(stored).encode())
        self.revoke_all(*PASS_SECONDS)

    def remove_password(self) -> None:
        self._password_file.unlink(missing_ok=True)
        self.revoke_all(*PASS_SECONDS)

    def is_password(self, given: str) -> bool:
        try:
            stored = json.loads(self._stored_password())
            return hmac.compare_digest(_hash_password(given, stored["salt"]), stored["scrypt"])
        except (ValueError, KeyError, TypeError):
            raise BadInput("No readable password is set. Run `toldonce ui password`.") from None

    def _file(self, purpose: Purpose, pass_id: str) -> Path:
        return self._home.root / _PASSES / f"{pass_id}.{purpose}"

    def _files(self, purpose: Purpose) -> list[Path]:
        return list((self._home.root / _PASSES).glob(f"*.{purpose}"))

    def _signer(self, salt: str) -> TimestampSigner:
        key = self._token.encode() + self._stored_password()
        return TimestampSigner(key, salt=salt, key_derivation="hmac", digest_method=hashlib.sha256)

    def _stored_password(self) -> bytes:
        try:
            return self._password_file.read_bytes()
        except FileNotFoundError:
            return b""


def _hash_password(password: str, salt: str) -> str:
    typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return hashlib.scrypt(typed, salt=salt.encode(), n=2**14, r=8, p=5).hex()
