"""Held-out parts that are unlike the rows that are trained on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aner_db.audits.advice.findings import Finding, Wording, percent
from aner_db.audits.advice.sample import Sample, holds
from aner_db.audits.advice.values import Values, coded
from aner_db.errors import listed, quoted
from aner_db.sources.sampling import sample_rows

_LEAST_DISTANCE = 0.15
_FALSE_ALARMS = 0.001  # for all columns and parts together
_LEAST_ROWS = 20
_MOST_ROWS = 4_000  # of each side
_MOST_FOLDS = 20
_MOST_CATEGORIES = 100
_MOST_FINDINGS = 3


class Comparison(NamedTuple):
    name: str
    train: np.ndarray  # positions
    held_out: np.ndarray
    noise: float  # 1/n + 1/m, where the rows of a group count as one


def _comparisons(sample: Sample) -> list[Comparison]:
    """Of the parts that are large enough to tell."""
    found = []
    for name, *masks in _sides(sample):
        train, held_out = (own[sample_rows(len(own), _MOST_ROWS)] for own in map(np.flatnonzero, masks))
        if min(len(train), len(held_out)) >= _LEAST_ROWS:
            noise = _noise(sample, train, held_out) + _noise(sample, held_out, train)
            found.append(Comparison(name, train, held_out, noise))
    return found


def _sides(sample: Sample) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for number, piece in enumerate(sample.pieces[1:], 1):
        yield piece.name, sample.piece_of == 0, sample.piece_of == number
    for name, held_out, train in sorted(sample.folds, key=lambda fold: -fold[1].row_count)[:_MOST_FOLDS]:
        is_held = holds(held_out, sample.row_ids)
        yield name, ~is_held if train is None else holds(train, sample.row_ids), is_held


def _noise(sample: Sample, places: np.ndarray, others: np.ndarray) -> float:
    """The chance that two of the rows are one, or in one group of a key that the other side lacks."""
    chances = [1 / len(places)]
    for codes in sample.keys:
        own = codes[places][codes[places] >= 0]
        if not np.isin(own, codes[others]).any():
            chances.append((np.square(np.bincount(own)).sum() + len(places) - len(own)) / len(places) ** 2)
    return max(chances)


def find_shifts(sample: Sample, features: list[Values], wording: Wording) -> list[Finding] | None:
    """None if there is nothing to compare."""
    if not (sides := _comparisons(sample)):
        return None
    columns = [(own.name, own.numbers, True) for own in features if own.numbers is not None]
    columns += [
        (own.name, own.codes + 1, False)
        for own in features
        if own.texts is not None and len(own.counts) <= _MOST_CATEGORIES
    ]
    if (answers := sample.answers) and answers.is_known.all():
        if answers.is_target:
            columns.append((answers.name, answers.vectors[:, 0], True))
        elif answers.classes is not None:
            columns.append((answers.name, answers.classes, False))
    if not columns:
        return None
    # By the inequalities of Dvoretzky, Kiefer and Wolfowitz, and of McDiarmid.
    margin = np.sqrt(np.log(2 * len(columns) * len(sides) / _FALSE_ALARMS) / 2)
    shifted = []
    for side in sides:
        distances = {}
        for name, cells, is_ordered in columns:
            distance, usual = (_ordered if is_ordered else _unordered)(
                cells[side.train], cells[side.held_out]
            )
            if distance - usual * np.sqrt(side.noise) >= max(_LEAST_DISTANCE, margin * np.sqrt(side.noise)):
                distances[name] = distance
        if distances:
            shifted.append((side.name, dict(sorted(distances.items(), key=lambda item: -item[1]))))
    shifted.sort(key=lambda item: -max(item[1].values()))
    option = wording.either("stratify=", "--stratify")
    fix = f"Unless new data will differ in that way, balance the parts with {option}."
    if sample.context.times:  # such a split cannot be stratified
        fix = "If that is a drift in time, expect more of it, and retrain often."
    return [_finding(name, distances, fix) for name, distances in shifted[:_MOST_FINDINGS]]


def _ordered(train: np.ndarray, held_out: np.ndarray) -> tuple[float, float]:
    """The most that the shares up to any value differ. Missing values come last."""
    a, b = np.sort(train), np.sort(held_out)
    cuts = np.concatenate([a[:: len(a) // 200 + 1], b[:: len(b) // 200 + 1], [np.inf]])
    gaps = np.searchsorted(a, cuts, "right") / len(a) - np.searchsorted(b, cuts, "right") / len(b)
    return float(np.abs(gaps).max()), 0.0


def _unordered(train: np.ndarray, held_out: np.ndarray) -> tuple[float, float]:
    """The share of rows that would have to change their value, and what chance gives for a noise of 1."""
    both = coded(np.concatenate([train, held_out]), np.zeros(len(train) + len(held_out), bool))
    shares = np.bincount(both) / len(both)
    a, b = (np.bincount(own, minlength=len(shares)) / len(own) for own in np.split(both, [len(train)]))
    return float(np.abs(a - b).sum() / 2), float(np.sqrt(shares * (1 - shares)).sum() / 2)


def _finding(part: str, distances: dict[str, float], fix: str) -> Finding:
    first, *others = distances
    likewise = f" Likewise {listed(others)}." if others else ""
    evidence = f"{percent(distances[first])} of its rows or more would have to change for the two to match"
    return Finding(
        "shift", tuple(distances), f"{part} is unlike train in {quoted(first)}: {evidence}.{likewise} {fix}"
    )
