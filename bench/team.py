"""Throughput and latency of the team server, nearly empty and with many records in the one project that all use.

python -m bench.team [--sqlite] [--records 1000000] [--clients 50] [--seconds 10]

It starts its own PostgreSQL cluster, with `fsync` on, and two replicas; or one server on SQLite. It publishes 10,000
signed records of 30 words, drawn from 20,000 with a Zipf distribution, and measures. Then it copies those rows in SQL
until the count is reached, and measures again. Each kind of request runs by itself, first from one client and then
from all at once. A pull starts at a random cursor, and a search has four words. The published run had `--seconds 3`
on PostgreSQL and 2 on SQLite.
"""

import argparse
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import accumulate, count
from statistics import quantiles

from bench.team_rig import Cluster, Member, offer, replicas
from toldonce.share.team_protocol import BATCH_RECORDS
from toldonce.team.accounts import Accounts
from toldonce.team.commands import open_database

PROJECT = "shop"
SEED_RECORDS = 10_000
WORDS = [f"word{number}" for number in range(20_000)]
ZIPF = list(accumulate(1 / (rank + 10) for rank in range(len(WORDS))))


def words(rng, length):
    return " ".join(rng.choices(WORDS, cum_weights=ZIPF, k=length))


def copy_records(db, records):
    """Copy the first records under new ids until the project has that many: signing each would take far longer."""
    with db.reading() as sql:
        ((stored,),) = sql.rows("SELECT sequence FROM projects")
    while stored < records:
        suffix, copies = f"-{stored}", min(SEED_RECORDS, records - stored)
        with db.writing() as sql:
            sql.rows(
                """INSERT INTO records SELECT project, sequence + ?, id || ?, entry || ?, signer, size, signed
                   FROM records WHERE project = 1 AND sequence <= ?""",
                *(stored, suffix, suffix, copies),
            )
            sql.rows(
                """INSERT INTO latest (project, sequence, entry, signer, at, version, words)
                   SELECT project, sequence + ?, entry || ?, signer, at, version, words
                   FROM latest WHERE number <= ?""",
                *(stored, suffix, copies),
            )
            stored += copies
            sql.rows("UPDATE projects SET sequence = ?", stored)
    with db.reading() as sql:
        sql.rows("ANALYZE")


def requests_for(stored):
    """Return, by name, functions that prepare a request. Calling the request sends it and counts its records."""

    def publish(size):
        def prepare(member, rng):
            batch = [offer(member.identity, words(rng, 30)) for _ in range(size)]
            return lambda: member.publish(PROJECT, batch)["stored"]

        return prepare

    def pull(size):
        def prepare(member, rng):
            cursor = rng.randrange(stored - size)
            return lambda: len(member.pull(PROJECT, cursor, size)["records"])

        return prepare

    def search(member, rng):
        question = {"query": words(rng, 4)}
        return lambda: len(member.ask("POST", "/v1/search", question)["hits"])

    return {
        "publish 1": publish(1),
        "publish 50": publish(50),
        "pull 10": pull(10),
        "pull 500": pull(500),
        "search": search,
    }


def measure(members, prepare, seconds):
    """Return requests a second, records a second, and the median and 95th percentile in milliseconds."""
    started, seeds = time.perf_counter(), count()

    def work(member):
        rng, samples = random.Random(next(seeds)), []
        member.close()  # the server has closed a connection that lay idle
        while time.perf_counter() - started < seconds:
            request, before = prepare(member, rng), time.perf_counter()
            samples.append((request(), time.perf_counter() - before))
        return samples

    with ThreadPoolExecutor(len(members)) as pool:
        samples = [sample for own in pool.map(work, members) for sample in own]
    elapsed, percentiles = time.perf_counter() - started, quantiles([took * 1000 for _, took in samples], n=100)
    return len(samples) / elapsed, sum(records for records, _ in samples) / elapsed, percentiles[49], percentiles[94]


def report(members, stored, seconds):
    for name, prepare in requests_for(stored).items():
        *_, alone, alone_p95 = measure(members[:1], prepare, seconds / 4)
        requests, records, median, p95 = measure(members, prepare, seconds)
        print(
            f"| {stored:,} | {name} | {alone:.1f} / {alone_p95:.1f} | {median:.0f} / {p95:.0f} "
            f"| {requests:,.0f} | {records:,.0f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true", help="one server on SQLite, not two on PostgreSQL")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=10, help="for each kind of request")
    options = parser.parse_args()
    with ExitStack() as stack:
        if options.sqlite:
            database = f"{stack.enter_context(tempfile.TemporaryDirectory())}/team.sqlite"
        else:
            database = stack.enter_context(closing(Cluster())).new_database()
        ports = [port for _, port in stack.enter_context(replicas(database, 1 if options.sqlite else 2))]
        db = stack.enter_context(closing(open_database(database)))
        admin, rng = Member("admin", ports, Accounts(db, 1).create_organisation("bench").code), random.Random(0)
        members = [admin.invite(f"m{n}", ports[:: 1 if n % 2 else -1]) for n in range(options.clients)]
        for _ in range(SEED_RECORDS // BATCH_RECORDS):
            admin.publish(PROJECT, [offer(admin.identity, words(rng, 30)) for _ in range(BATCH_RECORDS)])
        print(
            f"| Records | Request | 1 client, ms (p50 / p95) | {options.clients} clients, ms | Requests/s | Records/s |"
        )
        print("|---|---|---|---|---|---|")
        for stored in sorted({SEED_RECORDS, max(options.records, SEED_RECORDS)}):
            copy_records(db, stored)
            report(members, stored, options.seconds)


if __name__ == "__main__":
    main()
