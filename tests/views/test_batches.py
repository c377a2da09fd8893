"""Schedules and the standardizer."""

import pickle

import numpy as np
import pytest

import aner_db as ad
from aner_db.selection import permutation


def test_a_schedule_is_the_shuffle_of_the_views_rows(parts, db):
    train = parts.train()
    db.path.unlink()  # batches need no SQL
    schedule = train.batches(50, seed=7)
    assert schedule.count() == 3 and [len(batch) for batch in schedule] == [50, 50, 44]
    order = permutation(144, 7)
    assert np.array_equal(np.concatenate([batch.row_ids() for batch in schedule]), train.row_ids()[order])
    last = pickle.loads(pickle.dumps(schedule)).batch(2)
    assert np.array_equal(last.features(), train.features()[order[100:]])
    assert (last.role(), last.groups().tolist()) == ("train", train.groups()[order[100:]].tolist())


def test_without_shuffling_the_order_of_the_view_is_kept():
    view = ad.from_tensors(np.arange(5)).select([4, 0, 2])
    assert [batch.row_ids().tolist() for batch in view.batches(2, shuffle=False)] == [[4, 0], [2]]
    assert view.batches(10**12, shuffle=False).count() == 1 and list(view.select([]).batches(2, seed=0)) == []


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (0, {"seed": 1}, "size"),
        (2.0, {"seed": 1}, "size"),
        (2, {}, "needs a seed"),
        (2, {"seed": 1, "shuffle": False}, "no effect"),
    ],
)
def test_bad_schedules(size, options, message):
    with pytest.raises(ad.InputError, match=message):
        ad.iris().batches(size, **options)


def fitted(*columns):
    return ad.from_tensors(np.array(columns, float).T).fit_standardizer()


def test_a_constant_column_is_not_scaled_by_noise():
    standardizer = fitted([0.1, 0.1, 0.1])
    assert standardizer.scale.tolist() == [1] and standardizer.transform([[0.1]] * 3).tolist() == [[0]] * 3


@pytest.mark.parametrize(
    ("values", "mean", "scale"),
    [
        ([1e9 + 1, 1e9 + 2, 1e9 + 3], 1e9 + 2, (2 / 3) ** 0.5),
        ([1e308, 1e308], 1e308, 1),
        ([1e308, -1e308], 0, 1e308),
        ([1e200, 3e200], 2e200, 1e200),
        ([1e-200, -1e-200], 0, 1e-200),
        ([0, 2e-200], 1e-200, 1e-200),
        ([np.nan, 1, np.nan, 3], 2, 1),
        ([np.nan, np.nan], 0, 1),
    ],
)
def test_extreme_and_missing_values(values, mean, scale):
    standardizer = fitted(values)
    assert [*standardizer.mean, *standardizer.scale] == pytest.approx([mean, scale], rel=1e-15, abs=0)
    assert np.array_equal(
        np.isfinite(standardizer.transform(np.array(values)[:, None]))[:, 0], np.isfinite(values)
    )


def test_many_blocks_agree_with_numpy():
    random = np.random.default_rng(0)
    features = random.normal(size=(50_000, 4)) + np.array([0, 1e9, 0, 0]) + np.linspace(0, 5, 50_000)[:, None]
    features[:30_000, 2] = features[random.random(50_000) < 0.1, 3] = np.nan
    view = ad.from_tensors(features).select(np.arange(100, 50_000))
    standardizer = view.fit_standardizer()
    exact = features[100:].astype(np.longdouble)
    np.testing.assert_allclose(standardizer.mean, np.nanmean(exact, axis=0).astype(float), rtol=1e-13)
    np.testing.assert_allclose(standardizer.scale, np.nanstd(exact, axis=0).astype(float), rtol=1e-10)
    assert (standardizer.rows(), standardizer.fingerprint()) == (49_900, view.fingerprint())


def test_bytes_do_not_wrap():
    standardizer = ad.from_tensors(np.array([[255], [1]], np.uint8)).fit_standardizer()
    assert (standardizer.mean.tolist(), standardizer.scale.tolist()) == ([128], [127])


def test_transform_matches_names_and_leaves_its_input_alone():
    import pandas as pd

    standardizer = ad.load({"a": [0, 2], "b": [10, 30]}).fit_standardizer()
    features, swapped = np.array([[2.0, 10.0]]), {"b": [10], "a": [2]}
    for given in (features, ad.load(swapped), pd.DataFrame(swapped)):
        assert ad.transform(standardizer, given).tolist() == [[1, -1]]
    assert features.tolist() == [[2, 10]]
    for bad in (
        np.zeros((1, 3)),
        np.zeros(2),
        [["x", "y"]],
        ad.load({"a": [1]}),
        pd.DataFrame({"b": [1], "c": [2]}),
    ):
        with pytest.raises(ad.InputError):
            standardizer.transform(bad)


def test_infinite_values_are_refused():
    for values in ([1, np.inf], [np.inf, np.inf]):
        with pytest.raises(ad.InputError, match='"x1"'):
            fitted([1, 2], values)
