"""How often lessons are delivered at prompts that have nothing to do with them, and what they cost a prompt.

    python -m bench.lessons PAIRS.jsonl TASKS.jsonl

Every pair is ingested into one project, as a conversation of its own that opens with another pair's message. Each
prompt of the delivery benchmark is then sent to a new session there, and to one in a project without lessons.
"""

import argparse
import statistics
import tempfile
import time
import uuid
from pathlib import Path

from bench.json_lines import read_lines
from toldonce.hooks.pipeline import handle_call
from toldonce.ingest.record import record
from toldonce.model.conversation import Conversation, Turn
from toldonce.model.events import HookCall, Prompted, Session
from toldonce.runtime import Runtime


def teach(runtime, folder, pairs):
    project = runtime.store.projects.ensure(folder)
    for before, pair in zip(pairs[-1:] + pairs, pairs, strict=False):
        texts = [("human", before["user"]), ("agent", pair["agent"]), ("human", pair["user"])]
        turns = [Turn(index=index, role=role, text=text) for index, (role, text) in enumerate(texts)]
        record(runtime, project, Conversation(id=pair["id"]), turns)


def send(runtime, folder, prompt):
    """Return whether an entry was delivered, and the CPU time that the hook took."""
    session = Session(client="bench", id=uuid.uuid4().hex, folder=folder)
    started = time.process_time()
    reply = handle_call(runtime, HookCall(session=session, events=[Prompted(prompt)]))
    spent = time.process_time() - started
    runtime.store.sessions.db.run("DELETE FROM noted")  # the prompts must not teach each other
    return "\n- [" in reply.text, spent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("tasks", type=Path)
    options = parser.parse_args()
    tasks = read_lines(options.tasks)
    with tempfile.TemporaryDirectory() as scratch, Runtime(Path(scratch, "home")) as runtime:
        taught, bare = (tempfile.mkdtemp(dir=scratch) for _ in range(2))
        teach(runtime, taught, read_lines(options.pairs))
        # The first round embeds each prompt, which the ranking of written entries does anyway.
        delivered = [send(runtime, taught, task["prompt"])[0] for task in tasks]
        none = [was_delivered for was_delivered, task in zip(delivered, tasks, strict=True) if task["style"] == "none"]
        print(f"{runtime.store.entries.count(kinds=['lesson'])} lessons")
        print(
            f"silent at {none.count(False)} of {len(none)} prompts that need no rule, "
            f"and at {delivered.count(False)} of all {len(delivered)}"
        )
        for title, folder in (("with", taught), ("without", bare)):
            spent = [send(runtime, folder, task["prompt"])[1] for task in tasks for _ in range(2)][1::2]
            print(f"a prompt {title} lessons: {statistics.median(spent) * 1000:.1f} ms of CPU")


if __name__ == "__main__":
    main()
