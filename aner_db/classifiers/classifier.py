"""Classifier: mini-batch training that refuses every leak."""

from __future__ import annotations

from collections.abc import Sequence

from aner_db.arguments import whole_number
from aner_db.classifiers.evaluation import Evaluation
from aner_db.classifiers.model import Model, evaluation_purpose, labelled, require_role
from aner_db.classifiers.state import Settings
from aner_db.data.standardizer import Standardizer
from aner_db.data.view import View, view_of
from aner_db.facade import Facade
from aner_db.history.history import History, record
from aner_db.history.recorder import Intent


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

    def evaluate(self, view: Facade[View]) -> Evaluation:
        """Score held-out rows. That is recorded as a selection on a validation view, else as a test."""
        scored = view_of(view, "what a model evaluates")
        purpose = evaluation_purpose(scored)
        if purpose == "test":
            require_role(scored, "test", "test")
        seen, rows = scored.seen(), labelled(self._fitted().inputs, scored)
        [use] = record(self._fitted_history(), [Intent(purpose, seen)])
        return self._evaluation(rows, use)
