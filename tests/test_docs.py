"""The docs' examples run, and the generated pages are current."""

import inspect
import re

import memsync_pipeline
from tests.answers.story import load_story
from tests.pipeline.builders import memory
from tools.reference_docs import DOCS, pages


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_generated_pages_are_current():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is out of date: run `make docs`"


def test_every_link_in_the_docs_leads_to_a_file():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_each_of_the_ten_questions_finds_its_answer(engine, store, home):
    load_story(engine, store)
    engine.ingest([memory("late", "Our only backup server is failing and we may lose the data.", user="u2")])
    engine.refresh(user="u2")
    expected = [
        "supplier",
        "cutover",
        "billing",
        "ship",
        "true",
        "risk-",
        "appeared",
        "market",
        "2026-05-04",
        "cutover",
    ]

    for query, word in zip(blocks("analysts.md", "sql"), expected, strict=True):
        assert word in engine.sql(query).write_json().lower(), query

    names = {}
    exec(blocks("analysts.md", "python")[0].replace(".memsync", str(home)), names)
    assert names["risks_per_tenant"]["tenant_id"].to_list() == ["acme"]


def test_the_python_example_prints_a_summary(home, capsys):
    exec(blocks("python.md", "python")[0], {})

    assert "sync window" in capsys.readouterr().out


def test_the_python_page_has_every_public_name_and_each_method_as_it_is_called():
    page = (DOCS / "python.md").read_text(encoding="utf-8")

    assert [name for name in memsync_pipeline.__all__ if not re.search(rf"`{name}\b", page)] == []
    for name, method in inspect.getmembers(memsync_pipeline.Engine, inspect.isfunction):
        if not name.startswith("_"):
            _, *parameters = inspect.signature(method).parameters.values()
            bare = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])
            assert f"`{name}{bare}`" in page
