"""Where the installed clients read notes by themselves. Cheap enough for a hook."""

from pathlib import Path

from toldonce.clients.registry import all_clients


def memory_folders(project: str | Path) -> dict[str, Path]:
    """Return each installed client's folder for its own notes on a repository's main checkout. It may not exist."""
    folders = {client.name: client.memory(Path(project)) for client in all_clients() if client.folder.is_dir()}
    return {name: folder for name, folder in folders.items() if folder}


def global_instruction_files() -> dict[str, Path]:
    """Return, for installed clients that take lessons there, the file loaded in every project. It may not exist."""
    installed = [client for client in all_clients() if client.folder.is_dir()]
    return {client.name: client.instructions for client in installed if client.instructions}
