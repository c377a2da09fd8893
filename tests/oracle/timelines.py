"""The oracle's time splits. Each gives the rows by role, or raises Refused. It knows nothing of aner_db."""

from datetime import datetime, time, timedelta
from fractions import Fraction
from itertools import pairwise

from oracle.rules import meet, shifted


class Refused(Exception):
    """Its arguments name the classes of error that would be right."""


def time_partition(view, shared, gap, fractions, cuts):
    """`fractions` and `cuts` are by role. Returns the parts and the cut at which each begins."""
    times = [view.clock.start[row] for row in view.rows]
    if any(not min(times) < cut <= max(times) for cut in cuts.values()):
        raise Refused("InputError")
    cuts, before = dict(cuts), times
    for role in ("test", "validation"):
        if role in fractions:
            cuts[role] = _nearest(before, Fraction(str(fractions[role])) * len(times))
        before = [start for start in before if role not in cuts or start < cuts[role]]
    if len(cuts) == 2 and cuts["validation"] >= cuts["test"]:
        raise Refused("InputError")
    parts = {role: [] for role in ("train", "validation", "test") if role == "train" or role in cuts}
    for row in view.rows:
        if role := period_of(view, row, cuts, gap):
            parts[role].append(row)
    return _apart(view, parts, shared), cuts


def period_of(view, row, cuts, gap):
    """The part that a row's time belongs to, or None if its end reaches the next."""
    begun = [role for role in ("validation", "test") if role in cuts and cuts[role] <= view.clock.start[row]]
    coming = [cut for role, cut in cuts.items() if role not in begun]
    if coming and shifted(view.clock.end[row], gap) >= min(coming):
        return None
    return begun[-1] if begun else "train"


def rolling(view, shared, gap, count, size, start, window):
    starts, ends = view.clock.start, view.clock.end
    times = [starts[row] for row in view.rows]
    if start is not None and not min(times) < start <= max(times):
        raise Refused("InputError")
    if size and start is not None:
        cuts = [shifted(start, size, k) for k in range(count + 1)]
    elif size:
        daily = all(isinstance(moment, datetime) and moment.time() == time() for moment in times)
        end = max(times) + (timedelta(days=1) if daily else view.clock.tick)
        cuts = [shifted(end, size, k - count) for k in range(count + 1)]
    elif start is not None:
        later = [moment for moment in times if moment >= start]
        cuts = [
            start,
            *(_nearest(later, Fraction(count - k, count) * len(later)) for k in range(1, count)),
            None,
        ]
    else:
        cuts = [*(_nearest(times, Fraction(count - k, count + 1) * len(times)) for k in range(count)), None]
    if size and not all(min(times) < cut <= max(times) for cut in cuts[:-1]):
        raise Refused("InputError", "InfeasibleError")  # a cut that nobody gave, and so an empty part
    folds = []
    for cut, stop in pairwise(cuts):
        earliest = shifted(shifted(cut, gap, -1), window, -1) if window else min(times)
        train = [row for row in view.rows if earliest <= starts[row] and shifted(ends[row], gap) < cut]
        validation = [row for row in view.rows if cut <= starts[row] and (stop is None or starts[row] < stop)]
        folds.append(_apart(view, {"train": train, "validation": validation}, shared))
    return folds


def leave_last(view, shared, values, test, validation):
    starts = view.clock.start
    parts = {role: [] for role, count in (("train", 1), ("validation", validation), ("test", test)) if count}
    for row in view.rows:
        times = sorted({starts[other] for other, _ in meet(values, view.rows, values, [row])})
        cuts = {}
        if len(times) > test + validation:
            cuts = {"validation": times[-test - validation], "test": times[-test]}
        if role := period_of(view, row, {role: cut for role, cut in cuts.items() if role in parts}, None):
            parts[role].append(row)
    return _apart(view, parts, shared)


def _nearest(times, wanted):
    cuts = sorted(set(times))[1:]
    if not cuts:
        raise Refused("InfeasibleError")
    return min(cuts, key=lambda cut: abs(sum(moment >= cut for moment in times) - wanted))


def _apart(view, parts, shared):
    """Drop the rows that share a key with a kept row of an earlier part."""
    keys, earlier, kept = [key for name, key in view.keys.items() if name not in shared], [], {}
    for role, rows in parts.items():
        kept[role] = {row for row in rows if not any(meet(key, earlier, key, [row]) for key in keys)}
        earlier += kept[role]
    if not all(kept.values()):
        raise Refused("InfeasibleError")
    return kept
