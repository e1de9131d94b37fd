import shlex
import zlib

import pyrage

from tests.share.people import Person
from toldonce.machines.circle import circle_of
from toldonce.runtime import Runtime


def sync(*machines):
    for machine in (*machines, *machines):
        problems = machine.machines_sync().problems
        assert not problems, (machine.name, problems)


def pair(first, second, drive=None):
    line = first.machines_pair(name=first.name, **({"folder": drive} if drive else {})).line
    place, code = shlex.split(line)[-2:]
    second.machines_join(place=place, code=code, name=second.name)
    sync(first, second)
    return code


def files_of(drive):
    return {path: path.read_bytes() for path in drive.rglob("*") if path.is_file()}


def readable_by(machine, blobs):
    """All that any key of the machine opens."""
    secrets = [circle_of(machine.store).key, str(machine.identity.age_key), *machine.identity.earlier.values()]
    keys, texts = list(map(pyrage.x25519.Identity.from_str, secrets)), []
    for data in blobs:
        try:
            texts.append(zlib.decompress(pyrage.decrypt(data, keys)).decode())
        except pyrage.DecryptError:
            continue
    return "\n".join(texts)


def restored_from(machine, request):
    """A new home with a backup of the machine, working in the same clone. Returns it and what the restore said."""
    new = Person.__new__(Person)
    new.name, new.root, new.folder = "new", machine.root / "new", machine.folder
    new.home = new.root / "home"
    new.home.mkdir(parents=True)
    (new.home / "config.toml").write_text('[search]\nmodel = "none"\n')
    new.runtime = Runtime(new.home)
    request.addfinalizer(new.runtime.close)
    said = new.restore(path=machine.backup(path=new.root / "copy.db").path).render()
    new.store = new.runtime.store
    return new, said
