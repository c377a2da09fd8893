import subprocess
import sys

import duckdb
import pytest
from support import Tamper

import aner_db as ad
from aner_db.cli import loading

SPLIT = (
    "split visits.csv --label diagnosis --groups patient --id visit --validation 0.2 --test 0.2 "
    "--seed 42 --name main"
)


@pytest.mark.slow
def test_the_main_job(run, parts):
    done = run(SPLIT + " --out out")
    assert (done.status, done.err) == (0, "") and str(parts.audit()) in done.out and "test.csv" in done.out
    assert run(SPLIT + " --json").json()["fingerprint"] == parts.fingerprint()
    assert run(
        "sql aner.duckdb --json", "SELECT sum(row_count) AS n, 'nan'::DOUBLE AS x FROM split_parts"
    ).json() == [{"n": 240, "x": "nan"}]
    assert run("sql aner.duckdb", "SELECT role, fold FROM split_parts ORDER BY 1 LIMIT 1").out.split() == [
        "role",
        "fold",
        "----",
        "----",
        "test",
        "NULL",
    ]


def test_folds_and_strata(run):
    command = "split visits.csv --label diagnosis --folds 4 --seed 1 --registry lab.db --json"
    assert [part["rows"] for part in run(command).json()["parts"]] == [60] * 4
    assert "not stratified" in run(command + " --no-stratify").json()["settings"]
    assert 'stratified by "site"' in run(command + " --stratify site").json()["settings"]


@pytest.mark.slow
def test_show_and_audit(run):
    run(SPLIT)
    db = ad.connect("aner.duckdb")
    for name in ("mlp\x1b[31m", "main"):
        db.history(name).record_fit(db.split("main").train()).log({"loss": 0.25})
    listing = run("show aner.duckdb").out
    assert (
        "visits.csv" in listing
        and "partition" in listing
        and "mlp\\x1b[31m" in listing
        and "\x1b" not in listing
    )
    shown = run("show aner.duckdb main --json").json()
    assert [part["role"] for part in shown["parts"]] == ["train", "validation", "test"]
    assert (shown["provenance"]["seed"], shown["uses"][0]["purpose"]) == (42, "fit")
    assert "0.25" in run("show aner.duckdb", "mlp\x1b[31m").out

    commands = [
        ("audit aner.duckdb",),
        ("audit aner.duckdb main",),
        ("audit aner.duckdb --json", "mlp\x1b[31m"),
    ]
    assert [run(*command).status for command in commands] == [0, 0, 0]
    Tamper(db).add(int(db.split("main").test().row_ids()[0]), "train")
    assert [run(*command).status for command in commands] == [1, 1, 1]
    assert run(SPLIT).status == 1


@pytest.mark.slow
def test_export_extend_report_and_backup(run, tmp_path):
    run(SPLIT)
    assert len(run("export aner.duckdb main --out out --json").json()["files"]) == 5
    assert [run("export aner.duckdb main --out out" + flag).status for flag in ("", " --overwrite")] == [2, 0]
    assert run(SPLIT.replace("main", "second") + " --out out").status == 2

    grown = (tmp_path / "visits.csv").read_text() + "".join(
        f"new{i},q{i // 2},west,50,70,120,1.5,mild\n" for i in range(20)
    )
    (tmp_path / "grown.csv").write_text(grown)
    extended = run("extend aner.duckdb main grown.csv --name v2 --json").json()
    assert [part["rows"] for part in extended["parts"]] == [156, 52, 52] and "20 rows added" in extended[
        "settings"
    ]

    assert run("backup aner.duckdb copy.duckdb --json").json() == {"file": "copy.duckdb"}
    assert ad.connect("copy.duckdb").splits()["name"].to_pylist() == ["main", "v2"]
    assert run("report aner.duckdb --out report.html").status == 0 and "v2" in (
        tmp_path / "report.html"
    ).read_text(encoding="utf-8")


def test_check(run, tmp_path):
    (tmp_path / "one.csv").write_text(
        "g,x,part\na,1,train\na,2,train\nb,3,val\nb,1,val\nc,5,later\nc,6,later\n"
    )
    command = "check one.csv --split-column part --groups g --map-role later=test"
    assert run(command).status == 0 and "Not checked: classes, duplicates" in run(command).out
    duplicated = run(command + " --duplicates --json")
    assert (duplicated.status, duplicated.json()["checks"]["duplicates"]["samples"]) == (1, [3])

    (tmp_path / "train.csv").write_text("patient,x\n7,1\n7,2\n8,3\n")
    (tmp_path / "test.csv").write_text("x;Patient\n4;7\n5;A12\n6;A12\n")
    leaky = run("check --train train.csv --test test.csv --groups patient")
    assert leaky.status == 1 and 'groups in several parts: "7"' in leaky.out
    blind = run("check --train train.csv --test test.csv")
    assert "INCONCLUSIVE" in blind.out and blind.err.startswith(
        "aner-db: warning: train and test come from different"
    )
    assert not list(tmp_path.glob("*.duckdb*"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("split nope.csv --test 0.2 --seed 1", "nope.csv"),
        ("split visits.csv --label dx --test 0.2 --seed 1", 'no column "dx"'),
        ("split visits.csv --test 1.2 --seed 1", "below 1"),
        ("split visits.csv --test 0.2 --seed -1", "seed"),
        ("split visits.csv --test 0.2 --seed one", "--seed"),
        ("split visits.csv --test 0.2", "--seed"),
        ("split visits.csv --seed 1", "either"),
        ("split visits.csv --test 0.2 --folds 3 --seed 1", "no effect"),
        ("split visits.csv --groups site --folds 4 --seed 1", "3 groups"),
        ("split visits.csv --test 0.2 --seed 1 --role test", "RoleError"),
        ("split visits.csv --test 0.2 --seed 1 --limit source_rows=100", "source_rows=100"),
        ("split visits.csv --test 0.2 --seed 1 --limit rows=100", "source_rows"),
        ("split visits.csv --test 0.2 --seed 1 --limit rows", "joined by ="),
        ("split visits.csv --test 0.2 --seed 1 --exclude age,nope", '"nope"'),
        ("split visits.csv --test 0.2 --seed 1 --out visits.csv", "is a file"),
        ("split visits.csv --test 0.2 --seed 1 --out visits.csv/below", "is a file"),
        ("split visits.csv --test 0.2 --seed 1 --features 'a\nb'", "no column"),
        ("split visits.csv --test 0.2 --seed 1 --overwrite", "no effect"),
        ("split visits.csv --test 0.2 --seed 1 --registry no/such.db", "no such folder"),
        ("check visits.csv", "either"),
        ("check --train visits.csv", "either"),
        ("check visits.csv --split-column site", "no role"),
        ("show typo.duckdb", "no registry"),
        ("extend typo.duckdb main visits.csv --name new", "no registry"),
        ("", "COMMAND"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(run, tmp_path, command, message):
    done = run(command)
    assert (done.status, done.out) == (2, "") and message in done.err and "Traceback" not in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["visits.csv"]


def test_unknown_names_and_writing_queries(run):
    run(SPLIT)
    for command in (
        "show aner.duckdb nope",
        "audit aner.duckdb nope",
        "export aner.duckdb nope --out o",
        "sql aner.duckdb 'DELETE FROM uses'",
        "sql aner.duckdb 'SELECT 1 AS a, 2 AS a' --json",
    ):
        assert run(command).status == 2


def test_a_crash_does_not_look_like_a_verdict(run, monkeypatch):
    monkeypatch.setattr(loading, "load", None)
    assert run(SPLIT).status == 3


def test_the_module_runs_as_a_program():
    done = subprocess.run(
        [sys.executable, "-m", "aner_db", "--version"], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == f"aner-db {ad.__version__}"


def test_no_lesion_of_ham10000_is_in_two_parts(run, real_data):
    options = "--label dx --groups lesion_id --id image_id --validation 0.2 --test 0.2 --seed 42 --name main"
    assert run(f"split {options}", real_data / "groups/HAM10000_metadata.csv").status == 0
    with duckdb.connect("aner.duckdb", read_only=True) as connection:
        query = (
            "SELECT count(*), max(roles) FROM (SELECT count(DISTINCT role) AS roles FROM "
            "split_rows GROUP BY group_key)"
        )
        assert connection.execute(query).fetchall() == [(7470, 1)]


def test_the_official_dermamnist_split_leaks_and_that_of_har_does_not(run, real_data):
    done = run(
        "check --split-column split --groups lesion_id --json", real_data / "leakage/dermamnist_split.csv"
    )
    shared = {(pair["a"], pair["b"]): pair for pair in done.json()["shared"]}
    assert (done.status, [pair["groups"] for pair in shared.values()]) == (1, [332, 641, 113])
    assert (shared["train", "test"]["affected_rows"], done.json()["checks"]["shared_groups"]["count"]) == (
        693,
        1006,
    )
    har = real_data / "groups/har"
    done = run(
        "check --no-header --groups c0 --json --train",
        har / "subject_train.txt",
        "--test",
        har / "subject_test.txt",
    )
    assert (done.status, done.json()["checks"]["shared_groups"]["status"]) == (0, "ok")
