"""Next-token examples: each ID of a document, with the IDs that come before it. Pure functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aner_db.arguments import whole_number
from aner_db.errors import InputError, quoted

__all__ = ["Example", "build_examples"]

_WIDEST_WINDOW = 1 << 24


@dataclass(frozen=True, slots=True)
class Example:
    """`context` is `ids[context_start:target_position]`, and `target` is `ids[target_position]`."""

    document_id: Any
    target_position: int
    context: tuple[int, ...]
    context_start: int
    context_length: int
    target: int


def build_examples(
    document_id: Any, ids: Sequence[int], width: int, *, bos: int | None = None, eos: int | None = None
) -> list[Example]:
    """One example for each position from 1 on, with at most `width` IDs of context."""
    width = whole_number(width, "width", 1)
    tokens = token_array(ids, lambda: document_id)
    check_documents(tokens, np.array([0, len(tokens)]), bos, eos, lambda _: document_id)
    return [example_at(document_id, tokens, position, width) for position in range(1, len(tokens))]


def example_at(document_id: Any, tokens: np.ndarray, position: int, width: int) -> Example:
    start = max(0, position - width)
    context = tuple(tokens[start:position].tolist())
    return Example(document_id, position, context, start, len(context), int(tokens[position]))


def token_array(ids: Any, document_id: Callable[[], Any]) -> np.ndarray:
    """One document's IDs as int64."""
    try:
        tokens = np.asarray(ids)
    except ValueError:  # ragged
        tokens = np.asarray(None)
    has_booleans = isinstance(ids, list | tuple) and bool in set(
        map(type, ids)
    )  # NumPy would make them 0 and 1
    if tokens.ndim != 1 or (tokens.size and tokens.dtype.kind not in "iu") or has_booleans:
        raise InputError(
            f"the IDs of document {quoted(document_id())} must be a flat sequence of 64-bit integers.",
            found=quoted(ids, 60),
            fix='if a tokenizer gave this, take its `.ids` or ["input_ids"].'
            if hasattr(ids, "ids") or hasattr(ids, "keys")
            else None,
        )
    return tokens.astype(np.int64)  # an unsigned ID past int64 turns negative, and is refused as such


def check_documents(
    tokens: np.ndarray,
    offsets: np.ndarray,
    bos: int | None,
    eos: int | None,
    document_id: Callable[[int], Any],
) -> None:
    """Check documents that lie end to end; document i is `tokens[offsets[i]:offsets[i + 1]]`."""

    def refuse(places: np.ndarray, problem: str, fix: str | None = None) -> None:
        if len(places):
            document = int(np.searchsorted(offsets, places[0], side="right")) - 1
            raise InputError(
                f"document {quoted(document_id(document))} {problem}.",
                found=f"ID {tokens[places[0]]} at position {places[0] - offsets[document]}.",
                fix=fix,
            )

    lengths = np.diff(offsets)
    refuse(np.flatnonzero(tokens < 0), "has an ID outside 0 to 2**63 - 1")
    refuse(
        offsets[:-1][lengths == 1],
        "has one ID, which cannot hold both boundary tokens",
        "add them, or drop it.",
    )
    firsts, lasts = offsets[:-1][lengths > 0], offsets[1:][lengths > 0] - 1
    boundaries = [
        (name, whole_number(token, name, 0), end, places)
        for name, token, end, places in (("bos", bos, "start", firsts), ("eos", eos, "end", lasts))
        if token is not None
    ]
    for name, token, end, places in boundaries:
        refuse(
            places[tokens[places] != token], f"does not {end} with {name}={token}", "add it when encoding."
        )
    for name, token, _, _ in boundaries:
        stray = tokens == token
        for _, other, _, places in boundaries:  # one ID may serve as both
            if other == token:
                stray[places] = False
        refuse(
            np.flatnonzero(stray),
            f"has {name}={token} away from its place",
            "give each document its own row.",
        )


def gather_contexts(
    tokens: np.ndarray, targets: np.ndarray, lengths: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `lengths[i] <= width` tokens before each place `targets[i]`, end to end, and their offsets."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    starts, short = targets - lengths, (lengths < width).nonzero()[0]
    overruns = len(short) and starts[short].max() + width > len(tokens)
    if len(short) * 4 >= len(lengths) or overruns or width > _WIDEST_WINDOW:
        places = (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])
        return tokens.take(places).astype(np.int64), offsets
    # Most contexts are full: copying whole windows and cutting the short ones beats an index for each token.
    # Each window is one opaque item, which NumPy gathers three times as fast as a row.
    windows = np.ndarray(
        len(tokens) - width + 1, f"V{width * tokens.itemsize}", tokens.data, strides=tokens.strides
    )
    flat, pieces, resume = windows[starts].view(tokens.dtype), [], 0
    for place, length in zip(short.tolist(), lengths[short].tolist(), strict=True):
        pieces.append(flat[resume : place * width + length])
        resume = (place + 1) * width
    return np.concatenate([*pieces, flat[resume:]], dtype=np.int64), offsets
