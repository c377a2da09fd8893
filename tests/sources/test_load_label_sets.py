"""multilabel= in its three forms, and weight=."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import aner_db as ad
from aner_db import InputError, LeakageWarning
from aner_db.facade import unwrap
from aner_db.records.keys import Annotation
from aner_db.records.label_sets import LabelSets

DATA = Path(__file__).parents[3] / "shared" / "data" / "multilabel"
LISTS = [["b", "a"], [], ["\xe9"], ["a", "b"]]
MATRIX = [[1, 1, 0], [0, 0, 0], [0, 0, 1], [1, 1, 0]]


def sets_of(data, multilabel="tags", **options):
    return unwrap(ad.load(data, multilabel=multilabel, **options)).context.label_sets


def test_every_form_gives_one_annotation(tmp_path):
    columns = pd.DataFrame(MATRIX, columns=["a", "b", "\xe9"]).astype({"a": bool, "b": float})
    columns.to_csv(tmp_path / "columns.csv", index=False)
    columns.to_parquet(tmp_path / "columns.parquet")
    pd.DataFrame({"tags": LISTS, "n": range(4)}).to_csv(tmp_path / "printed.csv", index=False)
    texts = ["b|a", None, " e\u0301 |", "a| b|a"]
    forms = [
        texts,
        pd.Categorical(texts),
        LISTS,
        ["b|a", None, "\xe9", ["a", "b", None]],
        list(map(json.dumps, LISTS)),
    ]
    found = [sets_of({"tags": form}) for form in forms]
    found += [sets_of(data, ["\xe9", "b", "a"]) for data in (columns, *tmp_path.glob("columns.*"))]
    found += [sets_of(columns, given) for given in (columns.columns, columns, list(map(set, LISTS)))]
    found += [sets_of(tmp_path / "printed.csv"), sets_of({"m": [{"t": tags} for tags in LISTS]}, "m.t")]
    found += [sets_of({"tags": ["b, a", "", "\xe9", "a,b"]}, separator=",")]
    for sets in found:
        assert sets.annotation.texts.to_pylist() == ['["a","b"]', "[]", '["\xe9"]']
        assert sets.annotation.codes.tolist() == [0, 1, 2, 0]
        assert (sets.starts.tolist(), sets.members.tolist()) == ([0, 2, 2, 3], [0, 1, 2])
        assert sets.classes.values().tolist() == ["a", "b", "\xe9"]
        assert sets.matrix(np.array([2, 1, 0])).tolist() == MATRIX[2::-1]
    assert (sets.starts.dtype, sets.members.dtype) == (np.int64, np.int32)
    assert ad.load(columns, multilabel=["a", "b"]).feature_names() == ["\xe9"]


def test_integers_sort_by_value(save):
    from_file = save("n;tags\n1;10,2\n2;2\n3;\n")
    found = [sets_of(from_file, separator=","), sets_of({"tags": [[10, 2], [2], None]})]
    for sets in (*found, sets_of({"tags": [[10.0, 2.0], [2.0], []]})):
        assert sets.classes.values().tolist() == [2, 10]
        assert (sets.annotation.texts[0].as_py(), sets.members.tolist()) == ('["10","2"]', [0, 1, 0])
    sets = unwrap(ad.from_tensors(np.arange(12), multilabel=np.eye(12))).context.label_sets
    assert np.array_equal(sets.matrix(np.arange(12)), np.eye(12))


@pytest.mark.parametrize("labels", [[",", "]", "[", "a,b", "x"], ['","', '"', "\\", "a\nb", 'a",']])
def test_sets_are_rebuilt_from_their_annotation(labels):
    matrix = np.random.default_rng(0).random((40, 5)) < 0.4
    lists = [[label for label, is_set in zip(sorted(labels), row, strict=True) if is_set] for row in matrix]
    stored = sets_of({"tags": lists}).annotation
    assert [json.loads(stored.texts[code].as_py()) for code in stored.codes] == lists
    sliced = pa.array(["x", *stored.texts.to_pylist()], pa.large_string())[1:]
    sets = LabelSets.of(Annotation(stored.row_set, stored.codes, sliced, stored.types))
    assert sets.classes.texts.to_pylist() == sorted(labels)
    assert np.array_equal(sets.matrix(np.arange(40)), matrix)
    assert sets.matrix(np.arange(0)).shape == (0, 5)


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        (["a,b", "c"], 'separator=","'),
        (["a b", "a"], 'separator=" "'),
        (["[a, b]", "[c]"], "keep the brackets"),
        (["Mass|mass", "x"], "differ only by"),
        ([[0, 1, 1], [1, 0, 0]], "a 0 or 1 for each class"),
    ],
)
def test_labels_that_may_be_misread_warn(tags, words):
    with pytest.warns(LeakageWarning, match=words):
        sets_of({"tags": tags})


def test_what_is_clear_does_not_warn(save):
    assert len(sets_of({"tags": ["No Finding", "Mass"]}).classes) == 2
    assert len(sets_of({"tags": ["a,b", "c"]}, separator="|").classes) == 2
    assert len(sets_of({"tags": ["a,b|c", "c"]}).classes) == 2
    path = save("n,tags\n1,a|b\n2,NA\n")
    assert len(sets_of(path, missing="NA").classes) == 2
    with pytest.warns(LeakageWarning, match="may mean missing"):
        sets_of(path)
    with pytest.warns(LeakageWarning, match=r'(?s)no row has 1 label.*"b"'):
        assert len(sets_of({"a": [0, 1], "b": [0, 0]}, ["a", "b"]).classes) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"multilabel": "tags", "label": "a"}, "not both"),
        ({"separator": "|"}, "no effect without multilabel"),
        ({"multilabel": "tags", "separator": ""}, "separator must be"),
        ({"multilabel": ["a"], "separator": ","}, "no effect"),
        ({"multilabel": [["a"], []], "separator": ","}, "no effect"),
        ({"multilabel": []}, "at least one column"),
        ({"multilabel": ["a", "A"]}, "each once"),
        ({"multilabel": ["a", "unsure"]}, "must be 0 or 1.*-1 in row 1"),
        ({"multilabel": ["a", "gap"]}, "must be 0 or 1.*row 0"),
        ({"multilabel": ["tags"]}, "pass its name alone"),
        ({"multilabel": ["a"], "features": ["a"]}, "cannot be a feature"),
        ({"multilabel": [[1], [0.5]]}, "neither text nor an integer.*row 1"),
        ({"multilabel": [["a"], [True]]}, "neither text nor an integer.*row 1"),
        ({"multilabel": [[True], [False]]}, "neither text nor an integer"),
        ({"multilabel": [[], []]}, "no row a label"),
        ({"multilabel": [["a"], ["b\0"]]}, "NUL.*row 1"),
        ({"multilabel": [["a"]]}, "1 rows of labels for 2 rows"),
        ({"multilabel": np.ones((3, 2))}, "3 rows of labels for 2 rows"),
        ({"weight": "unsure"}, "negative.*-1 in row 1"),
        ({"weight": "gap"}, "1 missing weight"),
        ({"weight": "tags"}, 'not a number.*"a|b" in row 0'),
        ({"weight": [True, False]}, "not a number"),
        ({"weight": [1, 0.5]}, "not a whole number.*row 1"),
        ({"weight": [1, np.inf]}, "not a whole number"),
        ({"weight": [0, 0]}, "no weight above 0"),
        ({"weight": [2**53 - 1, 1]}, r"2\*\*53"),
        ({"weight": [2**63 - 1] * 2}, r"2\*\*53"),
    ],
)
def test_bad_labels_and_weights_are_refused(options, words):
    with pytest.raises(InputError, match=f"(?s){words}"):
        ad.load({"tags": ["a|b", "c"], "a": [0, 1], "unsure": [1, -1], "gap": [None, 1]}, **options)


def test_weights_are_whole_numbers_of_any_type():
    for form in ([0, 7], [0.0, 7.0], np.uint8([0, 7]), ["00", "07"], [Decimal(0), Decimal("7.0")]):
        data = ad.load({"Tokens": form, "x": [1, 2]}, weight="tokens")
        kind, name, annotation, _ = unwrap(data).context.weights
        assert (kind, name, annotation.unit) == ("weight", "Tokens", "integer")
        assert (annotation.numbers.dtype, annotation.numbers.tolist()) == (np.int64, [0, 7])
        assert data.feature_names() == ["x"]
    assert unwrap(ad.from_tensors([1, 2], weight=[2**53 - 2, 1])).context.weights.name == "weight"


@pytest.mark.slow
@pytest.mark.skipif(not DATA.exists(), reason="needs ../shared/data")
@pytest.mark.parametrize("name", ["enron", "goemotions", "jamendo_mood", "delicious"])
def test_real_labels_agree_with_python(name):
    cells = pd.read_csv(DATA / f"{name}.csv.gz", keep_default_na=False)["labels"]
    sets = sets_of(DATA / f"{name}.csv.gz", "labels", registry=ad.connect())
    classes = sets.classes.values()
    found = [classes[row == 1].tolist() for row in sets.matrix(np.arange(len(cells)))]
    assert found == [sorted(set(cell.split("|")) - {""}) for cell in cells]
