"""Frees tested and reserved rows for training, and keeps new scores off the uses that time has overtaken."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from aner_db.errors import InputError, LeakageError, listed, quoted
from aner_db.store.overlap import Comparer
from aner_db.store.purposes import Line, binding_sets
from aner_db.store.session import Session
from aner_db.store.use_messages import differ

_GUARDING = ("test", "reserve")

Uses = Mapping[int, tuple[str, int]]  # by step, a purpose and the ID of the keyed set by which it binds


def rests_after(comparer: Comparer, released_id: int, uses: Uses) -> dict[int, int | None]:
    """By step, what is left of each test and reserve that has released rows: a keyed set, or None."""
    held = {step: set_id for step, (purpose, set_id) in uses.items() if purpose in _GUARDING}
    rests = comparer.release(released_id, held.values())
    return {step: rests[set_id] for step, set_id in held.items() if set_id in rests}


def apply_release(session: Session, history: str, steps: Sequence[Line], *, is_copy: bool) -> None:
    """Store what the last of the steps leaves of each earlier test and reserve."""
    *earlier, release = steps
    comparer, released_id, sets = Comparer(session), release["keyed_set_id"], binding_sets(session, steps)
    binding = {step: (line["purpose"], sets[step]) for line in earlier if (step := line["step"]) in sets}
    rests = rests_after(comparer, released_id, binding)
    own = {"history_id": release["history_id"], "step": release["step"]}
    session.insert("releases", [{**own, "held_step": step, "rest_id": rest} for step, rest in rests.items()])
    if rests or is_copy:
        return
    guards = [line for line in earlier if line["purpose"] in _GUARDING]
    ever_held = comparer.touched((released_id, line["keyed_set_id"]) for line in guards)
    if not any(len(shared.same_rows()) for shared in ever_held.values()):
        raise InputError(
            f"{quoted(history)} has neither tested nor reserved these rows, so there is nothing to release.",
            fix="pass the view that record_test() or reserve() was given, or some of its rows.",
        )


def refuse_new_scores(
    session: Session, history: str, history_id: int, use_uid: str, values: Mapping[str, str]
) -> None:
    """Once a model may have seen the rows of a score, or later ones, that use takes no new result."""
    later = session.rows("after_score", id=history_id, uid=use_uid)
    metrics = session.rows("metrics_of", id=history_id) if later else []
    logged = {name: value for uid, name, _, value in metrics if uid == use_uid}
    new = [name for name, value in values.items() if name not in logged or differ(value, logged[name])]
    if not (later and new):
        return
    releases = [step for step, purpose, _, _ in later if purpose == "release"]
    learning = {(seen, tested): step for step, purpose, seen, tested in later if purpose != "release"}
    if releases:
        reason, step = "its rows were released", releases[0]
    else:
        orders = Comparer(session).time_orders(dict.fromkeys(learning, ("a later use", "the score")))
        steps = [learning[pair] for pair, order in orders.items() if len(order.rows) and not order.is_shared]
        if not steps:
            return
        reason, step = "the model has since learnt from later rows", min(steps)
    raise LeakageError(
        f"this score of {quoted(history)} cannot take another result: {reason}.",
        found=f"a new value of {listed(new)}, after step {step}.",
        fix="log every result before you release or retrain; score the retrained model on later rows.",
    )
