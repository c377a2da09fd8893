"""Classifier: mini-batch training that refuses every leak."""

from __future__ import annotations

from collections.abc import Sequence

from aner_db.arguments import whole_number
from aner_db.training.evaluation import Evaluation
from aner_db.training.history import History, Intent
from aner_db.training.model import Model, evaluation_purpose, labelled, require_role
from aner_db.training.state import Settings
from aner_db.views.dataset import Dataset, require_view
from aner_db.views.standardizer import Standardizer


class Classifier(Model):
    """Softmax regression, or a ReLU network with layers of the `hidden` widths.

    `standardizer` is True (fitted on the first view, then fixed), False, or a Standardizer. `history` is a
    History, the name of one in the first view's registry, or None for a fresh one there.
    """

    _is_full_batch = False

    def __init__(
        self,
        *,
        hidden: Sequence[int] = (),
        optimizer: str = "adam",
        learning_rate: float = 0.01,
        batch_size: int = 32,
        seed: int,
        standardizer: bool | Standardizer = True,
        history: History | str | None = None,
    ) -> None:
        settings = Settings.checked(hidden, optimizer, learning_rate, seed)
        # Any size from the number of rows up means the same, and a checkpoint holds 64 bits.
        batch_size = min(whole_number(batch_size, "the batch size", 1), 2**63 - 1)
        super().__init__(settings._replace(batch_size=batch_size), standardizer, history)

    def evaluate(self, view: Dataset) -> Evaluation:
        """Score held-out rows. That is recorded as a selection on a validation view, else as a test."""
        purpose = evaluation_purpose(require_view(view, "what a model evaluates"))
        if purpose == "test":
            require_role(view, "test", "test")
        seen, rows = view._seen(), labelled(self._fitted().inputs, view)
        [use] = self._fitted_history()._record([Intent(purpose, seen)])
        return self._evaluation(rows, use)
