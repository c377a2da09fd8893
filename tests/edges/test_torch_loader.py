import json
import multiprocessing
import os
import pickle
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import aner_db as ad

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")

from torch.utils.data import DataLoader  # noqa: E402

from aner_db.torch import BatchSampler, TorchDataset  # noqa: E402

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}


@pytest.fixture(scope="module")
def view():
    return ad.load({"x": np.arange(22), "y": np.arange(22) % 3}, label="y", role="train")


def loader_of(view, state=None, dataset=None, **options):
    sampler = BatchSampler(view, 4, seed=5)
    if state:
        sampler.load_state_dict(state)
    return sampler, DataLoader(dataset or TorchDataset(view), batch_sampler=sampler, **options)


def rows(batch):
    return batch[0][:, 0].int().tolist()


def scheduled(view, epochs):
    return [b.row_ids().tolist() for epoch in range(epochs) for b in view.batches(4, seed=5 + epoch)]


def place(sampler):
    state = sampler.state_dict()
    return state["epoch"], state["step"]


def test_items_and_batches_hold_the_rows_of_the_view(fixtures):
    view = ad.load(fixtures / "visits.csv", label="diagnosis").select(range(50, 10, -1))
    dataset = pickle.loads(pickle.dumps(TorchDataset(view)))
    [collated] = DataLoader(dataset, batch_sampler=[[3, 0, 3]])
    for features, labels in (collated, dataset[[3, 0, 3]]):
        assert (features.dtype, labels.dtype) == (torch.float32, torch.int64)
        assert np.array_equal(features, view.features("float32")[[3, 0, 3]])
        assert np.array_equal(labels, view.labels()[[3, 0, 3]])
    dataset[3][0].zero_(), dataset[3][1].fill_(9)  # an item is the caller's own copy
    assert torch.equal(dataset[3][0], collated[0][0]) and dataset[3][1] == collated[1][0]
    assert len(dataset) == len(list(dataset)) == 40


def test_targets_and_the_choice_of_y():
    table = {"x": [1, 2], "t": [0.5, 1.5], "c": ["a", "b"]}
    _, target = TorchDataset(ad.load(table, target="t"))[1]
    assert (target.dtype, target.item()) == (torch.float32, 1.5)
    assert len(TorchDataset(ad.load(table))[0]) == 1
    both = ad.load(table, target="t", label="c")
    assert [TorchDataset(both, y=y)[1][1].item() for y in ("label", "target")] == [1, 1.5]
    with pytest.raises(ad.InputError, match="both a label and a target"):
        TorchDataset(both)


def test_a_sampler_over_another_view_is_refused(view):
    _, loader = loader_of(view.select(range(10, 20)), dataset=TorchDataset(view))
    with pytest.raises(ad.InputError, match="over different views"):
        next(iter(loader))


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="no workers"),
        pytest.param(FORKED, id="fork", marks=needs_fork),
        pytest.param(
            {**FORKED, "persistent_workers": True, "prefetch_factor": 5}, id="kept", marks=needs_fork
        ),
    ],
)
@pytest.mark.parametrize("tracked", [False, True])
def test_the_state_counts_consumed_batches(view, options, tracked):
    sampler, loader = loader_of(view, **options)
    seen = []
    for _ in range(2):
        for batch in sampler.track(loader) if tracked else loader:
            seen.append(rows(batch))
            assert place(sampler) == divmod(len(seen), 6)
        assert place(sampler) == divmod(len(seen), 6)
    assert seen == scheduled(view, 2)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="no workers"),
        pytest.param(FORKED, id="fork", marks=needs_fork),
    ],
)
def test_resume_from_every_step_after_a_break(view, options):
    state, seen = None, []
    for _ in range(8):
        sampler, loader = loader_of(view, state, **options)
        for batch in loader:
            seen.append(rows(batch))
            break
        state = sampler.state_dict()
    assert seen == scheduled(view, 2)[:8]


@pytest.mark.parametrize("context", [pytest.param("fork", marks=needs_fork), "spawn"])
def test_persistent_workers_resume_from_every_step_twice_over(view, context):
    whole = scheduled(view, 3)
    sampler, loader = loader_of(view, num_workers=2, multiprocessing_context=context, persistent_workers=True)
    states = [sampler.state_dict(), *(sampler.state_dict() for _ in loader)]
    for step, state in enumerate(states):
        sampler.load_state_dict(state)
        seen = list(map(rows, islice(loader, 1)))
        sampler.load_state_dict(sampler.state_dict())
        seen += map(rows, islice(loader, 1))
        seen += map(rows, loader)  # and on after a break, with no state at all
        assert seen == whole[step : step + len(seen)] and (step + len(seen)) % 6 == 0


@needs_fork
def test_a_break_lets_the_workers_end(view):
    before = set(multiprocessing.active_children())
    sampler, loader = loader_of(view, **FORKED)
    iter(loader)
    assert place(sampler) == (0, 0)
    next(iter(loader))
    assert place(sampler) == (0, 1)
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("options", [{}, pytest.param(FORKED, marks=needs_fork)])
def test_a_batch_that_failed_to_load_is_not_consumed(view, options):
    bad = scheduled(view, 1)[1]

    def collate(items):
        if [int(features) for features, _ in items] == bad:
            raise OSError("unreadable")

    sampler, loader = loader_of(view, collate_fn=collate, **options)
    batches = iter(loader)
    next(batches)
    with pytest.raises(OSError, match="unreadable"):
        next(batches)
    assert place(sampler) == (0, 1)
    next(batches)
    with pytest.raises(ad.InputError, match="did not deliver"):
        sampler.state_dict()
    list(batches)


@needs_fork
def test_an_unknown_count_raises_and_track_gives_it(view):
    class Wrapper:
        def __iter__(self):
            yield from sampler

    sampler = BatchSampler(view, 4, seed=5)
    loader = DataLoader(TorchDataset(view), batch_sampler=Wrapper(), **FORKED)
    next(iter(loader))
    with pytest.raises(ad.InputError, match=r"(?s)through a wrapper.*sampler\.track"):
        sampler.state_dict()
    sampler.set_epoch(0)
    assert [place(sampler) for _ in islice(sampler.track(loader), 2)] == [(0, 1), (0, 2)]


def test_a_framework_that_is_known_to_read_ahead_raises(view):
    sampler, loader = loader_of(view)
    exec("next(iter(loader))", {"__name__": "accelerate.data_loader", "loader": loader})
    with pytest.raises(ad.InputError, match="cannot tell how many"):
        sampler.state_dict()


@needs_fork
@pytest.mark.skipif(not hasattr(DataLoader([]), "in_order"), reason="this PyTorch always keeps the order")
def test_batches_out_of_order_have_a_place_only_between_epochs(view):
    sampler, loader = loader_of(view, in_order=False, **FORKED)
    batches = iter(loader)
    next(batches)
    for call in (sampler.state_dict, lambda: next(sampler.track(loader))):
        with pytest.raises(ad.InputError, match="in_order"):
            call()
    list(batches)
    assert place(sampler) == (1, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named for Linux")
def test_two_ranks_stopped_mid_epoch_resume_as_one(view, tmp_path):
    script = Path(__file__).with_name("gloo_rank.py")
    (tmp_path / "view.pickle").write_bytes(pickle.dumps(view))
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen([sys.executable, script, tmp_path, str(rank)], env=environment) for rank in (0, 1)
    ]
    try:
        assert [rank.wait(timeout=120) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()

    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert first == second and len(first["batches"]) == 8
    _, loader = loader_of(view, first["state"])
    assert [*first["batches"], *map(rows, loader), *map(rows, loader)] == scheduled(view, 3)


def test_several_labels_are_float_targets_and_keys_and_times_no_features():
    table = {"x": [1, 2, 3], "day": [9, 7, 8], "a": [1, 1, 2], "b": [1, None, 1], "tags": ["p|q", "", "q"]}
    keys = {"groups": ["a", "b"], "missing_groups": "alone"}
    view = ad.load(table, multilabel="tags", separator="|", time="day", **keys)
    view = view.select(np.argsort(view.times()))
    dataset = TorchDataset(view)
    [(features, y)] = DataLoader(dataset, sampler=BatchSampler(view, 3, shuffle=False), batch_size=None)
    assert features.tolist() == [[2], [3], [1]] and y.tolist() == [[0, 0], [0, 1], [1, 1]]
    assert y.dtype == torch.float32 and dataset[2][1].tolist() == [1, 1]
