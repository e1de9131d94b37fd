import json

from toldonce.model.entry import Content


def configure(home, **search):
    home.mkdir(exist_ok=True)
    lines = [f"{key} = {json.dumps(str(value))}" for key, value in search.items()]
    (home / "config.toml").write_text("\n".join(["[search]", *lines]))


def note(memory, **texts):
    for name, text in texts.items():
        memory.remember(kind="observation", name=name, text=text)


def found(memory, query, **filters):
    return [hit.name for hit in memory.recall(query=query, **filters).hits]


def write_many(runtime, project, entries, **options):
    """Write straight into the store, so that the index is behind."""
    here = runtime.store.projects.ensure(str(project)).id
    with runtime.store.transaction():
        return [runtime.store.write.add(here, Content(**fields), author="person", **options) for fields in entries]


def crates(count, kind="observation"):
    return [{"kind": kind, "name": f"crate-{n}", "text": f"Crate {n} holds seasonal pears."} for n in range(count)]
