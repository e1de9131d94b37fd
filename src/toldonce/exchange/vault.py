"""Writing a memory as Markdown pages with an index, into a folder or a ZIP file."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from toldonce.errors import BadInput, TooLarge
from toldonce.exchange import page_text
from toldonce.exchange.archive import Manifest
from toldonce.exchange.documents import Document, front_matter, parse
from toldonce.exchange.files import MOST_BYTES, MOST_FILES, MOST_PAGE_BYTES, located, most_unpacked
from toldonce.files import read_bounded
from toldonce.model.entry import Entry
from toldonce.model.link import Link, NewLink
from toldonce.store.graph.collect import project_names
from toldonce.store.graph.plain import validated
from toldonce.store.store import Store
from toldonce.store.validate import redacted_again
from toldonce.text.display import clip, counted

INDEX = "index.md"
INDEX_LINES = 40
_FIRST_IN_THE_INDEX = ("rule", "rejection", "decision", "goal", "task", "gotcha", "chain")


def pages_of(store: Store, entries: Sequence[Entry], manifest: Manifest) -> dict[str, str]:
    """Return the text of each file by its path. Every entry is redacted once more."""
    projects = project_names(store)
    entries = list(map(_as_it_leaves, entries))
    pages = {INDEX: _index(entries, projects, manifest)}
    for entry in sorted(entries, key=lambda entry: (projects[entry.project], entry.name)):
        links = store.links.select(source=entry.id)
        named = sorted(_by_name(store, entry, links, projects), key=lambda link: (link.type, link.to))
        linked = max((link.created for link in links), default="")
        pages[f"{_path(entry, projects)}.md"] = page_text.render(entry, projects[entry.project], named, linked)
    if len(pages) > MOST_FILES or _size_of(pages) > MOST_BYTES:
        raise TooLarge(
            f"An import takes {MOST_FILES:,} pages and {MOST_BYTES:,} bytes, and this would be more. "
            "Export fewer projects at a time, with --projects."
        )
    return pages


def zipped(pages: Mapping[str, str]) -> bytes:
    packed = _zipped(pages, zipfile.ZIP_DEFLATED)
    # Pages that pack very well would be taken for a ZIP bomb when they come back.
    return packed if _size_of(pages) <= most_unpacked(len(packed)) else _zipped(pages, zipfile.ZIP_STORED)


def _zipped(pages: Mapping[str, str], compression: int) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in pages.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = 0o644 << 16
            archive.writestr(member, text, compression)
    return packed.getvalue()


def _size_of(pages: Mapping[str, str]) -> int:
    return sum(len(text.encode()) for text in pages.values())


def write_folder(folder: Path, pages: Mapping[str, str]) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    for path, text in pages.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).unlink(missing_ok=True)  # it may be a link to elsewhere
        (folder / path).write_bytes(text.encode())


def is_index(document: Document) -> bool:
    return "toldonce" in document.header and "export" in document.header


def is_export(folder: Path) -> bool:
    return (folder / INDEX).is_file() and is_index(parse(read_bounded(folder / INDEX, MOST_PAGE_BYTES), INDEX, INDEX))


def manifest_in(index: Document) -> Manifest:
    page_text.require_known_format(index)
    written = index.text("export")
    with located(index.place("export")):
        try:
            return validated(Manifest, json.loads(written))
        except (ValueError, RecursionError):
            raise BadInput("export must stay as it was written.") from None


def _path(entry: Entry, projects: Mapping[str, str]) -> str:
    return f"{page_text.folder_name(projects[entry.project])}/{page_text.file_stem(entry.name)}"


def _as_it_leaves(entry: Entry) -> Entry:
    return replace(entry, **vars(redacted_again(entry.content())))


def _by_name(store: Store, entry: Entry, links: list[Link], projects: Mapping[str, str]) -> Iterator[NewLink]:
    for link in links:
        target = _as_it_leaves(store.entries.get(link.target))
        is_near = target.project == entry.project
        yield NewLink(link.type, page_text.file_stem(target.name) if is_near else _path(target, projects), link.weight)


def _index(entries: Sequence[Entry], projects: Mapping[str, str], manifest: Manifest) -> str:
    names = sorted({projects[entry.project] for entry in entries})
    head = front_matter({"toldonce": page_text.FORMAT, "export": manifest.model_dump_json(exclude_none=True)})
    lines = [*head.splitlines(), f"# Memory of {clip(', '.join(names), 200) or 'an empty project'}", ""]
    rank = {kind: position for position, kind in enumerate(_FIRST_IN_THE_INDEX)}
    active = [entry for entry in entries if entry.status == "active" and entry.progress not in ("done", "dropped")]
    active.sort(key=lambda entry: (not entry.pinned, rank.get(entry.kind, len(rank)), -entry.weight, entry.name))
    listed = active[: INDEX_LINES - len(lines) - 2]
    for entry in listed:
        link = f"[[{_path(entry, projects)}|{entry.name}]]" if len(names) > 1 else page_text.wiki_link(entry.name)
        lines.append(f"- {link} ({entry.kind}): {_escape_markup(clip(entry.text, 100))}")
    lines += ["", f"{counted(len(entries), 'page')} in all. Edit them, then run `toldonce import` on this export."]
    return "\n".join(lines) + "\n"


def _escape_markup(text: str) -> str:
    return text.replace("[", r"\[").replace("<", r"\<")
