"""Files and frames as an immutable table and its SHA-256."""

from aner_db.sources.annotating import (
    check_index,
    column_classes,
    column_keys,
    given_field,
    refuse_measurements,
)
from aner_db.sources.duplicates import row_digests
from aner_db.sources.file_sets import is_folder_of_files
from aner_db.sources.identity.keys import INTEGER, KEY_TYPES, UNTYPED, Keys, keys_from_values, require_unique
from aner_db.sources.identity.lookalikes import warn_of_lookalikes
from aner_db.sources.opening import open_source
from aner_db.sources.readers.catalogue import CATALOGUE_LABELS, catalogue_source, catalogue_test_rows
from aner_db.sources.readers.mnist import mnist_source
from aner_db.sources.readers.tensors import tensor_source
from aner_db.sources.reopening import find_source, reopen_source
from aner_db.sources.source import Source

__all__ = [
    "CATALOGUE_LABELS",
    "INTEGER",
    "KEY_TYPES",
    "UNTYPED",
    "Keys",
    "Source",
    "catalogue_source",
    "catalogue_test_rows",
    "check_index",
    "column_classes",
    "column_keys",
    "find_source",
    "given_field",
    "is_folder_of_files",
    "keys_from_values",
    "mnist_source",
    "open_source",
    "refuse_measurements",
    "reopen_source",
    "require_unique",
    "row_digests",
    "tensor_source",
    "warn_of_lookalikes",
]
