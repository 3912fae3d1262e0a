"""Rules of the layout that import-linter cannot check."""

import ast
import re
from pathlib import Path

import memsync_pipeline

PACKAGE = Path(memsync_pipeline.__file__).parent
NEEDS_AN_EXTRA = "memsync_pipeline.interfaces.grpc_api"


def test_only_commands_import_our_own_modules_inside_a_function():
    hidden = {
        f"{path.relative_to(PACKAGE)}:{node.lineno}"
        for path in PACKAGE.rglob("*.py")
        if not path.is_relative_to(PACKAGE / "interfaces" / "cli")
        and re.search(rb"  (from|import) memsync", path.read_bytes())
        for function in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom)
        if "memsync_pipeline" in (line := ast.unparse(node)) and NEEDS_AN_EXTRA not in line
    }

    assert sorted(hidden) == []


def test_only_the_store_knows_which_database_it_is_on():
    knowing = {
        path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py") if b"is_sqlite" in path.read_bytes()
    }

    assert knowing == {"store"}


def files_with(pattern):
    return {
        str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.py") if re.search(pattern, path.read_text("utf-8"))
    }


def test_one_module_writes_memories():
    assert files_with(r'(INTO|UPDATE|DELETE FROM) memories\b|(insert|_row)\((db, )?"memories"') == {"store/writes.py"}


def test_only_the_pipeline_runs_a_stage():
    stages = r"enrich import enrich\b|import .*\bforget_enrichment|snapshots\.commit import|pipeline import stages"

    assert {name.partition("/")[0] for name in files_with(stages)} == {"pipeline"}
