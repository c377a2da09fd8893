import json
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted

import aner_db as ad
from aner_db.sklearn import CV, Guarded


@pytest.fixture(scope="module")
def db():
    return ad.connect()


@pytest.fixture(scope="module")
def visits(fixtures, db):
    return ad.load(fixtures / "visits.csv", label="diagnosis", groups="patient", id="visit", registry=db)


@pytest.fixture(scope="module")
def parts(visits):
    return visits.partition(validation=0.2, test=0.2, seed=42, name="main")


@pytest.fixture
def history(db, request):
    return db.history(request.node.name)


def purposes(history):
    return history.uses()["purpose"].to_pylist()


def arrays(view):
    return view.features(), view.classes()[view.labels()]


def search_with(cv):
    return GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1]}, cv=cv)


def test_fit_and_scores_are_recorded_and_predictions_are_not(parts, history):
    estimator = GaussianNB()
    model = Guarded(estimator, history).fit(parts.train())
    scores = model.score(parts.validation(), scoring="f1_macro"), model.score(parts.test())

    assert scores[1] == estimator.score(*arrays(parts.test()))
    assert set(model.predict(parts.test())) <= set(parts.test().classes())
    assert model.predict_proba(parts.test()).shape == (len(parts.test()), 3)
    assert purposes(history) == ["fit", "selection", "test"]
    logged = list(map(json.loads, history.uses()["metrics"].to_pylist()[1:]))
    assert logged == [{"f1_macro": scores[0]}, {"score": scores[1]}]
    assert (pickle.loads(pickle.dumps(model)).predict(parts.test()) == model.predict(parts.test())).all()


def test_a_fit_that_crashes_is_still_recorded(parts, history):
    with pytest.raises(ValueError, match="var_smoothing"):
        Guarded(GaussianNB(var_smoothing=-1), history).fit(parts.train())
    assert purposes(history) == ["fit"]


def test_refused_calls_change_nothing(visits, parts, history):
    history.reserve(parts.test())
    model = Guarded(GaussianNB(), history)
    for error, call in [
        (ad.RoleError, lambda: model.fit(parts.validation())),
        (ad.LeakageError, lambda: model.fit(visits)),
        (ad.InputError, lambda: model.fit(parts.train().features())),
        (ad.InputError, lambda: model.fit(parts.train(), groups=parts.train().ids())),
        (ad.InputError, lambda: model.score(parts.test())),
    ]:
        with pytest.raises(error):
            call()
    with pytest.raises(NotFittedError):
        check_is_fitted(model.estimator)

    model.fit(parts.train())
    for error, call in [
        (ad.RoleError, lambda: model.score(parts.train())),
        (ad.LeakageError, lambda: model.score(visits)),
        (ad.InputError, lambda: model.score(parts.test(), scoring="no such scorer")),
    ]:
        with pytest.raises(error):
            call()
    assert purposes(history) == ["reserve", "fit"]


def test_features_match_by_name_and_classes_by_value(history):
    def table(role, first, **columns):
        return ad.load({"id": first + np.arange(len(columns["y"])), **columns}, label="y", id="id", role=role)

    train = table("train", 0, a=[0, 0.1, 5, 5.1, 9, 9.1], b=[9, 9.1, 5, 5.1, 0, 0.1], y=list("ppqqrr"))
    model = Guarded(GaussianNB(), history).fit(train)
    with pytest.raises(ad.InputError, match='lacks 1 feature: "b"'):
        model.score(table("test", 10, a=[9.0], y=["r"]))
    with pytest.raises(ad.InputError, match='does not know 1 class: "s"'):
        model.score(table("test", 10, a=[9.0], b=[0.0], y=["s"]))
    assert purposes(history) == ["fit"]
    assert model.score(table("test", 10, extra=[1, 2], b=[0.0, 5], a=[9.0, 5], y=["r", "q"])) == 1


def test_regressors_use_the_target_and_others_need_none(db, history):
    x = np.arange(20.0)
    data = ad.load({"x": x, "y": np.where(x < 19, 2 * x, np.nan)}, target="y", registry=db)
    model = Guarded(make_pipeline(StandardScaler(), Ridge(alpha=1e-9)), history)
    with pytest.raises(ad.InputError, match="row IDs 19"):
        model.fit(data)
    with pytest.raises(ad.InputError, match="no label"):
        Guarded(GaussianNB(), history).fit(data)
    assert model.fit(data.select(x < 15)).score(data.select([15, 16, 17])) == pytest.approx(1)

    plain = ad.load({"x": x}, registry=db)
    assert len(Guarded(KMeans(2), db.history("clusters")).fit(plain).predict(plain)) == 20


def test_text_columns_reach_a_pipeline_and_its_search(parts, history):
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder=StandardScaler())
    folds = parts.train().kfold(2, seed=1, name="two")
    search = GridSearchCV(
        make_pipeline(encode, LogisticRegression()), {"logisticregression__C": [1]}, cv=CV(folds)
    )
    assert Guarded(search, history, columns=["site", "marker"]).fit(parts.train()).score(parts.test()) > 0.4
    assert history.uses()["view_name"].to_pylist() == ["two", "main/train", "main/test"]

    words = Guarded(make_pipeline(CountVectorizer(), MultinomialNB()), history, columns="site")
    assert "south" in words.fit(parts.train()).estimator[0].vocabulary_
    for columns, message in ((["site", "diagnosis"], "what the model predicts"), (["sight"], "sight")):
        with pytest.raises(ad.InputError, match=message):
            Guarded(GaussianNB(), history, columns=columns).fit(parts.train())


def test_folds_of_other_rows_are_refused_before_anything_is_recorded(parts, history):
    train = parts.train()
    search = search_with(CV(train.kfold(2, seed=1, name="two")))
    for other in (parts.train_and_validation(), train.select(np.arange(len(train))[::-1])):
        with pytest.raises(ad.InputError, match='the folds "two" are not of this view'):
            Guarded(search, history).fit(other)
    with pytest.raises(ad.InputError, match="put the Pipeline inside the search"):
        Guarded(make_pipeline(StandardScaler(), search), history).fit(train)
    assert purposes(history) == []


def test_a_search_that_ignores_the_groups_warns_first(parts, history):
    loose = CV(parts.train().kfold(2, seed=1, group_aware=False))
    for estimator in (search_with(3), search_with(loose), make_pipeline(StandardScaler(), search_with(None))):
        with pytest.raises(ad.LeakageWarning, match="GridSearchCV cross-validates without the groups"):
            Guarded(estimator, history).fit(parts.train())
    assert purposes(history) == []


def test_a_group_splitter_is_given_the_groups(parts, history):
    Guarded(search_with(GroupKFold(2)), history).fit(parts.train())
    assert purposes(history) == ["cv", "fit"]


def test_an_estimator_fitted_elsewhere_needs_its_rows_declared(visits, parts, history):
    fitted = GaussianNB().fit(*arrays(visits))
    with pytest.raises(ad.InputError, match="fitted_on="):
        Guarded(fitted, history).score(parts.test())
    with pytest.raises(ad.InputError, match="classes 0, 1, 2"):
        Guarded(GaussianNB().fit(visits.features(), visits.labels()), history, fitted_on=visits)
    with pytest.raises(ad.LeakageError):
        Guarded(fitted, history, fitted_on=visits).score(parts.test())


def test_an_estimator_fitted_on_a_frame_keeps_its_columns(parts, history):
    train, test = (view.to_arrow().to_pandas() for view in (parts.train(), parts.test()))
    fitted = GaussianNB().fit(train[["marker", "age"]], train["diagnosis"])
    score = Guarded(fitted, history, fitted_on=parts.train()).score(parts.test())
    assert score == fitted.score(test[["marker", "age"]], test["diagnosis"])
    assert purposes(history) == ["fit", "test"]


def test_a_fit_that_would_keep_unknown_weights_is_refused(visits, parts, history):
    fitted = GaussianNB().fit(*arrays(visits))
    warm = SGDClassifier(warm_start=True, max_iter=5, tol=None)
    for estimator in (
        CalibratedClassifierCV(FrozenEstimator(fitted)),
        make_pipeline(FrozenEstimator(StandardScaler().fit(visits.features())), GaussianNB()),
        clone(warm).fit(*arrays(visits)),
    ):
        with pytest.raises(ad.InputError, match="rows that its history does not know"):
            Guarded(estimator, history).fit(parts.train())
    assert purposes(history) == []

    model = Guarded(warm, history).fit(parts.train()).fit(parts.train())
    warm.fit(*arrays(visits))
    with pytest.raises(ad.InputError, match="warm-started"):
        model.fit(parts.train())
    Guarded(fitted, history).fit(parts.train())  # an ordinary fit forgets the earlier one


def test_a_fit_behind_its_back_does_not_reach_the_score(visits, parts, history):
    estimator = GaussianNB()
    model = Guarded(estimator, history).fit(parts.train())
    before = model.predict_proba(parts.test())
    estimator.fit(*arrays(visits))
    assert (model.predict_proba(parts.test()) == before).all()


def test_bad_arguments_are_named(history):
    with pytest.raises(ad.InputError, match="scikit-learn estimator"):
        Guarded(GaussianNB, history)
    with pytest.raises(ad.InputError, match="takes a History"):
        Guarded(GaussianNB(), "name")


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_nested_grouped_search_on_parkinsons(real_data):
    db = ad.connect()
    data = ad.load(real_data / "groups" / "parkinsons.data", label="status", id="name", registry=db)
    data = data.with_groups([name.rsplit("_", 1)[0] for name in data.ids()])
    parts = data.partition(test=0.2, seed=1, name="main")
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())

    def searched(name, view):
        history = db.history(name)
        history.reserve(parts.test())
        cv = CV(view.kfold(3, seed=3))
        return Guarded(GridSearchCV(pipeline, {"logisticregression__C": [0.1, 1]}, cv=cv), history).fit(view)

    for fold in parts.train().kfold(3, seed=2):
        model = searched(f"outer {fold.index}", fold.train())
        model.score(fold.validation())
        assert purposes(model.history) == ["reserve", "cv", "fit", "selection"]
    final = searched("final", parts.train())

    assert final.score(parts.test()) > 0.5
    assert purposes(final.history) == ["reserve", "cv", "fit", "test"]
    uses = db.sql("SELECT times_tested, times_fitted, times_selected FROM test_uses").to_pylist()
    assert uses == [{"times_tested": 1, "times_fitted": 0, "times_selected": 0}]
    assert db.audit().ok
    with pytest.raises(ad.InputError, match="not that of the folds' view"):
        clone(final.estimator).fit(parts.train().features()[::-1], parts.train().labels()[::-1])


def test_fitted_on_warns_of_a_step_that_saw_more_rows(visits, parts, db):
    train, scaler = parts.train(), FrozenEstimator(StandardScaler().fit(visits.features()))
    pipeline = make_pipeline(scaler, LogisticRegression()).fit(
        train.features(), train.classes()[train.labels()]
    )
    with pytest.warns(ad.LeakageWarning, match="has seen 240 rows, and fitted_on declares only 144"):
        Guarded(pipeline, db.history("model"), fitted_on=train)


@pytest.mark.slow
def test_a_score_can_search_its_test_for_duplicates(fixtures):
    data = ad.load(fixtures / "questions.csv", label="topic", id="id")
    parts, alike = data.adopt("split"), ad.Similar.text("question")
    history = ad.connect().history("faq")
    model = Guarded(DummyClassifier(), history, columns="question").fit(parts.train())
    with pytest.raises(ad.LeakageError, match="2 test rows are like"):
        model.score(parts.test(), duplicates=alike)
    with pytest.raises(ad.InputError, match="only a test"):
        model.score(data.partition(validation=0.3, seed=0).validation(), duplicates=alike)
    model.score(parts.test().select([1, 3, 4, 5]), duplicates=alike)
    assert history.uses()["purpose"].to_pylist() == ["fit", "test"]
    assert history.audit().checks["duplicates"].status == "ok"
