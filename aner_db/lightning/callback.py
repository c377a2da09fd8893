"""HistoryCallback for Lightning."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from aner_db.arguments import file_path
from aner_db.errors import InputError, quoted, warn
from aner_db.history.history import History, Rows
from aner_db.lightning import resuming
from aner_db.trainers.processes import is_first
from aner_db.trainers.watch import CHECKPOINT_KEY, Watch


class HistoryCallback(Callback):
    """Refuses a trainer whose data is not these views, and records each use in `history` before the work.

    Checkpoints carry the history, and the place of the training loader's BatchSampler.
    """

    def __init__(
        self,
        history: History,
        train: Rows | None = None,
        validation: Rows | None = None,
        test: Rows | None = None,
    ) -> None:
        self._watch = Watch(history, train=train, validation=validation, test=test)
        self._has_restored = False
        self._places: resuming.States = []
        self._before_validation: dict[str, Any] = {}
        self._validation_names: set[str] = set()

    @property
    def history(self) -> History:
        """The history that it was given."""
        return self._watch.history

    @property
    def state_key(self) -> str:
        return CHECKPOINT_KEY

    def restore(self, checkpoint: str | os.PathLike[str] | Mapping[str, Any]) -> None:
        """Take in the history of a checkpoint that was not passed as `ckpt_path`: its file, or its dict."""
        self._watch.restore(lambda: _state_in(checkpoint).get("history"))

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._watch.end()
        self._has_restored, self._places, self._validation_names = False, [], set()

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self._watch.remember(pl_module)
        checkpoint["callbacks"][CHECKPOINT_KEY] = {
            "history": self._watch.saved() if is_first() else None,
            **resuming.place_of(trainer),
        }

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.restore(checkpoint)
        self._has_restored = True
        if state := _state_in(checkpoint):
            self._places = state.get("samplers", [])
            resuming.mend_counts(checkpoint, state)
        if trainer.state.fn == "fit" and trainer.train_dataloader is not None:
            # A Tuner trains with the callbacks removed, and then loads the weights that it started from.
            self._watch.begin(["train"], trainer.train_dataloader, "the data that the Tuner trained on")
            self._watch.end()
            resuming.rewind(trainer.train_dataloader)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._begin(trainer, "train", trainer.train_dataloader, "the training data")
        if self._places:
            resuming.resume(trainer, self._places)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.reload_dataloaders_every_n_epochs:
            self._begin(trainer, "train", trainer.train_dataloader, "the training data")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._watch.remember(pl_module)  # no hook is called for a checkpoint of only the weights

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        with contextlib.suppress(RuntimeError):  # the device may be what failed
            self._watch.remember(pl_module, is_last=True)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._watch.remember(pl_module, is_last=True)
        metrics = trainer.callback_metrics
        self._watch.log(
            "train", {n: value for n, value in metrics.items() if n not in self._validation_names}
        )

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:  # its scores are thrown away
            self._watch.check(["validation"], trainer.val_dataloaders, "the validation data")
        else:
            self._begin(trainer, "validation", trainer.val_dataloaders, "the validation data")
            self._before_validation = dict(trainer.callback_metrics)

    def on_sanity_check_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        resuming.rewind(trainer.val_dataloaders)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            # Lightning keeps the metrics of training in the same dict.
            before = self._before_validation
            metrics = {
                n: value for n, value in trainer.callback_metrics.items() if value is not before.get(n)
            }
            self._validation_names |= metrics.keys()
            self._watch.log("validation", metrics)
            self._watch.remember(pl_module)

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._begin(trainer, "test", trainer.test_dataloaders, "the test data")

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._watch.log("test", trainer.callback_metrics)

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Predictions for held-out rows are made to be scored. Those for other rows are no use of a view."""
        loaders = trainer.predict_dataloaders
        for part in self._watch.parts_in(["validation", "test"], loaders)[:1]:
            self._begin(trainer, part, loaders, "the data to predict")
            return
        warn(
            "HistoryCallback does not know the data to predict as its validation or test view, "
            "and records nothing.",
            fix="before you score these predictions, call history.record_test(view).",
        )

    def _begin(self, trainer: Trainer, part: str, loaders: object, what: str) -> None:
        if trainer.ckpt_path and not self._has_restored:  # no hook is called for one of only the weights
            self._watch.restore(lambda: None)
            self._has_restored = True
        self._watch.begin([part], loaders, what, trainer.lightning_module)


def _state_in(checkpoint: object) -> Mapping[str, Any]:
    loaded = checkpoint if isinstance(checkpoint, Mapping) else _read(checkpoint)
    return (loaded.get("callbacks") or {}).get(CHECKPOINT_KEY, {})


def _read(checkpoint: object) -> Mapping[str, Any]:
    path = file_path(checkpoint, "a checkpoint")
    try:
        loaded = torch.load(path, map_location="cpu", weights_only=True)
        loaded["state_dict"]
    except Exception as error:
        raise InputError(
            f"{quoted(path)} cannot be read as a Lightning checkpoint with weights_only=True.",
            found=quoted(repr(error)),
            fix="if you trust the file, load it yourself and pass the dict.",
        ) from error
    return loaded
