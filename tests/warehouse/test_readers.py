"""What reaches those who read the warehouse."""

import subprocess
import sys

import pytest

from memsync_pipeline import StoreError
from memsync_pipeline.warehouse.catalog import VIEWS
from memsync_pipeline.warehouse.publishing import republish


@pytest.fixture(autouse=True)
def published(engine):
    engine.ingest([{"text": "The launch is blocked on legal."}, {"text": "Invoices go out on Fridays."}])
    engine.refresh()


def test_rows_that_break_their_schema_are_never_published(engine, store):
    with store.write() as db:
        db.run("UPDATE facts SET importance = 7")

    with pytest.raises(StoreError, match=r"memories\.importance"):
        republish(store)

    assert engine.sql("SELECT count(*) FROM memories WHERE importance <= 1").item() == 2


@pytest.mark.e2e
def test_duckdb_1_which_bi_tools_embed_reads_every_view(engine, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path / "old", "duckdb==1.1.3"]
    subprocess.run(install, check=True)
    script = f"""import duckdb
warehouse = duckdb.connect({str(engine.home / "warehouse.duckdb")!r}, read_only=True)
for view in {[view.name for view in VIEWS]}:
    warehouse.sql(f"SELECT CAST(t AS TEXT) FROM {{view}} t").fetchall()
print(duckdb.__version__, *warehouse.sql("SELECT count(*) FROM memories").fetchone())"""

    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "old", text=True) == "1.1.3 2\n"
