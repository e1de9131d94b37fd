"""A graph as plain data, for CBOR or JSON. Nothing that is read back is trusted."""

from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    create_model,
)

from toldonce import limits
from toldonce.errors import BadInput
from toldonce.model.entry import CHECK_FIELDS, CONTENT_DEFAULTS, Actor, Content, Layer, Version, from_stored, to_stored
from toldonce.model.graph import Graph, History
from toldonce.model.link import Link, LinkType
from toldonce.model.reconcile import in_order, is_merge
from toldonce.store.redact import redact
from toldonce.store.validate import redacted_again
from toldonce.text.display import clip, slug

MOST_ENTRIES = 500_000
MOST_LINKS = 2_000_000
MOST_VERSIONS = 10_000  # of one entry
_WRAPPER = "fields"  # the key in `details`; see `inheritance`
Shape = TypeVar("Shape", bound=BaseModel)


def to_plain(graph: Graph, *, for_peers: bool = False) -> dict[str, Any]:
    """Return the graph as maps, lists, text, numbers and flags, redacted once more.

    A peer may run the first release, so `for_peers` puts `CHECK_FIELDS` where that passes over them.
    """
    entries = [
        _without_empty({**vars(history), "versions": [_plain_version(each, for_peers) for each in history.versions]})
        for history in graph.entries
    ]
    return {"entries": entries, "links": [_without_empty(vars(link)) for link in graph.links]}


def from_plain(data: object) -> Graph:
    """Return the graph, or raise `BadInput` if it is invalid. The store checks each content as it is written."""
    plain = validated(_Graph, data)
    entries = [_history(history) for history in plain.entries]
    if len({history.id for history in entries}) < len(entries):
        raise BadInput("An entry is listed twice.")
    return Graph(entries, [Link(**vars(link)) for link in plain.links])


def validated(shape: type[Shape], data: object) -> Shape:
    """Return the data as that model, or raise `BadInput` with the first error."""
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(clip(str(part), 40) for part in first["loc"]) or "the data"
        raise BadInput(f"{place}: {first['msg']}.") from None


def _without_empty(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def unwrapped(content: Any) -> Any:
    """Return a plain content with the fields that travelled in its `details` back in their place."""
    details = content.get("details") if isinstance(content, dict) else None
    if not (isinstance(details, dict) and isinstance(wrapped := details.get(_WRAPPER), dict)):
        return content
    others = {key: value for key, value in details.items() if key != _WRAPPER}
    return content | {"details": others} | {name: wrapped[name] for name in CHECK_FIELDS if name in wrapped}


def _plain_version(version: Version, for_peers: bool) -> dict[str, Any]:
    note, content = version.note and redact(version.note), to_stored(redacted_again(version.content))
    if for_peers and (wrapped := {name: content.pop(name) for name in CHECK_FIELDS if name in content}):
        content["details"] = content.get("details", {}) | {_WRAPPER: wrapped}
    return _without_empty({**vars(version), "entry": None, "note": note, "content": content})


def _real_time(text: str) -> str:
    datetime.fromisoformat(text).timestamp()
    return text


_Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
_TIME = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}Z$"
_Time = Annotated[str, StringConstraints(pattern=_TIME), AfterValidator(_real_time)]
_Origin = Annotated[str, StringConstraints(max_length=200), AfterValidator(lambda text: redact(clip(text, 200)))]
_Name = Annotated[str, StringConstraints(max_length=limits.NAME_CHARACTERS), AfterValidator(slug)]


class StrictModel(BaseModel):
    """Converts no types, and passes over the keys that a newer version may add."""

    model_config = ConfigDict(strict=True, extra="ignore", allow_inf_nan=False)


_CONTENT_TYPES: dict[str, Any] = {
    name: (kind, ... if name in ("kind", "text") else CONTENT_DEFAULTS[name])
    for name, kind in (Content.__annotations__ | {"step_ids": list[_Id]}).items()
    if name != "unknown"
}
# The unknown fields of an entry are kept, and passed on.
_Content = create_model("_Content", __config__=StrictModel.model_config | {"extra": "allow"}, **_CONTENT_TYPES)


class _Version(StrictModel):
    id: _Id
    version: int = Field(ge=1, le=2**31)
    parents: list[_Id] = Field([], max_length=MOST_VERSIONS)
    author: Actor
    origin: _Origin | None = None
    recorded: _Time
    note: str | None = None
    content: Annotated[_Content, BeforeValidator(unwrapped)]  # type: ignore[valid-type]


class _History(StrictModel):
    id: _Id
    project: _Name = ""
    versions: list[_Version] = Field(min_length=1, max_length=MOST_VERSIONS)
    stamps: dict[_Id, dict[Annotated[str, StringConstraints(max_length=2000)], _Id]] = {}
    name: _Name = ""
    accepted: bool = True
    layer: Layer = "hot"
    reminded: _Time | None = None
    doubts: list[_Id] = []


class _Link(StrictModel):
    id: _Id
    source: _Id
    type: LinkType
    target: _Id
    weight: float = Field(ge=0, le=1)
    author: Actor
    origin: _Origin | None = None
    created: _Time
    removed: _Time | None = None


class _Graph(StrictModel):
    entries: list[_History] = Field(max_length=MOST_ENTRIES, fail_fast=True)
    links: list[_Link] = Field(max_length=MOST_LINKS, fail_fast=True)


def _history(plain: _History) -> History:
    versions = in_order(
        Version(**{**vars(version), "entry": plain.id, "content": Content(**from_stored(dict(version.content)))})
        for version in plain.versions
    )
    earlier: dict[str, Version] = {}
    for version in versions:
        if error := _history_error(version, earlier, has_stamps=version.id in plain.stamps):
            raise BadInput(f"The history of the entry {plain.id} is broken: version {version.id} {error}.")
        earlier[version.id] = version
    return History(**{**vars(plain), "versions": versions})


def _history_error(version: Version, earlier: dict[str, Version], *, has_stamps: bool) -> str | None:
    """Return why the version cannot follow the earlier ones, or None."""
    if version.id in earlier:
        return "is listed twice"
    if has_stamps:
        return "is a merge without its parents" if is_merge(version) else None
    if any(parent not in earlier for parent in version.parents):
        return "lacks a parent"
    parents = [earlier[parent] for parent in version.parents]
    if version.version != 1 + max((parent.version for parent in parents), default=0):
        return "is misnumbered"
    if len(parents) > 1 and (not is_merge(version) or any(map(is_merge, parents))):
        return "is no true merge"
    return None
