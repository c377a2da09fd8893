import numpy as np
import pytest

import aner_db as ad

pytestmark = pytest.mark.filterwarnings("ignore:every group has one row")


def admissions(days, patients, devices, **options):
    table = {
        "x": np.sin(days),
        "y": np.arange(len(days)) % 2,
        "day": days,
        "known": np.add(days, 2),
        "patient": patients,
        "device": devices,
        "ward": [None] * len(days),
    }
    keys = {"groups": ["patient", "device", "ward"], "missing_groups": "alone"}
    return ad.load(table, label="y", time="day", time_end="known", **keys, **options)


def past(**options):
    return admissions([1, 2, 3, 4], ["a", "a", "b", "c"], ["m", None, "n", None], **options)


def tagged():
    return ad.load({"x": [1.0, 2.0], "tags": ["a|b", "b"]}, multilabel="tags", separator="|")


def reloaded(model, folder):
    model.save(folder / "model.aner")
    return type(model).load(folder / "model.aner", registry=ad.connect())


def test_a_classifier_refuses_several_labels():
    for kind in (ad.Classifier, ad.FullBatchClassifier):
        with pytest.raises(ad.InputError, match="learns one class for each row"):
            kind(seed=1).fit(tagged(), epochs=1)


@pytest.mark.slow
def test_a_checkpoint_carries_every_key_and_the_times(memory, tmp_path):
    model = ad.Classifier(seed=1).fit(past(registry=memory), epochs=1)
    model = reloaded(model, tmp_path)

    with pytest.raises(ad.LeakageError, match="until 6"):
        model.evaluate(admissions([6, 9], ["p", "q"], ["o", None]))
    with pytest.raises(ad.LeakageError, match="device"):
        model.evaluate(admissions([7, 9], ["p", "q"], ["n", None]))
    with pytest.raises(ad.InputError, match="learns one class for each row"):
        model.evaluate(tagged())
    assert model.evaluate(admissions([7, 9], ["a", "q"], ["o", None], may_share="patient")).use


@pytest.mark.slow
def test_a_loaded_model_remembers_what_was_reserved_and_released(memory, tmp_path):
    days = np.arange(40)
    data = admissions(days, days % 4, days, registry=memory)
    early = data.select(days < 30).time_partition(test_from=20, gap=3, may_share="patient")
    late = data.time_partition(test_from=33, may_share="patient")
    model = ad.Classifier(seed=1).fit(early.train(), epochs=1)
    model.history.reserve(early.test())

    model = reloaded(model, tmp_path)
    with pytest.raises(ad.LeakageError, match="gap of 3"):
        model.fit(data.select(days < 16), epochs=1)
    model.evaluate(early.test())
    model.history.release(early.test())

    model = reloaded(model, tmp_path)
    with pytest.raises(ad.LeakageError, match="release"):
        model.evaluate(early.test())
    assert model.fit(late.train(), epochs=1).evaluate(late.test()).use


@pytest.mark.slow
def test_full_batch_counts_early_and_released_rows_as_affected(memory, tmp_path):
    days = np.arange(20)
    data = admissions(days, days, days, registry=memory)
    model = reloaded(ad.FullBatchClassifier(seed=1).fit(data.select(days[4:8]), epochs=1), tmp_path)

    result = model.evaluate(data.select(days < 12))  # the last outcome was known on day 9
    assert (result.overlap, result.affected, result.use) == (4, 10, None)
    assert "6 rows" in str(result) and "too early" in str(result)

    tested = data.select(days[10:13])
    assert model.evaluate(tested).use
    model.history.release(tested)
    result = model.evaluate(data.select(days[11:]))
    assert (result.overlap, result.affected, result.use) == (0, 2, None)
    result = model.fit(tested, epochs=1).evaluate(data.select(days[11:]))
    assert (result.overlap, result.affected) == (2, 4)
    assert model.evaluate(data.select(days[15:])).use


@pytest.mark.parametrize(
    ("fitted", "scored", "compared"),
    [
        ({"g": ["a", "a", None]}, {"g": ["b", "b", None]}, False),  # the last row could be the same
        ({"g": ["a", "a", "c"]}, {"h": ["b", "b", None]}, True),
        ({"g": ["a", "a", None], "h": [1, 1, 2]}, {"g": ["b", "b", "c"], "h": [3, 3, 4]}, True),
        ({"g": ["a", "a", None], "h": [1, 1, 2]}, {"g": ["b", "b", None], "h": [3, 3, 4]}, False),
    ],
)
@pytest.mark.slow
def test_a_score_is_not_compared_where_rows_of_both_sources_lack_the_key(db, fitted, scored, compared):
    def load(keys, **options):
        table = {"x": [0.0, 1.0, 2.0], "y": [0, 1, 0], **keys}
        return ad.load(table, label="y", groups=list(keys), missing_groups="alone", registry=db, **options)

    model = ad.Classifier(seed=1).fit(load(fitted), epochs=1)
    result = model.evaluate(load(scored, may_share=["h"] * (len(scored) > 1)))

    assert result.compared == compared
    assert (model.history.audit().checks["shared_rows"].status == "ok") == compared
