"""Memory inside agent frameworks. Each adapter needs its extra, such as `toldonce[pydantic-ai]`."""
