"""A column that is unique in every row would make any two rows differ."""

import pytest

import aner_db as ad
from aner_db.cli import main


def audit(train, test, duplicates=True):
    train, test = ad.load(train, role="train"), ad.load(test, role="test")
    return ad.check(train=train, test=test, duplicates=duplicates)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([0, 1, 2], [3, 4, 5]),
        ([0, 1, 2], [1, 2, 0]),
        (list("abc"), list("def")),
        ([0.0, 2.0, 1.0], [3.0, 5.0, 4.0]),
        ([1.7e9 + 0.5, 1.7e9 + 1.25, 1.7e9 + 9], [1.8e9 + 0.5, 1.8e9 + 1, 1.8e9 + 2]),
    ],
)
@pytest.mark.slow
def test_row_numbers_never_give_ok(ours, theirs):
    train, test = {"n": ours, "smiles": ["CCO", "CN", "CN"]}, {"n": theirs, "smiles": ["CCO", "CO", "CO"]}
    found = audit(train, test)
    assert found.checks["duplicates"].status == "not checked" and not found.conclusive
    assert found.checks["duplicates"].note.startswith('"n" is unique in every row')
    assert audit(train, test, ["smiles"]).checks["duplicates"].samples == [0]


@pytest.mark.parametrize(
    ("train", "test", "duplicates"),
    [
        ({"n": [0, 1], "s": ["a", "a"]}, {"n": [2, 3], "s": ["b", "b"]}, True),  # they differ without it
        ({"text": ["a", "b"]}, {"text": ["c", "d"]}, True),  # nothing else is compared
        ({"x": [0.5, 4.5, 1.5], "s": list("aaa")}, {"x": [2.5, 3.5], "s": ["a", "a"]}, True),  # a measurement
        ({"n": [0, 1], "s": ["a", "a"]}, {"n": [2, 3], "s": ["a", "a"]}, ["n", "s"]),  # chosen
    ],
)
def test_a_unique_column_that_can_hide_nothing(train, test, duplicates):
    assert audit(train, test, duplicates).checks["duplicates"].status == "ok"


@pytest.mark.parametrize(("folds", "status"), [([0, 0, 0, 0, 0], "not checked"), ([0, 0, 0, 0, 2], "ok")])
def test_a_column_of_folds_hides_duplicates_unless_the_parts_share_one(folds, status):
    train = {"fold": [1, 2, 3] * 3, "smiles": ["CCO"] + ["CN"] * 8}
    found = audit(train, {"fold": folds, "smiles": ["CCO"] + ["CO"] * 4}).checks["duplicates"]
    assert found.status == status
    assert found.note.startswith('"fold" is different from part to part') == (status != "ok")


def test_a_hidden_duplicate_outweighs_the_checks_that_passed():
    data = ad.load({"n": [0, 1, 2, 3], "smiles": ["CCO"] * 4})
    found = ad.check(train=data.select([0, 1]), test=data.select([2, 3]), duplicates=True)
    assert found.checks["shared_rows"].status == "ok"
    assert not found.conclusive and found.verdict().startswith("DOUBTFUL")


def test_a_column_that_repeats_late_is_not_unique():
    train = {"n": [*range(1500), 0], "s": ["a"] * 1501}
    assert audit(train, {"n": [-1, -2], "s": ["a", "a"]}).checks["duplicates"].status == "ok"


def test_columns_that_are_all_unique_leave_nothing_to_compare():
    found = audit({"n": [0, 1], "s": ["a", "b"]}, {"n": [2, 3], "s": ["c", "d"]})
    assert found.checks["duplicates"].note.startswith('"n", "s" are unique')


def test_the_command_says_so_and_takes_the_columns(tmp_path, capsys):
    (tmp_path / "train.csv").write_text(",smiles,y\n0,CCO,1\n")
    (tmp_path / "test.csv").write_text(",smiles,y\n2,CCO,1\n")
    command = ["check", "--train", str(tmp_path / "train.csv"), "--test", str(tmp_path / "test.csv")]
    assert main([*command, "--duplicates", "--strict"]) == 1
    printed = capsys.readouterr().out
    assert "is unique in every row" in printed and "OK:" not in printed and "FAILED" not in printed
    assert (
        main([*command, "--duplicate-columns", "smiles"]) == 1
        and "FAILED: duplicates" in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("train", "test", "by", "note"),
    [
        (["a", "b"], [None, ""], ad.Similar.text("t"), 'no row of test has a text in "t"'),
        ([None, None], ["a", "b"], ad.Similar.text("t"), 'no row of train has a text in "t"'),
        (["a", "b"], ["a", "c"], ad.Similar.passages("t", within="p"), 'no row of train has a text in "p"'),
        (["a", None], ["", "c"], ad.Similar.text("t"), None),
        ([None, None], ["a", "c"], ad.Similar.passages("t", within="q"), None),
    ],
)
def test_a_part_without_any_text_is_not_checked(train, test, by, note):
    train, test = (
        {"t": train, "p": [None, None], "q": ["x", "y"]},
        {"t": test, "p": ["a", "c"], "q": ["", ""]},
    )
    found = audit(train, test, by).checks["duplicates"]
    assert (found.status, found.note) == ("not checked", note) if note else found.status == "ok"


@pytest.mark.slow
def test_a_column_without_any_text_proves_nothing_of_a_stored_split():
    data, by = ad.load({"n": range(6), "t": [""] * 6}), ad.Similar.text("t")
    keyed = data.with_duplicates(by).partition(test=0.5, seed=1).audit()
    for found in (keyed, data.kfold(2, seed=1).audit(duplicates=by)):
        assert found.checks["duplicates"].status == "not checked"
        assert 'has a text in "t"' in found.checks["duplicates"].note


def test_several_searches_at_once_are_refused():
    with pytest.raises(ad.InputError, match="must be one Similar"):
        audit({"t": ["a"]}, {"t": ["b"]}, [ad.Similar.text("t"), ad.Similar.passages("t")])
