"""Keys that are distinct, but may well name one thing. docs/files.md states the rule.

Each step first looks at which bytes occur at all, so ordinary keys cost one pass over their text.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from aner_db.errors import doubt, quoted, warn
from aner_db.sources import arrays, cells
from aner_db.sources.arrays import pc
from aner_db.sources.identity.key_doubts import doubt_spellings
from aner_db.sources.identity.keys import BOOLEAN, CHECKS, INTEGER, Keys
from aner_db.sources.identity.numbering import number_strings

_SHOWN = 3
_DECIMAL = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)"
_GROUPED = {  # by the mark that separates its thousands
    mark: rf"[+-]?0*[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+(?:[{'.,'.replace(mark, '')}][0-9]*)?"
    for mark in ",.' \u2019"
}
_PLAIN_INTEGER = "0|-?[1-9][0-9]*"
_ABSOLUTE = r"(?s)(?:~|[a-z][a-z0-9]*:)?/.*"
_WITH_EXTENSION = r"(?s).*\.[0-9]*[a-z][a-z0-9]*"


def warn_of_lookalikes(keys: Keys, what: str, *, check: str | None = None, is_kept: bool = False) -> bool:
    """Warn, and return True, if two of the keys look alike. Also raise the doubts about single keys.

    `check` is the one that rests on these keys. By default it follows from `what`.
    `is_kept` makes the warning a doubt.
    """
    if ((keys.types == INTEGER) | (keys.types == BOOLEAN)).all():
        return False
    check = check or CHECKS.get(what, CHECKS["groups"])
    doubt_spellings(keys, what, check)
    sets = next(filter(None, _lookalikes(keys)), [])
    if sets:
        # The audits find such keys again, but SQL cannot fold all of Unicode. There the warning must be kept.
        is_kept |= check != CHECKS["classes"] and max(cells.bytes_in([keys.texts]), default=0) > 127
        (partial(doubt, check) if is_kept else warn)(
            f"{what} has values that differ only by type, letter case, spacing, "
            "or the spelling of a number or a path, and count as different.",
            found="; ".join(" and ".join(map(quoted, keys.values(codes).tolist())) for codes in sets) + ".",
            fix="if they name the same thing, spell them alike.",
        )
    return bool(sets)


def _lookalikes(keys: Keys) -> Iterator[list[np.ndarray]]:
    """For each way of looking alike, the codes of a few sets of keys that do."""
    texts, present = keys.texts, cells.bytes_in([keys.texts])
    folded = _folded(texts, present)
    if folded is not None or (keys.types != keys.types[0]).any():
        texts = texts if folded is None else folded
        yield _repeats(texts, np.arange(len(texts)))
    if max(present, default=0) > 127:
        present = cells.bytes_in([texts])
    yield _equal_numbers(texts, present)
    if present & set(b"/\\"):
        yield from _equal_paths(texts)


def _folded(texts: pa.Array, present: set[int]) -> pa.Array | None:
    """The texts without differences of case, width and spacing; None if those could not matter."""
    if max(present, default=0) > 127:
        return arrays.from_strings(
            [unicodedata.normalize("NFKC", text).casefold().strip(cells.SPACES) for text in texts.to_pylist()]
        )
    if min(present, default=255) <= ord(" "):
        return pc.ascii_lower(pc.ascii_trim_whitespace(texts))
    capitals = present & set(range(ord("A"), ord("Z") + 1))
    matters = any(letter + 32 in present for letter in capitals) or (capitals and present & set(b"/\\"))
    return pc.ascii_lower(texts) if matters else None


def _repeats(forms: pa.Array, owners: np.ndarray) -> list[np.ndarray]:
    codes, distinct = number_strings(forms)
    if len(distinct) == len(codes):
        return []
    return [owners[codes == code][:_SHOWN] for code in np.flatnonzero(np.bincount(codes) > 1)[:_SHOWN]]


def _equal_numbers(texts: pa.Array, present: set[int]) -> list[np.ndarray]:
    odd = _unusual_numbers(texts, present)
    if not len(odd):
        return []
    spelled = arrays.take(texts, odd)
    # A key such as 1,500 has two values, and looks like the keys that have either.
    chosen = arrays.matches(spelled, _DECIMAL)
    values, owners = [_shortest(spelled.filter(arrays.from_numpy(chosen)))], [odd[chosen]]
    for mark, pattern in _GROUPED.items():
        chosen = arrays.matches(spelled, pattern)
        digits = pc.replace_substring(spelled.filter(arrays.from_numpy(chosen)), mark, "")
        values.append(_shortest(digits))
        owners.append(odd[chosen])
    forms = pa.concat_arrays(values)
    is_usual = np.ones(len(texts), bool)
    is_usual[odd] = False
    usual = np.flatnonzero(is_usual)
    usual = usual[arrays.flags(pc.is_in(arrays.take(texts, usual), value_set=forms))] if len(usual) else usual
    return _repeats(pa.concat_arrays([arrays.take(texts, usual), forms]), np.concatenate([usual, *owners]))


def _unusual_numbers(texts: pa.Array, present: set[int]) -> np.ndarray:
    """The keys that spell a number, but not as a plain integer."""
    offsets, data = arrays.parts(texts)
    if not len(data) or (not present and np.ptp(np.diff(offsets)) == 0):  # digits of one width
        return np.zeros(0, np.int64)
    may_start = np.zeros(256, bool)
    may_start[list(b"+-0.,123456789" if present & set(b".,' \xe2") else b"+-0")] = True
    rows = np.flatnonzero(may_start[data.take(offsets[:-1], mode="clip")])
    rows = rows[arrays.matches(arrays.take(texts, rows), "|".join([_DECIMAL, *_GROUPED.values()]))]
    return rows[~arrays.matches(arrays.take(texts, rows), _PLAIN_INTEGER)]


def _shortest(numbers: pa.Array) -> pa.Array:
    """One spelling for each value, which for an integer is the plain one."""
    if not cells.bytes_in([numbers]):
        return pc.replace_substring_regex(pc.ascii_ltrim(numbers, "0"), "^$", "0")
    numbers = pc.replace_substring(numbers, ",", ".")
    for pattern, replacement in ((r"^\+?(-?)0*", r"\1"), (r"\.0*$|(\.[0-9]*[1-9])0+$", r"\1"), ("^-?$", "0")):
        numbers = pc.replace_substring_regex(numbers, pattern, replacement)
    return numbers


def _equal_paths(texts: pa.Array) -> Iterator[list[np.ndarray]]:
    paths = texts
    if arrays.flags(pc.match_substring_regex(texts, r"\\|//|\./")).any():
        paths = pc.replace_substring_regex(pc.replace_substring(texts, "\\", "/"), r"/(?:\.?/)+", "/")
        paths = pc.replace_substring_regex(paths, r"^\./", "")
        yield _repeats(paths, np.arange(len(paths)))
    offsets, data = arrays.parts(paths)
    slashes = np.flatnonzero(data == ord("/"))
    before = np.searchsorted(slashes, offsets)
    depths = np.diff(before)
    is_rooted = (depths > 0) & (data.take(offsets[:-1], mode="clip") == ord("/"))
    # A tail can only equal a key with as many slashes, so each key is cut once for each depth that occurs.
    shapes = 2 * depths - is_rooted
    order = np.argsort(shapes, kind="stable")
    counts = np.bincount(shapes)
    ends = np.cumsum(counts)
    for shape in np.flatnonzero(counts)[:-1].tolist():
        shorter, longer = order[ends[shape] - counts[shape] : ends[shape]], np.sort(order[ends[shape] :])
        starts = slashes[before[longer + 1] - shape // 2 - 1] + (shape % 2 == 0)
        cuts = np.column_stack([starts, offsets[longer + 1]]).ravel()
        tails = arrays.take(arrays.from_parts(cuts, data), np.arange(len(longer)) * 2)
        places = pc.index_in(tails, value_set=arrays.take(paths, shorter))
        hits = np.flatnonzero(~arrays.nulls(places))
        if shape == 0:  # a bare name, which could be anything
            is_file = arrays.matches(arrays.take(tails, hits), _WITH_EXTENSION)
            hits = hits[is_file | arrays.matches(arrays.take(paths, longer[hits]), _ABSOLUTE)]
        yield [np.array([shorter[places[hit].as_py()], longer[hit]]) for hit in hits[:_SHOWN].tolist()]
