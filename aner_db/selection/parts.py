"""What a split asks for: a checked seed, and the parts with their shares."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from aner_db.errors import InputError, LimitError, quoted
from aner_db.selection.arrays import Integers

MOST_FOLDS = 100
MOST_ROWS = 2**28  # sums of squared row counts must fit in 63 bits
LEFT = 3  # the number of the rows that are in no part; 0 is train, 1 validation and 2 test
_WHOLE = 2**30


def _shown(value: object) -> str:
    # Python refuses to print an integer of thousands of digits.
    return "a huge integer" if isinstance(value, int) and value.bit_length() > 256 else quoted(value)


def _integer_within(value: object, lowest: int, highest: int) -> int | None:
    if isinstance(value, Integral) and not isinstance(value, bool) and lowest <= int(value) <= highest:
        return int(value)
    return None


def check_seed(seed: object) -> int:
    """The seed as a Python integer."""
    checked = _integer_within(seed, 0, 2**64 - 1)
    if checked is None:
        raise InputError(
            "the seed must be an integer from 0 to 2**64 - 1.",
            found=f"{_shown(seed)}.",
            fix="pass a seed such as 42; the same seed always gives the same selection.",
        )
    return checked


def check_tolerance(tolerance: object) -> float:
    """The tolerance as a Python float."""
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or tolerance < 0 or not tolerance < 1:
        raise InputError(
            "the tolerance must be a number that is at least 0 and below 1.",
            found=f"{quoted(tolerance)}.",
            fix="give a share of the rows, such as 0.02 for two percentage points.",
        )
    return abs(float(tolerance))


def check_fold_count(count: object) -> int:
    """The number of folds as a Python integer."""
    checked = _integer_within(count, 2, MOST_FOLDS)
    if checked is None:
        raise InputError(
            f"the number of folds must be an integer from 2 to {MOST_FOLDS}.",
            found=f"{_shown(count)}.",
            fix="pass a count such as 5.",
        )
    return checked


def _check_fraction(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or value < 0 or not value < 1:
        raise InputError(
            f"the {name} fraction must be a number that is at least 0 and below 1.",
            found=f"{_shown(value)}.",
            fix="give a share of the rows, such as 0.2 for 20%.",
        )
    return abs(float(value))  # -0.0 and 0.0 are one request


def check_fractions(validation: object, test: object) -> tuple[float, float]:
    """The two held-out fractions as Python floats."""
    fractions = _check_fraction("validation", validation), _check_fraction("test", test)
    total = fractions[0] + fractions[1]
    if not 0 < total < 1:
        raise InputError(
            "the validation and test fractions must sum to more than 0 and less than 1.",
            found=f"validation {fractions[0]} and test {fractions[1]}.",
            fix="leave some rows for training." if total else "hold some rows out, such as test 0.2.",
        )
    return fractions


def check_row_count(row_count: int) -> int:
    if row_count > MOST_ROWS:
        raise LimitError(
            f"one selection covers at most {MOST_ROWS:,} rows.",
            found=f"{row_count:,} rows.",
            fix="divide the table, or split a table of its groups.",
        )
    return int(row_count)


@dataclass(frozen=True)
class Parts:
    """The requested parts, numbered from 0. A part whose fraction is 0 is not among them."""

    codes: tuple[int, ...]  # what the caller calls each part
    held_out: tuple[float, ...]  # the fractions of the parts after train; none for folds

    @classmethod
    def from_fractions(cls, validation: object, test: object) -> Parts:
        fractions = check_fractions(validation, test)
        codes = [code for code in (1, 2) if fractions[code - 1]]
        return cls((0, *codes), tuple(fractions[code - 1] for code in codes))

    @classmethod
    def from_fold_count(cls, count: object) -> Parts:
        return cls(tuple(range(check_fold_count(count))), ())

    @classmethod
    def from_shares(cls, shares: tuple[float, float] | int) -> Parts:
        """From (validation, test) or a fold count."""
        return (
            cls.from_fractions(*shares) if isinstance(shares, tuple | list) else cls.from_fold_count(shares)
        )

    @property
    def count(self) -> int:
        return len(self.codes)

    @property
    def are_folds(self) -> bool:
        return not self.held_out

    @property
    def noun(self) -> str:
        return "fold" if self.are_folds else "part"

    @property
    def weights(self) -> list[int]:
        """Positive integers in the proportions of the parts."""
        return [1] * self.count if self.are_folds else [max(size, 1) for size in self.sizes(_WHOLE)]

    def name(self, part: int) -> str:
        return f"fold {part}" if self.are_folds else ("train", "validation", "test")[self.codes[part]]

    def read_known(self, known: Integers) -> tuple[Integers | slice, Integers]:
        """The rows that take part in an extension, and the number of the part of each, or -1."""
        highest = self.count - 1 if self.are_folds else 2
        if known.min(initial=0) < -1 or known.max(initial=0) > highest:
            raise InputError(f"a known {self.noun} must be from 0 to {highest}, or -1 for a row to place.")
        if self.count > highest:
            return slice(None), known
        # Rows known to be in the part that is not requested stay there, and count for nothing.
        aside = known == 3 - self.codes[1]
        taking_part = ~aside if aside.any() else slice(None)
        return taking_part, np.minimum(known[taking_part], 1)

    def sizes(self, row_count: int) -> list[int]:
        """The exact rows of each part, for independent rows."""
        if self.are_folds:
            return [(row_count + self.count - 1 - fold) // self.count for fold in range(self.count)]
        held_out = [math.floor(row_count * fraction + 0.5) for fraction in self.held_out]
        return [row_count - sum(held_out), *held_out]

    def share_out(self, totals: Integers, floors: Integers) -> tuple[Integers, Integers]:
        """Divide each total among the parts, when a part whose floor is over its share keeps its floor.

        Returns, for each total, the weights with 0 for those parts, and what is left for the others.
        """
        weights = np.tile(self.weights, (len(totals), 1))
        while True:
            left = totals - (floors * (weights == 0)).sum(axis=1)
            overfull = (weights > 0) & (floors * weights.sum(axis=1, keepdims=True) > left[:, None] * weights)
            if not overfull.any():
                return weights, left
            weights[overfull] = 0
