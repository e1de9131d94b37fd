"""The templates, with their filters."""

import json
from datetime import datetime
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from toldonce.model import times
from toldonce.model.chain import reversed_ending
from toldonce.model.checks import VERBS, Check
from toldonce.model.entry import FIELDS, checks_of
from toldonce.model.evidence import is_in_conflict
from toldonce.model.moments import MOMENTS
from toldonce.text.display import clip, counted, encodable, printable
from toldonce.web.highlighting import prose, sentence
from toldonce.web.pages.check_rows import KEY_WORDINGS, NEW_ROW, VERB_WORDINGS, verbs_with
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
    "checks_of": checks_of,
    "is_in_conflict": is_in_conflict,
    "reversed_ending": reversed_ending,
    "as_check": Check.from_stored,
    "json": partial(json.dumps, ensure_ascii=False),
    "clip": clip,
    "counted": counted,
    "grouped": "{:,}".format,
    "moment": lambda name: MOMENTS[name].title if name in MOMENTS else name,
}
_templates.globals |= {"SHAPES": SHAPES, "STROKES": STROKES, "FIELDS": FIELDS, "today": times.today}
_templates.globals |= {"VERBS": VERBS, "VERB_WORDINGS": VERB_WORDINGS, "KEY_WORDINGS": KEY_WORDINGS}
_templates.globals |= {"NEW_ROW": NEW_ROW, "verbs_with": verbs_with}


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def render(template: str, /, **values: Any) -> str:
    return encodable(printable(_templates.get_template(template).render(values)))
