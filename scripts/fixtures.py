"""Make the files of the present formats for `tests/compatibility`: `python -m scripts.fixtures`.

Run it when a format gets a new number. The files of a released format are never made again.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from tests.compatibility.story import FILES, PASSPHRASE, RULE
from tests.ingest.transcripts import Claude
from tests.learning.history import CLAIM, CORRECTION, REQUEST, correct, fail
from tests.share.people import Person
from tests.support import make_repository
from tests.team.conftest import Server
from tests.upkeep.repositories import commit
from toldonce.clients.places import memory_folders
from toldonce.exchange import archive, page_text
from toldonce.share import signed
from toldonce.store.database import newest_format

NOWHERE = "/nowhere"


def write_entries(alice, bob):
    alice.remember(**RULE | {"text": "Install packages with uv."})
    alice.revise(name=RULE["name"], text=RULE["text"])
    alice.note("redis", "Queue with Redis.", why="it is there")
    alice.note("one-worker", "One worker is enough.", links=[{"type": "grew_from", "to": "redis", "weight": 0.8}])
    alice.note("kafka", "Queue with Kafka.", why="Redis lost jobs")
    alice.replace(old="redis", new="kafka", reason="jobs were lost")
    alice.chain(name="why-kafka", summary="How Kafka came.", steps=["redis", "kafka"])
    alice.note("migrate", "Move the jobs.", kind="task", due="2027-03-01", remind_from="2027-02-01", remind_days=3)
    alice.note("slow-disk", "The disk is slow.", kind="hypothesis", verdict="disproven", evidence="it was DNS")
    alice.note("spec", "  先清理缓存\r\nline two\n", kind="document")
    alice.note("british", "Write British English.", kind="rule", scope="global")
    alice.note("purged")
    alice.purge(name="purged", yes=True)
    commit(alice.folder, {"cart.py": "def total():\n    return 0\n"})
    alice.note("totals", "`total` in cart.py rounds down.", kind="gotcha", paths=["cart.py"])
    commit(alice.folder, {"cart.py": None})
    alice.note("port", "The server listens on port 8080.", kind="observation")
    alice.note("port-now", "The server listens on port 8081.", kind="observation")
    bob.note("from-bob", "Bob prefers tabs.")
    bob.revise(name="from-bob", why="they are shorter")


def learn(alice, user_home):
    alice.pause()
    alice.resume()
    correct(alice.runtime, alice.folder)
    for _ in range(2):
        fail(alice.runtime, alice.folder)
    Claude(alice.folder).user(REQUEST).agent(CLAIM).user(CORRECTION).runs("make", "Exit code 2").save(user_home)
    memory_folders(alice.folder)["claude-code"].mkdir(parents=True)
    alice.sleep()


def share(alice, bob, scratch):
    for one, other in ((alice, bob), (bob, alice)):
        one.trust(peer=str(other.card))
        one.share_allow()
    alice.share_add(name=["kafka"])
    alice.share_add(kind=["task"], always=True)
    bob.share_add(all=True)
    for each in (bob, alice):
        each.sync(scratch / "shared")
    server = Server(str(scratch / "server/team.sqlite"))
    try:
        alice.team_join(url=server.url, code=server.team.accounts.found("acme").code)
    finally:
        server.stop()
    alice.store.db.run("UPDATE membership SET url = 'https://team.example.invalid'")
    alice.agent().tool("revise", name="british", why="the readers are in Leeds")


def hide(folder, db):
    """The files must name no folder of the machine that made them."""
    with db.transaction():
        db.run("PRAGMA defer_foreign_keys = on")
        for table in tables(db):
            for column in db.column("SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'", table):
                for old, new in ((str(folder), NOWHERE), (re.sub(r"[^A-Za-z0-9]", "-", str(folder)), "-nowhere")):
                    sql = f'UPDATE {table} SET "{column}" = replace("{column}", ?1, ?2) WHERE instr("{column}", ?1)'
                    db.run(sql, old, new)


def tables(db):
    return db.column("SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'")


def make(scratch):
    repository = make_repository(scratch / "shop")
    alice, bob = (Person(name, scratch / name, repository) for name in ("alice", "bob"))
    (alice.home / "config.toml").unlink()
    alice.rename_project(name=alice.project.name, to="shop")
    write_entries(alice, bob)
    learn(alice, scratch / "user")
    share(alice, bob, scratch)
    out = scratch / "out"
    out.mkdir()
    # The store holds the key to this pack, so Bob seals it for Alice.
    bob.peer_send(to=[str(alice.card)], out=out / f"to-the-store-{signed.FORMAT}.pack", yes=True)
    alice.peer_send(passphrase=True, out=out / f"passphrase-{signed.FORMAT}.pack", transcript=True, yes=True)
    hide(scratch, alice.store.db)
    alice.export(path=out / f"archive-{archive.VERSION}.cbor")
    alice.export(path=out / f"pages-{page_text.FORMAT}.zip")
    alice.backup(path=out / f"store-{newest_format('memory')}.db")
    db = alice.store.db
    print("Empty tables:", *(table for table in tables(db) if not db.rows(f"SELECT 1 FROM {table} LIMIT 1")))
    for each in (alice, bob):
        each.runtime.close()
    return list(out.iterdir())


def main():
    with tempfile.TemporaryDirectory(prefix="fixtures") as name:
        scratch, path = Path(name).resolve(), os.environ["PATH"]
        (scratch / "user").mkdir()
        os.environ.clear()
        os.environ.update(HOME=f"{scratch}/user", PATH=path, HF_HUB_CACHE=HF_HUB_CACHE, TOLDONCE_PASSPHRASE=PASSPHRASE)
        FILES.mkdir(exist_ok=True)
        for file in make(scratch):
            assert scratch.name.encode() not in file.read_bytes(), f"{file.name} names the folder that it was made in"
            print(shutil.copyfile(file, FILES / file.name))


if __name__ == "__main__":
    main()
