"""The OpenAPI description, made from the routes."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from toldonce import __version__
from toldonce.share.team_protocol import ErrorBody
from toldonce.team.routes import Route

_REFERENCE = "#/components/schemas/{model}"
_NEEDS = {"nothing": "Open to anyone.", "invite": "Needs an invite's code."}


def describe(routes: Sequence[Route]) -> dict[str, Any]:
    bodies = [route.takes for route in routes if route.takes and route.method == "POST"]
    models: list[type[BaseModel]] = [ErrorBody, *bodies, *(route.gives for route in routes)]
    _, schemas = models_json_schema([(model, "validation") for model in models], ref_template=_REFERENCE)
    paths: dict[str, dict[str, Any]] = {
        "/metrics": _open_route("metrics", "This replica's counters, for Prometheus.", "text/plain"),
        "/openapi.json": _open_route("openapi", "This description.", "application/json"),
    }
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "toldonce team server", "version": __version__},
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", route.path)
    ]
    operation: dict[str, Any] = {
        "operationId": route.answer.__name__,
        "summary": route.answer.__doc__,
        "description": _NEEDS.get(route.needs, f"Needs the role {route.needs}, or a higher one."),
        "security": [] if route.needs == "nothing" else [{"token": []}],
        "parameters": parameters,
        "responses": {"200": _json("Done.", route.gives), "default": _json("Refused, or failed.", ErrorBody)},
    }
    if route.takes and route.method == "POST":
        operation["requestBody"] = _json("At most 8 MiB.", route.takes) | {"required": True}
    elif route.takes:
        fields = route.takes.model_json_schema()["properties"]
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
    return operation


def _json(description: str, model: type) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(model=model.__name__)}
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _open_route(name: str, summary: str, media_type: str) -> dict[str, Any]:
    responses = {"200": {"description": "Done.", "content": {media_type: {}}}}
    return {"get": {"operationId": name, "summary": summary, "security": [], "responses": responses}}
