"""Reading a path of any format that we import. Nothing here touches the store."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from toldonce.errors import BadInput
from toldonce.exchange import archive, folders, json_lines, notes, page_text, rules, subjects, vault
from toldonce.exchange.documents import Document, parse
from toldonce.exchange.drafts import Batch
from toldonce.exchange.files import decoded, located, read_bytes, source_name
from toldonce.exchange.manifest import Manifest
from toldonce.model.graph import Graph
from toldonce.store.redact import redact

_JSON_LINES = (".jsonl", ".ndjson", ".json")
_WRITTEN_BY_US = re.compile(r"toldonce-.*\.md")  # into an agent's own memory folder
_STARTS_AS_A_NOTE = re.compile(
    rb"\A(?:\xef\xbb\xbf)?\s*---\s.*?^\s*(?:type|permalink):", re.DOTALL | re.MULTILINE | re.I
)


@dataclass
class Source:
    """All that one path holds."""

    batch: Batch = field(default_factory=Batch)
    graph: Graph | None = None
    pages: list[page_text.EntryPage] = field(default_factory=list)
    manifest: Manifest | None = None


@dataclass(frozen=True)
class SourceReader:
    root: Path | None  # of the project
    validate: json_lines.Validate
    progress: Callable[[str, int, int], None]

    def read(self, path: Path) -> Source:
        ending = path.suffix.lower()
        if path.is_dir():
            return self._folder(path)
        if ending == ".cbor":
            data = read_bytes(path)
            with located(path.name):
                manifest, graph = archive.decode(data)
            return Source(graph=graph, manifest=manifest)
        if ending == ".zip":
            return self._zip(path)
        if ending in _JSON_LINES:
            return self._json_lines(path)
        if folders.is_markdown(path.name) or ending == ".txt" or not path.exists():
            return _sorted_out(self._with_included([path], path.parent))
        raise BadInput(
            f"{path.name}: its ending tells no format that can be imported: .md, .mdc, .jsonl, .zip or .cbor."
        )

    def _json_lines(self, path: Path) -> Source:
        file = redact(source_name(path, self.root))
        records = json_lines.records(decoded(read_bytes(path), path.name), path.name)
        if (first := next(records, None)) is None:
            return Source(Batch(notes=[f"{path.name} is empty."]))
        if subjects.is_knowledge_graph(first):
            return Source(Batch(list(subjects.knowledge_graph(chain([first], records), file)), followed={file}))
        return Source(Batch(list(json_lines.remembered(chain([first], records), file, self.validate))))

    def _zip(self, path: Path) -> Source:
        file = source_name(path, self.root)
        members = folders.members_of(read_bytes(path), path.name)
        if not (documents := [parse(data, f"{file}/{name}", f"{path.name}/{name}") for name, data in members]):
            raise BadInput(f"{path.name} holds no Markdown file.")
        return _sorted_out(documents)

    def _folder(self, folder: Path) -> Source:
        paths = folders.files_in(folder)
        if vault.is_export(folder):
            return _sorted_out(self._with_included(paths, folder))
        paths = [path for path in paths if not _WRITTEN_BY_US.fullmatch(path.name)]
        instructions = [path for path in paths if rules.is_rules_file(path.as_posix())]
        if (instructions or (folder / ".git").exists()) and not _are_mostly_notes(paths):
            paths = instructions  # a repository: its README and its docs are not memory
        if not paths and not rules.is_rules_file(f"{folder.as_posix()}/any.md"):
            raise BadInput(f"{folder} holds no AGENTS.md, CLAUDE.md, GEMINI.md or .cursor/rules, and no notes.")
        source = _sorted_out(self._with_included(paths, folder))
        source.batch.is_gone = lambda file: self._was_deleted(file, folder)
        return source

    def _was_deleted(self, file: str, folder: Path) -> bool:
        path = (self.root or folder) / (Path.home() / file[2:] if file.startswith("~/") else file)
        return rules.is_rules_file(file) and path.is_relative_to(folder.resolve()) and not path.exists()

    def _with_included(self, paths: list[Path], folder: Path) -> list[Document]:
        """An instruction file brings in the files that it names as `@path`, if they are beside it or in the project."""
        documents, pending, seen = [], list(paths), {path.resolve() for path in paths}
        for path in pending:
            shown = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
            file = source_name(path.resolve(), self.root)
            documents.append(parse(read_bytes(path, folders.MOST_PAGE_BYTES), file, shown))
            self.progress("Reading", len(documents), len(pending))
            for named in rules.INCLUDE.findall(documents[-1].prose) if not documents[-1].header else ():
                included = (path.parent / named).resolve()
                is_near = any(included.is_relative_to(each.resolve()) for each in (folder, self.root or folder))
                if is_near and included not in seen and included.is_file():
                    seen.add(included)
                    pending.append(included)
        return documents


def _are_mostly_notes(paths: list[Path]) -> bool:
    sample = paths[:: 1 + len(paths) // 200]
    starts = (read_bytes(path)[:2000] for path in sample if not rules.is_rules_file(path.as_posix()))
    return 2 * sum(bool(_STARTS_AS_A_NOTE.match(start)) for start in starts) > len(sample) - 1


def _sorted_out(documents: list[Document]) -> Source:
    source, found_notes = Source(), []
    for document in documents:
        if vault.is_index(document):
            source.manifest = vault.manifest_in(document)
        elif page_text.is_page(document):
            source.pages.append(page_text.read(document))
        else:
            source.batch.followed.add(document.file)
            if not (document.header or document.prose.strip()):
                source.batch.notes.append(f"{document.shown} is empty.")
            elif notes.is_note(document) and not rules.is_rules_file(document.file):
                found_notes.append(document)
            else:
                source.batch.drafts += rules.rules_in(document)
    source.batch.drafts += notes.notes_in(found_notes)
    return source
