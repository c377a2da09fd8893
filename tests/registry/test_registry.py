"""Storing, reopening and querying."""

import json
import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest
from support import client, contents, lines, python

import aner_db as ad
from aner_db.store import schema
from aner_db.store import splits as stored_splits

PUBLIC_COLUMNS = {
    "split_rows": "split fold role source_sha256 row_id id id_type label label_type group_key group_key_type",
    "split_parts": "split fold role row_count group_count seed fingerprint",
    "history_uses": "history step purpose row_count fingerprint metrics inherited_from recorded_at",
    "history_rows": "history step purpose source_sha256 row_id id id_type group_key group_key_type",
    "test_uses": "split times_tested history_count times_fitted times_selected",
    "source_files": "source_sha256 path row_count label_column group_column id_column",
    "violations": "subject check_name detail",
}


@pytest.mark.slow
def test_a_plain_client_reads_the_public_views_under_any_alias(parts, db):
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{db.path}' AS lab (READ_ONLY)")
        for view, columns in PUBLIC_COLUMNS.items():
            assert set(columns.split()) <= {
                column[0] for column in connection.execute(f"FROM lab.{view}").description
            }
        rows = connection.execute(
            "SELECT row_id, id, label, group_key FROM lab.split_rows WHERE role = 'test' ORDER BY 1"
        )
        test = parts.test()
        assert rows.fetchall() == list(
            zip(test.row_ids(), test.ids(), test.classes()[test.labels()], test.groups(), strict=True)
        )
    assert lines(
        db, "SELECT fold, row_count, group_count, seed, fingerprint FROM split_parts WHERE role = 'test'"
    ) == [(None, 48, len(set(test.groups())), 42, test.fingerprint())]


def test_every_table_column_and_view_has_a_comment(db):
    uncommented = """SELECT table_name FROM duckdb_tables() WHERE comment IS NULL
        UNION ALL SELECT view_name FROM duckdb_views() WHERE NOT internal AND comment IS NULL
        UNION ALL SELECT column_name FROM duckdb_columns() c SEMI JOIN duckdb_tables() USING
        (table_oid) WHERE c.comment IS NULL"""
    assert lines(db, uncommented) == []


def test_folds_list_each_row_with_the_fold_that_validates_it(visits, db):
    folds = visits.kfold(4, seed=2**64 - 1, name="cv")
    expected = sorted(
        (int(row), fold.index, "validation") for fold in folds for row in fold.validation().row_ids()
    )
    assert lines(db, "SELECT row_id, fold, role FROM split_rows ORDER BY 1") == expected
    assert db.split("cv").fold(3).train().provenance() == folds.fold(3).train().provenance()
    assert db.splits()["seed"].to_pylist() == [2**64 - 1]


def test_a_split_reopens_in_a_new_process(parts, db):
    printed = python(
        "import sys, json, aner_db as ad; v = ad.connect(sys.argv[1]).split('main').test();"
        "print(json.dumps([v.row_ids().tolist(), v.groups().tolist(), v.features().tolist(), "
        "v.provenance()]))",
        db.path,
    )
    test = parts.test()
    assert json.loads(printed) == [
        test.row_ids().tolist(),
        test.groups().tolist(),
        test.features().tolist(),
        test.provenance(),
    ]


def test_a_reopened_split_needs_its_data_only_for_features(db):
    frame = pd.DataFrame({"x": np.arange(12.0), "y": [True, False] * 6, "g": np.arange(12) // 2})
    made = ad.load(frame, label="y", groups="g", registry=db).split(test=0.33, seed=1, name="two")
    reopened = db.split("two")
    assert isinstance(reopened, ad.DatasetSplit) and reopened.audit().ok
    assert reopened.test().groups().tolist() == made.test().groups().tolist()
    assert reopened.test().classes().tolist() == [False, True]
    assert [len(batch.labels()) for batch in reopened.test().batches(3, seed=0)] == [3, 1]
    with pytest.raises(ad.InputError, match="data="):
        reopened.test().features()
    for data in (frame, ad.load(frame)):
        assert np.array_equal(db.split("two", data=data).test().features(), made.test().features())
    with pytest.raises(ad.InputError, match="not the split's source"):
        db.split("two", data=frame[1:])


def test_a_registry_moved_with_its_data_finds_it_and_notices_a_change(tmp_path, fixtures):
    (tmp_path / "old/data").mkdir(parents=True)
    file = shutil.copy(fixtures / "visits.csv", tmp_path / "old/data")
    made = ad.load(file, label="diagnosis", registry=tmp_path / "old/study.duckdb").partition(
        test=0.2, seed=1, name="s"
    )
    features = made.test().features()
    moved = (tmp_path / "old").rename(tmp_path / "new")
    db = ad.connect(moved / "study.duckdb")
    assert lines(db, "SELECT path, label_column FROM source_files") == [("data/visits.csv", "diagnosis")]
    assert np.array_equal(db.split("s").test().features(), features)

    file = moved / "data/visits.csv"
    file.write_text(file.read_text().replace("north", "south", 1))
    with pytest.raises(ad.InputError, match="has changed"):
        db.split("s").test().features()
    assert np.array_equal(db.split("s", data=fixtures / "visits.csv").test().features(), features)


def test_a_moved_file_is_read_with_its_first_options(tmp_path, db):
    (tmp_path / "a.csv").write_text("".join(f"{i},{i % 2}\n" for i in range(8)))
    ad.load(tmp_path / "a.csv", header=False, label="c1", registry=db).partition(test=0.5, seed=1, name="s")
    assert db.split("s", data=(tmp_path / "a.csv").rename(tmp_path / "b.csv")).test().features().shape == (
        4,
        1,
    )


def test_the_same_request_returns_the_stored_split(visits, parts, db):
    before = contents(db)
    backwards = visits.select(np.arange(len(visits))[::-1])
    for again in (
        visits.partition(validation=0.2, test=0.2, seed=42, name="main"),
        backwards.partition(validation=0.2, test=0.2, seed=42),
    ):
        assert (again.name, again.fingerprint()) == ("main", parts.fingerprint())
    assert contents(db) == before
    assert visits.partition(validation=0.2, test=0.2, seed=42, name="alias").name == "alias"
    assert contents(db)["row_set_words"] == before["row_set_words"]


def test_a_name_keeps_its_meaning(visits, parts, db, fixtures):
    unlabelled = ad.load(fixtures / "visits.csv", groups="patient", registry=db)
    before = contents(db)
    with pytest.raises(ad.RegistryError, match="seed 42, and this request has 43"):
        visits.partition(validation=0.2, test=0.2, seed=43, name="main")
    with pytest.raises(ad.RegistryError, match="other rows, labels, keys"):
        unlabelled.partition(validation=0.2, test=0.2, seed=42, name="main")
    with pytest.raises(ad.RegistryError, match='no split named "mian".\n.*"main"'):
        db.split("mian")
    assert contents(db) == before


def test_the_same_parts_with_other_keys_are_another_split(db):
    first, second = (ad.from_tensors([1, 2, 3, 4], id=ids, registry=db) for ids in (range(4), range(4, 8)))
    assert (
        first.partition(test=0.5, seed=1, name="a").fingerprint()
        == second.partition(test=0.5, seed=1).fingerprint()
    )
    with pytest.raises(ad.RegistryError, match="other rows, labels, keys"):
        second.partition(test=0.5, seed=1, name="a")


def test_a_taken_name_is_refused_even_if_the_request_is_stored_under_another(visits, parts):
    visits.partition(test=0.5, seed=1, name="other")
    with pytest.raises(ad.RegistryError, match="already belongs"):
        visits.partition(test=0.5, seed=1, name="main")


def test_one_table_in_three_formats_gives_one_digest_and_one_split(parts, db, fixtures, tmp_path):
    frame = pd.read_csv(fixtures / "visits.csv")
    frame.to_parquet(tmp_path / "visits.parquet")
    for data in (frame, tmp_path / "visits.parquet"):
        view = ad.load(data, label="diagnosis", groups="patient", id="visit", registry=db)
        assert (
            view.partition(validation=0.2, test=0.2, seed=42).test().provenance() == parts.test().provenance()
        )
    assert db.splits().num_rows == 1


def test_a_failure_midway_stores_nothing(visits, db, monkeypatch):
    def add_then_fail(*arguments, add=stored_splits.add):
        add(*arguments)
        raise KeyboardInterrupt

    before = contents(db)
    with monkeypatch.context() as patch, db, pytest.raises(KeyboardInterrupt):
        patch.setattr(stored_splits, "add", add_then_fail)
        visits.partition(test=0.2, seed=1)
    assert contents(db) == before
    assert visits.partition(test=0.2, seed=1).audit().ok


def test_sql_binds_values_and_keeps_names_as_text(visits, db):
    name = "x'); DROP TABLE parts; -- \"<b>"
    visits.partition(test=0.5, seed=1, name=name)
    assert lines(db, "SELECT count(*) FROM split_rows WHERE split = ?", [name]) == [(240,)]
    assert lines(db, "SELECT count(*) FROM split_parts WHERE split = $name", {"name": name}) == [(2,)]
    assert db.sql("/* é */ EXPLAIN ANALYZE FROM split_rows").num_rows == 1
    assert db.split(name).audit().ok


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.slow
def test_sql_cannot_write(parts, db, tmp_path, held):
    with client(db) as connection:
        connection.execute("CREATE SEQUENCE counter")
    before, target = contents(db), tmp_path / "written.csv"
    if held:
        db.__enter__()
    for query in (
        "DELETE FROM parts",
        "DROP TRIGGER uses_do_not_leak ON uses",
        "SELECT 1; SELECT 2",
        "COMMIT; DROP VIEW violations",
        "EXPLAIN ANALYZE DROP VIEW violations",
        f"EXPLAIN (ANALYZE) COPY (SELECT 1) TO '{target}'",
        f"/* ééééééééééééééééééééé */ EXPLAIN ANALYZE COPY (SELECT 1) TO '{target}'",
        "SELECT nextval('counter')",
        "SELECT error('late') FROM range(300000) t(i) WHERE i = 299999",
        "SELEC 1",
        "FROM before",
        "",
        None,
    ):
        with pytest.raises(ad.InputError):
            db.sql(query)
    db.__exit__()
    assert contents(db) == before and not target.exists()


def test_registries_in_memory_are_separate():
    first, second = ad.connect(), ad.connect()
    ad.iris(registry=first).split(name="pinned")
    assert (first.splits().num_rows, second.splits().num_rows) == (1, 0)
    assert first.split("pinned").test().features().shape == (30, 4)


@pytest.mark.slow
def test_an_older_registry_is_migrated_whole_or_not_at_all(parts, db, monkeypatch):
    released, before = schema.migrations(), contents(db)
    change = "ALTER TABLE parts ADD COLUMN note VARCHAR"
    monkeypatch.setattr(schema, "migrations", lambda: (*released, change + "; SELECT error('halfway')"))
    with pytest.raises(ad.RegistryError, match="halfway"):
        ad.connect(db.path)
    assert contents(db) == before

    monkeypatch.setattr(schema, "migrations", lambda: (*released, change))
    assert lines(ad.connect(db.path, read_only=True), "SELECT count(note) FROM parts") == [(0,)]
    assert contents(db) == before
    assert ad.connect(db.path).split("main").audit().ok
    assert lines(db, "SELECT max(version), (SELECT count(note) FROM parts) FROM format_versions") == [
        (len(released) + 1, 0)
    ]
    with client(db) as connection, pytest.raises(duckdb.Error, match="append-only"):
        connection.execute("DELETE FROM parts")


def test_a_name_stored_with_other_features_warns(db, fixtures):
    ad.load(fixtures / "visits.csv", registry=db).partition(test=0.2, seed=1, name="a")
    with pytest.warns(ad.LeakageWarning, match="another exclude="):
        ad.load(fixtures / "visits.csv", exclude="marker", registry=db).partition(test=0.2, seed=1, name="a")


def test_numpy_and_pandas_values_are_ordinary_arguments(parts, db, fixtures):
    frame, row = pd.read_csv(fixtures / "visits.csv"), parts.test().row_ids()[0]
    query = "SELECT role FROM split_rows WHERE row_id = ? AND list_contains(?, row_id)"
    assert lines(ad.connect(db.path, timeout=np.int64(5)), query, [row, parts.test().row_ids()]) == [
        ("test",)
    ]
    assert ad.load(frame, exclude=frame.columns[3:5]).feature_names() == ["pressure", "marker"]
    assert not ad.check(train=parts.train(), test=parts.test(), duplicates=frame.columns[2:3]).ok
    assert parts.test().features(names="age").shape == (48, 1)


def test_bad_arguments_are_clear_errors(parts, db, tmp_path):
    for action in (
        lambda: db.history("new", parents=3),
        lambda: db.sql("SELECT ?", 3),
        lambda: db.report(None),
        lambda: db.backup(None),
        lambda: db.backup(tmp_path / ("x" * 300)),
        lambda: ad.connect(tmp_path / ("x" * 300)),
        lambda: parts.export("a\0b"),
        lambda: parts.export(tmp_path / ("x" * 300)),
        lambda: parts.export(tmp_path / "out", overwrite="no"),
        lambda: parts.test().features(names=3),
        lambda: ad.iris(registry=":memory:"),
        lambda: ad.iris().split().validation(),
    ):
        with pytest.raises(ad.AnerError):
            action()


def test_a_checkpoint_replaces_no_database_and_not_its_data(fixtures, db, tmp_path):
    data, copy = shutil.copy(fixtures / "visits.csv", tmp_path), db.backup(tmp_path / "copy.duckdb")
    model = ad.Classifier(seed=0).fit(ad.load(data, label="diagnosis"), epochs=1)
    for path in (data, copy, db.path):
        with pytest.raises(ad.InputError, match="a database or the model's data"):
            model.save(path)


def test_a_checkpoint_replaces_none_of_several_data_files(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for file in files:
        file.write_text("x,y\n1,0\n2,1\n")
    model = ad.Classifier(seed=0).fit(ad.load(files, label="y"), epochs=1)
    with pytest.raises(ad.InputError, match="the model's data"):
        model.save(files[1])
