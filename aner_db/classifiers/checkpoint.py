"""A model and its history as one file, stated in full in docs/formats.md."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aner_db.arguments import file_path
from aner_db.classifiers.inputs import ClassValue, Inputs
from aner_db.classifiers.network import parameter_count
from aner_db.classifiers.optimizers import OPTIMIZERS
from aner_db.classifiers.registry_link import Link
from aner_db.classifiers.state import Figures, Settings, State, TrainingView
from aner_db.data.standardizer import Scaling, Standardizer
from aner_db.errors import InputError, quoted
from aner_db.facade import unwrap
from aner_db.history.container import CHECKPOINT, PREFIX_BYTES, Field, Packer, check_prefix, unpack
from aner_db.history.history_bytes import read_history, write_history
from aner_db.history.row_bytes import RowReader, RowWriter
from aner_db.records.uses import HistoryRecord
from aner_db.store.paths import belongs_to_a_database
from aner_db.system import replacing

_MOST = 2**63 - 1


class Checkpoint(NamedTuple):
    settings: Settings
    state: State
    history: HistoryRecord
    link: Link | None


def checked_path(path: object) -> Path:
    """Absolute and without links, as a registry's path is."""
    return Path(os.path.realpath(file_path(path, "a checkpoint")))


def write(path: Path, checkpoint: Checkpoint) -> None:
    pieces = encode(checkpoint)
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is a folder or a device")
        if _is_precious(path, checkpoint):
            raise InputError(
                f"{quoted(path)} is a database or the model's data.", fix="save under another name."
            )
        with replacing(path) as temporary, temporary.open("wb") as file:
            file.writelines(pieces)
    except OSError as error:
        raise InputError(
            f"the checkpoint {quoted(path)} could not be written, and an older one there is unchanged.",
            found=f"{error.strerror or error}.",
            fix="name a file in a folder that exists, is writable and has room.",
        ) from error


def _is_precious(path: Path, checkpoint: Checkpoint) -> bool:
    files = [file for seen, _ in checkpoint.state.trained_on if seen.load for file in seen.load.files()]
    return (path.exists() and path in map(Path.resolve, files)) or belongs_to_a_database(path)


def read(path: Path) -> Checkpoint:
    try:
        with path.open("rb") as file:
            start = file.read(PREFIX_BYTES)
            check_prefix(start, CHECKPOINT, quoted(path))  # before a large file of another kind is read
            data = start + file.read()
    except OSError as error:
        raise InputError(
            f"the checkpoint {quoted(path)} cannot be read.", found=f"{error.strerror or error}."
        ) from error
    return decode(data, f"the checkpoint {quoted(path)}")


def encode(checkpoint: Checkpoint) -> list[bytes | memoryview]:
    settings, state, history, link = checkpoint
    packer = Packer()
    rows = RowWriter(packer)
    standardizer = state.inputs.standardizer
    model: dict[str, Any] = {
        **settings._asdict(),
        "features": state.inputs.feature_names,
        "classes": state.inputs.classes,
        "standardizer": standardizer
        and {
            "mean": packer.add(standardizer.mean, "float64"),
            "scale": packer.add(standardizer.scale, "float64"),
            "view": rows.view(unwrap(standardizer).seen),
        },
        "parameters": packer.add(state.parameters, "float64"),
        "moments": packer.add(state.moments, "float64"),
        "steps": state.steps,
        "epochs": state.epochs,
        "log": packer.add(np.array(state.log[: state.epochs], np.float64), "float64"),
        "trained_on": [{"view": rows.view(seen), "order": order} for seen, order in state.trained_on],
        "unrecorded": [rows.view(seen) for seen in state.unrecorded],
    }
    content = {"history": write_history(history, rows), "model": model, "registry": link and link._asdict()}
    return packer.pieces(CHECKPOINT, {**rows.tables(), **content})


def decode(data: bytes, subject: str) -> Checkpoint:
    header = unpack(data, CHECKPOINT, subject)
    rows, model = RowReader(header), header["model"]
    history, settings = read_history(header["history"], rows), _settings(model)
    state = _state(model, settings, rows)

    # Weights without the uses that made them would pass any test as unseen.
    used = {(use.purpose, use.seen.rows.row_set.fingerprint) for use in history.uses}
    needed = {("fit", seen.rows.row_set.fingerprint) for seen, _ in state.trained_on}
    if state.inputs.standardizer:
        needed.add(("preprocessing", state.inputs.standardizer.fingerprint()))
    header["history"].require(state.trained_on and needed <= used, "lacks rows that the model was fitted on")

    registry = header["registry"]
    link = None if registry.is_null else Link(_path(registry["relative"]), _path(registry["absolute"]))
    return Checkpoint(settings, state, history, link)


def _path(field: Field) -> str:
    """Not `name()`: a file name need not be Unicode."""
    field.require(isinstance(field.value, str) and field.value and "\0" not in field.value, "is not a path")
    return field.value


def _settings(model: Field) -> Settings:
    rate, batch_size = model["learning_rate"], model["batch_size"]
    rate.require(isinstance(rate.value, float) and 0 < rate.value < np.inf, "is not a float above 0")
    return Settings(
        tuple(width.integer(1, _MOST) for width in model["hidden"].items()),
        model["optimizer"].choice(OPTIMIZERS),
        rate.value,
        None if batch_size.is_null else batch_size.integer(1, _MOST),
        model["seed"].integer(0, 2**64 - 1),
    )


def _state(model: Field, settings: Settings, rows: RowReader) -> State:
    names = tuple(name.any_text() for name in model["features"].items())
    model["features"].require(0 < len(names) == len(set(names)), "is empty or has a name twice")
    inputs = Inputs(names, _classes(model["classes"]), _standardizer(model["standardizer"], names, rows))

    count, moment_count = (
        parameter_count(settings.widths(inputs)),
        OPTIMIZERS[settings.optimizer].moment_count,
    )
    parameters = _finite(model["parameters"], count)
    moments = _finite(model["moments"], moment_count * count).reshape(moment_count, count)
    model["moments"].require((moments[1:] >= 0).all(), "has a negative sum of squares")

    epochs = model["epochs"].integer(0, _MOST)
    log = model["log"].array("float64", epochs * len(Figures._fields)).reshape(epochs, len(Figures._fields))
    model["log"].require(np.isfinite(log[:, 0]).all(), "has a loss that is not finite")
    return State(
        inputs,
        parameters,
        moments,
        model["steps"].integer(epochs, _MOST),
        epochs,
        [Figures(*figures) for figures in log.tolist()],
        tuple(
            TrainingView(rows.view(entry["view"]), entry["order"].sha256())
            for entry in model["trained_on"].items()
        ),
        tuple(rows.view(entry) for entry in model["unrecorded"].items()),
    )


def _classes(field: Field) -> tuple[ClassValue, ...]:
    entries = field.items()
    field.require(entries, "is empty")
    classes: tuple[ClassValue, ...]
    if isinstance(entries[0].value, str):
        classes = tuple(entry.name() for entry in entries)
    elif isinstance(entries[0].value, bool):
        classes = tuple(entry.flag() for entry in entries)
    else:
        classes = tuple(entry.integer(-_MOST - 1, _MOST) for entry in entries)
    field.require(len(set(classes)) == len(classes), "has a class twice")
    return classes


def _standardizer(entry: Field, names: tuple[str, ...], rows: RowReader) -> Standardizer | None:
    if entry.is_null:
        return None
    mean, scale = _finite(entry["mean"], len(names)), _finite(entry["scale"], len(names))
    entry["scale"].require((scale > 0).all(), "is not above 0")
    return Standardizer(Scaling(names, mean, scale, rows.view(entry["view"])))


def _finite(field: Field, length: int) -> np.ndarray:
    values = field.array("float64", length)
    field.require(np.isfinite(values).all(), "has a value that is not finite")
    return values.copy()  # aligned as a new array is, and no longer holding the whole file in memory
