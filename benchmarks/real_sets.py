"""The seven real grouped sets as arrays of codes, and how the balance of their folds is measured."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class GroupedSet(NamedTuple):
    labels: NDArray[np.int64]
    groups: NDArray[np.int64]


def _coded(labels: Sequence[Any], groups: Sequence[Any]) -> GroupedSet:
    return GroupedSet(*(np.unique(values, return_inverse=True)[1] for values in (labels, groups)))


def _rows(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return [row for row in csv.reader(file) if row]


def _columns(path: Path) -> dict[str, tuple[str, ...]]:
    header, *rows = _rows(path)
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def _integers(texts: Sequence[str]) -> list[int]:
    return [int(text) for text in texts]


def load_real_sets(data: Path) -> dict[str, GroupedSet]:
    """Read the sets from `data/groups`. Codes follow the sorted order of the values."""
    folder = data / "groups"
    parkinsons = _columns(folder / "parkinsons.data")
    musk = _rows(folder / "musk_clean1.data")
    verb_agg = _columns(folder / "VerbAgg.csv")
    ham = _columns(folder / "HAM10000_metadata.csv")
    inst_eval = _columns(folder / "InstEval.csv")

    def har(name: str) -> list[int]:
        return [
            int(row[0]) for part in ("train", "test") for row in _rows(folder / "har" / f"{name}_{part}.txt")
        ]

    return {
        "Parkinsons": _coded(parkinsons["status"], [name.split("_")[2] for name in parkinsons["name"]]),
        "Musk": _coded([row[-1] for row in musk], [row[0] for row in musk]),
        "VerbAgg": _coded(verb_agg["resp"], _integers(verb_agg["id"])),
        "HAM10000": _coded(ham["dx"], ham["lesion_id"]),
        "InstEval by lecturer": _coded(inst_eval["y"], _integers(inst_eval["d"])),
        "InstEval by student": _coded(inst_eval["y"], _integers(inst_eval["s"])),
        "HAR": _coded(har("y"), har("subject")),
    }


def imbalance(labels: NDArray[Any], folds: NDArray[Any], fold_count: int = 5) -> float:
    """The mean, over folds and classes, of |the fold's share of the class - 1 / folds|, in points."""
    counts = np.zeros((int(labels.max()) + 1, fold_count), np.int64)
    np.add.at(counts, (labels, folds), 1)
    totals = counts.sum(axis=1)
    # Whole numbers within a class, so that equally good folds give exactly equal figures.
    errors = np.abs(counts * fold_count - totals[:, None]).sum(axis=1)
    return float(100 * np.mean(errors[totals > 0] / totals[totals > 0]) / fold_count**2)
