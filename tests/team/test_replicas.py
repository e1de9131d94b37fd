"""Several servers on one database, as processes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

from bench.team_rig import Member, offer, replicas
from toldonce.team.accounts import Accounts
from toldonce.team.commands import open_database

CLIENTS, ROUNDS, BATCH = 50, 6, 2


def test_fifty_clients_lose_nothing_when_one_of_two_replicas_is_killed(database):
    with replicas(database, 2) as ((doomed, first), (_, second)):
        with closing(open_database(database)) as db:
            admin = Member("admin", [second], Accounts(db, 1).create_organisation("acme").code)
        members = [admin.invite(f"m{n}", [first, second] if n % 2 else [second, first]) for n in range(CLIENTS)]
        requests, all_published = count(1), threading.Barrier(CLIENTS, timeout=200)

        def work(member):
            acknowledged, pulled, cursor = [], [], 0

            def pull():
                nonlocal cursor
                page = member.pull("shop", cursor, limit=100)
                pulled.extend((stored["sequence"], stored["record"]["signature"]) for stored in page["records"])
                cursor = page["cursor"]
                return page["more"]

            for number in range(ROUNDS):
                batch = [offer(member.identity, f"Note {number}.{n}") for n in range(BATCH)]
                member.publish("shop", batch)
                acknowledged += [record.signature for record in batch]
                if next(requests) == CLIENTS * ROUNDS // 2:
                    doomed.kill()
                pull()
            all_published.wait()
            while pull():
                pass
            member.close()
            return acknowledged, pulled

        with ThreadPoolExecutor(CLIENTS) as pool:
            results = list(pool.map(work, members))
        admin.close()

    everything = sorted(signature for acknowledged, _ in results for signature in acknowledged)
    assert len(everything) == CLIENTS * ROUNDS * BATCH
    assert sum(member.retries for member in members) >= CLIENTS // 2
    for _, pulled in results:
        assert [sequence for sequence, _ in pulled] == list(range(1, len(everything) + 1))
        assert sorted(signature for _, signature in pulled) == everything
