"""Flags that name several columns, and checks of times and folds."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aner_db.cli import loading
from aner_db.cli.parser import parse
from aner_db.splits.strata import Bins

pytestmark = pytest.mark.filterwarnings("ignore:every group has one row")


@pytest.fixture
def loaded(run):
    Path("odd.csv").write_text(
        'a,b,"a,b",k=a,a:2,c\n0,0,w,p,x,1\n0,1,x,p,x,1\n1,0,y,p,y,0\n1,1,z,q,y,0\n',
    )

    def loaded(*flags, file="odd.csv"):
        arguments = parse(["split", file, *flags])
        view = loading.load(file, arguments)
        return loading.stratify(arguments, view) if arguments.stratify else view

    return loaded


@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        (["a", "c"], {"a": 2, "c": 2}),
        (["b,c"], {"b": 2, "c": 2}),
        (["a", "A"], {"a": 2}),
        (["pair=b,c", "one=b"], {"pair": 4, "one": 2}),
        (["a,b"], {"a,b": 4}),
        (["k=a", "A,B"], {"k=a": 2, "a,b": 4}),
        (['pair="a,b",c'], {"pair": 4}),
    ],
)
def test_the_forms_of_groups(loaded, values, sizes):
    view = loaded(*(f"--groups={value}" for value in values))
    assert {name: len(set(view.groups(name).tolist())) for name in view.group_names()} == sizes


def test_a_column_of_the_whole_name_wins(loaded):
    assert loaded("--id", "a,b").ids().tolist() == ["w", "x", "y", "z"]
    assert loaded("--multilabel", "a,b").classes().tolist() == ["w", "x", "y", "z"]
    assert loaded("--stratify", "a:2", "--stratify", "b:2", "--stratify", "A:2") == ["a:2", Bins("b", 2)]


@pytest.mark.parametrize("flags", [["--multilabel=b,c"], ["--multilabel=b", "--multilabel=c"]])
def test_labels_in_several_columns(loaded, flags):
    assert loaded(*flags).label_matrix().tolist() == [[0, 1], [1, 1], [0, 0], [1, 0]]


def test_labels_in_several_columns_are_balanced_beside_another(loaded, planned):
    split = planned("--multilabel b,c --stratify labels --stratify a --test 0.5 --seed 1", "odd.csv")
    assert split.provenance()["stratify"] == [True, "a"]


def test_names_stay_names_in_a_table_with_as_many_rows(loaded):
    pq.write_table(pa.table({"m": [{"u": 7, "v": 1}, {"u": 7, "v": 2}], "x": [0.5, 1.5]}), "two.parquet")
    view = loaded("--id", "m.u,m.v", "--groups", "m.u,m.v", file="two.parquet")
    assert (view.groups("m.u").tolist(), view.groups("m.v").tolist()) == ([7, 7], [1, 2])
    assert "m.u" not in view.ids().tolist()


@pytest.mark.slow
def test_check_compares_times_as_instants(run):
    Path("train.csv").write_text("at,x\n2024-05-01T09:00Z,1\n")
    Path("test.csv").write_text("at,x\n2024-05-01T10:00+01:00,2\n")
    command = "check --train train.csv --test test.csv --time at --json"
    done = run(command)
    assert (done.status, done.json()["checks"]["time_order"]["status"]) == (1, "failed")
    assert run(command + " --may-share at").status == 0


@pytest.mark.slow
def test_check_names_a_recording_in_two_folds(run):
    Path("folds.csv").write_text("fold,recording,x\n1,a,1\n2,b,2\n2,c,3\n3,c,4\nleft_out,a,5\n")
    done = run("check --fold-column fold --groups recording --json --duplicates folds.csv")
    assert (done.status, done.json()["checks"]["shared_groups"]["samples"]) == (1, ["c"])
    assert (done.json()["left_out_rows"], done.json()["checks"]["duplicates"]["status"]) == (1, "ok")
    assert run("check folds.csv --fold-column fold --groups recording --may-share recording").status == 0

    done = run("split folds.csv --adopt-folds fold --groups recording")
    assert done.status == 1 and '"c"' in done.err and not Path("aner.duckdb").exists()


@pytest.mark.slow
def test_check_passes_over_rows_that_are_left_out(run):
    Path("parts.csv").write_text("part,g\ntrain,a\ntrain,a\nleft_out,a\nleft_out,b\ntest,b\n")
    done = run("check parts.csv --split-column part --groups g --strict")
    assert done.status == 0 and "2 rows marked as left out" in done.out


@pytest.mark.parametrize(
    "flags",
    [
        "visits.csv --fold-column site --split-column site",
        "visits.csv --fold-column site --map-role a=test",
        "visits.csv --fold-column site --test visits.csv",
        "--fold-column site --train visits.csv --test visits.csv",
        "--map-role a=test --train visits.csv --test visits.csv",
    ],
)
def test_check_takes_one_form(run, flags):
    done = run(f"check {flags}")
    assert done.status == 2 and "either" in done.err
