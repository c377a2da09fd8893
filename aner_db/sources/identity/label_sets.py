"""Several labels for each row, from text, lists or 0/1 columns, as the distinct sets of them."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, counted, doubt, listed, quoted, warn
from aner_db.records.ragged import offsets_of
from aner_db.sources import arrays, cells
from aner_db.sources.arrays import pc
from aner_db.sources.columns import Column
from aner_db.sources.fields import Field
from aner_db.sources.identity.keys import CHECKS, MOST_KEY_BYTES, STRING, Keys, as_integers, missing_rows

DEFAULT_SEPARATOR = "|"
_SAMPLE_ROWS = 5000
_RULE = 'give text such as "a|b", lists of text or integers, or a list of 0/1 columns.'


class Pairs(NamedTuple):
    """Each label that is set: its row, and its code into `labels`, which are as they were given."""

    rows: np.ndarray
    codes: np.ndarray
    labels: Sequence[str]


def pairs_of_cells(field: Field, separator: str | None, name: str) -> Pairs:
    """`name` is what doubts call the field."""
    column = field.column
    if column.is_mixed:
        return _of_objects(field, column.objects(), separator)
    values = arrays.plain(column.values) if column.text is None else column.text
    if arrays.is_list(values.type):
        refuse_separator(separator, "lists")
        _doubt_indicators(values, name)
        return _of_lists(field, values)
    text = _label_texts(field, values, np.arange(len(values)))
    sample = [cell.strip() for cell in arrays.spread(text.drop_null(), _SAMPLE_ROWS).to_pylist()]
    if any(sample) and all(cell[0] + cell[-1] == "[]" for cell in sample if cell):
        if (lists := _decoded(text)) is not None:
            return _of_objects(field, lists, separator)
        if DEFAULT_SEPARATOR not in "".join(sample):
            doubt(
                CHECKS["classes"],
                f"{name} seems to hold printed lists, but not as JSON, so its labels keep the brackets.",
                found=f"{quoted(max(sample, key=len), 60)}.",
                fix="save the lists as JSON, or join each with |.",
            )
    elif separator is None and not (arrays.parts(text)[1] == ord(DEFAULT_SEPARATOR)).any():
        _doubt_other_separator(set(sample), name)
    return _of_lists(field, pc.split_pattern(text, separator or DEFAULT_SEPARATOR))


def refuse_separator(separator: str | None, form: str) -> None:
    if separator not in (None, DEFAULT_SEPARATOR):
        raise InputError(
            f"separator has no effect, since the labels are {form} and not text.", fix="leave it out."
        )


def _of_lists(field: Field, lists: pa.Array) -> Pairs:
    lengths = np.where(arrays.nulls(lists), 0, arrays.to_numpy(pc.list_value_length(lists)))
    rows = np.repeat(np.arange(len(lists)), lengths)
    items = _label_texts(field, arrays.plain(lists.flatten()), rows)
    if items.null_count:
        rows, items = rows[~arrays.nulls(items)], items.drop_null()
    encoded = items.dictionary_encode()
    return Pairs(rows, arrays.to_numpy(encoded.indices), encoded.dictionary.to_pylist())


def _label_texts(field: Field, values: pa.Array, rows: np.ndarray) -> pa.Array:
    """`rows` has the row of each value."""
    kind = values.type
    if arrays.is_text(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind):
        return values.cast(pa.large_string())
    is_missing = np.zeros(len(values), bool)
    is_missing[missing_rows(values)] = True
    unfit = ~is_missing
    if pa.types.is_floating(kind):
        floats = np.where(is_missing, 0, arrays.to_numpy(values))
        whole = as_integers(Column(arrays.from_numpy(floats))).values
        if pa.types.is_integer(whole.type):
            return arrays.with_nulls(whole.cast(pa.large_string()), is_missing)
        unfit &= (floats != np.floor(floats)) | (np.abs(floats) >= 2.0 ** np.finfo(floats.dtype).nmant)
    if unfit.any():
        raise _not_a_label(field, int(rows[unfit.argmax()]))
    return pa.nulls(len(values), pa.large_string())


def _not_a_label(field: Field, row: int) -> InputError:
    return InputError(
        f"{field.what} has a label that is neither text nor an integer.",
        found=f"{field.shown(row)}.",
        fix=_RULE,
    )


def _of_objects(field: Field, values: list[Any], separator: str | None) -> Pairs:
    rows, codes = [], []
    labels: dict[str, int] = {}
    for row, cell in enumerate(values):
        if not isinstance(cell, list):
            cell = cell.split(separator or DEFAULT_SEPARATOR) if isinstance(cell, str) else [cell]
        for label in cell:
            if type(label) in (str, int):
                rows.append(row)
                codes.append(labels.setdefault(str(label), len(labels)))
            elif label is not None:
                raise _not_a_label(field, row)
    return Pairs(np.array(rows, np.int64), np.array(codes, np.int32), list(labels))


def _decoded(text: pa.Array) -> list[Any] | None:
    """Lists that were saved as text, in JSON or as Python prints plain ones."""
    try:
        return [
            json.loads(cell if '"' in cell else cell.replace("'", '"')) if cell else None
            for cell in text.to_pylist()
        ]
    except (ValueError, RecursionError):
        return None


def _doubt_other_separator(sample: set[str], name: str) -> None:
    for mark in ",;\t/+ ":
        several = sorted(cell for cell in sample if mark in cell)
        pieces = {piece.strip() for cell in several for piece in cell.split(mark)}
        # Single labels have spaces and slashes too, but their words seldom recur.
        if several and (mark in ",;\t" or pieces & sample or len(pieces) < len(several)):
            doubt(
                CHECKS["classes"],
                f'{name} has no "|", so each row has one label, but it seems separated by {quoted(mark)}.',
                found=f"{quoted(several[0], 60)}.",
                fix=f'pass separator={quoted(mark)} (--separator); or, if those are single labels, "|".',
            )
            return


def _doubt_indicators(lists: pa.Array, name: str) -> None:
    first = lists[:100].to_pylist()
    is_matrix = len({len(cell or ()) for cell in first}) == 1 and len(first[0] or ()) > 2
    if is_matrix and all(type(label) in (int, float) and label in (0, 1) for cell in first for label in cell):
        doubt(
            CHECKS["classes"],
            f"{name} seems to hold a 0 or 1 for each class, but these are taken as the labels.",
            fix="pass the matrix itself as multilabel=, or list the labels that each row has.",
        )


def pairs_of_indicators(fields: Iterable[tuple[str, Field]]) -> Pairs:
    """From each label with its 0/1 column."""
    labels, rows = [], []
    for label, field in fields:
        values = arrays.plain(field.column.values)
        is_set = unfit = arrays.nulls(values)
        if pa.types.is_decimal(values.type):
            values = values.cast(pa.float64())
        if arrays.is_number(values.type) or pa.types.is_boolean(values.type):
            numbers = arrays.to_numpy(values)
            is_set = numbers != 0
            unfit = unfit | (is_set & (numbers != 1))
        elif arrays.is_text(values.type):
            is_set, unfit = arrays.matches(values, "1"), ~arrays.matches(values, "[01]")
        else:
            unfit = np.ones(1, bool)
        if unfit.any():
            raise InputError(
                f"{field.what} must be 0 or 1 in every row, to be one of several labels.",
                found=f"{field.shown(int(unfit.argmax()))}.",
                fix="decide whether such rows have the label. For one column of text or lists, "
                "pass its name alone, not in a list.",
            )
        labels.append(label)
        rows.append(np.flatnonzero(is_set))
    unset = [label for label, own in zip(labels, rows, strict=True) if not len(own)]
    if 0 < len(unset) < len(labels):
        warn(
            f"no row has {counted(len(unset), 'label')}, so classes() and label_matrix() leave that out.",
            found=f"{listed(unset)}.",
            fix="take such columns out of multilabel=, and name them in exclude=.",
        )
    return Pairs(np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows))), labels)


def sets_of(pairs: Pairs, row_count: int, what: str) -> Keys:
    """Each row's set, numbered by first appearance, as the text that `LabelSets` reads."""
    labels, ranks = _classes(pairs, what)
    members, rows = ranks[pairs.codes], pairs.rows
    if (members < 0).any():
        members, rows = members[members >= 0], rows[members >= 0]
    if not len(rows):
        raise InputError(f"{what} gives no row a label.", fix=_RULE)
    packed = np.sort(rows << 32 | members)
    packed = packed[np.append(True, packed[1:] != packed[:-1])]
    offsets = offsets_of(np.bincount(packed >> 32, minlength=row_count))
    encoded = arrays.from_parts(offsets * 4, packed.astype(np.uint32), binary=True).dictionary_encode()
    offsets, data = arrays.parts(encoded.dictionary)
    spelled = arrays.from_strings([json.dumps(label, ensure_ascii=False) for label in labels])
    lists = pa.LargeListArray.from_arrays(
        arrays.from_numpy(offsets // 4), arrays.take(spelled, data.view(np.uint32))
    )
    texts = arrays.joined("[", pc.binary_join(lists, arrays.from_strings([","])[0]), "]")
    return Keys(arrays.to_numpy(encoded.indices), texts, np.full(len(texts), STRING, np.uint8))


def _classes(pairs: Pairs, what: str) -> tuple[list[str], np.ndarray]:
    """The sorted labels, and the place among them of each given one, or -1 for a blank."""
    cleaned = [unicodedata.normalize("NFC", label.strip(cells.SPACES)) for label in pairs.labels]
    for code, label in enumerate(cleaned):
        if "\0" in label or len(label.encode(errors="replace")) > MOST_KEY_BYTES:
            rows = pairs.rows[pairs.codes == code]
            raise InputError(
                f"{what} has a label with a NUL character, or of more than {MOST_KEY_BYTES:,} bytes.",
                found=quoted(label, 40) + (f" in row {rows[0]}, counting from 0." if len(rows) else "."),
                fix="check the separator, or correct the label.",
            )
    labels = sorted(set(cleaned) - {""})
    ranks = {label: rank for rank, label in enumerate(labels)}
    return labels, np.array([ranks.get(label, -1) for label in cleaned], np.int32)
