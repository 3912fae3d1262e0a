"""Files as people save them give the same result as clean ones."""

import gzip
import io
import json
import time
import tracemalloc
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize import validation
from memsync_pipeline.ingest.normalize.dates import DateReader

STORED = "SELECT source_id, user_id, text, created_at, importance, tags FROM memories ORDER BY memory_id"
EXPECTED = [
    ("007", "ana", "Café at 9, “sharp”", "2026-04-03T09:30:00.000000Z", 0.8, '["food","plan"]'),
    ("008", "ben", "One line\nand another", "2026-03-25T00:00:00.000000Z", 0.25, None),
]
CLEAN = (
    "id,user_id,text,created_at,importance,tags\n"
    '007,ana,"Café at 9, “sharp”",2026-04-03T09:30:00Z,0.8,"food,plan"\n'
    '008,ben,"One line\nand another",2026-03-25,0.25,\n'
)
EUROPEAN = (
    "Memory export;;;;;\n\nID;User ID;Content;Timestamp;Importance;Tags\n"
    "007;ana;Café at 9, “sharp”;03/04/2026 09:30;0,8;food|plan\n;;;;;\n"
    '008;ben;"One line\nand another";25/03/2026;25%;NULL\n'
)
TABBED = (
    "\tid\tuserId\tmemory\ttimestamp\timportance\ttags\n"
    "0\t007\tana\tCafe\u0301 at 9, “sharp”\t1775208600\t.8\t['food', 'plan']\n"
    '1\t="008"\tben\t"One line\nand another"\t1774396800000\t0.25\t[]\n'
)
ROWS = [
    {"id": name, "user_id": user, "text": text, "created_at": at, "importance": rank, "tags": tags and json.loads(tags)}
    for name, user, text, at, rank, tags in EXPECTED
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Read the next sheet"])
    sheet = book.create_sheet("Export")
    for row in (["Memories"], [], ["ID", "User", "Text", "Created", "Importance", "Tags"]):
        sheet.append(row)
    for name, user, text, at, rank, tags in EXPECTED:
        sheet.append([int(name), user, text, datetime.fromisoformat(at[:-1]), rank, tags])
        sheet.cell(sheet.max_row, 1).number_format = "000"
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet():
    rows = [row | {"created_at": datetime.fromisoformat(row["created_at"]), "embedding": [0.1]} for row in ROWS]
    table = pa.Table.from_pylist(rows)
    table = table.set_column(3, "created_at", table["created_at"].cast(pa.timestamp("ns", "Asia/Tokyo")))
    pq.write_table(table.set_column(4, "importance", table["importance"].cast(pa.float32())), file := io.BytesIO())
    return file.getvalue()


FILES = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "windows.csv": CLEAN.encode("cp1252"),
    "utf16.txt": CLEAN.encode("utf-16"),
    "utf16-without-mark.csv": CLEAN.encode("utf-16-be"),
    "european.csv": EUROPEAN,
    "tabbed.tsv": TABBED,
    "packed.csv.gz": gzip.compress(CLEAN.encode("cp1252"), mtime=0),
    "lines.jsonl": LINES,
    "lines-named.json": LINES.encode("utf-16"),
    "no-extension": gzip.compress(LINES.encode(), mtime=0),
    "array.json": json.dumps(ROWS),
    "indented.json": "```json\n" + json.dumps(ROWS, indent=2) + "\n```\n",
    "objects.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "envelope.json": json.dumps({"ok": True, "data": {"memories": ROWS}}, indent=2),
    "pages.jsonl": "".join(json.dumps({"items": [row]}) + "\n" for row in ROWS),
    "book.xlsx": workbook(),
    "table.parquet": parquet(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_spelling_of_a_file_gives_the_same_memories(load, query, name):
    result = load(FILES[name], name)

    assert query(STORED) == EXPECTED
    assert (result.rejected, query("SELECT metadata FROM memories")) == (0, [None, None])
    assert load(CLEAN, "again.csv").unchanged == 2


@pytest.mark.parametrize("name", ["packed.csv.gz", "array.json", "envelope.json", "book.xlsx", "table.parquet"])
def test_a_file_that_was_cut_short_loads_nothing(load, texts, name):
    with pytest.raises(InvalidInput, match=name):
        load(FILES[name][:-30], name)

    assert texts() == []


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-04-03T11:30:00+02:00",
        "2026-04-03 09:30",
        "2026-04-03 09:30:00+00",
        "2026/04/03 09:30:00 UTC",
        "2026-04-03T11:30:00+02:00[Europe/Berlin]",
        "Fri, 03 Apr 2026 05:30:00 EDT",
        "Fri Apr 03 2026 11:30:00 GMT+0200 (Central European Summer Time)",
        "April 3rd, 2026 9:30 AM",
        "3-Apr-26 09:30",
        "03.04.2026 09:30",
        "20260403093000",
        1775208600,
        "1775208600000",
        1775208600_000_000_000,
        46115.395833333,
        datetime(2026, 4, 3, 9, 30, tzinfo=UTC),
    ],
)
def test_a_time_is_read_alike_in_every_zone_of_the_machine(spelling, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Pacific/Auckland")
        time.tzset()
        stored = DateReader().read(spelling)
    time.tzset()

    assert stored == "2026-04-03T09:30:00.000000Z"


@pytest.mark.parametrize(
    "spelling", ["April 3", "09:30", "2026", "2026-02-30T00:00:00Z", "3 Apr 2026 9:30 IST", 7, "030426", True]
)
def test_a_time_that_would_need_a_guess_is_refused(spelling):
    with pytest.raises(InvalidInput):
        DateReader().read(spelling)


def test_times_without_a_zone_take_the_one_that_is_named(load, query):
    load("text,date\na,2026-01-10 12:00\nb,2026-07-10 12:00\nc,2026-07-10 12:00Z\n", "a.csv", timezone="Europe/Berlin")

    assert [at[11:16] for at in query("SELECT created_at FROM memories ORDER BY text")] == ["11:00", "10:00", "12:00"]


def test_an_ambiguous_date_stops_the_file_and_names_the_flag(load, query):
    content = "text,date\na,2026-01-01\nb,03/04/2026\nc,05/06/2026\n"

    with pytest.raises(InvalidInput, match=r"line 3: the date 03/04/2026.*--date-order"):
        load(content, "a.csv")
    assert query("SELECT text FROM memories") == []

    load(content, "a.csv", date_order="mdy")
    assert query("SELECT created_at FROM memories WHERE text = 'b'") == ["2026-03-04T00:00:00.000000Z"]


def test_a_later_date_settles_the_order_and_one_against_it_is_rejected(load, query):
    load("text,date\na,03/04/2026\nb,05/06/2026\nc,12/25/2026\nd,25/12/2026\n", "a.csv")

    days = [at[:10] for at in query("SELECT created_at FROM memories ORDER BY memory_id")]
    assert days == ["2026-03-04", "2026-05-06", "2026-12-25"]
    assert query("SELECT line FROM rejected_rows") == [5]


def test_importance_from_1_to_10_stops_the_file_and_names_the_flag(load, query):
    content = "text,importance\na,1\nb,7\nc,10\n"

    with pytest.raises(InvalidInput, match="--importance-scale 10"):
        load(content, "a.csv")

    load(content, "a.csv", importance_scale=10)
    assert query("SELECT importance FROM memories ORDER BY text") == [0.1, 0.7, 1]


def test_unknown_columns_join_the_metadata(load, query):
    load('text,Plan,metadata\na,gold,"{""seats"": 3}"\n', "a.csv")

    assert json.loads(query("SELECT metadata FROM memories")[0]) == {"Plan": "gold", "seats": 3}


def test_a_broken_csv_row_costs_only_itself(load, query, texts):
    load('id,text\n1,"two\nlines"\n2,"Tea" he said\n3,fine\n4,one, too many\n5,"also ""fine"""\n', "a.csv")

    assert texts() == ['also "fine"', "fine", "two\nlines"]
    assert query("SELECT line FROM rejected_rows ORDER BY line") == [4, 6]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('id,text\n1,fine\n2,"never closed\n3,fine\n', "line 3: a quote is not closed"),
        ('[\n{"text": "a"},\n{"text": oops}\n]', "line 3: the JSON is broken"),
        ("text\nCafé crème\n".encode() + b"cut \xc3 off\n", "damaged, or in another encoding"),
        pytest.param('[{"a":' * 50_000, "nested over", id="deep"),
        (b"%PDF-1.7", "it is a PDF"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_with_its_cause(load, texts, content, advice):
    with pytest.raises(InvalidInput, match=advice):
        load(content, "export")

    assert texts() == []


def test_in_a_single_column_a_comma_is_text(load, texts):
    load("text\nTea, not coffee\nMay, then June\n", "a.csv")

    assert texts() == ["May, then June", "Tea, not coffee"]


@pytest.mark.parametrize(("indent", "place"), [(None, ("row", 2)), (1, ("line", 7))])
def test_a_bad_row_of_a_json_document_is_named_by_its_line_or_else_its_position(load, query, indent, place):
    rows = [{"text": "a", "id": 2**64 - 1}, {"text": "", "rank": 1}, {"text": "b", "rank": float("nan")}]

    load(json.dumps({"memories": rows, "user_id": 42}, indent=indent), "a.json")

    assert query("SELECT user_id, text FROM memories ORDER BY text") == [("42", "a"), ("42", "b")]
    assert query("SELECT unit, line FROM rejected_rows") == [place]


def test_the_encoding_is_found_however_far_down_it_shows(load, texts):
    load(("text\n" + ("a" * 1000 + "\n") * 300 + "Grüße für 5 €\n").encode("cp1252"), "a.csv")

    assert "Grüße für 5 €" in texts()


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1251", "Переезд назначен на май"), ("shift_jis", "移行は五月の予定です")]
)
def test_another_encoding_is_not_guessed_at(load, texts, encoding, text):
    content = f"text\n{text}\n".encode(encoding)

    with pytest.raises(InvalidInput, match="--encoding"):
        load(content, "a.csv")

    load(content, "a.csv", encoding=encoding)
    assert texts() == [text]


def test_other_sheets_are_named_and_can_be_chosen(load, texts):
    book = openpyxl.Workbook()
    for sheet, text in ((book.active, "first"), (book.create_sheet("More"), "second")):
        sheet.append(["text"])
        sheet.append([text])
    book.save(file := io.BytesIO())

    assert "Load 'More' with --sheet" in load(file.getvalue(), "a.xlsx").notes[0]
    load(file.getvalue(), "a.xlsx", sheet="more")
    assert texts() == ["first", "second"]


@pytest.mark.parametrize("name", ["big.jsonl", "big.json", "big.csv"])
def test_a_file_is_never_held_whole(load, save, name, monkeypatch):
    monkeypatch.setattr(validation, "BATCH_ROWS", 100)
    rows = [{"id": "same", "text": f"{number} " + "word " * 2_000} for number in range(2_000)]
    csv_text = "id,text\n" + "".join(f"same,{row['text']}\n" for row in rows)
    path = save({"big.jsonl": rows, "big.json": json.dumps({"items": rows}), "big.csv": csv_text}[name], name)
    load([{"text": "so that imports are not counted"}])

    tracemalloc.start()
    result = load(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert result.skipped == 1_999
    assert peak < path.stat().st_size * 0.75


@pytest.mark.parametrize("text", ["5 €", "a – b", "“Ação” — não é já", "été à Noël où ça"])
def test_a_short_windows_text_is_not_mistaken_for_another_encoding(load, texts, text):
    load(f"text\n{text}\n".encode("cp1252"), "a.csv")

    assert texts() == [text]
