"""Keys and labels whose spelling shows that another program has changed or lost them."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from aner_db.errors import doubt, quoted
from aner_db.sources import arrays, cells
from aner_db.sources.identity.keys import CHECKS, INTEGER, UNTYPED, Keys

PRINTED_MISSING = ("nan", "None", "<NA>")  # what astype(str) makes of a missing value
_CLASS_WORDS = ("None", "null", "NULL")  # as likely a class as a gap


def doubt_spellings(keys: Keys, what: str, check: str) -> None:
    if check == CHECKS["classes"]:  # their type does not show whether the file had types
        return
    if _doubt_floats(keys, what, check):
        return
    is_untyped = keys.types[0] == UNTYPED
    is_loose = is_untyped or (keys.types == INTEGER).any()
    if word := _missing_word(keys.texts, cells.MISSING_WORDS if is_loose else PRINTED_MISSING):
        fix = "give those rows a key, or remove them."
        if is_untyped:
            fix = (
                f"if it means missing, pass missing=[{quoted(word)}] (--missing) to find those rows; "
                "if it is a real key, pass the keys as an array."
            )
        doubt(check, f"{what} has the key {quoted(word)}, which may mean missing, but is one key.", fix=fix)


def doubt_untyped_classes(classes: Keys, column: str) -> None:
    if word := _missing_word(classes.texts, set(cells.MISSING_WORDS) - set(_CLASS_WORDS)):
        doubt(
            CHECKS["classes"],
            f"column {quoted(column)} has the value {quoted(word)}, which may mean missing, but is a class.",
            fix=f"if it means missing, pass missing=[{quoted(word)}] (--missing) to find those rows; "
            "else give the class another name.",
        )


def _missing_word(texts: pa.Array, words: Collection[str]) -> str | None:
    lengths = arrays.byte_lengths(texts)
    short = arrays.take(texts, np.flatnonzero(lengths <= max(map(len, words))))
    found = short.filter(arrays.pc.is_in(short, value_set=arrays.from_strings(list(words)))).to_pylist()
    if found == ["NA"] and len(texts) > 1 and lengths.max() == 2 and arrays.matches(texts, "[A-Z]{2}").all():
        return None  # Namibia, or North America
    return found[0] if found else None


def _doubt_floats(keys: Keys, what: str, check: str) -> bool:
    """Keys that went through a float no longer match the same keys in another file."""
    if keys.types[0] != UNTYPED or not (arrays.parts(keys.texts)[1] == ord(".")).any():
        return False
    rounded = arrays.matches(keys.texts, r"[0-9]\.[0-9]+[eE]\+[0-9][0-9]")
    whole = arrays.matches(keys.texts, r"-?[0-9]+\.0")
    if rounded.any() or (whole.any() and (whole == arrays.matches(keys.texts, cells.POINT_NUMBER)).all()):
        example = keys.texts[int((rounded | whole).argmax())].as_py()
        doubt(
            check,
            f"{what} seems to have been saved as floats, and its keys are taken as typed.",
            found=f"{quoted(example)}, which does not match the same key in plain digits.",
            fix="save the column as integers or text.",
        )
        return True
    return False
