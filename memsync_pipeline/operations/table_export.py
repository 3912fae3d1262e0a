"""Hand the views on as plain Parquet tables, in a folder or on S3.

Each export is a folder that is never altered. `latest.json` names the newest, and is replaced once that one is whole.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
from pyarrow import fs, parquet

from memsync_pipeline.errors import InvalidInput, InvalidSettings, StoreError
from memsync_pipeline.model import times
from memsync_pipeline.model.digests import digest
from memsync_pipeline.operations.files import RECEIPTS_FOLDER
from memsync_pipeline.operations.status import is_blank
from memsync_pipeline.pipeline.refresh import publish
from memsync_pipeline.store import Store
from memsync_pipeline.warehouse.catalog import VIEWS
from memsync_pipeline.warehouse.layout import Layout, sync
from memsync_pipeline.warehouse.publishing import ensure_warehouse
from memsync_pipeline.warehouse.querying import connect
from memsync_pipeline.warehouse.views import create_views

LATEST = "latest.json"
MANIFEST = "_manifest.json"
_ROWS_PER_GROUP = 100_000
_OURS = re.compile(r"_?export-\d{8}T\d{12}Z")
_S3_VARIABLES = {  # where two give one argument, the later wins
    "AWS_ACCESS_KEY_ID": "access_key",
    "AWS_SECRET_ACCESS_KEY": "secret_key",
    "AWS_SESSION_TOKEN": "session_token",
    "AWS_DEFAULT_REGION": "region",
    "AWS_REGION": "region",
    "AWS_ENDPOINT_URL": "endpoint_override",
    "AWS_ENDPOINT_URL_S3": "endpoint_override",
}

Manifest = dict[str, Any]


def export_tables(store: Store) -> Manifest:
    """Publish, write every view to `export_to`, and remove the exports that are old or may hold erased rows."""
    address = store.settings.export_to
    if address is None:
        raise InvalidSettings("There is nowhere to export to. Set export_to to a folder or an s3://bucket/prefix.")
    if is_blank(store):
        raise InvalidInput(f"The store of {store.settings.home} is empty, so nothing was exported. Check MEMSYNC_HOME.")
    with store.lock("export"):
        erasures = _erasures(store)  # first, so that one which is under way makes this export stale
        publish(store)
        name = f"export-{times.now():%Y%m%dT%H%M%S%fZ}"
        manifest: Manifest = {"export": name, "location": f"{address.rstrip('/')}/{name}", "erasures": erasures}
        try:
            files, root = _open(address, store.settings.home)
            manifest = _write(store, files, root, manifest)
            return manifest | {"removed": _remove_older(files, root, manifest, store.settings.export_keep)}
        except OSError as error:
            raise StoreError(
                f"Cannot export to {address}: {str(error).rstrip('.')}. {LATEST} names the last whole export, if any. "
                "Check the address, its permissions and, for S3, the AWS_* variables."
            ) from None


def _erasures(store: Store) -> str:
    """Changes when an erasure begins, and again when it has reached the warehouse."""
    receipts = sorted(path.stem for path in (store.settings.home / RECEIPTS_FOLDER).glob("*.json"))
    with store.read() as db:
        counts = [str(db.value(f"SELECT count(*) FROM {table}")) for table in ("erasures", "unfinished_erasures")]
    return digest((*counts, *receipts)).hex()


def _open(address: str, home: Path) -> tuple[fs.FileSystem, str]:
    if address.startswith("s3://"):
        given = {name: os.environ[variable] for variable, name in _S3_VARIABLES.items() if os.environ.get(variable)}
        if ("access_key" in given) != ("secret_key" in given):
            raise InvalidSettings("Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither.")
        files = fs.S3FileSystem(**given, connect_timeout=10, request_timeout=60)
        return files, address.removeprefix("s3://").rstrip("/")
    folder = Path(address).resolve()
    if folder.is_relative_to(home):
        raise InvalidInput(f"{folder} is in the home folder, where no erased text may stay. Name another place.")
    folder.mkdir(parents=True, exist_ok=True)
    return fs.LocalFileSystem(), str(folder)


def _write(store: Store, files: fs.FileSystem, root: str, manifest: Manifest) -> Manifest:
    name, is_local = manifest["export"], isinstance(files, fs.LocalFileSystem)
    # S3 cannot rename a folder. Elsewhere it appears whole, from a name that Spark and Arrow skip.
    draft = f"{root}/_{name}" if is_local else f"{root}/{name}"
    layout = ensure_warehouse(store)
    try:
        rows = _write_views(layout, files, draft)
    except duckdb.Error:  # a compaction took the files away
        with store.lock("publish"):
            try:
                rows = _write_views(layout, files, draft)
            except duckdb.Error:
                raise StoreError("The warehouse cannot be read. Run `memsync verify --repair`.") from None
    manifest = manifest | {"exported_at": times.to_json(times.now()), "rows": rows}
    for path in (f"{draft}/{MANIFEST}", f"{root}/_{LATEST}"):
        with files.open_output_stream(path) as stream:
            stream.write(json.dumps(manifest, indent=2).encode())
    if is_local:
        for written in (*Path(draft).rglob("*"), Path(draft), Path(root, f"_{LATEST}")):
            sync(written)
        files.move(draft, f"{root}/{name}")
        _link_latest(Path(root), name)
    files.move(f"{root}/_{LATEST}", f"{root}/{LATEST}")
    return manifest


def _write_views(layout: Layout, files: fs.FileSystem, folder: str) -> dict[str, int]:
    rows = dict.fromkeys((view.name for view in VIEWS), 0)
    with connect() as connection:
        create_views(connection, layout)
        connection.execute("BEGIN")  # every view then shows the same publish
        for view in rows:
            if isinstance(files, fs.LocalFileSystem):
                files.create_dir(f"{folder}/{view}")
            batches = connection.sql(f"FROM {view}").to_arrow_reader(_ROWS_PER_GROUP)
            with parquet.ParquetWriter(f"{folder}/{view}/part-0.parquet", batches.schema, files) as writer:
                for batch in batches:
                    writer.write_batch(batch)
                    rows[view] += batch.num_rows
    return rows


def _link_latest(root: Path, name: str) -> None:
    link = root / "_latest"
    with suppress(OSError):  # some network shares have no links
        link.unlink(missing_ok=True)
        link.symlink_to(name)
        link.replace(root / "latest")


def _remove_older(files: fs.FileSystem, root: str, newest: Manifest, keep: int) -> int:
    """Also those that a kill left unfinished. Nothing else in the folder is touched."""
    names = {entry.base_name for entry in files.get_file_info(fs.FileSelector(root))} - {newest["export"]}
    kept, removed = 1, 0
    for name in sorted(filter(_OURS.fullmatch, names), reverse=True):
        with suppress(FileNotFoundError):
            with files.open_input_stream(f"{root}/{name}/{MANIFEST}") as stream:
                is_current = newest["erasures"].encode() in stream.read()
            if is_current and kept < keep and not name.startswith("_"):
                kept += 1
                continue
            files.delete_file(f"{root}/{name}/{MANIFEST}")  # first, so that what is left never passes for whole
        files.delete_dir(f"{root}/{name}")
        removed += 1
    return removed
