"""Format numbers, read from the files themselves where the docs say that they stand."""

import json
import re
import zipfile
from contextlib import closing

import apsw
import cbor2


def written_formats(user):
    """Return the number of each format that the installed toldonce writes. The user must have an entry."""
    store, archive, pages, card = (user.root / f"format.{ending}" for ending in ("db", "cbor", "zip", "card"))
    with user.memory() as memory:
        memory.backup(path=store)
        memory.export(path=archive)
        memory.export(path=pages)
        memory.peer_card(out=card)
    with closing(apsw.Connection(str(store))) as db, zipfile.ZipFile(pages) as zipped:
        page = zipped.read(next(name for name in zipped.namelist() if "/" in name and name.endswith(".md")))
        envelope = json.loads(card.read_text())["format"]
        return {
            "store": db.pragma("user_version"),
            "archive": cbor2.loads(archive.read_bytes())["version"],
            "pages": int(re.search(rb"^toldonce: (\d+)", page, re.MULTILINE)[1]),
            "passphrase": envelope,
            "to-the-store": envelope,
        }
