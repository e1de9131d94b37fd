"""The shape of a JSON result: its keys and types. A later release may add keys, and may take none away."""

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
# The keys of features that were removed on purpose.
_REMOVED = {"missed", "failing", "predictions"}


def shape_of(value):
    """Return a type's name, a dict of shapes, or a list that holds the shape that its items share, if it has any."""
    if isinstance(value, dict):
        return {key: shape_of(each) for key, each in value.items() if key not in _REMOVED}
    if isinstance(value, list):
        return [_shared(list(map(shape_of, value)))] if value else []
    return _TYPES[type(value)]


def breaks(shape, value, path="result"):
    """List where a value would break a program that relies on the shape. Attributes of an object count as keys."""
    if isinstance(shape, dict):
        if type(value) in (*_TYPES, list):
            return [f"{path} was an object, and is {value!r}"]
        found = []
        for key, inner in shape.items():
            try:
                each = value[key] if isinstance(value, dict) else getattr(value, key)
            except (KeyError, AttributeError):
                found.append(f"{path}.{key} is gone")
            else:
                found += breaks(inner, each, f"{path}.{key}")
        return found
    if isinstance(shape, list):
        if not isinstance(value, list | tuple):
            return [f"{path} was a list, and is {value!r}"]
        if shape and isinstance(shape[0], dict) and not value:
            return [f"{path} is empty, so its items cannot be checked"]
        return [found for inner in shape for each in value for found in breaks(inner, each, f"{path}[]")]
    # A null, or a mixture of objects and plain values, tells nothing of the type.
    allowed = set(shape.replace("number", "number|integer").split("|"))
    fits = shape in ("null", "any") or _TYPES.get(type(value)) in allowed
    return [] if fits else [f"{path} was {shape}, and is {value!r}"]


def _shared(shapes):
    if all(isinstance(each, dict) for each in shapes):
        return {
            key: _shared([each[key] for each in shapes]) for key in shapes[0] if all(key in each for each in shapes)
        }
    if all(isinstance(each, list) for each in shapes):
        items = [item for each in shapes for item in each]
        # Empty lists among them are normal, so only plain items are held to their type.
        return [_shared(items)] if items and (all(shapes) or isinstance(items[0], str)) else []
    if all(isinstance(each, str) and each != "any" for each in shapes):
        return "|".join(sorted({name for each in shapes for name in each.split("|")}))
    return "any"
