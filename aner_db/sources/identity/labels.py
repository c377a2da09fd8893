"""Labels as codes into their sorted classes."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, quoted
from aner_db.sources import arrays
from aner_db.sources.arrays import pc
from aner_db.sources.cells import Spelling
from aner_db.sources.columns import Column
from aner_db.sources.identity import keys
from aner_db.sources.identity.keys import Keys
from aner_db.sources.numeric import to_numbers


def classes_of(column: Column, what: str) -> Keys:
    values = arrays.plain(column.values)
    if pa.types.is_null(values.type) and column.text is not None:
        values = column.text  # with no number in the column, NA is a word
    if arrays.is_list(values.type):
        values = arrays.only_items(values)
    keys.require_present(values, what, "label")
    if column.is_mixed and column.is_json is not None:
        rows = sorted({int(column.is_json.argmax()), int(column.is_json.argmin())})
        shown = [(quoted(values[row].as_py()), column.is_json[row], row) for row in rows]
        raise InputError(
            f"{what} mixes labels of several types.",
            found=" and ".join(f"{text[1:-1] if bare else text} in row {row}" for text, bare, row in shown)
            + ".",
            fix="make the labels all integers, all text or all booleans.",
        )
    if pa.types.is_boolean(values.type):
        codes, distinct = _rank(arrays.to_numpy(values).view(np.uint8))
        texts = arrays.from_strings([("false", "true")[value] for value in distinct.tolist()])
        return Keys(codes, texts, np.full(len(texts), keys.BOOLEAN))
    if arrays.is_number(values.type):
        whole = keys.to_int64(values, what) if pa.types.is_integer(values.type) else _whole(values, what)
        codes, distinct = _rank(whole)
        return Keys(codes, keys.integer_texts(distinct), np.full(len(distinct), keys.INTEGER))
    codes, texts = keys.number_texts(keys.to_text(values, what, _label_rule(values.type)), what)
    order = arrays.to_numpy(pc.sort_indices(texts))
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return Keys(ranks[codes], arrays.take(texts, order), np.full(len(order), keys.STRING))


def _label_rule(kind: pa.DataType) -> str:
    if pa.types.is_temporal(kind):
        return (
            "a date or a time is not a class. Add a column of periods, such as the year or the month, "
            "as integers or text, and name that."
        )
    rule = "a label is one integer, text or boolean for each row."
    return rule + " Use argmax on one-hot labels." if arrays.is_list(kind) else rule


def _whole(values: pa.Array, what: str) -> np.ndarray:
    floats = to_numbers(values, Spelling()).astype(np.float64, copy=False)
    unfit = (floats != np.floor(floats)) | (np.abs(floats) >= 2.0**63)
    if unfit.any():
        row = int(unfit.argmax())
        raise InputError(
            f"{what} has a label that is not a whole number, so it is not a class.",
            found=f"{floats[row]} in row {row}.",
            fix="name a number to regress on with target= (--target), or store the classes as text.",
        )
    if pa.types.is_decimal(values.type):
        return keys.to_int64(values, what)
    return floats.astype(np.int64)


def _rank(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = int(values.min()), int(values.max())
    if high - low > len(values) + 1024:
        distinct, codes = np.unique(values, return_inverse=True)
        return codes, distinct
    slots = np.subtract(values, low, dtype=np.int64) if low else values
    present = np.zeros(high - low + 1, bool)
    present[slots[:4096]] = True
    if not present.all():
        present[slots] = True
    codes = slots.astype(np.int32) if present.all() else (np.cumsum(present, dtype=np.int32) - 1)[slots]
    return codes, np.flatnonzero(present) + low
