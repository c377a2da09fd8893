import numpy as np
import pyarrow as pa
import pytest
from brute_force_duplicates import assert_every_search_agrees, listed, view_of

import aner_db as ad
from aner_db.data import duplicates
from aner_db.data.similar import Similar
from aner_db.facade import unwrap
from aner_db.similarity import vectors

MATRIX = np.array([[1, 2, 3], [3, -1, 0], [2, 4, 6.1], [-1, -2, -3]])


def found_in(view, column="v", **options):
    return listed(duplicates.pairs(view, None, Similar.vectors(column, **options)))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 30))])
def test_vectors_equal_brute_force(monkeypatch, seed):
    monkeypatch.setattr(vectors, "_TILE", 16)
    draws, threshold = np.random.default_rng(seed), [0.95, 0.5, 1, 0.8, 0.999][seed % 5]
    matrix = draws.integers(-3, 4, (90, 2 + seed % 3)).astype([np.float32, np.float64][seed % 2])
    matrix[~matrix.any(axis=1)] = 1
    products = matrix.astype(float) @ matrix.T
    cosines = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    scores = {(i, j): cosines[i, j] for i, j in np.argwhere(cosines >= threshold - 1e-12).tolist() if i != j}

    assert_every_search_agrees({"v": list(matrix)}, Similar.vectors("v", threshold=threshold), scores, seed)


@pytest.mark.parametrize("scale", [1, 3, 1e-200, 1e200])
def test_a_vector_is_like_its_multiples_at_a_threshold_of_one(scale):
    matrix = np.random.default_rng(0).normal(size=(40, 384))

    found = found_in(view_of(v=[*matrix, *(matrix * scale), *(matrix + 1e-4)]), threshold=1)

    assert found == [(n, n + 40) for n in range(40)]


def test_hits_name_the_nearest_vector_of_any_tile(monkeypatch):
    monkeypatch.setattr(vectors, "_TILE", 16)
    view = view_of(v=[[1, 0.001 * n] for n in range(60)])

    assert listed(duplicates.hits(view.select([59]), view, Similar.vectors("v"))) == [(59, 58)]


@pytest.mark.slow
def test_a_crowd_of_vectors_is_not_verified_pair_by_pair(monkeypatch):
    counts, alike = [], vectors.Vectors.alike
    monkeypatch.setattr(vectors.Vectors, "alike", lambda v, *a: counts.append(len(a[0])) or alike(v, *a))
    view = view_of(v=list(1 + np.random.default_rng(0).random((4000, 64)) / 100))

    assert not duplicates.chains(view, Similar.vectors("v"))[0].any()
    assert sum(counts) < 200 * len(view)


def test_vectors_come_in_many_forms(tmp_path):
    rows, half = MATRIX.tolist(), pa.array(MATRIX.astype(np.float16).ravel())
    (tmp_path / "v.csv").write_text("v,w\n" + "".join(f'"{row}",{np.array(row)}\n' for row in rows))
    spelled, tensors = unwrap(ad.load(tmp_path / "v.csv")), ad.from_tensors(MATRIX)
    points = view_of(p=[dict(zip("xyz", row, strict=True)) for row in rows])

    assert [
        found_in(view_of(v=rows)),
        found_in(view_of(v=pa.FixedSizeListArray.from_arrays(half, 3))),
        found_in(view_of(v=pa.FixedShapeTensorArray.from_numpy_ndarray(MATRIX.reshape(4, 1, 3)))),
        found_in(view_of(v=[[[x], [y, z]] for x, y, z in rows])),
        found_in(view_of(meta=[{"v": row} for row in rows]), "meta.v"),
        found_in(view_of(a=MATRIX[:, 0].astype(int), b=MATRIX[:, 1], c=MATRIX[:, 2]), ["a", "B", "c"]),
        found_in(points, ["p.x", "p.y", "p.z"]),
        found_in(spelled),
        found_in(spelled, "w"),
        found_in(unwrap(tensors), tensors.feature_names()),
        found_in(view_of(n=range(4)).select([2, 1, 0]), MATRIX),
    ] == [[(0, 2)]] * 11


def test_a_bare_matrix_must_follow_the_whole_table():
    view, by = view_of(n=range(4)), Similar.vectors(MATRIX)

    assert found_in(view.select([1, 3]), np.array([[1, 0], [0, 1], [1, 1], [0, 2]])) == [(1, 3)]
    with pytest.raises(ad.InputError, match="3 vectors, and the whole table has 4 rows"):
        found_in(view.select([0, 1, 2]), MATRIX[:3])
    with pytest.raises(ad.InputError, match="two tables"):
        duplicates.hits(view, view_of(m=range(4)), by)
    with pytest.raises(ad.InputError, match="another order"):
        duplicates.chains(view.select([3, 2, 1, 0]), by)


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ([1, float("nan")], "has NaN"),
        ([1, float("inf")], "an infinity"),
        ([1, None], "a missing number"),
        ([0, 0], "all zeros"),
        (None, "is missing"),
        ([1, 2, 3], "different lengths"),
        ([], "different lengths"),
    ],
)
def test_an_unfit_vector_is_an_error_that_names_its_row(vector, message):
    view = view_of(v=[[1.0, 2.0], [2.0, 1.0], vector])

    with pytest.raises(ad.InputError, match=f'column "v" .*{message}.*\n.*row 2'):
        found_in(view.select([0, 2]))
    assert found_in(view.select([0, 1])) == []


def test_two_tables_need_vectors_of_one_length():
    with pytest.raises(ad.InputError, match="different lengths"):
        duplicates.hits(view_of(v=[[1, 2]]), view_of(v=[[1]]), Similar.vectors("v"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.5, 2], "holds no vectors"),
        (["a b", "c"], "no list of numbers"),
        ([["a"]], "does not hold numbers"),
    ],
)
def test_a_column_without_vectors_is_refused(values, message):
    with pytest.raises(ad.InputError, match=message):
        found_in(view_of(v=values))


@pytest.mark.parametrize(("cosine", "count"), [(0.95 - 1e-9, 0), (0.95 + 1e-9, 1)])
def test_a_cosine_just_below_the_threshold_is_not_reported(cosine, count):
    data = ad.load({"v": [[1.0, 0.0], [cosine, (1 - cosine**2) ** 0.5]]})
    assert len(ad.find_duplicates(data, by=ad.Similar.vectors("v"))) == count


def test_a_list_of_vectors_is_a_matrix():
    vectors = [[1.0, 2.0], [2.0, -1.0], [2.0, 4.0]]
    for given in (vectors, list(np.array(vectors))):
        found = ad.find_duplicates(ad.load({"n": [0, 1, 2]}), by=ad.Similar.vectors(given))
        assert found.to_pylist() == [{"row_id": 0, "other_row_id": 2, "score": 1}]
    with pytest.raises(ad.InputError, match="the vectors"):
        ad.Similar.vectors([[1.0, 2.0], [1.0]])
