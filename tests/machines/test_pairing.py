"""Who is let in, who is shut out, and what the carrier can do."""

import shutil

import pytest

from tests.machines.pairs import files_of, pair, readable_by, restored_from, sync
from toldonce.errors import BadInput, NotFound
from toldonce.machines import parcels
from toldonce.machines.circle import circle_of


def paired_with(machine):
    return sorted(each.name for each in machine.machines().machines)


def test_a_code_works_once(laptop, desk, person, drive):
    laptop.note("mine")
    code = laptop.machines_pair(folder=drive, name="laptop").code
    invitation = files_of(drive)
    with pytest.raises(BadInput, match="not a code"):
        desk.machines_join(place=str(drive), code="1234")
    with pytest.raises(NotFound, match="no invitation"):
        desk.machines_join(place=str(drive), code="0" * 20)
    desk.machines_join(place=str(drive), code=f" {code.upper().replace('-', ' ')} ", name="desk")
    assert "waiting to be let in" in desk.status().render()
    sync(laptop, desk)
    assert desk.names() == ["mine"]
    assert "machines paired with laptop" in desk.status().render()
    late = person("late")
    with pytest.raises(NotFound):
        late.machines_join(place=str(drive), code=code)
    for path, data in invitation.items():  # as from the folder's history
        path.write_bytes(data) if not path.exists() else None
    late.machines_join(place=str(drive), code=code)
    sync(laptop, desk, late)
    assert (late.names(), paired_with(laptop)) == ([], ["desk", "laptop"])
    assert "mine" not in readable_by(late, files_of(drive).values())


def test_a_third_joins_and_a_lost_one_reads_nothing_new(laptop, desk, person, drive):
    third = person("third")
    laptop.note("old")
    pair(laptop, desk, drive)
    pair(desk, third)
    third.note("from-third")
    sync(third, laptop, desk)
    assert laptop.names() == third.names() == ["from-third", "old"]
    assert paired_with(laptop) == ["desk", "laptop", "third"]
    laptop.machines_remove(machine="desk")
    third.note("walrus")
    desk.note("from-the-thief")
    sync(third, laptop, desk)
    assert "walrus" not in readable_by(desk, files_of(drive).values())
    assert laptop.names() == third.names() == ["from-third", "old", "walrus"]
    assert "has removed this one" in desk.status().render()
    pair(laptop, desk)
    assert "walrus" in desk.names()
    desk.machines_remove(machine="desk")
    sync(laptop, third)
    assert (paired_with(third), paired_with(desk)) == (["laptop", "third"], [])


def test_the_folder_can_neither_forge_nor_roll_back(laptop, desk, person, drive):
    laptop.note("cents")
    pair(laptop, desk, drive)
    earlier, to_desk = files_of(drive), circle_of(desk.store).machines[desk.id].recipient
    laptop.forget(name="cents")
    sync(laptop, desk)
    for path, data in earlier.items():
        path.write_bytes(data)
    head = drive / "toldonce-machines" / laptop.id / parcels.HEAD
    purge = {desk.entry("cents").id: "2030-01-01T00:00:00.000000Z"}
    forged = parcels.Parcel(format=1, slot=parcels.HEAD, at="2030-01-01T00:00:00.000000Z", purges=purge)
    head.write_bytes(parcels.seal(person("other").identity, forged, [to_desk]))
    assert "2 parcels of laptop cannot be used" in desk.machines_sync().problems[0]
    assert desk.entry("cents").status == "archived"
    sync(laptop, desk)
    head.write_bytes(parcels.seal(laptop.identity, forged.model_copy(update={"format": 2}), [to_desk]))
    assert "newer toldonce" in desk.machines_sync().problems[0]


def test_a_folder_that_is_gone_is_told_and_filled_again(laptop, desk, drive):
    pair(laptop, desk, drive)
    laptop.note("cents")
    shutil.rmtree(drive)
    assert laptop.machines_sync().exit_code == 1
    assert "is not there" in laptop.status().problems[0]
    drive.mkdir()
    sync(laptop, desk)
    assert desk.names() == ["cents"]


def test_a_purge_from_before_the_pairing_deletes_nothing_elsewhere(laptop, desk, drive):
    laptop.note("moved")
    laptop.hand_to(desk)
    laptop.purge(project=laptop.project.name, yes=True)
    pair(laptop, desk, drive)
    assert (laptop.names(), desk.names()) == ([], ["moved"])


def test_a_backup_restored_elsewhere_joins_as_a_machine_of_its_own(laptop, desk, drive, request):
    laptop.note("old")
    pair(laptop, desk, drive)
    new, said = restored_from(laptop, request)
    assert "machine of its own" in said
    assert new.identity.id != laptop.id
    new.note("from-new")
    laptop.note("from-laptop")
    sync(new, desk, laptop)
    assert new.names() == laptop.names() == desk.names() == ["from-laptop", "from-new", "old"]
    laptop.machines_remove(machine=new.identity.id)
    desk.note("walrus")
    sync(desk, laptop)
    assert "walrus" not in readable_by(new, files_of(drive).values())


def test_a_restored_machine_and_its_original_exchange_on_a_shared_folder(laptop, person, drive, request):
    bob = person("bob", trusting=[laptop])
    laptop.offer("old")
    laptop.sync(drive)
    new, _ = restored_from(laptop, request)
    new.offer("from-new", kind="rule", forbids=["pip install"])
    laptop.offer("from-laptop")
    for machine in (new, laptop, new, bob):
        machine.sync(drive)
    assert new.names() == laptop.names() == bob.names() == ["from-laptop", "from-new", "old"]
    assert laptop.entry("from-new").accepted
    laptop.revise(name="from-new", text="Use uv.")
    laptop.share_add(name=["from-new"])
    for machine in (laptop, new):
        machine.sync(drive)
    assert new.entry("from-new").text == "Use uv."


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_restore_in_place_stays_itself(laptop, desk, person, drive, is_lost):
    lost = person("lost")
    pair(laptop, desk, drive)
    pair(laptop, lost)
    backup = laptop.backup(path=laptop.root / "copy.db").path
    laptop.note("since")
    laptop.machines_remove(machine="lost")
    if is_lost:
        laptop.runtime.close()
        for file in laptop.home.glob("memory.db*"):
            file.unlink()
    assert "of its own" not in laptop.restore(path=backup).render()
    laptop.store = laptop.runtime.store
    sync(laptop, desk)
    assert (laptop.identity.id, paired_with(laptop), laptop.names()) == (laptop.id, ["desk", "laptop"], ["since"])


def test_a_restore_says_that_the_store_is_no_longer_encrypted(laptop):
    laptop.note("cents")
    laptop.encryption(state="on", key_file=laptop.root / "key")
    backup = laptop.backup(path=laptop.root / "copy.db").path
    laptop.encryption(state="off")
    assert "the backup was encrypted, and this store is not" in laptop.restore(path=backup).render()


def test_the_backup_of_a_removed_machine_is_told_how_to_pair_anew(laptop, desk, drive, request):
    pair(laptop, desk, drive)
    desk.machines_remove(machine="laptop")
    desk.note("walrus")
    new, said = restored_from(laptop, request)
    sync(new, desk)
    for told in (said, new.machines().render()):
        assert "was removed" in told
        assert "toldonce machines pair" in told
    pair(desk, new, drive)
    assert new.names() == ["walrus"]


def test_entries_that_had_one_name_get_the_same_names_everywhere(laptop, desk, person, drive):
    machines = laptop, desk, person("third")
    for machine in machines:
        machine.note("uv", f"The way of {machine.name}.")
    desk.note("uv-2", "Another.")
    pair(laptop, desk, drive)
    pair(desk, machines[2], drive)
    sync(*machines)
    first, *others = ({entry.name: entry.text for entry in machine.list().entries} for machine in machines)
    assert others == [first, first]
    assert (len(first), first["uv"]) == (4, "The way of laptop.")
