"""A small home, and for each writing command what to add to it and what to run."""

import json
import os
import shutil
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from memsync_pipeline import Engine
from memsync_pipeline.model import times
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.refresh import PARALLEL_CHANGES
from memsync_pipeline.store import open_store
from memsync_pipeline.why.journal import store_entries
from tests.kills.checks import MOVED_TO, memsync, webhook
from tests.operations.first_format import unpack_fixture
from tests.operations.planted import WORD
from tests.pipeline.builders import RISK, column, day, everyday, forget, memory

ACME = ("--tenant", "acme")
ANA = (*ACME, "--user", "ana")
CANCELS = "I want to cancel my subscription."


class Scenario(NamedTuple):
    prepare: Callable
    """Takes the folder of the home and `Engine`, adds to the home, and returns the command."""
    is_atomic: bool
    """It writes all or nothing, and is run again only after nothing."""


SCENARIOS = {}


def scenario(*, is_atomic=True):
    return lambda prepare: SCENARIOS.setdefault(prepare.__name__, Scenario(prepare, is_atomic))


def build_home():
    secret = memory("secret", f"{RISK} Blame {WORD}.", user="leaver", topic=WORD)
    plan = memory("plan", "We hire two.", user="ana", meta={"decision": "Hire", "evidence": [{"record_id": "m1"}]})
    rows = [*everyday(8, user="ana"), *everyday(8, start=8, user="bo", labelled=False), secret, plan]
    with Engine() as engine:
        engine.ingest([*rows, memory("risk", RISK, user="ana"), memory("cancels", CANCELS, user="bo")])
        engine.refresh()
        engine.track("churn", "talks about cancelling", "acme")
        engine.refresh()


def _written(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    os.utime(path, (0, 0))  # settled, for the inbox
    return path


def _news():
    edited = memory("m2", "The office moves in May.", user="ana")
    return [*everyday(4, start=20, user="cy"), edited, memory("late", f"{RISK} Again.", user="bo", created_at=day(30))]


def _dirty(engine):
    engine.ingest(_news())
    with open_store() as store:
        forget(store, "m1")


def _themes(engine):
    return column(engine, "SELECT theme_id FROM themes WHERE title <> 'Other' ORDER BY memory_count DESC, theme_id")


@scenario(is_atomic=False)
def ingest(folder, engine):
    broken = memory("broken", importance=7)
    return "ingest", _written(folder / "a.jsonl", _news()), _written(folder / "b.jsonl", [memory("b"), broken])


@scenario(is_atomic=False)
def ingest_complete(folder, engine):
    return "ingest", _written(folder / "a.jsonl", everyday(7, start=9, user="bo")), "--complete", "--confirm-deletes"


@scenario(is_atomic=False)
def pull(folder, engine):
    _written(folder / "home/inbox/a.jsonl", _news())
    _written(folder / "home/inbox/b.jsonl", [{"tenant_id": "acme", "user_id": "ana", "source_id": "m3", "query": "x"}])
    return ("pull",)


@scenario(is_atomic=False)
def analyze(folder, engine):
    return "analyze", _written(folder / "a.jsonl", _news()), "--out", folder / "report.html"


@scenario(is_atomic=False)
def analyze_many(folder, engine):
    """Enough to load without triggers, read ahead and start workers."""
    rows = [
        row | {"user_id": f"u{n % 30}"} for n, row in enumerate(everyday(PARALLEL_CHANGES, start=20, labelled=False))
    ]
    return "analyze", _written(folder / "a.jsonl", rows), "--out", folder / "report.html"


@scenario(is_atomic=False)
def demo(folder, engine):
    return "demo", "--mix"


@scenario()
def clear_rejected(folder, engine):
    memsync("ingest", _written(folder / "a.jsonl", [memory("sound"), memory("broken", importance=7)]))
    return "rejected", "--clear"


@scenario()
def refresh(folder, engine):
    _dirty(engine)
    return ("refresh",)


@scenario()
def refresh_full(folder, engine):
    _dirty(engine)
    return "refresh", "--full"


@scenario()
def show(folder, engine):
    _dirty(engine)
    return "show", *ANA


@scenario()
def reenrich(folder, engine):
    return ("reenrich",)


@scenario()
def compact(folder, engine):
    _dirty(engine)
    engine.refresh()
    (folder / "home/memsync.toml").write_text("history_versions = 1\n")
    return ("compact",)


@scenario()
def store(folder, engine):
    return "store", f"{RISK} Still.", "--id", "new", "--created-at", day(9), *ANA


@scenario()
def store_raw(folder, engine):
    return "store-raw", "We spoke at length.", "--id", "said", "--session-id", "s", *ANA


@scenario()
def update(folder, engine):
    return "update", "risk", "The supplier has signed.", *ANA


@scenario()
def forget_one(folder, engine):
    return "forget", "m1", "--confirm", *ANA


@scenario()
def recall(folder, engine):
    return "recall", "garden", *ACME


@scenario(is_atomic=False)
def dream_tick(folder, engine):
    entries = [{"id": f"e{n}", "session_id": f"s{n % 3}", "text": f"Call {n}", "created_at": day(1)} for n in range(6)]
    with open_store() as opened:
        store_entries(opened, Scope("acme", "ana"), entries)
    return "dream-tick", *ACME


@scenario()
def export(folder, engine):
    return "export", *ACME, "--output", folder / "acme.cma"


@scenario()
def import_archive(folder, engine):
    memsync("export", *ANA, "--output", folder / "ana.cma")
    return "import", folder / "ana.cma", "--tenant", "globex"


@scenario()
def rename(folder, engine):
    return "themes", "rename", _themes(engine)[0], "Chores", *ACME


@scenario()
def merge(folder, engine):
    return "themes", "merge", *_themes(engine)[:2], *ACME


@scenario()
def hide(folder, engine):
    return "themes", "hide", _themes(engine)[0], *ACME


@scenario()
def dismiss(folder, engine):
    return "dismiss", engine.snapshot("acme")["risks"][0]["id"]


@scenario()
def undo(folder, engine):
    engine.merge_themes(_themes(engine)[:2], "acme")
    return "corrections", "undo", 1


@scenario(is_atomic=False)
def track_add(folder, engine):
    return "track", "add", "plants", "is about gardening", *ACME


@scenario()
def track_mark(folder, engine):
    return "track", "mark", "churn", "cancels", "--wrong", *ACME


@scenario()
def track_remove(folder, engine):
    return "track", "remove", "churn", *ACME


@scenario(is_atomic=False)
def alerts(folder, engine):
    rule = f'url = "{webhook().url}"\nsecret = "key"\n'
    (folder / "home/memsync.toml").write_text(f"[alerts.one]\n{rule}[alerts.two]\n{rule}")
    with Engine() as watching:
        watching.send_alerts()
        today = times.to_json(times.now() - timedelta(hours=1))
        watching.ingest([memory("news", CANCELS, user=user, created_at=today) for user in ("ana", "cy")])
        watching.refresh()
    return "alerts", "send"


@scenario(is_atomic=False)
def erase_user(folder, engine):
    _written(folder / "home/inbox/a.jsonl", [memory("more", f"Ask {WORD}.", user="leaver"), memory("kept", user="bo")])
    return "erase", *ACME, "--user", "leaver", "--confirm"


@scenario(is_atomic=False)
def erase_memory(folder, engine):
    return "erase", *ACME, "--id", "secret", "--confirm"


@scenario(is_atomic=False)
def erase_tenant(folder, engine):
    engine.ingest(everyday(4, tenant="globex"))
    engine.refresh()
    return "erase", *ACME, "--confirm"


@scenario()
def keys(folder, engine):
    return "keys", "create", *ACME


@scenario()
def keys_revoke(folder, engine):
    memsync("keys", "create", *ACME)
    with open_store() as opened, opened.read() as db:
        return "keys", "revoke", db.value("SELECT key_id FROM api_keys")


@scenario()
def repair(folder, engine):
    _dirty(engine)
    return "verify", "--repair"


@scenario()
def report(folder, engine):
    _dirty(engine)
    return "report", *ACME, "--out", folder / "report.html"


@scenario()
def backup(folder, engine):
    return "backup", folder / "backup"


@scenario()
def export_tables(folder, engine):
    return "export-tables", folder / "tables"


@scenario()
def upgrade(folder, engine):
    engine.close()
    shutil.rmtree(folder / "home")
    unpack_fixture(folder / "home")
    return ("refresh",)


@scenario()
def move_store(folder, engine):
    return "move-store", MOVED_TO
