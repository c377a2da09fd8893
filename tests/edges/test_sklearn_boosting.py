"""Guarded around the real XGBoost and LightGBM."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import aner_db as ad
from aner_db.sklearn import CV, Guarded

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error:.*deprecated")]


@pytest.fixture
def db():
    return ad.connect()


@pytest.fixture(params=["xgboost", "lightgbm"])
def booster(request):
    library = pytest.importorskip(request.param)

    def make(kind="Classifier", **settings):
        settings = {"n_estimators": 200, "learning_rate": 0.3, "n_jobs": 1, **settings}
        if request.param == "xgboost":
            return getattr(library, f"XGB{kind}")(**settings)
        return getattr(library, f"LGBM{kind}")(verbose=-1, min_child_samples=3, **settings)

    return make


def losses(fitted):
    [metrics] = fitted.evals_result_.values()
    [values] = metrics.values()
    return values


def purposes(history):
    return history.uses()["purpose"].to_pylist()


def values(view):
    return view.classes()[view.labels()]


@pytest.mark.parametrize("classes", [("no", "yes"), (1, 2), (0, 1), (False, True), (7, 8, 9)])
def test_it_stops_by_the_validation_rows_whatever_the_classes(classes, booster, db, capsys):
    x, noise = np.random.default_rng(0).random((2, 300))
    y = np.array(classes)[((0.7 * x + 0.3 * noise) * len(classes)).astype(int)]
    parts = ad.load({"x": x, "y": y}, label="y", registry=db).partition(validation=0.2, test=0.2, seed=1)
    validation, test = parts.validation(), parts.test()
    model = Guarded(booster(early_stopping_rounds=3), db.history("m")).fit(
        parts.train(), validation=validation
    )
    curve = losses(model.estimator)
    assert len(curve) < 200 and capsys.readouterr().out == ""
    assert min(curve) == pytest.approx(
        log_loss(values(validation), model.predict_proba(validation)), rel=1e-5
    )
    assert model.score(test, key="test") == np.mean(model.predict(test) == values(test)) > 0.6

    model = pickle.loads(pickle.dumps(model.calibrate(validation, key="calibration")))
    assert np.mean(model.predict(test) == values(test)) > 0.6
    assert purposes(model.history) == ["fit", "selection", "test", "selection"]


@pytest.mark.parametrize("routing", [False, True])
def test_as_the_last_step_of_a_pipeline(routing, booster, db, parts):
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder=StandardScaler())
    pipeline, validation = make_pipeline(encode, booster(early_stopping_rounds=3)), parts.validation()
    with sklearn.config_context(enable_metadata_routing=routing):
        model = Guarded(pipeline, db.history("m"), columns=["site", "marker"])
        model.fit(parts.train(), validation=validation)
        scores = model.score(validation, scoring=["neg_log_loss", "f1_macro"])
    assert min(losses(pipeline[-1])) == pytest.approx(-scores["neg_log_loss"], rel=1e-5)


@pytest.mark.parametrize("routing", [False, True])
def test_inside_a_search(routing, booster, db, parts):
    for cv in (CV(parts.train().kfold(2, seed=1)), GroupKFold(2)):
        search = GridSearchCV(booster(early_stopping_rounds=3), {"max_depth": [1, 2]}, cv=cv)
        with sklearn.config_context(enable_metadata_routing=routing):
            model = Guarded(search, db.history("m")).fit(parts.train(), validation=parts.validation())
        assert len(losses(search.best_estimator_)) < 200
        assert set(model.predict(parts.test())) <= set(parts.test().classes())


def test_an_ensemble_that_numbers_the_classes_itself_gets_their_values(booster, db, parts):
    voting = VotingClassifier([("one", booster(n_estimators=2))])
    Guarded(voting, db.history("m")).fit(parts.train())
    assert voting.classes_.tolist() == parts.train().classes().tolist()


def test_no_other_rows_get_in(booster, db, parts):
    model, test = Guarded(booster(early_stopping_rounds=3), db.history("m")), parts.test()
    for options, error, message in [
        ({"validation": test}, ad.RoleError, "test rows"),
        ({"eval_set": [(test.features(), test.labels())]}, ad.InputError, "eval_set="),
        ({"eval_X": test.features(), "eval_y": test.labels()}, ad.InputError, "eval_X="),
        ({}, ad.InputError, "has no rows to stop by"),
    ]:
        with pytest.raises(error, match=message):
            model.fit(parts.train(), **options)
    assert purposes(model.history) == []


def test_a_booster_that_no_validation_rows_can_reach_is_refused(booster, db, parts):
    pipeline = make_pipeline(StandardScaler(), booster(early_stopping_rounds=3))
    search, history = GridSearchCV(pipeline, {}, cv=GroupKFold(2)), db.history("m")
    with pytest.raises(ad.InputError, match="GridSearchCV cannot pass it rows"):
        Guarded(search, history).fit(parts.train())
    assert purposes(history) == []


def test_each_fold_stops_by_its_own_validation_rows(booster, db, parts):
    folds, estimator, params = parts.train().kfold(3, seed=1), booster(), {}
    if type(estimator).__name__.startswith("XGB"):
        estimator.set_params(callbacks=[pytest.importorskip("xgboost").callback.EarlyStopping(rounds=3)])
    else:
        params = {"callbacks": [pytest.importorskip("lightgbm").early_stopping(3, verbose=False)]}
    for model, given in ((estimator, params), (booster(early_stopping_rounds=3), {})):
        result = Guarded(model, db.history("m")).cross_validate(
            folds, scoring="neg_log_loss", keep_estimators=True, **given
        )
        assert [min(losses(fitted)) for fitted in result.estimators] == pytest.approx(
            -result.scores, rel=1e-5
        )
        assert result.classes[result.probabilities.argmax(axis=1)].tolist() == result.predictions.tolist()


def test_a_fitted_booster_is_cross_validated_by_class_values(booster, db):
    data = ad.load({"x": np.arange(40), "y": ["no"] * 20 + ["yes"] * 20}, label="y", registry=db)
    model = Guarded(booster(n_estimators=5), db.history("m")).fit(data)
    scores = model.cross_validate(data.kfold(2, seed=1), scoring=["roc_auc", "neg_log_loss"]).scores
    assert scores["roc_auc"].min() > 0.8


def test_trees_of_unknown_rows_are_noticed(booster, db):
    x = np.arange(60.0)
    data = ad.load({"x": x, "y": np.sin(x)}, target="y", registry=db)
    train, fresh = data.select(x < 40), booster("Regressor", n_estimators=2)
    fitted = clone(fresh).fit(data.features(), data.targets())
    with pytest.raises(ad.InputError, match="rows that its history does not know"):
        Guarded(make_pipeline(StandardScaler(), FrozenEstimator(fitted)), db.history("m")).fit(train)
    model = Guarded(fresh, db.history("m")).fit(train)
    name = "xgb_model" if hasattr(fresh, "get_booster") else "init_model"
    model.fit(train, **{name: model.predictor()})
    with pytest.raises(ad.LeakageWarning, match="its rows are unknown"):
        model.fit(train, **{name: fitted})


def test_a_classifier_that_was_fitted_elsewhere(booster, db, parts):
    train, test, fitted = parts.train(), parts.test(), booster(n_estimators=3)
    fitted.fit(train.features(), train.labels() if hasattr(fitted, "get_booster") else values(train))
    expected = test.classes()[fitted.predict_proba(test.features()).argmax(axis=1)]
    assert Guarded(fitted, db.history("m"), fitted_on=train).predict(test).tolist() == expected.tolist()
