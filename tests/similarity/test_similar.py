import contextlib
import dataclasses
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from brute_force_duplicates import assert_every_search_agrees, listed, view_of

import aner_db as ad
from aner_db.data import compared, compared_files, duplicates
from aner_db.data.similar import Similar, similar_of
from aner_db.similarity import texts


@pytest.mark.parametrize(
    ("by", "text"),
    [
        (Similar.text("question"), 'text("question", threshold=0.8)'),
        (Similar.text('a"\n\x9b', threshold=Decimal("1.0")), r'text("a\"\n\x9b", threshold=1)'),
        (Similar.passages("q", within="page", words=8), 'passages("q", within="page", words=8)'),
        (Similar.passages("q", within="q"), 'passages("q", words=13)'),
        (Similar.vectors(["x", "y"]), 'vectors("x", "y", threshold=0.95)'),
        (Similar.files("path", root="/some/where"), 'files("path")'),
        (Similar.images("path", root="here"), 'images("path", distance=6)'),
        (similar_of(["a", "b"]), 'columns("a", "b")'),
    ],
)
def test_a_search_describes_itself_without_a_path(by, text):
    assert by.describe() == text


def test_descriptions_tell_long_lists_and_matrices_apart():
    names = [f"x{n}" for n in range(384)]
    searches = [Similar.vectors(given) for given in (names, [*names[:-1], "y"], np.eye(2), 1 - np.eye(2))]

    assert len({by.describe() for by in searches}) == len(set(searches)) == 4
    assert max(len(by.describe()) for by in searches) < 70


def test_a_search_does_not_change():
    matrix = np.eye(2)
    by = Similar.vectors(matrix)
    matrix[1] = matrix[0]

    assert listed(duplicates.pairs(view_of(n=[0, 1]), None, by)) == []
    with pytest.raises(dataclasses.FrozenInstanceError):
        by.threshold = 0.1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        *[
            (lambda t=t: Similar.text("a", threshold=t), "threshold")
            for t in (0, 80, np.nan, "0.8", True, None)
        ],
        (lambda: Similar.text(["a", "b"]), "one column"),
        (lambda: Similar.passages("a", words=0), "words"),
        (lambda: Similar.passages("a", within=1), "within"),
        (lambda: Similar.vectors([]), "at least one column"),
        (lambda: Similar.vectors(pd.DataFrame(np.eye(2))), "no frame"),
        (lambda: Similar.vectors(np.array([["a"]])), "matrix of numbers"),
        (lambda: Similar.vectors(np.ma.masked_equal(np.eye(2), 0)), "masked"),
        (lambda: Similar.files("a", root=3), "root"),
        (lambda: Similar.images("a", distance=0.5), "distance"),
        (lambda: Similar.images("a", distance=32), "below 32"),
        (lambda: Similar("question"), "not made directly"),
        (lambda: similar_of([Similar.text("a")]), "one Similar"),
        (lambda: similar_of(Similar.text), "one Similar"),
        (lambda: similar_of([]), "at least one column"),
    ],
)
def test_a_bad_argument_is_refused(make, message):
    with pytest.raises(ad.InputError, match=message):
        make()


def test_equal_columns_equal_brute_force():
    a, b = np.random.default_rng(0).integers(3, size=(2, 30)).tolist()
    scores = {(i, j): 1 for i in range(30) for j in range(30) if i != j and (a[i], b[i]) == (a[j], b[j])}

    assert_every_search_agrees({"a": a, "meta": [{"b": value} for value in b]}, ["meta.b", "a"], scores)


def test_a_number_equals_its_spelling_in_another_table():
    assert listed(duplicates.hits(view_of(a=[1, 2]), view_of(A=["2.0", "x"]), ["a"])) == [(1, 0)]


SEARCHES = [Similar.text("t"), Similar.passages("t"), Similar.vectors("v"), Similar.files("b"), ["t"]]


@pytest.mark.parametrize("by", SEARCHES, ids=str)
def test_an_empty_view_has_no_duplicates(by):
    view = view_of(t=["a", "a"], v=[[1], [1]], b=[b"a", b"a"])
    empty, other = view.select([]), view_of(t=["a"], v=[[1]], b=[b"a"])

    for sides in ((empty, empty), (empty, view), (view, empty), (empty, other), (other, empty)):
        assert listed(duplicates.pairs(*sides, by)) == listed(duplicates.hits(*sides, by)) == []
    assert len(duplicates.chains(empty, by)[0]) == 0


@pytest.mark.parametrize(("by", "count"), [*zip(SEARCHES[:4], (2, 2, 2, 1), strict=True)], ids=str)
@pytest.mark.parametrize("exact_bytes", [0, texts.EXACT_BYTES])
def test_each_bar_of_progress_runs_to_its_end(monkeypatch, by, count, exact_bytes):
    shares = []

    @contextlib.contextmanager
    def progress(title, total, unit):
        steps = []
        yield type("Bar", (), {"update": steps.append})
        shares.append(sum(steps) / total)

    for module in (compared, compared_files, duplicates):
        monkeypatch.setattr(module, "progress", progress)
    monkeypatch.setattr(texts, "EXACT_BYTES", exact_bytes)

    duplicates.chains(view_of(t=["some text", "some texts"], v=[[1, 2], [2, 1]], b=[b"a", b"b"]), by)

    assert shares == pytest.approx([1] * count, abs=0.01)


@pytest.mark.slow
def test_scipy_and_pillow_are_imported_only_by_a_search():
    code = "import sys, aner_db as ad; ad.Similar.images('a'), ad.find_duplicates; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout

    assert {"aner_db.data.duplicates", "scipy", "PIL"} & set(modules.split()) == {"aner_db.data.duplicates"}
