"""The sections of `config.toml`. Importing this loads each feature that declares one."""

from typing import Any

from toldonce.ingest.reading import IngestSettings
from toldonce.ipc.web_access import WebSettings
from toldonce.lessons.client_files import RenderSettings
from toldonce.llm import ModelSettings
from toldonce.search.models import SearchSettings
from toldonce.settings import General

SECTIONS: dict[str, Any] = {
    "": General,
    "search": SearchSettings,
    "ingest": IngestSettings,
    "llm": ModelSettings,
    "sleep": RenderSettings,
    "web": WebSettings,
}
