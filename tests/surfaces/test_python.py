"""Operations as methods of `Memory`."""

import inspect
import pydoc

from tests.support import UV_RULE
from toldonce import Memory


def test_an_operation_is_an_ordinary_method(memory):
    Memory.remember(memory, **UV_RULE)
    assert UV_RULE["text"] in Memory.recall(memory, "install with pip").render()
    assert inspect.ismethod(memory.recall)
    assert next(iter(inspect.signature(memory.recall).parameters)) == "query"
    assert inspect.getdoc(Memory.recall).splitlines()[0] in pydoc.plain(pydoc.render_doc(Memory))
