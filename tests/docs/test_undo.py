"""The examples that take changes back."""


def test_going_back(reader):
    reader.without_the_model()
    with reader.memory() as memory:
        memory.remember(kind="decision", name="queue", text="Queue with Redis.")
        tagged = memory.revise("queue", tags=["jobs"]).change
        memory.revise("queue", text="Queue with Kafka.")
    entry = reader.asks("toldonce undo NAME --change NUMBER", NAME="queue", NUMBER=tagged)["entry"]
    assert (entry["text"], entry["tags"]) == ("Queue with Kafka.", [])
    entry = reader.asks("toldonce undo NAME --to VERSION", NAME="queue", VERSION=2)["entry"]
    assert (entry["text"], entry["tags"]) == ("Queue with Redis.", ["jobs"])


def test_not_here(reader):
    reader.without_the_model()
    with reader.memory() as memory:
        memory.remember(kind="rule", name="sign", text="Sign each commit off.", commands=["git commit"])
    made = reader.asks("toldonce not-here NAME", more="--command 'git commit -m x'", NAME="sign")
    assert (made["exception"]["kind"], made["exception"]["text"]) == ("command", "git commit")
