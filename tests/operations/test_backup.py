import json
import shutil
import subprocess
import threading

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.operations import backup
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.store import open_store
from tests.pipeline.builders import RISK, column, everyday, memory, write


def restore(backup, store, folder):
    """As docs/operations.md says."""
    shutil.copytree(backup, folder)
    if not store.is_sqlite:
        with store.write() as db:
            db.run(f"DROP SCHEMA {db.value('SELECT current_schema()')} CASCADE")
        server = store.engine.url.set(drivername="postgresql", query={}).render_as_string(hide_password=False)
        subprocess.run(["pg_restore", "--exit-on-error", f"--dbname={server}", folder / "store.pgdump"], check=True)


def test_a_backup_made_beside_a_writer_restores_to_a_whole_store(store, engine, memsync, home, tmp_path):
    if not store.is_sqlite and not shutil.which("pg_dump"):
        pytest.skip("needs PostgreSQL's client tools")
    (home / "memsync.toml").write_text("history_days = 7\n")
    engine.ingest([memory("risk", RISK), *everyday(4)])
    engine.refresh()
    snapshot = engine.snapshot("acme", "u1")
    writing, done = threading.Event(), threading.Event()

    def write_pairs():
        while not done.is_set():
            write(store, "INSERT INTO memories (user_id, text, topic) VALUES ('left', 'A', 'a'), ('right', 'B', 'b')")
            writing.set()
            done.wait(0.002)

    writer = threading.Thread(target=write_pairs)
    writer.start()
    writing.wait()
    result = memsync("backup", tmp_path / "backups" / "monday", "--json")
    done.set()
    writer.join()
    restore(json.loads(result.stdout)["folder"], store, tmp_path / "restored")

    with Engine(tmp_path / "restored") as restored, open_store(tmp_path / "restored") as copy:
        assert verify(copy) == []
        assert restored.snapshot("acme", "u1") == snapshot
        restored.refresh()
        left, right = column(restored, "SELECT count(*) FROM memories WHERE tenant_id = 'default' GROUP BY user_id")
        assert left == right
        assert copy.settings.history_days == 7
        with copy.read() as db:
            assert not db.is_sqlite or db.value("PRAGMA journal_mode") == "wal"


def test_a_backup_overwrites_nothing_and_stays_out_of_the_home_folder(store, memsync, home, tmp_path):
    (tmp_path / "used").mkdir()
    (tmp_path / "used" / "notes.txt").write_text("Keep me")

    used, inside = memsync("backup", tmp_path / "used"), memsync("backup", home / "copy")

    assert (used.returncode, inside.returncode) == (1, 1)
    assert "exists already" in used.stderr and "in the home folder" in inside.stderr
    assert [path.name for path in (tmp_path / "used").iterdir()] == ["notes.txt"]


def test_a_mistyped_home_makes_no_backup_and_is_pointed_out(memsync, tmp_path):
    assert [memsync("status", "--check").returncode for _ in range(2)] == [1, 1]
    memsync("sql", "SELECT 1")  # publishes the empty store
    results = memsync("backup", tmp_path / "copy"), memsync("status", "--check"), memsync("verify")

    assert ([result.returncode for result in results], (tmp_path / "copy").exists()) == ([1, 0, 0], False)
    assert all("is empty" in result.stderr for result in results)


def test_the_next_backup_removes_what_a_killed_one_left(engine, store, memsync, tmp_path, monkeypatch):
    engine.ingest([{"text": "Call the baker"}])
    with monkeypatch.context() as patch:  # a kill neither finishes nor cleans up
        patch.setattr(backup.Path, "replace", lambda *_: None)
        patch.setattr(backup.shutil, "rmtree", lambda *_, **__: None)
        backup.back_up(store, tmp_path / "backups" / "monday")
    assert list((tmp_path / "backups").glob("*/store.*"))

    assert memsync("backup", tmp_path / "backups" / "tuesday").returncode == 0
    assert [path.name for path in (tmp_path / "backups").iterdir()] == ["tuesday"]
