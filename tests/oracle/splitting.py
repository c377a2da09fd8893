"""Makes splits of every kind, and holds each against the oracle."""

from dataclasses import replace
from functools import partial
from itertools import combinations

from oracle import tables, timelines
from oracle.rules import ORDER_FAULTS, ROLES, chains, compare, meet, same_rows
from oracle.run import Split, View

_FRACTIONS = [
    {"test": 0.25},
    {"validation": 0.3},
    {"validation": 0.2, "test": 0.2},
    {"validation": 0.25, "test": 0.3},
]
_BY_VALUE = ("leave_one_out", "adopt_folds")
_GAPS = [1, 1.5, 7, 7, 30, 30]


def make(run):
    """One split, of the kind that has been made least among a few that are drawn."""
    views = [view for view in run.views if len(view.known.rows) >= 10]
    view = run.random.choice(run.random.choice([run.loads[:2], run.loads[:2], run.loads, views, views[-4:]]))
    if view.known.role in ("validation", "test"):
        shared = run.some_names(view.known, 1)
        run.attempt(
            f"split {view.label}", lambda: view.real.kfold(2, seed=0, may_share=shared), {"RoleError"}
        )
        run.reached["refused to split held-out rows"] += 1
        return
    makers = [partition, kfold, two_way, adopt, adopt_folds, leave_one_out]
    makers += [cold_start] * (len(view.known.keys) > 1)
    if view.known.clock and run.chance(0.6):
        makers = [time_partition, rolling, leave_last]
    maker = min(run.random.sample(makers, 3), key=lambda maker: run.reached[f"made {maker.__name__}"])
    maker(run, view)


def _sharing(run, view, *, timeless, keys=0.3):
    """The argument `may_share`, and all that the split then shares."""
    clock = view.known.clock
    names = [name for name in view.known.keys if run.chance(keys)]
    if clock and run.chance(0.9 if timeless else 0.1):
        names.append(clock.column)
    return names[0] if len(names) == 1 else names, view.known.loaded_share | set(names)


def _sharing_in_order(run, view):
    """A split that follows time keeps its order, even if the load allowed otherwise."""
    names = [name for name in view.known.keys if run.chance(0.4)]
    return names, (view.known.loaded_share | set(names)) - {view.known.clock.column}


def _unshared(view, shared):
    return [key for name, key in view.keys.items() if name not in shared]


def _rows(dataset):
    return set(dataset.row_ids().tolist())


def _folds_of(real):
    return list(real) if hasattr(real, "fold") else [real]


def _read(real, roles):
    return [{role: _rows(getattr(fold, role)()) for role in roles} for fold in _folds_of(real)]


def _keep(run, real, view, kind, folds, shared, *, per=None, whole=None, **details):
    """Check what holds for every split, and offer its parts to later steps."""
    split = Split(real, view, kind, f"{kind} {len(run.splits)}", whole or view.known, [], shared, **details)
    for rows in folds:
        assert all(rows.values()) and set().union(*rows.values()) <= set(view.known.rows)
        parts = {role: split.whole.part(role, rows[role], shared, split.gap, per) for role in rows}
        for seen, held in combinations(parts.values(), 2):
            faults = compare(seen, held).faults
            assert not {fault for fault in faults if split.group_aware or "key" not in fault}, faults
        split.folds.append(parts)
    _offer(run, split, real, view.has_table)
    run.splits.append(split)
    run.log[-1] += f" is {split.label}"
    run.reached[f"made {kind}"] += 1
    run.reached["made nested"] += bool(view.enclosing)
    return split


def _offer(run, split, real, has_table):
    known = split.whole
    split.views = []
    for number, (fold, parts) in enumerate(zip(_folds_of(real), split.folds, strict=True)):
        members = dict(parts)
        if hasattr(fold, "left_out"):
            used = {row for part in parts.values() for row in part.rows}
            members["left_out"] = known.part("unassigned", set(known.rows) - used)
        if "validation" in parts and hasattr(fold, "train_and_validation"):
            members["train_and_validation"] = known.part(
                "train", parts["train"].rows + parts["validation"].rows
            )
        for member, part in members.items():
            dataset = getattr(fold, member)()
            assert (tuple(dataset.row_ids().tolist()), dataset.role()) == (part.rows, part.role), member
            around = [held for role, held in parts.items() if role not in member and part.role == "train"]
            enclosing = (*split.view.enclosing, *around)
            if part.rows:
                title = f"{split.label}/{number}/{member}"
                split.views.append(
                    View(getattr(fold, member), part, title, split.view.style, enclosing, has_table)
                )
    run.views += split.views


def reopen(run):
    """Later steps then use the parts as they were read back."""
    split = run.random.choice(run.splits)
    table = run.sources[split.view.known.source].table if run.chance(0.5) else None
    what = f"reopen {split.label}, with data: {bool(table)}"
    split.real = run.attempt(what, lambda: run.db.split(split.real.name, data=table), ())
    run.views = [view for view in run.views if view not in split.views]
    _offer(run, split, split.real, bool(table))
    run.reached["reopened"] += 1


def _seeded(run, view, kind, method, shares, roles, **arguments):
    """A split that covers all rows. `shares` are those of its parts."""
    may_share, shared = _sharing(run, view, timeless=True)
    arguments.update(seed=run.random.randrange(100), may_share=may_share)
    known, aware = view.known, kind == "two_way" or not view.known.keys or run.chance(0.9)
    if not aware:
        arguments["group_aware"] = False
    sizes = [len(chain) for chain in chains(known.rows, _unshared(known, shared) if aware else [])]
    errors = {"InputError"} if known.clock and known.clock.column not in shared else set()
    must_fail = bool(errors) or len(sizes) < len(shares)
    few = len(shares) + 4 * (arguments.get("repeats", 1) > 1)  # which may have only one best division
    if len(sizes) < few or max(sizes) > max(shares) * len(known.rows):
        errors.add("InfeasibleError")
    what = f"{view.label}.{kind}({arguments})"
    real = run.attempt(what, lambda: method(**arguments), errors, may_succeed=not must_fail)
    if real is None:
        return None
    folds = _read(real, roles)
    assert all(set().union(*fold.values()) == set(known.rows) for fold in folds)
    return _keep(run, real, view, kind, folds, shared, group_aware=aware)


def _shares(fractions):
    return [1 - sum(fractions.values()), *fractions.values()]


def partition(run, view):
    fractions = run.random.choice(_FRACTIONS)
    _seeded(
        run, view, "partition", view.real.partition, _shares(fractions), ["train", *fractions], **fractions
    )


def two_way(run, view):
    _seeded(run, view, "two_way", view.real.split, [0.7, 0.3], ["train", "test"], test=0.3)


def kfold(run, view):
    count, repeats = run.random.choice([2, 3]), run.random.choice([1, 2])
    held_out = run.random.choice(ROLES[1:])
    arguments = {"count": count, "repeats": repeats, "held_out": held_out}
    split = _seeded(
        run, view, "kfold", view.real.kfold, [1 / count] * count, ["train", held_out], **arguments
    )
    if split:
        held = [fold[held_out].rows for fold in split.folds]
        divisions = {frozenset(held[first : first + count]) for first in range(0, len(held), count)}
        assert len(divisions) == repeats
        assert all(
            sorted(row for rows in one for row in rows) == sorted(view.known.rows) for one in divisions
        )
        split.repeats = repeats
        run.reached["made repeats"] += repeats > 1
        run.reached["made test folds"] += held_out == "test"


def _by_value(run, view, kind, what, call, values, shared, held_out, errors, *, too_few, divided):
    """Folds that each hold out the rows of one value. A row without one is in no fold."""
    known = view.known
    rows = {row for row in known.rows if row in values}
    held = [{row for row in rows if values[row] == value} for value in sorted({values[row] for row in rows})]
    if known.clock and known.clock.column not in shared:
        errors = {*errors, "InputError"}
    if len(held) < 2:
        errors = {*errors, too_few}
    if any(meet(key, a, key, b) for key in _unshared(known, shared) for a, b in combinations(held, 2)):
        errors = {*errors, divided}
    real = run.attempt(f"{view.label}.{kind}({what})", call, errors)
    if real is not None:
        folds = _read(real, ["train", held_out])
        assert sorted(sorted(fold[held_out]) for fold in folds) == sorted(map(sorted, held))
        assert all(fold["train"] == rows - fold[held_out] for fold in folds)
        _keep(run, real, view, kind, folds, shared)


def leave_one_out(run, view):
    known, held_out = view.known, run.random.choice(ROLES[1:])
    if not (choices := [*known.keys, *["arm"] * view.has_table]):
        return
    key = run.random.choice(choices)
    if len(known.rows) > 12 and key != "arm":  # a fold for each of many values is slow
        view = view.select(
            sorted(range(len(known.rows)), key=lambda at: str(known.keys[key].get(known.rows[at])))[-9:]
        )
    may_share, shared = _sharing(run, view, timeless=True, keys=0.45)
    values = known.keys[key] if key in known.keys else tables.values_of(run.sources[known.source].table, key)
    arguments = {"key": key, "held_out": held_out, "may_share": may_share}
    errors = {"InputError"} if key == may_share or key in list(may_share) else set()
    call = partial(view.real.leave_one_out, **arguments)
    infeasible = {"too_few": "InfeasibleError", "divided": "InfeasibleError"}
    _by_value(run, view, "leave_one_out", arguments, call, values, shared, held_out, errors, **infeasible)


def adopt_folds(run, view):
    """From an array, in which a few rows are left out."""
    may_share, shared = _sharing(run, view, timeless=True, keys=0.5)
    cells = run.sources[view.known.source].table["arm"]
    values = {row: f"fold {len(cells[row])}" for row in view.known.rows if run.chance(0.85)}
    marks = [values.get(row, "left_out") for row in view.known.rows]
    call = partial(view.real.adopt_folds, marks, may_share=may_share)
    errors = {"too_few": "InputError", "divided": "LeakageError"}
    _by_value(run, view, "adopt_folds", (marks, may_share), call, values, shared, "validation", (), **errors)


def cold_start(run, view):
    may_share, shared = _sharing(run, view, timeless=True)
    known, fractions = view.known, run.random.choice(_FRACTIONS)
    keys = _unshared(known, shared)
    arguments = {
        **fractions,
        "seed": 1,
        "keep": run.random.choice(["random", "most"]),
        "may_share": may_share,
    }
    must_fail = not keys or (known.clock and known.clock.column not in shared)
    errors = {"InputError"} if must_fail else set()
    if max(map(len, chains(known.rows, keys))) > min(_shares(fractions)) * len(known.rows):
        errors.add("InfeasibleError")
    what = f"{view.label}.cold_start({arguments})"
    real = run.attempt(what, lambda: view.real.cold_start(**arguments), errors, may_succeed=not must_fail)
    if real is not None:
        [parts] = _read(real, ["train", *fractions])
        for row in _rows(real.left_out()):
            assert sum(any(meet(key, rows, key, [row]) for key in keys) for rows in parts.values()) > 1
        _keep(run, real, view, "cold_start", [parts], shared)


def adopt(run, view):
    if not view.has_table:
        return
    column = run.random.choice(["era", "arm"])
    may_share, shared = _sharing(run, view, timeless=column == "arm")
    known, cells = view.known, run.sources[view.known.source].table[column]
    rows = {role: found for role in ROLES if (found := {row for row in known.rows if cells[row] == role})}
    parts = [known.part(role, rows[role], shared) for role in rows]
    errors = {"LeakageError" for seen, held in combinations(parts, 2) if compare(seen, held).faults}
    if "train" not in rows or len(rows) < 2:
        errors = {"InputError"}
    what = f"{view.label}.adopt({column!r}, may_share={may_share})"
    real = run.attempt(what, lambda: view.real.adopt(column, may_share=may_share), errors)
    run.reached["refused adoption"] += errors == {"LeakageError"}
    if real is not None:
        cuts = None
        if known.clock and known.clock.column not in shared:
            cuts = {part.role: min(known.clock.start[row] for row in part.rows) for part in parts[1:]}
        _keep(run, real, view, "adopt", [rows], shared, cuts=cuts)


def _timed(run, view, kind, arguments, plan):
    """A split whose rows the oracle can work out. Returns it and what `plan` gave."""
    try:
        errors, planned = (), plan()
    except timelines.Refused as refusal:
        errors, planned = refusal.args, None
    real = run.attempt(
        f"{view.label}.{kind}({arguments})", lambda: getattr(view.real, kind)(**arguments), errors
    )
    run.reached["refused time split"] += real is None
    return real, planned


def _duration(run, view, arguments, name, days, probability):
    if not run.chance(probability):
        return None
    arguments[name], duration = tables.duration(view.known.clock, run.random, days)
    return duration


def _time_near(run, view, share):
    """The time of a row of the source, so at times outside the view."""
    times = sorted(view.known.clock.start[row] for row in view.known.rows)
    if run.chance(0.1):
        return run.random.choice(list(view.known.clock.start.values()))
    return times[int(len(times) * (share + run.random.uniform(-0.1, 0.1)))]


def time_partition(run, view):
    may_share, shared = _sharing_in_order(run, view)
    arguments, fractions, cuts = {"may_share": may_share}, {}, {}
    gap, by_cuts = _duration(run, view, arguments, "gap", _GAPS, 0.7), run.chance(0.5)
    for role, fraction in run.random.choice(_FRACTIONS).items():
        if by_cuts:
            cuts[role] = _time_near(run, view, 0.8 if role == "test" else 0.5)
            arguments[f"{role}_from"] = tables.cut(view.known.clock, cuts[role], run.random)
        else:
            fractions[role] = arguments[role] = fraction
    real, planned = _timed(
        run,
        view,
        "time_partition",
        arguments,
        lambda: timelines.time_partition(view.known, shared, gap, fractions, cuts),
    )
    if real is not None:
        _keep(run, real, view, "time_partition", [planned[0]], shared, gap=gap, cuts=planned[1])


def rolling(run, view):
    may_share, shared = _sharing_in_order(run, view)
    count, start = run.random.choice([2, 2, 3]), None
    arguments = {"count": count, "may_share": may_share}
    gap = _duration(run, view, arguments, "gap", _GAPS, 0.5)
    size = _duration(run, view, arguments, "size", [28, 30, 30, 35], 0.5)
    window = _duration(run, view, arguments, "window", [30, 31, 42], 0.4)
    if run.chance(0.5):
        start = _time_near(run, view, 0.4)
        arguments["start"] = tables.cut(view.known.clock, start, run.random)
    real, folds = _timed(
        run,
        view,
        "rolling",
        arguments,
        lambda: timelines.rolling(view.known, shared, gap, count, size, start, window),
    )
    if real is not None:
        _keep(run, real, view, "rolling", folds, shared, gap=gap)


def leave_last(run, view):
    may_share, shared = _sharing_in_order(run, view)
    known = view.known
    if not (choices := [*known.keys, *["site"] * view.has_table]):
        return
    per = run.random.choice(choices)
    if per in known.keys:
        shared |= {per}
    else:
        values = tables.values_of(run.sources[known.source].table, per)
        known = replace(known, per_columns={**known.per_columns, per: values})
    counts = run.random.choice([(1, 0), (1, 0), (1, 1), (2, 0)])
    arguments = {"per": per, "test": counts[0], "validation": counts[1], "may_share": may_share}
    real, parts = _timed(
        run,
        view,
        "leave_last",
        arguments,
        lambda: timelines.leave_last(known, shared, known.values(per), *counts),
    )
    if real is not None:
        _keep(run, real, view, "leave_last", [parts], shared, per=per, whole=known)


def extend(run):
    """Carry a split over to a table that has lost a few rows and gained others."""
    splits = [split for split in run.splits if split.repeats == 1 and split.kind not in _BY_VALUE]
    if not splits:
        return
    split = min(run.random.choices(splits, k=3), key=lambda split: run.reached[f"extended {split.kind}"])
    old, what = split.view, f"extend {split.label}"
    grown = run.load(old.style, like=old, plain=True)
    call = partial(split.real.extend, grown.real)
    if split.kind in ("rolling", "leave_last", "cold_start") or old.known.ids is None:
        run.attempt(what, call, {"InputError"})
        run.reached[f"extended {split.kind}"] += 1
        return

    # The part that each row of the grown table is tied to, by its id or by a key.
    known, is_folds = grown.known, hasattr(split.real, "fold")
    apart = [name for name in known.keys if split.group_aware and name not in split.shared]
    by_id, by_key = ({row: set() for row in known.rows} for _ in range(2))
    for earlier in (*split.ancestors, split):
        for name, part in _named_parts(earlier, is_folds):
            for row in same_rows(part, known):
                by_id[row].add(name)
            for key in apart:
                for _, row in meet(part.keys[key], part.rows, known.keys[key], known.rows):
                    by_key[row].add(name)
    linked = chains(known.rows, [known.keys[key] for key in apart])
    torn = any(len({name for row in chain for name in by_id[row] | by_key[row]}) > 1 for chain in linked)
    must_fail = (torn and not split.cuts) or any(
        same_rows(held, known) or compare(known, held).faults & {"time", "gap"} for held in old.enclosing
    )
    errors = (
        {"LeakageError"} if must_fail or any(compare(known, held).faults for held in old.enclosing) else set()
    )
    if any(all(name not in names for names in by_id.values()) for name, _ in _named_parts(split, is_folds)):
        errors.add("InfeasibleError")
    real = run.attempt(what, call, errors, may_succeed=not must_fail)
    if real is None:
        run.reached["refused extension"] += 1
        return

    details = {"group_aware": split.group_aware, "cuts": split.cuts, "gap": split.gap}
    view = replace(grown, enclosing=old.enclosing)
    new = _keep(run, real, view, split.kind, _read(real, split.folds[0]), split.shared, **details)
    new.ancestors = [*split.ancestors, split]
    run.reached[f"extended {split.kind}"] += 1
    placed = {row: name for name, part in _named_parts(new, is_folds) for row in part.rows}
    for row in known.rows:
        if row in placed or not split.cuts:
            assert by_id[row] | by_key[row] <= {placed[row]}, f"row {row} has changed its part"
        else:
            assert not by_id[row], f"row {row} has lost its part"
    if split.cuts:
        _check_by_cuts(new, placed, by_key, apart)


def _named_parts(split, is_folds):
    if is_folds:
        return [(number, part) for number, fold in enumerate(split.folds) for part in list(fold.values())[1:]]
    return list(split.folds[0].items())


def _check_by_cuts(new, placed, by_key, apart):
    known = new.view.known
    was_left_out = {row for earlier in new.ancestors for row in same_rows(earlier.view.known, known)}
    for row in known.rows:
        period = timelines.period_of(known, row, new.cuts, new.gap)
        if row in placed:
            assert placed[row] == period, f"row {row} is on the wrong side of a cut"
        elif period and row not in was_left_out:
            others = [other for other, role in placed.items() if role != period]
            clashes = any(meet(known.keys[key], others, known.keys[key], [row]) for key in apart)
            assert clashes or by_key[row] - {period}, f"row {row} is left out without need"
    for earlier in new.ancestors:
        for seen, held in combinations(new.folds[0], 2):
            assert not compare(earlier.folds[0][seen], new.folds[0][held]).faults & ORDER_FAULTS
