import pickle
import unicodedata

import numpy as np
import pyarrow as pa
import pytest

from aner_db.errors import InputError, LeakageWarning
from aner_db.sources import KEY_TYPES, Keys, keys_from_values, open_source, require_unique, warn_of_lookalikes
from aner_db.sources.identity import numbering


def described(keys):
    return [(KEY_TYPES[kind], text) for kind, text in zip(keys.types, keys.texts.to_pylist(), strict=True)]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "07", "7"],
        ["1.10", "1.1", "1.100"],
        ["NA", "1", "null"],
        ["NA", "None"],
        ["1" * 25, "1" * 24 + "2"],
        [str(2**63), str(2**63 + 1)],
        ["1e3", "1000", "+1000"],
        ["0x10", "16"],
        ["-0", "0"],
        ["true", "True"],
        ["3", "1", "2"],
    ],
)
def test_delimited_keys_are_taken_as_typed(read, cells):
    keys = read("key,x\n" + "".join(f" {cell} ,1\n" for cell in cells * 2)).keys("key")
    assert described(keys) == [("untyped", cell) for cell in cells]
    assert keys.values().tolist() == cells * 2


def test_integers_and_strings_can_mix(read):
    values = [7, "7", "007", 7]
    lines = read('{"k": 7}\n{"k": "7"}\n{"k": "007"}\n{"k": 7}\n', "k.jsonl")
    for keys in (
        keys_from_values(values, "g"),
        keys_from_values(np.array(values, object), "g"),
        lines.keys("k"),
    ):
        assert described(keys) == [("integer", "7"), ("string", "7"), ("string", "007")]
        assert keys.values().tolist() == values


def test_missing_keys_give_one_error(read):
    pd = pytest.importorskip("pandas")
    columns = [
        [1, 1, 2, 2, None, np.nan],
        np.array([1, 1, 2, 2, np.nan, np.nan]),
        ["a", "a", "b", "b", "", pd.NA],
    ]
    columns += [pd.array([1, 1, 2, 2, None, None], "Int64"), pd.Categorical([*"aabb", None, None])]
    sources = [open_source({"k": column}) for column in columns] + [
        read('k,x\n1,0\n1,0\n2,0\n2,0\n,0\n" ",0\n')
    ]
    for source in sources:
        with pytest.raises(
            InputError, match='column "k" has 2 missing keys.\n  Found: no value in rows 4 and 5'
        ):
            source.keys("k")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, 2.0], "floats"),
        ([True, False], "booleans"),
        (["a", 1.5], "1.5 in row 1"),
        ([1, True], "true in row 1"),
        (["a", "b\0"], "NUL.*\n.*row 1"),
        (["é" * 512], "1,022 bytes"),
        ([2**63], "Int64"),
        ([-(2**63) - 1, "a"], "Int64"),
        ([b"\xff"], "not UTF-8"),
        (["\ud800"], "surrogate"),
        ([[1, 2], [3, 4]], "list"),
        ([object()], "cannot be used"),
        ("abc", "one value for each row"),
        (7, "one value for each row"),
    ],
)
def test_bad_keys(values, message):
    with pytest.raises(InputError, match=message):
        keys_from_values(values, "groups")


@pytest.mark.parametrize(
    "values",
    [[-(2**63), 2**63 - 1, 0], ["é" * 511], np.array([127, -128, 127], "i1"), np.array([9, 3], "u8")],
)
def test_keys_at_the_bounds(values):
    assert keys_from_values(values, "g").values().tolist() == list(values)


def test_an_accent_is_one_key_however_it_is_stored():
    assert keys_from_values(["José", unicodedata.normalize("NFD", "José")], "g").codes.tolist() == [0, 0]


@pytest.mark.parametrize(
    "spell", [int, lambda n: n * 10**12, "p{}".format, "patient {:012}".format, "{:070}".format]
)
@pytest.mark.parametrize("collide", [False, True])
def test_codes_follow_first_appearance(monkeypatch, spell, collide):
    for name, value in (("_SORTED_ROWS", 100), ("_SAMPLE_ROWS", 20), ("_BLOCK_ROWS", 64)):
        monkeypatch.setattr(numbering, name, value)
    if collide:
        monkeypatch.setattr(numbering, "mix", lambda words: words % 3 << 60)
        monkeypatch.setattr(numbering, "hash_bytes", lambda offsets, *_: np.diff(offsets).astype("u8") << 56)
    for most in (300, 10**6):
        values = [spell(n) for n in np.random.default_rng(1).integers(0, most, 2000).tolist()]
        codes = {}
        keys = keys_from_values(values, "g")
        assert keys.codes.tolist() == [codes.setdefault(value, len(codes)) for value in values]
        assert keys.values().tolist() == values


def test_take_pickle_and_immutability():
    given = np.array([5, 6, 7, 6])
    keys = keys_from_values(given, "g")
    given[:] = 0
    taken = pickle.loads(pickle.dumps(keys.take(np.array([3, 0, 1]))))
    assert (taken.codes.tolist(), taken.values().tolist(), len(taken.texts)) == ([0, 1, 0], [6, 5, 6], 2)
    assert taken.codes.dtype == np.int32 and not taken.codes.flags.writeable
    assert keys.values(np.array([2])).tolist() == [7]
    assert len(keys.take(np.array([], np.int64)).values()) == 0
    assert Keys(np.array([1, 0]), pa.array(["false", "true"]), [3, 3]).values().tolist() == [True, False]


def test_repeated_ids_are_named():
    require_unique(keys_from_values([7, "7"], "id"), "id")
    with pytest.raises(InputError, match='"a" in rows 0 and 2'):
        require_unique(keys_from_values(["a", "b", "a"], "id"), "id")


@pytest.mark.parametrize("values", [[7, "7"], ["p1", "P1"], ["É", "é"], ["a", "a "], ["a b", "a\xa0b"]])
def test_lookalikes_warn(values):
    with pytest.warns(LeakageWarning, match="differ only by"):
        warn_of_lookalikes(keys_from_values(values, "groups"), "groups")


def test_distinct_keys_do_not_warn(read):
    for values in ([7, "008"], ["Aa", "aB"], [1, 2], []):
        warn_of_lookalikes(keys_from_values(values, "groups"), "groups")
    warn_of_lookalikes(read("k\n1.0\n1.10\n1e3\n").keys("k"), "groups")


@pytest.mark.parametrize("cells", ["7.0\nNA\n8.0", "1.23457E+17\n12"])
def test_keys_that_went_through_a_float_warn(read, cells):
    with pytest.warns(LeakageWarning, match="saved as floats"):
        warn_of_lookalikes(read(f"k\n{cells}\n").keys("k"), "groups")


@pytest.mark.parametrize(
    ("cells", "values", "classes"),
    [
        ("10 2 1.0", [10, 2.0, 1], [1, 2, 10]),
        ("+1 -1", np.array([[1], [-1]]), [-1, 1]),
        ("9000000000 5", [[9_000_000_000], [5]], [5, 9_000_000_000]),
        ("TRUE false", [True, False], [False, True]),
        ("1 01", ["1", "01"], ["01", "1"]),
        ("b NA None", ["b", "NA", "None"], ["NA", "None", "b"]),
        ("None NA", pa.array(["None", "NA"]).dictionary_encode(), ["NA", "None"]),
    ],
)
def test_classes_are_sorted_and_typed_by_value(read, cells, values, classes):
    text, typed = read("y\n" + cells.replace(" ", "\n")).classes("y"), open_source({"y": values}).classes("y")
    assert repr(text.values(np.arange(len(classes))).tolist()) == repr(classes)
    assert (described(text), text.codes.tolist()) == (described(typed), typed.codes.tolist())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, None], "missing label"),
        ([1, 1.5], "target="),
        ([1, np.inf], "whole"),
        ([1, "a"], '1 in row 0 and "a" in row 1'),
        (np.eye(2), "one-hot"),
    ],
)
def test_bad_labels(values, message):
    with pytest.raises(InputError, match=message):
        open_source({"y": values}).classes("y")
