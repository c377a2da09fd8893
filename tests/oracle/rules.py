"""The oracle: what leaks, by comparing every row with every other. It knows nothing of aner_db."""

from __future__ import annotations

import calendar
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

ERRORS = {
    "role": "RoleError",
    "one-sided key": "GroupError",
    "regrouped": "GroupError",
    "one-sided id": "InputError",
    "kinds of time": "InputError",
    "nothing to release": "InputError",
}
ORDER_FAULTS = {"time", "gap", "per"}


def error_of(fault):
    return ERRORS.get(fault, "LeakageError")


class Months(NamedTuple):
    number: int


def shifted(time, duration, times=1):
    if not duration:
        return time
    if not isinstance(duration, Months):
        return time + duration * times
    year, month = divmod(time.year * 12 + time.month - 1 + duration.number * times, 12)
    return time.replace(year, month + 1, min(time.day, calendar.monthrange(year, month + 1)[1]))


class Clock(NamedTuple):
    column: str
    family: str  # "zoned", "plain" or "number"
    start: dict  # for each row of the source, a datetime (in UTC if zoned) or a Fraction
    end: dict
    tick: Any


@dataclass(frozen=True)
class Rows:
    """The oracle's account of a view. Each dict covers the source, and omits the rows that lack a value."""

    source: str
    rows: tuple
    role: str
    namespace: str | None
    ids: dict | None
    keys: dict
    clock: Clock | None
    loaded_share: frozenset
    may_share: frozenset
    gap: Any = None
    per: str | None = None
    per_columns: dict = field(default_factory=dict)

    def part(self, role, rows, may_share=(), gap=None, per=None):
        """A part of a split of these rows. Only a held-out one carries the split's terms."""
        plain = replace(self, rows=tuple(sorted(rows)), role=role, may_share=self.loaded_share)
        if role in ("train", "unassigned"):
            return plain
        return replace(plain, may_share=frozenset(may_share), gap=gap, per=per)

    def values(self, name):
        return self.keys.get(name, self.per_columns.get(name))


@dataclass
class Verdict:
    """`faults` forbid a use. `excuses` are the rules that let through what would otherwise be one."""

    faults: set = field(default_factory=set)
    excuses: set = field(default_factory=set)

    def note(self, fault, **excuses):
        valid = {excuse.replace("_", " ") for excuse, holds in excuses.items() if holds}
        self.excuses |= valid
        if not valid:
            self.faults.add(fault)

    def add(self, other):
        self.faults |= other.faults
        self.excuses |= other.excuses


def same_rows(a, b):
    """The rows of `b` that `a` has too, by row or by id."""
    if a.source == b.source:
        return {row for row in b.rows if row in a.rows}
    if a.ids is None or b.ids is None or a.namespace != b.namespace:
        return set()
    ids = {a.ids[row] for row in a.rows}
    return {row for row in b.rows if b.ids[row] in ids}


def meet(values_a, rows_a, values_b, rows_b):
    """The pairs of rows that have the same value."""
    own = [(y, values_b[y]) for y in rows_b if y in values_b]
    return [(x, y) for x in rows_a if x in values_a for y, value in own if value == values_a[x]]


def compare(seen, held, *, in_order=True):
    verdict = Verdict()
    one_source = seen.source == held.source
    unrelated = not one_source and seen.namespace != held.namespace
    if same_rows(seen, held):
        verdict.note("row" if one_source else "id")
    if not one_source and (seen.ids is None) != (held.ids is None):
        verdict.note("one-sided id", other_namespace=unrelated)

    matched = [(name, name) for name in held.keys if name in seen.keys]
    if len(seen.keys) == len(held.keys) == 1:
        matched = [(*seen.keys, *held.keys)]
    else:
        for name in seen.keys.keys() ^ held.keys.keys():
            verdict.note("one-sided key", other_namespace=unrelated, shared_key=name in held.may_share)
    for seen_name, held_name in matched:
        theirs, own = seen.keys[seen_name], held.keys[held_name]
        if one_source and any(theirs[row] != own[row] for row in theirs if row in own):
            verdict.note("regrouped")
        elif meet(theirs, seen.rows, own, held.rows):
            shared = bool({seen_name, held_name} & held.may_share)
            verdict.note(f"key {held_name}", other_namespace=unrelated, shared_key=shared)
        elif any(row not in theirs for row in seen.rows) and any(row not in own for row in held.rows):
            verdict.excuses.add("missing key")

    if seen.clock and held.clock:
        shared = bool({seen.clock.column, held.clock.column} & held.may_share)
        fault = _disorder(seen, held, unrelated, verdict)
        if fault:
            verdict.note(fault, shared_time=shared, fit_after_test=not in_order)
    return verdict


def _disorder(seen, held, unrelated, verdict):
    if seen.clock.family != held.clock.family:
        return "kinds of time"
    start = min(held.clock.start[row] for row in held.rows)
    clocks = (seen.clock, held.clock) if seen.source == held.source else (seen.clock,)
    ends = {row: max(clock.end[row] for clock in clocks) for row in seen.rows}
    end = max(ends.values())
    if start > shifted(end, held.gap):
        return None
    if held.per is None or seen.values(held.per) is None or unrelated:
        return "time" if start <= end else "gap"
    for x, y in meet(seen.values(held.per), seen.rows, held.values(held.per), held.rows):
        if held.clock.start[y] <= ends[x]:
            return "per"
    verdict.excuses.add("order within a key")
    return None


def chains(rows, keys):
    """The sets of rows that the keys link."""
    found = []
    for row in rows:
        linked = [chain for chain in found if any(meet(key, chain, key, [row]) for key in keys)]
        found = [chain for chain in found if chain not in linked] + [{row}.union(*linked)]
    return found


LEVELS = {"fit": 0, "preprocessing": 0, "cv": 0, "selection": 1, "test": 2, "reserve": 2}
ROLES = ("train", "validation", "test")


class Step(NamedTuple):
    number: int  # the same in every history that has this use
    purpose: str
    view: Rows
    inherited: bool = False


def judge(steps, new):
    """Whether a history of these steps may take a new one."""
    verdict = Verdict()
    if new.view.role not in ("unassigned", ROLES[LEVELS.get(new.purpose, 2)]):
        return Verdict({"role"})
    if new.purpose == "release":
        if not any(same_rows(new.view, step.view) for step in steps if LEVELS.get(step.purpose) == 2):
            verdict.note("nothing to release")
        return verdict
    for place, old in enumerate(steps):
        found = _judge_pair(old, new, steps[place + 1 :])
        if old.inherited and new.inherited:
            found = Verdict(excuses={"both inherited"} if found.faults else set())
        verdict.add(found)
    return verdict


def _judge_pair(old, new, between):
    level = LEVELS[new.purpose]
    if old.purpose == "release":
        return Verdict({"release"} if level == 2 and same_rows(old.view, new.view) else set())
    if (old.purpose, new.purpose) == ("cv", "selection"):  # both only choose settings
        return Verdict()
    if LEVELS[old.purpose] < level:
        return compare(old.view, new.view)
    if LEVELS[old.purpose] == level or old.purpose == "selection":  # a refit may take in validation rows
        return Verdict()
    in_order = old.purpose == "reserve"
    freed = released(old, between)
    guarded = [row for row in old.view.rows if row not in freed]
    rest = replace(old.view, rows=tuple(guarded))
    verdict = compare(new.view, rest, in_order=in_order) if guarded else Verdict()
    if freed and compare(new.view, old.view, in_order=in_order).faults - verdict.faults:
        verdict.excuses.add("partial release" if guarded else "whole release")
    return verdict


def released(step, later):
    return {row for other in later if other.purpose == "release" for row in same_rows(other.view, step.view)}


def inherit(steps, parents):
    """The verdict on taking in the uses of these histories, and the steps that would result."""
    verdict, steps = Verdict(), list(steps)
    for step in (step._replace(inherited=True) for parent in parents for step in parent):
        if all(step.number != other.number for other in steps):
            verdict.add(judge(steps, step))
            steps.append(step)
    return verdict, steps


def faults_of_logging(steps, number):
    """Why a test may get no new score: its rows were released, or the model has learnt from later ones."""
    place = [step.number for step in steps].index(number)
    test, faults = steps[place], set()
    for step in steps[place + 1 :]:
        if released(test, [step]):
            faults.add("release")
        if LEVELS.get(step.purpose, 2) < 2:
            faults |= compare(step.view, test.view).faults & {*ORDER_FAULTS, "kinds of time"}
    return faults
