"""Reads Parquet, with the names that Hugging Face's `datasets` stores for numbered labels."""

import json
from typing import Any

from tfmtmd.corpus.formats import json_records
from tfmtmd.corpus.formats.base import Content, LabelledFile
from tfmtmd.errors import UserError
from tfmtmd.io import compression
from tfmtmd.io.records import Record
from tfmtmd.text.spans import UNKNOWN


def matches(file: LabelledFile) -> bool:
    return file.kind == "parquet"


def parse(file: LabelledFile) -> Content:
    rows, features = _rows(file)
    found = [Record(n, f"line {n}", _named(row, features)) for n, row in enumerate(rows, 1)]
    return json_records.parse(found, file.options, file.diagnostics)


def _rows(file: LabelledFile) -> tuple[list[dict[str, Any]], Any]:
    import pyarrow.parquet

    if file.data.strip() and not matches(file):
        raise UserError(f"{file.name} is not a Parquet file. Drop format=.")
    if not file.data.strip():
        return [], None
    try:
        stored = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(file.data))
        groups = map(stored.metadata.row_group, range(stored.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        compression.check_expansion(len(file.data), size, file.name, "write it as JSON Lines")
        info = json.loads((stored.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        return stored.read().to_pylist(), info.get("info", {}).get("features")
    except UserError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, AttributeError, OverflowError) as error:
        raise UserError(
            f"{file.name} is not a whole Parquet file ({error!s:.100}). Download or copy it again."
        ) from None


def _named(value: Any, feature: Any) -> Any:
    """Replaces the numbers of each `ClassLabel` by its names. -1 stands for no label."""
    if isinstance(feature, list) and feature:  # An older spelling of a list of one feature.
        feature = {"_type": "List", "feature": feature[0]}
    if not isinstance(feature, dict):
        return value
    if isinstance(names := feature.get("names"), list) and type(value) is int:
        return UNKNOWN if value == -1 else names[value] if 0 <= value < len(names) else value
    if isinstance(value, list):
        return [_named(item, feature.get("feature")) for item in value]
    if not isinstance(value, dict):
        return value
    if feature.get("_type") == "Sequence" and all(isinstance(v, list) for v in value.values()):
        # A sequence of objects is stored as an object of lists.
        items = (dict(zip(value, each, strict=True)) for each in zip(*value.values(), strict=False))
        return [_named(item, feature.get("feature")) for item in items]
    return {key: _named(item, feature.get(key)) for key, item in value.items()}
