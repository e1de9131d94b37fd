"""The example that pairs two machines, with their real daemons."""

from tests.compatibility.story import RULE
from toldonce.ipc.control import wait_until


def test_all_your_machines(new_reader):
    laptop, desk = (new_reader(name).without_the_model() for name in ("laptop", "desk"))
    (laptop.root / "Dropbox").mkdir()
    (desk.root / "Dropbox").symlink_to(laptop.root / "Dropbox")
    code = laptop.asks("toldonce machines pair ~/Dropbox")["code"]
    desk.asks("toldonce machines join ~/Dropbox CODE", CODE=code)
    with laptop.memory() as here, desk.memory() as there:
        here.remember(**RULE)
        wait_until(lambda: bool(there.list().entries), 120)
        assert [entry.name for entry in there.list().entries] == [RULE["name"]]
    assert desk.asks("toldonce machines sync")["problems"] == []
    _, other = sorted(laptop.asks("toldonce machines")["machines"], key=lambda machine: not machine["is_this"])
    assert "Removed" in laptop.asks("toldonce machines remove MACHINE", MACHINE=other["id"])["text"]
    code = laptop.asks("toldonce machines pair")["code"]
    desk.asks("toldonce machines sync")
    desk.asks("toldonce machines join PLACE CODE", PLACE=desk.root / "Dropbox", CODE=code)
