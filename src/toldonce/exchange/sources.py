"""Reading a path of any format that we import. Nothing here touches the store."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from toldonce.clients.registry import is_rules_file
from toldonce.errors import BadInput
from toldonce.exchange import archive, json_lines, notes, page_text, records, rules, vault
from toldonce.exchange.archive import Manifest
from toldonce.exchange.conversations import ArchivedConversation
from toldonce.exchange.documents import Document, parse
from toldonce.exchange.drafts import Batch
from toldonce.exchange.files import (
    MOST_BYTES,
    MOST_PAGE_BYTES,
    decoded,
    is_markdown,
    located,
    markdown_files_in,
    markdown_members_of,
    source_name,
)
from toldonce.files import read_bounded
from toldonce.model.graph import Graph
from toldonce.store.redact import redact, redact_value

_JSON_LINES = (".jsonl", ".ndjson", ".json")
_WRITTEN_BY_US = re.compile(r"toldonce-.*\.md")  # into an agent's own memory folder
_INCLUDE = re.compile(r"```.*?```|`[^`\n]*`|(?<![^\s(*])@([\w~./-]+\.(?:md|mdc|markdown|txt))(?![\w/])", re.DOTALL)
_TEMPLATE = re.compile(r"(?i)(?:^|/)[\W\d_]*templates?(?:/|\.md$)|[-_]template\.md$|\.excalidraw\.md$")
_STARTS_AS_A_NOTE = re.compile(
    rb"\A(?:\xef\xbb\xbf)?\s*---\s.*?^\s*(?:type|permalink):", re.DOTALL | re.MULTILINE | re.I
)


@dataclass
class ImportSource:
    """All that one path holds."""

    batch: Batch = field(default_factory=Batch)
    graph: Graph | None = None
    pages: list[page_text.EntryPage] = field(default_factory=list)
    manifest: Manifest | None = None
    conversations: list[ArchivedConversation] = field(default_factory=list)


@dataclass(frozen=True)
class SourceReader:
    root: Path | None  # of the project
    progress: Callable[[str, int, int], None]

    def read(self, path: Path) -> ImportSource:
        ending = path.suffix.lower()
        if path.is_dir():
            return self._folder(path)
        if ending == ".cbor":
            data = read_bounded(path, MOST_BYTES)
            with located(path.name):
                manifest, graph, conversations = archive.decode(data)
            return ImportSource(graph=graph, manifest=manifest, conversations=conversations)
        if ending == ".zip":
            return self._zip(path)
        if ending in _JSON_LINES:
            return self._json_lines(path)
        if is_markdown(path.name) or ending == ".txt" or is_rules_file(f"{path.as_posix()}.md") or not path.exists():
            return self._with_included([path], path.parent)
        raise BadInput(
            f"{path.name}: its ending tells no format that can be imported: .md, .mdc, .jsonl, .zip or .cbor."
        )

    def _json_lines(self, path: Path) -> ImportSource:
        file = redact(source_name(path, self.root))
        lines = json_lines.records(decoded(read_bounded(path, MOST_BYTES), path.name), path.name)
        if (first := next(lines, None)) is None:
            return ImportSource(Batch(notes=[f"{path.name} is empty."]))
        if notes.is_knowledge_graph(first):
            given = [first, *lines]
            masked = [(place, redact_value(record)) for place, record in given]  # before names are made from them
            batch = Batch(list(notes.knowledge_graph(masked, file)), followed={file})
            if masked != given:
                batch.compare_with(notes.knowledge_graph(given, file))
            return ImportSource(batch)
        return ImportSource(Batch(list(json_lines.drafts_of(chain([first], lines), file))))

    def _zip(self, path: Path) -> ImportSource:
        file = source_name(path, self.root)
        members = list(markdown_members_of(read_bounded(path, MOST_BYTES), path.name))
        if not members:
            raise BadInput(f"{path.name} holds no Markdown file.")
        is_export = any(name.rpartition("/")[2] == vault.INDEX for name, _ in members)
        templates = set() if is_export else {name for name, _ in members if _TEMPLATE.search(name)}
        documents = [
            parse(data, f"{file}/{name}", f"{path.name}/{name}") for name, data in members if name not in templates
        ]
        return _source_of(documents, _on_templates(sorted(templates)))

    def _folder(self, folder: Path) -> ImportSource:
        paths = markdown_files_in(folder)
        if vault.is_export(folder):
            return self._with_included(paths, folder)
        paths = [path for path in paths if not _WRITTEN_BY_US.fullmatch(path.name)]
        instructions = [path for path in paths if is_rules_file(path.as_posix())]
        is_vault = (folder / ".obsidian").is_dir()
        if (instructions or (folder / ".git").exists()) and not (is_vault or _are_mostly_notes(paths)):
            paths = instructions  # a repository: its README and its docs are not memory
        if not paths and not is_rules_file(f"{folder.as_posix()}/any.md"):
            raise BadInput(f"{folder} holds no AGENTS.md, CLAUDE.md, GEMINI.md or .cursor/rules, and no notes.")
        names = {path: path.relative_to(folder).as_posix() for path in set(paths) - set(instructions)}
        templates = {path for path, name in names.items() if _TEMPLATE.search(name)}
        source = self._with_included([path for path in paths if path not in templates], folder)
        source.batch.notes += _on_templates(sorted(names[path] for path in templates))
        source.batch.is_gone = lambda file: self._was_deleted(file, folder)
        return source

    def _was_deleted(self, file: str, folder: Path) -> bool:
        path = (self.root or folder) / (Path.home() / file[2:] if file.startswith("~/") else file)
        return is_rules_file(file) and path.is_relative_to(folder.resolve()) and not path.exists()

    def _with_included(self, paths: list[Path], folder: Path) -> ImportSource:
        """Read the files, and those that they name as `@path` if these are nearby or in the project."""
        documents, left_out, seen = [], [], {path.resolve() for path in paths}
        pending = [(path, self._includer_of(path)) for path in paths]
        for path, included_by in pending:
            shown = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
            file = source_name(path.resolve(), self.root)
            document = replace(parse(read_bounded(path, MOST_PAGE_BYTES), file, shown), included_by=included_by)
            documents.append(document)
            self.progress("Reading", len(documents), len(pending))
            for named in filter(None, _INCLUDE.findall(document.prose)) if not document.header else ():
                included = (path.parent / os.path.expanduser(named)).resolve()
                is_near = any(included.is_relative_to(near.resolve()) for near in (folder, self.root or folder))
                if not (is_near and included.is_file()):
                    why = "does not exist" if is_near else "lies outside the project: import it by name"
                    left_out.append(f"{document.shown}: @{named} was left out, as it {why}.")
                elif included not in seen:
                    seen.add(included)
                    pending.append((included, included_by or document.file))
        return _source_of(documents, left_out)

    def _includer_of(self, path: Path) -> str:
        """Return the nested rules file above it that names it. Read alone, it still applies to that folder only."""
        path = path.resolve()
        if not self.root or is_rules_file(path.as_posix()):
            return ""
        folders = [folder for folder in path.parents if folder.is_relative_to(self.root)]
        for file in (folder / name for folder in reversed(folders) for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md")):
            text = read_bounded(file, MOST_PAGE_BYTES).decode(errors="replace") if file.is_file() else ""
            if any((file.parent / named).resolve() == path for named in filter(None, _INCLUDE.findall(text))):
                return source_name(file, self.root)
        return ""


def _on_templates(names: list[str]) -> list[str]:
    more = f" and {len(names) - 5:,} more" if names[5:] else ""
    return [redact(f"Left out as templates or drawings: {', '.join(names[:5])}{more}.")] if names else []


def _are_mostly_notes(paths: list[Path]) -> bool:
    sample = paths[:: 1 + len(paths) // 200]
    starts = (read_bounded(path, MOST_BYTES)[:2000] for path in sample if not is_rules_file(path.as_posix()))
    return 2 * sum(bool(_STARTS_AS_A_NOTE.match(start)) for start in starts) > len(sample) - 1


def _source_of(documents: list[Document], left_out: list[str]) -> ImportSource:
    """Return what the documents hold, each read as an index, a page, a note or a rules file."""
    source = _read(documents)
    source.batch.notes += left_out
    twins = [(each, each.unmasked()) for each in documents if each.file in source.batch.followed]
    if changed := [twin for each, twin in twins if (each.header, each.prose) != (twin.header, twin.prose)]:
        source.batch.compare_with(_read(changed).batch.drafts)
    return source


def _read(documents: list[Document]) -> ImportSource:
    source, found_notes = ImportSource(), []
    for document in documents:
        if vault.is_index(document):
            source.manifest = vault.manifest_in(document)
        elif page_text.is_page(document):
            source.pages.append(page_text.read(document))
        else:
            source.batch.followed.add(document.file)
            source.batch.includers[document.file] = document.included_by
            if not (document.header or document.prose.strip()):
                source.batch.notes.append(f"{document.shown} is empty.")
            elif status := records.why_not_in_force(document):
                source.batch.notes.append(f"{document.shown} was left out, as its status is {status}.")
            elif notes.is_note(document) and not is_rules_file(document.file):
                found_notes.append(document)
            else:
                source.batch.drafts += rules.rules_in(document, source.batch.notes)
    source.batch.drafts += notes.notes_in(found_notes)
    return source
