"""Parts that share no value of any key, made by leaving out the rows that would join two of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from aner_db.errors import InfeasibleError, InputError, counted, quoted
from aner_db.selection.arrays import Integers, look_up
from aner_db.selection.cold_start_moves import (
    cuts,
    drawn_order,
    every_choice,
    gathered,
    redivided,
    whole_chains,
)
from aner_db.selection.cold_start_table import Outcome, ValueTable
from aner_db.selection.generator import SplitMix64
from aner_db.selection.links import chains, check_keys
from aner_db.selection.parts import LEFT, Parts, check_seed
from aner_db.selection.shuffle import shuffled

COLD_START_ALGORITHM = "cold-start-v1"

_MOST_ATTEMPTS = 32
_CELLS = 2**20  # rows times keys, over all attempts
_MOST_ROUNDS = 24
_TUNING_ROUNDS = 3
_MOST_CHOICES = 2**14
_FINALISTS = 16


def assign_cold_start(
    keys: Sequence[Integers],
    *,
    validation: float,
    test: float,
    seed: int,
    keep: Literal["random", "most"] = "random",
    weights: Integers | None = None,
    names: Sequence[str] = (),
) -> Integers:
    """For each row, as uint8: 0 for train, 1 for validation, 2 for test or 3 for left out.

    Each key has a code for each row, or -1 for a row without it. The fractions count the kept rows,
    or their weights. `names` are those of the keys, for a refusal.
    """
    parts = Parts.from_fractions(validation, test)
    generator = SplitMix64(check_seed(seed))
    _check_keep(keep)
    row_count = check_keys(keys)
    if row_count < parts.count:
        raise InfeasibleError(
            f"{parts.count} parts cannot be made from {counted(row_count, 'row')}.",
            found="each part needs at least one row.",
            fix="ask for fewer parts, or add rows.",
        )
    table = ValueTable(keys, np.ones(row_count, np.uint8) if weights is None else weights, parts.count)
    search = _Search(table, parts.weights, generator)
    best = search.most() if keep == "most" else search.random()
    assigned = table.parts_of_rows(best)
    if search.judge(best).starved:
        raise _refusal(assigned, weights, parts, keys, names)
    codes = np.full(LEFT + 1, LEFT, np.uint8)
    codes[: parts.count] = parts.codes
    return look_up(codes, assigned)


def _check_keep(keep: object) -> None:
    if not isinstance(keep, str) or keep not in ("random", "most"):
        raise InputError(
            'keep must be "random" or "most".',
            found=f"{quoted(keep)}.",
            fix='use "random" for a fair draw of the values, or "most" to leave out few rows.',
        )


class _Verdict(NamedTuple):
    starved: bool  # a part has less than half its share
    miss: int  # the greatest error of a part's fraction, in the unit of the shares
    lost: int


def _errors(kept: Integers, shares: list[int]) -> tuple[Integers, Integers]:
    """`starved` and `miss` for each column of kept weights."""
    totals, whole, wanted = kept.sum(axis=0), sum(shares), np.array(shares)[:, None]
    fractions = kept * whole // np.maximum(totals, 1)
    # Shares are rounded, which must not count against a part that has exactly half.
    return ((kept == 0) | (2 * fractions + 4 < wanted)).any(axis=0), np.abs(fractions - wanted).max(axis=0)


def _best(
    outcomes: Iterator[Outcome], cost: Callable[[Outcome], tuple[int, ...]], enough: tuple[int, ...]
) -> Outcome:
    """The first that is good enough, or else the best."""
    best = next(outcomes)
    while cost(best) > enough and (outcome := next(outcomes, None)) is not None:
        best = min(best, outcome, key=cost)
    return best


class _Search:
    """The attempts at one request. Their number and length depend only on the size of the table."""

    def __init__(self, table: ValueTable, shares: list[int], generator: SplitMix64) -> None:
        self.table, self.shares, self.generator = table, shares, generator
        self.near_enough = min(sum(shares) >> 7, min(shares) >> 4)
        self.exact_enough = min(shares) >> 7
        self.attempts = min(max(_CELLS // (len(table.weights) * len(table.columns)), 2), _MOST_ATTEMPTS)
        choices = min(_CELLS // max(len(table.weights), table.size), _MOST_CHOICES)
        self.handful = 0  # the most values for which every choice of parts can be tried
        while self.handful < table.size - 1 and len(shares) ** (self.handful + 1) <= choices:
            self.handful += 1
        if self.handful == table.size - 1:  # each attempt tries every choice
            self.attempts = 2

    def judge(self, outcome: Outcome) -> _Verdict:
        starved, miss = _errors(np.array(outcome.kept)[:, None], self.shares)
        return _Verdict(bool(starved[0]), int(miss[0]), self.table.total - sum(outcome.kept))

    def by_miss(self, outcome: Outcome) -> tuple[bool, int]:
        return self.judge(outcome)[:2]

    def by_loss(self, outcome: Outcome) -> _Verdict:
        """The fractions come first, until they are near enough."""
        verdict = self.judge(outcome)
        return verdict._replace(miss=max(verdict.miss, self.near_enough))

    def random(self) -> Outcome:
        """Draw again only if the fractions are not met, so that no value is favoured without need."""
        return _best(self._draws(), self.by_miss, (False, self.near_enough))

    def most(self) -> Outcome:
        return _best(self._searches(), self.by_loss, (False, self.near_enough, 0))

    def _draws(self) -> Iterator[Outcome]:
        for attempt in range(self.attempts):
            order = drawn_order(self.table, self.generator, even=not attempt)
            yield (outcome := self._tuned(self._cut(order, passes=3), order))
            yield from self._finalists(outcome, by_loss=False)

    def _searches(self) -> Iterator[Outcome]:
        table = self.table
        chain_of = chains([column - 1 for column in table.columns])
        for attempt in range(self.attempts):
            order = drawn_order(table, self.generator, even=not attempt)
            yield table.settle(whole_chains(table, chain_of, order, self.shares))
            # A gathered order suits sparse tables, and a plain one those with a key of few values.
            start = self._cut(gathered(table, order) if attempt % 2 else order, passes=1)
            yield start
            yield (outcome := self._tuned(self._improved(start, order), order))
            if self.handful == table.size - 1 or self.by_miss(outcome) > (False, self.near_enough):
                yield from self._finalists(outcome, by_loss=True)

    def _finalists(self, outcome: Outcome, *, by_loss: bool) -> Iterator[Outcome]:
        """Where values are few and large, only several moves together can put the fractions right."""
        if self.handful < 2:
            return
        values = shuffled(self.table.size - 1, self.generator)[: self.handful] + 1
        choices = every_choice(outcome.sides, values, len(self.shares))
        kept = self.table.kept_by(choices)
        starved, miss = _errors(kept, self.shares)
        ties = -kept.sum(axis=0) if by_loss else shuffled(len(miss), self.generator)
        ranked = np.lexsort((ties, np.maximum(miss, self.near_enough), starved))
        for choice in ranked[:_FINALISTS]:
            yield self.table.settle(choices[:, choice])

    def _cut(self, order: Integers, *, passes: int) -> Outcome:
        outcomes = cuts(self.table, order, self.shares, passes)
        return _best(outcomes, self.by_miss, (False, self.exact_enough))

    def _improved(self, outcome: Outcome, order: Integers) -> Outcome:
        """Move the values of each key in turn to where most of their rows are."""
        most, idle = 0, 0
        for _ in range(_MOST_ROUNDS):
            sides = outcome.sides
            for key in range(len(self.table.columns)):
                sides = redivided(self.table, sides, key, order, self.shares, by_rows=True)
            outcome = self.table.settle(sides)
            idle = 0 if sum(outcome.kept) > most + (most >> 10) else idle + 1
            most = max(most, sum(outcome.kept))
            if idle == 2:
                break
        return outcome

    def _tuned(self, best: Outcome, order: Integers) -> Outcome:
        """Move as few values as will put the fractions right."""
        for _ in range(_TUNING_ROUNDS):
            before = best
            for key in range(len(self.table.columns)):
                if self.by_miss(best) <= (False, self.exact_enough):
                    return best
                sides = redivided(self.table, best.sides, key, order, self.shares, by_rows=False)
                best = min(best, self.table.settle(sides), key=self.by_miss)
            if best is before:
                break
        return best


def _refusal(
    assigned: Integers, weights: Integers | None, parts: Parts, keys: Sequence[Integers], names: Sequence[str]
) -> InfeasibleError:
    amounts = [
        int((assigned == part).sum()) if weights is None else sum(weights[assigned == part].tolist())
        for part in range(parts.count)
    ]
    short = min(range(parts.count), key=lambda part: amounts[part] * 2**64 // parts.weights[part])
    share = parts.weights[short] / sum(parts.weights)
    best = ", ".join(f"{parts.name(part)} {amount:,}" for part, amount in enumerate(amounts))
    titles = [quoted(name) for name in names] or [f"key {number + 1}" for number in range(len(keys))]
    counts = [counted(len(np.unique(key[key >= 0])), "value") for key in keys]
    values = ", ".join(f"{title} has {count}" for title, count in zip(titles, counts, strict=True))
    return InfeasibleError(
        f"no cold start was found that gives {parts.name(short)} even half of its {100 * share:.3g}% "
        f"of the kept {'rows' if weights is None else 'weight'}.",
        found=f"the nearest has {best}, with {counted(int((assigned == LEFT).sum()), 'row')} left out; "
        f"{values}.",
        fix="name a key with few values, or with one that most rows have, in may_share=; "
        "or try other fractions, fewer parts or another seed.",
    )
