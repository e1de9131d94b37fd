"""Where the installed clients read notes by themselves. Cheap enough for a hook."""

from pathlib import Path

from toldonce.clients.registry import every


def memory_folders(project: str | Path) -> dict[str, Path]:
    """Each client's folder for its own notes on a repository, given by its main checkout. It may not exist yet."""
    folders = {client.name: client.memory(Path(project)) for client in every() if client.folder.is_dir()}
    return {name: folder for name, folder in folders.items() if folder}


def global_instruction_files() -> dict[str, Path]:
    """For the clients that take lessons there, the file that they load in every project. It may not exist yet."""
    takers = [client for client in every() if client.lessons_in_instructions and client.folder.is_dir()]
    return {client.name: client.instructions for client in takers if client.instructions}


def loaded_files(name: str, project: str | Path) -> list[Path]:
    """The instruction files that a client puts before its model at the start of a session in a checkout."""
    for client in every():
        if client.name == name:
            own = [client.instructions] if client.instructions and client.instructions.is_file() else []
            return [*own, *client.loads(Path(project))]
    return []
