import json

import pytest

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.readers import archives

NOTES = """---
user_id: 007
about: Ivo: the rower
---
# Ivo

He rows **every** morning,
except in [winter](https://example.com).

## Allergies

- Shellfish
- ~~Takes no milk~~

## 2026-05-04

| Boat | State |
|---|---|
| Skiff | Needs paint |

```sh
not a memory
```
"""
NYGARD = "# {n}. A queue\n\n## Status\n\n{status}\n\n## Context\n\nWe lose jobs.\n\n## Decision\n\nUse it."
MADR = """---
status: accepted
---
# Choose a queue

## Context and Problem Statement

Jobs are lost at restarts.

## Considered Options

* Redis
* Redis Streams

## Decision Outcome

Chosen option: "Redis Streams", because it keeps jobs.

## Pros and Cons of the Options

### Redis

* Bad, because a list forgets.
"""


@pytest.mark.parametrize("saved", [NOTES.encode(), NOTES.replace("\n", "\r\n").encode("utf-16")])
def test_each_paragraph_bullet_and_table_row_is_a_memory_in_its_context(load, query, saved):
    load(saved, "MEMORY.md")

    assert query("SELECT user_id, text, substr(created_at, 1, 10) FROM memories ORDER BY memory_id") == [
        ("007", "He rows every morning, except in winter.", None),
        ("007", "Allergies: Shellfish", None),
        ("007", "Boat: Skiff; State: Needs paint", "2026-05-04"),
    ]
    metadata = json.loads(query("SELECT metadata FROM memories WHERE text LIKE '%Shellfish'")[0])
    assert (metadata["headings"], metadata["about"]) == (["Ivo", "Allergies"], "Ivo: the rower")


def test_loading_an_edited_folder_changes_only_what_changed_in_it(load, save, texts):
    load("- Kept elsewhere", "other/a.md")
    folder = save("- Rows\n- Sings\n", "bank/a.md").parent
    dropped = save("Paints", "bank/more/b.md")
    load(folder)
    save("- Bakes\n- Rows\n", "bank/a.md")
    dropped.unlink()

    result = load(folder)

    assert (result.added, result.edited, result.deleted, result.unchanged) == (1, 0, 2, 1)
    assert texts() == ["Bakes", "Kept elsewhere", "Rows"]
    save("", "bank/a.md")
    with pytest.raises(InvalidInput, match="--confirm-deletes"):
        load(folder)


def test_a_folder_past_the_limit_is_refused(load, save, monkeypatch):
    monkeypatch.setattr(archives, "MAX_FILES", 1)
    save("Rows", "bank/a.md")

    with pytest.raises(InvalidInput, match="more than 1 files"):
        load(save("Sings", "bank/b.md").parent)


def test_decision_records_get_the_standing_that_their_status_states(load, save, engine, query):
    statuses = ["Superseded by [Cron](0002-b.md)", "Superseded by ADR-0005", "Partly superseded by ADR 5", "Rejected"]
    for n, status in enumerate(statuses, 1):
        save(NYGARD.format(n=n, status=status), f"adr/000{n}-{'abcd'[n - 1]}.md")

    load(save(MADR, "adr/0005-e.md").parent)
    engine.refresh()

    standings = query("SELECT source_id, standing FROM memories JOIN standings USING (memory_id) WHERE is_decision = 1")
    assert dict(standings) == {"0001-a": "superseded", "0002-b": "superseded", "0003-c": "contested", "0005-e": "holds"}
    meta = json.loads(query("SELECT meta FROM memories WHERE source_id = '0005-e'")[0])
    assert meta["rationale"] == "Jobs are lost at restarts."
    assert meta["alternatives"] == [
        {"option": "Redis", "reason": "Bad, because a list forgets."},
        {"option": "Redis Streams", "chosen": True},
    ]


def test_loose_front_matter_and_tags_around_notes_lose_nothing(load, texts):
    load("---\ndate: Spring 2026\nimportance: high\n---\n<likes>\n- Rows at dawn\n- Naps\n</likes>\n<!-- x -->", "a.md")

    assert texts() == ["Naps", "Rows at dawn"]


@pytest.mark.parametrize(
    "head",
    [
        "# Use Perl\n\n**Status:** Superseded by ADR-2\n**Date:** 4 November 2021",
        "# Use Perl\n\n| Field | Value |\n|---|---|\n| **Status** | Superseded by ADR-2 |\n| Date | 2021-11-04 |",
        "---\nstatus: superseded\nsuperseded_by: [0002-go.md]\ndate: 2021-11-04 (revised later)\n---\n# Use Perl",
    ],
)
def test_a_records_date_and_successor_are_read_wherever_they_stand(load, save, query, head):
    save("# Use Go\n\nStatus: accepted\n\n## Decision\n\nGo.", "adr/0002-go.md")

    load(save(f"{head}\n\n## Decision\n\nPerl.", "adr/0001-perl.md").parent)

    [(at, meta)] = query("SELECT created_at, meta FROM memories WHERE source_id = '0001-perl'")
    assert at.startswith("2021-11-04") and '"chose_over"' in meta and '"0002-go"' in meta
