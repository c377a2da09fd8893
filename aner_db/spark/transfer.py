"""What passes between Spark and the driver: counts of distinct values one way, and lookups the other."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from operator import and_, or_
from typing import NamedTuple, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aner_db.errors import InputError, LimitError, counted, printable
from aner_db.sources import arrays
from aner_db.sources.identity.keys import missing_rows, to_text
from aner_db.spark.fields import Field, spare_name

_MOST_BROADCAST_BYTES = 2**27

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Counts(NamedTuple):
    """Each combination of values that some fields have, exactly as Spark holds it, and its rows."""

    values: list[pa.Array]
    rows: np.ndarray


_remembered: WeakKeyDictionary[DataFrame, tuple[list[str], Counts]] = WeakKeyDictionary()


class Joined(NamedTuple):
    """A frame with the `spare` columns that `column` is computed from."""

    frame: DataFrame
    column: Column
    spare: tuple[str, ...] = ()


def translating_errors(call: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @functools.wraps(call)
    def translating(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return call(*args, **kwargs)
        except AnalysisException as error:
            found = printable(str(error).partition("\n")[0][:400])
            raise InputError("Spark cannot use the frame as asked.", found=found) from error
        except Exception as error:
            if "spark.driver.maxResultSize" not in str(error):
                raise
            raise LimitError(
                "the counts of the groups and classes are too large for the driver.",
                found="more than spark.driver.maxResultSize.",
                fix="load with buckets=, such as 4096, or raise that setting.",
            ) from error

    return translating


def count_values(frame: DataFrame, fields: Sequence[Field]) -> Counts:
    keys = [field.exact.alias(f"key_{n}") for n, field in enumerate(fields)]
    *values, rows = (arrays.plain(c).combine_chunks() for c in frame.groupBy(*keys).count().toArrow().columns)
    return Counts(values, arrays.to_numpy(rows))


def remember(frame: DataFrame, fields: Sequence[Field], counts: Counts) -> None:
    _remembered[frame] = [field.name for field in fields], counts


def recall_or_count(frame: DataFrame, fields: Sequence[Field]) -> Counts:
    """The frame that was loaded is not counted again. If its files have changed, `or_changed` notices."""
    names, counts = _remembered.get(frame, ([], None))
    if counts is None or any(field.name not in names for field in fields):
        return count_values(frame, fields)
    keys = {f"key_{n}": counts.values[names.index(field.name)] for n, field in enumerate(fields)}
    table = pa.table({**keys, "rows": arrays.from_numpy(counts.rows)})
    summed = table.group_by(list(keys), use_threads=False).aggregate([("rows", "sum")])
    *values, rows = (summed[name].combine_chunks() for name in (*keys, "rows_sum"))
    return Counts(values, arrays.to_numpy(rows))


def has_missing(counts: Counts) -> bool:
    return any(len(missing_rows(values)) for values in counts.values)


def refuse_missing(frame: DataFrame, keys: Sequence[Field], label: Field | None = None) -> None:
    """One pass over the frame, which raises unless every row has every value."""
    fields = [*keys, label] if label else keys
    gaps = frame.where(functools.reduce(or_, (field.is_missing for field in fields)))
    [counts] = gaps.select(*(F.count_if(field.is_missing) for field in fields)).collect()
    for field, count in zip(fields, counts, strict=True):
        noun = "label" if field is label else "key"
        if count:
            raise InputError(
                f"{field.what} has {counted(count, f'missing {noun}')}.",
                found="a null, a NaN or empty text.",
                fix=f"give every row a {noun}, as with coalesce(), or filter out the rows that have none.",
            )


def decoded(values: pa.Array, field: Field) -> pa.Array:
    """Text, where `Field.exact` gave bytes."""
    if field.kind != "text":
        return values
    return to_text(values, field.what, "convert them to text, as with hex().")


def look_up(frame: DataFrame, fields: Sequence[Field], keys: Sequence[pa.Array], found: pa.Array) -> Joined:
    """For each row, the entry of `found` at the place where the distinct `keys` are its own; else null."""
    names = [spare_name() for _ in (*fields, found)]
    types = [column.dataType for column in frame.select(*(field.exact for field in fields)).schema]
    types.append(T.StringType() if arrays.is_text(found.type) else T.IntegerType())
    table = pa.table([*keys, found], names)
    lookup = frame.sparkSession.createDataFrame(table, T.StructType(list(map(T.StructField, names, types))))
    if table.nbytes <= _MOST_BROADCAST_BYTES:  # spares the frame a shuffle
        lookup = F.broadcast(lookup)
    matches = functools.reduce(
        and_, (field.exact == F.col(name) for field, name in zip(fields, names, strict=False))
    )
    return Joined(frame.join(lookup, matches, "left"), F.col(names[-1]), tuple(names))


def or_changed(found: Column) -> Column:
    """A frame is read again by each action. A key that has appeared since must not drop out in silence."""
    message = (
        "aner_db: the frame has a key that it did not have when it was counted. Load it again, extend() the "
        "split if that does not know the key, and call assign() or rows() again."
    )
    return F.coalesce(found, F.raise_error(message))
