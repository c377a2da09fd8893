"""A frame as a table of counts: a row for each group and class, weighted by the rows that it stands for."""

from __future__ import annotations

import contextlib
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aner_db.api import loading
from aner_db.api.views import Dataset
from aner_db.arguments import whole_number
from aner_db.errors import InputError, collecting_doubts, counted, doubt, listed, quoted
from aner_db.facade import unwrap
from aner_db.limits import Limits
from aner_db.records.keys import COUNT_COLUMN
from aner_db.sources import arrays
from aner_db.sources.arrays import pc
from aner_db.sources.names import fold_name
from aner_db.spark.buckets import DEFAULT_BUCKETS, Buckets
from aner_db.spark.fields import Field, checked_frame, group_fields, id_fields, label_field
from aner_db.spark.spelling import spelled
from aner_db.spark.transfer import (
    Counts,
    count_values,
    decoded,
    has_missing,
    refuse_missing,
    remember,
    translating_errors,
)

_WHERE = "the frame"


@translating_errors
def load(
    frame: DataFrame,
    *,
    groups: Any = None,
    id: Any = None,
    label: str | None = None,
    buckets: int | None = None,
    registry: loading.RegistryLike = None,
    may_share: str | Sequence[str] = (),
    role: str = "unassigned",
    namespace: str | None = None,
    limits: Limits | None = None,
) -> Dataset:
    """Count a frame's rows by group and class. The result is split, audited and recorded like any Dataset.

    `groups` and `id` name columns, in the forms of `aner_db.load`. With `buckets`, or with only an id, the
    groups are that many buckets of the key's SHA-256. An id beside groups is only checked to be unique.
    """
    frame = checked_frame(frame, _WHERE)
    keys, ids = group_fields(frame, groups, _WHERE), id_fields(frame, id, _WHERE)
    labels = None if label is None else label_field(frame, label, _WHERE)
    size = _bucket_count(buckets, keys, ids, limits)
    with collecting_doubts() as doubts:
        if keys and ids:
            _require_unique(frame, ids)
        if size:
            fields, counts = _count_buckets(frame, next(iter(keys.values()), ids), labels, size)
            keys = {fields[0].name: (fields[0],)}
        else:
            fields, counts = _count_groups(frame, keys, labels)
        table = _in_key_order(fields, counts)
        data = loading.load(
            table,
            groups={name: tuple(field.name for field in parts) for name, parts in keys.items()},
            label=labels.name if labels else None,
            weight=table.column_names[-1],
            registry=registry,
            may_share=may_share,
            role=role,
            namespace=namespace,
            limits=limits,
        )
        view = unwrap(data)
        if not size and any(
            len(k.annotation.texts) == counts.rows.sum() > 1 for k in view.context.keys_of_groups
        ):
            doubt(
                "shared_groups",
                "every group has one row, so the groups keep nothing together.",
                fix="name the column that rows share, such as the patient; a unique key belongs in id=.",
            )
    return Dataset(view.changed(doubts=tuple(dict.fromkeys(doubts))))


def _bucket_count(
    buckets: object, keys: Mapping[str, Sequence[Field]], ids: Sequence[Field], limits: object
) -> int | None:
    if not keys and not ids:
        raise InputError(
            "the rows of a Spark frame have no order to be known by, so they need a key.",
            fix="name a column with groups=, or one of unique keys with id=.",
        )
    if buckets is None:
        return None if keys else DEFAULT_BUCKETS
    if len(keys) > 1:
        raise InputError(
            f"buckets are for one key, and groups names {listed(keys)}.",
            found="buckets of two keys would link nearly all rows in one chain.",
            fix='leave buckets out, or name one key. A composite is one: {"visit": ("site", "number")}.',
        )
    size = whole_number(buckets, "buckets", 2)
    (limits if isinstance(limits, Limits) else Limits()).require("source_rows", size, "the number of buckets")
    return size


def _require_unique(frame: DataFrame, ids: Sequence[Field]) -> None:
    keyed, key, _ = spelled(frame, ids, "shared_rows")
    faults = keyed.groupBy(key.alias("id")).count().where((F.col("count") > 1) | F.col("id").isNull())
    if found := faults.orderBy("id").take(3):
        refuse_missing(frame, ids)
        raise InputError(
            f"the id {listed(field.name for field in ids)} of the frame must be unique, but has repeated "
            "values.",
            found="; ".join(f"{quoted(text)} in {counted(count, 'row')}" for text, count in found) + ".",
            fix="name a column that is unique, or remove the repeats. A key that rows share is a group.",
        )


def _count_groups(
    frame: DataFrame, keys: Mapping[str, Sequence[Field]], label: Field | None
) -> tuple[list[Field], Counts]:
    parts = [field for key in keys.values() for field in key]
    fields = list({field.name: field for field in (*parts, *filter(None, [label]))}.values())
    counts = _complete(count_values(frame, fields), frame, parts, label)
    remember(frame, fields, counts)
    return fields, counts


def _count_buckets(
    frame: DataFrame, key: Sequence[Field], label: Field | None, size: int
) -> tuple[list[Field], Counts]:
    _doubt_numbering(frame, key)
    buckets = Buckets.of_fields(key, size)
    keyed, bucket, _ = buckets.of_rows(frame, key)
    fields = [Field(buckets.name, bucket, T.LongType(), _WHERE), *filter(None, [label])]
    return fields, _with_empty_buckets(_complete(count_values(keyed, fields), frame, key, label), size)


def _complete(counts: Counts, frame: DataFrame, keys: Sequence[Field], label: Field | None) -> Counts:
    if not len(counts.rows):
        raise InputError("the frame has no rows.")
    if has_missing(counts):
        refuse_missing(frame, keys, label)
    return counts


def _doubt_numbering(frame: DataFrame, key: Sequence[Field]) -> None:
    """Any key has a bucket, so nothing else would show that a row has another key in the next action."""
    with contextlib.redirect_stdout(io.StringIO()) as plan:
        frame.select(*(field.column for field in key)).explain()
    if found := re.search(r"\b(monotonically_increasing_id|uuid)\(", plan.getvalue()):
        doubt(
            "shared_groups",
            f"the key depends on {found[1]}(), so a row may change its part with the layout of the frame.",
            fix="write the frame with its keys, and load what you read back.",
        )


def _with_empty_buckets(counts: Counts, size: int) -> Counts:
    """New keys may fall into these, so each gets a row of weight 0, in the commonest class."""
    buckets, *labels = counts.values
    empty = np.setdiff1d(np.arange(size), arrays.to_numpy(buckets))
    values = [pa.concat_arrays([buckets, arrays.from_numpy(empty)])]
    for classes in labels:
        totals = (
            pa.table({"class": classes, "rows": counts.rows}).group_by("class").aggregate([("rows", "sum")])
        )
        commonest = totals.sort_by([("rows_sum", "descending"), ("class", "ascending")])["class"][0]
        values.append(pa.concat_arrays([classes, pa.repeat(commonest, len(empty))]))
    return Counts(values, np.pad(counts.rows, (0, len(empty))))


def _in_key_order(fields: Sequence[Field], counts: Counts) -> pa.Table:
    names, weight = [field.name for field in fields], COUNT_COLUMN
    while weight in map(fold_name, names):
        weight += "_"
    values = list(map(decoded, counts.values, fields))
    places = list(map(str, range(len(values))))  # Arrow would read a dot in a name as a path
    order = pc.sort_indices(pa.table(values, places), [(place, "ascending") for place in places])
    return pa.table([*values, arrays.from_numpy(counts.rows)], [*names, weight]).take(order)
