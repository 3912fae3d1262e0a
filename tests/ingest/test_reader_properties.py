"""Whatever is written is read back, and whatever is thrown at a reader gives rows or a clear error."""

import csv
import gzip
import io
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.loading import IngestOptions, ingest_file, ingest_rows
from memsync_pipeline.ingest.normalize.dates import DateReader
from memsync_pipeline.ingest.readers import json_files
from memsync_pipeline.ingest.readers.files import open_table
from memsync_pipeline.model.times import to_stored
from memsync_pipeline.store import open_store

examples = settings(max_examples=40, deadline=None, derandomize=True, database=None)

awkward = st.text(st.sampled_from("ab ,;|\t\"'\n\\[]{}é€中😀"), min_size=1, max_size=12).map(str.strip).filter(bool)
tables = st.lists(
    st.fixed_dictionaries({"id": st.from_regex(r"[0-9]{3}", fullmatch=True), "text": awkward}), min_size=1, max_size=5
)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)
SHAPES = [
    ["id", "user_id", "text", "created_at", "importance", "topic", "tags", "entities", "metadata", "meta", "other"],
    ["source_id", "type", "at"],
    ["id", "memory", "hash", "metadata", "replaced_by", "categories", "expiration_date", "user_id"],
    ["memory_id", "event", "old_memory", "new_memory", "created_at", "updated_at"],
    ["namespace", "key", "value", "created_at", "expires_at"],
    ["id", "messages", "system", "created_at"],
    ["role", "content", "tool_calls", "is_deleted"],
    ["mapping", "current_node"],
    ["agents", "blocks"],
    ["uuid", "fact", "source_node_uuid", "invalid_at", "episodes"],
    ["name", "entityType", "observations"],
    ["from", "to", "relationType"],
    ["id", "text", "is_summary", "retention_status", "metadata"],
]
rows_of_any_shape = st.sampled_from(SHAPES).flatmap(
    lambda keys: st.lists(st.fixed_dictionaries(dict.fromkeys(keys, st.just("ADD") | json_values)), max_size=3)
)


@pytest.fixture(scope="module")
def scratch():
    with tempfile.TemporaryDirectory() as folder, open_store(folder, database_url=None) as store:
        yield store


def saved(store, content, name):
    path = Path(store.settings.home, name)
    path.write_bytes(content)
    return path


def read(store, content, name):
    with open_table(saved(store, content, name), IngestOptions(), store.settings.home) as table:
        return [row for _, row in table.rows]


@examples
@given(tables, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), encodings, st.booleans(), st.booleans())
def test_any_csv_is_read_back(scratch, rows, separator, ending, encoding, titled, packed):
    file = io.StringIO()
    file.write(f"Export of memories{ending}{ending}" * titled)
    writer = csv.DictWriter(file, ["id", "text"], delimiter=separator, lineterminator=ending)
    writer.writeheader()
    writer.writerows(rows)
    content = file.getvalue().encode(encoding)

    assert read(scratch, gzip.compress(content) if packed else content, "a.csv") == rows


@examples
@given(
    tables, st.sampled_from(["lines", "array", "envelope"]), st.sampled_from([None, 1]), encodings, st.integers(1, 40)
)
def test_any_json_is_read_back_wherever_the_buffer_ends(scratch, rows, shape, indent, encoding, block):
    document = rows if shape == "array" else {"count": 12345, "data": rows}
    lines = "\n".join(map(json.dumps, rows))
    text = lines if shape == "lines" else json.dumps(document, indent=indent, ensure_ascii=False)

    with patch.object(json_files, "_PIECE", block):
        assert read(scratch, text.encode(encoding), "a.json") == rows


@settings(examples, max_examples=15)
@given(tables)
def test_any_worksheet_is_read_back(scratch, rows):
    book = openpyxl.Workbook()
    for cells in (["id", "text"], *([row["id"], row["text"]] for row in rows)):
        book.active.append(cells)
    book.save(file := io.BytesIO())

    assert read(scratch, file.getvalue(), "a.xlsx") == rows


@examples
@given(st.datetimes(datetime(1975, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)), st.timezones())  # noqa: DTZ001
def test_any_moment_survives_its_spellings(moment, zone):
    moment = moment.replace(microsecond=0)
    local = moment.astimezone(zone)
    spellings = [local.isoformat(), f"{moment:%d/%m/%Y %H:%M:%S}", moment.timestamp(), int(moment.timestamp() * 1000)]

    assert {DateReader("dmy").read(spelling) for spelling in spellings} == {to_stored(moment)}


@examples
@given(
    st.sampled_from(
        [b"", b"id,text\n", b'{"items": [', b"[", b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"SQLite format 3\0"]
    ),
    st.binary(max_size=60) | st.text('{}[]",:\\\n\r text1', max_size=60).map(str.encode),
)
def test_any_bytes_load_or_are_refused_by_name(scratch, start, rest):
    try:
        result = ingest_file(scratch, saved(scratch, start + rest, "anything"))
    except InvalidInput as error:
        assert "anything" in str(error)
    else:
        assert sum(result.counts.values()) <= len(start + rest)


@examples
@given(rows_of_any_shape)
def test_any_values_load_or_are_rejected_and_load_only_once(scratch, rows):
    path = saved(scratch, "\n".join(map(json.dumps, rows)).encode(), "values.jsonl")
    try:
        first = ingest_file(scratch, path, IngestOptions(user="ana"))
    except InvalidInput as error:
        assert "values.jsonl" in str(error)
    else:
        again = ingest_file(scratch, path, IngestOptions(user="ana"))
        assert (again.changed, again.rejected) == (0, first.rejected)


@examples
@given(
    st.lists(
        st.fixed_dictionaries({"text": json_values}, optional=dict.fromkeys(SHAPES[0][3:], json_values)), max_size=1
    )
)
def test_every_row_is_accounted_for(scratch, rows):
    assert sum(ingest_rows(scratch, rows).counts.values()) == len(rows)
