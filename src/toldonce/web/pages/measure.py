"""Whether it helps, in charts."""

from toldonce.operations.measuring import measure
from toldonce.web.asking import Asked, Page
from toldonce.web.charts import chart


def page(asked: Asked) -> Page:
    return Page("measure.html", {"measured": measure(asked.caller, all=not asked.project), "chart": chart})
