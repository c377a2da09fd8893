"""FullBatchClassifier: one step an epoch, and scores that report their overlap instead of refusing it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aner_db.training.evaluation import Evaluation
from aner_db.training.exposure import Exposure, measure, same_rows_and_keys
from aner_db.training.history import History, Intent
from aner_db.training.model import Model, evaluation_purpose, labelled
from aner_db.training.state import Settings
from aner_db.views.dataset import Dataset, require_view
from aner_db.views.standardizer import Standardizer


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

    def evaluate(self, view: Dataset) -> Evaluation:
        """Score any view, and report its overlap. Only a score on held-out rows is recorded as one."""
        seen = require_view(view, "what a model evaluates")._seen()
        state, history, purpose = self._fitted(), self._fitted_history(), evaluation_purpose(view)
        rows = labelled(state.inputs, view)
        earlier = [(use.purpose, use.seen) for use in history._read().uses]
        exposure = measure(seen, purpose, [*earlier, *(("selection", other) for other in state.unrecorded)])
        use = None
        if len(exposure.affected) == 0 and view.role() != "train":
            [use] = history._record([Intent(purpose, seen)])
        elif purpose == "selection":
            self._remember_selection(view, exposure)
        evaluation = self._evaluation(rows, use)
        return replace(evaluation, overlap=len(exposure.fitted), affected=len(exposure.affected))

    def _remember_selection(self, view: Dataset, exposure: Exposure) -> None:
        """A score on validation rows guides choices even if it is spoilt, so they must not pass as a test."""
        unseen = view.select(~np.isin(view.row_ids(), exposure.affected))
        if len(unseen):
            self._fitted_history()._record([Intent("selection", unseen._seen())])
        # The history cannot hold a selection on the rest, which may be its reserved or tested rows.
        state, seen = self._fitted(), view._seen()
        if not any(same_rows_and_keys(seen.rows, other.rows) for other in state.unrecorded):
            self._state = replace(state, unrecorded=(*state.unrecorded, seen))
