"""Switching encryption on, off or to another key. Every file is copied aside, and then all are swapped in as one."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from toldonce.errors import BadInput, Unavailable
from toldonce.home import Home
from toldonce.store import lock as gate
from toldonce.store.cipher import Encryption, KeySource, encryption_of, key_from
from toldonce.store.database import DAMAGE, connect, copy


def switch(home: Home, source: KeySource | None, progress: Callable[[str, int, int], None]) -> list[Path]:
    """Put every database of the home under that key, or none. Call it while `gate.alone`. Returns the files."""
    before = encryption_of(home)
    former = [each for each in dict.fromkeys([before.source, *before.former]) if each and each != source]
    after = Encryption(source, former)
    if source and before.source and source.fingerprint == before.source.fingerprint:
        after.save(home.root)  # the same key, in a new place
        return []
    old_key, new_key = (key_from(each) if each else None for each in (before.source, source))
    for draft in list(home.root.rglob(".*.db.*.tmp*")):
        draft.unlink()  # what a killed backup left
    if source and not before.source and (damaged := next(home.root.glob("backups/*.damaged"), None)):
        raise BadInput(f"{damaged} holds plain text and is too damaged to encrypt. Move or delete it first.")
    # A folder with a lock of its own is another home, with its own key or none.
    others = [lock.parent for lock in home.root.glob(f"*/**/{gate.LOCK}")]
    files = sorted(file for file in home.root.rglob("*.db") if not any(map(file.is_relative_to, others)))
    with gate.swap(home) as stage:
        for done, file in enumerate(files):
            progress("encrypting" if source else "decrypting", done, len(files))
            target = stage / file.relative_to(home.root)
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _convert(file, old_key, target, new_key)
        after.save(stage)
    return files


def _convert(file: Path, old_key: str | None, target: Path, new_key: str | None) -> None:
    try:
        with closing(connect(file, old_key)) as source:
            copy(source, target, new_key)
    except DAMAGE as error:
        raise Unavailable(
            f"{file} cannot be read ({error}), so nothing was changed. "
            "Run `toldonce doctor --repair` or, if it is a backup, move it out of the folder."
        ) from None
