"""Early stopping, several scores, calibration and cross-validation, with scikit-learn alone."""

import copy
import json
import pickle
import warnings

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import accuracy_score, get_scorer, get_scorer_names, log_loss, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneGroupOut,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import aner_db as ad
from aner_db.sklearn import CV, Guarded
from aner_db.sklearn.scoring import Scorers

ROWS = np.arange(120)
NOISE = np.random.default_rng(0).normal(size=(3, 120))
TABLE = {
    "patient": ROWS // 4,
    "row": ROWS,
    "a": NOISE[0],
    "b": NOISE[1],
    "y": np.where(NOISE[0] + NOISE[2] > 0, "yes", "no"),
}


class Witness(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, eval_set=None):
        self.classes_, self.X_, self.weights_, self.eval_set_ = np.unique(y), X, sample_weight, eval_set
        return self

    def predict(self, X):
        return self.classes_[:1].repeat(len(X))


@pytest.fixture(scope="module")
def db():
    return ad.connect()


@pytest.fixture(scope="module")
def data(db):
    return ad.load(TABLE, label="y", groups="patient", registry=db)


@pytest.fixture(scope="module")
def parts(data):
    return data.partition(validation=0.2, test=0.2, seed=1)


@pytest.fixture(scope="module")
def folds(parts):
    return parts.train().select(np.arange(len(parts.train()))[::-1]).kfold(3, seed=1)


@pytest.fixture
def history(db, request):
    return db.history(request.node.name)


def purposes(history):
    return history.uses()["purpose"].to_pylist()


def logged(history):
    return json.loads(history.uses()["metrics"][-1].as_py())


def arrays(view):
    return view.features(), view.classes()[view.labels()]


@pytest.mark.parametrize("routing", [False, True])
def test_the_last_step_gets_validation_rows_that_the_others_transformed(routing, parts, history, tmp_path):
    train, validation = parts.train(), parts.validation()
    with sklearn.config_context(enable_metadata_routing=routing):
        last = Witness().set_fit_request(sample_weight="w") if routing else Witness()
        inner = Pipeline([("again", StandardScaler(with_std=False)), ("last", last)])
        steps = [("scale", StandardScaler()), ("none", "passthrough"), ("inner", inner)]
        pipeline = Pipeline(steps, memory=str(tmp_path) if routing else None)
        weights = {"w" if routing else "inner__last__sample_weight": np.ones(len(train))}
        Guarded(pipeline, history).fit(train, validation=validation, **weights)
    [(X_val, y_val)] = last.eval_set_
    assert X_val == pytest.approx(StandardScaler().fit(train.features()).transform(validation.features()))
    assert y_val.tolist() == arrays(validation)[1].tolist() and len(last.weights_) == len(train)
    assert pipeline[-1][-1] is last and pipeline[0].n_samples_seen_ == len(train)
    assert purposes(history) == ["fit", "selection"]


@pytest.mark.slow
def test_histogram_boosting_stops_by_the_validation_rows(parts, history):
    estimator = HistGradientBoostingClassifier(min_samples_leaf=2, n_iter_no_change=2)
    model = Guarded(estimator, history).fit(parts.train(), validation=parts.validation())
    loss = log_loss(arrays(parts.validation())[1], model.predict_proba(parts.validation()))
    assert estimator.n_iter_ < 100 and -estimator.validation_score_[-1] == pytest.approx(loss)
    assert estimator.early_stopping == "auto"
    model.estimator.set_params(early_stopping=True)
    model.fit(parts.train(), validation=parts.validation())  # and no doubt of its validation_fraction


def test_other_rows_cannot_be_stopped_by(data, parts, history):
    train, validation, test = parts.train(), parts.validation(), arrays(parts.test())
    unseen = ad.load({**TABLE, "y": ["maybe", "no"] * 60}, label="y")
    for estimator, options, error, message in [
        (Witness(), {"validation": parts.test()}, ad.RoleError, "test rows cannot be used for selection"),
        (Witness(), {"validation": data}, ad.LeakageError, "was fitted on"),
        (Witness(), {"validation": test}, ad.InputError, "must be a Dataset"),
        (Witness(), {"eval_set": [test]}, ad.InputError, "eval_set= would let"),
        (make_pipeline(Witness()), {"witness__eval_set": [test]}, ad.InputError, "witness__eval_set="),
        (HistGradientBoostingClassifier(), {"X_val": test[0], "y_val": test[1]}, ad.InputError, "X_val="),
        (GaussianNB(), {"validation": validation}, ad.InputError, "GaussianNB cannot stop early"),
        (
            HistGradientBoostingClassifier(early_stopping=False),
            {"validation": validation},
            ad.InputError,
            "=False",
        ),
    ]:
        with pytest.raises(error, match=message):
            Guarded(estimator, history).fit(train, **options)
        assert not hasattr(estimator, "classes_")
    with pytest.raises(ad.InputError, match='1 class that no training row has: "maybe"'):
        Guarded(Witness(), history).fit(unseen.select([1, 3]), validation=unseen.select([0]))
    assert purposes(history) == []


def test_raw_rows_cannot_pass_under_an_alias(parts, history):
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Witness().set_fit_request(eval_set="extra"))
        with pytest.raises(ad.InputError, match="extra= would let"):
            Guarded(pipeline, history).fit(parts.train(), extra=[arrays(parts.test())])


def test_a_random_validation_fraction_cuts_through_groups(parts, history):
    with pytest.raises(ad.LeakageWarning, match='stops early on rows drawn without regard to "patient"'):
        Guarded(SGDClassifier(early_stopping=True), history).fit(parts.train())


def test_several_scores_are_one_test(parts, history):
    model = Guarded(GaussianNB(), history).fit(parts.train())
    for bad in ([], ["accuracy", "accuracy"], ["accuracy", "nope"], [len], len, {"": "accuracy"}):
        with pytest.raises(ad.InputError):
            model.score(parts.test(), scoring=bad)
    scores = model.score(parts.validation(), scoring={"own": make_scorer(accuracy_score)})
    assert scores == {"own": model.estimator.score(*arrays(parts.validation()))}
    with warnings.catch_warnings(action="ignore"):  # the other tests select on these rows
        scores = model.score(parts.test(), scoring=["neg_log_loss", "accuracy"])
    X, y = arrays(parts.test())
    loss = log_loss(y, model.estimator.predict_proba(X))
    assert (
        scores
        == logged(history)
        == pytest.approx({"neg_log_loss": -loss, "accuracy": model.estimator.score(X, y)})
    )
    assert purposes(history) == ["fit", "selection", "test"]


def test_a_scorer_that_cannot_work_spends_no_test(parts, folds, history):
    model = Guarded(LinearSVC(), history).fit(parts.train())
    for scoring in ("f1", ["accuracy", "neg_log_loss"], {"own": "precision"}):
        with pytest.raises(ad.InputError, match='cannot score this LinearSVC on 2 classes: "no", "yes"'):
            model.score(parts.test(), scoring=scoring)
        with pytest.raises(ad.InputError, match="cannot score"):
            model.cross_validate(folds, scoring=scoring)
    with pytest.raises(ad.InputError, match="has no predict_proba"):
        model.predict_proba(parts.test())
    search = Guarded(GridSearchCV(Witness(), {}, cv=GroupKFold(2), refit=False), history).fit(parts.train())
    with pytest.raises(ad.InputError, match="refit=False"):
        search.score(parts.test())
    assert purposes(history) == ["fit", "cv", "fit"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [(0, 1), ("a", "b"), (1, 2, 3), ("a", "b", "c")])
def test_a_scorer_is_refused_only_if_it_would_fail(classes):
    X, y = NOISE.T, np.array(classes)[ROWS % len(classes)]
    for model in (GaussianNB().fit(X, y), LinearSVC().fit(X, y)):
        for name in get_scorer_names():
            try:
                Scorers(model, name).rehearse(model, y)
            except ad.InputError:
                with pytest.raises((ValueError, AttributeError, TypeError)):
                    get_scorer(name)(model, X, y)


def test_arguments_that_a_fit_cannot_take_record_nothing(data, parts, folds, history):
    for estimator, params, message in [
        (make_pipeline(Witness()), {"test": parts.test()}, "test= would let the estimator see a view"),
        (Witness(), {"y": [1]}, "takes y from the view"),
        (Witness(), {"n_jobs": 2}, "nor the fit of Witness takes n_jobs="),
        (Witness(), {"sample_weight": np.ones(len(data))}, "sample_weight has 120 values"),
        (GridSearchCV(Witness(), {}, cv=folds), {}, r"cv=CV\(folds\)"),
    ]:
        model = Guarded(estimator, history)
        for call, rows in [(model.fit, folds.view()), (model.cross_validate, folds)]:
            with pytest.raises(ad.InputError, match=message):
                call(rows, **params)
    assert purposes(history) == []


@pytest.mark.parametrize("method", ["sigmoid", pytest.param("isotonic", marks=pytest.mark.slow)])
def test_calibration_is_a_selection_and_changes_the_probabilities(method, parts, history):
    model = Guarded(GaussianNB(), history).fit(parts.train())
    raw, test = model.predict_proba(parts.test()), parts.test()
    expected = CalibratedClassifierCV(FrozenEstimator(model.estimator), method=method)
    expected = expected.fit(*arrays(parts.validation())).predict_proba(test.features())
    for _ in range(2):  # the second replaces the first
        assert model.calibrate(parts.validation(), method=method, key="calibration") is model
        assert model.predict_proba(test) == pytest.approx(expected) and not np.allclose(raw, expected)
    assert model.predictor().predict_proba(test.features()) == pytest.approx(expected)
    assert purposes(history) == ["fit", "selection"]
    assert model.fit(parts.train()).predict_proba(test) == pytest.approx(raw)


def test_calibration_that_is_refused(data, parts, history):
    model, validation = Guarded(GaussianNB(), history).fit(parts.train()), parts.validation()
    for view, options, error in [
        (parts.test(), {}, ad.RoleError),
        (data, {}, ad.LeakageError),
        (validation, {"method": "platt"}, ad.InputError),
        (validation.select(validation.labels() == 0), {}, ad.InputError),
    ]:
        with pytest.raises(error):
            model.calibrate(view, **options)
    with pytest.raises(ad.InputError, match="can be calibrated"):
        Guarded(Witness(), history).fit(parts.train()).calibrate(validation)
    assert purposes(history) == ["fit", "fit"]
    model.calibrate(validation.select(np.unique(validation.labels(), return_index=True)[1]))  # a row for each


def test_cross_validate_agrees_with_scikit_learn(folds, history):
    estimator, (X, y) = make_pipeline(StandardScaler(copy=False), GaussianNB()), arrays(folds.view())
    result = Guarded(estimator, history).cross_validate(folds, scoring=["accuracy", "roc_auc"])
    for name, scores in result.scores.items():
        assert scores == pytest.approx(cross_val_score(estimator, X, y, cv=CV(folds), scoring=name))
        assert (logged(history)[name], logged(history)[f"{name} by fold"]) == (scores.mean(), scores.tolist())
    assert result.predictions.tolist() == cross_val_predict(estimator, X, y, cv=CV(folds)).tolist()
    expected = cross_val_predict(estimator, X, y, cv=CV(folds), method="predict_proba")
    assert result.probabilities == pytest.approx(expected)
    assert result.row_ids.tolist() == folds.view().row_ids().tolist()
    assert set(result.row_ids[result.folds == 1]) == set(folds.fold(1).validation().row_ids())
    assert (
        purposes(history) == ["cv"] and not hasattr(estimator[-1], "classes_") and result.estimators is None
    )
    assert repr(result).startswith("<CrossValidation of 3 folds: mean accuracy 0.")


def test_each_fold_gets_its_own_rows_weights_and_validation(folds, history):
    weights = folds.view().row_ids()
    result = Guarded(Witness(), history, columns=["row"]).cross_validate(
        folds, stop_early=True, keep_estimators=True, sample_weight=weights
    )
    for fold, fitted in zip(folds, result.estimators, strict=True):
        assert fitted.X_["row"].tolist() == fitted.weights_.tolist() == fold.train().row_ids().tolist()
        assert fitted.eval_set_[0][0]["row"].tolist() == fold.validation().row_ids().tolist()
    assert result.scores.shape == (3,) and result.probabilities is None


@pytest.mark.slow
def test_cross_validate_takes_every_kind_of_folds_and_labels(db):
    def result(estimator, folds):
        return Guarded(estimator, db.history(folds.name)).cross_validate(folds)

    numbers = {"x": ROWS, "y": 2.0 * ROWS, "day": ROWS}
    rolling = result(Ridge(alpha=1e-9), ad.load(numbers, target="y", time="day").rolling(2, size=10))
    assert rolling.row_ids.tolist() == ROWS[100:].tolist() and rolling.predictions == pytest.approx(
        2 * ROWS[100:]
    )
    repeated = result(Ridge(), ad.load(numbers, target="y").kfold(2, seed=1, repeats=2))
    assert repeated.row_ids.tolist() == ROWS.tolist() * 2 and set(repeated.folds[120:]) == {2, 3}

    rare = ad.load({"x": ROWS[:6], "y": list("abbccc"), "site": [0, 0, 1, 1, 2, 2]}, label="y", groups="site")
    found = result(LogisticRegression(), rare.leave_one_out(held_out="test"))
    assert (found.probabilities[:, 0] == 0).tolist() == [True, True, False, False, False, False]
    assert found.classes[found.probabilities.argmax(axis=1)].tolist() == found.predictions.tolist()

    tags = ad.load({"x": ROWS, "t": [["a"]] * 60 + [["b", "c"]] * 60}, multilabel="t")
    found = result(MultiOutputClassifier(GaussianNB()), tags.kfold(2, seed=1))
    assert np.array_equal(found.probabilities > 0.5, found.predictions) and found.predictions.shape == (
        120,
        3,
    )


def test_cross_validation_that_is_refused(data, parts, folds, history):
    history.reserve(parts.test())
    frozen = make_pipeline(FrozenEstimator(StandardScaler().fit(data.features())), GaussianNB())
    tested = parts.train().kfold(2, seed=1, held_out="test")
    for estimator, given, options, error, message in [
        (Witness(), parts, {}, ad.InputError, "takes the Folds"),
        (Witness(), data.kfold(2, seed=1), {}, ad.LeakageError, "reserved"),
        (frozen, folds, {}, ad.InputError, "StandardScaler is frozen"),
        (Witness(), folds, {"init_model": "model.txt"}, ad.InputError, "may have seen"),
        (Witness(), folds, {"eval_set": []}, ad.InputError, "eval_set="),
        (Witness(), tested, {"stop_early": True}, ad.RoleError, "on test rows"),
        (GridSearchCV(Witness(), {}, cv=CV(folds)), folds, {}, ad.InputError, "not of this view"),
        (
            Witness(),
            parts.train().kfold(2, seed=1, group_aware=False),
            {},
            ad.LeakageWarning,
            "without the groups",
        ),
    ]:
        with pytest.raises(error, match=message):
            Guarded(estimator, history).cross_validate(given, **options)
    assert purposes(history) == ["reserve"]


@pytest.mark.slow
def test_a_keyed_cell_can_be_run_again():
    db = ad.connect()
    parts = ad.load(TABLE, label="y", groups="patient", registry=db).partition(
        validation=0.2, test=0.2, seed=1
    )
    folds = parts.train().kfold(2, seed=1)
    for _ in range(2):
        model = Guarded(GridSearchCV(Witness(), {}, cv=CV(folds)), db.history("cell"))
        Guarded(Witness(), model.history).cross_validate(folds, key="search")
        model.fit(parts.train(), validation=parts.validation(), key="fit").score(parts.test(), key="test")
    keys = model.history.uses()["key"].to_pylist()
    assert keys == ["search", "fit/cv 1", "fit", "fit/validation", "test"]
    with pytest.raises(ad.RegistryError, match="another use"):
        Guarded(Witness(), model.history).fit(parts.train_and_validation(), key="fit")


class Spy(ClassifierMixin, BaseEstimator):
    """Notes the rows of each fit, by the first feature."""

    fits = []  # noqa: RUF012

    def fit(self, X, y):
        self.classes_, self.coef_ = np.unique(y), np.array([[1.0, 0.1, 0.1]])[:, : X.shape[1]]
        if X[:, 0].max() > 10:
            self.fits.append(X[:, 0].astype(int))
        return self

    def predict_proba(self, X):
        return np.column_stack([np.sin(X[:, 0]) ** 2, np.cos(X[:, 0]) ** 2])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


WRAPPERS = {
    "RFECV": lambda cv: RFECV(Spy(), cv=cv),
    "calibrated": lambda cv: CalibratedClassifierCV(Spy(), cv=cv),
    "sequential": lambda cv: SequentialFeatureSelector(Spy(), n_features_to_select=1, cv=cv),
    "threshold": lambda cv: TunedThresholdClassifierCV(Spy(), cv=cv, thresholds=3),
    "step": lambda cv: make_pipeline(RFECV(Spy(), cv=cv), Spy()),
    "nested": lambda cv: GridSearchCV(CalibratedClassifierCV(Spy(), cv=cv), {}, cv=cv, error_score="raise"),
    "member": lambda cv: VotingClassifier([("one", RFECV(Spy(), cv=cv))]),
}


@pytest.mark.slow
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_group_splitter_keeps_groups_whole_in_any_search(wrapper, routing, parts, history):
    Spy.fits.clear()
    estimator = WRAPPERS[wrapper](GroupKFold(2))
    settings = repr(estimator)
    with sklearn.config_context(enable_metadata_routing=routing):
        Guarded(estimator, history).fit(parts.train())
    assert any(len(rows) < len(parts.train()) for rows in Spy.fits)
    assert all(set(np.bincount(rows // 4)) <= {0, 4} for rows in Spy.fits)
    assert repr(estimator) == settings and purposes(history) == ["cv", "fit"]


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", ["RFECV", "calibrated", "sequential", "threshold"])
def test_stored_folds_and_other_splitters_reach_a_selector(wrapper, data, folds, history):
    Spy.fits.clear()
    Guarded(WRAPPERS[wrapper](CV(folds)), history).fit(folds.view())
    assert {tuple(fold.train().row_ids()) for fold in folds} <= set(map(tuple, Spy.fits))
    Guarded(WRAPPERS[wrapper](LeaveOneGroupOut()), history).fit(data.with_groups(ROWS // 40))
    assert tuple(ROWS[40:]) in set(map(tuple, Spy.fits))


def test_a_group_splitter_that_cannot_work_is_refused(parts, history):
    for estimator, view, params, error, message in [
        (RFECV(Spy(), cv=GroupKFold(2)), ad.load(TABLE, label="y"), {}, ad.InputError, "has none"),
        (RFECV(Spy(), cv=GroupKFold(50)), parts.train(), {}, ad.InfeasibleError, "cannot split"),
        (WRAPPERS["nested"](GroupKFold(2)), parts.train(), {"sample_weight": 1}, ad.InputError, "routing"),
    ]:
        with pytest.raises(error, match=message):
            Guarded(estimator, history).fit(view, **params)
    assert purposes(history) == []


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        SGDClassifier(max_iter=2),
        MLPClassifier((2,), max_iter=2),
        pytest.param(HistGradientBoostingClassifier(max_iter=2), marks=pytest.mark.slow),
    ],
)
def test_a_pickled_warm_start_goes_on(estimator, data, parts, history):
    model = Guarded(clone(estimator).set_params(warm_start=True), history).fit(parts.train())
    model = copy.deepcopy(pickle.loads(pickle.dumps(model))).fit(parts.train())
    model.estimator.set_params(max_iter=4).fit(*arrays(data))
    with pytest.raises(ad.InputError, match="warm-started"):
        pickle.loads(pickle.dumps(model)).fit(parts.train())
