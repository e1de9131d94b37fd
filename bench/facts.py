"""How often the proxy brings back a plain fact, and how often it brings one that nobody needs.

python -m bench.facts [tuning]
"""

import sys
import tomllib
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.calls.end_users import EndUsers
from toldonce.proxy.facts import facts_for
from toldonce.runtime import Runtime


def main(chosen: str = "held out") -> None:
    people = tomllib.loads((Path(__file__).parent / "examples/facts.toml").read_text(encoding="utf-8"))["person"]
    counts = Counter[str]()
    with TemporaryDirectory() as home, Runtime(home) as runtime:
        if not runtime.index.embedder:
            sys.exit("The embedding model is missing. Run `toldonce setup`.")
        for number, person in enumerate(each for each in people if each["set"] == chosen):
            with runtime.shared(EndUsers).caller(str(number)) as caller:
                for text in person["said"]:
                    messages = [{"role": "user", "content": text}, {"role": "assistant", "content": "I see."}]
                    dispatch.invoke(caller, Operations.record, {"messages": messages})
                for prompt, word in [*person["asked"], *((prompt, None) for prompt in person["unrelated"])]:
                    added = facts_for(caller.runtime, caller.own_project(), prompt, lambda _: False)
                    facts = [line.partition(") ")[2] for line in added.splitlines()[1:]]
                    if word:
                        is_right = any(word in fact for fact in facts)
                        counts.update({"questions": 1, "answered": is_right, "sentences for them": len(facts)})
                    else:
                        is_right = not facts
                        counts.update({"unrelated prompts": 1, "false deliveries": bool(facts)})
                    print("ok  " if is_right else "MISS", prompt, facts)
    print(dict(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
