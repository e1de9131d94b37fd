"""The CBOR archive: a manifest and a graph with all its history."""

import io
from typing import Any, NoReturn

import cbor2

from toldonce import limits
from toldonce.errors import BadInput
from toldonce.exchange.manifest import Manifest
from toldonce.model.graph import Graph
from toldonce.store.graph import from_plain, to_plain, validated

FORMAT = "toldonce-archive"
VERSION = 1
# An archive has no use for tags, and those for shared values would let a few bytes stand for gigabytes.
_TAGS_THAT_CBOR2_KNOWS = (*range(300), 1004, 43000)


def encode(manifest: Manifest, graph: Graph) -> bytes:
    header = {"format": FORMAT, "version": VERSION, **manifest.model_dump(exclude_none=True)}
    return cbor2.dumps(header | to_plain(graph), canonical=True)


def decode(data: bytes) -> tuple[Manifest, Graph]:
    stream = io.BytesIO(data)
    try:
        plain = cbor2.load(
            stream,
            tag_hook=_refuse_tag,
            semantic_decoders=dict.fromkeys(_TAGS_THAT_CBOR2_KNOWS, _refuse_tag),
            max_depth=limits.NESTING + 8,
            allow_duplicate_keys=False,
            strict_hashable_types=True,
        )
    except cbor2.CBORError as error:
        raise BadInput(f"this is no toldonce archive, or a damaged one: {error}.") from None
    if not isinstance(plain, dict) or plain.pop("format", None) != FORMAT:
        raise BadInput("this is no toldonce archive.")
    if (version := plain.pop("version", None)) != VERSION:
        raise BadInput(f"the archive has format {version!r:.20}, and this toldonce reads {VERSION}. Upgrade toldonce.")
    if stream.tell() != len(data):
        raise BadInput("the archive is damaged: more data follows its end.")
    manifest = validated(Manifest, {key: plain.pop(key) for key in Manifest.model_fields if key in plain})
    return manifest, from_plain(plain)


def _refuse_tag(*_: Any) -> NoReturn:
    raise cbor2.CBORDecodeError("it holds a CBOR tag")
