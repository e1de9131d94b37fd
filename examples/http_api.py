"""Use the memory over HTTP, as a program in any language would."""

import json
import os
import subprocess
from pathlib import Path

import httpx2

subprocess.run(["toldonce", "daemon", "start"], check=True, capture_output=True)
url = json.loads(subprocess.check_output(["toldonce", "status", "--json"]))["daemon"]["url"]
token = Path(os.environ.get("TOLDONCE_HOME", "~/.toldonce"), "token").expanduser().read_text()

headers, project = {"Authorization": f"Bearer {token}"}, {"project": os.getcwd()}
with httpx2.Client(base_url=url, headers=headers, params=project, trust_env=False, timeout=60) as http:
    decision = {"kind": "decision", "name": "use-postgres", "text": "Orders live in PostgreSQL.", "why": "We know it."}
    http.post("/memory/remember", json=decision).raise_for_status()
    for hit in http.post("/memory/recall", json={"query": "where do orders live?"}).json()["hits"]:
        print(f"[{hit['name']}] {hit['text']}")
