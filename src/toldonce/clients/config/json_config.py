"""Adding our parts to a JSON config, and taking them out."""

from typing import Any

from toldonce.clients.config.install_state import (
    ConfigState,
    UnexpectedShape,
    handlers_in,
    is_our_handler,
    updated_server,
)
from toldonce.clients.config.jsonc import JsonText, Keys, without_comments
from toldonce.clients.description import SERVER, Config, Hooks, Listed, Server

_ABSENT = object()


def parsed(text: str, config: Config) -> dict[str, Any]:
    return dict(_Editor(text, config, ConfigState("")).document.value) if without_comments(text).strip() else {}


def with_ours(text: str, config: Config, record: ConfigState) -> str:
    if not without_comments(text).strip():
        record.seed = ("\n" if text and not text.endswith("\n") else "") + "{}\n"
        text += record.seed
    editor = _Editor(text, config, record)
    for part in config.parts:
        match part:
            case Hooks():
                editor.put_hooks(part)
            case Server(table, entry):
                editor.put_server(table, entry)
            case Listed(keys, value) if value not in editor.container(keys, list):
                editor.add(keys, None, value)
    return editor.document.text


def without_ours(text: str, config: Config, record: ConfigState) -> str:
    if not without_comments(text).strip():
        return text
    editor = _Editor(text, config, record)
    get = editor.document.get
    for part in reversed(config.parts):
        match part:
            case Hooks():
                editor.remove_hooks()
            case Server(table) if get((table, SERVER), _ABSENT) is not _ABSENT:
                editor.remove((table, SERVER))
            case Listed(keys, value) if isinstance(get(keys), list) and value in get(keys):
                editor.remove((*keys, get(keys).index(value)))
    for key in record.required:
        if key in editor.document.value and not get(("hooks",)):
            editor.remove((key,))
    text = editor.document.text
    return text if editor.document.value else text.removesuffix(record.seed)


class _Editor:
    def __init__(self, text: str, config: Config, record: ConfigState) -> None:
        self.document = JsonText(text, trailing_commas=config.path.suffix == ".jsonc")
        self._record = record
        self.container((), dict)

    def container(self, keys: Keys, kind: type) -> Any:
        """Return the object or list at `keys`, or an empty one if it is absent."""
        if keys:
            self.container(keys[:-1], dict)
        found = self.document.get(keys, _ABSENT)
        if found is not _ABSENT and not isinstance(found, kind):
            place = f'"{_name(keys)}"' if keys else "the whole"
            raise UnexpectedShape(f"{place} should be {'an object' if kind is dict else 'a list'}")
        return kind() if found is _ABSENT else found

    def add(self, keys: Keys, key: str | None, value: object) -> None:
        """Add a member, and make any containers that are missing on the way."""
        if self.document.get(keys, _ABSENT) is _ABSENT:
            self.add(keys[:-1], str(keys[-1]), [value] if key is None else {key: value})
            return
        if not (inside := self.document.inside(keys)).strip():
            self._record.empty[_name(keys)] = inside
        self.document.add(keys, key, value)

    def remove(self, keys: Keys) -> None:
        """Remove a member, and a container that this empties, unless that was there before `setup`."""
        self.document.remove(keys)
        outer = keys[:-1]
        if self.document.inside(outer).strip():
            return
        if not outer or _name(outer) in self._record.empty:
            self.document.fill(outer, self._record.empty.get(_name(outer), ""))
        else:
            self.remove(outer)

    def put_server(self, table: str, wanted: dict[str, Any]) -> None:
        servers = self.container((table,), dict)
        if SERVER not in servers:
            self.add((table,), SERVER, wanted)
        elif (entry := updated_server(servers[SERVER], wanted)) != servers[SERVER]:
            self.document.replace((table, SERVER), entry)

    def put_hooks(self, hooks: Hooks) -> None:
        """Add or update our hooks. They keep their place in a list: a client may trust a hook by its position."""
        for key, value in (hooks.requires or {}).items():
            if key not in self.document.value and not self.container(("hooks",), dict):
                self.add((), key, value)
                self._record.required.append(key)
        kept = {}
        for event, wanted in hooks.items.items():
            items = self.container(("hooks", event), list)
            kept[event] = next((index for index, item in enumerate(items) if _is_all_ours(item)), len(items))
            if kept[event] == len(items):
                self.add(("hooks", event), None, wanted)
            elif items[kept[event]] != wanted:
                self.document.replace(("hooks", event, kept[event]), wanted)
        self.remove_hooks(kept)

    def remove_hooks(self, kept: dict[str, int] | None = None) -> None:
        """Remove our hooks, apart from the one at the index that `kept` gives for an event."""
        hooks = self.document.get(("hooks",))
        lists = hooks.items() if isinstance(hooks, dict) else {}.items()
        for event, items in reversed(lists):
            for index, item in reversed(list(enumerate(items if isinstance(items, list) else []))):
                if kept and kept.get(event) == index:
                    continue
                if _is_all_ours(item):
                    self.remove(("hooks", event, index))
                    continue
                for place, handler in reversed(list(enumerate(handlers_in(item)))):
                    if is_our_handler(handler):
                        self.remove(("hooks", event, index, "hooks", place))


def _is_all_ours(item: object) -> bool:
    return bool(handlers_in(item)) and all(map(is_our_handler, handlers_in(item)))


def _name(keys: Keys) -> str:
    return ".".join(map(str, keys))
