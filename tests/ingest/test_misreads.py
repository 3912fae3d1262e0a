"""Files that could be misread without a word."""

import json
from datetime import UTC, datetime, time

import openpyxl
import polars as pl
import pytest

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.dates import DateReader
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.why.archive.exporting import export_archive
from tests.pipeline.builders import forget

HALF_PAST_NINE = "2026-03-25T09:30:00.000000Z"


def test_an_empty_file_is_no_error_and_a_web_page_is_one(memsync, save):
    assert "no rows" in memsync("ingest", save("", "empty.csv")).stderr
    page = memsync("ingest", save("<!DOCTYPE html><html>Sign in</html>", "export.csv"))
    assert page.returncode == 1 and "HTML" in page.stderr


def test_a_date_column_and_a_time_column_are_one_time(load, query, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Date", "Time", "Note"])
    book.active.append([datetime(2026, 3, 25, tzinfo=UTC).date(), time(9, 30), "From a workbook"])
    book.save(tmp_path / "log.xlsx")

    load(tmp_path / "log.xlsx")
    load("Date,Time,Note\n25/03/2026,9:30 AM,From text\nignored,1774431000,From an epoch\n", "log.csv")

    assert query("SELECT created_at FROM memories") == [HALF_PAST_NINE] * 3


@pytest.mark.parametrize(
    "spelling", ["202603250930", "25.3.2026 9.30", "2026-03-25 09.30", "2026-03-25 10:30 +0100 CET"]
)
def test_more_spellings_of_one_time(spelling):
    assert DateReader().read(spelling) == HALF_PAST_NINE


@pytest.mark.parametrize("spelling", ["26-03-04", "3 4 2026"])
def test_a_date_with_two_readings_stops_the_file(load, spelling):
    with pytest.raises(InvalidInput, match="--date-order"):
        load([{"text": "Tea", "created_at": spelling}])


def test_one_file_is_never_read_in_two_date_orders(load, query):
    result = load([{"text": str(n), "date": day} for n, day in enumerate(["03.04.2026", "04.25.2026", "03.04.2026"])])

    assert result.rejected == 1
    assert query("SELECT DISTINCT substr(created_at, 1, 10) FROM memories") == ["2026-04-03"]


def test_placeholder_dates_mean_undated_and_a_future_one_is_pointed_out(load, query):
    days = ["0001-01-01T00:00:00Z", "9999-12-31", "1970-01-01", "0000-00-00 00:00:00", 0, "2262-01-01"]

    result = load([{"text": str(day), "created_at": day} for day in days], timezone="Asia/Tokyo")

    assert query("SELECT count(*), count(created_at) FROM memories") == [(6, 1)]
    assert "5 placeholders" in str(result.notes) and "in the future" in str(result.notes)


@pytest.mark.parametrize(
    ("ratings", "scale"), [([1, 7, 9, None, None, None, None], 10), ([1, 7.5, 9, 0.5, 3], 10), ([1, 3, 5], 5)]
)
def test_another_importance_scale_stops_the_file(load, ratings, scale):
    with pytest.raises(InvalidInput, match=f"--importance-scale {scale}\\."):
        load([{"text": str(n), "importance": rating} for n, rating in enumerate(ratings)])


def test_a_percentage_is_not_scaled_again_and_a_huge_number_costs_only_its_row(load, query):
    result = load(f"text,importance\na,80%\nb,8\nc,1e{'9' * 30}\n", "rated.csv", importance_scale=10)

    assert (query("SELECT importance FROM memories"), result.rejected) == ([0.8, 0.8], 1)


def test_a_column_that_only_shares_a_fields_name_can_be_set_aside(memsync, save, query):
    path = save("text,importance\nTea,high\n", "rated.csv")

    assert "--map importance=" in memsync("ingest", path).stderr
    assert memsync("ingest", path, "--map", "importance=").returncode == 0
    assert query("SELECT importance, metadata FROM memories") == [(None, '{"importance":"high"}')]


@pytest.mark.parametrize("cell", ["['tea' 'milk']", "[tea, milk]", "['tea'\n \"milk\"]"])
def test_lists_as_numpy_and_spark_print_them(load, query, cell):
    load([{"text": "Order", "tags": cell}])

    assert query("SELECT tags FROM memories") == ['["tea","milk"]']


def test_ids_that_a_spreadsheet_rounded_do_not_merge_their_rows(load):
    result = load("id,text\n1.23457E+17,Tea\n1.23457E+17,Coffee\n", "ids.csv")

    assert (result.added, result.rejected) == (0, 2)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ('id,user,text\n1,ana,"He said\n2,bo,Tea\n3,cy,A disk of 5"\n', "stray quote"),
        ("id,text\nNULL,Tea\nNULL,Coffee\n", "'NULL' is on more than one row"),
    ],
)
def test_what_may_be_a_misreading_is_pointed_out(load, content, warning):
    assert warning in " ".join(load(content, "rows.csv").notes)


def test_rows_inherit_the_envelopes_user_however_it_is_spelled(load, query):
    load(json.dumps({"tenantId": "acme", "userId": "ana", "memories": [{"text": "Tea"}]}), "export.json")

    assert query("SELECT tenant_id, user_id FROM memories") == [("acme", "ana")]


def test_an_importer_maps_into_a_json_cell_and_names_what_it_ignores(load, query):
    content = 'id,memory,hash,metadata,segment\n1,Tea,9f,"{""rank"": 0.3}",retail\n'

    result = load(content, "mem0.csv", map={"importance": "metadata.rank"})

    assert (query("SELECT importance FROM memories"), result.columns["segment"]) == ([0.3], "ignored")


def test_a_listing_and_its_history_can_both_be_loaded_again(load, texts):
    listing = [{"id": "a", "memory": "Old", "hash": "9f", "user_id": "ana"}]
    edit = {"memory_id": "a", "event": "UPDATE", "old_memory": "Old", "new_memory": "New"}
    load(listing)
    load([edit])

    assert (load(listing).changed, load([edit]).changed, texts()) == (0, 0, ["New"])

    load([edit, edit | {"old_memory": "New", "new_memory": "Old"}])
    assert texts() == ["Old"]


def test_a_newer_dump_that_marks_a_memory_deleted_deletes_only_its_own_copy(load, texts):
    load([{"id": 1, "text": "Exported", "retention_status": "active"}])
    load([{"id": 2, "text": "From elsewhere"}])

    result = load([{"id": n, "text": "Exported", "retention_status": "soft_deleted"} for n in (1, 2)])

    assert (result.deleted, texts()) == (1, ["From elsewhere"])


def test_an_archive_loaded_again_does_not_bring_back_what_was_deleted_since(load, store, query):
    load([{"id": name, "text": f"About {name}"} for name in ("a", "b")], tenant="old", user="ana")
    archive = export_archive(store, Scope("old", "ana")).data
    load(archive, "backup.cma", tenant="new")
    forget(store, "a")

    again = load(archive, "backup.cma", tenant="new")

    assert (again.changed, again.unchanged) == (0, 2)
    assert query("SELECT user_id, source_id FROM memories WHERE tenant_id = 'new'") == [("ana", "b")]


def test_an_erased_users_broken_line_is_not_kept_again(load, memsync, query):
    dump = '{"text": "Tea", "user_id": "ana"}\n{"text": "Bo", "user_id": "bo\n{"text": "Secret", "user_id": "ana\n'
    load(dump, tenant="acme")
    assert memsync("erase", "--tenant", "acme", "--user", "ana", "--confirm").returncode == 0

    load(dump, tenant="acme")

    assert query("SELECT line FROM rejected_rows") == [2]
    assert load(dump, tenant="acme", restore_erased=True).rejected == 2


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-25 02:30:00 AM PDT-0700",
        "25 Mar 2026 11:30 CEST+0200",
        "2026-03-25 04:30 EST -05:00",
        "2026-03-25T09:30:00+00:00Z",
        {"$date": {"$numberLong": "1774431000000"}},
    ],
)
def test_an_offset_means_what_it_says_beside_any_name(spelling):
    assert DateReader().read(spelling) == HALF_PAST_NINE


def test_a_year_of_two_digits_may_come_first(load, query):
    content = "text,date\na,24/11/19\nb,25/02/07\n"
    with pytest.raises(InvalidInput, match="--date-order dmy or --date-order ymd"):
        load(content, "a.csv")

    load(content, "a.csv", date_order="ymd")
    load("text,date\nc,11/24/19\n", "b.csv")

    days = query("SELECT substr(created_at, 1, 10) FROM memories ORDER BY text")
    assert days == ["2024-11-19", "2025-02-07", "2019-11-24"]


@pytest.mark.parametrize(
    "content",
    ["Notes,May 2026\nuser,text\nana,Tea\n", "user,kind,review\nana,note,Tea\n", '{"user": " ana ", "text": "Tea"}'],
)
def test_a_title_a_value_or_padding_is_not_taken_for_something_else(load, query, content):
    load(content, "export")

    assert query("SELECT user_id, text FROM memories") == [("ana", "Tea")]


def test_the_one_column_that_holds_times_dates_the_rows_and_several_are_pointed_out(load, query):
    load("text,posted,order no,build\nTea,2026-03-25 10:30 +0100,45000,2.10.11\n", "one.csv")
    several = load("text,opened,closed\nMilk,2026-03-01,2026-03-02\n", "two.csv")

    assert query("SELECT created_at FROM memories ORDER BY memory_id") == [HALF_PAST_NINE, None]
    assert "undated, though 'closed', 'opened' may hold times" in " ".join(several.notes)


def test_map_joins_columns(load, texts):
    content = "title,body\nLift,It sticks\nDoor,\n"
    with pytest.raises(InvalidInput, match="no column 'title\\+bdy'"):
        load(content, "a.csv", map={"text": "title+bdy"})

    load(content, "a.csv", map={"text": "title+body"})

    assert texts() == ["Door", "Lift\nIt sticks"]


@pytest.mark.parametrize("content", ['{"text": "Cut \\ud83d"}', '[{"text": "Cut \\udc00"}]'])
def test_half_an_emoji_costs_no_row(load, texts, content):
    load(content, "a.json")

    assert texts() == ["Cut \ufffd"]


@pytest.mark.parametrize("marks", ["is_deleted\n1,Tea,true\n2,Milk,false", "Deleted at\n1,Tea,2026-05-04\n2,Milk,"])
def test_a_row_marked_as_deleted_is_no_memory_and_takes_its_earlier_copy_along(load, texts, marks):
    load("id,text\n1,Tea\n", "a.csv")

    result = load(f"id,text,{marks}\n", "a.csv")

    assert (texts(), result.skipped, result.deleted) == (["Milk"], 1, 1)


def test_a_binary_column_costs_no_row(load, query, tmp_path):
    pl.DataFrame({"text": [b"Rows"], "checksum": [b"\xff\x00"]}).write_parquet(tmp_path / "rows.parquet")

    load(tmp_path / "rows.parquet")

    assert query("SELECT text, metadata FROM memories") == [("Rows", '{"checksum":"ff00"}')]


def test_prose_in_a_text_file_gets_advice_for_prose(load):
    with pytest.raises(InvalidInput, match="--format markdown"):
        load("Rows at dawn, mostly.\nNaps after.\n", "notes.txt")
