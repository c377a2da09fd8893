"""One key from several columns, spelled as `(north, 7, 2024-01-31)`.

A composite has no types, so each part gets the one spelling that it can have in every format.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, doubt, listed, quoted
from aner_db.records.times import DAY, SECOND
from aner_db.sources import arrays, canonical
from aner_db.sources.arrays import pc
from aner_db.sources.columns import Column
from aner_db.sources.identity import time_text
from aner_db.sources.identity.key_doubts import doubt_spellings
from aner_db.sources.identity.keys import INTEGER, MOST_KEY_BYTES, STRING, Keys, keys_of
from aner_db.sources.identity.lookalikes import warn_of_lookalikes
from aner_db.sources.identity.numbering import number_integers, number_strings

_IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def part_of(column: Column, what: str, title: str, check: str) -> Keys:
    """Like `keys_of`, but also for times, floats and booleans. Errors call it `what`, and doubts `title`."""
    kind = arrays.plain_type(column.values.type)
    if pa.types.is_timestamp(kind):
        return _of_timestamps(arrays.plain(column.values))
    keys, are_times = _respelled(_as_spelled(column, what), title, check)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):  # as numbers, 1.234 is nothing like 1234
        doubt_spellings(keys, title, check)
    elif not are_times:
        # The audits compare whole keys, so they would not find these again.
        warn_of_lookalikes(keys, title, check=check, is_kept=True)
    return keys


def _of_timestamps(values: pa.Array) -> Keys:
    codes, counts = number_integers(arrays.to_numpy(values))
    seconds, rest = np.divmod(counts, in_second := _IN_A_SECOND[values.type.unit])
    is_zoned = np.full(len(counts), values.type.tz is not None)
    texts = _time_text(seconds, rest * (_IN_A_SECOND["ns"] // in_second), is_zoned)
    return Keys(codes, texts, np.full(len(texts), STRING))


def _as_spelled(column: Column, what: str) -> Keys:
    values = arrays.plain(column.values)
    kind = values.type
    if column.is_json is not None and column.text is not None:
        return keys_of(Column(column.text), what)
    if column.text is not None or pa.types.is_integer(kind):
        return keys_of(column, what)
    if pa.types.is_temporal(kind) and kind.bit_width <= 64:
        codes, counts = number_integers(arrays.to_numpy(values))
        distinct = canonical.temporal_text(arrays.from_numpy(counts).view(kind))
        return Keys(codes, distinct, np.full(len(distinct), STRING))
    if pa.types.is_floating(kind):
        return keys_of(Column(_float_text(arrays.to_numpy(values))), what)
    if pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        return keys_of(Column(values.cast(pa.large_string())), what)
    return keys_of(column, what)


def _float_text(floats: np.ndarray) -> pa.Array:
    floats = floats.astype(np.float32) if floats.itemsize == 2 else floats
    is_whole = (floats == np.floor(floats)) & (np.abs(floats) < 2.0**63)
    digits = arrays.from_numpy(np.where(is_whole, floats, 0).astype(np.int64)).cast(pa.large_string())
    return _replaced(digits, ~is_whole, arrays.from_numpy(floats[~is_whole]).cast(pa.large_string()))


def _respelled(keys: Keys, what: str, check: str) -> tuple[Keys, bool]:
    """With one spelling for each time, decimal and boolean; and whether all are times."""
    if (keys.types == INTEGER).all():
        return keys, False
    texts = keys.texts
    is_decimal = arrays.matches(texts, r"-?[0-9]+\.[0-9]*0")
    decimals = _only(texts, is_decimal)
    texts = _replaced(texts, is_decimal, pc.ascii_rtrim(pc.ascii_rtrim(decimals, "0"), "."))
    if is_decimal.any():
        _doubt_merged(keys.texts, texts, what, check)
    is_boolean = arrays.matches(texts, "True|TRUE|False|FALSE")
    texts = _replaced(texts, is_boolean, pc.ascii_lower(_only(texts, is_boolean)))
    texts, is_time = _with_plain_times(texts)
    if not texts.equals(keys.texts):
        merged, texts = number_strings(texts)
        keys = Keys(merged[keys.codes], texts, np.full(len(texts), keys.types[0]))
    return keys, bool(is_time.all())


def _doubt_merged(given: pa.Array, texts: pa.Array, what: str, check: str) -> None:
    codes = number_strings(texts)[0]
    if (counts := np.bincount(codes)).max() > 1:
        doubt(
            check,
            f"{what} has values that differ only by zeros at the end, and count as one in a composite key.",
            found=f"{listed(_only(given, codes == counts.argmax()).to_pylist())}.",
            fix="if they name different things, put a letter before them.",
        )


def _with_plain_times(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    is_time = arrays.matches(texts, "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[Tt ][0-9]{2}:.*)?")
    # Most are spelled so already: in UTC or plain, with seconds, and without needless zeros.
    is_plain = arrays.matches(texts, r".{10}(?: [0-9:]{8}(?:\.[0-9]{0,8}[1-9])?Z?)?")
    is_odd = is_time & (~is_plain | arrays.flags(pc.ends_with(texts, " 00:00:00")))
    if not is_odd.any():
        return texts, is_time
    reading = time_text.read(_only(texts, is_odd), [time_text.ISO], with_iso=True)
    is_odd[is_odd] = reading.is_read
    ticks, nanoseconds, is_zoned, _ = (values[reading.is_read] for values in reading)
    spelled = _time_text(ticks // SECOND, ticks % SECOND * 1000 + nanoseconds, is_zoned)
    return _replaced(texts, is_odd, spelled), is_time


def _time_text(seconds: np.ndarray, nanoseconds: np.ndarray, is_zoned: np.ndarray) -> pa.Array:
    spelled = arrays.from_numpy(seconds).view(pa.timestamp("s")).cast(pa.large_string())
    if nanoseconds.any():
        digits = pc.ascii_lpad(arrays.from_numpy(nanoseconds).cast(pa.large_string()), 9, "0")
        spelled = pc.ascii_rtrim(pc.ascii_rtrim(arrays.joined(spelled, ".", digits), "0"), ".")
    is_date = ~is_zoned & (seconds % (DAY // SECOND) == 0) & (nanoseconds == 0)
    spelled = _replaced(spelled, is_date, pc.replace_substring(_only(spelled, is_date), " 00:00:00", ""))
    return _replaced(spelled, is_zoned, arrays.joined(_only(spelled, is_zoned), "Z"))


def composite_of(parts: Sequence[Keys], what: str) -> Keys:
    codes = parts[0].codes
    for part in parts[1:]:
        codes = number_integers(codes.astype(np.int64) * len(part.texts) + part.codes)[0]
    examples = np.empty(int(codes.max()) + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    pieces: list[pa.Array | str] = []
    for part in parts:
        pieces += [", " if pieces else "(", arrays.take(_escaped(part.texts), part.codes[examples])]
    texts = arrays.joined(*pieces, ")")
    if (lengths := arrays.byte_lengths(texts)).max() > MOST_KEY_BYTES:
        raise InputError(
            f"{what} has a value of more than {MOST_KEY_BYTES:,} bytes.",
            found=f"{lengths.max():,} bytes: {quoted(texts[int(lengths.argmax())].as_py(), 40)}.",
            fix="use fewer columns, or a hash of the long one.",
        )
    return Keys(codes, texts, np.full(len(texts), STRING, np.uint8))


def _escaped(texts: pa.Array) -> pa.Array:
    """As in a CSV file."""
    data = arrays.parts(texts)[1]
    if not ((data == ord(",")) | (data == ord('"'))).any():
        return texts
    needs_quotes = arrays.flags(pc.match_substring_regex(texts, '[,"]'))
    doubled = pc.replace_substring(_only(texts, needs_quotes), '"', '""')
    return _replaced(texts, needs_quotes, arrays.joined('"', doubled, '"'))


def _only(texts: pa.Array, chosen: np.ndarray) -> pa.Array:
    return texts.filter(arrays.from_numpy(chosen))


def _replaced(texts: pa.Array, chosen: np.ndarray, others: pa.Array) -> pa.Array:
    if chosen.all() or not chosen.any():
        return others if len(others) else texts
    return pc.replace_with_mask(texts, arrays.from_numpy(chosen), others)
