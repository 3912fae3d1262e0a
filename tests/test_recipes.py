"""The three recipes of docs/architecture.md, followed in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import memsync_pipeline
from tests.pipeline.builders import everyday

KIND = """
from memsync_pipeline.synthesis.drafts import Point

def question_points(survey, groups):
    for memory in survey.sample.citable:
        if memory.text.endswith("?"):
            yield Point("question", (memory.memory_id,), "An open question", memory.text, [memory.memory_id], 0.9, "")
"""
IMPORTER = """
from memsync_pipeline.ingest.importers.conversion import converted
from memsync_pipeline.ingest.source import Source

def matches(row, table):
    return "jotted" in row

def sources(store, table, options):
    yield converted(Source(table, "jotter"), "Jotter", options, lambda row: [{"id": "j", **row["jotted"]}])
"""
EDITS = {
    "model/snapshot.py": {
        "INSIGHT_KINDS = {": '"question": Kind("questions", "Questions", "questions:question_points", 5),',
        "InsightList = Literal[": '"questions", ',
        "    trackers: list[Insight]\n": "    questions: list[Insight]\n",
    },
    "ingest/importers/__init__.py": {"importers import (": "jotter,", "Importer] = {": '"jotter": jotter,'},
    "model/memory.py": {
        '"A list of labels.")] = None\n': '    mood: Annotated[Prose | None, InputField("label", "Mood.")] = None\n'
    },
    "store/migrations/upgrade.py": {'REVISIONS = ("0001", "0002"': ', "0003"'},
}
MIGRATION = """
from alembic import op
from memsync_pipeline.store.migrations.scripts import add_input_field

revision, down_revision = "0003", "0002"

def upgrade():
    add_input_field(op.get_bind(), "mood")
"""
USE = """
import json, pathlib
from memsync_pipeline import Engine, Scope
from memsync_pipeline.interfaces.report import render_report
from memsync_pipeline.interfaces.snapshot_text import snapshot_text
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.store import open_store
from memsync_pipeline.store.memories import get_record
from memsync_pipeline.why.history import memory_history
from tests.pipeline.builders import everyday

ana, file = Scope("acme", "u1"), pathlib.Path("jots.jsonl")
with Engine() as engine, open_store() as store:
    assert verify(store) == [] and engine.snapshot(*ana)["questions"] == []
    assert engine.ingest(everyday(8)).unchanged == 8
    for mood in ("calm", "tense"):
        file.write_text(json.dumps({"jotted": {"text": "Who waters the garden in May?", "mood": mood}}))
        assert engine.ingest(file, tenant="acme", user="u1").changed == 1
    assert get_record(store, ana, "j")["memsync"]["mood"] == "tense"
    assert memory_history(store, ana, "j")[-1]["diff"] == {"mood": {"old": "calm", "new": "tense"}}

    assert "An open question" in snapshot_text(engine.snapshot(*ana))
    assert "An open question" in render_report(store, ana, None)
    assert engine.sql("SELECT title FROM insights WHERE kind = 'question'").rows() == [("An open question",)]
    assert "question" in {change["kind"] for change in engine.changes()}
    assert verify(store) == []
"""


@pytest.mark.first_pass
@pytest.mark.parametrize(
    "_run", [pytest.param(mark.name, marks=mark) for mark in (pytest.mark.e2e, pytest.mark.services)]
)
def test_a_kind_of_insight_an_importer_and_a_field_are_added_as_the_page_says(engine, tmp_path, _run):
    engine.ingest(everyday(8))
    engine.refresh()
    original = Path(memsync_pipeline.__file__).parent
    package = shutil.copytree(original, tmp_path / original.name)
    (package / "synthesis/questions.py").write_text(KIND)
    (package / "ingest/importers/jotter.py").write_text(IMPORTER)
    (package / "store/migrations/versions/0003_mood.py").write_text(MIGRATION)
    for name, additions in EDITS.items():
        source = (package / name).read_text()
        for place, addition in additions.items():
            source = source.replace(place, place + addition, 1)
        (package / name).write_text(source)

    path = os.pathsep.join(map(str, (tmp_path, Path(__file__).parents[1])))
    subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)
