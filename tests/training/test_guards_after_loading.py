"""The whole table of purposes, in a new process that has only the checkpoint and the data."""

import subprocess
import sys
import warnings
from itertools import product

import numpy as np
import pytest

import aner_db as ad

REFUSED_AFTER = {
    "fit": ["test", "reserve"],
    "preprocessing": ["test", "reserve"],
    "cv": ["test", "reserve"],
    "selection": ["fit", "preprocessing", "test", "reserve"],
    "test": ["fit", "preprocessing", "selection", "cv"],
    "reserve": ["fit", "preprocessing", "selection", "cv"],
}
CELLS = list(product(REFUSED_AFTER, REFUSED_AFTER, ["row", "id", "group"]))  # earlier, later, what is shared

# Each cell has two rows to itself, so that the uses it adds cannot touch another cell's.
ROWS = np.arange(2 * len(CELLS))


def source(link="row"):
    """The first source, or another that has only its ids or only its groups."""
    columns = {
        "x": ROWS + len(link) / 10,
        "y": ROWS % 2,
        "id": ROWS + 1000 * (link == "group"),
        "group": ROWS // 2 + 1000 * (link == "id"),
    }
    return ad.load(columns, label="y", id="id", groups="group")


def record(history, purpose, view):
    if purpose == "cv":
        return history.record_cv(view.kfold(2, seed=0, stratify=False, group_aware=False))
    return getattr(history, "reserve" if purpose == "reserve" else f"record_{purpose}")(view)


def check_every_cell(checkpoint):
    history = ad.Classifier.load(checkpoint, registry=ad.connect()).history
    refusals = 0
    for link in ("row", "id", "group"):
        data = source(link)
        for later, rivals in REFUSED_AFTER.items():
            rows = {earlier: CELLS.index((earlier, later, link)) == ROWS // 2 for earlier in REFUSED_AFTER}
            for earlier in rivals:
                with pytest.raises(ad.LeakageError, match=rf"share \d {link}.*\n.*step \d \({earlier}"):
                    record(history, later, data.select(rows.pop(earlier)))
                refusals += 1
            with warnings.catch_warnings(action="ignore", category=ad.LeakageWarning):  # of a second test
                record(history, later, data.select(np.any(list(rows.values()), axis=0)))  # all allowed cells
    print(refusals)


@pytest.mark.slow
def test_every_cell_holds_in_a_new_process_with_an_empty_registry(tmp_path):
    data, owners = source(), np.repeat([earlier for earlier, _, _ in CELLS], 2)
    views = {purpose: data.select(owners == purpose) for purpose in REFUSED_AFTER}
    model = ad.Classifier(seed=0, standardizer=views["preprocessing"].fit_standardizer())
    model.fit(views["fit"], epochs=1, validation=views["selection"]).evaluate(views["test"])
    for purpose in ("cv", "reserve"):
        record(model.history, purpose, views[purpose])
    model.save(tmp_path / "model")

    child = subprocess.run([sys.executable, __file__, tmp_path / "model"], capture_output=True, text=True)

    assert child.returncode == 0, child.stderr
    assert int(child.stdout) == 3 * sum(map(len, REFUSED_AFTER.values()))


if __name__ == "__main__":
    check_every_cell(sys.argv[1])
