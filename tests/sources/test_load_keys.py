"""The forms of groups= and id=: several, named, composite, nested and partly missing."""

import datetime as dt
import json
from dataclasses import asdict
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aner_db as ad
from aner_db import InputError, LeakageWarning
from aner_db.data.columns import Columns
from aner_db.data.context import LazySource, keys_at
from aner_db.data.keys import read_column_key, read_groups
from aner_db.facade import unwrap

VISITS = {
    "patient": ["a", "a", "b", "c"],
    "device": [1, 2, 2, 3],
    "site": ["n", "n", "s", "n"],
    "number": [1, 1, 1, 2],
    "x": [0.5, 1.5, 2.5, 3.5],
}


def values_of(keys, rows):
    return {key.name: keys_at(key.annotation, np.asarray(rows)).tolist() for key in keys}


def groups_of(data, **options):
    view = unwrap(ad.load(data, **options))
    return values_of(view.context.keys_of_groups, view.rows)


def regrouped(view, given, **options):
    view = unwrap(view)
    return read_groups(view.context.origin, given, view.row_set, view.rows, **options)


def test_a_list_names_several_keys_and_a_dict_names_any():
    assert groups_of(VISITS, groups=("Patient", "device")) == {k: VISITS[k] for k in ("patient", "device")}
    named = {
        "visit": ("site", "number"),
        "who": "patient",
        "lot": [7, 7, 8, 8],
        "both": ("site", np.ones(4, int)),
    }
    assert groups_of(VISITS, groups=named) == {
        "visit": ["(n, 1)", "(n, 1)", "(s, 1)", "(n, 2)"],
        "who": VISITS["patient"],
        "lot": [7, 7, 8, 8],
        "both": ["(n, 1)", "(n, 1)", "(s, 1)", "(n, 1)"],
    }
    data = ad.load(VISITS, groups=named, id=("patient", "device"))
    assert data.ids().tolist() == ["(a, 1)", "(a, 2)", "(b, 2)", "(c, 3)"]
    assert data.feature_names() == ["x"]
    assert ad.from_tensors([1, 2, 3], id=([1, 1, 2], list("aba"))).ids()[1] == "(1, b)"


def test_one_entry_for_each_row_is_the_keys_themselves():
    assert groups_of(VISITS, groups=["site", "site", "x", "x"]) == {"groups": ["site", "site", "x", "x"]}
    two = {"user": [1, 1], "item": [5, 6]}
    with pytest.warns(LeakageWarning, match="those are the keys themselves"):
        assert ad.load(two, id=("user", "item")).ids().tolist() == ["user", "item"]
    assert ad.load(two, id={"id": ("user", "item")}).ids().tolist() == ["(1, 5)", "(1, 6)"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": ["patient", "devcie"]}, 'did you mean "device"'),
        ({"groups": ["p", "q", "r"]}, "3 groups for 4 rows, and none names a column"),
        ({"groups": [1, 2]}, "2 groups for 4 rows"),
        ({"groups": ["patient", "PATIENT"]}, "named twice"),
        ({"groups": ["patient", ("site", "number")]}, "needs a name"),
        ({"groups": {}}, "names no key"),
        ({"groups": {1: "patient"}}, "the name of a key"),
        ({"groups": {"a": None}}, "one value for each row"),
        ({"groups": {"a": ("site", ["k" * 1020] * 4)}}, "more than 1,022 bytes"),
        ({"groups": "patient", "missing_groups": "drop"}, "missing_groups must be"),
        ({"groups": [1, None, 1, 2]}, 'missing_groups="alone"'),
        ({"id": ("site", "number")}, r'(?s)columns "site", "number".*"\(n, 1\)" in rows 0 and 1'),
        ({"id": ("site", [1, 2, None, 4]), "missing_groups": "alone"}, "1 missing key"),
        ({"id": {"a": "x", "b": "device"}}, "one id"),
        ({"id": [1, 2, 3, 4], "may_share": "id"}, "cannot name the id"),
        ({"id": "x2", "may_share": ["X2"]}, "cannot name the id"),
        ({"may_share": [1]}, "must be names"),
    ],
)
def test_bad_keys_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        ad.load(VISITS | {"x2": range(4)}, **options)


def test_composites_are_unambiguous():
    words = ["a", "b", "a b", "a, b", "a,", '"a', 'a"', '"a"', '", "', "(a", "a)", "a), (b"]
    pairs = [{"left": left, "right": right} for left in words for right in words]
    ids = ad.load(pairs, id=("left", "right")).ids()
    assert len(set(ids)) == len(pairs)
    assert ids[3] == '(a, "a, b")'


def test_a_composite_is_the_same_in_every_format(tmp_path):
    utc = pd.to_datetime(["2024-03-31 00:30", "2024-03-31 01:30:00.000000250"], utc=True, format="ISO8601")
    frame = pd.DataFrame(
        {
            "user": [1, 20],
            "at": utc.tz_convert("Europe/Paris"),
            "day": pd.to_datetime(["2024-01-01 00:00", "2024-01-02 10:00"]),
            "dose": [2.0, 0.25],
            "ok": [True, False],
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.assign(at=utc, user=frame.user.astype("category")).to_parquet(tmp_path / "t.parquet")
    frame.astype({"at": str}).to_json(tmp_path / "t.jsonl", orient="records", lines=True, date_format="iso")
    typed_otherwise = {
        "user": ["1", 20],
        "at": ["2024-03-30T19:30-05:00", "2024-03-31 01:30:00.00000025 UTC"],
        "day": [dt.date(2024, 1, 1), dt.datetime(2024, 1, 2, 10)],
        "dose": [Decimal("2.00"), Decimal("0.25")],
        "ok": ["TRUE", "FALSE"],
    }
    for data in (frame, typed_otherwise, *tmp_path.iterdir()):
        assert ad.load(data, id=tuple(frame), features=[]).ids().tolist() == [
            "(1, 2024-03-31 00:30:00Z, 2024-01-01, 2, true)",
            "(20, 2024-03-31 01:30:00.00000025Z, 2024-01-02 10:00:00, 0.25, false)",
        ]


def test_parts_that_merge_or_look_alike_are_doubts():
    for codes, words in ((["v", "1.1", "1.10"], "count as one"), (["v", "07", "7"], "count as different")):
        with pytest.warns(LeakageWarning, match=words):
            data = ad.load({"n": [1, 2, 3], "code": codes}, id=("n", "code"))
        assert [doubt.check for doubt in unwrap(data).context.doubts] == ["shared_rows"]
    assert ad.load({"n": [1, 1, 1], "at": [1.234, 1234, 2]}, id=("n", "at")).ids()[1] == "(1, 1234)"


def test_paths_lead_into_structs_maps_and_json(tmp_path):
    metas = [{"user": {"a.b": 7}}, {"user": {"a.b": 7}}, {"user": {"a.b": 8}}, {"user": None}, None]
    pq.write_table(pa.table({"meta": metas}), tmp_path / "t.parquet")
    (tmp_path / "t.jsonl").write_text("".join(json.dumps({"meta": meta}) + "\n" for meta in metas))
    as_map = pa.array(metas, pa.map_(pa.string(), pa.struct({"a.b": pa.int64()})))
    forms = [metas, as_map, [meta and json.dumps(meta) for meta in metas], [*metas[:4], "none"]]
    for data in (*tmp_path.iterdir(), *({"meta": form} for form in forms)):
        found = groups_of(data, groups="Meta.user.a.b", missing_groups="alone", exclude="meta")
        assert found == {"meta.user.a.b": [7, 7, 8, None, None]}
        with pytest.raises(InputError, match=r'(?s)no field "usr".*the fields "user"'):
            ad.load(data, groups="meta.usr", missing_groups="alone")
    assert groups_of({"m": [{"u": 1}] * 2, "m.u": [2, 2]}, groups="m.u") == {"m.u": [2, 2]}
    with pytest.raises(InputError, match=r'(?s)is not JSON.*"a" in row 0'):
        ad.load(VISITS, groups="patient.name")
    with pytest.raises(InputError, match='no column "device.name"'):
        ad.load(VISITS, groups="device.name")


def test_missing_keys_make_a_partial_annotation(save):
    frame = pd.DataFrame({"p": [1, None, 1, 2], "s": ["a", "a", "a", ""], "none": None, "whole": 3.0})
    named = {"p": "p", "both": ("p", "s"), "none": "none", "whole": "whole"}
    keys = unwrap(ad.load(frame, groups=named, missing_groups="alone")).context.keys_of_groups
    assert [key.annotation.row_set.row_ids().tolist() for key in keys] == [
        [0, 2, 3],
        [0, 2],
        [],
        [0, 1, 2, 3],
    ]
    assert [key.is_partial for key in keys] == [True, True, True, False]
    assert values_of(keys[:2], range(4)) == {"p": [1, None, 1, 2], "both": ["(1, a)", None, "(1, a)", None]}
    path = save("p,x\n1,5\nNA,6\n1,7\n,8\n")
    assert groups_of(path, groups="p", missing="NA", missing_groups="alone") == {"p": ["1", None, "1", None]}


@pytest.mark.slow
def test_all_that_was_declared_is_registered():
    options = {"groups": {"p": [1, None, 1, 2], "none": [None] * 4}, "missing_groups": "alone"}
    db = ad.connect()
    ad.load(VISITS, multilabel="site", registry=db, **options)
    assert db.sql("SELECT count(*) AS n FROM annotations").to_pylist() == [{"n": 2}]


def test_a_view_takes_arrays_in_its_order_and_needs_only_its_own_keys():
    view = ad.load(VISITS | {"gap": [5, None, 5, 6]}).select([3, 0, 2])
    given = {"lot": ["p", "q", "p"], "gap": "gap", "mixed": ("site", np.array([1, 1, 2]))}
    grouping = regrouped(view, given)
    assert values_of(grouping.keys, [3, 0, 2]) == {
        "lot": ["p", "q", "p"],
        "gap": [6, 5, 5],
        "mixed": ["(n, 1)", "(n, 1)", "(s, 2)"],
    }
    assert grouping.request == {"gap": ("gap",)} and not any(key.is_partial for key in grouping.keys)
    partial = regrouped(view, [4, None, 4], missing_groups="alone")
    assert values_of(partial.keys, [3, 0, 2]) == {"groups": [4, None, 4]} and partial.keys[0].is_partial
    with pytest.raises(InputError, match="each of 3 rows"):
        regrouped(view, [1, 1])
    inner = unwrap(view)
    source = inner.context.origin.source
    assert keys_at(read_column_key(source, "gap", inner.row_set), inner.rows).tolist() == [6, 5, 5]
    whole = unwrap(ad.load(VISITS | {"gap": [5, None, 5, 6]}, groups="site")).context.groups
    assert read_column_key(source, "site", inner.row_set).fingerprint == whole.fingerprint
    assert regrouped(view, "site").keys[0].annotation.fingerprint == whole.fingerprint
    unread = LazySource(source.sha256, 4, ad.Limits())
    assert read_groups(unread, ["p", "q", "p"], inner.row_set, inner.rows).request is None


def test_keys_outside_a_view_give_no_warning_but_may_look_alike():
    view = ad.load({"p": ["a", "a", "A", "b"]}).select([0, 1, 3])
    assert regrouped(view, "p").keys[0].annotation.may_look_alike
    with pytest.warns(LeakageWarning, match='the key "one" keeps nothing together'):
        regrouped(view, {"p": "p", "one": [1, 2, 3]})


def test_keys_that_look_alike_warn_at_load():
    with pytest.warns(LeakageWarning, match='the key "ward" has values that differ only'):
        ad.load(VISITS, groups={"patient": "patient", "ward": ["a", "A", "b", "b"]})


def test_series_in_a_dict_must_share_an_index():
    keys = pd.Series([1, 1, 2, 2])
    with pytest.raises(InputError, match="another order"):
        ad.from_tensors(
            np.arange(4), groups={"a": keys.set_axis(list("wxyz")), "b": keys.set_axis(list("zyxw"))}
        )
    with pytest.raises(InputError, match="another order"):
        regrouped(ad.load(pd.DataFrame(VISITS)), {"a": keys[::-1]})


def test_a_column_key_with_an_unrelated_index_warns():
    columns = {"x": pd.Series([1, 2]), "y": pd.Series([3, 4]), "user": pd.Series([5, 5], list("ab"))}
    view = unwrap(ad.load(columns, exclude="user"))
    with pytest.warns(LeakageWarning, match="matched by position"):
        read_column_key(view.context.origin.source, "user", view.row_set)


def test_may_share_is_sorted_and_spelled_as_the_keys_are():
    options = {"groups": ["patient", "device"], "time": "number", "time_end": "device"}
    terms = unwrap(
        ad.load(VISITS, may_share=["ward", "Patient", "patient", "device"], **options)
    ).context.terms
    assert terms == tuple(("may_share", name, None) for name in ("device", "patient", "ward"))
    terms = unwrap(ad.load(VISITS, time="number", time_end="device", may_share="device")).context.terms
    assert terms == (("may_share", "number", None),)


def test_columns_survive_json_and_load_the_same_way():
    table = VISITS | {"meta": [{"u": 1}] * 4, "at": ["1/2/2024"] * 4, "tags": list("abab"), "n": range(4)}
    options = {
        "groups": {"visit": ("site", "number"), "meta.u": "meta.u"},
        "id": ("patient", "device"),
        "time": "at",
        "time_format": "%d/%m/%Y",
        "may_share": "visit",
        "missing_groups": "alone",
        "multilabel": "tags",
        "separator": ";",
        "weight": "n",
    }
    data = ad.load(table, **options)
    columns = unwrap(data).context.columns
    assert Columns.from_details(json.loads(json.dumps(asdict(columns)))) == columns
    assert (columns.group_title, columns.id_title) == ("visit=(site, number), meta.u", "(patient, device)")
    two_rows = ad.load({name: values[:2] for name, values in table.items()}, **columns.load_options())
    assert unwrap(two_rows).context.columns == columns
    regrouping = columns.with_groups(regrouped(data, "patient"))
    assert ad.load(table, **regrouping.load_options()).feature_names() == ["x"]
    released = {"label": "y", "target": None, "groups": "p", "id": "n", "features": ["x"], "exclude": []}
    old = Columns.from_details(released)
    assert old.load_options() == {"label": "y", "groups": "p", "id": "n", "features": ("x",)}
    assert (old.group_title, old.id_title) == ("p", "n")
