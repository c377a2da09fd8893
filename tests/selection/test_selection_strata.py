import numpy as np
import pytest
from selection.helpers import exact_sizes

from aner_db.selection import assign_folds, assign_parts, quantile_strata


def test_ten_bins_by_rank():
    ranks = np.random.default_rng(0).permutation(200)
    strata = quantile_strata(np.exp(ranks.astype(float)), 5, 0.2)
    assert strata.dtype == np.int32
    assert np.array_equal(strata, ranks // 20)


@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        ([0.0] * 495 + [-0.0] * 495 + list(range(1, 11)), [990, 10]),
        ([-np.inf] * 50 + [np.inf] * 50, [50, 50]),
        ([1.5] * 100, [100]),
        ([np.nan] * 100, [100]),
        ([*range(100), *[np.nan] * 5], [10] * 10 + [5]),
        ([*range(100), *[np.nan] * 4], [10] * 9 + [14]),
        ([1, 2, *[np.nan] * 98], [100]),
        (range(17), [5, 6, 6]),
        ([], []),
    ],
)
def test_ties_missing_values_and_few_rows(values, sizes):
    assert np.bincount(quantile_strata(np.array(values, float), 5, 0.2)).tolist() == sizes


def test_strata_keep_a_feasible_request_feasible():
    random = np.random.default_rng(9)
    for seed in range(400):
        values = random.normal(size=random.integers(5, 120)).round(random.integers(3))
        values[random.random(len(values)) < random.choice([0, 0.03, 0.5])] = np.nan
        strata = quantile_strata(values, 5, 1 / 5)
        assign_folds(len(values), 5, seed=seed, classes=strata)
        assert (np.diff(strata[values.argsort()]) >= 0).all()
        assert len(np.unique(values)) == len(set(zip(np.nan_to_num(values, nan=99), strata, strict=True)))

        validation, test = [(0, 0.1), (0.1, 0.2), (0.45, 0.45), (0, 0.9)][seed % 4]
        shares = [share for share in (1 - validation - test, validation, test) if share]
        if np.count_nonzero(exact_sizes(len(values), validation, test)) == len(shares):
            strata = quantile_strata(values, len(shares), min(shares))
            assign_parts(len(values), validation=validation, test=test, seed=seed, classes=strata)
