"""The examples of rules in the repository."""


def test_rules_in_the_repository(reader):
    reader.without_the_model()
    with reader.memory() as memory:
        memory.remember(kind="rule", name="use-uv", text="Use uv.", forbids=["pip install"])
        assert reader.asks("toldonce publish use-uv")["written"] == [".toldonce/use-uv.md"]
        assert reader.asks("toldonce publish NAMES …", {"NAMES …": "use-uv"})["written"] == []
        for text in reader.copies("markdown", "The lock file is uv"):
            reader.write("shop/.toldonce/use-uv.md", text)
            entry = memory.read("use-uv").entry
            assert (entry.why, entry.checks) == ("The lock file is uv's.", [{"never_edit": ["requirements.txt"]}])
        reader.types("toldonce mute NAME", NAME="use-uv")
        assert not memory.prime(command="pip install x").held
        reader.types("toldonce unmute NAME", NAME="use-uv")
        assert memory.prime(command="pip install x").held
        reader.types("toldonce repository trust")
        assert memory.status().repository.trusted
        reader.types("toldonce repository untrust")
        assert not memory.status().repository.trusted
