"""A small store in which a word that occurs nowhere else has reached every place that can hold text."""

import gzip
import json
import subprocess
import zipfile

import polars as pl

from memsync_pipeline.ingest.loading import IngestOptions, ingest_file
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.recall import recall
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.why.dream import dream_tick
from memsync_pipeline.why.journal import store_entries
from tests.pipeline.builders import day, everyday, memory, write

WORD = "zyxomorph"
TENANT = "acme"
USER = "ana"
OWNER = {"tenant_id": TENANT, "user_id": USER}


def dumps(folder):
    """Source files, outside the home folder. Only memory `secret` and its events and recalls have the word."""
    secret = memory(
        "secret",
        f"The {WORD} contract is at serious risk, and we may miss the {WORD} deadline.",
        user=USER,
        importance=1.0,
        topic=f"{WORD} deal",
        created_at=day(20),
        tags=[WORD],
        entities=[WORD.title()],
        metadata={"client": WORD},
        meta={"decision": f"Sign with {WORD}", "rationale": f"{WORD} is cheapest"},
    )
    relying = memory(
        "plan", "We will hire two engineers.", user="bo", content_type="decision",
        meta={"decision": "Hire two engineers", "evidence": [{"record_id": "secret"}]},
    )  # fmt: skip
    files = {
        "memories": [
            secret,
            relying,
            *everyday(6, user=USER, labelled=False),
            *everyday(6, start=6, user="bo"),
            *everyday(4, tenant="acme-corp", user=USER),
        ],
        "events": [
            OWNER | {"source_id": name, "type": "updated", "at": day(at)} for name, at in (("secret", 40), ("m1", 9))
        ],
        "recalls": [
            *(OWNER | {"source_id": "secret", "at": day(30 + n), "query": f"{WORD} contract"} for n in range(3)),
            OWNER | {"source_id": "m2", "at": day(12), "query": "laps"},
        ],
        "broken": [secret | {"importance": 7}],
    }
    for name, rows in files.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [folder / f"{name}.jsonl" for name in files]


def load(store, paths):
    return [ingest_file(store, path, IngestOptions()) for path in paths]


def plant(store, folder):
    """Returns the source files."""
    paths = dumps(folder)
    load(store, paths)
    refresh(store)
    write(store, "UPDATE memories SET text = text || ' Legal is worried.' WHERE source_id = 'secret'")
    user = Scope(TENANT, USER)
    entry = {"session_id": "s1", "topic_id": "calls", "created_at": day(21)}
    store_entries(
        store, user, [entry | {"id": "diary", "text": f"Called {WORD} today"}, entry | {"text": "Called the bank"}]
    )
    dream_tick(store)
    assert len(recall(store, user, f"{WORD} garden", record_recalls=True).hits) > 3
    refresh(store)
    return paths


def table_names(store):
    with store.read() as db:
        return set(db.connection.dialect.get_table_names(db.connection)) - {"sqlite_sequence"}


def _readable(path):
    # Closing a file in this process would drop the locks that SQLite holds on it.
    is_sqlite = ".sqlite" in path.name or ".db" in path.name
    data = subprocess.run(["cat", path], capture_output=True).stdout if is_sqlite else path.read_bytes()
    if path.suffix == ".parquet" and data.endswith(b"PAR1"):
        return data + repr(pl.read_parquet(path).rows()).encode()
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return data


def tables_with(store, word):
    with store.read() as db:
        rows = {name: [*map(tuple, db.all(f"SELECT * FROM {name}"))] for name in table_names(store)}
    return {name for name in rows if word in repr(rows[name]).lower()}


def files_with(home, word):
    paths = (path for path in home.rglob("*") if path.is_file())
    return {path.name for path in paths if word.encode() in _readable(path).lower() or word in str(path).lower()}


def traces(store, word=WORD):
    return tables_with(store, word) | files_with(store.settings.home, word)
