"""TorchDataset with load=, and over windows."""

import numpy as np
import pytest

import aner_db as ad

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")

from torch.utils.data import DataLoader  # noqa: E402

from aner_db.torch import BatchSampler, TorchDataset  # noqa: E402


def test_load_gets_each_row_as_a_dict():
    view = ad.load({"name": ["a", "b", "c", "d"], "size": [1, 2, 3, None]}).select([2, 0, 3])
    assert list(TorchDataset(view, load=dict)) == view.to_arrow().to_pylist()
    dataset = TorchDataset(view, load=lambda row: (torch.tensor([ord(row["name"])]), row["name"]))
    for form in ({"batch_sampler": [[1, 0, 1]]}, {"sampler": [[1, 0, 1]], "batch_size": None}):
        [(codes, names)] = DataLoader(dataset, **form)
        assert (codes.tolist(), list(names)) == ([[97], [99], [97]], ["a", "c", "a"])


def test_load_gets_mixed_cells_as_they_were():
    rows = [{"content": "hello"}, {"content": [1, 2]}]
    with pytest.warns(ad.LeakageWarning):
        view = ad.load(rows)
    assert list(TorchDataset(view, load=dict)) == rows


def test_a_failure_of_load_names_the_row_and_never_ends_a_loop():
    view = ad.load({"x": [0, 0, 5]}).select([0, 2])
    with pytest.raises(ad.InputError, match="load failed on row ID 2"):
        list(TorchDataset(view, load=lambda row: [7][row["x"]]))
    with pytest.raises(KeyError, match="row ID 2"):
        TorchDataset(view, load=lambda row: row["y"])[1]


def test_options_without_effect_are_refused():
    view = ad.load({"ids": [[1, 2]], "y": [0]}, label="y")
    windows = view.windows("ids", length=2)
    for given, options in [
        (view, {"load": dict, "y": "label"}),
        (view, {"load": "ids"}),
        (windows, {"load": dict}),
    ]:
        with pytest.raises(ad.InputError, match="load"):
            TorchDataset(given, **options)


def test_windows_come_in_the_order_of_their_schedule_and_resume():
    view = ad.load({"ids": [list(range(start, start + 9)) for start in (0, 10, 20)]})
    windows = view.windows("ids", length=4, pack=True)
    expected = [batch.arrays() for batch in windows.batches(2, seed=3)]
    for form in ("batch_sampler", "sampler"):
        seen, state = [], BatchSampler(windows, 2, seed=3).state_dict()
        for _ in expected:
            sampler = BatchSampler(windows, 2, seed=3)
            sampler.load_state_dict(state)
            options = {form: sampler} | ({"batch_size": None} if form == "sampler" else {})
            seen.append(next(iter(DataLoader(TorchDataset(windows), **options))))
            state = sampler.state_dict()
        np.testing.assert_equal([{name: own.numpy() for name, own in b.items()} for b in seen], expected)

    for other in (view, view.windows("ids", length=4)):
        with pytest.raises(ad.InputError, match="another view, order"):
            BatchSampler(other, 2, seed=3).load_state_dict(state)
        with pytest.raises(ad.InputError, match="over different views"):
            next(iter(DataLoader(TorchDataset(windows), batch_sampler=BatchSampler(other, 2, seed=3))))
