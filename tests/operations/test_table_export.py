"""The hand-off, to a folder and to a real S3 server on loopback."""

import json
import os
from contextlib import ExitStack

import pytest
from pyarrow import dataset, fs, parquet

from memsync_pipeline.warehouse.catalog import VIEWS
from tests.services import S3_KEYS, start_s3


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield start_s3(stack, tmp_path_factory.mktemp("s3"))


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.services)])
def target(request, tmp_path, monkeypatch, engine):
    """The file system and path that `export_to` names, with two users in the store."""
    for user, text in (("ana", "The quokka launch is blocked on legal."), ("bo", "Invoices go out on Fridays.")):
        engine.ingest([{"text": text, "created_at": "2026-03-02T09:00:00Z", "tags": ["q1"]}], tenant="acme", user=user)
    engine.refresh()
    if request.param == "folder":
        monkeypatch.setenv("MEMSYNC_EXPORT_TO", str(tmp_path / "hand off"))
        return fs.LocalFileSystem(), str(tmp_path / "hand off")
    endpoint, files = request.getfixturevalue("s3_server")
    for name in [name for name in os.environ if name.startswith("AWS_") and name != "AWS_EC2_METADATA_DISABLED"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", S3_KEYS["access_key"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", S3_KEYS["secret_key"])
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("MEMSYNC_EXPORT_TO", f"s3://tables/{tmp_path.name}/")
    return files, f"tables/{tmp_path.name}"


def latest(files, root):
    return json.loads(files.open_input_stream(f"{root}/latest.json").read())


def paths(files, root):
    found = files.get_file_info(fs.FileSelector(root, recursive=True))
    return [entry.path for entry in found if entry.is_file and "/latest/" not in entry.path]


def exports(files, root):
    return {path.removeprefix(root).split("/")[1] for path in paths(files, root) if path.endswith(".parquet")}


def test_every_view_is_a_plain_table_with_the_same_rows(target, memsync, engine):
    files, root = target

    result = memsync("export-tables")

    manifest = latest(files, root)
    assert result.stdout.strip() == manifest["location"]
    assert manifest["rows"]["memories"] == 2
    for view in VIEWS:
        table = dataset.dataset(f"{root}/{manifest['export']}/{view.name}", filesystem=files).to_table()
        published = engine.sql(f"FROM {view.name}")
        assert table.column_names == published.columns
        assert sorted(map(repr, table.to_pylist())) == sorted(map(repr, published.to_arrow().to_pylist()))


def test_an_export_that_fails_midway_is_never_the_latest_and_is_cleared_away(target, memsync, monkeypatch):
    memsync("export-tables")
    whole = latest(*target)

    def full_disk(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(parquet.ParquetWriter, "write_batch", full_disk)
        failed = memsync("export-tables")

    assert (failed.returncode, latest(*target)) == (1, whole)
    assert "No space left" in failed.stderr
    memsync("export-tables")
    assert exports(*target) == {whole["export"], latest(*target)["export"]}


def test_older_exports_are_kept_for_their_readers_until_an_erasure(target, memsync, monkeypatch):
    files, root = target
    monkeypatch.setenv("MEMSYNC_EXPORT_KEEP", "2")
    for _ in range(3):
        memsync("export-tables")
    assert len(exports(files, root)) == 2
    with files.open_output_stream(f"{root}/export-notes.txt") as theirs:
        theirs.write(b"Not ours.")

    memsync("erase", "--tenant", "acme", "--user", "ana", "--confirm")
    memsync("export-tables")

    assert exports(files, root) == {latest(files, root)["export"]}
    tables = [parquet.read_table(path, filesystem=files) for path in paths(files, root) if path.endswith(".parquet")]
    everything = repr([table.to_pylist() for table in tables])
    assert "Invoices" in everything and "quokka" not in everything
    assert f"{root}/export-notes.txt" in paths(files, root)


@pytest.mark.parametrize(
    ("address", "message"),
    [("gs://bucket/x", "s3://bucket/prefix"), ("s3://key:hush@bucket", "without credentials"), ("out", "is empty")],
)
def test_a_bad_address_or_an_empty_store_exports_nothing(memsync, tmp_path, monkeypatch, address, message):
    monkeypatch.chdir(tmp_path)

    result = memsync("export-tables", address)

    assert result.returncode == 1
    assert message in result.stderr and "hush" not in result.stderr
    assert not (tmp_path / "out").exists()
