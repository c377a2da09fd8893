"""Columns that are easily misread, and requests whose error must name the real remedy."""

import datetime

import pandas as pd
import polars as pl
import pytest

import aner_db as ad

PRICES = [100 + row * 4 for row in range(30)]
DAYS = [datetime.date(2024, 1, 1 + row) for row in range(30)]


@pytest.mark.parametrize(
    ("values", "remedy"),
    [(PRICES, r"ad.Bins\(.*, 5\)"), (DAYS, "periods"), (list(map(str, DAYS)), "periods")],
)
def test_stratifying_by_a_measurement_names_the_remedy(values, remedy):
    view = ad.load({"x": range(30), "by": values})
    for split in (
        lambda: view.partition(test=0.2, seed=1, stratify="by"),
        lambda: view.kfold(3, seed=1, stratify="by"),
    ):
        with pytest.raises(ad.AnerError, match=remedy) as caught:
            split()
        assert 'column "by"' in str(caught.value) and "argmax" not in str(caught.value)


def test_the_remedies_for_a_price_work():
    with pytest.raises(ad.InfeasibleError, match="target="):
        ad.load({"price": PRICES}, label="price").partition(test=0.2, seed=1)
    assert (
        len(ad.load({"price": list(map(float, PRICES))}).partition(test=0.2, seed=1, stratify="price").test())
        == 6
    )


def test_a_repeated_id_names_the_file_and_the_column(save):
    with pytest.raises(ad.InputError, match=r'column "visit" of ".*data.csv" must be unique'):
        ad.load(save("visit,x\na,1\nb,2\na,3\n"), id="Visit")


@pytest.mark.parametrize("kind", ["dict", "pandas", "csv", "parquet"])
@pytest.mark.slow
def test_only_the_rows_of_a_view_need_keys(kind, save, tmp_path):
    columns = {
        "x": range(7),
        "p": [None, 1, 1, 2, 2, None, 3],
        "role": [None, *["train"] * 2, *["test"] * 2, None, "test"],
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "t.parquet")
    data = {
        "dict": columns,
        "pandas": pd.DataFrame(columns),
        "csv": save(pl.DataFrame(columns).write_csv()),
        "parquet": tmp_path / "t.parquet",
    }[kind]
    view = ad.load(data).select([4, 1, 3, 2]).with_groups("p")
    assert list(map(int, view.groups())) == [2, 1, 2, 1]
    assert view.partition(test=0.5, seed=1).audit().ok
    assert view.adopt("role").test().row_ids().tolist() == [3, 4]
    assert len(view.partition(test=0.5, seed=1, stratify="role", group_aware=False).test()) == 2
    with pytest.raises(ad.InputError, match=r"(?s)1 missing key.*row 5"):
        ad.load(data).select([5, 6]).with_groups("p")


def test_row_names_are_not_a_feature_in_silence(save):
    path = save('"","x","y"\n"1",5,"a"\n"2",6,"b"\n')
    for data, name in (
        (path, "Unnamed: 0"),
        (pd.read_csv(path), "Unnamed: 0"),
        ({"": [1, 2], "x": [5, 6], "y": ["a", "b"]}, ""),
    ):
        with pytest.warns(ad.LeakageWarning, match=rf'exclude=\["{name}"\]'):
            assert ad.load(data, label="y").feature_names() == [name, "x"]
        assert ad.load(data, exclude=[name]).feature_names() == ["x"]
        ad.load(data, features=[name])
        ad.load(data, id=name)
    ad.load(save('"","x"\n"Mazda",5\n"Fiat",6\n'))


@pytest.mark.parametrize(
    "cells", [["hi", [{"text": "ho"}]], [[{"content": "hi"}], [{"content": ["ho"]}]], ["hi", True]]
)
def test_a_mix_of_types_is_not_turned_into_text_in_silence(cells, save):
    path = save(pd.DataFrame({"content": cells}).to_json(orient="records", lines=True), "chat.jsonl")
    with pytest.warns(ad.LeakageWarning, match='"content".* JSON text'):
        ad.load(path)
    seen = []
    ad.load(path, exclude=["content"]).examples(
        "content", width=2, encode=lambda cell: seen.append(cell) or [1, 2]
    )
    assert seen == cells


@pytest.mark.parametrize("folder", ["run-2024-03-01T02:00:00", "s3:bucket", "why?#%20"])
def test_any_folder_takes_an_export(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = ad.load({"x": range(10)}).partition(test=0.2, seed=1).export(folder)
    assert [len(ad.load(file)) for file in files[:3]] == [8, 2, 10]
