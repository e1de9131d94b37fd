"""Measure how many secrets the redactor leaves, how much ordinary text it changes, and how long it takes.

    python -m bench.redaction [SET.jsonl...] [--real PATH...] [--against REDACT.py] [--show PART...]

A line of a set is {"text", "secret"} for a text that holds that secret, and {"text"} for one that holds none. `--real`
takes files or folders that hold no secrets. `--against` measures another version of the redactor beside this one.

In the sets in `bench/examples/`, `«kind»` stands for a value that is drawn from a seed, and `⏎` for a line break.

A secret counts as left when six of its characters in a row stay. This makes the redactor of 0.1.0, for `--against`:

    git show def0dab:src/toldonce/store/redact.py | sed s/model.text/text.display/ > redact.py
"""

import argparse
import base64
import json
import random
import re
import runpy
import string
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from bench.json_lines import read_lines
from tests.secrets import PLANTED
from toldonce.store.redact import redact, strings_in

Redactor = Callable[[str], str]
# A text and the secret in it, or None where it holds none.
Case = tuple[str, str | None]

EXAMPLES = Path(__file__).with_name("examples")
DRAWS = 4
PIECE_CHARACTERS = 6
WORDS = "plum kettle winter otter maple rocket velvet harbor mango tiger cobalt lantern pickle dragon meadow falcon"
ALPHANUMERIC = string.ascii_letters + string.digits


def invent(kind: str, draw: random.Random) -> str:
    """Return a made-up secret of the kind."""

    def characters(count: int, alphabet: str = ALPHANUMERIC) -> str:
        return "".join(draw.choices(alphabet, k=count))

    words = draw.sample(WORDS.split(), 4)
    first, second, number, sign = words[0], words[1], draw.randint(2, 99), draw.choice("!#$%*?@")
    year = draw.randint(1985, 2026)
    plain = [f"{first}{number}", f"{first.title()}{number}{second.title()}", f"{first.title()}{year}", characters(12)]
    lower = string.ascii_lowercase + string.digits
    leet = first.translate(str.maketrans("aeios", "43105"))
    plain += [f"{first}{second}{number}", f"{leet}{second}{number % 10}", f"{first}{year}", f"{first.upper()}{year}"]
    plain += [f"{first}{number % 10}{second}", f"{number}{first.title()}{second.title()}s", f"k7{characters(8, lower)}"]
    signed = [
        f"{first.title()}-{second.title()}-{year}",
        f"{first}_{second}_{number}",
        f"{first}{sign}{second}{number}",
        f"{sign}{first.title()}{number}{second}",
        f"{first}.{second}.{number}",
        f"{draw.choice(['dev', 'prod', 'test', 'admin', 'db'])}-{first}-{year}",
        f"{draw.choice(['Admin', 'Test', 'Welcome', 'Staging', 'Pass'])}{draw.choice([123, 1234, year])}{sign}",
        f"{first.title()}({year}){sign}",
        f"{first.title()}{sign}{year}",
        f"{first.title()}{second.title()}{number}!",
        (first + second).translate(str.maketrans("aeio", "@310")).capitalize(),
        f"{first}-{second}-{number}",
        f"{first.title()}_{second}{number}",
        f"{first.title()}.{second.title()}{sign}{number}",
        characters(4) + sign + characters(5) + draw.choice("^&+=") + characters(4),
    ]
    return {
        "pw": draw.choice(plain + signed),
        "alnum": draw.choice(plain),
        "word": first + second,
        "dashed": "-".join(words[: draw.choice([3, 4])]),
        "grouped": " ".join(characters(4, string.ascii_lowercase) for _ in range(4)),
        "tok": draw.choice(["", "", "tok_", "svc-", "live_", "k1.", "ak_prod_"])
        + draw.choice(
            [characters(draw.randint(14, 30)), characters(draw.randint(14, 30), lower), draw.randbytes(9).hex()]
        ),
        "phrase": " ".join(words),
        "pin": characters(6, string.digits),
        "key": characters(draw.choice([20, 24, 32, 40])),
        "hex": draw.randbytes(16).hex(),
        "hex40": draw.randbytes(20).hex(),
        "hex64": draw.randbytes(32).hex(),
        "b64": base64.b64encode(draw.randbytes(32)).decode(),
        "b32": base64.b32encode(draw.randbytes(10)).decode(),
        "uuid": str(uuid.UUID(bytes=draw.randbytes(16), version=4)),
        "code": "-".join(characters(5, string.ascii_uppercase + string.digits) for _ in range(4)),
    }[kind]


def example_lines(name: str) -> list[str]:
    lines = (EXAMPLES / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines]


def example_secrets() -> list[Case]:
    cases: list[Case] = []
    for line in example_lines("secrets.txt"):
        draw = random.Random(line)
        for _ in range(DRAWS):
            parts = re.split("[«»]", line)
            parts[1::2] = [invent(kind, draw) for kind in parts[1::2]]
            cases.append(("".join(parts), parts[-2]))
    return cases


def example_sentences() -> list[Case]:
    return [(line, None) for line in example_lines("ordinary.txt")]


def is_wrong(case: Case, redactor: Redactor) -> bool:
    """Return whether an ordinary text is changed, or six characters in a row of a secret stay."""
    text, secret = case
    after = redactor(text)
    if secret is None:
        return after != text
    pieces = [secret[start : start + PIECE_CHARACTERS] for start in range(max(1, len(secret) - PIECE_CHARACTERS + 1))]
    around, after = text.replace(secret, "\0"), re.sub(r"\[REDACTED:[a-z-]+\]", "\0", after)
    return any(after.count(piece) > around.count(piece) for piece in pieces)


def real_texts(paths: list[Path]) -> list[Case]:
    """Return each distinct paragraph of the Markdown files and string of the JSON Lines files."""
    texts: list[str] = []
    for file in sorted(file for path in paths for file in (path, *path.rglob("*"))):
        if file.suffix == ".md":
            texts += file.read_text(encoding="utf-8").split("\n\n")
        elif file.suffix == ".jsonl":
            texts += strings_in(read_lines(file))
    return [(text, None) for text in dict.fromkeys(texts) if text.strip()]


def microseconds_per_call(texts: list[str], redactors: dict[str, Redactor]) -> dict[str, float]:
    """Return the least CPU time of five rounds, in which the redactors take turns."""
    best = dict.fromkeys(redactors, float("inf"))
    for _ in range(5):
        for name, redactor in redactors.items():
            start = time.process_time()
            for text in texts:
                redactor(text)
            best[name] = min(best[name], (time.process_time() - start) / len(texts) * 1e6)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--real", nargs="+", type=Path, default=[])
    parser.add_argument("--against", type=Path, help="another version's redact.py")
    parser.add_argument("--show", nargs="+", default=[], choices=["tuned", "vendors", "given", "real"])
    arguments = parser.parse_args()

    redactors: dict[str, Redactor] = {"this": redact}
    if arguments.against:
        redactors["other"] = runpy.run_path(str(arguments.against))["redact"]
    sets: dict[str, list[Case]] = {
        "tuned secrets": example_secrets(),
        "tuned sentences": example_sentences(),
        "vendors and other planted secrets": list(PLANTED.values()),
    }
    for path in arguments.sets:
        given: list[Case] = [(row["text"], row.get("secret")) for row in read_lines(path)]
        sets[f"given secrets of {path.name}"] = [case for case in given if case[1]]
        sets[f"given sentences of {path.name}"] = [(text, None) for text, secret in given if not secret]
    if arguments.real:
        sets["real texts"] = real_texts(arguments.real)

    for title, cases in sets.items():
        if not cases:
            continue
        wrong = {name: [case for case in cases if is_wrong(case, redactor)] for name, redactor in redactors.items()}
        figures = ", ".join(f"{name} {len(found)} ({len(found) / len(cases):.1%})" for name, found in wrong.items())
        print(f"{title}, {len(cases)}: {'changed' if cases[0][1] is None else 'left'} by {figures}")
        if title.split()[0] in arguments.show:
            for text, secret in wrong["this"]:
                for before, after in zip(text.splitlines(), redact(text).splitlines(), strict=False):
                    if secret or before != after:
                        print(f"    {json.dumps(before, ensure_ascii=False)}" + f" -> {after}" * (before != after))

    timed = {"sentences about secrets": [text for text, _ in sets["tuned sentences"]]}
    timed["texts with a secret"] = [text for text, _ in sets["tuned secrets"]]
    if arguments.real:
        timed["real texts of 200 characters or more"] = [text for text, _ in sets["real texts"] if len(text) >= 200]
    for title, texts in timed.items():
        times = microseconds_per_call(texts, redactors)
        ratio = f", ratio {times['this'] / times['other']:.2f}" if arguments.against else ""
        print(f"{title}: " + ", ".join(f"{name} {took:.0f} µs" for name, took in times.items()) + ratio)


if __name__ == "__main__":
    main()
