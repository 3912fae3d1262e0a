"""The DuckDB views. They name no single file, so a connection that stays open sees each new publish."""

import glob
import inspect
import json
from collections.abc import Iterable

import duckdb

from memsync_pipeline.warehouse.catalog import SOURCES, VIEWS
from memsync_pipeline.warehouse.layout import MARKER, Layout
from memsync_pipeline.warehouse.tables import KEY, PUBLISH, View


def keys_table(kind: str) -> str:
    return f"_{kind}_keys"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def current_rows(layout: Layout) -> dict[str, str]:
    """For each stored table, a subquery for the rows that the newest visible publish of their key wrote."""

    def files(name: str) -> str:
        return _literal(f"{glob.escape(layout.publishes.as_posix())}/*/{name}")

    def scan(table: str) -> str:
        return f"read_parquet({files(f'{table}-*.parquet')}, hive_partitioning = false)"

    # now() is fixed for a whole query, so all the views in it agree on the publish, however late each lists the files.
    folder = rf"'(\d+)-(\d+)[/\\]{MARKER}$'"
    visible = f"""
        SELECT coalesce(max(CAST(regexp_extract(file, {folder}, 1) AS BIGINT)),
                        error('The warehouse was compacted after this transaction began. Run the query again.'))
        FROM glob({files(MARKER)}) WHERE CAST(regexp_extract(file, {folder}, 2) AS BIGINT) <= epoch_ms(now())"""

    def current(table: str, keys: str) -> str:
        # The oldest publish replaces nothing and holds most keys. Leaving it out saves 0.3 s a million rows.
        oldest = f"(SELECT min({PUBLISH}) FROM {keys})"
        return f"""(SELECT stored.* FROM {scan(table)} stored ANTI JOIN (
            SELECT {KEY}, max({PUBLISH}) AS {PUBLISH} FROM {keys}
            WHERE {PUBLISH} > {oldest} AND {PUBLISH} <= ({visible}) GROUP BY {KEY}
        ) later ON later.{KEY} = stored.{KEY} AND later.{PUBLISH} > stored.{PUBLISH}
        WHERE stored.{PUBLISH} BETWEEN {oldest} AND ({visible}))"""

    return {table: current(table, scan(keys_table(source.kind))) for source in SOURCES for table in source.tables}


def create_views(connection: duckdb.DuckDBPyConnection, layout: Layout, views: Iterable[View] = VIEWS) -> None:
    tables = current_rows(layout)
    for view in views:
        columns = view.schema.to_schema().columns
        names = ", ".join(f'"{name}"' for name in columns)
        statements = [
            f"CREATE VIEW {view.name} AS SELECT {names} FROM ({view.query.format_map(tables)})",
            f"COMMENT ON VIEW {view.name} IS {_literal(inspect.getdoc(view.schema) or '')}",
            *(
                f'COMMENT ON COLUMN {view.name}."{name}" IS {_literal(c.description or "")}'
                for name, c in columns.items()
            ),
        ]
        connection.execute(";\n".join(statements))


def write_database(layout: Layout) -> None:
    """Replace warehouse.duckdb by rename: opening it would wait for every analyst who has it open."""
    draft = layout.root / "views.duckdb"
    for leftover in layout.root.glob("views.duckdb*"):
        leftover.unlink()
    # BI tools embed DuckDB 1.x, which cannot open a file in the newer storage format.
    with duckdb.connect(draft, config={"storage_compatibility_version": "v1.0.0"}) as connection:
        connection.execute("BEGIN")
        create_views(connection, layout)
        connection.execute("COMMIT")
    draft.replace(layout.database)
    layout.stamp.write_text(json.dumps(layout.expected_stamp()), encoding="utf-8")
