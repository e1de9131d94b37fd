"""The keys under which 0.1.0 listed forbidden commands become those that a hook now looks up."""

import apsw

from tests.compatibility.migrations import PACKAGE
from toldonce.text.shell import parse_cue

OLD_KEYS = {
    "./bin/brew style": "brew",
    "Remove-Item -Recurse": "Remove-Item",
    "gradlew.bat clean": "gradlew.bat",
    "Pip.EXE install": "Pip.EXE",
    "python3 -m pip install": "python3",
    "scripts/Deploy.sh": "Deploy.sh",
}


def test_old_keys_are_migrated():
    schema, db = PACKAGE / "store/schema/memory", apsw.Connection(":memory:")
    db.execute((schema / "0001/1_entries.sql").read_text(encoding="utf-8"))
    db.executemany("INSERT INTO forbidden (cue, program, entry) VALUES (?, ?, 'e')", OLD_KEYS.items())
    db.execute((schema / "0002/6_forbidden.sql").read_text(encoding="utf-8"))
    assert dict(db.execute("SELECT cue, program FROM forbidden")) == {cue: parse_cue(cue).program for cue in OLD_KEYS}
