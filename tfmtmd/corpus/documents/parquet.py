"""Streams the rows of a Parquet file as records that JSON can hold."""

import base64
import io
import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from tfmtmd.corpus.documents.records import Group, document_of, no_such_field
from tfmtmd.errors import UserError
from tfmtmd.io import compression

_ROWS_PER_READ = 1024
_SPELT_BY_ARROW = (pa.types.is_timestamp, pa.types.is_date, pa.types.is_time, pa.types.is_decimal)


def read_parquet(
    file: io.BufferedIOBase, name: str, field: str, progress: compression.Progress
) -> Iterator[Group]:
    """Reports its `progress` as a share of the rows."""
    try:
        # Spark's timestamps go beyond the years that nanoseconds can count.
        table = pa.parquet.ParquetFile(file, buffer_size=1 << 20, coerce_int96_timestamp_unit="us")
        if field not in table.schema_arrow.names:
            raise no_such_field(name, field, table.schema_arrow.names)
        ranges, done = _ranges(table.schema_arrow), 0
        names = [*ranges, *table.schema_arrow.names]
        for batch in table.iter_batches(_ROWS_PER_READ, use_threads=False):
            columns: list[Any] = [own[done : done + len(batch)] for own in ranges.values()]
            columns += map(_values, batch.columns, (own == field for own in batch.schema.names))
            rows = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
            yield [
                document_of(f"{name}, row {n}", n, x, field) for n, x in enumerate(rows, done + 1)
            ]
            done += len(batch)
            progress(len(batch) / table.metadata.num_rows)
    except UserError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UserError(f"{name} cannot be read as Parquet ({error}). Write it again.") from None


def _ranges(schema: Any) -> dict[str, range]:
    """Of a named index that rises evenly, pandas writes only the ends."""
    indices = (schema.pandas_metadata or {}).get("index_columns", ())
    return {
        each["name"]: range(each["start"], each["stop"], each["step"])
        for each in indices
        if isinstance(each, dict) and each["name"] not in (None, *schema.names)
    }


def _values(column: Any, is_text: bool) -> list[Any]:
    kind = column.type
    holds_bytes = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
    if (is_text and holds_bytes) or any(test(kind) for test in _SPELT_BY_ARROW):
        return column.cast(pa.large_string()).to_pylist()
    is_plain = pa.types.is_string(kind) or pa.types.is_integer(kind)
    return column.to_pylist() if is_plain else list(map(_plain, column.to_pylist()))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)
