"""The state of one run: aner_db's objects, each beside the oracle's account of it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from random import Random
from typing import Any

from oracle import tables
from oracle.rules import Clock, Rows

import aner_db as ad


@dataclass(frozen=True, eq=False)
class Source:
    records: list
    table: dict
    clock: Clock | None
    kind: str | None


@dataclass(frozen=True, eq=False)
class View:
    make: Callable[[], ad.Dataset]  # most views are only ever judged by the oracle
    known: Rows
    label: str
    style: tables.Style
    enclosing: tuple = ()  # what the splits around it hold out
    has_table: bool = True  # not so if it was reopened without its data

    @property
    def real(self):
        return self.make()

    def select(self, positions):
        known = replace(self.known, rows=tuple(self.known.rows[position] for position in positions))
        return replace(
            self, make=lambda: self.real.select(positions), known=known, label=f"{self.label}{positions}"
        )


@dataclass(eq=False)
class Split:
    real: Any
    view: View
    kind: str
    label: str
    whole: Rows  # the view, with any column that its parts gain
    folds: list  # for each, the oracle's parts by role; a partition is one fold
    shared: frozenset
    group_aware: bool = True
    cuts: dict | None = None
    gap: Any = None
    repeats: int = 1
    ancestors: list = field(default_factory=list)
    views: list = field(default_factory=list)


class Run:
    def __init__(self, seed):
        self.random = Random(seed)
        self.reached = Counter()
        self.log = [f"seed {seed}"]
        self.db = ad.connect()
        self.style = tables.style_for(seed, self.random)
        self.population = tables.population(self.random)
        self.sources, self.loads, self.views, self.splits = {}, [], [], []

    def chance(self, probability):
        return self.random.random() < probability

    def attempt(self, what, call, errors, *, may_succeed=None):
        """Make a call that must raise one of the errors, if there are any. Returns None if it raised."""
        self.log.append(what)
        self.reached["operations"] += 1
        try:
            result = call()
        except ad.AnerError as error:
            self.log[-1] += f" -> {type(error).__name__}"
            assert type(error).__name__ in errors, f"expected {sorted(errors) or 'no error'}, got: {error}"
            return None
        assert may_succeed or not errors, f"accepted, but expected {sorted(errors)}"
        return result

    def some_names(self, view, probability):
        """Some of the names that `may_share` could take."""
        names = [*view.keys, *([view.clock.column] if view.clock else [])]
        return [name for name in names if self.chance(probability)]

    def load(self, style, *, like=None, plain=False):
        """A new table, which keeps most records of `like`; or at times an old one in another style."""
        old = [name for name, source in self.sources.items() if style.kind in (None, source.kind)]
        if old and like is None and self.chance(0.6):
            name = self.random.choice([old[0], self.random.choice(old)])
        else:
            name = f"table {len(self.sources)}"
            records = self._some_records(like)
            table, clock = tables.table_of(name, records, style, self.random)
            self.sources[name] = Source(records, table, clock, style.kind)
        source = self.sources[name]
        role = "unassigned" if plain or self.chance(0.75) else self.random.choice(["train", "test"])
        _, known = tables.loading(name, source.table, source.clock, style, role, [])
        shared = [] if plain or self.chance(0.5) else self.some_names(known, 0.6)
        arguments, known = tables.loading(name, source.table, source.clock, style, role, shared)
        label = f"load {len(self.loads)}"
        self.log.append(f"{label}: {name}, {style.kind}, {arguments}")
        view = View(cache(lambda: ad.load(source.table, registry=self.db, **arguments)), known, label, style)
        self.loads.append(view)
        self.views.append(view)
        return view

    def place_of(self, view, row):
        """That of a row's record in the population, where neighbours tend to share keys and times."""
        return int(self.sources[view.source].table["id"][row][1:])

    def _some_records(self, like):
        kept = self.sources[like.known.source].records if like else []
        records = [r for r in self.population if self.chance(0.92 if r in kept else 0.7)]
        self.random.shuffle(records)
        return records
