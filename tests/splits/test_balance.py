"""Several labels, several columns, bins, weights, the order of keys, and tolerance."""

import numpy as np
import pandas as pd
import pytest
from support import lines, rows

import aner_db as ad

pytestmark = pytest.mark.filterwarnings("ignore:every group has one row")


@pytest.fixture(scope="module")
def frame(fixtures):
    return pd.read_csv(fixtures / "admissions.csv")


def admissions(frame, **options):
    return ad.load(frame, **{"id": "admission", "multilabel": "findings", **options})


def spread(folds, count):
    """The largest difference between two folds in what `count` gives."""
    return int(np.ptp([count(fold.validation()) for fold in folds], axis=0).max())


def of_labels(view):
    return view.label_matrix().sum(axis=0, dtype=int)


def test_a_view_of_several_labels():
    data = ad.load({"f": ["b|a", "", "b"], "x": [1, 2, 3]}, multilabel="f")
    assert data.classes().tolist() == ["a", "b"] and data.feature_names() == ["x"]
    assert data.select([2, 0, 1]).label_matrix().tolist() == [[0, 1], [1, 1], [0, 0]]
    with pytest.raises(ad.InputError, match="label_matrix"):
        data.labels()
    single = ad.load({"y": list("bab")}, label="y").label_matrix()
    assert single.dtype == np.uint8 and single.tolist() == [[0, 1], [1, 0], [0, 1]]


def test_each_label_and_column_is_balanced_on_its_own(frame):
    folds = admissions(frame).kfold(5, seed=0, stratify=["findings", "sex", ad.Bins("age", 4)])
    assert spread(folds, len) <= 1 and spread(folds, of_labels) <= 1
    assert spread(folds, lambda view: view.to_arrow()["sex"].to_pylist().count("F")) <= 1
    assert spread(admissions(frame).kfold(5, seed=0, stratify=False), of_labels) > 3


def test_labels_are_balanced_with_whole_groups_of_several_keys(frame):
    folds = admissions(frame, groups=["patient", "device"]).kfold(3, seed=0, repeats=2, held_out="test")
    for fold in folds:
        assert not set(fold.train().groups("device")) & set(fold.test().groups("device"))
        assert np.abs(of_labels(fold.test()) - of_labels(folds.view()) / 3).max() < 3


def test_the_audit_shows_all_that_was_stratified_and_lists_what_is_too_rare(frame, db):
    rare = frame.assign(findings=frame["findings"].mask(frame.index == 0, "hernia"))
    admissions(rare, registry=db).partition(
        test=0.2, seed=1, stratify=[True, "sex", ad.Bins("age", 2)], name="main"
    )
    parts = db.split("main")
    audit = parts.audit()
    assert audit.ok and audit.checks["classes"].samples == ["hernia"]
    assert audit.checks["classes"].note.startswith('too rare to be in every part: class "hernia" is missing')
    test = audit.parts[1]
    assert test.classes == {
        c: n for c, n in zip(parts.test().classes(), of_labels(parts.test()), strict=True) if n
    }
    assert list(test.strata) == ["sex", "age"] and sum(test.strata["age"].values()) == test.rows
    assert 'stratified by the label and "sex" and "age" in 2 bins' in str(audit)
    assert lines(db, "SELECT label FROM split_rows WHERE row_id = 0") == [('["hernia"]',)]
    assert ad.check(train=parts.train(), test=parts.test()).checks["classes"].samples == ["hernia"]


def test_a_list_of_one_column_is_that_column(frame):
    data = admissions(frame)
    assert len({data.partition(test=0.2, seed=0, stratify=s).name for s in ("sex", ["sex"], ("sex",))}) == 1


def test_bins_keep_equal_values_together_and_missing_ones_apart():
    values = [1, 1, 1, 1, 2, 3, 4, 5, None, None]
    parts = ad.load({"v": values}).partition(test=0.5, seed=0, stratify=ad.Bins("v", 2))
    assert parts.audit().parts[1].strata == {"v": {"1.0 to 1.0": 2, "2.0 to 5.0": 2, "missing": 1}}


def test_a_stored_split_counts_weights(db):
    data = ad.load({"w": [8, 1, 1, 0, 10, 20]}, weight="w", registry=db)
    data.partition(test=0.25, seed=3, name="main")
    parts = db.split("main")
    assert parts.test().weights().sum() == 10 and data.feature_names() == []
    assert [(part.weight, part.achieved) for part in parts.audit().parts] == [(30, 0.75), (10, 0.25)]
    with pytest.raises(ad.InputError, match="0 in all these rows"):
        data.select([3]).partition(test=0.5, seed=0)


def test_one_column_of_classes_is_still_needed_in_every_part():
    data = ad.load({"y": list("aaaab"), "w": [1, 2, 3, 4, 5]}, label="y", weight="w")
    with pytest.raises(ad.InfeasibleError, match='class "b" in every part'):
        data.partition(test=0.5, seed=0)


def ten_groups():
    return ad.load({"g": np.arange(10).repeat([80, 83, 89, 92, 96, 101, 106, 111, 116, 120])}, groups="g")


@pytest.mark.slow
def test_tolerance_lets_the_seed_choose_among_few_groups():
    data = ten_groups()
    best = {tuple(rows(data.partition(test=0.2, seed=seed).test())) for seed in range(30)}
    near = [data.partition(test=0.2, seed=seed, tolerance=0.02).test() for seed in range(30)]
    assert len(best) == 1 and len({view.fingerprint() for view in near}) >= 10
    assert all(abs(len(view) / len(data) - 0.2) < 0.021 for view in near)
    forced, free = (data.partition(test=0.2, seed=0, tolerance=t).audit() for t in (0, 0.02))
    assert "has no effect" in str(forced) and "has no effect" not in str(free)


@pytest.mark.parametrize(
    "options",
    [
        {"multilabel": None, "label": "readmitted"},
        {"groups": "patient"},
        {"groups": ["device", "patient"], "id": None, "weight": "age"},
        {"groups": "patient", "id": None, "multilabel": None, "label": "readmitted"},
    ],
)
def test_with_the_order_of_keys_the_order_of_rows_does_not_matter(frame, options):
    def held_out(table, order):
        data = admissions(table, **options)
        views = [data.partition(test=0.3, seed=2, order=order).test()]
        views += [fold.validation() for fold in data.kfold(3, seed=2, order=order)]
        return [set(view.to_arrow()["admission"].to_pylist()) for view in views]

    shuffled = frame.sample(frac=1, random_state=0)
    assert held_out(frame, "keys") == held_out(shuffled, "keys")
    assert held_out(frame, "rows") != held_out(shuffled, "rows")


def test_parquet_files_in_another_order_give_the_same_ids(frame, tmp_path):
    files = [tmp_path / f"{number}.parquet" for number in range(3)]
    for number, file in enumerate(files):
        frame[number::3].to_parquet(file, index=False)
    (tmp_path / "other").mkdir()
    for file, name in zip(files, "cab", strict=True):
        (tmp_path / "other" / f"{name}.parquet").write_bytes(file.read_bytes())
    tests = [
        admissions(source).partition(test=0.2, seed=0, order="keys").test()
        for source in (files, tmp_path / "other", frame)
    ]
    assert (
        len({view.source_sha256() for view in tests}) == 3
        and len({frozenset(view.ids()) for view in tests}) == 1
    )


@pytest.mark.slow
def test_an_extension_keeps_its_balance_its_weights_and_its_order(frame):
    options = {"groups": "patient", "weight": "age"}
    folds = admissions(frame[:150], **options).kfold(
        3, seed=0, stratify=[True, ad.Bins("age", 3)], order="keys", repeats=2
    )
    grown = folds.extend(admissions(frame, **options))
    turned = folds.extend(admissions(frame[::-1], **options))
    for old, new, other in zip(folds, grown, turned, strict=True):
        assert set(old.validation().ids()) < set(new.validation().ids()) == set(other.validation().ids())
        assert abs(new.validation().weights().sum() / frame["age"].sum() - 1 / 3) < 0.03
    assert grown.provenance()["stratify"] == [True, {"column": "age", "count": 3}] and grown.audit().ok
    with pytest.raises(ad.InputError, match="has a weight, and the grown table has none"):
        folds.extend(admissions(frame, groups="patient"))


@pytest.mark.parametrize(
    ("load", "options", "message"),
    [
        ({}, {"stratify": []}, "names no column"),
        ({}, {"stratify": ["sex", "sex"]}, "a column twice"),
        ({}, {"stratify": ["age", ad.Bins("age", 2)]}, "a column twice|too small"),
        ({}, {"stratify": ["sex", False]}, "cannot hold False"),
        ({}, {"stratify": ["sex", 3]}, "an entry of stratify"),
        ({}, {"stratify": ad.Bins("sex", 2)}, "not numeric"),
        ({}, {"order": "id"}, 'must be "rows" or "keys"'),
        ({"id": None}, {"order": "keys"}, "needs an id, or a group"),
        ({"id": None, "groups": "patient"}, {"order": "keys", "may_share": "patient"}, "needs an id"),
        ({}, {"tolerance": 0.1}, "no effect without groups or weights"),
        ({"groups": "patient"}, {"tolerance": 2}, "at least 0 and below 1"),
    ],
)
def test_what_makes_no_sense_says_why(frame, load, options, message):
    with pytest.raises(ad.AnerError, match=message):
        admissions(frame, **load).partition(test=0.2, seed=0, **options)


@pytest.mark.parametrize("arguments", [("age", 1), ("age", 2.5), (["age"], 2)])
def test_bad_bins(arguments):
    with pytest.raises(ad.InputError):
        ad.Bins(*arguments)


@pytest.mark.slow
def test_real_addresses_weighted_by_their_characters(real_data):
    table = pd.read_json(real_data / "text/sotu_1790_1860.jsonl", lines=True, dtype=False)
    data = ad.load(table.assign(characters=table["text"].str.len()), weight="characters")
    for seed in range(5):
        assert (
            abs(data.partition(test=0.2, seed=seed).test().weights().sum() / data.weights().sum() - 0.2)
            < 0.01
        )


def test_a_dozen_groups_in_three_parts_have_one_best_split():
    data = ad.load({"g": np.arange(12).repeat(2 ** np.arange(12))}, groups="g")
    audit = data.partition(validation=0.1, test=0.2, seed=0).audit()
    assert audit.facts["has_one_best"] and "the one best split of these groups, or a worse one" in str(audit)


def test_an_adopted_part_without_weight_keeps_its_rows_in_an_extension():
    old, new = (ad.load({"k": list(range(n)), "w": [1, 1, 0, 1][:n]}, id="k", weight="w") for n in (3, 4))
    assert 2 in rows(old.adopt(["train", "validation", "test"]).extend(new).test())


@pytest.mark.parametrize(
    ("load", "stratify", "message"),
    [
        ({}, True, "needs a label"),
        ({}, "price", "holds integers"),
        ({"label": "price"}, None, "holds integers"),
    ],
)
def test_what_cannot_be_strata(load, stratify, message):
    with pytest.raises(ad.AnerError, match=message):
        ad.load({"price": range(0, 700, 7)}, **load).partition(test=0.2, seed=0, stratify=stratify)


def test_several_labels_are_balanced_unasked():
    data = ad.load({"tags": ["a|b", "a", "b", "c"] * 5}, multilabel="tags")
    assert data.partition(test=0.2, seed=0).provenance()["stratify"] is True


@pytest.mark.parametrize("call", ["partition", "cold_start"])
def test_rows_without_any_weight_have_no_fractions(call):
    view = ad.load({"user": list("aabbccdd"), "tokens": [0] * 7 + [5]}, groups="user", weight="tokens")
    with pytest.raises(ad.InputError, match='the weight "tokens" is 0 in all these rows'):
        getattr(view.select(range(6)), call)(test=0.3, seed=1)
