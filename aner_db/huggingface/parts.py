"""to_datasets: the parts of a split as Hugging Face datasets."""

from __future__ import annotations

import contextlib

import datasets
import pyarrow as pa

from aner_db.api.views import Fold, Folds, HoldOut
from aner_db.data.view import View
from aner_db.errors import InputError, RoleError, quoted
from aner_db.facade import unwrap
from aner_db.trainers.marks import Mark


def to_datasets(split: HoldOut | Fold) -> datasets.DatasetDict:
    """Those of "train", "validation" and "test" that a split or one fold has, with the source's columns."""
    if not isinstance(split, HoldOut | Fold):
        raise InputError(
            f"to_datasets takes a split or one fold, not {type(split).__name__}.",
            fix="pass folds.fold(index)." if isinstance(split, Folds) else "pass what partition() returned.",
        )
    parts = {}
    for role, part in {"train": split.train, "validation": split.validation, "test": split.test}.items():
        with contextlib.suppress(RoleError):
            parts[role] = unwrap(part())
    return datasets.DatasetDict({role: _dataset(view) for role, view in parts.items()})


def _dataset(view: View) -> datasets.Dataset:
    table = view.to_arrow()
    for place, field in enumerate(table.schema):
        if (plain := _plain(field.type)) != field.type:
            table = table.set_column(place, field.name, table[place].cast(plain))
        try:
            datasets.Features.from_arrow_schema(pa.schema([(field.name, plain)]))
        except (ValueError, NotImplementedError) as error:
            raise InputError(
                f"Hugging Face datasets cannot hold column {quoted(field.name)}, of type "
                f"{quoted(field.type)}.",
                fix="convert or drop it before loading, or serve the rows with TorchDataset(view, load=...).",
            ) from error
    info = datasets.DatasetInfo(description=Mark.of(view).line())
    # Without a fingerprint, it would hash the whole table.
    return datasets.Dataset(table, info=info, split=view.role(), fingerprint=view.order_fingerprint()[:32])


def _plain(kind: pa.DataType) -> pa.DataType:
    """Categories, as pandas and Polars store them, have no feature of their own."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind
