"""Encryption at rest: whether it is on, and where the key is kept. `encryption.json` says both, and holds no key."""

import json
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from toldonce.errors import BadInput, TooLarge, Unavailable
from toldonce.home import Home, write_whole

RECORD = "encryption.json"
FORMAT = 1
KEY_FILE_BYTES = range(24, 4097)
_SERVICE = "toldonce"
_BUS = "DBUS_SESSION_BUS_ADDRESS"
_SETTING_BUS = threading.Lock()


class KeySource(NamedTuple):
    """Clients strip the environment, so this holds all that is needed to reach the key."""

    fingerprint: str
    file: str | None = None
    keyring: str | None = None  # the backend's class
    bus: str | None = None  # through which a Linux keyring was reached at first

    @property
    def place(self) -> str:
        return self.file or f"the system keyring (service {_SERVICE}, user {self.fingerprint})"


@dataclass(frozen=True)
class Encryption:
    source: KeySource | None = None  # None while it is off
    former: list[KeySource] = field(default_factory=list)  # they still open older backups

    def save(self, folder: Path) -> None:
        record = {
            "format": FORMAT,
            "key": self.source and self.source._asdict(),
            "former": [source._asdict() for source in self.former],
        }
        write_whole(folder / RECORD, json.dumps(record, indent=2).encode())


def encryption_of(home: Home) -> Encryption:
    path = home.main.root / RECORD
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise Unavailable(f"{path} was written by a newer toldonce. Upgrade toldonce.")
        return Encryption(record["key"] and KeySource(**record["key"]), [KeySource(**k) for k in record["former"]])
    except FileNotFoundError:
        return Encryption()
    except (ValueError, KeyError, TypeError) as error:
        raise Unavailable(f"{path} is damaged ({error}), so the store's key cannot be found.") from None


def describe(home: Home) -> str:
    source = encryption_of(home).source
    return f"on, key in {source.place}" if source else "off"


def current_key(home: Home) -> str | None:
    source = encryption_of(home).source
    return key_from(source) if source else None


@cache
def key_from(source: KeySource) -> str:
    """Return the key, as the cipher takes it."""
    try:
        key = _key(_read_key_file(Path(source.file)) if source.file else _read_keyring(source))
    except BadInput as error:
        hint = " If it has moved, run `toldonce encryption on --key-file NEW_PLACE`." if source.file else ""
        raise Unavailable(f"The memory is encrypted. {error}{hint}") from None
    if _fingerprint(key) != source.fingerprint:
        raise Unavailable(f"The memory is encrypted with another key than the one in {source.place}.")
    return key


def key_in_file(path: Path, *, create: bool = False) -> KeySource:
    path = Path(os.path.abspath(path.expanduser()))
    if create and not os.path.lexists(path):
        from toldonce.store.sqlite.lock import flush

        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(path, f"{_new_secret()}\n".encode())
            flush(path.parent)
        except OSError as error:
            raise BadInput(f"The key file {path} cannot be written: {error.strerror}.") from None
    return KeySource(_fingerprint(_key(_read_key_file(path))), file=str(path))


def new_key_in_keyring() -> KeySource:
    import keyring

    secret = _new_secret()
    fingerprint = _fingerprint(_key(secret.encode()))
    try:
        backend = keyring.get_keyring()
        backend.set_password(_SERVICE, fingerprint, secret)
        is_kept = backend.get_password(_SERVICE, fingerprint) == secret
    except Exception:  # each backend raises errors of its own
        is_kept = False
    if not is_kept:
        raise BadInput("No system keyring can keep the key here. Keep it in a file: pass --key-file PATH.")
    return KeySource(fingerprint, keyring=f"{type(backend).__module__}.{type(backend).__name__}", bus=os.getenv(_BUS))


def _read_keyring(source: KeySource) -> bytes:
    from keyring.core import load_keyring

    failure = None
    with _SETTING_BUS:
        given = os.environ.get(_BUS)
        for bus in _buses(source):
            _set_bus(bus)
            try:
                if secret := load_keyring(source.keyring or "").get_password(_SERVICE, source.fingerprint):
                    return secret.encode()
                failure = f"Its key is no longer in {source.place}."
            except Exception as error:  # each backend raises errors of its own
                failure = failure or f"The system keyring cannot be reached ({type(error).__name__}). Unlock it."
            finally:
                _set_bus(given)
    raise BadInput(failure)


def _buses(source: KeySource) -> Iterator[str | None]:
    """Yield the addresses at which the keyring may be. One can change at each login, and cron and clients pass none."""
    known = list(dict.fromkeys(filter(None, [os.environ.get(_BUS), source.bus])))
    yield from known
    if not known:
        yield None
    if source.bus:
        from toldonce.system.processes import values_in_session

        yield from (bus for bus in values_in_session(_BUS) if bus not in known and bus.startswith("unix:"))


def _set_bus(address: str | None) -> None:
    if address:
        os.environ[_BUS] = address
    else:
        os.environ.pop(_BUS, None)


def _read_key_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(KEY_FILE_BYTES.stop)
    except OSError as error:
        raise BadInput(f"The key file {path} cannot be read: {error.strerror}.") from None
    if len(content) >= KEY_FILE_BYTES.stop:
        raise TooLarge(f"{path} is no key file: it is larger than {KEY_FILE_BYTES[-1]:,} bytes.")
    secret = content.removeprefix(b"\xef\xbb\xbf").strip()
    if len(secret) not in KEY_FILE_BYTES:
        raise BadInput(
            f"The key in {path} is shorter than {KEY_FILE_BYTES.start} characters. "
            "Name a file that does not exist, and a random key is written to it."
        )
    return secret


def _new_secret() -> str:
    return os.urandom(32).hex()


def _key(secret: bytes) -> str:
    # A raw key skips the cipher's slow derivation, which every hook would pay. So the secret must be random.
    return f"raw:{_digest(secret)}"


def _fingerprint(key: str) -> str:
    return _digest(key.encode())[:16]


def _digest(data: bytes) -> str:
    from hashlib import sha256

    return sha256(data).hexdigest()
