"""Carries a split or a view back to the rows of a frame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aner_db.api.views import Dataset, Split
from aner_db.arguments import name_text, place
from aner_db.data.context import Context
from aner_db.data.view import view_of
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.facade import inner_of
from aner_db.records.keys import COUNTS, Annotation
from aner_db.records.plans import LEFT_OUT, Part
from aner_db.selection.parts import LEFT
from aner_db.sources import KEY_TYPES, UNTYPED, Keys, arrays, columns, fields
from aner_db.sources.arrays import pc
from aner_db.sources.identity.labels import classes_of
from aner_db.sources.identity.numbering import number_integers
from aner_db.sources.key_fields import keys_of_fields
from aner_db.spark.buckets import Buckets, other_type
from aner_db.spark.fields import Field, checked_frame, key_fields, label_field
from aner_db.spark.transfer import (
    Counts,
    Joined,
    decoded,
    has_missing,
    look_up,
    or_changed,
    recall_or_count,
    refuse_missing,
    translating_errors,
)
from aner_db.splits.eligible import PART_ROLES
from aner_db.splits.stored import StoredSplit

_WHERE = "the frame"
_UNKNOWN, _NO_FOLD = -1, -2


class _Key(NamedTuple):
    """A key or the label, and the columns that it was read from."""

    columns: tuple[str, ...]
    annotation: Annotation
    is_label: bool = False


@translating_errors
def assign(
    split: Split, frame: DataFrame, *, column: str | None = None, repeat: int | None = None
) -> DataFrame:
    """The frame with each row's `role` or, for folds, the number of the `fold` that holds it out.

    A row that is left out has the role "left_out", or a null fold. `column` names the new column, and
    `repeat` picks one of repeated folds. The keys of any frame but the loaded one are checked in a pass.
    """
    stored, frame = inner_of(split, StoredSplit), checked_frame(frame, _WHERE)
    if stored is None:
        raise InputError(
            f"assign takes a Partition, Folds or a DatasetSplit, not {type(split).__name__}.",
            fix="for one part, such as fold.train(), call rows(view, frame).",
        )
    are_folds, view = bool(stored.header.fold_count), stored.view
    name = ("fold" if are_folds else "role") if column is None else name_text(column, "column")
    if clashes := [own for own in frame.columns if own.lower() == name.lower()]:
        raise InputError(
            f"the frame has a column {quoted(clashes[0])} already.",
            fix='drop or rename it, or name the new one with column="...".',
        )
    numbers = np.full(view.context.origin.row_count, _UNKNOWN, np.int32)
    numbers[view.rows] = _NO_FOLD if are_folds else LEFT
    for slot, members in _one_division(stored, repeat):
        if slot.role != LEFT_OUT:
            numbers[members.row_ids()] = PART_ROLES.index(slot.role) if slot.fold is None else slot.fold
    joined, number, spare = _locate(view.context, numbers, frame, f"the split {quoted(stored.header.name)}")
    if are_folds:
        return joined.withColumn(name, F.when(number != _NO_FOLD, number)).drop(*spare)
    return joined.withColumn(name, F.get(F.array(*map(F.lit, PART_ROLES)), number)).drop(*spare)


@translating_errors
def rows(view: Dataset, frame: DataFrame) -> DataFrame:
    """The rows of the frame that belong to a view, such as `parts.train()`. Its keys are checked at once."""
    inner, frame = view_of(view, "what rows takes"), checked_frame(frame, _WHERE)
    is_member = np.zeros(inner.context.origin.row_count, np.int32)
    is_member[inner.rows] = 1
    subject = f"the data of {quoted(inner.context.name)}" if inner.context.name else "the view's data"
    joined, flag, spare = _locate(inner.context, is_member, frame, subject)
    return joined.where(flag == 1).drop(*spare)


def _one_division(split: StoredSplit, repeat: int | None) -> Sequence[Part]:
    """The parts that one column can tell apart."""
    name, repeats = quoted(split.header.name), split.header.settings.get("repeats", 1)
    if repeat is not None:
        repeat = place(repeat, repeats, "repeat")
    if repeats > 1:
        if repeat is None:
            raise InputError(
                f"{name} has {repeats} repeats, so each row is in as many folds.",
                fix=f"pick one with repeat=, from 0 to {repeats - 1}.",
            )
        return [part for part in split.parts if part.slot.division == repeat]
    if any(slot.division or (slot.role == "train" and slot.fold is not None) for slot in split.header.layout):
        raise InputError(
            f"a fold of {name} does not train on all the other folds, so one column cannot describe them.",
            fix="take each side with rows(fold.train(), frame) and the like.",
        )
    return split.parts


def _locate(context: Context, numbers: np.ndarray, frame: DataFrame, subject: str) -> Joined:
    """Gives each row of the frame the number of the rows of the source that have its keys."""
    keys = next((way for way in _ways_to_know_rows(context) if _decide(way, numbers)), None)
    if keys is None:
        raise InputError(
            f"the rows of {subject} cannot be recognised in a frame.",
            found="that takes a column of ids, or else whole groups from columns and no time.",
            fix="load the frame with aner_db.spark.load, or the table with id=.",
        )
    buckets = Buckets.of_name(keys[0].columns[0])
    keyed, spare = frame, tuple[str, ...]()
    parts = [
        (label_field(frame, key.columns[0], _WHERE),)
        if key.is_label
        else key_fields(frame, buckets.columns if buckets and key is keys[0] else key.columns, _WHERE)
        for key in keys
    ]
    label = parts[-1][0] if keys[-1].is_label else None
    needed = [field for of_key in parts for field in of_key if field is not label]
    if buckets:
        keyed, bucket, spare = buckets.of_rows(frame, parts[0])
        parts[0] = (Field(buckets.name, bucket, T.LongType(), _WHERE),)
    flat = [field for of_key in parts for field in of_key]
    if (
        buckets
        and len(flat) == 1
        and len(keys[0].annotation.texts) == buckets.size
        and _UNKNOWN not in numbers
    ):
        refuse_missing(frame, needed)  # any key has a known bucket, so none need be hashed to find out
        counts = Counts([arrays.from_numpy(np.arange(buckets.size))], np.zeros(buckets.size, np.int64))
    elif has_missing(counts := recall_or_count(keyed, flat)):
        refuse_missing(frame, needed, label)
    found = _numbers_of(counts, keys, parts, numbers, subject) if len(counts.rows) else numbers[:0]
    joined = look_up(keyed, flat, counts.values, arrays.from_numpy(found))
    return Joined(joined.frame, or_changed(joined.column), (*spare, *joined.spare))


def _ways_to_know_rows(context: Context) -> Iterator[list[_Key]]:
    """Groups come first, so that a new row of a known group joins it. With a time, that could be a leak."""
    request, label, ids = context.columns.groups, context.columns.label, context.columns.id
    of_key = {request: (request,)} if isinstance(request, str) else request or {}
    groups = [_Key(of_key.get(key.name, ()), key.annotation) for key in context.keys_of_groups]
    if (
        groups
        and not context.times
        and all(key.columns and key.annotation.row_set.is_whole for key in groups)
    ):
        yield groups
        if COUNTS in context.terms and context.labels and label:
            yield [*groups, _Key((label,), context.labels, is_label=True)]
    if context.ids and ids:
        yield [_Key((ids,) if isinstance(ids, str) else ids, context.ids)]


def _combined(codes: Sequence[np.ndarray]) -> np.ndarray:
    """One code for each combination of codes, which may be -1."""

    def of_two(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return number_integers(first.astype(np.int64) * (int(second.max()) + 1) + second)[0]

    return reduce(of_two, (each + 1 for each in codes))


def _by_code(codes: np.ndarray, numbers: np.ndarray, size: int) -> np.ndarray:
    by_code = np.full(size, _UNKNOWN, np.int32)
    by_code[codes] = numbers
    return by_code


def _decide(keys: Sequence[_Key], numbers: np.ndarray) -> bool:
    """Whether rows with the same values of these keys always have the same number."""
    codes = _combined([key.annotation.codes for key in keys])
    return np.array_equal(_by_code(codes, numbers, codes.max() + 1)[codes], numbers)


def _numbers_of(
    counts: Counts, keys: Sequence[_Key], parts: Sequence[Sequence[Field]], numbers: np.ndarray, subject: str
) -> np.ndarray:
    """The local code reads the frame's distinct values, so they are the keys that a local load would give."""
    values = iter(counts.values)
    read = [_read(key, [(f, next(values)) for f in of_key]) for key, of_key in zip(keys, parts, strict=True)]
    codes = _combined(
        [
            np.concatenate([key.annotation.codes, _known_codes(key.annotation, theirs, of_key[0])])
            for key, theirs, of_key in zip(keys, read, parts, strict=True)
        ]
    )
    found = _by_code(codes[: len(numbers)], numbers, codes.max() + 1)[codes[len(numbers) :]]
    if len(unknown := np.flatnonzero(found == _UNKNOWN)):
        count = len(np.unique(_combined([theirs.codes[unknown] for theirs in read])))
        shown = zip(*(theirs.values(theirs.codes[unknown[:6]]).tolist() for theirs in read), strict=True)
        fix = "carry the split over with split.extend(aner_db.spark.load(frame, ...))."
        if _UNKNOWN in numbers:
            fix = (
                f"it divides only a part of its data, so pass rows(split.view(), frame). For new keys, {fix}"
            )
        raise InputError(
            f"the frame has {counted(count, 'key')} that {subject} does not know, "
            f"in {counted(int(counts.rows[unknown].sum()), 'row')}.",
            found=f"{listed(field.name for of_key in parts for field in of_key)}: "
            f"{listed(dict.fromkeys(key[0] if len(key) == 1 else key for key in shown))}.",
            fix=fix,
        )
    return found


def _read(key: _Key, parts: Sequence[tuple[Field, pa.Array]]) -> Keys:
    given = [
        fields.Field(columns.Column(decoded(values, field)), f"the list of the values in {field.what}")
        for field, values in parts
    ]
    if key.is_label:
        return classes_of(given[0].column, given[0].what)
    keys = keys_of_fields(given, "groups", None, may_lack=False).keys
    assert keys is not None
    return keys


def _known_codes(known: Annotation, keys: Keys, field: Field) -> np.ndarray:
    """For each of the keys, its code in the annotation, or -1. As in the SQL macro `types_match`."""
    fitting = np.flatnonzero(np.isin(known.types, (keys.types[0], UNTYPED)))
    if not len(fitting):
        raise other_type(field, KEY_TYPES[known.types[0]].replace("string", "text"))
    places = pc.index_in(keys.texts, value_set=arrays.take(known.texts, fitting)).fill_null(-1)
    return np.append(fitting, np.int64(-1))[arrays.to_numpy(places)][keys.codes]
