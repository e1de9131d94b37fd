"""All files of `.toldonce/`, read: from the disk, or from bytes that git gave."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from toldonce.repository.place import FOLDER, MOST_RULE_BYTES, MOST_RULE_FILES, is_rule_name, listed, name_of
from toldonce.repository.rule_file import FileFault, RuleFile, read_rule
from toldonce.text.display import encodable


@dataclass
class RuleFolder:
    rules: list[RuleFile] = field(default_factory=list)
    broken: list[FileFault] = field(default_factory=list)  # one for each file that gives no rule


def read_folder(root: str, home: str, *, try_checks: bool = True) -> RuleFolder:
    """Return the rules of a working tree. `home` is the folder of the memory, which is never read so."""
    return read_rules(files_in(root, home), try_checks=try_checks)


def read_rules(files: Iterable[tuple[str, bytes | FileFault]], *, try_checks: bool = True) -> RuleFolder:
    """Return the rules of files, given by their names in the folder. What is no rule file is passed over."""
    folder = RuleFolder()
    for path, data in admitted(files):
        read = data if isinstance(data, FileFault) else read_rule(data, path, try_checks=try_checks)
        if isinstance(read, FileFault):
            folder.broken.append(read)
        else:
            folder.rules.append(read)
    return folder


def admitted(files: Iterable[tuple[str, bytes | FileFault]]) -> Iterator[tuple[str, bytes | FileFault]]:
    """Yield each rule file's path, with its bytes or with why it is not read."""
    taken: dict[str, str] = {}
    for count, (name, data) in enumerate(file for file in files if is_rule_name(file[0]) and "/" not in file[0]):
        path = f"{FOLDER}/{encodable(name)}"
        if count == MOST_RULE_FILES:
            yield path, FileFault(path, 1, f"only {MOST_RULE_FILES} files are read, so this and later ones are not.")
            return
        if (first := taken.setdefault(name_of(path), path)) != path:
            yield path, FileFault(path, 1, f"it has the same name as {first}. Rename one.")
        elif isinstance(data, bytes) and len(data) > MOST_RULE_BYTES:
            yield path, FileFault(path, 1, f"it is too large: the limit is {MOST_RULE_BYTES:,} bytes.")
        else:
            yield path, data


def files_in(root: str, home: str) -> Iterator[tuple[str, bytes | FileFault]]:
    for item in listed(root, home) or ():
        if is_rule_name(item.name):
            yield item.name, _bytes_of(item)


def _bytes_of(item: os.DirEntry[str]) -> bytes | FileFault:
    path = f"{FOLDER}/{encodable(item.name)}"
    if not item.is_file(follow_symlinks=False):
        return FileFault(path, 1, "it is a link or a folder, and only plain files are read.")
    try:
        with open(item.path, "rb") as file:
            return file.read(MOST_RULE_BYTES + 1)
    except OSError as error:
        return FileFault(path, 1, f"it cannot be read: {error.strerror}.")
