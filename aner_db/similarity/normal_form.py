"""Text as it is compared: NFKC, case-folded, and cut into words of letters, marks and digits."""

from __future__ import annotations

import functools
import unicodedata
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from aner_db.records.ragged import offsets_of

SPACE = 32
_ASCII = bytes(ord(chr(b).lower()) if chr(b).isalnum() else SPACE for b in range(128)) + bytes(
    range(128, 256)
)
_NEAR = 48  # ASCII bytes between two other characters, below which one call of Python for both is cheaper

_UNKNOWN, _BREAK, _LETTER, _WORD = range(4)
_WITHOUT_SPACES = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x3005, 0x312F),  # marks of repetition, kana, Bopomofo
    (0x31A0, 0x31FF),
    (0x3400, 0x9FFF),  # Han
    (0xA000, 0xA48F),  # Yi
    (0xA980, 0xA9FF),  # Javanese, more Myanmar
    (0xAA60, 0xAADF),  # more Myanmar, Tai Viet
    (0xF900, 0xFAFF),  # more Han
    (0x1AFF0, 0x1B16F),  # more kana
    (0x20000, 0x3FFFF),  # more Han
)


class Texts(NamedTuple):
    """UTF-8 texts end to end. Text i is `data[offsets[i] : offsets[i + 1]]`."""

    offsets: np.ndarray
    data: np.ndarray


def normal_form(texts: Texts, *, characters_as_words: bool = False) -> Texts:
    """Each word is followed by one space, the last one too, so a text without words is empty.

    With `characters_as_words`, each character of a script that is written without spaces is a word.
    """
    offsets = texts.offsets + np.arange(len(texts.offsets))
    view = texts.data.data
    raw = b" ".join([*(view[a:b] for a, b in pairwise(texts.offsets.tolist())), b""])
    if not raw.isascii():
        offsets, raw = _fold_beyond_ascii(offsets, raw, characters_as_words)
    data = np.frombuffer(raw.translate(_ASCII), np.uint8)
    is_space = data == SPACE
    is_spare = is_space.copy()
    is_spare[1:] &= is_space[:-1]
    return Texts(offsets - np.searchsorted(np.flatnonzero(is_spare), offsets), data[~is_spare])


def _fold_beyond_ascii(
    offsets: np.ndarray, raw: bytes, characters_as_words: bool
) -> tuple[np.ndarray, bytes]:
    """Only the stretches that need it go through Python. No character combines with ASCII that follows it."""
    places = np.flatnonzero(np.frombuffer(raw, np.uint8) >= 128)
    is_first = np.diff(places, prepend=-_NEAR - 1) > _NEAR
    is_first[np.searchsorted(places, offsets[offsets <= places[-1]])] = True
    firsts = np.flatnonzero(is_first)
    starts, stops = places[firsts], places[np.append(firsts[1:], len(places)) - 1] + 1
    owners = np.searchsorted(offsets, starts, "right") - 1
    starts = np.maximum(starts - 1, offsets[owners])  # an accent combines with the letter before it
    ends = list(zip(starts.tolist(), stops.tolist(), strict=True))
    folded = [unicodedata.normalize("NFKC", raw[a:b].decode()).casefold().replace("\0", " ") for a, b in ends]
    pieces = _words_only("\0".join(folded), characters_as_words).encode().split(b"\0")
    between = [raw[a:b] for a, b in zip([0, *stops.tolist()], starts.tolist(), strict=False)]
    growth = offsets_of(np.fromiter(map(len, pieces), np.int64, len(pieces)) - (stops - starts))
    joined = b"".join([*chain.from_iterable(zip(between, pieces, strict=True)), raw[stops[-1] :]])
    return offsets + growth[np.searchsorted(starts, offsets)], joined


def _words_only(text: str, characters_as_words: bool) -> str:
    points = np.frombuffer(text.encode("utf-32-le"), "<u4")
    kinds = _kinds_of(points)
    points = np.where(kinds == _BREAK, SPACE, points)
    if characters_as_words and len(alone := np.flatnonzero(kinds == _WORD)):
        points = np.insert(points, np.concatenate([alone, alone + 1]), SPACE)
    return points.astype("<u4", copy=False).tobytes().decode("utf-32-le")


@functools.cache
def _known_kinds() -> np.ndarray:
    """Filled as characters are met, since asking about all of Unicode takes half a second."""
    kinds = np.zeros(0x110000, np.uint8)
    kinds[:128] = _LETTER  # left to the table of bytes
    return kinds


def _kinds_of(points: np.ndarray) -> np.ndarray:
    known = _known_kinds()
    kinds = known.take(points)
    if kinds.all():
        return kinds
    for point in set(points[kinds == _UNKNOWN].tolist()):
        if unicodedata.category(chr(point))[0] not in "LMN":
            known[point] = _BREAK
        else:
            known[point] = _WORD if any(low <= point <= high for low, high in _WITHOUT_SPACES) else _LETTER
    return known.take(points)
