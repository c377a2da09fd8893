import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import aner_db as ad
from aner_db.sklearn import CV, Guarded
from aner_db.sklearn.inspection import early_stoppers_in
from aner_db.sklearn.searches import prepare_searches, weigh_early_stopping

ROWS = np.arange(48)
TABLE = {
    "x": np.sin(ROWS),
    "y": ROWS % 2,
    "day": ROWS,
    "known": ROWS + 2,
    "patient": ROWS // 2,
    "device": [None if row % 8 in (0, 7) else int(row + 1) // 2 for row in ROWS],  # links 8 rows in a chain
    "site": ROWS // 16,
    "tags": ["|".join(tag for tag, n in zip("abc", (2, 3, 5), strict=True) if row % n) for row in ROWS],
}
KEYS = {"groups": ["patient", "device"], "missing_groups": "alone"}


@pytest.fixture(scope="module")
def db():
    return ad.connect()


@pytest.fixture
def history(db, request):
    return db.history(request.node.name)


def load(**options):
    label = {} if "multilabel" in options else {"label": "y"}
    return ad.load(TABLE, features=["x"], **label, **options)


def search_with(cv):
    return GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1]}, cv=cv)


def prepare(estimator, view, **params):
    weigh_early_stopping(estimator, view)
    return prepare_searches(estimator, view, view.features(), view.labels(), params).params


def test_cv_gives_the_two_sides_of_every_kind_of_folds():
    order = np.random.default_rng(0).permutation(48)[:44]
    timed, plain = (load(**options).select(order) for options in ({"time": "day"}, {"groups": "patient"}))
    marks = np.where(plain.groups() < 3, "left_out", (plain.groups() % 3).astype(str))
    for folds, role in (
        (timed.rolling(3, size=6, window=12, gap=2), "validation"),
        (plain.kfold(2, seed=1, repeats=2), "validation"),
        (plain.leave_one_out(held_out="test"), "test"),
        (plain.adopt_folds(marks), "validation"),
    ):
        view = folds.view()
        sides = list(CV(folds).split(view.features(), view.labels()))
        assert len(sides) == CV(folds).get_n_splits() == len(folds)
        for fold, (train, held_out) in zip(folds, sides, strict=True):
            assert view.row_ids()[train].tolist() == fold.train().row_ids().tolist()
            assert view.row_ids()[held_out].tolist() == getattr(fold, role)().row_ids().tolist()
            assert len(train) + len(held_out) + len(fold.left_out()) == 44


def test_cv_takes_any_key_that_is_kept_apart_or_the_chains():
    view = load(groups=["site", "patient", "device"], missing_groups="alone")
    cv, X = CV(view.kfold(2, seed=1, may_share="site")), view.features()
    devices = view.groups("device")
    for groups in (view.groups("patient"), devices, np.array(devices, float), ROWS // 8):
        cv.split(X, groups=groups)
    for groups in (view.groups("site"), ROWS // 4, [device or 1 for device in devices]):
        with pytest.raises(ad.InputError, match="groups the rows in another way"):
            cv.split(X, groups=groups)


def test_a_group_splitter_gets_the_chains_of_the_keys_that_bind():
    def given(**options):
        codes = prepare(search_with(GroupKFold(3)), load(**options))["groups"]
        return np.unique(codes, return_inverse=True)[1].tolist()

    chains = given(**KEYS)
    assert len(set(chains)) == len(set(zip(chains, ROWS // 8, strict=True))) == 6
    assert given(groups=["site", "patient"], may_share="site") == (ROWS // 2).tolist()
    assert given(groups="site", may_share="site") == (ROWS // 16).tolist()
    assert len(set(given(groups="device", missing_groups="alone"))) == 18 + 12
    with pytest.raises(ad.InfeasibleError, match="link the 48 rows into 3 chains"):
        prepare(search_with(GroupKFold(4)), load(groups=["patient", "site"]))


def test_folds_that_ignore_a_second_key_are_doubted():
    view = load(**KEYS)
    with pytest.raises(ad.LeakageWarning, match='does not keep "device" apart'):
        prepare(search_with(CV(view.with_groups("patient").kfold(3, seed=1))), view)
    for cv in (view.kfold(3, seed=1, may_share="device"), view.with_groups("site").leave_one_out()):
        prepare(search_with(CV(cv)), view)
    prepare(search_with(3), load(groups="patient", may_share="patient"))


def test_a_search_that_mixes_the_future_in_is_doubted():
    view, ended = load(time="day"), load(time="day", time_end="known")
    for cv, rows, found in (
        (3, view, "its cv is 3"),
        (KFold(3, shuffle=True), view, "its cv is KFold"),
        (iter([(ROWS[:9], ROWS[9:])]), view, "its cv is <"),
        ([(ROWS[9:], ROWS[:9])], view, "until 47, and validates from 0"),
        (TimeSeriesSplit(3), view.select(ROWS[::-1]), "fold 0 trains on rows that last until 47"),
        (TimeSeriesSplit(3, gap=1), ended, "until 12, and validates from 12"),
        (CV(load().kfold(3, seed=1)), view, "fold 0 trains"),
        (CV(view.rolling(3)), ended, "fold 0 trains"),
    ):
        with pytest.raises(ad.LeakageWarning, match=f"(?s)out of time order.*{found}"):
            prepare(search_with(cv), rows)
    for cv in (TimeSeriesSplit(3, gap=2), CV(ended.rolling(3)), CV(ended.kfold(3, seed=1, may_share="day"))):
        prepare(search_with(cv), ended)
    prepare(search_with(3), load(time="day", may_share="day"))


def test_early_stopping_on_a_timed_view_is_doubted():
    view, stopping = load(time="day"), SGDClassifier(early_stopping=True)
    for estimator in (make_pipeline(stopping), GradientBoostingClassifier(n_iter_no_change=2)):
        with pytest.raises(ad.LeakageWarning, match="stops early on rows drawn from all times"):
            prepare(estimator, view)
    for estimator in (SGDClassifier(), GradientBoostingClassifier(), FrozenEstimator(stopping)):
        prepare(estimator, view)
    prepare(stopping, load())
    assert [len(early_stoppers_in(HistGradientBoostingClassifier(), n)) for n in (10_000, 10_001)] == [0, 1]


def test_folds_held_out_for_test_are_scored_but_never_searched(history):
    view = load(groups="site")
    folds = view.leave_one_out(held_out="test")
    assert len(cross_val_score(GaussianNB(), view.features(), view.labels(), cv=CV(folds))) == 3
    with pytest.raises(ad.RoleError, match="by its scores on test rows"):
        Guarded(search_with(CV(folds)), history).fit(view)
    assert len(history.uses()) == 0


def test_cv_verifies_a_matrix_of_labels():
    view = load(multilabel="tags", separator="|")
    cv, X, y = CV(view.kfold(2, seed=1)), view.features(), view.label_matrix()
    for given in (y, y.astype(bool), sparse.csr_matrix(y), y[:, 1], y[:, ::-1]):
        cv.split(X, given)
    for given in (y[::-1], y * 2, 1 - y[:, 1], y[1:]):
        with pytest.raises(ad.InputError, match="y is not that of the folds' view"):
            cv.split(X, given)


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [MultiOutputClassifier, OneVsRestClassifier])
def test_several_labels_are_learned_and_matched_by_value(wrap, history):
    def tested(tags):
        table = {"x": [TABLE["x"][5], TABLE["x"][15]], "tags": tags}
        return ad.load(table, multilabel="tags", separator="|", role="test")

    view, estimator = load(multilabel="tags", separator="|", role="train"), wrap(KNeighborsClassifier(1))
    model = Guarded(GridSearchCV(estimator, {}, cv=CV(view.kfold(2, seed=1))), history).fit(view)
    assert np.array_equal(model.predict(view), view.label_matrix())
    assert model.score(tested(["a|b", "a"])) == 1 and model.score(tested(["b", "b"])) == 0
    with pytest.raises(ad.InputError, match='does not know 1 class: "z"'):
        model.score(tested(["a|z", "a"]))
    with pytest.raises(ad.InputError, match="what the model predicts"):
        Guarded(estimator, history, columns=["x", "tags"]).fit(view)

    Guarded(estimator.fit(view.features(), view.label_matrix()), history, fitted_on=view)
    with pytest.raises(ad.InputError, match="rows that are not in fitted_on"):
        Guarded(estimator, history, fitted_on=view.select(ROWS[:40]))
    with pytest.raises(ad.InputError, match="label_matrix"):
        Guarded(estimator.fit(view.features(), np.tile(view.label_matrix(), 2)), history, fitted_on=view)
    with pytest.raises(ad.InputError, match="learned one class for each row"):
        Guarded(GaussianNB(), history).fit(load(role="train")).score(tested(["a", "b"]))


@pytest.mark.slow
def test_weights_are_neither_features_nor_sample_weights(history):
    class Witness(BaseEstimator):
        def fit(self, X, y, **params):
            self.given_ = X.shape[1], params

    view = ad.load({"x": TABLE["x"], "size": ROWS}, weight="size")
    assert Guarded(Witness(), history).fit(view).estimator.given_ == (1, {})


@pytest.mark.slow
def test_a_pickled_model_is_retrained_as_time_passes(tmp_path):
    db = ad.connect(tmp_path / "study.duckdb")
    data = load(time="day", groups="site", may_share="site", registry=db)
    first, second = (data.select(ROWS[:end]).time_partition(test_from=end - 8, gap=1) for end in (40, 48))
    search = search_with(CV(first.train().rolling(2, size=6, window=8)))
    model = pickle.loads(pickle.dumps(Guarded(search, db.history("weekly")).fit(first.train())))
    score = model.score(first.test(), key="week 1")
    assert model.score(first.test(), key="week 1") == score
    uses = model.history.uses().to_pydict()
    assert (uses["purpose"], uses["row_count"]) == (["cv", "fit", "test"], [20, 31, 8])

    refit = Guarded(KNeighborsClassifier(1), model.history)
    with pytest.raises(ad.LeakageError):
        refit.fit(second.train())
    model.history.release(first.test())
    refit = pickle.loads(pickle.dumps(refit.fit(second.train())))
    with pytest.raises(ad.LeakageError):
        refit.score(first.test())
    with pytest.warns(ad.LeakageWarning, match="has changed since"), pytest.raises(ad.LeakageError):
        refit.score(first.test(), key="week 1")
    refit.score(second.test())
