import hashlib
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from aner_db.errors import InputError, LeakageWarning, LimitError
from aner_db.limits import Limits
from aner_db.sources import (
    CATALOGUE_LABELS,
    catalogue_source,
    catalogue_test_rows,
    open_source,
    reopen_source,
    tensor_source,
)


def test_changing_the_callers_data_changes_nothing():
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    values, tokens = np.arange(4.0), [[1], [2], [3], [4]]
    coded = pa.DictionaryArray.from_arrays(pa.array([0, 1, 2, 3]), pa.array(values))
    tables = [{"x0": values}, pa.table({"x0": values}), pa.table({"x0": coded}), pl.DataFrame({"x0": values})]
    sources = [
        *map(open_source, tables),
        open_source(pd.DataFrame({"x0": values}, copy=False)),
        tensor_source(values),
    ]
    listed = open_source({"t": tokens})
    values[:], tokens[0][0] = -1, -1
    for source in sources:
        matrix = pickle.loads(pickle.dumps(source)).matrix(("x0",))
        assert matrix.ravel().tolist() == [0, 1, 2, 3]
        assert not matrix.flags.writeable and matrix.flags.c_contiguous
        assert source.read_options is None
    assert listed.table()["t"][0].as_py() == [1]


@pytest.mark.parametrize(
    ("table", "dtype"),
    [
        ({"a": [0, 255], "b": [True, False]}, "u1"),
        ({"a": [0, 255], "b": [-1, 0]}, "i2"),
        ({"a": [1, None]}, "f4"),
        ({"a": [2**24 + 1, None]}, "f8"),
        ({"a": [2**53 + 1, 0]}, "i8"),
        ({"a": np.float32([0.1, 2]), "b": [1, 2]}, "f4"),
        ({"a": [0.1, 2]}, "f8"),
    ],
)
def test_matrices_are_compact_and_exact(table, dtype):
    source = open_source(table)
    matrix = source.matrix(tuple(table))
    assert matrix.dtype == dtype and source.matrix(tuple(table)) is matrix
    np.testing.assert_equal(
        matrix.T.tolist(), [[np.nan if v is None else v for v in c] for c in table.values()]
    )


def test_rows_can_be_taken_past_the_limit():
    matrix, names, rows = np.arange(30).reshape(10, 3), ("x2", "x0"), np.array([9, 0, 4])
    limits = Limits(tensor_elements=10)
    for source in (
        tensor_source(matrix, limits=limits),
        open_source({"x0": matrix[:, 0], "x2": matrix[:, 2]}, limits=limits),
    ):
        assert source.take(names, rows).tolist() == [[29, 27], [2, 0], [14, 12]]
        assert [block.tolist() for block in source.blocks(names, rows, 2)] == [[[29, 27], [2, 0]], [[14, 12]]]
        assert source.take((), rows).shape == (3, 0)
        with pytest.raises(LimitError):
            source.matrix(names)
        with pytest.raises(LimitError):
            source.take(names, np.arange(6))


def test_numbers_and_floats():
    source = open_source({"whole": [1.0, None], "part": [1, 0.5], "word": ["a", "b"], "lists": [[1], []]})
    assert [source.is_float(name) for name in source.column_names] == [False, True, False, False]
    assert source.default_features({"part", None}) == ("whole",)
    for name in ("word", "lists"):
        with pytest.raises(InputError, match="not numeric"):
            source.numbers(name)


def test_tensors_are_flattened_and_keep_their_dtype(tmp_path):
    given = np.asfortranarray(np.arange(12, dtype="f4").reshape(2, 3, 2))
    source = tensor_source(given, [["a"], ["b"]], target=[0.5, 1])
    assert source.column_names == ("x0", "x1", "x2", "x3", "x4", "x5", "label", "target")
    matrix = source.matrix(source.column_names[:6])
    assert (matrix.dtype, matrix.ravel().tolist()) == (np.float32, list(range(12)))
    source.write(np.arange(2), tmp_path / "out")
    assert (open_source(tmp_path / "out").sha256, source.suffix) == (source.sha256, ".parquet")
    np.testing.assert_equal(tensor_source([[1, None]]).matrix(("x0", "x1")), [[1, np.nan]])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tensor_source([[1], [2, 3]]), "equal length"),
        (lambda: tensor_source([["a"]]), "must be numbers"),
        (lambda: tensor_source([1, 2], [1]), "differ in length"),
        (lambda: tensor_source(np.zeros((0, 3))), "no rows"),
        (lambda: tensor_source(5), "array of rows"),
        (lambda: open_source({"a": [1], "b": [1, 2]}), "differ in length"),
        (lambda: open_source({"a": []}), "no rows"),
        (lambda: open_source({}), "no columns"),
        (lambda: open_source({1: [1], "1": [2]}), "repeated column names"),
        (lambda: open_source(np.eye(2)), "from_tensors"),
        (lambda: open_source({"a": [1]}, header=False), "does not apply"),
        (lambda: open_source("no such file.csv"), "no file"),
        (lambda: reopen_source(None, None), "cannot be read again"),
        (lambda: catalogue_source("cifar"), "iris"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_huge_broadcast_array_is_not_copied():
    with pytest.raises(LimitError, match="tensor_elements"):
        tensor_source(np.broadcast_to(0.0, (10**8, 1000)))


def test_exporting_mixed_keys_warns(tmp_path):
    with pytest.warns(LeakageWarning, match="exported as text"):
        open_source({"k": [7, "7"]}).write(np.arange(2), tmp_path / "out")


def test_pandas_bins_are_classes_that_export(tmp_path):
    source = open_source({"bin": pytest.importorskip("pandas").cut([1, 9], [0, 5, 10])})
    source.write(np.arange(2), tmp_path / "out")
    assert open_source(tmp_path / "out").classes("bin").values().tolist() == ["(0, 5]", "(5, 10]"]


def test_threads_share_a_source():
    source = open_source({"a": np.arange(50_000), "b": np.arange(50_000) * 0.5})
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda row: source.take(("a", "b"), np.array([row])).tolist(), range(64))
    assert list(found) == [[[row, row / 2]] for row in range(64)]


@pytest.mark.parametrize(
    ("name", "counts", "pinned"),
    [("iris", [10, 10, 10], "db8bd93fa0d4"), ("wine", [12, 14, 10], "4fc02b99b4c9")],
)
def test_the_catalogue(name, counts, pinned):
    source, rows = catalogue_source(name), catalogue_test_rows(name)
    labels = source.classes(CATALOGUE_LABELS[name]).codes
    assert np.bincount(labels[rows]).tolist() == counts and (np.diff(rows) > 0).all()
    assert hashlib.sha256(str(rows.tolist()).encode()).hexdigest()[:12] == pinned
    assert reopen_source(source.path, source.read_options).sha256 == source.sha256
    original = getattr(pytest.importorskip("sklearn.datasets"), f"load_{name}")()
    np.testing.assert_equal(source.matrix(source.default_features([CATALOGUE_LABELS[name]])), original.data)
    np.testing.assert_equal(labels, original.target)


def test_pandas_is_not_imported(fixtures, tmp_path):
    script = """if True:
        import sys
        from aner_db.sources import *
        tensor_source([[1.5], [2]], [0, 1]).classes("label")
        assert not {"pyarrow.compute", "pyarrow.csv", "pyarrow.parquet"} & set(sys.modules)
        open_source({"patient": ["a"], "dx": [True], "t": [[1]]}).write([0], sys.argv[1])
        for path in sys.argv[1:]:
            source = open_source(path)
            warn_of_lookalikes(source.keys("patient"), "groups")
            source.classes("dx").values(), source.matrix(source.default_features(()))
            row_digests(source, source.column_names, [0])
        assert not {"pandas", "polars"} & set(sys.modules)
    """
    files = [fixtures / "files" / f"visits.{suffix}" for suffix in ("csv", "jsonl")]
    subprocess.run([sys.executable, "-c", script, tmp_path / "t.parquet", *files], check=True)
