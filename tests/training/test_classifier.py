import copy
import json
import warnings

import numpy as np
import pytest
from training.tools import purposes, same_parameters

import aner_db as ad
from aner_db.classifiers import network


def table(rows, **changes):
    """Rows of one imagined population, which tables of different rows tell apart by id."""
    rows = np.array(rows)
    columns = {"key": rows, "a": np.sin(rows), "b": np.cos(rows), "kind": np.array(list("xyz"))[rows % 3]}
    columns = {name: values for name, values in {**columns, **changes}.items() if values is not None}
    return ad.load(columns, label="kind", id="key")


@pytest.fixture(scope="module")
def small(memory):
    return ad.Classifier(seed=0, history=memory.history("small")).fit(table(range(30)), epochs=2)


def test_train_validate_test(parts, db):
    model = ad.Classifier(seed=42, history="mlp")
    assert (model.history, model.completed_epochs, model.log) == (None, 0, [])

    assert model.fit(parts.train(), epochs=3, validation=parts.validation()) is model
    model.predict(parts.test())
    validated, tested = model.evaluate(parts.validation()), model.evaluate(parts.test())

    uses = db.history("mlp").uses()
    assert uses["purpose"].to_pylist() == ["preprocessing", "fit", "selection", "selection", "test"]
    _, fit, selection, _, test = (json.loads(text or "{}") for text in uses["metrics"].to_pylist())
    assert model.log[-1] == {
        "epoch": 2,
        "loss": fit["loss"],
        "validation_loss": validated.loss,
        "validation_accuracy": validated.accuracy,
    }
    assert selection == {"loss": validated.loss, "accuracy": validated.accuracy, "completed_epochs": 3}
    assert (test["accuracy"], tested.rows, tested.overlap) == (tested.accuracy, len(parts.test()), 0)
    assert str(tested).endswith('recorded as step 5 (test) of "mlp"')
    assert repr(model).endswith('adam, 3 epochs, history "mlp">')
    assert db.audit().ok


def test_cross_validate_refit_and_test_once(split, memory):
    folds = split.train_and_validation().kfold(2, seed=1)
    for fold in folds:
        ad.Classifier(seed=0).fit(fold.train(), epochs=1, validation=fold.validation())
    history = memory.history("after-cv")
    history.record_cv(folds)

    model = ad.Classifier(seed=0, history=history).fit(split.train_and_validation(), epochs=1)

    assert model.evaluate(split.test()).use.step == 4


def test_continue_on_train_and_validation_and_fine_tune_from_a_parent(split, memory):
    model = ad.Classifier(seed=0).fit(split.train(), epochs=1, validation=split.validation())
    model.fit(split.train_and_validation(), epochs=1)
    assert purposes(model) == ["preprocessing", "fit", "selection", "fit"]
    assert model.standardizer.fingerprint() == split.train().fingerprint()

    tuned = ad.Classifier(seed=0, history=memory.history("tuned", parents=[model.history]))
    tuned.fit(split.train(), epochs=1).evaluate(split.test())
    with pytest.raises(ad.LeakageError, match="inherited"):
        tuned.evaluate(split.validation())


def test_one_model_cannot_be_reused_across_folds(split):
    first, second = split.train().kfold(2, seed=1)
    model = ad.Classifier(seed=0).fit(first.train(), epochs=1, validation=first.validation())
    before = copy.deepcopy(model)

    with pytest.raises(ad.LeakageError):
        model.fit(second.train(), epochs=1, validation=second.validation())

    assert same_parameters(model, before)
    assert (model.completed_epochs, len(purposes(model))) == (1, 3)
    model.fit(second.train().select(np.arange(len(second.train()))[::-1]), epochs=1)  # no order was noted


def test_a_standardizer_fitted_on_the_test_rows_is_a_leak(clinic, split):
    model = ad.Classifier(seed=0, standardizer=clinic.fit_standardizer()).fit(split.train(), epochs=1)

    with pytest.raises(ad.LeakageError, match="preprocessing"):
        model.evaluate(split.test())


def test_validation_rows_cannot_come_back_as_test(clinic, split):
    model = ad.Classifier(seed=0).fit(split.train(), epochs=1, validation=split.validation())
    again = clinic.split(test=0.5, seed=7).test()

    with pytest.raises(ad.LeakageError, match="selected on"):
        model.evaluate(again.select(np.isin(again.row_ids(), split.validation().row_ids())))


def test_a_refused_first_fit_leaves_no_model_and_no_history(clinic, split, memory):
    model = ad.Classifier(seed=0, history="never")
    with pytest.raises(ad.LeakageError):
        model.fit(split.train(), epochs=1, validation=clinic)
    with pytest.raises(ad.LeakageWarning), warnings.catch_warnings(action="error"):
        one, other = (ad.from_tensors(np.eye(2) * n, [0, 1], registry=memory) for n in (1, 2))
        model.fit(one, epochs=1, validation=other)

    assert (model.history, model.standardizer) == (None, None)
    assert "never" not in memory.histories()["name"].to_pylist()
    for call in (model.parameters, lambda: model.evaluate(split.test()), lambda: model.save("unused")):
        with pytest.raises(ad.InputError, match="not been fitted"):
            call()


@pytest.mark.parametrize("kind", [ad.Classifier, ad.FullBatchClassifier])
def test_roles_are_kept(kind, split):
    for view, validation in [
        (split.test(), None),
        (split.validation(), None),
        (split.train(), split.test()),
        (split.train(), split.train()),
    ]:
        with pytest.raises(ad.RoleError):
            kind(seed=0).fit(view, epochs=1, validation=validation)


def test_a_classifier_does_not_evaluate_train_rows(saved, split, memory):
    with pytest.raises(ad.RoleError):
        ad.Classifier.load(saved, registry=memory).evaluate(split.train())


def test_bad_data_is_refused_before_anything_is_recorded(small):
    before, recorded, fresh = copy.deepcopy(small), purposes(small), range(100, 103)
    for view, message in [
        (table(fresh, b=None), 'lacks 1 feature: "b"'),
        (table(fresh, kind=["x", "w", "y"]), 'unknown to the model: "w"'),
        (table(fresh, a=[0, np.nan, 0]), "nan in row ID 1"),
        (table(fresh, b=[0, 0, -np.inf]), '"b" has a value that is not finite'),
        (table(fresh).select([]), "no rows"),
        (ad.load({"a": [1.0], "b": [1.0]}), "no label"),
        (np.zeros((3, 2)), "must be a Dataset"),
    ]:
        for call in (
            lambda view: small.fit(view, epochs=1),
            lambda view: small.fit(table(range(30)), epochs=1, validation=view),
            small.evaluate,
        ):
            with pytest.raises(ad.InputError, match=message):
                call(view)
    with pytest.raises(ad.InputError, match="another order"):
        small.fit(table(range(30)).select(np.arange(30)[::-1]), epochs=1)
    for epochs in (0, 1.0, True):
        with pytest.raises(ad.InputError, match="epochs"):
            small.fit(table(range(30)), epochs=epochs)

    assert same_parameters(small, before)
    assert purposes(small) == recorded


def test_a_first_view_is_checked_too():
    narrow = table(range(3), b=None).fit_standardizer()
    limited = ad.from_tensors(np.eye(3), [0, 1, 2], limits=ad.Limits(tensor_elements=1000))
    for options, view, error, message in [
        ({}, table(range(3), a=[0, np.nan, 0]), ad.InputError, "not finite"),
        ({}, table(range(3), a=None, b=None), ad.InputError, "no features"),
        ({"standardizer": narrow}, table(range(3)), ad.InputError, "standardizer lacks"),
        ({"hidden": [10**12]}, limited, ad.LimitError, "parameters"),
    ]:
        with pytest.raises(error, match=message):
            ad.Classifier(seed=0, **options).fit(view, epochs=1)


def test_features_match_by_name_and_classes_by_value(small):
    rows = np.array([200, 202, 203, 205])  # none is an "x", so this source numbers its classes differently
    features, kinds = np.column_stack([np.sin(rows), np.cos(rows)]), ["z", "y", "z", "y"]
    columns = {"b": features[:, 1], "extra": rows * 1.0, "a": features[:, 0], "kind": kinds, "key": rows}
    view = ad.load(columns, label="kind", id="key")

    chances = small.predict_proba(features)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert small.evaluate(view).loss == pytest.approx(-np.log(chances[range(4), [2, 1, 2, 1]]).mean())
    for given in (view, view.to_arrow(), view.to_arrow().to_pandas(), features.tolist()):
        np.testing.assert_array_equal(small.predict_proba(given), chances)
        assert small.predict(given).tolist() == small.classes()[chances.argmax(axis=1)].tolist()
    assert small.predict(view.select([])).shape == (0,)


def test_true_is_not_the_class_1(memory):
    model = ad.Classifier(seed=0).fit(ad.from_tensors(np.eye(2), [0, 1], registry=memory), epochs=1)
    with pytest.raises(ad.InputError, match="unknown to the model"):
        model.evaluate(ad.from_tensors(np.eye(2), [False, True]))


def test_predict_refuses_what_it_cannot_score(small):
    misnamed = table(range(3)).to_arrow().select(["a", "key"]).to_pandas()
    for given in ([1, 2], [[1, 2, 3]], [[1, None]], [["1", "x"]], [[1j, 1]], [[1], [1, 2]], None, misnamed):
        with pytest.raises(ad.InputError):
            small.predict(given)
    with pytest.raises(ad.InputError, match="overflow"):
        small.predict([[1.7e308, -1.7e308]])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("hidden", [8, (0,), "8", (1.5,), {4, 8}, None]),
        ("optimizer", ["Adam", None, []]),
        ("learning_rate", [0, -1, np.nan, np.inf, "0.1", True, 10**400]),
        ("batch_size", [0, None, 2.0]),
        ("seed", [-1, 2**64, None]),
        ("standardizer", [None, 1, "yes"]),
        ("history", ["", 7]),
    ],
)
def test_bad_settings_are_named(name, values):
    for value in values:
        with pytest.raises(ad.InputError, match=name.replace("_", ".")):
            ad.Classifier(**{"seed": 0, name: value})


def test_an_interrupted_epoch_leaves_the_last_whole_one(split, monkeypatch):
    model, real, calls = ad.Classifier(batch_size=100, seed=0), network.backpropagate, iter(range(100))

    def interrupting(*arguments):
        if next(calls) == 3:  # the second batch of the second epoch
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(network, "backpropagate", interrupting)
    with pytest.raises(KeyboardInterrupt):
        model.fit(split.train(), epochs=3)
    assert (model.completed_epochs, len(model.log), purposes(model)) == (1, 1, ["preprocessing", "fit"])

    straight = ad.Classifier(batch_size=100, seed=0).fit(split.train(), epochs=3)
    assert same_parameters(model.fit(split.train(), epochs=2), straight)


@pytest.mark.filterwarnings("error")
def test_a_diverging_epoch_leaves_the_last_whole_one(split, tmp_path, memory):
    model = ad.Classifier(hidden=(8, 8), optimizer="sgd", learning_rate=1e200, seed=0, standardizer=False)
    with pytest.raises(ad.InputError, match="diverged in epoch 0"):
        model.fit(split.train(), epochs=5)

    model.save(tmp_path / "model")
    assert same_parameters(model, ad.Classifier.load(tmp_path / "model", registry=memory))
    assert (model.completed_epochs, model.log, purposes(model)) == (0, [], ["fit"])


def test_what_a_model_hands_out_is_a_copy(small):
    small.parameters()[0][:] = 7
    small.log[0]["loss"] = 7
    assert 7 not in (small.parameters()[0][0, 0], small.log[0]["loss"])
