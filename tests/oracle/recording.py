"""Records uses, inherits and restores them, and checks given views, each against the oracle.

The oracle is far quicker than a registry, so it judges many candidates, and the one whose verdict has
been seen least is tried. That reaches the uses with exactly one fault, and those with barely none.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import combinations, count
from typing import Any

from oracle.rules import (
    LEVELS,
    ORDER_FAULTS,
    ROLES,
    Step,
    Verdict,
    compare,
    error_of,
    faults_of_logging,
    inherit,
    judge,
)

import aner_db as ad

_METHODS = {"reserve": "reserve", "release": "release"}
_PURPOSES = ["fit", "fit", "preprocessing", "selection", "test", "test", "reserve", "release", "cv"]
_STORIES = [
    ("fit", "test"),
    ("fit", "selection"),
    ("preprocessing", "reserve"),
    ("selection", "test"),
    ("cv", "test"),
    ("test", "fit"),
    ("reserve", "fit"),
    ("reserve", "selection"),
    ("test", "release", "fit"),
    ("reserve", "release", "fit"),
    ("test", "release", "test"),
    ("reserve", "release", "release", "selection"),
]
_CANDIDATES = 50
_MOST_STEPS = 7


@dataclass(eq=False)
class History:
    real: Any
    db: Any
    steps: list = field(default_factory=list)
    views: list = field(default_factory=list)  # those that its uses were taken from, and their siblings
    tests: list = field(default_factory=list)  # its own: the step, its view and its uid


def outcomes(verdict):
    """What a verdict shows. A fault counts only if it is the only one."""
    if len(verdict.faults) > 1:
        return ["refused for several reasons"]
    if verdict.faults:
        return [f"refused for {fault}" for fault in verdict.faults]
    return [f"accepted by {excuse}" for excuse in sorted(verdict.excuses)] or ["accepted"]


def _is_of(view, split):
    return view.label.startswith(f"{split.label}/")


class Recording:
    def __init__(self, run):
        self.run, self.random = run, run.random
        self.registries = [run.db]
        self.histories = []
        self.numbers = count()
        self.tried = Counter()

    def _rarest(self, candidates, describe):
        """`describe` gives a candidate's verdict, and whatever else makes it a case of its own."""

        def familiarity(candidate):
            verdict, *details = describe(candidate)
            found = outcomes(verdict)
            dull = found in (["accepted"], ["refused for several reasons"], ["refused for role"])
            return min(self.run.reached[name] for name in found) + 2 * dull + self.tried[*found, *details]

        chosen = min(candidates, key=familiarity)
        verdict, *details = describe(chosen)
        self.tried[*outcomes(verdict), *details] += 1
        return chosen

    def _attempt(self, what, call, verdict):
        what += f" {sorted(verdict.faults or verdict.excuses)}"
        result = self.run.attempt(what, call, {error_of(fault) for fault in verdict.faults})
        self.run.reached.update(outcomes(verdict))
        return result

    def new_history(self):
        self.histories.append(History(self.run.db.history(f"h{len(self.histories)}"), self.run.db))
        return self.histories[-1]

    def _history(self):
        short = [history for history in self.histories if len(history.steps) < _MOST_STEPS]
        return self.random.choice(short[-3:]) if short else self.new_history()

    def _view(self, role, near):
        """As a rule it suits the role. Often it has rows like those of a view `near`, or is of its split."""
        other = self.random.choice(near) if near else None
        family = [[*split.views, split.view] for split in self.run.splits if other and _is_of(other, split)]
        views = family[0] if family and self.run.chance(0.6) else self.run.views
        wanted = role if self.run.chance(0.5) else "unassigned"
        suitable = [view for view in views if view.known.role == wanted]
        view = self.random.choice(suitable or views)
        positions = list(range(len(view.known.rows)))
        if self.run.chance(0.1 if view.known.role == "unassigned" else 0.4):
            return view
        if other and self.run.chance(0.6):
            anchor = self.run.place_of(other.known, self.random.choice(other.known.rows))
            positions.sort(key=lambda at: abs(self.run.place_of(view.known, view.known.rows[at]) - anchor))
            positions = positions[: self.random.choice([1, 5, 5])]
        return view.select(
            self.random.sample(positions, min(len(positions), self.random.choice([1, 1, 2, 3])))
        )

    def _intent(self, purpose, near):
        """A step, and what to pass for it."""
        folds = [split for split in self.run.splits if hasattr(split.real, "fold")]
        if purpose == "cv" and folds:
            split = self.random.choice(folds)
            rows = {row for fold in split.folds for part in fold.values() for row in part.rows}
            known = replace(split.view.known, rows=tuple(sorted(rows)))
            view = replace(split.view, make=lambda: split.real, known=known, label=split.label)
        elif purpose == "release" and near and self.run.chance(0.5):
            view = self.random.choice(near)
            size = len(view.known.rows)
            view = view.select(self.random.sample(range(size), self.random.randint(1, size)))
        else:
            purpose = "fit" if purpose == "cv" else purpose
            view = self._view(ROLES[LEVELS.get(purpose, 2)], near)
        return Step(next(self.numbers), purpose, view.known), view

    def record(self, history, step, view):
        method = getattr(history.real, _METHODS.get(step.purpose, f"record_{step.purpose}"))
        what, verdict = f"{history.real.name}.{step.purpose}({view.label})", judge(history.steps, step)
        use = self._attempt(what, lambda: method(view.real, key=f"use {step.number}"), verdict)
        if use is not None:
            history.steps.append(step)
            history.views += [view] * (step.purpose != "cv")  # that is given as folds
            assert (use.step, use.purpose, use.rows) == (
                len(history.steps),
                step.purpose,
                len(step.view.rows),
            )
            self.run.reached[f"recorded {step.purpose}"] += 1
            if step.purpose == "test":
                history.tests.append((step, view, use.uid))

    def use(self):
        """One more use of a history."""
        history = self._history()
        intents = [self._intent(self.random.choice(_PURPOSES), history.views) for _ in range(_CANDIDATES)]
        candidates = [(judge(history.steps, step), step, view) for step, view in intents]
        _, step, view = self._rarest(candidates, lambda candidate: (candidate[0], candidate[1].purpose))
        self.record(history, step, view)

    def story(self):
        """A new history of a few uses, chosen together for the verdict on the last."""
        candidates = []
        while len(candidates) < 4 * _CANDIDATES:
            purposes = self.random.choice(_STORIES)
            # The held-out view comes first, as it has the terms that the others are to try.
            held = max(purposes, key=lambda purpose: LEVELS.get(purpose, 0))
            first = self._intent(held, self.random.choice(self.run.splits).views if self.run.splits else [])
            intents, near = [], first[1]
            for place, purpose in enumerate(purposes):
                intents.append(first if place == purposes.index(held) else self._intent(purpose, [near]))
                near = intents[-1][1] if purpose == "release" else near
            steps = [step for step, _ in intents]
            if not any(judge(steps[:n], steps[n]).faults for n in range(len(steps) - 1)):
                candidates.append((judge(steps[:-1], steps[-1]), purposes, intents))
        history = self.new_history()
        for step, view in self._rarest(candidates, lambda candidate: candidate[:2])[2]:
            self.record(history, step, view)

    def log(self):
        """Repeat a keyed test, and log a new score on it."""
        tests = [(history, *test) for history in self.histories for test in history.tests]
        if not tests:
            return
        history, step, view, uid = max(
            self.random.choices(tests, k=2),
            key=lambda test: len(faults_of_logging(test[0].steps, test[1].number)),
        )
        what = f"{history.real.name}: repeat and log use {step.number}, {view.label}"
        use = self.run.attempt(
            what, lambda: history.real.record_test(view.real, key=f"use {step.number}"), ()
        )
        assert use.uid == uid
        faults = faults_of_logging(history.steps, step.number)
        score = {"score": next(self.numbers)}
        self.run.attempt("log", lambda: use.log(score), {error_of(fault) for fault in faults})
        self.run.reached["refused to log" if faults else "logged"] += 1

    def inherit(self):
        """Give parents to a new history, or to one with uses of its own."""
        if len(used := [history for history in self.histories if history.steps]) < 2:
            return
        candidates = []
        for _ in range(8):
            child, *parents = self.random.sample(used, self.random.randint(2, min(3, len(used))))
            if self.run.chance(0.4):
                child, parents = None, [child, *parents[:1]]
            verdict, steps = inherit(child.steps if child else [], [parent.steps for parent in parents])
            candidates.append((verdict, steps, child, parents))
        verdict, steps, child, parents = self._rarest(candidates, lambda c: (c[0], "inherit", c[2] is None))
        name, db = (child.real.name, child.db) if child else (f"h{len(self.histories)}", self.run.db)
        what = f"{name} inherits from {[parent.real.name for parent in parents]}"
        real = self._attempt(what, lambda: db.history(name, parents=[p.real for p in parents]), verdict)
        self.run.reached["inherited" if real else "refused inheritance"] += 1
        if real is None:
            return
        if child is None:
            self.histories.append(child := History(real, db))
        child.steps = steps
        child.views += [view for parent in parents for view in parent.views]

    def restore(self):
        """Move a history to the other registry, where an older copy of it may be."""
        if len(self.registries) == 1:
            self.registries.append(ad.connect())
        history = self._history()
        history.db = next(db for db in self.registries if db is not history.db)
        saved = history.real.to_bytes()
        history.real = self.run.attempt(
            f"move {history.real.name}", lambda: history.db.restore_history(saved), ()
        )
        self.run.reached["restored"] += bool(history.steps)

    def check(self):
        candidates = []
        while len(candidates) < 2 * _CANDIDATES:
            near = self.random.choice(self.run.splits).views if self.run.splits else []
            roles = self.random.choice([ROLES, ROLES[::2], ROLES[::2], ROLES[:2]])
            last = self._view(roles[-1], near)
            views = {**{role: self._view(role, [last]) for role in roles[:-1]}, roles[-1]: last}
            shared, verdict = self.run.some_names(last.known, 0.2), Verdict()
            for seen, held in combinations([view.known for view in views.values()], 2):
                verdict.add(compare(seen, replace(held, may_share=held.may_share | set(shared))))
            if all(view.has_table for view in views.values()):  # it compares the columns too
                candidates.append((verdict, views, shared))
        verdict, views, shared = min(
            candidates, key=lambda c: self.tried["check", *outcomes(c[0])[:1]] + (not c[0].faults)
        )
        self.tried["check", *outcomes(verdict)[:1]] += 1
        what = (
            f"check({[view.label for view in views.values()]}, may_share={shared}) {sorted(verdict.faults)}"
        )
        audit = self.run.attempt(
            what,
            lambda: ad.check(**{role: view.real for role, view in views.items()}, may_share=shared),
            {error_of(fault) for fault in verdict.faults} - {"LeakageError"},
        )
        if audit is None:
            return
        expected = {
            "shared_rows": bool(verdict.faults & {"row", "id"}),
            "shared_groups": any(fault.startswith("key") for fault in verdict.faults),
            "time_order": bool(verdict.faults & ORDER_FAULTS),
        }
        assert {name: audit.checks[name].status == "failed" for name in expected} == expected, str(audit)
        self.run.reached.update(
            [f"check failed {name}" for name in expected if expected[name]] or ["check passed"]
        )

    def finish(self):
        for history in self.histories:
            purposes = history.real.uses()["purpose"].to_pylist()
            assert purposes == [step.purpose for step in history.steps], history.real.name
        for db in self.registries:
            audit = self.run.attempt("audit the registry", db.audit, ())
            assert audit.ok, str(audit)
