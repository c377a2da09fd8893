"""Folders, lists and patterns of files."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import aner_db as ad
from aner_db.sources import open_source, reopen_source

FRAME = pd.DataFrame({"k": ["1", "2", "007", "4", "é", "6"], "x": [1, 2, 3, 4, 5.5, 6]})
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
}


def write_parts(folder, kind):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"part-{number}.{kind}" for number in (1, 2, 10)]
    for index in (2, 0, 1):
        WRITERS[kind](FRAME[2 * index : 2 * index + 2], paths[index])
    return paths


@pytest.mark.parametrize("kind", WRITERS)
def test_several_files_are_one_table(kind, tmp_path):
    folder = tmp_path / "run[1]"
    paths = write_parts(folder, kind)
    (folder / "_SUCCESS").touch()
    for data in (paths, set(paths), folder.glob("part-*"), folder / "*", str(folder / "**" / f"p*.{kind}")):
        source = open_source(data)
        assert source.sha256 == open_source(FRAME).sha256
    assert str(tmp_path) not in json.dumps(source.read_options)
    assert open_source(paths[::-1]).keys("k").values().tolist() == ["é", "6", "007", "4", "1", "2"]
    source.write(np.array([4, 0]), tmp_path / "out")
    assert source.suffix == f".{kind}"
    assert open_source(tmp_path / "out").sha256 == open_source(FRAME.iloc[[4, 0]]).sha256


@pytest.mark.parametrize("kind", WRITERS)
def test_different_columns_are_refused(kind, tmp_path):
    paths = write_parts(tmp_path, kind)
    WRITERS[kind](FRAME.rename(columns={"x": "z"}), paths[2])
    with pytest.raises(ad.InputError, match='(?s)different columns.*"x", "z".*part-1\\..*part-10'):
        open_source(paths)


@pytest.mark.parametrize(
    ("kind", "name"), [("parquet", "data"), ("parquet", "data/*"), ("csv", "data/*.csv")]
)
@pytest.mark.slow
def test_a_split_remembers_its_files(kind, name, tmp_path):
    paths = write_parts(tmp_path / "old" / "data", kind)
    view = ad.load(tmp_path / "old" / name, registry=tmp_path / "old" / "study.duckdb")
    test = view.partition(test=0.5, seed=1, name="main").test()
    shutil.copy(paths[0], paths[0].with_stem("part-0"))
    expected = test.features().tolist()
    (tmp_path / "old").rename(tmp_path / "new")
    db = ad.connect(tmp_path / "new" / "study.duckdb")
    assert db.split("main").test().features().tolist() == expected
    moved = (tmp_path / "new" / "data").rename(tmp_path / "moved")
    for data in (moved, [moved / path.name for path in paths], moved / "part-[12]*"):
        assert db.split("main", data=data).test().features().tolist() == expected
    with pytest.raises(ad.InputError, match="no file .*part-1"):
        db.split("main").test().features()


def test_a_folder_may_be_merged_into_one_file(tmp_path):
    paths = write_parts(tmp_path, "parquet")
    source = open_source(tmp_path)
    for path in paths:
        path.unlink()
    FRAME.to_parquet(tmp_path / "all.parquet", index=False)
    assert source.numbers("x").tolist() == FRAME.x.tolist()
    assert reopen_source(tmp_path, source.read_options, sha256=source.sha256).sha256 == source.sha256


def test_a_real_name_wins_over_a_pattern(save):
    save("x\n1\n", "a1.csv")
    assert open_source(save("x\n2\n", "a[1].csv")).numbers("x").tolist() == [2]


def test_a_pattern_keeps_the_columns_of_folder_names(tmp_path):
    FRAME.assign(site=list("aaabbb")).to_parquet(tmp_path, partition_cols=["site"])
    assert open_source(tmp_path / "site=*").sha256 == open_source(tmp_path).sha256
    assert open_source(tmp_path / "site=[b]" / "*").keys("site").values().tolist() == list("bbb")


def test_files_that_are_written_differently(save, tmp_path):
    first = save("k,x\né,1\n".encode("cp1252"), "a.csv")
    for other, suffix in (("x;k\n2;ж\n", ".parquet"), ("k,x\r\nж,2", ".csv")):
        source = open_source([first, save(other, "b.csv")])
        source.write(np.arange(2), tmp_path / "out")
        assert source.suffix == suffix
        assert open_source(tmp_path / "out").table().to_pydict() == {"k": ["é", "ж"], "x": [1, 2]}
    sparse = [save('{"x": 1}\n{"x": 2, "note": "a"}', "a.jsonl"), save('[{"x": 3}]', "b.json")]
    open_source(sparse).write(np.arange(3), tmp_path / "out")
    assert open_source(tmp_path / "out").table()["note"].to_pylist() == [None, "a", None]


def test_faults_are_named(save, tmp_path):
    one, other = save("x\n1\n2\n", "a.csv"), save("x\n3\n?\n", "b.csv")
    with pytest.raises(ad.InputError, match='"\\?" in line 3 of "b.csv"'):
        open_source([one, other]).default_features(())
    for data, message in (
        ([one, tmp_path / "." / "a.csv"], "named twice"),
        ([one, save('{"x": 1}', "c.jsonl")], "several formats"),
        ([one, tmp_path / "none.csv"], "no file"),
        (tmp_path / "*.tsv", "none matches"),
        ([], "no rows"),
    ):
        with pytest.raises(ad.InputError, match=message):
            open_source(data)
    with pytest.raises(ad.LimitError, match="source_rows"):
        open_source([one, other], limits=ad.Limits(source_rows=3))


def test_an_export_may_lie_beside_the_files_but_not_replace_one(save, tmp_path):
    parts = ad.load([save("x\n1\n2\n", "train.csv"), save("x\n3\n4\n", "b.csv")]).partition(test=0.5, seed=1)
    parts.export(tmp_path / "out")
    with pytest.raises(ad.InputError, match="its own source"):
        parts.export(tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("mark", "kind"),
    [
        ("metadata/00001-5f.metadata.json", "Iceberg"),
        ("metadata/v2.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_delta_log/0.json", "Delta"),
        ("snapshot/snapshot-1", "Paimon"),
    ],
)
def test_tables_that_keep_old_files_are_refused(mark, kind, tmp_path):
    table = tmp_path / "table"
    paths = write_parts(table / "data" / "site=a", "parquet")
    (table / mark).parent.mkdir()
    (table / mark).touch()
    for data in (tmp_path, table, table / "data", paths[0].parent, table / "**" / "*.parquet"):
        with pytest.raises(ad.InputError, match=f"{kind} table"):
            open_source(data)
    assert open_source(paths).row_count == 6
