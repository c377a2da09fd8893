"""BatchSampler under torchdata and Accelerate."""

import io
from itertools import islice

import numpy as np
import pytest

import aner_db as ad

pytestmark = pytest.mark.slow

STEPS = 4
WORKERS = {
    "no workers": {},
    "a worker": {"num_workers": 1},
    "kept workers": {"num_workers": 1, "persistent_workers": True},
}
each_kind_of_workers = pytest.mark.parametrize("workers", WORKERS.values(), ids=WORKERS)


@pytest.fixture(scope="module")
def view():
    return ad.load({"x": np.arange(2 * STEPS)}, role="train")


@pytest.fixture(scope="module")
def whole(view):
    return [batch.row_ids().tolist() for epoch in range(5) for batch in view.batches(2, seed=5 + epoch)]


@pytest.fixture
def make(view):
    torch = pytest.importorskip("torch")
    from aner_db.torch import BatchSampler, TorchDataset

    def make(kind=torch.utils.data.DataLoader, **options):
        sampler = BatchSampler(view, 2, seed=5)
        return sampler, kind(TorchDataset(view), batch_sampler=sampler, **options)

    return make


@pytest.fixture
def stateful():
    return pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader


@pytest.fixture
def accelerate():
    return pytest.importorskip("accelerate")


def rows(batch):
    return batch[0][:, 0].int().tolist()


def epochs(loader, count):
    return [rows(batch) for _ in range(count) for batch in loader]


def stored(state):
    import torch

    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def states_of_two_epochs(loader):
    """The batches taken, the loops ended, and the state: after each batch, and after each loop."""
    taken, states = 0, []
    for epoch in range(2):
        for _ in loader:
            taken += 1
            states.append((taken, epoch, stored(loader.state_dict())))
        states.append((taken, epoch + 1, stored(loader.state_dict())))
    return states


@each_kind_of_workers
def test_torchdata_resumes_from_every_step(make, stateful, whole, workers):
    for taken, ended, state in states_of_two_epochs(make(stateful, **workers)[1])[2:8]:
        sampler, loader = make(stateful, **workers)
        loader.load_state_dict(state)
        seen = []
        for _ in range(ended, 3):
            for batch in loader:
                seen.append(rows(batch))
                assert sampler.state_dict() == sampler.state_at(*divmod(taken + len(seen), STEPS))
        assert seen == whole[taken : 3 * STEPS]


def test_torchdata_resumes_twice_between_snapshots(make, stateful, whole):
    state, seen = {}, []
    for _ in range(3):
        _, loader = make(stateful, num_workers=1, snapshot_every_n_steps=2)
        loader.load_state_dict(state)
        seen += map(rows, islice(loader, 1))
        state = stored(loader.state_dict())
    assert seen == whole[:3]


@each_kind_of_workers
def test_accelerate_goes_on_from_a_loaded_state(make, accelerate, whole, workers):
    sampler, loader = make(**workers)
    loader = accelerate.Accelerator(cpu=True).prepare(loader)
    sampler.load_state_dict(sampler.state_at(2, 3))
    assert epochs(loader, 3) == whole[2 * STEPS + 3 :]
    sampler.load_state_dict(sampler.state_at(0, 1))  # Accelerate's own count is now ahead
    assert epochs(loader, 2) == whole[1 : 2 * STEPS]
    loader.set_epoch(0)
    assert epochs(loader, 1) == whole[:STEPS]


@each_kind_of_workers
def test_the_state_under_accelerate_counts_consumed_batches(make, accelerate, whole, workers):
    sampler, loader = make(**workers)
    loader = accelerate.Accelerator(cpu=True).prepare(loader)
    next(iter(loader))  # a look, after which Accelerate starts again
    seen = []
    for _ in range(2):
        for batch in loader:
            seen.append(rows(batch))
            assert sampler.state_dict() == sampler.state_at(*divmod(len(seen), STEPS))
    assert seen == whole[: 2 * STEPS]


def test_accelerate_saves_and_loads_a_registered_sampler(make, accelerate, whole, tmp_path):
    def prepared():
        accelerator, (sampler, loader) = accelerate.Accelerator(cpu=True), make()
        accelerator.register_for_checkpointing(sampler)
        return accelerator, accelerator.prepare(loader)

    accelerator, loader = prepared()
    seen = epochs(loader, 1) + list(map(rows, islice(loader, 3)))
    accelerator.save_state(tmp_path)
    accelerator, loader = prepared()
    accelerator.load_state(tmp_path)
    assert seen + epochs(loader, 2) == whole[: 3 * STEPS]


@pytest.mark.parametrize("workers", [0, 1])
def test_accelerate_resumes_a_stateful_loader(make, accelerate, stateful, whole, workers):
    def prepared():
        config = accelerate.DataLoaderConfiguration(use_stateful_dataloader=True)
        return accelerate.Accelerator(cpu=True, dataloader_config=config).prepare(
            make(num_workers=workers)[1]
        )

    for taken, _, state in states_of_two_epochs(prepared())[2:7]:
        loader = prepared()
        loader.load_state_dict(state)
        assert epochs(loader, 3 - taken // STEPS) == whole[taken : 3 * STEPS]


def test_accelerate_skips_batches_and_is_told_the_epoch(make, accelerate, whole):
    loader = accelerate.Accelerator(cpu=True).prepare(make()[1])
    loader.iteration = 1
    assert epochs(accelerate.skip_first_batches(loader, 3), 1) == whole[STEPS + 3 : 2 * STEPS]
    assert epochs(loader, 1) == whole[2 * STEPS : 3 * STEPS]


def test_batches_that_accelerate_deals_out_are_not_counted(make, accelerate, whole):
    sampler, loader = make()
    loader = accelerate.data_loader.prepare_data_loader(loader, num_processes=2, process_index=1)
    sampler.load_state_dict(sampler.state_at(1, 2))
    assert epochs(loader, 2) == whole[STEPS + 3 : 3 * STEPS : 2]
    for call in (sampler.state_dict, lambda: next(sampler.track(loader))):
        with pytest.raises(ad.InputError, match="cannot tell how many|several processes"):
            call()


def test_workers_that_have_delivered_nothing_follow_the_sampler(make, stateful, whole):
    for sampler, loader in (make(num_workers=1), make(stateful, num_workers=1)):
        batches = iter(loader)
        sampler.set_epoch(0)
        sampler.set_epoch(2)
        assert rows(next(batches)) == whole[2 * STEPS]
        sampler.set_epoch(3)
        with pytest.raises(ad.InputError, match="moved while this loop was under way"):
            list(batches)
