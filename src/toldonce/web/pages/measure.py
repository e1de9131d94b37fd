"""Whether it helps, in charts."""

from toldonce.measure.operations import measure
from toldonce.web.charts import chart
from toldonce.web.request import Page, PageRequest


def page(request: PageRequest) -> Page:
    return Page("measure.html", {"measured": measure(request.caller, all=not request.project), "chart": chart})
