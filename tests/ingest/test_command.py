import json
from pathlib import Path

import pytest

from memsync_pipeline.ingest.normalize.columns import OTHER_NAMES
from memsync_pipeline.ingest.normalize.schemas import FIELDS


def test_rejected_rows_give_status_3_and_can_be_listed(memsync, save):
    path = save("userId,content,mood\nana,Prefers tea,calm\nben,,\n", "export.csv")

    loaded = memsync("ingest", path)

    assert (loaded.returncode, loaded.stdout) == (3, f"{path}: 1 added, 1 rejected\n")
    for remark in (
        "userId -> user_id, content -> text, mood -> metadata",
        "tenant 'default'",
        "line 3: text is missing",
    ):
        assert remark in loaded.stderr
    (row,) = json.loads(memsync("rejected", path, "--json").stdout)
    assert (row["file"], row["line"], row["user_id"]) == (str(path), 3, "ben")
    assert memsync("rejected", "--clear").stdout == "Discarded 1 rejected row.\n"
    assert memsync("rejected").stdout == "No rejected rows.\n"


def test_a_file_that_fails_does_not_stop_the_next(memsync, save, tmp_path):
    files = [tmp_path / "absent.csv", save("who,what\nana,tea\n", "odd.csv"), save([{"text": "Prefers tea"}])]

    loaded = memsync("ingest", *files, "--json")

    report = json.loads(loaded.stdout)
    assert (loaded.returncode, report["added"]) == (1, 1)
    assert "No such file" in report["errors"][0]
    assert "--map text=COLUMN" in report["errors"][1]
    assert "'who', 'what'" in report["errors"][1]


def test_map_names_any_column_or_a_path_inside_one(memsync, save, query):
    path = save([{"who": "ana", "what": "Prefers tea", "extra": {"rank": 8}}])

    flags = ["--map", "text=what", "--map", "user_id=who", "--map", "importance=extra.rank", "--importance-scale", 10]

    assert memsync("ingest", path, *flags).returncode == 0
    assert query("SELECT user_id, text, importance FROM memories") == [("ana", "Prefers tea", 0.8)]
    assert "no column 'wat'" in memsync("ingest", path, "--map", "text=wat").stderr


@pytest.mark.parametrize("flags", [["--map", "text"], ["--kind", "dreams"], ["--tenant", ""], ["b.csv", "--complete"]])
def test_bad_usage_gives_status_2(memsync, flags):
    assert memsync("ingest", "a.csv", *flags).returncode == 2


def test_a_header_cannot_redraw_the_terminal(memsync, save):
    loaded = memsync("ingest", save("text,\x1b[2Jboo\nPrefers tea,1\n", "export.csv"))

    assert "\\x1b[2Jboo" in loaded.stderr


def test_the_manual_lists_every_field_and_column_name():
    page = (Path(__file__).parents[2] / "docs" / "ingest.md").read_text(encoding="utf-8")

    for fields in FIELDS.values():
        for name, column in fields.items():
            assert f"| `{name}` | {column.description} |" in page
    for field, names in OTHER_NAMES.items():
        assert f"| `{field}` | `{'`, `'.join(names)}` |" in page


def test_the_flags_reach_the_loader(memsync, save, query):
    path = save("id;date\nm1;03/04/2026 12:00\n", "a.csv")
    flags = ["--kind", "recalls", "--tenant", "acme", "--date-order", "dmy", "--timezone", "Asia/Tokyo"]

    assert memsync("ingest", path, *flags, "--format", "rows").returncode == 0
    assert query("SELECT tenant_id, source_id, at FROM recalls") == [("acme", "m1", "2026-04-03T03:00:00.000000Z")]
