"""What the two classifiers share: fitting under a history, predicting, saving and loading."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from aner_db.arguments import flag, name_text, whole_number
from aner_db.classifiers import checkpoint, network, registry_link
from aner_db.classifiers.epochs import Labelled, log_probabilities, next_state, score
from aner_db.classifiers.evaluation import Evaluation
from aner_db.classifiers.inputs import Inputs
from aner_db.classifiers.optimizers import OPTIMIZERS
from aner_db.classifiers.state import Settings, State, TrainingView
from aner_db.data.standardizer import Standardizer
from aner_db.data.view import View, view_of
from aner_db.errors import InputError, counted, quoted
from aner_db.facade import Facade, unwrap
from aner_db.history.exposure import can_compare
from aner_db.history.history import History, Use, record
from aner_db.history.recorder import Intent, Recorder
from aner_db.store.database import Database, database_of
from aner_db.store.use_messages import role_error
from aner_db.system import progress

PathLike = str | os.PathLike[str]


class Model:
    _is_full_batch: ClassVar[bool]

    def __init__(
        self,
        settings: Settings,
        standardizer: bool | Standardizer,
        history: History | str | None,
        state: State | None = None,
    ) -> None:
        if not isinstance(standardizer, Standardizer | bool | np.bool_):
            raise InputError(
                f"standardizer must be True, False or a Standardizer, not {quoted(standardizer)}."
            )
        if not isinstance(history, History | str | None):
            raise InputError(f"history must be a History, a name or None, not {quoted(history)}.")
        self._settings = settings
        self._standardizer = standardizer
        self._history = history if isinstance(history, History) else None
        self._history_name = name_text(history, "the name of a history") if isinstance(history, str) else None
        self._state = state

    @property
    def history(self) -> History | None:
        """Unless a History was given, None until the first fit."""
        return self._history

    @property
    def completed_epochs(self) -> int:
        """The epochs of all fits so far."""
        return self._state.epochs if self._state else 0

    @property
    def log(self) -> list[dict[str, float]]:
        """For each epoch: `epoch` and `loss`, and with a validation view its loss and accuracy."""
        entries = self._state.log[: self._state.epochs] if self._state else []
        return [
            {
                "epoch": epoch,
                **{name: value for name, value in figures._asdict().items() if not math.isnan(value)},
            }
            for epoch, figures in enumerate(entries)
        ]

    @property
    def standardizer(self) -> Standardizer | None:
        """The one that was given, or fitted on the first view."""
        if self._state:
            return self._state.inputs.standardizer
        return self._standardizer if isinstance(self._standardizer, Standardizer) else None

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, except standardizer and history."""
        return {name: value for name, value in self._settings._asdict().items() if value is not None}

    def feature_names(self) -> list[str]:
        """The columns that the model reads, in its order."""
        return list(self._fitted().inputs.feature_names)

    def classes(self) -> np.ndarray:
        """The sorted classes of the first view's source: the columns of `predict_proba`."""
        return self._fitted().inputs.class_values()

    def parameters(self) -> list[np.ndarray]:
        """Copies of each layer's (inputs, outputs) weights and of its biases, first layer first."""
        state = self._fitted()
        layers = network.layers_of(state.parameters, self._settings.widths(state.inputs))
        return [array.copy() for layer in layers for array in layer]

    def fit(self, view: Facade[View], *, epochs: int, validation: Facade[View] | None = None) -> Self:
        """Train `epochs` more epochs, and score `validation` after each. The uses are recorded first."""
        training = view_of(view, "what a model is fitted on")
        training.require_training()
        self._fit(training, epochs, None if validation is None else view_of(validation, "validation"))
        return self

    def _fit(self, view: View, epochs: int, validation: View | None) -> None:
        epochs = whole_number(epochs, "epochs", 1)
        intents = [Intent("fit", view.seen())]
        if validation is not None:
            require_role(validation, "selection", "validation")
            intents.append(Intent("selection", validation.seen()))
        state = self._state_for(view)
        training = Labelled(view, state.inputs.labels(view))
        held_out = None if validation is None else labelled(state.inputs, validation)
        if self._state is None and state.inputs.standardizer:
            intents.insert(0, Intent("preprocessing", unwrap(state.inputs.standardizer).seen))

        history = self._history or History(Recorder.pending(view.context.database, self._history_name))
        uses = {use.purpose: use for use in record(history, intents)}
        self._history, self._state = history, state

        with progress("training", epochs * len(view), "row") as bar:
            for _ in range(epochs):
                self._state = state = next_state(self._settings, state, training, held_out, bar.update)
                bar.set_postfix_str(_progress_note(state), refresh=False)
        _log_on_uses(state, epochs, uses)

    def predict(self, view_or_features: Facade[View] | ArrayLike) -> np.ndarray:
        """The likeliest class of each row, as a value. Nothing is recorded, so nothing is guarded."""
        state = self._fitted()
        data = state.inputs.checked_features(view_or_features)
        labels = np.empty(len(data), np.int64)
        for positions, values in log_probabilities(self._settings, state, data):
            labels[positions] = values.argmax(axis=1)
        return state.inputs.class_values()[labels]

    def predict_proba(self, view_or_features: Facade[View] | ArrayLike) -> np.ndarray:
        """For each row, the probability of each of `classes()`. Nothing is recorded."""
        state = self._fitted()
        data = state.inputs.checked_features(view_or_features)
        shape = len(data), len(state.inputs.classes)
        if isinstance(data, View):
            data.context.origin.limits.require(
                "tensor_elements", math.prod(shape), "the array of probabilities"
            )
        probabilities = np.empty(shape)
        for positions, values in log_probabilities(self._settings, state, data):
            probabilities[positions] = np.exp(values)
        return probabilities

    def save(self, path: PathLike, *, remember_registry: bool = True) -> None:
        """Write the model and its whole history to one file, which replaces an old one only once it is whole.

        With `remember_registry=False` the file holds no path.
        """
        state, history, file = self._fitted(), self._fitted_history(), checkpoint.checked_path(path)
        link = registry_link.link_to(history, file)
        link = link if flag(remember_registry, "remember_registry") else None
        checkpoint.write(file, checkpoint.Checkpoint(self._settings, state, unwrap(history).read(), link))

    @classmethod
    def load(cls, path: PathLike, *, registry: Facade[Database] | PathLike | None = None) -> Self:
        """Its history goes to `registry`, else to the file that it was saved from, else to a private one."""
        file, database = checkpoint.checked_path(path), database_of(registry)
        saved = checkpoint.read(file)
        if (saved.settings.batch_size is None) != cls._is_full_batch:
            other = "Classifier" if cls._is_full_batch else "FullBatchClassifier"
            raise InputError(f"{quoted(file)} holds a {other}.", fix=f"read it with {other}.load(path).")
        if database is None:
            history = registry_link.rejoin(saved.history, saved.link, file)
        else:
            history = History(Recorder.restore(database, saved.history))
        model = cls.__new__(cls)
        Model.__init__(model, saved.settings, saved.state.inputs.standardizer or False, history, saved.state)
        return model

    def __repr__(self) -> str:
        name, settings = type(self).__name__, self._settings
        if self._state is None or self._history is None:
            return f"<{name}: hidden {settings.hidden}, {settings.optimizer}, not fitted>"
        shape = "-".join(map(str, settings.widths(self._state.inputs)))
        facts = f"{settings.optimizer}, {self._state.epochs:,} epoch{'s' * (self._state.epochs != 1)}"
        return f"<{name}: {shape}, {facts}, history {quoted(self._history.name)}>"

    def _fitted(self) -> State:
        if self._state is None:
            raise InputError("this model has not been fitted.", fix="call fit(view, epochs=...) first.")
        return self._state

    def _fitted_history(self) -> History:
        self._fitted()
        assert self._history is not None
        return self._history

    def _state_for(self, view: View) -> State:
        """The state from which to train on this view, if it can be. The model is not changed."""
        if self._state is None:
            state = self._initial_state(view)
        else:
            state = self._state
            state.inputs.require_finite(view)
        if self._settings.batch_size:
            width = max(len(state.inputs.feature_names), len(state.inputs.classes))
            elements = min(self._settings.batch_size, len(view)) * width
            view.context.origin.limits.require("tensor_elements", elements, "one batch")
        return replace(state, log=state.log[: state.epochs], trained_on=_with_view(state.trained_on, view))

    def _initial_state(self, view: View) -> State:
        inputs = Inputs.of(view, self._standardizer)
        widths = self._settings.widths(inputs)
        count = network.parameter_count(widths)
        view.context.origin.limits.require("tensor_elements", count, "the number of the model's parameters")
        moments = np.zeros((OPTIMIZERS[self._settings.optimizer].moment_count, count))
        return State(inputs, network.initial_parameters(widths, self._settings.seed), moments, 0, 0, [])

    def _evaluation(self, rows: Labelled, use: Use | None) -> Evaluation:
        state, view = self._fitted(), rows.view
        loss, accuracy = score(self._settings, state, rows)
        if use:
            use.log({"accuracy": accuracy, "loss": loss, "completed_epochs": state.epochs})
        learnt_from = [trained.seen for trained in state.trained_on]
        if state.inputs.standardizer:
            learnt_from.append(unwrap(state.inputs.standardizer).seen)
        compared = all(can_compare(view.seen().rows, seen.rows) for seen in learnt_from)
        return Evaluation(accuracy, loss, len(view), view.role(), compared=compared, use=use)


def _with_view(trained_on: tuple[TrainingView, ...], view: View) -> tuple[TrainingView, ...]:
    order = view.order_fingerprint()
    for earlier in trained_on:
        if earlier.seen.rows.row_set.fingerprint == view.fingerprint():
            if earlier.order == order:
                return trained_on
            raise InputError(
                f"the model was trained on these {counted(len(view), 'row')} in another order.",
                found=f"the order's fingerprint was {earlier.order[:8]}, and is now {order[:8]}.",
                fix="pass them in the same order, so that the run can be reproduced, or start a new model.",
            )
    return *trained_on, TrainingView(view.seen(), order)


def evaluation_purpose(view: View) -> str:
    return "selection" if view.role() == "validation" else "test"


def labelled(inputs: Inputs, view: View) -> Labelled:
    """The view with its labels, if the model can score it."""
    labels = inputs.labels(view)
    inputs.require_finite(view)
    return Labelled(view, labels)


def require_role(view: View, purpose: str, role: str) -> None:
    """The registry would refuse this too, but only after the data had been read and checked."""
    if view.role() not in (role, "unassigned"):
        raise role_error(view.role(), purpose, view.context.name, [role, "unassigned"])


def _progress_note(state: State) -> str:
    figures = state.log[state.epochs - 1]
    note = f"epoch {state.epochs - 1}: loss {figures.loss:.4f}"
    if math.isnan(figures.validation_accuracy):
        return note
    return f"{note}, validation accuracy {figures.validation_accuracy:.4f}"


def _log_on_uses(state: State, epochs: int, uses: dict[str, Use]) -> None:
    figures, completed = state.log[state.epochs - 1], {"completed_epochs": state.epochs}
    with unwrap(uses["fit"].history).database.held():
        uses["fit"].log({"loss": figures.loss, "epochs": epochs, **completed})
        if "selection" in uses:
            scores = {"loss": figures.validation_loss, "accuracy": figures.validation_accuracy}
            uses["selection"].log({**scores, **completed})
