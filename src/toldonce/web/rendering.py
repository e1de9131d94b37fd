"""The templates, with their filters."""

from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from toldonce.model import times
from toldonce.model.entry import FIELDS
from toldonce.model.moments import MOMENTS
from toldonce.text.display import clip, counted, encodable, printable
from toldonce.web.highlighting import prose, sentence
from toldonce.web.symbols import SHAPES, STROKES
from toldonce.web.wording import for_a_page


def local(time: str, pattern: str = "%d %b %Y, %H:%M") -> str:
    moment = datetime.fromisoformat(time).astimezone()
    return moment.strftime(pattern.replace("%d", str(moment.day)))  # Windows has no %-d


_templates = Environment(
    loader=PackageLoader("toldonce.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "prose": prose,
    "sentence": sentence,
    "for_a_page": for_a_page,
    "local": local,
    "age": times.age,
    "clip": clip,
    "counted": counted,
    "grouped": "{:,}".format,
    "moment": lambda name: MOMENTS[name].title if name in MOMENTS else name,
}
_templates.globals |= {"SHAPES": SHAPES, "STROKES": STROKES, "FIELDS": FIELDS, "today": times.today}


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def render(template: str, /, **values: Any) -> str:
    return encodable(printable(_templates.get_template(template).render(values)))
