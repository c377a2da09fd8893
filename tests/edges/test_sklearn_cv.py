import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB

import aner_db as ad
from aner_db.sklearn import CV


@pytest.fixture(scope="module")
def folds(fixtures):
    visits = ad.load(fixtures / "visits.csv", label="diagnosis", groups="patient", id="visit")
    return visits.partition(test=0.2, seed=1).train().kfold(3, seed=2, name="inner")


@pytest.fixture(scope="module")
def view(folds):
    return folds.view()


@pytest.fixture(scope="module")
def awkward():
    """Values that float32 cannot tell apart, missing ones, dates, and codes that look like numbers."""
    frame = pd.DataFrame(
        {
            "time": 1e9 + np.arange(8) / 4096,
            "gaps": [1.5, np.nan, 0.1, 2, np.nan, 3, 4, 5],
            "count": pd.array([1, None, 3, 4, 5, 6, 7, 8], "Int64"),
            "big": 2**60 + np.arange(8),
            "note": ["a b", None, "c", "d", "e", "f", "g", "h"],
            "day": pd.date_range("2024-01-01", periods=8),
            "y": np.arange(8) / 10,
        }
    )
    return frame, CV(ad.load(frame, target="y").kfold(2, seed=1))


def swapped(values, a=2, b=3):
    order = np.arange(len(values))
    order[[a, b]] = b, a
    return values.iloc[order] if hasattr(values, "iloc") else values[order]


def test_positions_are_the_stored_folds(folds, view):
    assert CV(folds).get_n_splits() == 3
    for fold, (train, validation) in zip(folds, CV(folds).split(view.features()), strict=True):
        assert view.row_ids()[train].tolist() == fold.train().row_ids().tolist()
        assert view.row_ids()[validation].tolist() == fold.validation().row_ids().tolist()


def test_positions_follow_a_view_that_is_not_in_source_order():
    backwards = ad.iris().select(np.arange(150)[::-1])
    folds = backwards.kfold(2, seed=1)
    (_, validation), _ = CV(folds).split(folds.view().features())
    assert set(folds.view().row_ids()[validation]) == set(folds.fold(0).validation().row_ids())


FORMS = {
    "array": lambda view: view.features(),
    "float32": lambda view: view.features("float32"),
    "float32 and back": lambda view: view.features("float32").astype(float),
    "lists": lambda view: view.features().tolist(),
    "sparse": lambda view: sparse.csc_matrix(view.features()),
    "unnamed frame": lambda view: pd.DataFrame(view.features()),
    "pandas": lambda view: view.to_arrow().to_pandas()[["site", "marker", "age"]],
    "categories": lambda view: view.to_arrow().to_pandas().astype({"site": "category", "marker": "float32"}),
    "polars": lambda view: pl.from_arrow(view.to_arrow()).select("site", "marker"),
    "arrow": lambda view: view.to_arrow(),
    "texts": lambda view: view.to_arrow()["site"].to_pylist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_x_is_accepted_only_in_order(folds, view, form):
    assert len(list(CV(folds).split(FORMS[form](view)))) == 3
    for other in (np.arange(len(view))[::-1], np.arange(len(view) - 1)):
        with pytest.raises(ad.InputError, match="X is not that of the folds' view"):
            CV(folds).split(FORMS[form](view.select(other)))


def test_two_swapped_rows_are_named(folds, view):
    with pytest.raises(ad.InputError, match=r"differs at positions 2, 3\."):
        CV(folds).split(swapped(view.features()))


def test_a_frame_read_by_pandas_is_accepted(folds, view, fixtures):
    frame = pd.read_csv(fixtures / "visits.csv").iloc[view.row_ids()]
    CV(folds).split(frame.drop(columns="diagnosis"), frame["diagnosis"], frame["patient"])


@pytest.mark.parametrize("column", ["time", "gaps", "count", "big", "note", "day"])
def test_awkward_columns_are_compared_exactly(awkward, column):
    frame, cv = awkward
    cv.split(frame[[column]], frame["y"].astype("float32"))
    cv.split(pl.from_pandas(frame[[column]]))
    for a, b in ((2, 3), (0, 1)):
        with pytest.raises(ad.InputError, match=column):
            cv.split(swapped(frame[[column]], a, b))


def test_the_last_digit_may_differ(awkward):
    frame, cv = awkward
    cv.split(pd.DataFrame({"gaps": np.nextafter(frame["gaps"], 9)}))


def test_what_cannot_be_verified_is_refused_with_the_remedy(folds, view):
    frame = view.to_arrow().to_pandas()
    for X in (
        view,
        view.features()[:, :2],
        view.features() * 2,
        frame.assign(derived=1),
        frame[["age", "age"]],
        frame[["site", "age", "pulse", "marker"]].to_numpy(),
        None,
    ):
        with pytest.raises(ad.InputError, match="inside a Pipeline"):
            CV(folds).split(X)


def test_y_is_verified(folds, view):
    X, labels = view.features(), view.labels()
    for y in (
        labels,
        labels[:, None],
        labels.astype(float),
        view.classes()[labels],
        view.one_hot(),
        X[:, :2],
    ):
        CV(folds).split(X, y)
        with pytest.raises(ad.InputError, match="y is not that of the folds' view"):
            CV(folds).split(X, y[::-1])


def test_groups_are_verified_whatever_their_names(folds, view):
    X = view.features()
    CV(folds).split(X, groups=np.unique(view.groups(), return_inverse=True)[1])
    for groups in (view.groups()[::-1], view.groups()[1:], np.zeros(len(view)), view.ids()):
        with pytest.raises(ad.InputError, match="groups the rows in another way"):
            CV(folds).split(X, groups=groups)
    with pytest.raises(ad.InputError, match="groups= would be ignored"):
        CV(view.kfold(2, seed=1, group_aware=False)).split(X, groups=view.groups())


def test_scores_and_predictions_match_a_loop_over_the_folds(folds, view):
    X, y = view.features(), view.labels()
    scores = cross_val_score(GaussianNB(), X, y, cv=CV(folds))
    predictions = cross_val_predict(GaussianNB(), X, y, cv=CV(folds))
    for fold, score in zip(folds, scores, strict=True):
        model, held = GaussianNB().fit(fold.train().features(), fold.train().labels()), fold.validation()
        assert score == model.score(held.features(), held.labels())
        assert (predictions[view.positions(held)] == model.predict(held.features())).all()
    CalibratedClassifierCV(GaussianNB(), cv=CV(folds)).fit(X, view.classes()[y])


@pytest.mark.slow
def test_a_search_clones_pickles_and_runs_in_parallel(folds, view):
    X, y = view.features(), view.labels()
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 1e4]}, cv=CV(folds))
    assert clone(search).cv is search.cv
    assert "CV(<Folds inner: 3 folds" in repr(search.cv)
    parallel = pickle.loads(pickle.dumps(clone(search).set_params(n_jobs=2)))
    assert parallel.fit(X, y).best_score_ == search.fit(X, y).best_score_
    with pytest.raises(ad.InputError, match="not that of the folds' view"):
        parallel.fit(X[::-1], y[::-1])


def test_cv_takes_only_folds(view):
    with pytest.raises(ad.InputError, match="Folds from kfold"):
        CV(view)
