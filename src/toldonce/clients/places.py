"""Where the installed clients read notes by themselves. Cheap enough for a hook."""

from pathlib import Path

from toldonce.clients.registry import every


def memory_folders(project: str | Path) -> dict[str, Path]:
    """Each client's folder for its own notes on a repository, given by its main checkout. It may not exist yet."""
    folders = {client.name: client.memory(Path(project)) for client in every() if client.folder.is_dir()}
    return {name: folder for name, folder in folders.items() if folder}


def global_instruction_files() -> dict[str, Path]:
    """For the clients that take lessons there, the file that they load in every project. It may not exist yet."""
    return {client.name: client.instructions for client in every() if client.instructions and client.folder.is_dir()}
