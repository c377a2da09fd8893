"""Snapshots of the main messages and printed audits. After a deliberate change, pass --snapshot-update."""

import numpy as np
import pytest

import aner_db as ad

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def db():
    return ad.connect()


@pytest.fixture(scope="module")
def stays(fixtures, db):
    def load(**columns):
        return ad.load(fixtures / "admissions.csv", id="admission", registry=db, **columns)

    return load


@pytest.fixture(scope="module")
def main(stays):
    data = stays(label="readmitted", groups="patient")
    return data.partition(validation=0.2, test=0.2, seed=1, name="main")


@pytest.fixture(scope="module")
def timed(stays):
    data = stays(label="readmitted", groups="patient", time="admitted", time_end="discharged")
    return data.time_partition(test_from="2024-07-01", gap="30d", may_share="patient", name="timed")


@pytest.fixture(scope="module")
def published(fixtures, db):
    return ad.load(fixtures / "questions.csv", label="topic", id="id", registry=db).adopt("split", name="faq")


def refusal(call, *arguments, **options):
    with pytest.raises(ad.AnerError) as raised:
        call(*arguments, **options)
    return f"{raised.type.__name__}: {raised.value}"


def fitted(db, name, view):
    history = db.history(name)
    history.record_fit(view)
    return history


def test_audits_of_splits(stays, main, timed, snapshot):
    several = stays(multilabel="findings", groups=["patient", "device"])
    assert str(main.audit()) == snapshot(name="partition")
    assert str(timed.audit()) == snapshot(name="time")
    assert str(several.kfold(3, seed=1, stratify=["findings", "sex"], name="folds").audit()) == snapshot(
        name="folds"
    )
    assert str(several.cold_start(test=0.3, seed=1, name="cold").audit()) == snapshot(name="cold start")


def test_audits_of_given_parts(stays, published, snapshot):
    by_row = stays(groups="patient").select(range(100))
    assert str(ad.check(train=by_row.select(range(80)), test=by_row.select(range(80, 100)))) == snapshot(
        name="shared groups"
    )
    sides = {"train": published.train(), "test": published.test()}
    assert str(ad.check(**sides, duplicates=ad.Similar.text("question"))) == snapshot(name="duplicates")
    with pytest.warns(ad.LeakageWarning, match="cannot be compared"):
        blind = ad.check(train=ad.load({"x": [1, 2]}), test=ad.load({"x": [3]}))
    assert str(blind) == snapshot(name="no keys")


def test_the_audit_of_a_history(db, main, snapshot):
    history = fitted(db, "sound", main.train())
    history.record_selection(main.validation())
    history.record_test(main.test())
    assert str(history.audit()) == snapshot


def test_advice(stays, snapshot):
    assert str(stays(label="site").advise()) == snapshot


def test_what_objects_call_themselves(db, main, timed, snapshot):
    folds = main.train().kfold(3, seed=2, name="inner")
    shown = db, main, main.train(), timed.test(), folds, next(iter(folds)), db.history("new")
    assert "\n".join(map(repr, shown)) == snapshot


def test_leaks_that_a_history_refuses(db, stays, main, timed, published, snapshot):
    other_seed = stays(label="readmitted", groups="patient").partition(test=0.2, seed=2, name="other")
    reserved = db.history("reserved")
    reserved.reserve(main.test())
    messages = {
        "rows": refusal(fitted(db, "rows", main.train()).record_test, other_seed.test()),
        "role": refusal(db.history("role").record_fit, main.test()),
        "reserve": refusal(reserved.record_fit, other_seed.train()),
        "time": refusal(fitted(db, "time", timed.left_out()).record_test, timed.test()),
        "ids on one side": refusal(fitted(db, "keys", main.train()).record_test, ad.load({"x": [1]})),
        "duplicates": refusal(
            fitted(db, "copies", published.train()).record_test,
            published.test(),
            duplicates=ad.Similar.text("question"),
        ),
    }
    assert messages == snapshot


def test_requests_that_cannot_be_met(stays, main, snapshot):
    drug, cell = np.divmod(np.arange(16), 4)
    pairs = ad.load({"drug": drug, "cell": cell}, groups=["drug", "cell"])
    messages = {
        "a rare class": refusal(ad.load({"y": list("aaaab")}, label="y").partition, test=0.4, seed=1),
        "one chain": refusal(pairs.partition, test=0.5, seed=1),
        "a time": refusal(stays(time="admitted").partition, test=0.2, seed=1),
        "a taken name": refusal(stays(label="readmitted").partition, test=0.2, seed=9, name="main"),
        "test rows": refusal(main.test().kfold, 2, seed=1),
        "a missing key": refusal(ad.load, {"g": ["a", None]}, groups="g"),
        "a repeated id": refusal(ad.load, {"n": [1, 2, 1]}, id="n"),
        "a mistyped column": refusal(ad.load, {"patient": [1]}, groups="patinet"),
    }
    assert messages == snapshot
