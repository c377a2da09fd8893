"""One scorer or several, by name."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from sklearn.metrics import check_scoring

from aner_db.arguments import name_text
from aner_db.errors import InputError, quoted
from aner_db.sklearn.containers import estimators_in

Scoring = str | Sequence[str] | Mapping[str, Any] | None
Value = TypeVar("Value")


class Scorers:
    def __init__(self, estimator: Any, scoring: Scoring) -> None:
        if not isinstance(scoring, str | list | tuple | dict | None):
            raise InputError(
                'scoring must be the name of a scorer, such as "f1", or a list of names, not '
                f"{quoted(scoring)}.",
                fix='give a scorer of your own a name to log it under: {"cost": scorer}.',
            )
        self._scoring = scoring
        self._only = (scoring or "score") if isinstance(scoring, str | None) else None
        try:
            self._scorer = check_scoring(estimator, scoring)
        except (TypeError, ValueError) as error:
            raise InputError("this estimator cannot be scored that way.", found=quoted(error)) from error
        self._names = (
            [self._only] if self._only else [name_text(n, "the name of a score") for n in scoring or ()]
        )

    def __call__(self, model: Any, X: Any, y: Any) -> dict[str, float]:
        if self._only or not any(vars(part).get("copy") is False for part in estimators_in(model)):
            found = self._scorer(model, X, y)
        else:  # it writes to its input, so each scorer needs its own
            given = self._scoring if isinstance(self._scoring, dict) else {name: name for name in self._names}
            found = {
                name: check_scoring(model, given[name])(model, copy.deepcopy(X), y) for name in self._names
            }
        return {name: float(found if self._only else found[name]) for name in self._names}

    def as_asked(self, values: dict[str, Value]) -> Value | dict[str, Value]:
        """One value for one name, and a dict for a list, even a list of one."""
        return values[self._only] if self._only else values
