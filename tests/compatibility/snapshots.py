"""Snapshots: what a release left in a HOME, packed so that it can be unpacked in any other folder, on any day.

Only text is rewritten, never a layout: the paths, a server's address, and the times of sessions.
"""

import re
import tarfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import apsw

from tests.compatibility.user import INSTALLED, files_under

RELEASES = Path(__file__).with_name("releases")
TEAM_URL = "https://team.example.invalid"
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z")
_NOT_KEPT = re.compile(r"(^|/)(programs|run|\.git|[^/]*\.lock|[^/]*-(shm|wal))$")


def placeholders(root):
    """Return the machine's own paths, each with what stands for it in a snapshot."""
    # Claude Code names a project's folder after its path.
    dashed = re.sub(r"[^A-Za-z0-9]", "-", str(root))
    return {str(root): "/nowhere", dashed: "-nowhere", str(INSTALLED): "/installed/bin"}


def pack(root, target, hidden=None):
    """Pack a HOME without its machine's paths. `hidden` maps more texts to what stands for them."""
    hidden = placeholders(root) | (hidden or {})
    replace_under(root, hidden)

    def anonymous(member):
        if _NOT_KEPT.search(member.name):
            return None
        content = (root / member.name).read_bytes() if member.isfile() else b""
        assert not any(text.encode() in content for text in hidden), f"{member.name} names this machine"
        return member.replace(
            name=_replaced(member.name, hidden), uid=0, gid=0, uname="", gname="", mtime=0, deep=False
        )

    with tarfile.open(target, "x:xz") as archive:
        for path in sorted(root.iterdir()):
            archive.add(path, path.name, filter=anonymous)


def unpack(snapshot, root):
    """Unpack a snapshot as if it had been made in `root`, an hour ago."""
    real = {placeholder: text for text, placeholder in placeholders(root).items()}

    def placed(member, folder):
        return tarfile.tar_filter(member.replace(name=_replaced(member.name, real), deep=False), folder)

    with tarfile.open(snapshot) as archive:
        archive.extractall(root, filter=placed)
    replace_under(root, real)
    for sessions in root.rglob("sessions.db"):
        _make_recent(sessions)


def replace_under(folder, texts):
    """Replace texts in every text file and unencrypted database."""
    for file in files_under(folder):
        if not file.exists() or any(map(_NOT_KEPT.search, file.relative_to(folder).parts)):
            continue
        content = file.read_bytes()
        if not any(text.encode() in content for text in texts) and not Path(f"{file}-wal").exists():
            continue
        if _is_database(file):
            _rewrite(file, lambda text: _replaced(text, texts))
        elif b"\0" not in content:
            file.write_bytes(_replaced(content.decode(), texts).encode())


def _make_recent(sessions):
    """Session state expires within days by design, and the promise is to a user who upgrades in mid-session."""
    with closing(apsw.Connection(str(sessions))) as db:
        latest = db.execute("SELECT max(active) FROM sessions").get
    if latest:
        span = datetime.now(UTC) - timedelta(hours=1) - datetime.fromisoformat(latest)

        def moved(time):
            return f"{datetime.fromisoformat(time[0]) + span:%Y-%m-%dT%H:%M:%S.%f}Z"

        _rewrite(sessions, lambda text: _TIME.sub(moved, text))
        # A session belongs to a trial by its time, and the trials' times are flags of the store.
        _rewrite(sessions.with_name("memory.db"), lambda text: _TIME.sub(moved, text), tables="flags")


def _is_database(file):
    return file.read_bytes().startswith(b"SQLite format 3\0")


def _replaced(text, texts):
    return re.sub("|".join(map(re.escape, texts)), lambda found: texts[found[0]], text)


def _rewrite(database, change, tables="%"):
    with closing(apsw.Connection(str(database))) as db:
        db.create_scalar_function("changed", lambda value: change(value) if isinstance(value, str) else value)
        columns = db.execute(
            """SELECT t.name, c.name FROM pragma_table_list t JOIN pragma_table_info(t.name) c
               WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND t.name LIKE ? AND c.type = 'TEXT'""",
            (tables,),
        ).fetchall()
        with db:
            for table, column in columns:
                db.execute(
                    f'UPDATE {table} SET "{column}" = changed("{column}") WHERE "{column}" != changed("{column}")'
                )
        db.execute("VACUUM")  # or free pages keep the old text
