"""What both callbacks share: following data to rows, recording, and the history in a checkpoint."""

import copy
import pickle

import numpy as np
import pytest
from ranks import run_on_two

import aner_db as ad

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")

from torch.utils.data import ConcatDataset, DataLoader, Subset, SubsetRandomSampler, TensorDataset  # noqa: E402

from aner_db.facade import unwrap  # noqa: E402
from aner_db.torch import TorchDataset  # noqa: E402
from aner_db.trainers import weights  # noqa: E402
from aner_db.trainers.tracing import Trace  # noqa: E402
from aner_db.trainers.watch import Watch  # noqa: E402

TABLE = {"x": np.arange(10), "ids": [[row, row] for row in range(10)]}
DATA = ad.load(TABLE)
TRAIN, VALIDATION, TEST = (DATA.select(rows) for rows in ([5, 4, 3, 2, 1, 0], [6, 7], [8, 9]))


class Wrapper(torch.utils.data.Dataset):
    def __init__(self, dataset):
        self.dataset = dataset


class Shifted(TorchDataset):
    def __getitem__(self, position):
        return TorchDataset(DATA)[position + 4]


class Mixing(DataLoader):
    def __iter__(self):
        return iter(DataLoader(joined(TRAIN, TEST)))


def windows(view):
    return view.windows("ids", length=2)


def joined(*views):
    return ConcatDataset(list(map(TorchDataset, views)))


def sampled(rows, **options):
    return DataLoader(TorchDataset(DATA), sampler=SubsetRandomSampler(rows), **options)


CASES = {
    "the view": ("whole", lambda: DataLoader(TorchDataset(TRAIN, load=dict))),
    "another order": ("whole", lambda: TorchDataset(DATA.select(range(6)))),
    "its windows": ("whole", lambda: DataLoader(windows(TRAIN))),
    "its rows of the table": ("whole", lambda: Subset(TorchDataset(DATA), torch.arange(6))),
    "its rows by a sampler": ("whole", lambda: sampled(range(6), batch_size=2)),
    "its rows of a join": ("whole", lambda: Subset(joined(TEST, TRAIN), range(2, 8))),
    "two loaders": ("whole", lambda: {"a": [sampled([0, 1])], "b": sampled([2, 3, 4, 5])}),
    "some rows": ("partial", lambda: Subset(Subset(TorchDataset(DATA), [9, 1, 2]), [1, -1])),
    "some windows": ("partial", lambda: Subset(TorchDataset(windows(TRAIN)), [0])),
    "the test part": ("foreign", lambda: DataLoader(TorchDataset(TEST))),
    "the test windows": ("foreign", lambda: TorchDataset(windows(TEST))),
    "the table": ("foreign", lambda: DataLoader(TorchDataset(DATA))),
    "one row more": ("foreign", lambda: Subset(TorchDataset(DATA), [0, -1])),
    "one row more by a sampler": ("foreign", lambda: sampled([0, 6])),
    "a join": ("foreign", lambda: joined(TRAIN, TEST)),
    "the edge of a join": ("foreign", lambda: Subset(joined(TEST, TRAIN), range(1, 8))),
    "a second loader": ("foreign", lambda: [sampled(range(6)), sampled([9])]),
    "another source": ("foreign", lambda: TorchDataset(ad.load({"x": np.arange(6)}))),
    "the wrapped test part": ("foreign", lambda: Wrapper(Wrapper(TorchDataset(TEST)))),
    "tensors": ("unknown", lambda: DataLoader(TensorDataset(torch.zeros(6)))),
    "tensors in a join": ("unknown", lambda: TorchDataset(TRAIN) + TensorDataset(torch.zeros(6))),
    "the wrapped view": ("unknown", lambda: Wrapper(TorchDataset(TRAIN))),
    "the table, wrapped twice": ("unknown", lambda: Wrapper(Wrapper(TorchDataset(DATA)))),
    "a subclass": ("unknown", lambda: Shifted(TRAIN)),
    "a list of batches": ("unknown", lambda: [torch.zeros(2)]),
    "a loader with its own loop": ("unknown", lambda: Mixing(TorchDataset(TRAIN))),
}


@pytest.mark.parametrize("case", CASES)
def test_data_is_followed_to_its_rows(case):
    expected, make = CASES[case]
    trace = Trace(make(), unwrap(TRAIN))
    found = (
        "foreign"
        if trace.foreign
        else "unknown"
        if trace.unknown
        else "partial"
        if trace.is_partial
        else "whole"
    )
    assert found == expected


def watching(history, **views):
    return Watch(history, **({"train": TRAIN, "validation": VALIDATION, "test": TEST} | views))


def purposes(history):
    return history.uses()["purpose"].to_pylist()


def test_a_use_is_recorded_once_and_a_refusal_records_nothing():
    history = ad.connect().history("model")
    watch = watching(history)
    with pytest.raises(ad.LeakageError, match=r"(?s)not the view .* as train=.* 2 other rows.*row IDs 8, 9"):
        watch.begin(["train"], joined(TRAIN, TEST), "the data")
    with pytest.raises(ad.InputError, match="pass it test="):
        watching(history, test=None).begin(["test"], TorchDataset(TEST), "the data")
    with pytest.raises(ad.RoleError, match="test rows cannot be used for validation"):
        watching(history, validation=ad.load(TABLE, role="test")).begin(
            ["train"], TorchDataset(TRAIN), "the data"
        )
    assert purposes(history) == []

    for view, parts in [(TRAIN, ["train"])] + [(VALIDATION, ["validation", "test"])] * 2:
        watch.begin(parts, TorchDataset(view), "the data")
    watch = pickle.loads(pickle.dumps(watch))  # as for a spawned process
    watch.end()
    assert watch.begin(["validation", "test"], TorchDataset(TEST), "the data") == "test"
    assert purposes(history) == ["fit", "selection", "test"] and history.audit().conclusive


def test_data_that_cannot_be_followed_leaves_a_doubt():
    history = ad.connect().history("model")
    watch = watching(history)
    with pytest.warns(ad.LeakageWarning, match="only some of the view"):
        watch.begin(["train"], Subset(TorchDataset(TRAIN), [0]), "the data")
    watch.begin(["test"], TorchDataset(TEST), "the data")
    assert history.audit().conclusive
    with pytest.warns(ad.LeakageWarning, match=r"(?s)cannot tell.*a TensorDataset"):  # a loader was reloaded
        watch.begin(["train"], TensorDataset(torch.zeros(6)), "the data")
    assert not history.audit().conclusive


def test_unknown_data_is_taken_for_the_view_of_its_length_or_else_the_test():
    watch = watching(ad.connect().history("model"), validation=DATA.select([6]))
    found = [
        watch.check(["validation", "test"], TensorDataset(torch.zeros(n)), "it")[0].part for n in (1, 2, 3)
    ]
    assert found == ["validation", "test", "test"]


def test_a_saved_history_binds_whichever_history_takes_it_in():
    db = ad.connect()
    first = watching(db.history("model"))
    empty = first.saved()
    first.begin(["train"], TorchDataset(TRAIN), "the data")
    elsewhere = ad.connect()
    for history in (first.history, db.history("other"), elsewhere.history("model")):
        watch = watching(history, test=TRAIN)
        for saved in (first.saved(), first.saved(), empty):
            watch.restore(lambda saved=saved: saved)
        assert purposes(history) == ["fit"]
        with pytest.raises(ad.LeakageError, match="was fitted on"):
            watch.begin(["test"], TorchDataset(TRAIN), "the data")
    for damaged in ("not base64", 7, "é", first.saved()[:-8]):
        with pytest.raises(ad.InputError):
            first.restore(lambda damaged=damaged: damaged)


def test_weights_of_unknown_past_are_doubted():
    db = ad.connect()
    watch = watching(db.history("resumed"))
    watch.restore(lambda: None)
    with pytest.warns(ad.LeakageWarning, match="holds no history"):
        watch.begin(["train"], TorchDataset(TRAIN), "the data")
    watch.restore(lambda: None)  # the history now has a fit, and is trusted
    watch.begin(["test"], TorchDataset(TEST), "the data")
    assert not watch.history.audit().conclusive
    with pytest.warns(ad.LeakageWarning, match="holds no fit"):
        watching(db.history("loaded")).begin(["test"], TorchDataset(TEST), "the data")


def test_bad_arguments_are_refused():
    with pytest.raises(ad.InputError, match="takes a History"):
        Watch("model", train=TRAIN)
    history = ad.connect().history("model")
    for views, message in [({"train": None}, "no view"), ({"train": [1]}, "train must be a Dataset")]:
        with pytest.raises(ad.InputError, match=message):
            Watch(history, **views)


def test_row_ids_are_not_positions_in_a_part():
    for data in (Subset(TorchDataset(TEST), TEST.row_ids()), Subset(joined(TEST, TEST), [-5])):
        with pytest.raises(ad.InputError, match="picks positions that a dataset of . items lacks"):
            Trace(data, unwrap(TEST))


def test_a_loader_over_a_bare_view_is_refused():
    with pytest.raises(ad.InputError, match=r"TorchDataset\(view\)"):
        Trace(DataLoader(TRAIN), unwrap(TRAIN))


def network():
    return torch.nn.Sequential(torch.nn.Linear(3, 400), torch.nn.Linear(400, 2))


def trained(history, model, view=TRAIN, *, change=lambda values: values.add_(1), ends=True):
    watch = watching(history, train=view)
    watch.begin(["train"], TorchDataset(view), "the data", model)
    for parameter in model.parameters():
        if parameter.requires_grad:
            change(parameter.data)
    if ends:
        watch.remember(model, is_last=True)
    return model


def is_refused(history, model, view=TRAIN, fitted=None):
    """Whether a test on these rows is. The history has a fit on others."""
    history.record_fit(fitted or DATA.select([6]))
    try:
        watching(history, test=view).begin(["test"], TorchDataset(view), "the data", model)
    except ad.LeakageError as error:
        assert "Make a new model for each fold" in error.__notes__[0]
        return True
    return False


def test_weights_bring_their_history_wherever_they_go(new_process):
    db = ad.connect()
    model = trained(db.history("first"), network())
    loaded, new_head = network(), torch.nn.Sequential(model[0], torch.nn.Linear(400, 5))
    loaded.load_state_dict(model.state_dict())
    interrupted = trained(db.history("interrupted"), network(), ends=False)
    for own in (model, copy.deepcopy(model), loaded, new_head, interrupted):
        assert is_refused(db.new_history("next"), own)
    assert is_refused(ad.connect().history("elsewhere"), model)

    watch = watching(db.history("tuned"))
    watch.begin(["train"], TorchDataset(TRAIN), "the data", tuned := network())
    tuned[0].weight.data += 1
    watch.begin(["validation"], TorchDataset(VALIDATION), "the data", tuned)
    assert is_refused(db.new_history("next"), tuned, DATA.select([7]), fitted=DATA.select([9]))

    model[0].requires_grad_(False)
    trained(db.history("second"), model, TEST)
    assert db.history("second").uses()["inherited_from"].to_pylist() == ["first", None]
    assert is_refused(db.history("first"), model, TEST)


def test_fresh_weights_bring_no_history(new_process):
    db, model, backbone = ad.connect(), network(), network().requires_grad_(False)
    start = copy.deepcopy(model.state_dict())
    whole = torch.nn.Sequential(backbone, model)
    trained(db.history("first"), whole)
    assert not is_refused(db.history("same backbone"), torch.nn.Sequential(backbone, network()))
    for layer in model:
        layer.reset_parameters()
    assert not is_refused(db.history("reset"), model)
    model.load_state_dict(start)
    assert not is_refused(db.history("rewound"), model)

    for name, view in {"a": TRAIN, "b": VALIDATION}.items():  # two runs that end alike
        model.load_state_dict(start)
        trained(db.history(name), model, view, change=lambda values: values.mul_(2))
    assert not is_refused(db.history("a"), model, DATA.select([7]))

    for name, value in {"zeros": 0, "diverged": torch.nan}.items():
        dead = trained(db.history(name), network(), change=lambda values, value=value: values.fill_(value))
        assert not is_refused(db.new_history(name), dead)
    odd = torch.nn.ModuleList([torch.nn.LazyLinear(1), torch.nn.Linear(1, 1, device="meta")])
    odd.extend(torch.nn.Linear(2, 2, dtype=kind) for kind in (torch.bfloat16, torch.complex64))
    assert not is_refused(db.history("odd"), odd)


def test_the_oldest_weights_are_forgotten(new_process, monkeypatch):
    monkeypatch.setattr(weights, "_MOST_CHARACTERS", 1)
    db = ad.connect()
    models = [trained(db.new_history("m"), network()) for _ in range(2)]
    assert [is_refused(db.new_history("next"), model) for model in models] == [False, True]


TWO_PROCESSES = """
import aner_db as ad
from aner_db.torch import TorchDataset
from aner_db.trainers.watch import Watch

db, data = ad.connect("study.duckdb"), ad.load({"x": [1, 2, 3, 4]})
train, test = data.select([0, 1]), data.select([2, 3])
for title, declared, served in [
    ("one serves other rows", train, [train, test][RANK]),
    ("each declares its own", *[[train, test][RANK]] * 2),
    ("both agree", train, train),
]:
    watch = Watch(db.history(title), train=declared)
    try:
        watch.begin(["train"], TorchDataset(served), "the data")
        print(f"{title}: {len(watch.history.uses())} use")
    except ad.LeakageError as error:
        print(f"{title}: refused as {str(error)[:13]}, {len(watch.history.uses())} uses")
"""


def test_two_processes_share_a_refusal_and_record_once(tmp_path):
    for printed in run_on_two(TWO_PROCESSES, tmp_path):
        assert printed.splitlines() == [
            "one serves other rows: refused as the data is n, 0 uses",
            "each declares its own: refused as the processes, 0 uses",
            "both agree: 1 use",
        ]
