"""Explains why a use was refused, and warns of uses that are allowed but doubtful."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from aner_db.errors import LeakageError, RoleError, counted, quoted, warn
from aner_db.store import overlap
from aner_db.store.session import Session

Line = Mapping[str, Any]

_CHANGES = ("fit", "preprocessing", "cv", "selection")
_DONE = {
    "fit": "was fitted on",
    "preprocessing": "fitted its preprocessing on",
    "cv": "was cross-validated on",
    "selection": "was selected on",
    "test": "was tested on",
    "reserve": "has reserved for its test",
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
    if not new:
        return
    columns = ("step", "purpose", "role", "role_declared", "dataset_id", "inherited_from")
    lists = {column: [line[column] for line in new] for column in columns}
    reasons = session.rows("refusal_reasons", id=new[0]["history_id"], **lists)
    by_step = {line["step"]: line for line in (*steps, *new)}
    for step, earlier_step, check_name, _ in reasons:
        if check_name == "distinct_roles":
            line, roles = by_step[step], {purpose: roles for purpose, roles, _ in session.rows("purposes")}
            raise role_error(line["role"], line["purpose"], line["view_name"], roles.get(line["purpose"], []))
        if earlier_step is not None:
            _raise_overlap(session, history, by_step[step], by_step[earlier_step])


def role_error(role: str, purpose: str, view_name: str | None, accepted: Sequence[str]) -> RoleError:
    return RoleError(
        f"{role} rows cannot be used for {purpose}.",
        found=f"the view is {quoted(view_name)}." if view_name else None,
        fix=f"pass a view whose role is {' or '.join(accepted)}.",
    )


def _raise_overlap(session: Session, history: str, new: Line, earlier: Line) -> None:
    pair = earlier["dataset_id"], new["dataset_id"]
    overlap.require_comparable(session, [pair[::-1]], lambda _: _names(history, new, earlier))
    amount, culprits = overlap.describe(session, pair[1], overlap.touched(session, [pair])[pair])
    raise LeakageError(
        f"the {new['purpose']} rows share {amount} with rows that {quoted(history)} "
        f"{_DONE[earlier['purpose']]}.",
        found=f"also in {_step(earlier)}: {culprits}",
        fix="take all parts from one split of the grouped data, "
        "and start a new history for each fold and rerun.",
    )


def warn_about(session: Session, history: str, steps: Sequence[Line], new: Sequence[Line]) -> None:
    """Call after the `new` lines are inserted."""
    lines = [*steps, *new]
    rivals = session.rows("new_rivals", id=new[0]["history_id"], first_step=new[0]["step"])
    if rivals:
        named = {
            (a, b): _names(history, lines[step - 1], lines[earlier - 1]) for step, earlier, a, b, _ in rivals
        }
        undeclared = {(a, b) for _, _, a, b, declared in rivals if not declared}
        overlap.warn_of_blind_spots(session, named, named.__getitem__, lambda pair: pair not in undeclared)
    for line in new:
        if line["purpose"] == "test" and line["inherited_from"] is None:
            _warn_of_retest(session, history, lines[: line["step"] - 1], line)
            _warn_of_selection_elsewhere(session, line)


def warn_of_replay(session: Session, history: str, steps: Sequence[Line], line: Line) -> None:
    """A key makes a rerun harmless. After work that has no key, the score is no longer the one recorded."""
    since = [
        later for later in steps[line["step"] :] if later["key"] is None and later["purpose"] in _CHANGES
    ]
    if line["purpose"] == "selection":  # validating again is normal, unless those rows were learnt from
        since = [later for later in since if later["purpose"] in ("fit", "preprocessing")]
        shared = overlap.touched(session, [(line["dataset_id"], later["dataset_id"]) for later in since])
        since = [later for later in since if (line["dataset_id"], later["dataset_id"]) in shared]
    if since and line["purpose"] in ("selection", "test"):
        warn(
            f"the key {quoted(line['key'])} stands for an earlier score, "
            f"and {quoted(history)} has changed since.",
            found=f"{_step(line)}, then {_step(since[-1])}.",
            fix="give a new score a new key; to make a whole script repeatable, give every use a key.",
        )


def _warn_of_retest(session: Session, history: str, before: Sequence[Line], test: Line) -> None:
    changes = [line for line in before if line["purpose"] in _CHANGES]
    tests = [line for line in before[: changes[-1]["step"]] if line["purpose"] == "test"] if changes else []
    if not tests:
        return
    shared = overlap.touched(session, [(test["dataset_id"], line["dataset_id"]) for line in tests])
    for line in tests:
        if (test["dataset_id"], line["dataset_id"]) in shared:
            warn(
                f"{quoted(history)} was tested on these rows before, and has been fitted or selected since.",
                found=f"{_step(line)}, then {_step(changes[-1])}.",
                fix="if the first score guided that work, this one is optimistic; tune on validation rows.",
            )
            break


def _warn_of_selection_elsewhere(session: Session, test: Line) -> None:
    if not session.value("any_selection_elsewhere", id=test["history_id"]):
        return
    for name, step, count in session.rows(
        "selected_elsewhere", id=test["history_id"], dataset=test["dataset_id"]
    ):
        warn(
            f"these test rows overlap rows that {counted(count, 'other history')} selected on.",
            found=f"step {step} of {quoted(name)}.",
            fix="if those results guided this model's settings, its score is optimistic; test on other rows.",
        )
