"""The sampler by itself. test_torch_loader.py has it inside a DataLoader."""

import json
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

import aner_db as ad

pytestmark = pytest.mark.slow
pytest.importorskip("torch")

from aner_db.torch import BatchSampler  # noqa: E402


def numbered(count, role="train"):
    return ad.load({"x": np.arange(count)}, role=role)


def take(sampler, count):
    """The next batches, across epochs."""
    batches = []
    while len(batches) < count:
        batches += islice(sampler, count - len(batches))
    return batches


def resumed(sampler, *arguments, **options):
    fresh = BatchSampler(*arguments, **options)
    fresh.load_state_dict(json.loads(json.dumps(sampler.state_dict())))
    return fresh


def ranks(view, size, world, **options):
    return [BatchSampler(view, size, rank=rank, world=world, **options) for rank in range(world)]


@pytest.mark.parametrize("seed", [7, 2**64 - 1])
def test_each_epoch_has_the_order_of_the_schedule(seed):
    view = numbered(30).select(np.arange(29, 6, -1))
    sampler = BatchSampler(view, 5, seed=seed)
    for epoch in range(3):
        assert (sampler.epoch, len(sampler)) == (epoch, 5)
        iter(sampler)  # one that is never read moves nothing
        expected = [view.positions(batch).tolist() for batch in view.batches(5, seed=(seed + epoch) % 2**64)]
        assert list(sampler) == expected


def test_resume_does_not_restart_the_epoch():
    view = numbered(10)
    sampler = BatchSampler(view, 2, shuffle=False)
    take(sampler, 2)
    assert list(resumed(sampler, view, 2, shuffle=False)) == [[4, 5], [6, 7], [8, 9]]


def test_a_second_resume_does_not_restart():
    view = numbered(10)
    sampler = BatchSampler(view, 2, shuffle=False)
    for count in (1, 2):
        take(sampler, count)
        sampler = resumed(sampler, view, 2, shuffle=False)
    assert list(sampler) == [[6, 7], [8, 9]]


def test_resume_from_every_step_twice_over():
    view = numbered(11)
    whole = take(BatchSampler(view, 3, seed=1), 20)
    for first in range(9):
        for second in range(9):
            sampler, seen = BatchSampler(view, 3, seed=1), []
            for count in (first, second, 20 - first - second):
                seen += take(sampler, count)
                sampler = resumed(sampler, view, 3, seed=1)
            assert seen == whole


def test_evaluation_counts_no_padded_row():
    seen = [row for sampler in ranks(numbered(5, "test"), 2, 2, shuffle=False) for b in sampler for row in b]
    assert seen.count(0) / len(seen) == 1 / 5


@pytest.mark.parametrize("role", ["validation", "test"])
def test_held_out_rows_come_exactly_once_in_each_epoch(role):
    for rows in (1, 5, 8, 9):
        view = numbered(rows, role)
        for size, world in [(1, 2), (2, 2), (4, 3), (4, 4), (20, 3)]:
            samplers = ranks(view, size, world, seed=1)
            for epoch in (1, 2):
                shares = [list(sampler) for sampler in samplers]
                assert [len(share) for share in shares] == [len(sampler) for sampler in samplers]
                assert all(batch for share in shares for batch in share)
                assert sorted(row for share in shares for batch in share for row in batch) == list(
                    range(rows)
                )
                assert {sampler.state_dict()["epoch"] for sampler in samplers} == {epoch}


def test_a_rank_that_skips_the_last_step_saves_the_same_place():
    first, second = ranks(numbered(5, "test"), 2, 2, shuffle=False)
    take(first, 2), take(second, 2)
    assert first.state_dict() == second.state_dict()


def test_after_a_break_training_goes_on_and_scoring_starts_again():
    train, test = (BatchSampler(numbered(4, role), 2, shuffle=False) for role in ("train", "test"))
    next(iter(train)), next(iter(test))
    assert (list(train), list(test)) == ([[2, 3]], [[0, 1], [2, 3]])


@pytest.mark.parametrize(
    ("rows", "size", "world"), [(12, 4, 2), (11, 4, 3), (9, 4, 3), (10, 8, 5), (1, 2, 2)]
)
def test_training_ranks_take_equal_steps_through_the_global_batches(rows, size, world):
    view, repeats = numbered(rows), max(0, world - (rows % size or size))
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        samplers = ranks(view, size, world, seed=3)
    assert len(given) == (world if repeats else 0)
    assert all(f"repeats {repeats} row" in str(warning.message) for warning in given)

    extra = []
    for whole, *slices in zip(BatchSampler(view, size, seed=3), *samplers, strict=True):
        joined = [row for own in slices for row in own]
        assert joined[: len(whole)] == whole and set(joined) == set(whole)
        assert min(map(len, slices)) >= max(1, max(map(len, slices)) - 1)
        extra += joined[len(whole) :]
    assert len(extra) == repeats == samplers[0].repeated_rows


def test_a_state_of_something_else_is_refused_with_both_values():
    view = numbered(10)
    state = BatchSampler(view, 2, seed=1).state_dict()
    for other, message in [
        (BatchSampler(view, 2, seed=2), "seed is 1 in the state and 2 here"),
        (BatchSampler(view, 2, shuffle=False), "seed is 1 in the state and None here"),
        (BatchSampler(view, 3, seed=1), "size is 2 in the state and 3 here"),
        (BatchSampler(view.select(range(9)), 2, seed=1), "rows is 10 in the state and 9 here"),
        (BatchSampler(view.select(range(9, -1, -1)), 2, seed=1), f'order is "{state["order"]}" in the state'),
    ]:
        with pytest.raises(ad.InputError, match=message):
            other.load_state_dict(state)
    for damaged in (None, {}, state | {"step": 5}, state | {"epoch": -1}, state | {"format": 2}):
        with pytest.raises(ad.InputError):
            BatchSampler(view, 2, seed=1).load_state_dict(damaged)


def test_set_epoch_keeps_a_resumed_place():
    view = numbered(6)
    whole, sampler = take(BatchSampler(view, 2, seed=1), 9), BatchSampler(view, 2, seed=1)
    take(sampler, 4)
    sampler = pickle.loads(pickle.dumps(sampler))
    sampler.set_epoch(1)
    assert list(sampler) == whole[4:6]
    sampler.set_epoch(0)
    assert list(sampler) == whole[:3]


def test_an_overtaken_loop_is_refused():
    sampler = BatchSampler(numbered(6), 2, seed=1)
    first = iter(sampler)
    next(first), next(iter(sampler))
    with pytest.raises(ad.InputError, match="moved while this loop was under way"):
        next(first)


def test_a_thread_that_reads_ahead_needs_track():
    def prefetching(batches):
        with ThreadPoolExecutor(1) as pool:
            yield from pool.submit(list, batches).result()

    sampler = BatchSampler(numbered(6), 2, seed=1)
    next(prefetching(sampler))
    with pytest.raises(ad.InputError, match="another thread"):
        sampler.state_dict()
    assert [sampler.state_dict()["step"] for _ in sampler.track(prefetching(sampler))] == [1, 2, 0]
    assert sampler.epoch == 2


def test_track_refuses_items_that_are_not_its_batches():
    sampler = BatchSampler(numbered(6), 2, seed=1)
    for items in ([1], (row for batch in sampler for row in batch), (b for b in sampler if 0 in b)):
        sampler.set_epoch(sampler.epoch + 1)
        with pytest.raises(ad.InputError, match="track"):
            list(sampler.track(items))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 2}, "needs a seed"),
        ({"size": 2, "seed": 1, "shuffle": False}, "no effect"),
        ({"size": 0, "seed": 1}, "batch size"),
        ({"size": 2, "seed": -1}, "seed"),
        ({"size": 2, "seed": 1, "rank": 2, "world": 2}, "below world"),
        ({"size": 2, "seed": 1, "world": 3}, "global batch"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ad.InputError, match=message):
        BatchSampler(numbered(6), **options)
