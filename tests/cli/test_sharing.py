import json
from pathlib import Path

import pytest

import aner_db as ad

pytestmark = pytest.mark.slow

SPLIT = "split visits.csv --label diagnosis --groups patient --test 0.2 --name main --no-advice"


def test_retire(run):
    run(f"{SPLIT} --seed 1")
    ad.connect("aner.duckdb").history("main")

    assert [run(f"retire aner.duckdb {words}").status for words in ("main", "mian --reason x")] == [2, 2]
    assert "say which with --kind" in run("retire aner.duckdb main --reason typo").err
    assert run("retire absent.duckdb main --reason typo").status == 2 and not Path("absent.duckdb").exists()
    done = run("retire aner.duckdb main --kind split --json --reason", "a \x1b[31m typo")
    assert done.status == 0 and done.json()["name"].startswith("main (retired ")
    assert 'Retired the history "main"' in run("retire aner.duckdb main --reason unused").out

    assert run(f"{SPLIT} --seed 2").status == 0
    shown = run("show aner.duckdb").out
    assert "typo" in shown and "unused" in shown and "\x1b" not in shown
    assert run("audit aner.duckdb", done.json()["name"]).status == 0


def test_publish_verify_and_merge(run):
    run(f"{SPLIT} --seed 1")
    run(f"{SPLIT} --seed 2 --registry bob.duckdb")

    assert run("publish aner.duckdb splits --name mian").status == run("verify splits").status == 2
    [file] = map(Path, run("publish aner.duckdb splits --name main --json").json()["files"])
    assert run("verify splits --data visits.csv --strict").status == 0
    assert [run(f"verify splits {flag}").status for flag in ("", "--strict")] == [0, 1]
    assert "source_rows=9" in run("verify splits --limit source_rows=9").err
    assert run("verify splits --data absent.csv").status == 2

    refused = run("merge bob.duckdb aner.duckdb")
    assert refused.status == 2 and "--prefix" in refused.err
    assert run("merge bob.duckdb aner.duckdb --prefix ann/ --json").json()["splits"] == ["ann/main"]
    assert run("merge new.duckdb splits").status == 2 and not Path("new.duckdb").exists()
    assert run("merge new.duckdb splits --data visits.csv")[:2] == (0, "Added 1 split.\n")

    file.write_text(json.dumps(json.loads(file.read_text()) | {"seed": 2}))
    failed = run("verify splits --data visits.csv --json")
    assert failed.status == 1 and failed.json()["checks"]["selection"]["samples"] == ["main"]
