"""An estimator that was fitted outside Guarded must not pass for one that saw only the declared rows."""

import collections
import functools
import types

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import FeatureAgglomeration, KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import aner_db as ad
from aner_db.sklearn import Guarded

NEIGHBOUR = KNeighborsClassifier(1)
SHOW_THEIR_ROWS = {
    "neighbours": NEIGHBOUR,
    "svm": SVC(),
    "process": GaussianProcessClassifier(optimizer=None),
    "spreading": LabelSpreading(),
    "tree": DecisionTreeClassifier(random_state=0),
    "forest": RandomForestClassifier(5, random_state=0),
    "boosting": GradientBoostingClassifier(n_estimators=3, random_state=0),
    "adaboost": AdaBoostClassifier(n_estimators=5, random_state=0),
    "scaled": make_pipeline(StandardScaler(copy=False), "passthrough", NEIGHBOUR),
    "imputer": make_pipeline(KNNImputer(), LogisticRegression()),
    "search": GridSearchCV(NEIGHBOUR, {"p": [1, 2]}, cv=2),
    "calibrated": CalibratedClassifierCV(NEIGHBOUR, cv=2, ensemble=False),
    "one against the rest": OneVsRestClassifier(SVC()),
    "voting": VotingClassifier([("a", LogisticRegression()), ("b", NEIGHBOUR)]),
    "stacking": StackingClassifier([("a", NEIGHBOUR)], DecisionTreeClassifier(random_state=0), cv=2),
}
SHOW_A_COUNT = {
    "histograms": HistGradientBoostingClassifier(max_iter=1),
    "bagging": BaggingClassifier(NEIGHBOUR, 2, bootstrap_features=True, random_state=0),
    "clusters": KMeans(2, random_state=0),
    "components": make_pipeline(PCA(2), LogisticRegression()),
    "cross-fitted": make_pipeline(TargetEncoder(), NEIGHBOUR),
}
ESTIMATORS = SHOW_THEIR_ROWS | SHOW_A_COUNT


@pytest.fixture(scope="module")
def db():
    return ad.connect()


@pytest.fixture(scope="module")
def data(db):
    random = np.random.default_rng(0)
    return ad.from_tensors(random.normal([0, 5, 2000], 1, (150, 3)), random.integers(0, 2, 150), registry=db)


@pytest.fixture(scope="module")
def train(data):
    return data.select(np.arange(120))


@pytest.fixture
def history(db, request):
    return db.history(request.node.name)


def fitted(estimator, view, dtype="float64"):
    return clone(estimator).fit(view.features(dtype), view.labels())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_only_rows_that_the_estimator_can_have_seen_are_accepted(data, train, history, name):
    with pytest.raises(ad.InputError, match="150 rows, and fitted_on has 120"):
        Guarded(fitted(ESTIMATORS[name], data), history, fitted_on=train)
    if name in SHOW_THEIR_ROWS:
        with pytest.raises(ad.InputError, match="rows that are not in fitted_on"):
            Guarded(fitted(ESTIMATORS[name], data.select(np.arange(30, 150))), history, fitted_on=train)
    assert len(history.uses()) == 0

    Guarded(fitted(ESTIMATORS[name], train), history, fitted_on=train)
    fewer_in_another_order = train.select(np.arange(100)[::-1])
    Guarded(fitted(ESTIMATORS[name], fewer_in_another_order, "float32"), history, fitted_on=train)


def test_one_other_row_is_enough(data, train, history):
    other = data.select([*range(119), 149])
    for X in (other.features(), sparse.csr_matrix(other.features())):
        with pytest.raises(ad.InputError, match="holds 1 row"):
            Guarded(clone(NEIGHBOUR).fit(X, other.labels()), history, fitted_on=train)
    Guarded(
        clone(NEIGHBOUR).fit(sparse.csr_matrix(train.features()), train.labels()), history, fitted_on=train
    )


def test_rows_are_followed_through_the_columns_of_a_frame(fixtures, history):
    visits, frame = ad.load(fixtures / "visits.csv", label="diagnosis"), pd.read_csv(fixtures / "visits.csv")
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder=StandardScaler())
    model = make_pipeline(encode, clone(NEIGHBOUR))
    model.fit(frame[["site", "age", "marker"]][:100], frame["diagnosis"][:100])
    with pytest.raises(ad.InputError, match="rows that are not in fitted_on"):
        Guarded(model, history, fitted_on=visits.select(np.arange(50, 150)))
    Guarded(model, history, fitted_on=visits.select(np.arange(100)))


def test_a_frozen_part_counts_and_a_template_that_was_cloned_does_not(data, train, history):
    saw_all, X, y = fitted(NEIGHBOUR, data), train.features(), train.labels()
    with pytest.raises(ad.InputError, match="150 rows"):
        Guarded(CalibratedClassifierCV(FrozenEstimator(saw_all)).fit(X, y), history, fitted_on=train)
    Guarded(GridSearchCV(saw_all, {"p": [1]}, cv=2).fit(X, y), history, fitted_on=train)


def test_clusters_of_columns_are_not_rows(db, history):
    wide = ad.from_tensors(np.random.default_rng(0).random((6, 20)), np.arange(6) % 2, registry=db)
    Guarded(fitted(make_pipeline(FeatureAgglomeration(), NEIGHBOUR), wide), history, fitted_on=wide)


class Oversampling(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = clone(NEIGHBOUR).fit(np.vstack([X, X + 1]), np.tile(y, 2))
        return self


def test_a_count_that_weights_or_resampling_could_explain_only_warns(train, history):
    weighted = GaussianNB().fit(train.features(), train.labels(), sample_weight=np.full(120, 2))
    for estimator in (weighted, fitted(Oversampling(), train)):
        with pytest.warns(ad.LeakageWarning, match="has seen 240 rows, and fitted_on declares only 120"):
            Guarded(estimator, history, fitted_on=train)


def object_array(item, shape=(1,)):
    array = np.empty(shape, object)
    array.fill(item)
    return array


class Choice:
    """A distribution, as RandomizedSearchCV takes them."""

    __slots__ = ("itself", "options")

    def __init__(self, item):
        self.options, self.itself = [item], self

    def rvs(self, random_state):
        return self.options[0]


CONTAINERS = {
    "array": object_array,
    "matrix": lambda item: object_array(item, (1, 1)),
    "series": lambda item: pd.Series(object_array(item)),
    "set": lambda item: {item},
    "deque": lambda item: collections.deque([item]),
    "user list": lambda item: collections.UserList([item]),
    "values": lambda item: {0: item}.values(),
    "distribution": Choice,
    "closure": lambda item: types.SimpleNamespace(rvs=lambda random_state: item),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_frozen_estimator_is_found_in_any_container(data, train, history, container):
    candidates = {"model": CONTAINERS[container](FrozenEstimator(fitted(NEIGHBOUR, data)))}
    search = RandomizedSearchCV(Pipeline([("model", GaussianNB())]), [candidates], n_iter=1, cv=2)
    with pytest.raises(ad.InputError, match="rows that its history does not know"):
        Guarded(search, history).fit(train)
    assert len(history.uses()) == 0


def test_a_fitted_estimator_is_found_behind_a_function(data, train, history):
    saw_all = fitted(NEIGHBOUR, data)

    def apply(X, model):
        return model.predict_proba(X)

    for step in (
        FunctionTransformer(saw_all.predict_proba),
        FunctionTransformer(lambda X: saw_all.predict_proba(X)),
        FunctionTransformer(functools.partial(apply, model=saw_all)),
        FunctionTransformer(apply, kw_args={"model": saw_all}),
    ):
        pipeline = make_pipeline(step, LogisticRegression())
        with pytest.raises(ad.InputError, match="rows that its history does not know"):
            Guarded(pipeline, history).fit(train)
        with pytest.raises(ad.InputError, match="150 rows"):
            Guarded(pipeline.fit(train.features(), train.labels()), history, fitted_on=train)
    Guarded(make_pipeline(FunctionTransformer(np.abs), GaussianNB()), history).fit(train).fit(train)
