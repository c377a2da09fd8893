"""Arrays are taken by position, and a pandas index that says otherwise is never passed over."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import aner_db as ad
from aner_db.errors import collecting_doubts

FRAME = pd.DataFrame({"x": np.arange(8.0), "y": [0, 1] * 4, "p": list("aabbccdd"), "n": range(8)})
SHUFFLED = FRAME.iloc[[5, 2, 7, 0, 3, 6, 1, 4]]
ELSEWHERE = FRAME.set_axis(range(100, 108))

# Each takes one array from `other`, and the rest from `own`; then the check that rests on that array.
CALLS = {
    "groups": (lambda own, other: ad.load(own, groups=other.p), "shared_groups"),
    "groups in a frame": (lambda own, other: ad.load(own, groups=other[["p"]]), "shared_groups"),
    "id": (lambda own, other: ad.load(own, id=other.n), "shared_rows"),
    "tensor labels": (lambda own, other: ad.from_tensors(own[["x"]], other.y), "classes"),
    "tensor target": (lambda own, other: ad.from_tensors(own[["x"]], own.y, target=other.x), None),
    "tensor groups": (lambda own, other: ad.from_tensors(own[["x"]], groups=other.p), "shared_groups"),
    "tensor id": (lambda own, other: ad.from_tensors(own[["x"]].values, own.y, id=other.n), "shared_rows"),
    "dict groups": (
        lambda own, other: ad.load({"p": other.p, "x": own.x, "y": own.y}, groups="p"),
        "shared_groups",
    ),
    "dict label": (lambda own, other: ad.load({"x": own.x, "n": own.n, "y": other.y}, label="y"), "classes"),
    "dict feature": (lambda own, other: ad.load({"y": own.y, "n": own.n, "x": other.x}), None),
    "dict and array": (lambda own, other: ad.load({"x": own.x}, groups=other.p), "shared_groups"),
    "with_groups": (lambda own, other: ad.load(own).with_groups(other.p), "shared_groups"),
    "mask": (lambda own, other: ad.load(own).select(other.y == 1), None),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_labels_in_another_order_are_refused(name):
    for own, other in ((SHUFFLED, FRAME), (FRAME, SHUFFLED)):
        with pytest.raises(ad.InputError, match="in another order"):
            CALLS[name][0](own, other)


@pytest.mark.filterwarnings("ignore::aner_db.LeakageWarning")
@pytest.mark.parametrize("name", CALLS)
def test_unrelated_labels_put_the_right_check_in_doubt(name):
    call, check = CALLS[name]
    with collecting_doubts() as doubts, pytest.warns(ad.LeakageWarning, match="matched by position"):
        call(FRAME, ELSEWHERE)
    assert [doubt.check for doubt in doubts] == ([check] if check else [])


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "index",
    [
        SHUFFLED.index,
        pd.Index([0, 1, 0, 1, 2, 2, 0, 1]),
        pd.Index([None, "a", 3, 2.5, "b", "a", (1, 2), 0]),
        pd.MultiIndex.from_product([[2, 1], list("dcba")]),
        pd.date_range("2024-01-01", periods=8, tz="UTC"),
    ],
)
def test_equal_indexes_are_silent(name, index):
    CALLS[name][0](FRAME.set_axis(index), FRAME.set_axis(index.copy(deep=True)))


def test_labels_count_and_not_their_type():
    ad.load(FRAME, groups=FRAME.p.set_axis(pd.Index(range(8), dtype="Int64")))
    with pytest.raises(ad.InputError, match="1 against 0 at position 1"):
        ad.load(FRAME.set_axis([0, 0, 1, 1] * 2), groups=FRAME.p.set_axis([0, 1] * 4))


def test_keys_are_compared_with_each_other():
    with pytest.raises(ad.InputError, match="in another order"):
        ad.from_tensors(np.eye(8), groups=FRAME.p, id=SHUFFLED.n)


def test_a_view_takes_its_own_labels_or_fresh_ones():
    view = pickle.loads(pickle.dumps(ad.load(SHUFFLED).select([4, 0, 1, 3])))
    own = SHUFFLED.p.iloc[[4, 0, 1, 3]]
    for series in (own, own.to_numpy()):
        assert view.with_groups(series).groups().tolist() == list("bcba")
    with pytest.raises(ad.InputError, match="in another order"):
        view.with_groups(own.sort_index())
    assert len(view.select(pd.Series([2, 0], index=[9, 4]))) == 2

    fresh = own.reset_index(drop=True)
    assert ad.load(FRAME).select([4, 5, 6, 7]).with_groups(fresh).groups().tolist() == list("bcba")
    with pytest.warns(ad.LeakageWarning, match="matched by position"):  # it may be older than the shuffle
        view.with_groups(fresh)


def test_unrelated_labels_are_a_doubt_for_a_view_too():
    with pytest.warns(ad.LeakageWarning, match="matched by position"):
        ad.load(FRAME).select([4, 5, 6, 7]).with_groups(FRAME.p.iloc[2:6])


def test_arrays_from_a_shuffled_frame_are_silent():
    view = ad.from_tensors(SHUFFLED[["x"]].to_numpy(), groups=SHUFFLED.p)
    view.with_groups(SHUFFLED.p).select(SHUFFLED.y == 1)
    with pytest.warns(ad.LeakageWarning, match="in another order"):
        view.select(np.arange(8)[::-1]).with_groups(FRAME.p)


def test_the_rows_of_a_file_are_numbered_from_zero(save):
    path = save(FRAME.to_csv(index=False))
    ad.load(path, groups=FRAME.p)
    ad.load(path, groups=ELSEWHERE.p)
    with collecting_doubts() as doubts, pytest.warns(ad.LeakageWarning, match="in another order"):
        ad.load(path, groups=SHUFFLED.p)
    assert doubts[0].check == "shared_groups"


def test_an_index_that_arrow_or_parquet_has_kept_counts(tmp_path):
    SHUFFLED.to_parquet(tmp_path / "t.parquet")
    for data in (tmp_path / "t.parquet", pa.Table.from_pandas(SHUFFLED)):
        ad.load(data, groups=SHUFFLED.p)
        with pytest.raises(ad.InputError, match="in another order"):
            ad.load(data, groups=FRAME.p)
