"""Reading the server's replies."""

import json

RECORDS = "/v1/projects/shop/records"


def texts(records):
    """Return the text of each offer among pulled records or search hits."""
    bodies = (json.loads(stored["record"]["body"]) for stored in records)
    return [body["graph"]["entries"][0]["versions"][0]["content"]["text"] for body in bodies if "graph" in body]
