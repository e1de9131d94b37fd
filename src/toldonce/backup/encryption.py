"""The `encryption` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from toldonce.backup import files
from toldonce.backup.replacing import daemon_restarted, exclusive, refresh_client_files
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.store.sqlite import cipher
from toldonce.text.display import counted


@dataclass(frozen=True)
class Encrypted:
    on: bool
    key: str | None  # where it is kept
    files: list[Path]  # those that were rewritten

    def render(self) -> str:
        state = f"Encryption is on, with the key in {self.key}." if self.on else "Encryption is off."
        advice = " Keep a copy of the key: without it the memory cannot be read." if self.on and self.files else ""
        return (f"Rewrote {counted(len(self.files), 'file')}. " if self.files else "") + state + advice


def encryption(
    caller: Caller,
    state: Annotated[Literal["on", "off"] | None, "without it, say which it is"] = None,
    key_file: Annotated[Path | None, "keep the key here and not in the system keyring; made if missing"] = None,
) -> Encrypted:
    """Switch encryption of the store, its index and its backups on or off. On with another key file changes the key."""
    runtime, home = caller.runtime, caller.runtime.home
    if key_file and state != "on":
        raise BadInput("--key-file goes with `encryption on`.")
    source = wanted = cipher.encryption_of(home).source
    if state == "on" and key_file:
        if source and not key_file.exists():
            cipher.key_from(source)  # if the old key is lost, a new one is of no use
        wanted = cipher.key_in_file(key_file, create=True)
    elif state:
        wanted = (source or cipher.new_key_in_keyring()) if state == "on" else None
    rewritten = []
    if wanted != source:
        if wanted and not source and (damaged := next(home.root.glob("backups/*.damaged"), None)):
            raise BadInput(f"{damaged} holds plain text and is too damaged to encrypt. Move or delete it first.")
        with files.locked(home), daemon_restarted(runtime), exclusive(runtime):
            rewritten = files.switch_key(home, wanted, caller.progress)
        refresh_client_files(runtime)
    return Encrypted(bool(wanted), wanted.place if wanted else None, rewritten)
