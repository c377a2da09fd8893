"""Files that a release wrote must open whole, for good."""

import gzip
import json
import shutil

import duckdb
import numpy as np
import pytest
from released_formats import FIXTURES, digest
from support import client, lines

import aner_db as ad
from aner_db.store import schema

RELEASED = sorted(FIXTURES.glob("format_*"), key=lambda folder: int(folder.name.partition("_")[2]))


def unpacked(folder, tmp_path):
    shutil.copy(FIXTURES / "visits.csv", tmp_path)
    (tmp_path / "old.duckdb").write_bytes(gzip.decompress((folder / "study.duckdb.gz").read_bytes()))
    return ad.connect(tmp_path / "old.duckdb")


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_released_registry(folder, tmp_path):
    db, expected = unpacked(folder, tmp_path), json.loads((folder / "expected.json").read_text())
    for view, stored in expected["views"].items():
        assert digest(db, view, stored["columns"].split()) == stored["digest"], view
    for name, provenance in expected["splits"].items():
        assert provenance.items() <= db.split(name).provenance().items()
    assert db.audit().ok and db.split("main").test().features().shape == (48, 4)

    data = ad.load(tmp_path / "visits.csv", label="diagnosis", groups="patient", id="visit", registry=db)
    assert data.partition(validation=0.2, test=0.2, seed=42).name == "main"
    assert db.split("grown").extend(data).test().fingerprint() == db.split("grown").test().fingerprint()
    with pytest.raises(ad.LeakageError):
        db.history("child").record_fit(data)
    with client(db) as connection, pytest.raises(duckdb.Error, match="append-only"):
        connection.execute("DELETE FROM uses")


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
@pytest.mark.slow
def test_a_released_checkpoint_and_history(folder, visits, parts, db):
    expected, model = (
        json.loads((folder / "expected.json").read_text()),
        ad.Classifier.load(folder / "model.aner"),
    )
    assert model.history.uses()["purpose"].to_pylist() == [
        "reserve",
        "cv",
        "preprocessing",
        "fit",
        "selection",
    ]
    np.testing.assert_allclose(
        model.predict_proba(visits.select([0, 1])), expected["probabilities"], rtol=1e-9
    )
    assert model.fit(parts.train(), epochs=1).log[3]["loss"] == pytest.approx(expected["next_loss"], rel=1e-9)
    with pytest.raises(ad.LeakageError):
        model.fit(visits, epochs=1)
    child = db.restore_history((folder / "history.bytes").read_bytes())
    assert (
        child.uses()["inherited_from"].to_pylist() == ["model"] * 6
        and "accuracy" in child.uses()["metrics"][5].as_py()
    )


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_released_schema_becomes_that_of_a_new_registry(folder, tmp_path, db):
    """So the schema of a released format cannot change without a migration."""
    definitions = """SELECT sql FROM duckdb_tables() UNION ALL SELECT sql FROM duckdb_views() WHERE
        NOT internal
        UNION ALL SELECT sql FROM duckdb_triggers()
        UNION ALL SELECT function_name || macro_definition FROM duckdb_functions() WHERE NOT
        internal ORDER BY 1"""
    assert schema.current_version() - len(RELEASED) in (0, 1)  # the newest format may not be released yet
    assert lines(unpacked(folder, tmp_path), definitions) == lines(db, definitions)


def test_what_format_1_only_implied_is_spelled_out(tmp_path):
    db = unpacked(FIXTURES / "format_1", tmp_path)
    rules = dict(lines(db, "SELECT name, [concat_ws(' ', r.rule, r.about) FOR r IN rules] FROM splits"))
    assert rules["main"] == ["coverage", "apart patient", "classes diagnosis"]
    assert rules["folds"] == ["coverage", "apart patient", "classes marker"]
    assert rules["adopted"] == ["coverage"]

    nesting = """SELECT inside.name, around.name AS outer_name, outer_part FROM enclosures
        JOIN splits inside USING (split_id) JOIN splits around ON around.uid = outer_uid ORDER BY ALL"""
    assert lines(db, nesting) == [("folds", "main", "test"), ("folds", "main", "validation")]

    texts = """SELECT DISTINCT type_name(type), may_look_alike FROM annotations JOIN annotation_values
        USING (annotation_id) WHERE type_name(type) IN ('string', 'untyped') ORDER BY ALL"""
    assert lines(db, texts) == [("string", True), ("untyped", True)]

    origins = "SELECT DISTINCT inherited_from, inherited_from_uid FROM uses ORDER BY ALL"
    assert lines(db, origins) == [("model", db.history("model").uid), (None, None)]
