"""FullBatchClassifier: one step an epoch, and scores that report their overlap instead of refusing it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aner_db.classifiers.evaluation import Evaluation
from aner_db.classifiers.model import Model, evaluation_purpose, labelled
from aner_db.classifiers.state import Settings
from aner_db.data.standardizer import Standardizer
from aner_db.data.view import View, view_of
from aner_db.facade import Facade, unwrap
from aner_db.history.exposure import Exposure, measure, same_rows_and_keys
from aner_db.history.history import History, record
from aner_db.history.recorder import Intent


class FullBatchClassifier(Model):
    """Fits as a Classifier does, under the same guards, with the whole view as its one batch."""

    _is_full_batch = True

    def __init__(
        self,
        *,
        hidden: Sequence[int] = (),
        optimizer: str = "adam",
        learning_rate: float = 0.01,
        seed: int,
        standardizer: bool | Standardizer = True,
        history: History | str | None = None,
    ) -> None:
        super().__init__(Settings.checked(hidden, optimizer, learning_rate, seed), standardizer, history)

    def evaluate(self, view: Facade[View]) -> Evaluation:
        """Score any view, and report its overlap. Only a score on held-out rows is recorded as one."""
        return self._evaluate(view_of(view, "what a model evaluates"))

    def _evaluate(self, view: View) -> Evaluation:
        seen = view.seen()
        state, history, purpose = self._fitted(), self._fitted_history(), evaluation_purpose(view)
        rows = labelled(state.inputs, view)
        earlier = [(use.purpose, use.seen) for use in unwrap(history).read().uses]
        exposure = measure(seen, purpose, [*earlier, *(("selection", other) for other in state.unrecorded)])
        use = None
        if len(exposure.affected) == 0 and view.role() != "train":
            [use] = record(history, [Intent(purpose, seen)])
        elif purpose == "selection":
            self._remember_selection(view, exposure)
        evaluation = self._evaluation(rows, use)
        return replace(evaluation, overlap=len(exposure.fitted), affected=len(exposure.affected))

    def _remember_selection(self, view: View, exposure: Exposure) -> None:
        """A score on validation rows guides choices even if it is spoilt, so they must not pass as a test."""
        unseen = view.select(~np.isin(view.row_ids(), exposure.affected))
        if len(unseen):
            record(self._fitted_history(), [Intent("selection", unseen.seen())])
        # The history cannot hold a selection on the rest, which may be its reserved or tested rows.
        state, seen = self._fitted(), view.seen()
        if not any(same_rows_and_keys(seen.rows, other.rows) for other in state.unrecorded):
            self._state = replace(state, unrecorded=(*state.unrecorded, seen))
