import json

import pandas as pd
import polars as pl
import pytest

import aner_db as ad


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_parts_go_out_unchanged_beside_memberships_and_a_manifest(parts, db, fixtures, tmp_path):
    out = tmp_path / "a/b"
    written = db.export("main", out)
    assert (
        sorted(path.name for path in written)
        == names(out)
        == ["manifest.json", "memberships.parquet", "test.csv", "train.csv", "validation.csv"]
    )
    header, *source = (fixtures / "visits.csv").read_text().splitlines()
    joined = pl.read_csv(fixtures / "visits.csv").join(
        pl.read_parquet(out / "memberships.parquet"), left_on="visit", right_on="id"
    )
    for view in (parts.train(), parts.validation(), parts.test()):
        assert (out / f"{view.role()}.csv").read_text().splitlines() == [
            header,
            *(source[row] for row in view.row_ids()),
        ]
        assert sorted(joined.filter(role=view.role())["row_id"]) == view.row_ids().tolist()
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["name"], manifest["seed"], manifest["source_sha256"]) == (
        "main",
        42,
        parts.test().source_sha256(),
    )
    assert manifest["parts"][2] == {
        "file": "test.csv",
        "role": "test",
        "fold": None,
        "rows": 48,
        "fingerprint": parts.test().fingerprint(),
    }


def test_folds_of_a_frame_go_out_as_parquet(tmp_path):
    frame = pd.DataFrame({"k": range(10, 16), "x": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]})
    folds = ad.load(frame, id="k").select([5, 1, 2, 3]).kfold(2, seed=0, name="../../escape")
    folds.export(tmp_path / "out")
    assert names(tmp_path) == ["out"]
    memberships = pd.read_parquet(tmp_path / "out/memberships.parquet")
    for fold in folds:
        rows = fold.validation().row_ids()
        assert pd.read_parquet(tmp_path / f"out/fold_{fold.index}.parquet").equals(
            frame.iloc[rows].reset_index(drop=True)
        )
        assert memberships[memberships.fold == fold.index].id.tolist() == (rows + 10).tolist()


def test_leading_zeros_are_exported_unchanged(tmp_path):
    (tmp_path / "keys.csv").write_text("k;x\n007;1,10\n07;2,50\n7;3,00\n")
    with pytest.warns(ad.LeakageWarning, match="spelling of a number"):
        view = ad.load(tmp_path / "keys.csv", id="k")
    view.kfold(3, seed=0).export(tmp_path / "out")
    assert sorted(path.read_text() for path in tmp_path.glob("out/*.csv")) == [
        "k;x\n007;1,10\n",
        "k;x\n07;2,50\n",
        "k;x\n7;3,00\n",
    ]
    assert pd.read_parquet(tmp_path / "out/memberships.parquet").id.tolist() == ["007", "07", "7"]


def test_nothing_is_overwritten_unasked_and_no_stale_part_is_left(parts, visits, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "test.csv").write_text("precious")
    (out / "notes.txt").write_text("mine")
    with pytest.raises(ad.InputError, match='already holds "test.csv"'):
        parts.export(out)
    assert names(out) == ["notes.txt", "test.csv"] and (out / "test.csv").read_text() == "precious"
    parts.export(out, overwrite=True)
    ad.iris().split().export(out, overwrite=True)
    assert [name.partition(".")[0] for name in names(out)] == [
        "manifest",
        "memberships",
        "notes",
        "test",
        "train",
    ]


def test_an_export_never_removes_a_file_that_it_neither_wrote_nor_replaces(visits, tmp_path):
    (tmp_path / "test.csv").write_text("the official test set")
    with pytest.raises(ad.InputError, match="test.csv"):
        visits.partition(validation=0.2, seed=1).export(tmp_path, overwrite=True)
    assert (tmp_path / "test.csv").read_text() == "the official test set"


def test_an_export_never_replaces_its_source(tmp_path):
    (tmp_path / "train.csv").write_text("x\n1\n2\n")
    with pytest.raises(ad.InputError, match="its own source"):
        ad.load(tmp_path / "train.csv").partition(test=0.5, seed=0).export(tmp_path, overwrite=True)


def test_a_failed_export_leaves_no_file(parts, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("pyarrow.parquet.write_table", no_room)
    with pytest.raises(ad.InputError, match="No space left"):
        parts.export(tmp_path / "out")
    assert names(tmp_path / "out") == []
