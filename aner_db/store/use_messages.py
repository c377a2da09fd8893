"""Explains why a use was refused, and warns of uses that are allowed but doubtful."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from aner_db.errors import (
    Doubt,
    LeakageError,
    RoleError,
    collecting_doubts,
    counted,
    doubt,
    listed,
    printable,
    quoted,
    warn,
)
from aner_db.store.overlap import Comparer
from aner_db.store.purposes import Line, Pair, Rivals, read_purposes
from aner_db.store.session import Session

_CHANGES = ("fit", "preprocessing", "cv", "selection")
_DONE = {
    "fit": "was fitted on",
    "preprocessing": "fitted its preprocessing on",
    "cv": "was cross-validated on",
    "selection": "was selected on",
    "test": "was tested on",
    "reserve": "has reserved for its test",
    "release": "has released for training",
}


def _step(line: Line) -> str:
    notes = [line["purpose"]]
    if line["view_name"]:
        notes.append(quoted(line["view_name"]))
    if line["inherited_from"]:
        notes.append(f"inherited from {quoted(line['inherited_from'])}")
    return f"step {line['step']} ({', '.join(notes)})"


def _names(history: str, new: Line, earlier: Line) -> tuple[str, str]:
    return f"the {new['purpose']} rows", f"{_step(earlier)} of {quoted(history)}"


def raise_reason(session: Session, history: str, steps: Sequence[Line], new: Sequence[Line]) -> None:
    """Raise the error for the first rule that the `new` lines would break."""
    columns = ("step", "purpose", "role", "role_declared", "keyed_set_id", "inherited_from")
    lists = {column: [line[column] for line in new] for column in columns}
    reasons = session.rows("refusal_reasons", id=new[0]["history_id"], **lists)
    by_step = {line["step"]: line for line in (*steps, *new)}
    for step, earlier_step, seen_id, held_out_id, rule, check_name in reasons:
        if check_name == "distinct_roles":
            line = by_step[step]
            raise role_error(
                line["role"],
                line["purpose"],
                line["view_name"],
                read_purposes(session)[line["purpose"]].roles,
            )
        if earlier_step is not None:
            explain = _raise_disorder if rule == "time_order" else _raise_overlap
            explain(Comparer(session), history, by_step[step], by_step[earlier_step], (seen_id, held_out_id))


def role_error(role: str, purpose: str, view_name: str | None, accepted: Sequence[str]) -> RoleError:
    return RoleError(
        f"{role} rows cannot be used for {purpose}.",
        found=f"the view is {quoted(view_name)}." if view_name else None,
        fix=f"pass a view whose role is {' or '.join(accepted)}.",
    )


def _raise_overlap(comparer: Comparer, history: str, new: Line, earlier: Line, pair: Pair) -> None:
    towards_new = pair if pair[1] == new["keyed_set_id"] else pair[::-1]
    shared = comparer.touched([towards_new], held_out_first=[pair[::-1]])[towards_new]
    fix = (
        "take all parts from one split of the grouped data, and start a new history for each fold and rerun."
    )
    if earlier["purpose"] == "release":
        shared, fix = shared.without_groups(), "released rows can never be tested again; test on others."
    else:
        comparer.require_comparable({pair: _names(history, new, earlier)})
        if not len(shared.same_rows()):
            fix += f" If {listed(shared.by_key)} may be on both sides, give the split or load may_share=."
        elif (earlier["purpose"], new["purpose"]) == ("test", "fit"):
            fix += " A model that is retrained as time passes must release() its tests first."
    amount, culprits = comparer.describe(towards_new[1], shared)
    raise LeakageError(
        f"the {new['purpose']} rows share {amount} with rows that {quoted(history)} "
        f"{_DONE[earlier['purpose']]}.",
        found=f"also in {_step(earlier)}: {culprits}",
        fix=fix,
    )


def _raise_disorder(comparer: Comparer, history: str, new: Line, earlier: Line, pair: Pair) -> None:
    order = comparer.time_orders({pair: _names(history, new, earlier)})[pair]
    relation = "come before" if earlier["purpose"] == "reserve" else "follow"
    raise LeakageError(
        f"the {new['purpose']} rows do not {relation} the rows that {quoted(history)} "
        f"{_DONE[earlier['purpose']]}.",
        found=f"{_step(earlier)}; {printable(order.detail)}; {counted(len(order.rows), 'row')} too early.",
        fix="take the parts from time_partition() or rolling(), and start a new history for each rerun. "
        f"If time does not matter here, give the split or load may_share={quoted(order.name)}.",
    )


def warn_about(
    session: Session,
    history: str,
    steps: Sequence[Line],
    new: Sequence[Line],
    replayed: Sequence[Line],
    rivals: Sequence[Rivals],
) -> list[tuple[str, Doubt]]:
    """Call after the `new` lines are inserted. Returns the doubts to store, each with the uid of its use."""
    _warn_of_blind_spots(session, history, [pair for pair in rivals if not pair.are_alike])
    doubts = []
    for line in (*new, *replayed):
        with collecting_doubts() as raised:
            if line["step"] <= len(steps):
                _warn_of_replay(session, history, steps, line)
            elif line["purpose"] == "test" and line["inherited_from"] is None:
                _warn_of_retest(session, history, [*steps, *new][: line["step"] - 1], line)
                _warn_of_selection_elsewhere(session, line)
        doubts += [(line["uid"], raised_doubt) for raised_doubt in raised]
    return doubts


def _warn_of_blind_spots(session: Session, history: str, rivals: Sequence[Rivals]) -> None:
    """The audits derive these doubts from the keys, so they need not be stored."""
    names, undeclared = {}, set()
    for new, earlier, pair, _ in rivals:
        names[pair] = _names(history, new, earlier)
        if not (new["role_declared"] and earlier["role_declared"]):
            undeclared.add(pair)
    if names:
        Comparer(session).warn_of_blind_spots(names, names.keys() - undeclared)


def warn_of_changed_scores(
    history: str, earlier: Sequence[tuple[str, str, str]], values: Mapping[str, str]
) -> None:
    """`earlier` has the key, and the name and latest value of each metric, of a keyed test."""
    if changed := [
        (key, name, was) for key, name, was in earlier if name in values and differ(values[name], was)
    ]:
        warn(
            f"the test {quoted(changed[0][0])} of {quoted(history)} has a new score, yet counts once.",
            found="; ".join(
                printable(f"{quoted(name)} was {was[:80]}, and is now {values[name][:80]}")
                for _, name, was in changed
            )
            + ".",
            fix="give each new model its own history, or each new score its own key. Every score is kept.",
        )


def differ(a: str, b: str) -> bool:
    """Two JSON texts. 1 is 1.0, and NaN is NaN."""
    return a != b and not (a[-1].isdigit() and b[-1].isdigit() and float(a) == float(b))


def _warn_of_replay(session: Session, history: str, steps: Sequence[Line], line: Line) -> None:
    """A key makes a rerun harmless. After work that has no key, the score is no longer the one recorded."""
    since = [
        later
        for later in steps[line["step"] :]
        if later["rerun_key"] is None and later["purpose"] in _CHANGES
    ]
    if line["purpose"] == "selection":  # validating again is normal, unless those rows were learnt from
        since = [later for later in since if later["purpose"] in ("fit", "preprocessing")]
        since = _touching(session, since, line)
    if since and line["purpose"] in ("selection", "test"):
        doubt(
            None,
            f"the key {quoted(line['rerun_key'])} stands for an earlier score, "
            f"and {quoted(history)} has changed since.",
            found=f"{_step(line)}, then {_step(since[-1])}.",
            fix="give a new score a new key; to make a whole script repeatable, give every use a key.",
        )


def _warn_of_retest(session: Session, history: str, before: Sequence[Line], test: Line) -> None:
    changes = [line for line in before if line["purpose"] in _CHANGES]
    tests = [line for line in before[: changes[-1]["step"]] if line["purpose"] == "test"] if changes else []
    for line in _touching(session, tests, test)[:1]:
        doubt(
            None,
            f"{quoted(history)} was tested on these rows before, and has been fitted or selected since.",
            found=f"{_step(line)}, then {_step(changes[-1])}.",
            fix="if the first score guided that work, this one is optimistic; tune on validation rows.",
        )


def _touching(session: Session, lines: Sequence[Line], score: Line) -> list[Line]:
    shared = Comparer(session).touched((line["keyed_set_id"], score["keyed_set_id"]) for line in lines)
    return [line for line in lines if shared[line["keyed_set_id"], score["keyed_set_id"]]]


def _warn_of_selection_elsewhere(session: Session, test: Line) -> None:
    if not session.value("any_selection_elsewhere", id=test["history_id"]):
        return
    for purpose, (name, step), count in session.rows(
        "selected_elsewhere", id=test["history_id"], tested=test["keyed_set_id"]
    ):
        done = "selected" if purpose == "selection" else "cross-validated"
        doubt(
            None,
            f"these test rows overlap rows that {counted(count, 'other history')} {done} on.",
            found=f"step {step} of {quoted(name)}.",
            fix="if those results guided this model's settings, its score is optimistic; test on other rows.",
        )
