"""Repeated flags, --strict, and the columns that duplicates are sought in."""

from pathlib import Path
from unittest import mock

import pytest

import aner_db as ad
from aner_db import sources

SPLIT = "split visits.csv --test 0.2 --seed 1"


@pytest.fixture(autouse=True)
def files(run):
    Path("a.csv").write_text("n,smiles,y,g\n0,CCO,1,p\n1,CCN,0,p\n")
    Path("b.csv").write_text("n,smiles,y,g\n2,CCO,1,q\n3,CCC,0,q\n")
    Path("one.csv").write_text("smiles,y,part\nCCO,1,train\nCCO,1,train\nCCO,0,test\nCCC,1,later\n")


@pytest.mark.parametrize("flags", ["--groups g --groups smiles", "--groups smiles --groups g"])
def test_every_key_of_a_check_counts(run, flags):
    done = run(f"check --train a.csv --test b.csv {flags}")
    assert done.status == 1 and '"CCO"' in done.out


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--seed 7", "--seed was given 2 times, and only 7 is used"),
        ("--label site --label=diagnosis", '--label was given 2 times, and only "diagnosis" is used'),
        ("--groups patient --groups patient", '"patient" was given 2 times, and counts once'),
        (
            "--limit source_rows=1 --limit source_rows=999",
            '--limit source_rows was given 2 times, and only "999"',
        ),
    ],
)
@pytest.mark.slow
def test_any_other_repeat_names_the_value_that_is_used(run, flags, warning):
    done = run(f"{SPLIT} {flags} --json --strict")
    assert done.status == 0 and done.err.count("warning") == 1 and warning in done.err
    assert done.json()["seed"] == (7 if "--seed" in flags else 1)


def test_repeatable_flags_do_not_warn(run):
    done = run(f"{SPLIT} --exclude age --exclude pulse --missing NA --missing ? --json --json")
    assert (done.status, done.err) == (0, "")


@pytest.mark.parametrize(
    "command",
    [
        "check --train b.csv --train a.csv --test b.csv --id n",
        "check --train a.csv --test b.csv --id y --id n",
        "check --train a.csv --test b.csv --time y --time n",
        "check one.csv --split-column part --map-role later=train --map-role later=test",
    ],
)
@pytest.mark.slow
def test_a_check_that_ignored_part_of_its_command_is_doubtful(run, command):
    done = run(command + " --json")
    assert done.status == 0 and "was given 2 times" in done.err
    assert not done.json()["conclusive"] and "is ignored" in done.json()["doubts"][-1]["detail"]
    assert done.json()["checks"]["shared_rows"]["status"] == "not checked"
    assert run(command + " --strict").status == 1


@pytest.mark.parametrize(("keys", "statuses"), [("", [0, 1]), ("--groups g", [0, 0]), ("--groups y", [1, 1])])
def test_strict_fails_a_check_that_could_compare_nothing(run, keys, statuses):
    command = f"check --train a.csv --test b.csv {keys}"
    assert [run(command + flag).status for flag in ("", " --strict")] == statuses


@pytest.mark.slow
def test_strict_covers_both_the_split_and_the_history_of_a_name(run):
    assert run(f"{SPLIT} --id visit --name main --strict").status == 0
    assert run("extend aner.duckdb main visits.csv --name again --strict").status == 0
    assert run("audit aner.duckdb main --strict").status == 0

    history = ad.connect("aner.duckdb").history("main")
    history.record_fit(ad.load("a.csv"))
    with pytest.warns(ad.LeakageWarning):
        history.record_test(ad.load("b.csv"))
    assert [run("audit aner.duckdb main" + flag).status for flag in ("", " --strict")] == [0, 1]
    assert run("audit aner.duckdb main --json").json()["conclusive"] is False


@pytest.mark.parametrize(
    "flags",
    [
        "--duplicate-columns smiles,y",
        "--duplicates --duplicate-columns smiles --duplicate-columns y",
        "--duplicates=smiles,y",
        "--duplicates smiles,y",
        "--duplicates smiles --duplicates y",
    ],
)
def test_the_columns_to_compare_can_be_named(run, flags):
    done = run(f"check {flags} --train a.csv --test b.csv --json")
    assert (done.status, done.json()["checks"]["duplicates"]["count"]) == (1, 1)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("--duplicates one.csv --split-column part", 0),
        ("--split-column part --duplicates one.csv", 0),
        ("--split-column part --duplicates one.csv --duplicates", 0),
        ("--split-column part --duplicates -- one.csv", 0),
        ("one.csv --duplicates --split-column part", 0),
        ("one.csv --split-column part --duplicates", 0),
        ("--duplicates smiles one.csv --split-column part", 1),
        ("one.csv --split-column part --duplicates smiles", 1),
        ("--duplicates=smiles one.csv --split-column part", 1),
        ("--duplicates=one.csv --split-column part", 2),
        ("one.csv --split-column part --duplicates nope", 2),
        ("one.csv --split-column part --duplicate-columns ''", 2),
    ],
)
@pytest.mark.slow
def test_a_bare_duplicates_flag_can_stand_anywhere(run, words, status):
    done = run(f"check --map-role later=test --json {words}")
    assert done.status == status
    assert status == 2 or done.json()["checks"]["duplicates"]["status"] == ("ok", "failed")[status]


@pytest.mark.parametrize(("flags", "quoting"), [("--no-quoting", False), ("--quoting", True), ("", None)])
def test_the_meaning_of_quotes_reaches_every_load(run, monkeypatch, flags, quoting):
    monkeypatch.setattr(sources, "open_source", mock.Mock(wraps=sources.open_source))
    assert run(f"check --train a.csv --test b.csv --id n {flags}").status == 0
    assert [call.kwargs.get("quoting") for call in sources.open_source.call_args_list] == [quoting] * 2


def test_opposite_flags_are_refused(run):
    assert run(f"{SPLIT} --quoting --no-quoting").status == 2
