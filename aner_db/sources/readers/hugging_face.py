"""A Hugging Face Dataset as an Arrow table, without importing `datasets`."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from aner_db.errors import InputError
from aner_db.limits import Limits
from aner_db.sources import arrays
from aner_db.sources.source import require_rows, require_size
from aner_db.sources.values import library_of
from aner_db.system import progress

_BATCH_ROWS = 1 << 13
_NARROW_BYTES = 2**31  # what one array with 32-bit offsets can hold


def is_dataset(data: Any) -> bool:
    """A DatasetDict is not: it is refused like any dict of tables."""
    return "datasets" in library_of(data) and hasattr(data, "with_format") and not isinstance(data, dict)


def table_of(dataset: Any, limits: Limits) -> pa.Table:
    """The stored values, whatever format or transform is set, with the features in the metadata."""
    if not hasattr(dataset, "num_rows"):
        raise InputError(
            "an IterableDataset has no fixed rows, so a split could not refer to them.",
            fix="load it without streaming=True, or keep some rows with "
            "Dataset.from_list(list(data.take(n))).",
        )
    require_rows(len(dataset), "the data")
    require_size(len(dataset), len(dataset.column_names), limits, "the data")
    # After filter, select or shuffle, `dataset.data` still holds all the old rows.
    batches = []
    with progress("Reading the dataset", len(dataset), "row") as bar:
        for batch in dataset.with_format("arrow").iter(_BATCH_ROWS):
            batches.append(batch.combine_chunks())  # it may come as a chunk for each row
            bar.update(len(batch))
    table = pa.concat_tables(batches)
    columns = {name: _column(table[name], feature) for name, feature in dataset.features.items()}
    return pa.table(columns, metadata=dataset.features.arrow_schema.metadata)


def _column(values: pa.ChunkedArray, feature: Any) -> pa.ChunkedArray:
    if type(feature).__name__ == "ClassLabel":  # -1 marks a hidden label, and must not become a class
        return arrays.pc.if_else(arrays.pc.less(values, 0), None, values)
    if pa.types.is_struct(values.type) and values.nbytes >= _NARROW_BYTES:  # the bytes of images or sounds
        wide = [own.with_type(pa.large_binary()) if own.type == pa.binary() else own for own in values.type]
        return values.cast(pa.struct(wide))
    return values
