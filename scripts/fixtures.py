"""Make the old files for `tests/compatibility` with the installed toldonce. No existing file is overwritten.

`python -m scripts.fixtures` adds a file for each format that has a new number.
`python -m scripts.fixtures --release` also takes this version's snapshots, and freezes its migrations.
"""

import argparse
import itertools
import json
import re
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import apsw
import psycopg

from bench.team_rig import Cluster, postgres_programs
from tests.compatibility import snapshots, story
from tests.compatibility.agents import ClaudeCode, Cursor
from tests.compatibility.formats import written_formats
from tests.compatibility.migrations import HASHES, present_hashes, released_hashes
from tests.compatibility.story import CLAIM, CORRECTION, FILES, NO_MODULE, PASSPHRASE, REQUEST, RULE
from tests.compatibility.user import User, request
from tests.scripted import Call, Scripted


def note(memory, name, text, **fields):
    memory.remember(**{"kind": "decision", "name": name, "text": text} | fields)


def sql(database, statement):
    with closing(apsw.Connection(str(database))) as db:
        return db.execute(statement).fetchall()


def fail_and_recover(session):
    session.ran("python check.py", error=NO_MODULE)
    session.ran("PYTHONPATH=src python check.py")


def be_corrected(session):
    session.prompt(REQUEST)
    session.stop(CLAIM)
    session.prompt(CORRECTION)


def write_entries(user, memory):
    memory.remember(**RULE | {"text": "Install packages with uv."})
    memory.revise(name=RULE["name"], text=RULE["text"])
    note(memory, "redis", "Queue with Redis.", why="it is there")
    note(memory, "one-worker", "One worker is enough.", links=[{"type": "grew_from", "to": "redis", "weight": 0.8}])
    note(memory, "kafka", "Queue with Kafka.", why="Redis lost jobs")
    memory.replace(old="redis", new="kafka", reason="jobs were lost")
    memory.chain(name="why-kafka", summary="How Kafka came.", steps=["redis", "kafka"])
    note(memory, "migrate", "Move the jobs.", kind="task", due="2027-03-01", remind_from="2027-02-01", remind_days=3)
    note(memory, "slow-disk", "The disk is slow.", kind="hypothesis", verdict="disproven", evidence="it was DNS")
    note(memory, "spec", "  先清理缓存\r\nline two\n", kind="document")
    note(memory, "british", "Write British English.", kind="rule", scope="global")
    memory.tool("revise", {"name": "british", "why": "the readers are in Leeds"})
    note(memory, "purged", "To be purged.")
    memory.purge(name="purged", yes=True)
    cart = user.write("shop/cart.py", "def total():\n    return 0\n")
    user.commit("Add the cart")
    note(memory, "totals", "`total` in cart.py rounds down.", kind="gotcha", paths=["cart.py"])
    cart.unlink()
    user.commit("Remove the cart")
    note(memory, "port", "The server listens on port 8080.", kind="observation")
    note(memory, "port-now", "The server listens on port 8081.", kind="observation")


def learn(user):
    user.toldonce("pause")
    user.toldonce("resume")
    user.start_daemon()
    be_corrected(ClaudeCode(user, "corrected"))
    for session in ("failed", "failed-again"):
        fail_and_recover(ClaudeCode(user, session))
    user.stop_daemon()
    user.toldonce("ingest", ClaudeCode(user, "recorded").keep_transcript(REQUEST, CLAIM, CORRECTION))
    user.toldonce("sleep")


def introduce(**users):
    """Name the users, have them trust each other, and let their projects share."""
    for name, user in users.items():
        user.toldonce("whoami", "--name", name)
        user.toldonce("peer", "card", "--out", user.root / "card")
        user.toldonce("share", "allow")
    for one, other in itertools.permutations(users.values(), 2):
        one.toldonce("trust", other.root / "card")


def join(user, invited):
    user.toldonce("team", "join", *invited["line"].split()[-2:])


def make_files(root, out):
    """A store, an archive, a Markdown export and two packs. Their peers have the names that the docs use."""
    with User(root / "alice") as alice, User(root / "bob") as bob, User(root / "first") as first:
        with alice.memory() as memory:
            write_entries(alice, memory)
        learn(alice)
        bob.toldonce("remember", "decision", "Bob prefers tabs.", "--name", "from-bob")
        bob.toldonce("revise", "from-bob", "--why", "they are shorter")
        introduce(alice=alice, bob=bob)
        alice.toldonce("share", "add", "kafka")
        alice.toldonce("share", "add", "--kind", "task", "--always")
        bob.toldonce("share", "add", "--all")
        for each in (bob, alice):
            each.toldonce("share", "sync", root / "shared")
        with alice.serving("toldonce", "team", "serve", "--port", "0") as url:
            join(alice, alice.toldonce("team", "create", "acme", "--url", url))
        names = {sort: out / f"{sort}-{number}" for sort, number in written_formats(alice).items()}
        # The oldest store holds the key to every such pack.
        first.toldonce("restore", shutil.copy(FILES / "store-1.db", first.root))
        first.toldonce("peer", "card", "--out", first.root / "card")
        bob.toldonce("peer", "send", "--to", first.root / "card", "--out", f"{names['to-the-store']}.pack", "--yes")
        alice.environment["TOLDONCE_PASSPHRASE"] = PASSPHRASE
        alice.toldonce("peer", "send", "--passphrase", "--transcript", "--out", f"{names['passphrase']}.pack", "--yes")
        snapshots.replace_under(alice.home, snapshots.placeholders(root) | {url: snapshots.TEAM_URL})
        alice.toldonce("export", f"{names['archive']}.cbor")
        alice.toldonce("export", f"{names['pages']}.zip")
        alice.toldonce("backup", f"{names['store']}.db")


def make_sessions(root):
    """A home whose daemon stops while sessions are under way, and jobs and notes wait."""
    with User(root) as user, closing(Scripted()) as model:
        with user.memory() as memory:
            memory.remember(**RULE | {"pinned": False})
            cues = {"kind": "rule", "why": "it went wrong before"}
            note(
                memory,
                "frozen-migrations",
                "Never edit an applied migration.",
                when=["add a column to a table"],
                **cues,
            )
            note(memory, "refunds", "Refunds go through the Acme payment provider.", when=["issue a refund"], **cues)
            note(memory, "british", "Write British English.", pinned=True, **cues)
        user.start_daemon()
        play_trial(user)
        play_deliveries(user)
        with user.serving(*story.PROXY, model.url) as url:
            request("POST", f"{url}/v1/chat/completions", json={"model": "m", "messages": story.CHAT})
        user.write("sent-upstream.json", json.dumps(model.last.body["messages"]))
        play_unfinished_work(user)
    for table in ("deliveries", "activity", "noted", "proxy_marks", "proxy_insertions"):
        assert sql(user.home / "sessions.db", f"SELECT 1 FROM {table}"), f"{table} is empty"
    print("Queued:", *sql(user.home / "sessions.db", "SELECT DISTINCT operation FROM jobs"))


def play_trial(user):
    """Start sessions until the trial has one in each half."""
    user.toldonce("trial", "on")
    halves = {}
    for number in itertools.count():
        session = f"trial-{number}"
        is_told = "[frozen-migrations]" in ClaudeCode(user, session).prompt(story.MIGRATION_REQUEST)
        halves.setdefault("told" if is_told else "withheld", []).append(session)
        if len(halves) == 2:
            break
    user.toldonce("trial", "off")
    user.write("trial.json", json.dumps(halves))


def play_deliveries(user):
    shown = ClaudeCode(user, "shown")
    assert "[british]" in shown.start()
    assert "[frozen-migrations]" in shown.prompt(story.MIGRATION_REQUEST)
    held = ClaudeCode(user, "held")
    assert held.is_held("pip install httpx")
    assert not held.is_held("pip install httpx")
    compacted = ClaudeCode(user, "compacted")
    assert "[frozen-migrations]" in compacted.prompt(story.MIGRATION_REQUEST)
    compacted.start("compact")
    assert "[frozen-migrations]" not in Cursor(user, "deferred").prompt(story.MIGRATION_REQUEST)
    handed_back = ClaudeCode(user, "handed-back")
    handed_back.start()
    handed_back.stop(story.QUESTION)
    ended = ClaudeCode(user, "ended")
    ended.prompt("rename the basket to cart")
    ended.edit("cart.py")
    ended.ran("make test", error="1 failed")
    ended.end()


def play_unfinished_work(user):
    idle = ClaudeCode(user, "idle")
    idle.keep_transcript("round the invoice totals to whole cents", "The totals are rounded half to even.")
    idle.prompt("round the invoice totals to whole cents")
    idle.edit("invoice.py")
    idle.stop("The totals are rounded half to even.")
    failing = [ClaudeCode(user, session) for session in ("failed", "failed-again")]
    for session in failing:
        session.start()
    for session in failing:
        fail_and_recover(session)
    user.stop_daemon()
    # While a daemon seems to be starting, hooks answer alone and start none, so the correction is only noted.
    (user.home / "run/starting").touch()
    be_corrected(ClaudeCode(user, "corrected"))


def make_home(root):
    """A home with its plain files: settings, token, password, inbox, dropped logs, a backup and an experiment."""
    with User(root) as user, closing(Scripted()) as model:
        user.toldonce("whoami", "--name", "owner")
        with user.memory() as memory:
            write_entries(user, memory)
        learn(user)
        user.toldonce("backup")
        user.toldonce(
            "remember", "observation", "The site went offline when the certificate expired.", "--name", "outage"
        )
        user.toldonce("ingest")  # it returns with all embedded
        user.write(".toldonce/config.toml", 'hold = "never"\npinned_cap = 1\n\n[sleep]\nrender = false\n')
        user.run("toldonce", "ui", "password", stdin=f"{PASSPHRASE}\n")
        chat = {"id": "support-1", "messages": [{"role": "user", "content": "The coupon expired on Friday."}]}
        user.write(".toldonce/drop/shop/support.jsonl", json.dumps(chat) + "\n")
        event = {"text": "timeout waiting for lock", "command": "make migrate", "folder": str(user.folder)}
        user.write(".toldonce/inbox.jsonl", json.dumps(event) + "\n")
        answers = itertools.cycle([Call("run", {"command": "make test"}), Call("ask_user", {"question": "Shall I?"})])
        model.say = lambda body: next(answers)
        report = user.toldonce("experiment", "behaviour", "--url", model.url, "--samples", "2")
        user.write("experiment.json", json.dumps(report))
    return {model.url: "https://model.example.invalid"}


def make_encrypted(root):
    """An encrypted home whose key was changed once."""
    with User(root) as user:
        with user.memory() as memory:
            write_entries(user, memory)
        snapshots.replace_under(user.home, snapshots.placeholders(root))  # it cannot be done once encrypted
        user.toldonce("encryption", "on", "--key-file", root / "former.key")
        user.toldonce("encryption", "on", "--key-file", root / "present.key")
    for derived in ("index.db", "sessions.db"):
        (user.home / derived).unlink()  # encrypted files do not compress


def make_wired(root):
    """Every client wired, one also in the repository, with the schedule, the service and a rendered lesson."""
    with User(root) as user:
        for path, text in story.OWN_CONFIGS.items():
            user.write(path, text)
        user.toldonce("remember", "rule", RULE["text"], "--name", RULE["name"], "--forbids", "pip install")
        user.stand_in("crontab", story.CRONTAB)
        user.toldonce("setup", *(f"--client={client}" for client in story.CLIENTS))
        user.toldonce("setup", "--project", "--client", "claude-code")
        user.stand_in("systemctl")
        user.toldonce("service", "install")
        (root / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(user.folder)) / "memory").mkdir(parents=True)
        user.toldonce(
            "ingest",
            ClaudeCode(user, "lint").keep_transcript(
                "fix the lint", "I ran black.", "No, never use black. We use ruff."
            ),
        )
        user.toldonce("sleep")
        assert list(root.glob(".claude/projects/*/memory/toldonce-*.md"))
    return {user.environment["HF_HUB_CACHE"]: "/nowhere/models"}


def make_shared_folder(root):
    """A shared folder, a file of records, and the homes of their author and of a reader who is one sync behind."""
    with User(root / "author") as author, User(root / "reader") as reader:
        with author.memory() as memory:
            memory.remember(**RULE)
            note(memory, "kafka", "Queue with Kafka.", links=[{"type": "grew_from", "to": RULE["name"], "weight": 0.8}])
            note(memory, "withdrawn", "Deploy on Fridays.")
        introduce(author=author, reader=reader)
        author.toldonce("share", "add", "--all")
        for each in (author, reader):
            each.toldonce("share", "sync", root / "folder")
        author.toldonce("revise", "kafka", "--why", "Redis lost jobs")
        author.toldonce("share", "revoke", "withdrawn")
        author.toldonce("share", "sync")
        author.toldonce("share", "export", root / "records.jsonl")


def make_team(root, database):
    """A team with an admin, a reader who is one record behind, a revoked member and an unused invite."""
    with (
        User(root / "admin") as admin,
        User(root / "reader") as reader,
        User(root / "former") as former,
        admin.serving("toldonce", "team", "serve", "--port", "0", "--database", database) as url,
    ):
        with admin.memory() as memory:
            memory.remember(**RULE)
            note(memory, "kafka", "Queue with Kafka.", why="Redis lost jobs")
            note(memory, "unsent", "Invoices are numbered by year.")
        for user in (admin, reader, former):
            user.toldonce("whoami", "--name", user.root.name)
        join(admin, admin.toldonce("team", "create", "acme", "--url", url, "--database", database))
        join(reader, admin.toldonce("team", "invite", "reader", "--role", "reader"))
        join(former, admin.toldonce("team", "invite", "former"))
        admin.toldonce("team", "revoke", "former")
        (root / "invite").write_text(admin.toldonce("team", "invite", "newcomer")["line"].split()[-1])
        admin.toldonce("share", "allow")
        admin.toldonce("share", "add", RULE["name"])
        admin.toldonce("team", "sync")
        reader.toldonce("team", "subscribe")
        admin.toldonce("share", "add", "kafka")
        admin.toldonce("team", "sync")
        admin.toldonce("share", "add", "unsent")  # it queues a sync
        for user in (admin, reader, former):
            user.stop_daemon()
    return {url: snapshots.TEAM_URL}


# An invite lasts 90 days at most, and the snapshot must last longer.
KEEP_INVITES = "UPDATE invites SET expires = '9999-01-01T00:00:00.000000Z'"


def make_team_on_sqlite(root):
    hidden = make_team(root, root / "team.sqlite")
    sql(root / "team.sqlite", KEEP_INVITES)
    return hidden


def make_team_on_postgres(root):
    with closing(Cluster(fsync=False)) as cluster, User(root.with_name("operator")) as operator:
        database = cluster.new_database()
        hidden = make_team(root, database)
        with psycopg.connect(database) as db:
            db.execute(KEEP_INVITES)
        dump = operator.run(postgres_programs() / "pg_dump", "--inserts", "--no-owner", database).stdout
    # Without psql's own commands, any client can run it.
    (root / "team.sql").write_text(re.sub(r"^\\.*\n", "", dump, flags=re.MULTILINE), encoding="utf-8")
    return hidden


# Each fills a folder, and may return more texts to hide.
SNAPSHOTS = {
    "sessions": make_sessions,
    "home": make_home,
    "encrypted": make_encrypted,
    "wired": make_wired,
    "shared-folder": make_shared_folder,
    "team-sqlite": make_team_on_sqlite,
    "team-postgres": make_team_on_postgres,
}


def add_files(scratch):
    (out := scratch / "out").mkdir()
    make_files(scratch / "files", out)
    for file in out.iterdir():
        assert scratch.name.encode() not in file.read_bytes(), f"{file.name} names the folder that it was made in"
        if not (FILES / file.name).exists():
            print(shutil.copyfile(file, FILES / file.name))


def add_snapshots(scratch):
    version = User(scratch / "version").run("toldonce", "--version").stdout.split()[-1]
    (snapshots.RELEASES / version).mkdir(parents=True, exist_ok=True)
    for name, make in SNAPSHOTS.items():
        if not (target := snapshots.RELEASES / version / f"{name}.tar.xz").exists():
            root, draft = scratch / name, scratch / target.name
            snapshots.pack(root, draft, make(root))
            print(shutil.copyfile(draft, target))


def freeze_migrations():
    hashes = present_hashes() | released_hashes()
    HASHES.write_text("".join(f"{digest}  {path}\n" for path, digest in sorted(hashes.items())))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", action="store_true")
    is_release = parser.parse_args().release
    with tempfile.TemporaryDirectory(prefix="fixtures") as name:
        if is_release:
            add_snapshots(Path(name).resolve())
            freeze_migrations()
        add_files(Path(name).resolve())


if __name__ == "__main__":
    main()
