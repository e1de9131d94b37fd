"""The entries' own word index (`postings`, `counts`) beside SQLite's FTS5, behind the same `IndexReader`.

    python -m bench.word_index [--size 100000] [--rounds 300] [--only NAME ...]

Times are CPU time, without the embedding model. The variants take turns at each batch and each query, so that drift
hits all alike. Each FTS5 figure is a ratio to ours: above 1 is worse.

FTS5 is contentless, with neither positions nor lengths. It has no place for a weight, so an entry has one row for each
of its few distinct weights, which the rowid carries: the scores are exactly ours, without the cost of `bm25()`.
The partition lies in the rowid ("ranges") or in the token ("tokens"); "+counts" keeps our table of counts beside it.

A hook weighs each term by how many entries hold it. FTS5 stores no such number, and walks the term's whole list.
"tokens+counts" is nearly as quick as ours, but keeps half of our index. It is the layout to take up if the file's size
or the time of an import comes to matter. Only the time in the methods of `IndexReader` that read words counts. Whole
hook processes, a cold connection and an encrypted store are not measured.

Turns stay on FTS5. Their search needs no weights, partitions or counts, and their words must go in the same deletion
as the turn, so they lie in `memory.db`.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import count, groupby, islice
from pathlib import Path
from typing import Any

import apsw

from bench.corpus import Corpus
from toldonce.delivery.features import features_of
from toldonce.delivery.situation import Situation
from toldonce.model.entry import Entry
from toldonce.model.session import Trail
from toldonce.runtime import Runtime
from toldonce.search import scoring
from toldonce.search.document import COMMAND_KEY, PATH_KEY
from toldonce.search.reader import _MOST_COMPLETIONS, IndexReader, rarest_terms
from toldonce.search.writer import Filter, IndexWriter, PreparedEntry
from toldonce.text.display import slug
from toldonce.text.terms import is_unspaced

OURS = "ours"
BATCH = 500  # as the indexer adds them
SMALL_PROJECT = 200
RECALLED, RECALL_POSTINGS = 30, 150_000  # as `recall` asks for ten hits
METHODS = ("counts", "completions", "by_words", "by_phrase", "by_keys")
PARTITIONS = "(SELECT value FROM json_each(?2))"
Posting = tuple[str, int, int, int]  # term, partition, number, weight


def token(term: str) -> str:
    """Return the term as one token. A cue's key may hold any character, and the tokenizer would split it."""
    return f"§{term.encode().hex()}" if term.startswith((PATH_KEY, COMMAND_KEY)) else term


class FtsReader(IndexReader):
    """A layout gives `HOLDERS`, which joins `given` to the rows of `words` in the partitions, and `_match`."""

    HOLDERS: str
    NUMBER = "(words.rowid >> 7 & 0xffffffff)"
    _places: str

    def _match(self, term: str) -> str:
        raise NotImplementedError

    def _over(self, given: Mapping[str, float], select: str, rest: str, *parameters: Any) -> list[Any]:
        matches = json.dumps({self._match(term): value for term, value in given.items()})
        sql = f"SELECT {select} FROM json_each(?1) AS given {self.HOLDERS} {rest}"
        return self._db.column(sql, matches, self._places, *parameters)

    def by_words(self, weights: Mapping[str, float], counts: Mapping[str, int], most: int, postings: int) -> list[int]:
        rarest = rarest_terms(weights, counts, postings)
        best = "GROUP BY 1 ORDER BY sum((words.rowid & 127) * given.value) DESC, 1 DESC LIMIT ?3"
        return self._over(rarest, self.NUMBER, best, most) if rarest else []

    def by_phrase(self, phrase: str, rarest: str, most: int, postings: int) -> list[int]:
        return self._db.column(
            f"""SELECT number FROM (SELECT {self.NUMBER} AS number FROM json_each(?1) AS given {self.HOLDERS} LIMIT ?3)
                CROSS JOIN cards USING (number) WHERE instr(' ' || words || ' ', ?4) ORDER BY length(words) LIMIT ?5""",
            *(json.dumps({self._match(rarest): 0}), self._places, postings, phrase, most),
        )

    def by_keys(self, counts: Mapping[str, int], most: int) -> list[int]:
        return self._over(dict.fromkeys(sorted(counts, key=counts.__getitem__), 0), self.NUMBER, "LIMIT ?3", most)


class Ranges(FtsReader):
    """Neighbouring partitions are read with one seek."""

    HOLDERS = """CROSS JOIN json_each(?2) AS run CROSS JOIN words
                 WHERE words MATCH given.key AND words.rowid BETWEEN run.key + 0 AND run.value"""

    @staticmethod
    def place(term: str, partition: int, number: int, weight: int) -> tuple[int, str]:
        return partition << 39 | number << 7 | weight, token(term)

    @cached_property
    def _places(self) -> str:
        numbers = enumerate(sorted(partition.number for partition in self.partitions))
        runs = ([number for _, number in run] for _, run in groupby(numbers, lambda pair: pair[1] - pair[0]))
        return json.dumps({run[0] << 39: (run[-1] + 1 << 39) - 1 for run in runs})

    def _match(self, term: str) -> str:
        return f'"{token(term)}"'

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        asked = {self._match(term): term for term in terms}
        sql = f"SELECT given.value, (SELECT count(*) FROM (SELECT 1) {self.HOLDERS}) FROM json_each(?1) AS given"
        return {term: total for term, total in sorted(self._db.rows(sql, json.dumps(asked), self._places)) if total}

    def completions(self, prefix: str) -> dict[str, int]:
        first, last = ("\u3400", "\U0010ffff") if is_unspaced(prefix) else (prefix, f"{prefix}\U0010ffff")
        sql = "SELECT term FROM vocabulary WHERE term > ? AND term < ? AND instr(term, ?) ORDER BY length(term)"
        longer, found = iter(self._db.column(sql, f"{first}\1", last, prefix)), {}
        while some := list(islice(longer, _MOST_COMPLETIONS - len(found))):
            found |= self.counts(some)
        return found


class Tokens(FtsReader):
    """A token is `term_partition`, so one scan of the vocabulary finds a term's count in each partition."""

    HOLDERS = "CROSS JOIN words WHERE words MATCH given.key AND ?2 NOT NULL"

    @staticmethod
    def place(term: str, partition: int, number: int, weight: int) -> tuple[int, str]:
        return number << 7 | weight, f"{token(term)}_{partition}"

    @cached_property
    def _places(self) -> str:
        return json.dumps([f"_{partition.number}" for partition in self.partitions])

    def _match(self, term: str) -> str:
        return " OR ".join(f"{token(term)}_{partition.number}" for partition in self.partitions)

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        sql = f"""SELECT given.value, sum(doc) FROM json_each(?1) AS given CROSS JOIN vocabulary
                  WHERE term >= given.key || '_' AND term <= given.key || '_:'
                  AND substr(term, instr(term, '_')) IN {PARTITIONS} GROUP BY 1"""
        return dict(self._db.rows(sql, json.dumps({token(term): term for term in terms}), self._places))

    def completions(self, prefix: str) -> dict[str, int]:
        first, last = ("\u3400", "\U0010ffff") if is_unspaced(prefix) else (f"{prefix}0", f"{prefix}\U0010ffff")
        sql = f"""SELECT substr(term, 1, instr(term, '_') - 1) AS word, sum(doc) FROM vocabulary
                  WHERE term >= ?1 AND term <= ?3 AND word != ?4 AND instr(word, ?4)
                  AND substr(term, instr(term, '_')) IN {PARTITIONS} GROUP BY 1 ORDER BY length(word) LIMIT ?5"""
        return dict(self._db.rows(sql, first, self._places, last, prefix, _MOST_COMPLETIONS))


class FtsWriter(IndexWriter):
    def convert(self, layout: type[Ranges | Tokens], tuning: Mapping[str, int], *, counted: bool) -> None:
        self._place, self._counted = layout.place, counted
        self.db.run(
            f"""DROP TABLE postings; {"" if counted else "DROP TABLE counts;"}
                CREATE VIRTUAL TABLE words USING fts5 (
                    terms, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'");
                CREATE VIRTUAL TABLE vocabulary USING fts5vocab (words, row)"""
        )
        self.db.run_many("INSERT INTO words (words, rank) VALUES (?, ?)", tuning.items())

    def _add_postings(self, postings: list[Posting]) -> None:
        self.db.run_many("INSERT INTO words (rowid, terms) VALUES (?, ?)", self._rows(postings))
        if self._counted:
            self.db.run_many(
                "INSERT INTO counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET cards = cards + ?3",
                sorted((*key, total) for key, total in Counter(posting[:2] for posting in postings).items()),
            )

    def _remove_postings(self, number: int, partition: int, weights: dict[str, int]) -> None:
        postings = [(term, partition, number, weight) for term, weight in weights.items()]
        self.db.run_many("INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)", self._rows(postings))
        if self._counted:
            keys = [(term, partition) for term in weights]
            self.db.run_many("DELETE FROM counts WHERE term = ? AND shelf = ? AND cards = 1", keys)
            self.db.run_many("UPDATE counts SET cards = cards - 1 WHERE term = ? AND shelf = ?", keys)

    def _rows(self, postings: list[Posting]) -> list[tuple[int, str]]:
        """Return the rows in order, since FTS5 starts a new segment whenever a rowid falls."""
        rows = defaultdict(list)
        for posting in postings:
            rowid, word = self._place(*posting)
            rows[rowid].append(word)
        return sorted((rowid, " ".join(words)) for rowid, words in rows.items())


VARIANTS: dict[str, Any] = {OURS: IndexReader, "ranges": Ranges, "tokens": Tokens}
VARIANTS |= {"ranges+counts": Ranges, "tokens+counts": Tokens}


class Variant:
    """An index in a home of its own, which notes the time and the answers of the methods in question."""

    def __init__(self, name: str, folder: Path, tuning: Mapping[str, int]) -> None:
        self.name, self.runtime = name, Runtime(folder / name)
        self.runtime.home.folder()
        self.writer = (IndexWriter if name == OURS else FtsWriter)(self.runtime.home, busy_timeout=60)
        self.db = self.writer.db
        self.spent: Counter[str] = Counter()
        self.found: set[Any] = set()
        self._depth = 0
        layout, counted = VARIANTS[name], name.endswith("+counts")
        if isinstance(self.writer, FtsWriter):
            self.writer.convert(layout, tuning, counted=counted)
        sources = dict.fromkeys(METHODS, layout) | dict.fromkeys(METHODS[:2] if counted else (), IndexReader)
        methods = {method: self._noted(getattr(source, method)) for method, source in sources.items()}

        def split(whole: IndexReader, size: int) -> list[IndexReader]:
            return [
                self._reader(self.db, whole._meta, part.partitions, None, {}) for part in IndexReader.split(whole, size)
            ]

        self._reader = type(name, (layout,), methods | {"split": split})

    def _noted(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*arguments: Any) -> Any:
            self._depth += 1
            started = time.thread_time()
            answer = method(*arguments)
            self._depth -= 1
            if not self._depth:
                self.spent[method.__name__] += time.thread_time() - started
                self.found.update(answer.items() if isinstance(answer, dict) else answer)
            return answer

        return noted

    def add(self, batch: Sequence[PreparedEntry]) -> None:
        meta = self.writer.meta()
        self.writer.apply(meta, batch, (), meta.sequence + 1)

    def merge(self) -> None:
        """FTS5 reads fastest from one segment."""
        if self.name != OURS:
            self.db.run("INSERT INTO words (words) VALUES ('optimize')")

    def consult(self, project: str, ask: Callable[[IndexReader], object]) -> None:
        partitions = self.writer.find_partitions(Filter([project]))
        with self.writer.snapshot():
            ask(self._reader(self.db, self.writer.meta(), partitions, None, {}))

    def hook(self, situation: Situation, prompt: str) -> None:
        self.consult(situation.projects[0], lambda reader: features_of(self.runtime, reader, situation, prompt))

    def recall(self, project: str, query: str) -> None:
        self.consult(project, lambda reader: scoring.search(reader, query, RECALLED, postings=RECALL_POSTINGS))


class Comparison:
    def __init__(self, variants: list[Variant]) -> None:
        self.variants = variants
        self.times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.parts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        self.shared: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.candidates: dict[str, list[int]] = defaultdict(list)
        self._turns: Counter[str] = Counter()

    def take_turns(self, label: str, work: Callable[[Variant], object]) -> None:
        """Of work that reads the word index, only that reading counts."""
        self._turns[label] += 1
        first = self._turns[label] % len(self.variants)
        for variant in self.variants[first:] + self.variants[:first]:
            variant.spent, variant.found = Counter(), set()
            started = time.thread_time()
            work(variant)
            self.times[label][variant.name].append(variant.spent.total() or time.thread_time() - started)
            self.parts[label][variant.name].update(variant.spent)
        if ours := self.variants[0].found:
            self.candidates[label].append(sum(isinstance(item, int) for item in ours))
            for variant in self.variants:
                self.shared[label][variant.name].append(len(ours & variant.found) / len(ours | variant.found))

    def row(self, label: str, values: Sequence[float], unit: str) -> None:
        ratios = "".join(f"{value / values[0]:>15.2f}" for value in values[1:])
        print(f"{label:<44}{values[0]:>9.2f} {unit:<3}{ratios}", flush=True)

    def report(self, label: str) -> None:
        times = [self.times[label][variant.name] for variant in self.variants]
        self.row(f"{label}, median", [1000 * statistics.median(seconds) for seconds in times], "ms")
        self.row(f"{label}, p95", [1000 * statistics.quantiles(seconds, n=20)[-1] for seconds in times], "ms")
        for method in METHODS:
            parts = [self.parts[label][variant.name][method] for variant in self.variants]
            if parts[0]:
                self.row(f"    {method}, mean", [1000 * part / len(times[0]) for part in parts], "ms")
        if candidates := self.candidates[label]:
            shared = "".join(
                f"{statistics.mean(self.shared[label][variant.name]):>15.1%}" for variant in self.variants[1:]
            )
            print(f"{f'    same counts and hits ({statistics.mean(candidates):.0f} entries)':<57}{shared}")


def prepared_entries(
    records: Iterable[dict[str, Any]], project: str, numbers: Iterator[int]
) -> Iterator[PreparedEntry]:
    for record, number in zip(records, numbers, strict=False):
        own = {"id": f"{number * 0x9E3779B97F4A7C15 % 2**64:032x}", "version_id": f"{number:032x}", "version": 1}
        rest = {"author": "person", "origin": None, "created": "", "updated": "", "name": slug(record["name"])}
        yield PreparedEntry.of(Entry(**record | own | rest, project=project))


def build(comparison: Comparison, size: int) -> None:
    """One large project, and a small one whose words the large one shares."""
    numbers = count()
    for project, seed, entries in (("large", 1, size - SMALL_PROJECT), ("small", 3, SMALL_PROJECT)):
        waiting = prepared_entries(Corpus(seed).entries(entries), project, numbers)
        while batch := list(islice(waiting, BATCH)):
            comparison.take_turns("build", partial(Variant.add, batch=batch))
    comparison.take_turns("build", Variant.merge)
    comparison.row(
        "build and merge", [sum(comparison.times["build"][variant.name]) for variant in comparison.variants], "s"
    )
    used = "SELECT (page_count - freelist_count) * page_size / 1e6 FROM pragma_page_count, pragma_freelist_count, "
    comparison.row(
        "index.db, without vectors",
        [variant.db.value(f"{used} pragma_page_size") for variant in comparison.variants],
        "MB",
    )


def hooks(comparison: Comparison, corpus: Corpus, project: str, rounds: int, suffix: str) -> None:
    """The sessions of `bench.speed`: no text repeats, and the actions follow the prompt."""
    for _ in range(rounds):
        prompt = corpus.prompt()
        moments: dict[Any, dict[str, Any]] = {
            "prompt": {"text": prompt},
            "command": {"command": f"cd api && {corpus.command()} --verbose {corpus.path()}"},
            "file": {"path": corpus.path(), "text": corpus.sentence(), "edits": True},
        }
        trails: dict[str, Trail] = defaultdict(Trail)
        for moment, fields in moments.items():
            situations = {
                variant.name: Situation(moment=moment, projects=[project], trail=trails[variant.name], **fields)
                for variant in comparison.variants
            }
            comparison.take_turns(
                f"{moment} hook{suffix}",
                lambda variant, given=situations, text=prompt: variant.hook(given[variant.name], text),
            )
    for moment in ("prompt", "command", "file"):
        comparison.report(f"{moment} hook{suffix}")


def recalls(comparison: Comparison, corpus: Corpus, rounds: int) -> None:
    queries = {
        "recall, a sentence": corpus.prompt,
        "recall, two words": lambda: " ".join(corpus.sentence().split()[:2]),
    }
    for label, query in queries.items():
        for _ in range(rounds):
            comparison.take_turns(label, partial(Variant.recall, project="large", query=query()))
        comparison.report(label)


def writes(comparison: Comparison, size: int, rounds: int) -> None:
    for label, seed, first in (("write a new entry", 4, size), ("rewrite an entry", 5, 0)):
        for prepared in prepared_entries(Corpus(seed).entries(rounds), "large", count(first)):
            comparison.take_turns(label, partial(Variant.add, batch=[prepared]))
        comparison.report(label)


def bare_start() -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", "pass"], check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=300)
    parser.add_argument("--page", type=int, default=500, help="bytes in a page of FTS5")
    parser.add_argument("--crisis", type=int, default=2, help="so many segments of a level are merged at once")
    parser.add_argument("--only", nargs="+", choices=list(VARIANTS)[1:], default=list(VARIANTS)[1:])
    options = parser.parse_args()
    if options.size <= SMALL_PROJECT or options.rounds < 8:
        parser.error(f"It takes more than {SMALL_PROJECT} entries and at least 8 rounds.")
    bare = statistics.median(bare_start() for _ in range(15))
    print(f"{options.size:,} entries; SQLite {apsw.sqlite_lib_version()}; python -c pass takes {bare * 1000:.1f} ms")
    print(f"{OURS:>53}    {''.join(f'{name:>15}' for name in options.only)}")
    tuning = {"pgsz": options.page, "crisismerge": options.crisis}
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison([Variant(name, Path(folder), tuning) for name in (OURS, *options.only)])
        corpus = Corpus(2)
        build(comparison, options.size)
        hooks(comparison, corpus, "large", options.rounds, "")
        hooks(comparison, corpus, "small", options.rounds, ", small project")
        recalls(comparison, corpus, options.rounds // 4)
        writes(comparison, options.size, options.rounds)
        hooks(comparison, corpus, "large", options.rounds, ", after the writes")
        for variant in comparison.variants:
            variant.db.close()
            variant.runtime.close()


if __name__ == "__main__":
    main()
