"""Keys as a local load spells them, for the work in which they stay on the executors.

Spark spells nearly all. The few that it cannot, such as a letter with a separate accent, go to the driver,
where the local code spells or refuses them.
"""

from __future__ import annotations

import functools
import unicodedata
from collections.abc import Callable, Sequence
from itertools import groupby

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aner_db.errors import LimitError, quoted
from aner_db.sources import arrays, columns
from aner_db.sources.identity.composites import part_of
from aner_db.sources.identity.key_doubts import PRINTED_MISSING, doubt_spellings
from aner_db.sources.identity.keys import MOST_KEY_BYTES, keys_of
from aner_db.spark.fields import Field, wrong_type
from aner_db.spark.transfer import Joined, decoded, look_up, or_changed

MOST_UNUSUAL_KEYS = 1_000_000
# The decimals, booleans and times that a composite may spell in another way.
_RESPELLED_PART = r"^(-?[0-9]+\.[0-9]*0$|True$|TRUE$|False$|FALSE$|[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ][0-9]{2}:)"
_HANGUL_ENDINGS = (*range(0x1161, 0x1176), *range(0x11A8, 0x11C3))
_LAST_DECOMPOSED = 0x2FA1D


def spelled(
    frame: DataFrame, fields: Sequence[Field], check: str, of_part: Callable[[Column], Column] | None = None
) -> Joined:
    """The text of one key, or null where it is missing. `check` is the one that doubts about it undermine."""
    parts, spare, is_composite = [], tuple[str, ...](), len(fields) > 1
    for field in fields:
        if field.kind == "text":
            frame, text, more = _of_text(frame, field, check, is_composite)
            spare += more
        else:
            text = _of_value(field)
        parts.append(of_part(text) if of_part else text)
    if not is_composite:
        return Joined(frame, parts[0], spare)
    pieces = [piece for part in parts for piece in (F.lit(", "), _escaped(part))]
    return Joined(frame, F.concat(F.lit("("), *pieces[1:], F.lit(")")), spare)


def is_ascii(text: Column) -> Column:
    return F.octet_length(text) == F.length(text)


def _escaped(text: Column) -> Column:
    doubled = F.concat(F.lit('"'), F.replace(text, F.lit('"'), F.lit('""')), F.lit('"'))
    return F.when(text.contains(",") | text.contains('"'), doubled).otherwise(text)


def _of_value(field: Field) -> Column:
    if field.kind == "fraction":
        raise wrong_type(field, "Spark has no stable text for these: scale them to integers, or store text.")
    if isinstance(field.type, T.TimestampType):  # a cast would spell it in the session's zone
        since_1970 = F.expr("INTERVAL '0.000001' SECOND") * F.unix_micros(field.column)
        return F.concat((F.expr("TIMESTAMP_NTZ '1970-01-01'") + since_1970).cast("string"), F.lit("Z"))
    text = field.column.cast("string")
    return F.regexp_replace(text, " 00:00:00$", "") if isinstance(field.type, T.TimestampNTZType) else text


def _of_text(frame: DataFrame, field: Field, check: str, is_part: bool) -> Joined:
    text = field.exact.cast("string")
    is_unusual = (
        (F.octet_length(text) > MOST_KEY_BYTES)
        | ~F.is_valid_utf8(text)
        | text.contains("\0")
        | text.isin(*PRINTED_MISSING)
        | (~is_ascii(text) & text.rlike(_may_compose()))
    )
    if is_part:
        is_unusual |= text.rlike(_RESPELLED_PART)
    found = frame.where(is_unusual).select(field.exact).distinct().limit(MOST_UNUSUAL_KEYS + 1).toArrow()
    joined = Joined(frame, F.lit(None).cast("string"))
    if len(found):
        raw = arrays.plain(found[0]).combine_chunks()
        values, title = columns.Column(decoded(raw, field)), f"column {quoted(field.name)}"
        what = f"the list of the unusual values in {field.what}"
        keys = part_of(values, what, title, check) if is_part else keys_of(values, what)
        if len(found) > MOST_UNUSUAL_KEYS:
            raise LimitError(
                f"{field.what} has more than {MOST_UNUSUAL_KEYS:,} keys that Spark cannot spell on its own.",
                found=f"such as {quoted(values.values[0].as_py())}.",
                fix="cast a time to a timestamp; bring other text into Unicode form NFC, and name its hex().",
            )
        if not is_part:
            doubt_spellings(keys, title, check)
        joined = look_up(frame, [field], [raw], arrays.take(keys.texts, keys.codes))
    return joined._replace(column=F.when(is_unusual, or_changed(joined.column)).when(text != "", text))


@functools.cache
def _may_compose() -> str:
    """A pattern for the characters without which a text is in form NFC already."""
    points = set(_HANGUL_ENDINGS)
    for point in range(0xC0, _LAST_DECOMPOSED + 1):
        character = chr(point)
        if unicodedata.combining(character) or not unicodedata.is_normalized("NFC", character):
            points.add(point)
        elif (parts := unicodedata.decomposition(character)) and not parts.startswith("<"):
            points.add(int(parts.split()[-1], 16))
    runs = [[p for _, p in run] for _, run in groupby(enumerate(sorted(points)), lambda n: n[1] - n[0])]
    return "[" + "".join(rf"\x{{{run[0]:x}}}-\x{{{run[-1]:x}}}" for run in runs) + "]"
