"""Reading back a dataclass that another version may have stored."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Shape = TypeVar("Shape", bound="DataclassInstance")


def from_known_keys(shape: type[Shape], stored: Mapping[str, Any]) -> Shape:
    """Build the dataclass from the keys that it has fields for, and pass over the others."""
    if stored.keys() <= shape.__dataclass_fields__.keys():
        return shape(**stored)
    return shape(**{name: stored[name] for name in shape.__dataclass_fields__ if name in stored})


def keeping_unknown_keys(shape: type[Shape], stored: Mapping[str, Any]) -> Shape:
    """Build the dataclass, with the keys that it has no field for in its field `unknown`."""
    unknown = {name: value for name, value in stored.items() if name not in shape.__dataclass_fields__}
    return from_known_keys(shape, {**stored, "unknown": unknown})
