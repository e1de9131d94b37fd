"""Learning from what happened in a conversation, whether a transcript or a hook tells of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from toldonce.lessons.corrections import judge
from toldonce.lessons.delegation import count_remark
from toldonce.lessons.failures import Failure, failures_in
from toldonce.lessons.forming import LessonWriter
from toldonce.lessons.remarks import Remark, remarks_in
from toldonce.model import times
from toldonce.model.conversation import Conversation, Step
from toldonce.model.project import Project
from toldonce.runtime import Runtime


def learn_from(
    runtime: Runtime, project: Project, conversation: Conversation, steps: Sequence[Step], earlier: Sequence[Step] = ()
) -> Counter[str]:
    """Counts what was new. The steps are redacted, and the `earlier` ones are context only."""
    return learn(runtime, project.id, conversation.id, remarks_in(steps, earlier), failures_in(steps, earlier))


def learn(
    runtime: Runtime, project: str, conversation: str, remarks: Iterable[Remark], failures: Iterable[Failure]
) -> Counter[str]:
    store, former = runtime.store, LessonWriter(runtime, project, conversation)
    unknown = [remark for remark in remarks if remark.text and not former.has(remark)]
    embedder, corrections, judged = runtime.index.embedder if unknown else None, [], []
    for remark in unknown:
        remark = remark if remark.at else replace(remark, at=times.now())
        verdict = judge(remark, embedder)
        if verdict.likely:
            corrections.append((remark, verdict.chance))
        if not remark.reported:
            judged.append((remark, verdict.likely))
    # A failure may come twice, the second time with what worked.
    latest: dict[str, Failure] = {}
    for failure in failures:
        if failure.fingerprint not in latest or not latest[failure.fingerprint].worked:
            latest[failure.fingerprint] = failure if failure.at else replace(failure, at=times.now())
    former.save(corrections, list(latest.values()))
    if judged:
        with store.transaction():
            for remark, corrects in judged:
                count_remark(store, project, conversation, remark, corrects)
    return former.counts
