"""What a home holds and has sent out, in a form that is the same for every run of a command."""

import io
import json
import os
import re
import threading
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import psycopg
import typer

from memsync_pipeline.interfaces.cli import build_app
from memsync_pipeline.store import open_store
from memsync_pipeline.why.archive import read_archive
from tests.operations.planted import table_names
from tests.pipeline.builders import insights

POSTGRES = os.environ["MEMSYNC_TEST_POSTGRES"]
MOVED_TO = f"{POSTGRES}?options=-csearch_path%3Dmoved"
_COMMAND = typer.main.get_command(build_app())
_TIMES_AND_UUIDS = re.compile(r"20\d\d-?\d\d-?\d\dT[\w:.-]+|\d{13}|[0-9a-f-]{36}")
_RECORDS = {
    # A dream summary's id is random.
    "memories": "tenant_id, user_id, CASE WHEN source_id <> uuid THEN source_id END, text, meta IS NULL",
    "journal": "tenant_id, user_id, source_id, text, dreamed",
    "revisions": "source_id, text",
    "recalls": "tenant_id, user_id, source_id, query",
    "rejected_rows": "line, reason",
    "corrections": "tenant_id, action",
    "trackers": "tenant_id, name, question",
    "tracker_scores WHERE verdict IS NOT NULL": "memory_id, verdict",
    "api_keys": "tenant_id, user_id",
    "erasures": "digest",
}


def memsync(*command):
    """In this process, which is warm."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as stderr:
        status = _COMMAND.main([*map(str, command)], standalone_mode=False)
    assert status in (None, 0, 3), stderr.getvalue()


@cache
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            length = int(self.headers["content-length"])
            if len(body := self.rfile.read(length)) == length:
                message = json.loads(body)
                server.received |= {("alert", message["rule"], alert["id"]) for alert in message["alerts"]}
                self.send_response(200)
                self.end_headers()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # the sender was killed
    server.received, server.url = set(), f"http://127.0.0.1:{server.server_port}/"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def forget_what_was_sent():
    webhook().received.clear()
    with psycopg.connect(POSTGRES) as server:
        server.execute("DROP SCHEMA IF EXISTS moved CASCADE; CREATE SCHEMA moved")


def _rows(store):
    with store.read() as db:
        rows = [(table, *row) for table, names in _RECORDS.items() for row in db.all(f"SELECT {names} FROM {table}")]
    # Numbered, so that a row which is written twice shows.
    return {(*row, number) for row, count in Counter(rows).items() for number in range(count)}


def records(store, command):
    """All that people wrote, and each output. Reading an output that is torn raises, or gives another value."""
    folder = store.settings.home.parent
    found = _rows(store) | webhook().received
    if (folder / "backup").exists():
        with open_store(folder / "backup") as backup:
            found |= {("backup", *row) for row in _rows(backup)}
    if command[0] == "move-store":
        with open_store(database_url=MOVED_TO) as moved:
            found |= {("moved", *row) for row in _rows(moved)}
    for path in folder.glob("*.cma"):
        found.add((path.name, len(list(read_archive(path.read_bytes(), None)[1]))))
    for path in folder.glob("*.html"):
        found.add((path.name, path.read_text().rstrip().endswith("</html>")))
    for path in folder.glob("tables/latest.json"):
        manifest = json.loads(path.read_bytes())
        found |= {(view, len(pl.read_parquet(f"{manifest['location']}/{view}"))) for view in manifest["rows"]}
    return found


def answers(store):
    """What each current snapshot says."""
    with store.read() as db:
        rows = db.all("SELECT tenant_id, user_id, content FROM scopes JOIN snapshots USING (scope_id, version)")
    return {
        (tenant, user, insight["title"], insight["memory_count"])
        for tenant, user, content in rows
        for insight in insights(json.loads(content))
    }


def whole_state(store):
    """Every row, and each other file's name and whether it is empty, less what differs from run to run."""
    with store.read() as db:
        assert db.column("PRAGMA integrity_check") == ["ok"]
        rows = [db.all(f"SELECT * FROM {table}") for table in sorted(table_names(store))]
    paths = (path for path in store.settings.home.parent.rglob("*") if not path.name.startswith("store.sqlite"))
    files = sorted((str(path), path.lstat().st_size > 0) for path in paths if path.parent.name != "locks")
    return _TIMES_AND_UUIDS.sub("", repr((rows, files)))
