"""Replaying recorded investigations, and a quiz that sets each briefing beside the notes for the same successor.

Fresh models each read one briefing or one set of notes, and another judges their answers against the hunter's truth.
A sheet's form shows where it is from. Once a bug is fixed the briefing leaves out the dead ends, which then arrive
only when a prompt describes the symptom or proposes one.
"""

import json
import random
import shutil
import tempfile
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from bench.investigation_rig import Record, Rig
from bench.json_lines import read_lines

QUESTIONS = {
    "symptom": "What is the symptom?",
    "lead": "What is the open lead, or the cause if that is known?",
    "dead_ends": "What was ruled out, and by what?",
    "next_step": "What is the next step?",
}
_TO_A_READER = (
    "Each sheet is all that you are told as you take over another bug hunt. Answer from the sheet alone, and write "
    '"unknown" where it does not say. Write a JSON object a line to `{answers}`, with `sheet` and: '
) + "; ".join(f"`{key}` ({question})" for key, question in QUESTIONS.items())
_TO_THE_JUDGE = (
    "Readers answered from these sheets, in `answers-*.jsonl`. Write a JSON object a line to `labels.jsonl`: `sheet`; "
    "`symptom`, `lead`, `dead_ends` and `next_step`, each true if the reader's answer has the substance of the true "
    'one (for dead ends, all of them; where there is none, "unknown" is right); and `false_statements`, a list that '
    "quotes each statement of the sheet itself that the true answers or the record show to be false at that time."
)


def replay(folders: list[Path], programs: str, out: Path) -> None:
    rows = [row for folder in folders for row in _replayed(folder.resolve(), programs)]
    out.write_text("".join(json.dumps(row | {"version": out.stem}, ensure_ascii=False) + "\n" for row in rows))
    for row in rows:
        sizes = f"briefing {row['briefing_characters']}, notes {row['notes_characters']} characters"
        print(f"{row['investigation']} {row['session']}: {sizes}; {row['calls']} calls, {row['refused']} refused")


def _replayed(folder: Path, programs: str) -> Iterator[Record]:
    """Yield a row for each session's end. Recorded commands only reach the hooks as text."""
    head, *steps = read_lines(folder / "steps.jsonl")
    one_more = {"session": str(uuid.uuid4()), "hook": "SessionStart", "fields": {"source": "startup"}}
    steps += [{"toldonce": ["daemon", "start"]}, one_more]
    with tempfile.TemporaryDirectory() as scratch:
        rig = Rig(Path(scratch).resolve(), programs, head["models"])
        shutil.copytree(folder / "repo/.git", rig.repo / ".git", ignore=shutil.ignore_patterns("hooks"))
        rig.restore(head["git"])
        rig.set_up()
        number, ended, calls, record = 0, None, [], []
        try:
            for recorded in steps:
                step = json.loads(json.dumps(recorded).replace(head["repo"], str(rig.repo)))
                record += _in_brief(step)
                if "git" in step:
                    rig.restore(step["git"])
                if "toldonce" in step:
                    rig.toldonce(*step["toldonce"])
                elif "typed" in step:
                    rig.typed(*step["typed"])
                elif "call" in step:
                    calls.append(rig.call(step["session"], step["call"], step["arguments"]))
                elif "answers" in step:
                    number += 1
                    rig.set_day(number)
                    ended = {"investigation": folder.name, "session": number, "answers": step["answers"]}
                    ended |= {"notes": step["notes"], "notes_characters": len(step["notes"])}
                    ended |= {"calls": len(calls), "refused": sum(call.refuses for call in calls)}
                    ended |= {"replies": [call.text for call in calls], "record": record}
                    calls, record = [], []
                else:
                    said = rig.hook(step["session"], step["hook"], step["fields"]).text
                    if ended:
                        yield ended | {"briefing": said, "briefing_characters": len(said)}
                        ended = None
        finally:
            rig.toldonce("daemon", "stop")


def _in_brief(step: Record) -> list[str]:
    """Return what happened, for the judge."""
    fields = step.get("fields", {})
    given = fields.get("tool_input", {})
    match step.get("hook"):
        case "UserPromptSubmit":
            return [f"User: {fields['prompt']}"]
        case "Stop":
            return [f"Agent: {fields['last_assistant_message']}"]
        case "PostToolUse" | "PostToolUseFailure" if "command" in given:
            output = fields.get("error") or fields["tool_response"]["stdout"]
            return [f"{'Failed' if 'error' in fields else 'Ran'}: {given['command'][:300]!r} -> {output[-200:]!r}"]
        case "PostToolUse" if fields["tool_name"] != "Read":
            return [f"Edited: {given['file_path'].partition('/repo/')[2]}"]
    return [f"Called {step['call']}: {json.dumps(step['arguments'], ensure_ascii=False)}"] if "call" in step else []


def quiz(replays: list[Path], out: Path) -> None:
    """No reader gets two sheets of one investigation, since one would answer for the other."""
    rows = [row for path in replays for row in read_lines(path)]
    ends = {(row["investigation"], row["session"]): row for row in rows}
    sheets = [row | {"source": row["version"], "text": row["briefing"]} for row in rows]
    sheets += [row | {"source": "notes", "text": row["notes"]} for row in ends.values()]
    random.Random(0).shuffle(sheets)
    given: Counter[str] = Counter()
    readers, to_judge, key = defaultdict(list), defaultdict(list), {}
    for number, sheet in enumerate(sheets, 1):
        text = f"<sheet number={number}>\n{sheet['text'].replace('[toldonce] ', '')}\n</sheet>"
        given[sheet["investigation"]] += 1
        readers[given[sheet["investigation"]]].append(text)
        to_judge[sheet["investigation"], sheet["session"]].append(text)
        key[number] = {"source": sheet["source"], "characters": len(sheet["text"]), "calls": sheet["calls"]}
    out.mkdir(parents=True)
    for reader, texts in readers.items():
        task = _TO_A_READER.format(answers=out.resolve() / f"answers-{reader}.jsonl")
        (out / f"reader-{reader}.md").write_text("\n\n".join([task, *texts]) + "\n")
    parts = [_TO_THE_JUDGE]
    for (name, session), row in sorted(ends.items()):
        truth = f"True answers: {json.dumps(row['answers'], ensure_ascii=False)}"
        parts += [f"# {name}, session {session}", "\n".join(row["record"]), truth, *to_judge[name, session]]
    (out / "judge.md").write_text("\n\n".join(parts) + "\n")
    (out / "key.json").write_text(json.dumps(key))
    print(f"{len(sheets)} sheets for {len(readers)} readers. Give each a reader-N.md alone, then a judge judge.md.")


def score(folder: Path) -> None:
    key = json.loads((folder / "key.json").read_text())
    labels = {str(label["sheet"]): label for label in read_lines(folder / "labels.jsonl")}
    if unlabelled := sorted(key.keys() - labels.keys(), key=int):
        raise SystemExit(f"labels.jsonl lacks the sheets {', '.join(unlabelled)}.")
    sources = defaultdict(list)
    for number, sheet in key.items():
        sources[sheet["source"]].append(sheet | labels[number])
    of_notes = sum(sheet["characters"] for sheet in sources["notes"])
    for source, sheets in sorted(sources.items()):
        right = {question: sum(sheet[question] is True for sheet in sheets) for question in QUESTIONS}
        characters, calls = sum(sheet["characters"] for sheet in sheets), [sheet["calls"] for sheet in sheets]
        print(
            f"{source}: {sum(right.values())} of {len(sheets) * len(QUESTIONS)} right {right}; "
            f"{characters // len(sheets)} characters a sheet, {characters / of_notes:.2f} times the notes; "
            f"{sum(len(sheet['false_statements']) for sheet in sheets)} false statements"
            + ("" if source == "notes" else f"; {sum(calls) / len(calls):.1f} calls a session, at most {max(calls)}")
        )
