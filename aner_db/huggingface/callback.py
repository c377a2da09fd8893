"""HistoryCallback for the Trainer of transformers."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState

from aner_db.arguments import file_path
from aner_db.errors import InputError, quoted
from aner_db.history.history import History, Rows
from aner_db.trainers.processes import is_first, on_each
from aner_db.trainers.watch import CHECKPOINT_KEY, Watch

_STATE_FILE = "trainer_state.json"


class HistoryCallback(TrainerCallback):
    """Refuses a Trainer whose data is not these views, and records each use in `history` before the work.

    Checkpoints carry the history. It is no ExportableState, as the Trainer would make that anew from JSON.
    """

    def __init__(
        self,
        history: History,
        train: Rows | None = None,
        validation: Rows | None = None,
        test: Rows | None = None,
    ) -> None:
        self._watch = Watch(history, train=train, validation=validation, test=test)
        self._is_training = False
        self._scoring: tuple[Any, str] | None = None  # the loader under evaluation, and its part
        self._model_path: str | None = None

    @property
    def history(self) -> History:
        """The history that it was given."""
        return self._watch.history

    def restore(self, checkpoint: str | os.PathLike[str]) -> None:
        """Take in the history of a checkpoint's folder, if the Trainer did not load the weights from it."""
        file = file_path(checkpoint, "a checkpoint") / _STATE_FILE
        self._watch.restore(lambda: _history_in_file(file))

    def on_init_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self._is_training, self._scoring = False, None

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self._is_training, self._scoring = False, None
        self._watch.end()
        self._restore_pretrained(model := kwargs["model"])
        if state.global_step:
            self._watch.restore(lambda: _history_in(state.stateful_callbacks))
        self._watch.begin(["train"], kwargs["train_dataloader"], "the training data", model)
        self._is_training = True
        self._save(state)

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if control.should_save:
            self._save(state)

    on_epoch_end = on_step_end

    def on_save(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self._watch.remember(kwargs["model"])

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if self._is_training and "train_loss" in kwargs["logs"]:  # the summary at the end
            self._watch.log("train", kwargs["logs"])

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self._is_training = False
        self._watch.remember(kwargs["model"], is_last=True)
        self._save(state)

    def on_prediction_step(
        self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        """The first hook of evaluate() and predict(). It follows the first batch, before any result."""
        loader, model = kwargs["eval_dataloader"], kwargs["model"]
        if self._scoring is not None and self._scoring[0] is loader:
            return
        self._scoring = None
        if self._is_training:
            part = self._watch.begin(["validation"], loader, "the data evaluated during training", model)
        else:
            self._watch.end()
            self._restore_pretrained(model)
            part = self._watch.begin(["validation", "test"], loader, "the data to evaluate", model)
        self._scoring = loader, part

    def on_evaluate(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if self._scoring is None:  # a subclass with a loop of its own, or no batches
            self.on_prediction_step(args, state, control, **kwargs)
        assert self._scoring is not None
        (_, part), self._scoring = self._scoring, None
        self._watch.log(part, kwargs["metrics"])
        self._save(state)

    def on_predict(
        self, args: Any, state: TrainerState, control: TrainerControl, metrics: Any, **kwargs: Any
    ) -> None:
        self.on_evaluate(args, state, control, metrics=metrics, **kwargs)

    def _save(self, state: TrainerState) -> None:
        """No hook comes just before a checkpoint, so the state is kept up to date."""
        if is_first():
            state.stateful_callbacks[CHECKPOINT_KEY] = {"history": self._watch.saved()}

    def _restore_pretrained(self, model: Any) -> None:
        """`from_pretrained` tells the model its folder, which may be a checkpoint."""
        path = getattr(model, "name_or_path", None)
        if path and path != self._model_path:
            # The first process decides, as the folder may be on its machine only.
            if on_each(lambda: os.path.isfile(Path(path, _STATE_FILE)))[0]:  # noqa: PTH113
                self.restore(path)
            self._model_path = path


def _history_in_file(file: Path) -> object:
    try:
        return _history_in(json.loads(file.read_bytes()).get("stateful_callbacks"))
    except (OSError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{quoted(file)} cannot be read as the state of a Trainer.",
            found=quoted(error),
            fix="pass a folder such as checkpoint-500.",
        ) from error


def _history_in(callbacks: Mapping[str, Any] | None) -> object:
    return (callbacks or {}).get(CHECKPOINT_KEY, {}).get("history")
