"""The table `prompt_owners`. It outlives a purge, so a copy of a purged conversation stays out as well."""

import hashlib
import json
from collections.abc import Sequence

from toldonce.store.sqlite.database import IN_JSON, Database


def claim_prompts(db: Database, conversation_id: str, prompt_ids: Sequence[str]) -> set[str]:
    """Claim the prompts that no conversation has yet, and return those that belong to another."""
    owner, hashes = _hash(conversation_id), {prompt: _hash(prompt) for prompt in prompt_ids}
    sql = f"SELECT prompt, owner FROM prompt_owners WHERE prompt {IN_JSON}"
    with db.transaction():
        owners: dict[int, int] = dict(db.rows(sql, json.dumps(list(hashes.values()))))
        unclaimed = set(hashes.values()).difference(owners)
        db.run_many("INSERT INTO prompt_owners VALUES (?, ?)", [(prompt, owner) for prompt in unclaimed])
    return {prompt for prompt, prompt_hash in hashes.items() if owners.get(prompt_hash, owner) != owner}


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)
