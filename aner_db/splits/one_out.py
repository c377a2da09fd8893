"""A fold for each value of a key, or for each row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from aner_db.data.context import as_keys
from aner_db.data.may_share import checked_names
from aner_db.data.view import View
from aner_db.errors import InfeasibleError, InputError, LimitError, counted, listed, quoted
from aner_db.records.keys import NamedAnnotation
from aner_db.records.plans import Plan, Slot, SplitName
from aner_db.splits.eligible import Draft, Eligible, checked_role
from aner_db.splits.leaks import refuse_divided_groups

ALGORITHM = "one-out-v1"
MOST_FOLDS = 20_000


def require_few_folds(count: int, reason: str) -> None:
    if count > MOST_FOLDS:
        raise LimitError(
            f"a split can have at most {MOST_FOLDS:,} folds.",
            found=f"{reason}.",
            fix="use kfold(), which keeps groups whole too, or name a key with fewer values.",
        )


def leave_one_out(view: View, key: str | None, held_out: str, may_share: object) -> Draft:
    eligible = Eligible(view, may_share, holds_out_test=checked_role(held_out) == "test")
    eligible.refuse_time("leave_one_out")
    named = _chosen_key(eligible, key)
    if named and named.name in checked_names(may_share, [view]):
        raise InputError(
            f"leave_one_out holds out each {quoted(named.name)} whole, so that key cannot be shared.",
            fix="take it out of may_share=.",
        )
    folds, values = number_values(eligible, named)
    return draft(eligible, named, folds, values, held_out)


def number_values(eligible: Eligible, key: NamedAnnotation | None) -> tuple[np.ndarray, list[Any]]:
    """The fold of each row, or -1 without the key, and the value of each fold, whole numbers first."""
    if key is None:
        require_few_folds(eligible.rows.row_count, f"there are {counted(eligible.rows.row_count, 'row')}")
        return np.arange(eligible.rows.row_count), eligible.row_ids.tolist()
    codes = eligible.codes(key.annotation)
    used = np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:])
    require_few_folds(len(used), f"{quoted(key.name)} has {counted(len(used), 'value')}")
    values = as_keys(key.annotation).values(used).tolist() if len(used) else []
    order = sorted(range(len(used)), key=lambda place: _rank(values[place]))
    fold_of = np.full(len(key.annotation.texts) + 1, -1, np.int32)
    fold_of[used[order]] = np.arange(len(used))
    return fold_of[codes], [values[place] for place in order]


def draft(
    eligible: Eligible,
    key: NamedAnnotation | None,
    folds: np.ndarray,
    values: Sequence[Any],
    held_out: str,
    extends: SplitName | None = None,
    **details: Any,
) -> Draft:
    if len(values) < 2:
        raise InfeasibleError(
            f"leave_one_out needs two folds, and would make {len(values)}: one for each {_unit(key)}.",
            fix="name a key with more values.",
        )
    require_whole_groups(eligible, key, folds)
    parts, coverage = eligible.divide(folds, {fold: Slot(held_out, fold) for fold in range(len(values))}, -1)
    settings = {
        "fold_count": len(values),
        "key": key and key.name,
        "held_out": held_out,
        **eligible.settings(),
    }
    details = {"fold_values": list(values), **details}
    rules = coverage + eligible.rules()
    return Draft(eligible.view, Plan("folds", ALGORITHM, parts, rules, None, settings, (), extends, details))


def require_whole_groups(eligible: Eligible, key: NamedAnnotation | None, folds: np.ndarray) -> None:
    fix = "leave out a key that holds those whole, name theirs in may_share= (--may-share), or use kfold()."
    refuse_divided_groups(
        eligible, folds, folds >= 0, f"a split with a fold for each {_unit(key)}", fix, InfeasibleError
    )


def _unit(key: NamedAnnotation | None) -> str:
    return quoted(key.name) if key else "row"


def _rank(value: Any) -> tuple[bool, int, str, bool]:
    """The same whether or not the file had types."""
    text = str(value)
    is_whole = text.isascii() and text.removeprefix("-").isdecimal()
    return not is_whole, int(text) if is_whole else 0, text, isinstance(value, str)


def _chosen_key(eligible: Eligible, key: str | None) -> NamedAnnotation | None:
    if key is not None:
        return eligible.view.key_or_column(key, "key")
    declared = [named for named in eligible.apart if named.kind == "group"]
    if len(declared) > 1:
        raise InputError(
            "leave_one_out needs to know which key to leave out.",
            found=f"the keys are {listed(named.name for named in eligible.apart)}.",
            fix=f"name one, as in leave_one_out({quoted(eligible.apart[0].name)}) (--leave-one-out KEY).",
        )
    return next(iter(eligible.apart), None)
