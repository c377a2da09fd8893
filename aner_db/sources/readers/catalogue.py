"""The data sets that ship in the package. data/NOTICE.md credits their authors."""

from __future__ import annotations

import functools
import json

import numpy as np

from aner_db.errors import InputError, listed, quoted
from aner_db.sources.origin import Origin
from aner_db.sources.source import DEFAULT_LIMITS, Source
from aner_db.sources.values import to_column

CATALOGUE_LABELS = {"iris": "species", "wine": "cultivar"}


def _shipped(name: str, file: str) -> str:
    from importlib import resources

    if name not in CATALOGUE_LABELS:
        raise InputError(
            f"the catalogue has no data set {quoted(name)}.", found=f"{listed(CATALOGUE_LABELS)}."
        )
    return (resources.files("aner_db.sources") / "data" / file).read_text(encoding="ascii")


@functools.cache
def catalogue_source(name: str) -> Source:
    rows = [line.split(",") for line in _shipped(name, f"{name}.csv").splitlines()]
    columns = {
        column: to_column([cell if cell.isalpha() else json.loads(cell) for cell in cells], column)
        for column, *cells in zip(*rows, strict=True)
    }
    return Source(columns, DEFAULT_LIMITS, Origin(options={"format": "catalogue", "name": name}))


def catalogue_test_rows(name: str) -> np.ndarray:
    """The row IDs of the pinned test part."""
    return np.array(_shipped(name, f"{name}_test_rows.txt").split(), np.int64)
