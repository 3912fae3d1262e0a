"""Parquet files, a few rows at a time."""

from collections.abc import Iterator
from typing import IO, Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.columns import VECTORS, plain_name
from memsync_pipeline.ingest.source import Numbered, Table

_BATCH_ROWS = 1_000
_BUFFER_BYTES = 2**20


def read_parquet(name: str, file: IO[bytes]) -> Table:
    return Table(name, _rows(name, file), "Parquet", "row")


def _rows(name: str, file: IO[bytes]) -> Iterator[Numbered]:
    import pyarrow as pa  # slow to import
    import pyarrow.parquet as pq

    try:
        parquet = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        # pandas stores its row numbers as __index_level_0__.
        columns = [
            column
            for column in parquet.schema_arrow.names
            if plain_name(column) not in VECTORS and not column.startswith("__index_level_")
        ]
        position = 0
        for batch in parquet.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False):
            for cells in zip(*map(_values, batch.columns), strict=True):
                position += 1
                yield position, dict(zip(batch.schema.names, cells, strict=True))
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise InvalidInput(f"{name} is a Parquet file that is damaged or cut off. Export it again.") from None


def _values(column: Any) -> list[Any]:
    import pyarrow as pa

    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
    elif pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # 0.8, not 0.800000011920929
    return [_readable(cell) if type(cell) is bytes else cell for cell in column.to_pylist(maps_as_pydicts="lossy")]


def _readable(cell: bytes) -> str:
    """Some writers keep text as bytes. A hash or a binary id must not cost its row."""
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()
