"""Learning from what happened in a conversation."""

from collections import Counter
from collections.abc import Sequence

from toldonce.model.conversation import Conversation, Step
from toldonce.model.project import Project
from toldonce.runtime import Runtime


def learn_from(
    runtime: Runtime, project: Project, conversation: Conversation, steps: Sequence[Step], earlier: Sequence[Step] = ()
) -> Counter[str]:
    """Counts what was new."""
    return Counter()
