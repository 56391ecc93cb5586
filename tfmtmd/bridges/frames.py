"""Tags a column of a pandas or a Spark data frame, and gives each span a row."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfmtmd import errors
from tfmtmd.errors import UserError
from tfmtmd.tagging.results import SPAN_FIELDS, renamed

if TYPE_CHECKING:
    import pandas
    import pyspark.sql

    from tfmtmd.serving.client import Client
    from tfmtmd.tagging.tagger import Tagger

# The type of each of `SPAN_FIELDS`.
_NUMPY_TYPES = ("object", "int64", "int64", "object", "object", "float64")
_SPARK_TYPES = ("string", "long", "long", "string", "string", "double")


def tag_pandas(
    tagger: "Tagger | Client",
    frame: "pandas.DataFrame",
    text_field: str,
    task: str | None = None,
    domain: str | None = None,
) -> "pandas.DataFrame":
    """Returns a row for each span: its text's index and other columns, then a `TaggedSpan`'s.

    A missing text has no spans. A column named like one of a span's gets the prefix `input_`.

    Args:
        tagger: What tags.
        frame: The texts, and whatever goes with them.
        text_field: The column to tag.
        task: As in `Tagger.tag`.
        domain: Likewise.
    """
    if not hasattr(frame, "columns"):
        raise TypeError(f"`frame` must be a DataFrame; received {type(frame).__name__}.")
    _check_field(text_field, list(frame.columns))
    texts = frame[text_field].astype(object)
    texts = texts.where(texts.notna(), "").tolist()
    for label, text in zip(frame.index, texts, strict=True):
        if not isinstance(text, str | list | np.ndarray):
            raise UserError(f"Row {label!r}: {text_field!r} is {text!r:.60}, which is no text.")
    tagged = tagger.tag(texts, task, domain)
    rows = frame.drop(columns=text_field).iloc[np.arange(len(frame)).repeat([*map(len, tagged)])]
    rows = rows.rename(columns=renamed(rows.columns, SPAN_FIELDS))
    for name, kind in zip(SPAN_FIELDS, _NUMPY_TYPES, strict=True):
        values = [getattr(span, name) for spans in tagged for span in spans]
        rows[name] = np.array(values, kind)
    return rows


def tag_spark(
    tagger: "Tagger",
    frame: "pyspark.sql.DataFrame",
    text_field: str,
    task: str | None = None,
    domain: str | None = None,
) -> "pyspark.sql.DataFrame":
    """Does what `tag_pandas` does, lazily and on Spark's workers, which need tfmtmd installed.

    The tagger is broadcast, so they need not see its folder, and each loads it once.
    """
    from pyspark.sql import types

    _check_field(text_field, frame.columns)
    kind = frame.schema[text_field].dataType
    if not isinstance(getattr(kind, "elementType", kind), types.StringType):
        raise UserError(f"{text_field!r} is {kind.simpleString()}, which is no text.")
    tagger.tag([], task, domain)  # Checks the names here, rather than on every worker.
    shared = frame.sparkSession.sparkContext.broadcast(tagger)

    # Plain names cross over, since Spark reads a dot in a name as a path.
    fields = {f"_{index}": field for index, field in enumerate(frame.schema.fields)}
    sent = frame.toDF(*fields).select(*(_sent(name, field) for name, field in fields.items()))
    own = sent.columns[frame.columns.index(text_field)]
    schema = types.StructType([field for field in sent.schema.fields if field.name != own])
    for name, spark_type in zip(SPAN_FIELDS, _SPARK_TYPES, strict=True):
        schema.add(name, spark_type)
    spans = sent.mapInPandas(functools.partial(_tag_batches, shared, own, task, domain), schema)

    del fields[own]
    kept = [field.name for field in fields.values()]
    names = renamed(kept, [name for name in kept if name.lower() in SPAN_FIELDS])
    restored = (_restored(x, f).alias(names.get(f.name, f.name)) for x, f in fields.items())
    return spans.select(*restored, *SPAN_FIELDS)


def _sent(name: str, field: Any) -> Any:
    """Returns a column in a form that pandas leaves as it is.

    pandas would turn integers with gaps into floats and NaN into null, and shift or refuse times.
    """
    from pyspark.sql import functions, types

    def as_string(kind: Any) -> Any:
        if isinstance(kind, types.TimestampType | types.UserDefinedType):
            raise UserError(
                f"{field.name!r} holds a {kind.simpleString()} that cannot pass through pandas "
                "unchanged. Leave it out, and join it to the spans by an id."
            )
        return (
            kind if isinstance(kind, types.BinaryType | types.VariantType) else types.StringType()
        )

    if isinstance(field.dataType, types.TimestampType):
        return functions.unix_micros(name).cast("string").alias(name)
    return functions.col(name).cast(_with_leaves(field.dataType, as_string))


def _restored(name: str, field: Any) -> Any:
    from pyspark.sql import functions, types

    if isinstance(field.dataType, types.TimestampType):
        return functions.timestamp_micros(functions.col(name).cast("long"))
    return functions.col(name).cast(_with_leaves(field.dataType, lambda kind: kind))


def _with_leaves(kind: Any, change: Callable[[Any], Any]) -> Any:
    """Rebuilds a type of Spark's with its plain values changed. Any part may then be null."""
    from pyspark.sql import types

    match kind:
        case types.ArrayType():
            return types.ArrayType(_with_leaves(kind.elementType, change))
        case types.MapType():
            return types.MapType(kind.keyType, _with_leaves(kind.valueType, change))
        case types.StructType():
            parts = ((each.name, _with_leaves(each.dataType, change)) for each in kind.fields)
            return types.StructType([types.StructField(*part) for part in parts])
    return change(kind)


def _tag_batches(
    shared: Any, field: str, task: str | None, domain: str | None, batches: Iterable[Any]
) -> Iterator["pandas.DataFrame"]:
    return (tag_pandas(shared.value, batch, field, task, domain) for batch in batches)


def _check_field(name: str, columns: Sequence[Any]) -> None:
    if name not in columns:
        raise errors.unknown("text_field", name, map(str, columns))
    if columns.count(name) > 1:
        raise UserError(f"Two columns are {name!r}. Rename one.")
