"""Each kind of split that `split` makes, and the flags that it takes or refuses."""

from pathlib import Path

import pytest

import aner_db as ad

pytestmark = pytest.mark.usefixtures("admissions")

TIME = {"time": "admitted"}
ROLES = {"east": "train", "north": "train", "south": "left_out", "west": "test"}
MAPPED = " ".join(f"--map-role {value}={role}" for value, role in ROLES.items())


@pytest.mark.parametrize(
    ("flags", "columns", "method", "options"),
    [
        ("--time admitted --test 0.2", TIME, "time_partition", {"test": 0.2}),
        (
            "--time admitted --time-end discharged --validation 0.1 --test-from 2024-07-01 --gap 7d",
            TIME | {"time_end": "discharged"},
            "time_partition",
            {"validation": 0.1, "test_from": "2024-07-01", "gap": "7d"},
        ),
        (
            "--time admitted --groups patient --may-share patient --validation-from 2024-07-01",
            TIME | {"groups": "patient"},
            "time_partition",
            {"validation_from": "2024-07-01", "may_share": "patient"},
        ),
        (
            "--time admitted --groups site --may-share site,Admitted --test 0.2 --seed 3",
            TIME | {"groups": "site"},
            "partition",
            {"test": 0.2, "seed": 3, "may_share": ["site", "admitted"]},
        ),
        (
            "--time admitted --rolling 3 --size 2mo --start 2024-03-01 --window 1y --gap 2w",
            TIME,
            "rolling",
            {"count": 3, "size": "2mo", "start": "2024-03-01", "window": "1y", "gap": "2w"},
        ),
        ("--time admitted --leave-last patient", TIME, "leave_last", {"per": "patient"}),
        (
            "--time admitted --leave-last site --test 3 --validation 2",
            TIME,
            "leave_last",
            {"per": "site", "test": 3, "validation": 2},
        ),
        (
            "--groups patient --groups age --cold-start --keep most --test 0.3 --seed 1",
            {"groups": ["patient", "age"]},
            "cold_start",
            {"test": 0.3, "seed": 1, "keep": "most"},
        ),
        ("--groups site --leave-one-out", {"groups": "site"}, "leave_one_out", {}),
        ("--leave-one-out sex --held-out test", {}, "leave_one_out", {"key": "sex", "held_out": "test"}),
        (
            "--groups patient --folds 3 --seed 0 --repeats 2 --held-out test --order keys --tolerance 0.02",
            {"groups": "patient"},
            "kfold",
            {"count": 3, "seed": 0, "repeats": 2, "held_out": "test", "order": "keys", "tolerance": 0.02},
        ),
        (
            "--multilabel findings --stratify findings --stratify sex,age:4 --test 0.2 --seed 1",
            {"multilabel": "findings"},
            "partition",
            {"test": 0.2, "seed": 1, "stratify": ["findings", "sex", ad.Bins("age", 4)]},
        ),
        (
            "--label sex --no-stratify --weight age --test 0.2 --seed 1",
            {"label": "sex", "weight": "age"},
            "partition",
            {"test": 0.2, "seed": 1, "stratify": False},
        ),
        (f"--adopt site {MAPPED}", {}, "adopt", {"column": "site", "roles": ROLES}),
        ("--adopt-folds site", {}, "adopt_folds", {"column": "site"}),
    ],
)
def test_flags_make_the_same_request_as_python(planned, flags, columns, method, options):
    expected = getattr(ad.load("admissions.csv", **columns), method)(**options)
    assert planned(flags).name == expected.name  # a digest of the settings, the keys and the parts


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--time admitted --test 0.2 --seed 1", '--may-share "admitted"'),
        ("--time admitted --test-from 2024-01-01 --seed 0", "--seed would have no effect"),
        ("--time admitted --test 0.2 --stratify sex --order keys", "--stratify and --order would have no"),
        ("--time admitted --test 0.2 --no-stratify", "--no-stratify would have no effect"),
        ("--time admitted --test 0.2 --size 1mo", "--size is for --rolling"),
        ("--time admitted --rolling 2 --test 0.2", "--test would have no effect with --rolling"),
        ("--time admitted --rolling 2 --folds 2", "--folds asks for another kind"),
        ("--time admitted --leave-last patient --gap 1d", "--gap would have no effect"),
        ("--test 0.2 --seed 1 --gap 7d", "give --time"),
        ("--test 0.2 --seed 1 --keep most", "--keep is for --cold-start"),
        ("--test 0.2 --seed 1 --repeats 2", "--repeats is for --folds"),
        ("--test 0.2 --seed 1 --map-role a=test", "--map-role is for --adopt"),
        ("--leave-one-out --seed 1", "--seed would have no effect"),
        ("--adopt-folds site --held-out test", "--held-out would have no effect"),
        ("--cold-start --test 0.2 --seed 1 --tolerance 0", "--tolerance would have no effect"),
        ("--test 0.2 --seed 1 --missing-groups alone", "no effect without --groups"),
        ("--folds 3", "needs --seed"),
        ("--groups patient --cold-start --test 0.2", "needs --seed"),
        ("--time admitted --may-share admitted --test 0.2", "needs --seed"),
        ("--time admitted", "which kind"),
        ("--time admitted --leave-last patient --test 1.5", "number of times"),
        ("--time admitted --leave-last patient --test nan", "number of times"),
        ("--time admitted --folds 3 --seed 1", "ignores time"),
        ("--test-from 2024-01-01", "needs a time"),
        ("--time admitted --test-from 2030-01-01", "no rows after it"),
        ("--time admitted --test-from 2024-01-01 --gap 5y", "no rows"),
        ("--groups patient --may-share patiant --test 0.2 --seed 1", '"patiant"'),
        ("--groups a=site --groups a=sex --test 0.2 --seed 1", 'two keys the name "a"'),
        ("--stratify age:1 --test 0.2 --seed 1", "number of bins"),
        ("--stratify age --no-stratify --test 0.2 --seed 1", "not allowed with"),
    ],
)
def test_a_refused_split_leaves_nothing(run, flags, message):
    done = run(f"split admissions.csv {flags} --out out")
    assert (done.status, done.out) == (2, "") and message in done.err
    assert sorted(path.name for path in Path().iterdir()) == ["admissions.csv", "visits.csv"]


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        ("--time admitted --rolling 2", "fold_1_train"),
        ("--time admitted --leave-last patient", "test"),
        ("--leave-one-out site", "fold_3"),
        ("--folds 2 --repeats 2 --seed 1", "fold_3"),
        (f"--adopt site {MAPPED}", "train"),
    ],
)
@pytest.mark.slow
def test_an_export_that_would_be_refused_stores_nothing(run, flags, part):
    Path("out").mkdir()
    Path(f"out/{part}.csv").write_text("mine")
    done = run(f"split admissions.csv {flags} --out out")
    assert done.status == 2 and f'already holds "{part}.csv"' in done.err

    Path("out/fold_4.csv").write_text("of another split")
    done = run(f"split admissions.csv {flags} --out out --overwrite")
    assert done.status == 2 and 'holds "fold_4.csv", which would pass for a part' in done.err
    assert not Path("aner.duckdb").exists()


@pytest.mark.slow
def test_rolling_folds_are_exported_and_shown(run):
    Path("out").mkdir()
    Path("out/fold_1_train.csv").write_text("old")
    flags = "--time admitted --rolling 2 --size 3mo --start 2024-04-01 --name r --out out --overwrite --json"
    done = run(f"split admissions.csv {flags}").json()
    rows = [part["rows"] for part in done["parts"]]
    assert done["checks"]["time_order"]["status"] == "ok"
    assert len(Path("out/fold_1_train.csv").read_text().splitlines()) - 1 == rows[2] == rows[0] + rows[1]

    total, shown = len(ad.load("admissions.csv")), run("show aner.duckdb r --json").json()
    assert [part["row_count"] for part in shown["left_out"]] == [total - rows[2], total - sum(rows[2:])]
    assert "Left out" in run("show aner.duckdb r").out


@pytest.mark.slow
def test_show_names_the_values_of_folds_and_the_releases_of_a_history(run):
    assert run("split admissions.csv --leave-one-out sex --held-out test --name o").status == 0
    parts = run("show aner.duckdb o --json").json()["parts"]
    assert [(part["value"], part["role"]) for part in parts] == [("F", "test"), ("M", "test")]
    listing = run("show aner.duckdb").out
    assert "one-out-v1" in listing and " 0.0 " not in listing

    db = ad.connect("aner.duckdb")
    history, test = db.history("weekly"), db.split("o").fold(0).test()
    history.reserve(test)
    history.release(test)
    assert run("show aner.duckdb weekly").out.splitlines()[-1].split()[:2] == ["2", "release"]


@pytest.mark.slow
def test_extend_remembers_how_the_table_was_loaded(run):
    def write(file, days):
        lines = [f"s{d % 2},{d},{'' if d % 5 else d % 10},{d:02}.01.2024,a;b{d % 3},{d},{d}\n" for d in days]
        Path(file).write_text("".join(["site,n,user,at,tags,size,x\n", *lines]))

    write("old.csv", range(1, 21))
    write("new.csv", range(1, 31))
    columns = "--id site,n --groups who=user --missing-groups alone --time at --time-format %d.%m.%Y"
    columns += " --multilabel tags --separator ';' --weight size --may-share who --delimiter ,"
    assert run(f"split old.csv {columns} --test-from 2024-01-16 --gap 2d --name t").status == 0
    done = run("extend aner.duckdb t new.csv --name t2 --delimiter , --json")
    assert [part["rows"] for part in done.json()["parts"]] == [13, 15]
    test = ad.connect("aner.duckdb").split("t2").test()
    assert (test.group_names(), test.feature_names()) == (["who"], ["x"])
    assert (test.classes().tolist(), test.weights()[-1]) == (["a", "b0", "b1", "b2"], 30)

    for flags, message in (("--may-share at", "may not"), ("--may-share nope", '"nope"')):
        done = run(f"extend aner.duckdb t new.csv --name t3 {flags}")
        assert done.status == 2 and message in done.err


@pytest.mark.slow
def test_extend_takes_other_strata_and_labels(run):
    run("split admissions.csv --id admission --multilabel findings --test 0.2 --seed 1 --name a")
    done = run("extend aner.duckdb a admissions.csv --name b --label sex --stratify site --stratify age:3")
    assert done.status == 0 and 'stratified by "site" and "age" in 3 bins' in done.out
    assert ad.connect("aner.duckdb").split("b").view().classes().tolist() == ["F", "M"]
