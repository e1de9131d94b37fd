"""Templates, and the filters by which stored text becomes HTML. Stored text never becomes markup or a request."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from toldonce.model import times
from toldonce.model.entry import FIELDS
from toldonce.model.moments import MOMENTS
from toldonce.text.display import clip, counted, encodable, printable
from toldonce.web.symbols import SHAPES, STROKES

MARKDOWN_CHARACTERS = 100_000  # a longer text is shown as it is
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_NAME_OR_CODE = re.compile(r"\[(\w[\w-]{0,80})\]|`([^`\n]{1,300})`")


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))


def _image_as_link(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Render an image as a link, since loading it would tell its server that the entry was read."""
    image = tokens[index]
    return str(Markup('<a href="{}">image: {}</a>').format(image.attrs["src"], image.content or image.attrs["src"]))


def _cell(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Render a table cell's alignment as a class, since the content security policy allows no `style`."""
    cell = tokens[index]
    return f'<{cell.tag} class="{str(cell.attrs.get("style", "")).removeprefix("text-align:")}">'


_markdown = _Markdown("js-default")
_markdown.add_render_rule("image", _image_as_link)
_markdown.add_render_rule("th_open", _cell)
_markdown.add_render_rule("td_open", _cell)


def markdown(text: str) -> Markup:
    if len(text) > MARKDOWN_CHARACTERS:
        return Markup("<pre>{}</pre>").format(text)
    return Markup(_markdown.render(text))


def sentence(text: str, *, verbatim: bool = False) -> Markup:
    """Return a message as HTML, with its `code` and its [names] highlighted. `verbatim` keeps every character."""

    def highlight(found: re.Match[str]) -> str:
        if found[1]:
            return f'<b class="name">{found[0] if verbatim else found[1]}</b>'
        return found[0] if verbatim else f"<code>{found[2]}</code>"

    return Markup(_NAME_OR_CODE.sub(highlight, str(escape(text))))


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
    "markdown": markdown,
    "sentence": sentence,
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
