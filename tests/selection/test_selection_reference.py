"""docs/algorithms.md in plain Python, and the memberships that may never change."""

import hashlib
import json
from collections import Counter

import numpy as np
import pytest
from selection.helpers import SEEDS

from aner_db import selection
from aner_db.selection import assign_folds, assign_parts, extend_assignment, permutation, quantile_strata
from aner_db.selection.generator import SplitMix64

GAMMA = 0x9E3779B97F4A7C15


class Reference:
    def __init__(self, seed):
        self.state, self.rejections = seed, 0

    def output(self):
        z = self.state = (self.state + GAMMA) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    def draw(self, bound):
        while (x := self.output()) < 2**64 % bound:
            self.rejections += 1
        return x % bound

    def shuffle(self, items, down_to=1):
        items = list(items)
        for i in range(len(items) - 1, down_to - 1, -1):
            j = self.draw(i + 1)
            items[i], items[j] = items[j], items[i]
        return items

    def select(self, classes, quotas_of):
        rows = {}
        for row, class_ in enumerate(classes):
            rows.setdefault(class_, []).append(row)
        parts, dealt = [None] * len(classes), 0
        for class_ in self.shuffle(rows):
            quotas = quotas_of(class_, range(dealt, dealt + len(rows[class_])))
            cuts = [part for part in sorted(quotas) for _ in range(quotas[part])]
            for row, part in zip(self.shuffle(rows[class_], quotas[0]), cuts, strict=True):
                parts[row] = part
            dealt += len(cuts)
        return parts


def seed_with_zero_at(output):
    """State 0 gives output 0, which every bound but a power of two rejects."""
    return -output * GAMMA % 2**64


def test_the_generator_is_splitmix64():
    for generator in (SplitMix64(1234567), Reference(1234567)):
        outputs = [generator.output() for _ in range(3)]
        assert outputs == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_draws_agree_when_a_quarter_of_the_outputs_are_rejected():
    bounds = [2**62 + 1, 3, 1, 2**62 + 12345] * 50
    fast, reference = SplitMix64(7), Reference(7)
    assert fast.draws(np.array(bounds)).tolist() == [reference.draw(bound) for bound in bounds]
    assert reference.rejections > 10
    assert fast.output() == reference.output()


@pytest.mark.parametrize("n", [0, 1, 2, 3, 10, 257, 2000])
def test_the_shuffle_is_fisher_yates(n):
    for seed in SEEDS:
        order = permutation(n, seed)
        assert order.dtype == np.int64
        assert order.tolist() == Reference(seed).shuffle(range(n))


@pytest.mark.parametrize(
    ("n", "output"), [(10, 1), (10, 8), (20_000, 5), (20_000, 2**14), (20_000, 2**14 + 1)]
)
def test_the_shuffle_agrees_after_a_rejection(n, output):
    reference = Reference(seed_with_zero_at(output))
    assert permutation(n, seed_with_zero_at(output)).tolist() == reference.shuffle(range(n))
    assert reference.rejections == 1


@pytest.mark.parametrize(
    ("row_count", "class_count", "seeds"),
    [
        (40, 1, SEEDS),
        (90, 4, [*SEEDS, *map(seed_with_zero_at, range(1, 12))]),
        (70_000, 3, [1]),
        (70_000, 300, [2]),
    ],
)
def test_rows_are_selected_as_the_reference_does(row_count, class_count, seeds):
    classes = np.random.default_rng(0).integers(class_count, size=row_count)
    for seed in seeds:
        folds = assign_folds(row_count, 4, seed=seed, classes=classes)
        assert folds.tolist() == Reference(seed).select(
            classes.tolist(), lambda _, turns: Counter(turn % 4 for turn in turns)
        )
        parts = assign_parts(row_count, validation=0.1, test=0.25, seed=seed, classes=classes)
        assert parts.tolist() == Reference(seed).select(
            classes.tolist(), lambda class_, _, parts=parts: Counter(parts[classes == class_].tolist())
        )


def test_without_classes_the_test_rows_end_the_permutation():
    parts = assign_parts(100, validation=0.1, test=0.2, seed=42)
    assert parts[permutation(100, 42)].tolist() == [0] * 70 + [1] * 10 + [2] * 20


def pinned_result(case):
    """Inputs come from arithmetic, as NumPy's generators may change."""
    rows, seed, shares = np.arange(case["rows"]), case["seed"], case.get("shares")
    noise = rows * 2654435761 % 2**32 * 40503 // 2**13 % 1_000_003
    if case["function"] == "permutation":
        return permutation(len(rows), seed)
    if case["function"] == "quantile_strata":
        return quantile_strata(np.where(noise % 11, noise % 97 // 3, np.nan), shares, 1 / shares)
    codes = {}
    if "groups" in case:
        codes["groups"] = (noise % 1009) * (noise % 1013) * case["groups"] // (1009 * 1013)
    if "classes" in case:
        strays = noise // 7 % case["classes"]
        codes["classes"] = (
            np.where(noise % case.get("stray", 3), codes.get("groups", noise), strays) % case["classes"]
        )
    if "scarce" in case:  # rare classes that each occur in just as many groups as there are folds
        scarce = np.arange(case["scarce"] * shares)
        codes["groups"][scarce] = scarce % shares * 3 + noise[scarce] % 3
        codes["classes"][scarce] = case["classes"] + scarce // shares
    if case["function"] == "extend_assignment":
        unit = codes.get("groups", rows)
        known = np.where(unit % 5 < 2, unit // 5 % 7 % 3, -1).astype(np.int16)
        return extend_assignment(known, shares, seed=seed, **codes)
    if case["function"] == "assign_folds":
        return assign_folds(len(rows), shares, seed=seed, **codes)
    return assign_parts(len(rows), validation=shares[0], test=shares[1], seed=seed, **codes)


def pinned_form(result):
    text = " ".join(map(str, result.tolist()))
    return text if len(result) <= 60 else "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def test_released_selections_never_change(fixtures):
    pinned = json.loads((fixtures / "pinned_selections.json").read_text())
    names = [selection.ROWS_ALGORITHM, selection.GROUPS_ALGORITHM, selection.EXTEND_ALGORITHM]
    assert names == pinned["algorithms"]
    for case in pinned["cases"]:
        assert pinned_form(pinned_result(case)) == case["result"], case
