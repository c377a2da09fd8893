import os
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aner_db.errors import InputError, LimitError
from aner_db.limits import Limits
from aner_db.sources import open_source, row_digests

ROWS = 1000
TABLE = pa.table(
    {
        "id": pa.array([f"r{row % 300}" for row in range(ROWS)]).dictionary_encode(),
        "a": np.arange(ROWS, dtype="f4"),
        "a.b": pa.array([row if row != 900 else None for row in range(ROWS)], pa.int16()),
        "tokens": [[5, 65535, 65536, 70000][: row % 5] for row in range(ROWS)],
    },
    metadata={"lab": "north"},
)
FEATURES = ("a", "a.b")


@pytest.fixture
def path(tmp_path):
    pq.write_table(TABLE, tmp_path / "t.parquet", row_group_size=128)
    return tmp_path / "t.parquet"


@pytest.mark.parametrize("keep", [(), ["ID", "a"]])
@pytest.mark.parametrize(
    "rows", [np.arange(0, ROWS, 3), np.arange(ROWS)[::-7], np.array([900, 0, 450, 900]), np.arange(0)]
)
def test_lazy_reads_equal_those_in_memory(path, monkeypatch, keep, rows):
    monkeypatch.setattr("aner_db.sources.batched_source.GATHERED_CELLS", 100)
    lazy = pickle.loads(pickle.dumps(open_source(path, keep=keep, limits=Limits(tensor_elements=1000))))
    held = open_source(TABLE)
    expected = held.matrix(FEATURES)[rows]
    assert lazy.sha256 == held.sha256
    assert lazy.table(rows).to_pydict() == TABLE.take(rows).to_pydict()
    assert lazy.keys("id").codes.tolist() == held.keys("id").codes.tolist()
    np.testing.assert_equal(lazy.take(FEATURES, rows), expected)
    np.testing.assert_equal(
        list(lazy.blocks(FEATURES, rows, 40)), [expected[i : i + 40] for i in range(0, len(rows), 40)]
    )
    np.testing.assert_equal(
        row_digests(lazy, TABLE.column_names, rows), row_digests(held, TABLE.column_names, rows)
    )
    np.testing.assert_equal(open_source(path, keep=keep).matrix(FEATURES), held.matrix(FEATURES))
    with pytest.raises(LimitError, match="tensor_elements"):
        lazy.matrix(FEATURES)


def test_a_changed_file_is_an_error_and_a_touched_one_is_not(path):
    source = open_source(path, keep=["id"])
    os.utime(path, (0, 0))
    assert source.numbers("a")[5] == 5
    pq.write_table(TABLE.set_column(1, "a", pa.array(np.ones(ROWS, "f4"))), path, row_group_size=128)
    for use in (
        lambda: source.matrix(FEATURES),
        source.table,
        lambda: list(source.blocks(FEATURES, [1], 9)),
        lambda: source.field("tokens").column,
    ):
        with pytest.raises(InputError, match="has changed"):
            use()
    path.unlink()
    assert len(source.keys("id").texts) == 300
    with pytest.raises(InputError, match="no file"):
        source.matrix(FEATURES)


@pytest.mark.parametrize("row", [-1, ROWS])
def test_a_row_outside_a_lazy_source_is_not_passed_over(path, row):
    with pytest.raises(IndexError, match="outside the source"):
        open_source(path).table(np.array([5, row]))


def test_export_keeps_the_schema(path, tmp_path):
    open_source(path).write(np.array([4, 900]), tmp_path / "out")
    assert pq.read_schema(tmp_path / "out").equals(pq.read_schema(path), check_metadata=True)
    assert pq.read_table(tmp_path / "out").to_pydict() == TABLE.take([4, 900]).to_pydict()


def test_a_folder_is_read_in_natural_order(tmp_path):
    for part in range(12):
        pq.write_table(
            pa.table({"x": pa.array([part], pa.int8() if part else pa.int64())}), tmp_path / f"p-{part}"
        )
    (tmp_path / "_SUCCESS").touch()
    assert open_source(tmp_path).sha256 == open_source({"x": range(12)}).sha256
    pq.write_table(pa.table({"y": [1]}), tmp_path / "other.parquet")
    with pytest.raises(InputError, match="different columns"):
        open_source(tmp_path)


def test_hive_partitions_are_untyped_columns(tmp_path):
    table = pa.table({"x": [1, 2, 3], "site": ["007", "7", "a/b"], "year": [2020, None, 2021]})
    pq.write_to_dataset(table, tmp_path / "set", ["site", "year"])
    source = open_source(tmp_path / "set")
    assert source.sha256 == open_source(table).sha256
    assert source.keys("site").values().tolist() == ["007", "7", "a/b"]
    source.write(np.arange(3), tmp_path / "out")
    assert open_source(tmp_path / "out").sha256 == source.sha256


def test_faults_are_named(path, save, tmp_path):
    with pytest.raises(InputError, match="not a readable Parquet"):
        open_source(save(path.read_bytes()[:-20], "cut"))
    with pytest.raises(LimitError, match="source_rows"):
        open_source(path, limits=Limits(source_rows=999))
    with pytest.raises(InputError, match="delimiter="):
        open_source(path, delimiter=";")
    pq.write_table(pa.table({"x": ["1", "2", "oops"]}), path)
    with pytest.raises(InputError, match='"oops" in row 2'):
        open_source(path).default_features(())
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no Parquet files"):
        open_source(tmp_path / "empty")


def test_a_wide_file_is_not_opened_for_each_column(tmp_path, monkeypatch):
    pq.write_table(pa.table({f"c{index}": ["01", "02"] for index in range(50)}), tmp_path / "wide")
    source, opened, real = open_source(tmp_path / "wide"), [], pq.ParquetFile
    monkeypatch.setattr(pq, "ParquetFile", lambda *a, **options: opened.append(1) or real(*a, **options))
    assert source.default_features(()) == ()
    assert source.matrix(source.column_names).sum() == 150
    assert len(opened) < 5
