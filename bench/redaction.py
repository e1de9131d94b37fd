"""Measure how many secrets the redactor leaves, how much ordinary text it changes, and how long it takes.

    python -m bench.redaction [SECRETS.jsonl ORDINARY.txt] [--real PATH...] [--against REDACT.py] [--show PART...]

A line of SECRETS.jsonl has `text` and `secret`; a line of ORDINARY.txt is a text without one. `--real` takes files
or folders that hold no secrets. `--against` measures another version of the redactor beside this one.

In the sets in `bench/examples/`, `«kind»` stands for a value that is drawn from a seed, and `⏎` for a line break.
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
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.json_lines import read_lines
from tests.secrets import PLANTED
from toldonce.store.redact import redact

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
    signed = [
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


def example_lines(name: str, *, set_aside: bool) -> list[str]:
    """Return the third of a set that is kept out of tuning, or the rest."""
    lines = (EXAMPLES / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if (zlib.crc32(line.encode()) % 3 == 0) == set_aside]


def example_secrets(*, set_aside: bool) -> list[Case]:
    cases: list[Case] = []
    for line in example_lines("secrets.txt", set_aside=set_aside):
        draw = random.Random(line)
        for _ in range(DRAWS):
            parts = re.split("[«»]", line)
            parts[1::2] = [invent(kind, draw) for kind in parts[1::2]]
            cases.append(("".join(parts), parts[-2]))
    return cases


def example_sentences(*, set_aside: bool) -> list[Case]:
    return [(line, None) for line in example_lines("ordinary.txt", set_aside=set_aside)]


def is_wrong(case: Case, redactor: Redactor) -> bool:
    """Return whether an ordinary text is changed, or six characters in a row of a secret stay."""
    text, secret = case
    after = redactor(text)
    if secret is None:
        return after != text
    pieces = [secret[start : start + PIECE_CHARACTERS] for start in range(max(1, len(secret) - PIECE_CHARACTERS + 1))]
    around, after = text.replace(secret, "\0"), re.sub(r"\[REDACTED:[a-z-]+\]", "\0", after)
    return any(after.count(piece) > around.count(piece) for piece in pieces)


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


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
    parser.add_argument("secrets", nargs="?", type=Path)
    parser.add_argument("ordinary", nargs="?", type=Path)
    parser.add_argument("--real", nargs="+", type=Path, default=[])
    parser.add_argument("--against", type=Path, help="another version's redact.py")
    parser.add_argument("--show", nargs="+", default=[], choices=["tuned", "set-aside", "vendors", "given", "real"])
    arguments = parser.parse_args()

    redactors: dict[str, Redactor] = {"this": redact}
    if arguments.against:
        redactors["other"] = runpy.run_path(str(arguments.against))["redact"]
    sets: dict[str, list[Case]] = {
        "tuned secrets": example_secrets(set_aside=False),
        "tuned sentences": example_sentences(set_aside=False),
        "set-aside secrets": example_secrets(set_aside=True),
        "set-aside sentences": example_sentences(set_aside=True),
        "vendors and other planted secrets": list(PLANTED.values()),
    }
    if arguments.secrets:
        sets["given secrets"] = [(row["text"], row["secret"]) for row in read_lines(arguments.secrets)]
    if arguments.ordinary:
        lines = arguments.ordinary.read_text(encoding="utf-8").splitlines()
        sets["given sentences"] = [(line, None) for line in lines if line.strip()]
    if arguments.real:
        sets["real texts"] = real_texts(arguments.real)

    for title, cases in sets.items():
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
