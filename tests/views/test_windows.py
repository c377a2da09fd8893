import itertools
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aner_db as ad
from aner_db.facade import unwrap

X = -100


def documents(*ids, **options):
    return ad.load({"tokens": pa.array(ids, pa.list_(pa.int64()))}, **options)


def numbered(lengths):
    """Token t of document d has the ID 100 (d + 1) + t, so an ID says where it is from, and 0 is padding."""
    return [[100 * (d + 1) + t for t in range(length)] for d, length in enumerate(lengths)]


def lists(windows):
    return {name: array.tolist() for name, array in windows.arrays().items()}


def test_the_windows_of_two_documents():
    view = documents([1, 2, 3, 4, 5], [9], [], [6, 7])
    assert lists(view.windows("tokens", length=4)) == {
        "input_ids": [[1, 2, 3, 4], [4, 5, 0, 0], [6, 7, 0, 0]],
        "position_ids": [[0, 1, 2, 3]] * 3,
        "labels": [[X, 2, 3, 4], [X, 5, X, X], [X, 7, X, X]],
    }
    assert lists(view.windows("tokens", length=4, stride=2, pack=True)) == {
        "input_ids": [[1, 2, 3, 4], [3, 4, 5, 6], [5, 6, 7, 0]],
        "position_ids": [[0, 1, 2, 3], [0, 1, 2, 0], [0, 0, 1, 2]],
        "labels": [[X, 2, 3, 4], [X, X, 5, X], [X, X, 7, X]],
    }


@settings(max_examples=100)
@given(st.lists(st.integers(0, 25), min_size=1, max_size=7), st.integers(2, 14), st.booleans(), st.data())
def test_each_target_of_the_examples_follows_its_own_document_once(lengths, length, pack, data):
    stride = data.draw(st.none() | st.integers(1, length - 1))
    ids = numbered(lengths)
    view = documents(*ids)
    windows = view.windows("tokens", length=length, stride=stride, pack=pack)
    examples = view.select(np.array(lengths) != 1).examples("tokens", width=length)
    targets = []
    for item in windows:
        assert all(array.shape == (length,) and array.dtype == np.int64 for array in item.values())
        tokens, positions, labels = (item[name].tolist() for name in ("input_ids", "position_ids", "labels"))
        owners = [token // 100 for token in tokens if token]
        restarts = [t for _, run in itertools.groupby(owners) for t, _ in enumerate(run)]
        assert positions[: len(owners)] == restarts and max(positions) < length
        assert (pack or len(set(owners)) == 1) and set(labels) != {X}
        for place, target in enumerate(labels):
            if target != X:
                context = positions[place]
                assert tokens[place - context : place + 1] == list(range(target - context, target + 1))
                assert context >= min(target % 100, length - (stride or length - 1)) > 0
                targets.append(target)
    assert targets == [example.target for example in examples]

    items = []
    for batch in windows.batches(data.draw(st.integers(1, 9)), seed=3):
        arrays = batch.arrays()
        assert batch.documents().row_ids().tolist() == sorted(
            set(arrays["input_ids"].ravel() // 100 - 1) - {-1}
        )
        items += np.hstack(list(arrays.values())).tolist()
    assert sorted(items) == sorted(np.hstack(list(item.values())).tolist() for item in windows)


@pytest.mark.parametrize("length", [256, 257, 70_000])
def test_positions_count_past_any_narrow_type(length):
    windows = documents([1] * (length - 1), [2] * 2 * length).windows("tokens", length=length, pack=True)
    assert lists(windows)["position_ids"][:2] == [[*range(length - 1), 0], [*range(length)]]


def test_windows_that_are_mostly_padding():
    found = lists(documents([1, 2], [3, 4, 5]).windows("tokens", length=20))
    assert found["input_ids"] == [[1, 2] + [0] * 18, [3, 4, 5] + [0] * 17]
    assert found["labels"] == [[X, 2] + [X] * 18, [X, 4, 5] + [X] * 17]


def test_packing_pads_only_the_last_window():
    ids = documents(*numbered([7] * 200)).windows("tokens", length=64, pack=True).arrays()["input_ids"]
    assert len(ids) == 23 and ids[:-1].all()


@pytest.mark.parametrize("largest", [255, 2**16, 2**32, 2**63 - 1])
def test_a_late_large_id_changes_no_earlier_one(largest):
    ids = [[n, n + 1] for n in range(200)] + [[7, largest]]
    assert lists(documents(*ids).windows("tokens", length=2))["input_ids"] == ids


def test_a_shuffled_view_of_a_parquet_file(tmp_path):
    ids = numbered([3] * 300)
    pq.write_table(pa.table({"tokens": ids}), tmp_path / "ids.parquet", row_group_size=50)
    order = np.random.default_rng(0).permutation(300)[:250]
    windows = ad.load(tmp_path / "ids.parquet").select(order).windows("tokens", length=3)
    assert lists(windows)["input_ids"] == [ids[row] for row in order]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 1}, "length must be an integer of at least 2"),
        ({"stride": 0}, "stride must be"),
        ({"stride": 4}, "would skip targets"),
        ({"pack": "yes"}, "pack must be"),
        ({"bos": 1}, 'document "d150" does not start with bos=1'),
        ({"encode": lambda ids: {"input_ids": ids}}, r'(?s)document "d0".*\["input_ids"\]'),
    ],
)
def test_bad_requests_for_windows(options, message):
    view = documents(*[[1, 5]] * 149, [8], [5, 5], id=[f"d{n}" for n in range(151)])
    with pytest.raises(ad.InputError, match=message):
        view.windows("tokens", **{"length": 4, **options})


def test_limits_and_indices():
    view = documents(*numbered([9, 9]), limits=ad.Limits(tensor_elements=10))
    windows = view.windows("tokens", length=4)
    for too_much in (
        windows.arrays,
        lambda: windows.batches(3, seed=0),
        lambda: view.windows("tokens", length=11),
    ):
        with pytest.raises(ad.LimitError):
            too_much()
    assert windows[-1]["input_ids"].tolist() == [206, 207, 208, 0]
    with pytest.raises(IndexError, match="no window 6"):
        windows[6]
    with pytest.raises(IndexError, match="no window 6"):
        unwrap(windows).arrays_at(np.array([0, 6]))
    assert repr(windows) == "<Windows unassigned: 6 from 2 documents, length 4, stride 3>"


@pytest.mark.parametrize("pack", [False, True])
def test_no_tokens_give_no_windows(pack):
    for view in (documents([], [4]), documents([1, 2]).select([])):
        windows = view.windows("tokens", length=3, pack=pack)
        assert len(windows) == 0 and windows.arrays()["labels"].shape == (0, 3)


def test_the_fingerprint_follows_what_a_position_holds():
    view = documents(*numbered([9, 9]))
    windows = view.windows("tokens", length=4)
    others = [
        view.windows("tokens", length=5, stride=3),
        view.windows("tokens", length=4, stride=2),
        view.windows("tokens", length=4, pack=True),
        view.windows("tokens", length=4, encode=lambda ids: ids[::-1]),
        view.select([1, 0]).windows("tokens", length=4),
        *windows.batches(3, seed=0),
    ]
    prints = [unwrap(each).order_fingerprint() for each in (windows, *others)]
    copy = pickle.loads(pickle.dumps(view.windows("tokens", length=4)))
    assert len(set(prints)) == 8 and unwrap(copy).order_fingerprint() == prints[0]
    assert lists(copy) == lists(windows)


def test_windows_carry_the_role_of_their_documents_into_a_history():
    db = ad.connect()
    data = documents(*numbered([5] * 6), registry=db)
    parts = data.partition(test=0.5, seed=1)
    train, test = (part.windows("tokens", length=8, pack=True) for part in (parts.train(), parts.test()))
    assert train.require_training() is train and test.batches(1, seed=0).batch(0).role() == "test"
    with pytest.raises(ad.RoleError):
        test.require_training()
    history = db.history("language model")
    with pytest.raises(ad.RoleError):
        history.record_fit(test)
    assert history.record_fit(train).fingerprint == parts.train().fingerprint()
    assert history.record_test(test.batches(1, shuffle=False).batch(0)).rows == 2
    ad.require_disjoint(train, test)
    with pytest.raises(ad.LeakageError):
        ad.require_disjoint(train, data.windows("tokens", length=8))


@pytest.fixture(scope="module")
def gpt2():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"vocab_size": 20, "n_positions": 12, "n_embd": 16, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(**sizes, bos_token_id=1, eos_token_id=2, initializer_range=0.5)
    return transformers.GPT2LMHeadModel(config).eval().requires_grad_(False)


def loss_of_windows(model, windows, **options):
    from torch.utils.data import default_collate

    return model(**default_collate(list(windows)), **options).loss.item()


def loss_of_examples(model, examples):
    import torch

    logits = torch.stack([model(torch.tensor([example.context])).logits[0, -1] for example in examples])
    return torch.nn.functional.cross_entropy(logits, torch.tensor([each.target for each in examples])).item()


@pytest.mark.slow
@settings(max_examples=20)
@given(st.lists(st.lists(st.integers(0, 19), min_size=2, max_size=12), min_size=1, max_size=5))
def test_the_loss_over_windows_of_short_documents_is_that_over_their_examples(gpt2, ids):
    view = documents(*ids)
    expected = loss_of_examples(gpt2, view.examples("tokens", width=12))
    assert loss_of_windows(gpt2, view.windows("tokens", length=12)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_a_stride_of_one_gives_each_target_the_context_of_its_example(gpt2):
    view = documents([n * n % 20 for n in range(30)], [3, 4, 5])
    expected = loss_of_examples(gpt2, view.examples("tokens", width=7))
    found = loss_of_windows(gpt2, view.windows("tokens", length=8, stride=1))
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_when_attention_crosses_the_documents_of_a_packed_window(gpt2):
    import torch

    view = documents([3, 4, 5, 6], [7, 8, 9], [10, 11, 12])
    alone = pytest.approx(loss_of_examples(gpt2, view.examples("tokens", width=12)), rel=1e-4)
    packed = view.windows("tokens", length=12, pack=True)
    assert len(packed) == 1 and loss_of_windows(gpt2, packed, use_cache=False) == alone
    assert loss_of_windows(gpt2, packed, use_cache=True) != alone
    assert loss_of_windows(gpt2, packed, use_cache=False, attention_mask=torch.ones(1, 12)) != alone
