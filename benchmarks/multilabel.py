"""Folds of rows with several labels: balance, speed, the gap to the optimum, and needless refusals."""

import functools
import importlib.util
import json
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from balance import fold_of_each_row
from harness import Result, scratch_folder, seconds
from label_sets import as_sets, label_error, least_label_error, load_label_set, made_up_labels
from optimum import error, least_error, small_request
from planted import planted_request
from sklearn.model_selection import StratifiedGroupKFold

import aner_db as ad

PEER = "iterative-stratification"
# The most error allowed; None stands for the least that whole rows allow.
TARGETS = {"goemotions": None, "enron": 0.34, "delicious": 0.7, "jamendo_mood": 5.5}
# The number of rows or groups, whether they are groups, and a fold count or the test fraction.
SMALL = [
    (12, False, 4),
    (40, False, 5),
    (50, False, 0.2),
    (12, True, 3),
    (16, True, 0.2),
    (16, True, 3),
    (30, True, 0.2),
]


def table_of(matrix: np.ndarray) -> pa.Table:
    rows, starts, members = as_sets(matrix)
    return pa.table({"x": rows, "labels": pa.ListArray.from_arrays(starts, members)})


def our_folds(folds: ad.Folds) -> np.ndarray:
    return fold_of_each_row([fold.validation().row_ids() for fold in folds])


def peer_folds(matrix: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    from iterstrat.ml_stratifiers import MultilabelStratifiedKFold

    if groups is None:
        splits = MultilabelStratifiedKFold(5, shuffle=True, random_state=seed).split(matrix, matrix)
    else:
        rarest = np.where(matrix, matrix.sum(axis=0), len(matrix) + 1).argmin(axis=1)
        splits = StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(matrix, rarest, groups)
    return fold_of_each_row([rows for _, rows in splits])


def stored_folds(
    data: object, groups: np.ndarray | None, seed: int, **options: str
) -> tuple[float, np.ndarray]:
    """The seconds that it takes to store five folds, and so the labels, in a new registry; and the folds."""
    with scratch_folder() as folder:
        registry = ad.connect(folder / "splits.duckdb")
        view, made = ad.load(data, multilabel="labels", groups=groups, registry=registry, **options), []
        return seconds(lambda: made.append(view.kfold(5, seed=seed))), our_folds(made[0])


def real_labels(folder: Path, quick: bool) -> Iterator[Result]:
    for name, target in TARGETS.items():
        if quick and name != "enron":
            continue
        matrix, groups = load_label_set(folder, name)
        our_times, peer_times, ours, theirs = [], [], [], []
        for seed in range(1 if quick else 5):
            taken, folds = stored_folds(folder / "multilabel" / f"{name}.csv.gz", groups, seed, separator="|")
            our_times.append(taken)
            ours.append(folds)
            peer_times.append(
                seconds(lambda m=matrix, g=groups, s=seed, t=theirs: t.append(peer_folds(m, g, s)))
            )
        errors, peer_errors = ([label_error(matrix, folds) for folds in side] for side in (ours, theirs))
        peer = PEER if groups is None else "StratifiedGroupKFold on the rarest label"
        yield Result(f"Error on {name}", peer, np.mean(errors), np.mean(peer_errors), "rows")
        bound = ("target", target) if target else ("floor", least_label_error(matrix))
        yield Result(
            f"Error on {name}, worst seed", bound[0], max(errors), bound[1], "rows", at_most=1 + 1e-9
        )
        if name == "delicious":
            times = map(statistics.median, (our_times, peer_times))
            yield Result(f"Five stored folds of {name}", peer, *times, at_least=1)


def weights_and_tolerance(folder: Path) -> Iterator[Result]:
    lines = (folder / "text" / "sotu_1790_1860.jsonl").read_text(encoding="utf-8").splitlines()
    characters = np.array([len(json.loads(line)["text"]) for line in lines])
    table = pa.table({"characters": characters, "x": characters})

    def worst(view: ad.Dataset) -> float:
        tests = [view.partition(test=0.2, seed=seed).test().row_ids() for seed in range(5)]
        return max(100 * abs(characters[rows].sum() / characters.sum() - 0.2) for rows in tests)

    errors = worst(ad.load(table, weight="characters")), worst(ad.load(table))
    yield Result("Test's share of the speeches' characters, off 20% by", "unweighted", *errors, "points")

    groups = np.arange(10).repeat(np.random.default_rng(0).integers(80, 121, 10))
    view = ad.load(pa.table({"x": groups}), groups=groups)

    def repeats(tolerance: float) -> int:
        tests = [view.partition(test=0.2, seed=seed, tolerance=tolerance).test() for seed in range(30)]
        return 30 - len({test.row_ids().tobytes() for test in tests})

    work = "Seeds of 30 that repeat a test set of ten groups, with tolerance 0.02"
    yield Result(work, "without", repeats(0.02), repeats(0), "seeds", at_most=20 / 29)


def speed(row_count: int) -> Iterator[Result]:
    matrix, times, peer_times = made_up_labels(row_count), [], []
    table = table_of(matrix)
    for seed in range(3):
        times.append(stored_folds(table, None, seed)[0])
        peer_times.append(seconds(functools.partial(peer_folds, matrix, None, seed)))
    ours, work = statistics.median(times), "Five stored folds of {:,} rows and 100 labels"
    yield Result(work.format(row_count), PEER, ours, statistics.median(peer_times), at_least=8)
    table = table_of(made_up_labels(10 * row_count))
    tenfold = statistics.median(stored_folds(table, None, seed)[0] for seed in range(3))
    yield Result(work.format(10 * row_count), "a tenth of the rows", tenfold, ours, at_most=15)


def gaps_to_optimum(quick: bool) -> Iterator[Result]:
    for count, grouped, shares in SMALL[:1] if quick else SMALL:
        are_folds, errors = isinstance(shares, int), []
        for seed in range(1 if quick else 10):
            fractions = [1 / shares] * shares if are_folds else [1 - shares, shares]
            request = small_request(seed, count, fractions, grouped=grouped)
            view = ad.load(table_of(request.matrix), multilabel="labels", groups=request.groups)
            if are_folds:
                parts = our_folds(view.kfold(shares, seed=seed))
            else:
                parts = np.isin(np.arange(len(view)), view.partition(test=shares, seed=seed).test().row_ids())
            errors.append((error(request, parts), least_error(request)))
        what = f"{count} groups" if grouped else f"{count} rows"
        how = f"{shares} folds" if are_folds else f"test {shares}"
        ours, least = np.mean(errors, axis=0).round(4)  # the solver is no more exact
        yield Result(f"Error with {what}, {how}", "the optimum", ours, least, "rows")


def planted_refusals(request_count: int) -> Iterator[Result]:
    refused = 0
    for number in range(request_count):
        classes, groups, fold_count = planted_request(number)
        try:
            ad.from_tensors(groups, classes, groups=groups).kfold(fold_count, seed=number)
        except ad.InfeasibleError:
            refused += 1
    yield Result(f"Refused, of {request_count} with a planted solution", "", refused, 0, "requests")


def run(quick: bool) -> Iterator[Result]:
    folder = Path(
        os.environ.get("ANER_DB_REAL_DATA", Path(__file__).resolve().parents[2] / "shared" / "data")
    )
    has_peer = importlib.util.find_spec("iterstrat") is not None
    if not has_peer:
        print(f'multilabel: skipped what needs {PEER}; pip install -e ".[benchmark]".', file=sys.stderr)
    if not folder.is_dir():
        print("multilabel: skipped the real data sets, which are missing; pass --data.", file=sys.stderr)
    else:
        if has_peer:
            yield from real_labels(folder, quick)
        yield from weights_and_tolerance(folder)
    if has_peer:
        yield from speed(500 if quick else 200_000)
    yield from gaps_to_optimum(quick)
    yield from planted_refusals(2 if quick else 160)
