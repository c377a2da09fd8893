"""All that release 0.1.0 could store, and a program written against it, must keep working."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from released_formats import digest
from released_lab import describe_data, describe_model, table_digest, write_odd_files
from released_requests import FIXTURES, KEYED, VISIT_COLUMNS, answer, make_splits, table, write_files

import aner_db as ad

LAB = FIXTURES / "format_1" / "lab"
EXPECTED = json.loads((LAB / "expected.json").read_text())
ANSWERS = json.loads((FIXTURES / "pinned_splits.json").read_text())["automatic"]

pytestmark = pytest.mark.filterwarnings("ignore::aner_db.errors.LeakageWarning")  # not promised


def assert_covers(found, released, where=""):
    """Equal, except that a later release may add members."""
    if isinstance(released, dict) and isinstance(found, dict):
        for key, value in released.items():
            assert key in found, f"{where}/{key}"
            assert_covers(found[key], value, f"{where}/{key}")
    elif isinstance(released, list) and isinstance(found, list):
        assert len(found) == len(released), where
        for place, (item, value) in enumerate(zip(found, released, strict=True)):
            assert_covers(item, value, f"{where}/{place}")
    else:
        assert found == (pytest.approx(released, rel=1e-9) if isinstance(released, float) else released), (
            where
        )


def assert_same_lines(db, released):
    for view, stored in released["views"].items():
        assert digest(db, view, stored["columns"].split()) == stored["digest"], view
    for listing, stored in released["listings"].items():
        assert table_digest(getattr(db, listing)(), stored["columns"].split()) == stored["digest"], listing


def unpack(folder, *files):
    for file in files:
        (folder / file).write_bytes(gzip.decompress((LAB / f"{file}.gz").read_bytes()))
    return folder / files[0]


@pytest.fixture(scope="module")
def opened_folder(tmp_path_factory):
    """Opened for writing once, so that not every test pays for a migration."""
    folder = tmp_path_factory.mktemp("lab")
    write_files(folder)
    write_odd_files(folder)
    shutil.copytree(LAB / "models", folder / "models")
    ad.connect(unpack(folder, "lab.duckdb")).history("empty")
    return folder


@pytest.fixture
def folder(opened_folder, tmp_path):
    return shutil.copytree(opened_folder, tmp_path / "lab")


@pytest.fixture
def lab(folder):
    with ad.connect(folder / "lab.duckdb") as db:
        yield db


@pytest.mark.slow
def test_each_request_gives_the_released_rows_and_automatic_name(folder):
    splits = make_splits(ad.connect(), folder, named=False)
    assert_covers({title: answer(split) for title, split in splits.items()}, ANSWERS)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.slow
def test_each_request_finds_its_stored_split(lab, folder, named):
    before = lab.splits()
    for title, split in make_splits(lab, folder, named=named).items():
        assert split.name == (title if named else ANSWERS[title]["name"])
        assert split.fingerprint() == ANSWERS[title]["provenance"]["split_fingerprint"], title
    assert lab.splits() == before


@pytest.mark.slow
def test_the_registry_shows_what_it_showed(lab):
    assert_same_lines(lab, EXPECTED)
    assert_covers(
        {name: lab.split(name).provenance() for name in EXPECTED["provenance"]}, EXPECTED["provenance"]
    )
    assert {name: lab.history(name).uid for name in EXPECTED["uids"]} == EXPECTED["uids"]
    assert lab.audit().ok


@pytest.mark.slow
def test_reading_alone_shows_the_same_and_changes_nothing(tmp_path):
    path = unpack(tmp_path, "lab.duckdb")
    before = path.read_bytes()
    with ad.connect(path, read_only=True) as db:
        assert_same_lines(db, EXPECTED)
        assert db.split("inner 3").audit().ok and db.history("grandchild").audit().ok
    assert path.read_bytes() == before


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.slow
def test_a_left_over_log_is_part_of_the_registry(tmp_path, read_only):
    with ad.connect(unpack(tmp_path, "crashed.duckdb", "crashed.duckdb.wal"), read_only=read_only) as db:
        assert_same_lines(db, EXPECTED["crashed"])
        assert db.history("crashed").uses()["key"].to_pylist() == ["last"]


def test_stored_splits_read_their_files_as_they_did(lab):
    assert {name: describe_data(lab.split(name)) for name in EXPECTED["data"]} == EXPECTED["data"]


def test_an_export_has_the_released_manifest(lab, folder):
    lab.export("visits", folder / "out")
    assert_covers(*(json.loads((where / "manifest.json").read_text()) for where in (folder / "out", LAB)))


@pytest.mark.slow
def test_stored_splits_keep_their_guards(lab):
    grown = ad.load(table(0, 180), **KEYED)
    for nested in ("inner", "innermost", "in train and validation", "in a fold", "inner 2", "in a fold 2"):
        for name in (nested, ANSWERS[nested]["name"]):
            with pytest.raises(ad.LeakageError):
                lab.split(name).extend(grown)
    with pytest.raises(ad.LeakageError):  # held out two levels up only
        lab.split("innermost").extend(grown.select(lab.split("outer").test().row_ids()))
    with pytest.raises(ad.RoleError):
        lab.split("digits").train().partition(test=0.2, seed=1)
    with pytest.raises(ad.RegistryError):
        lab.split("outer").view().partition(test=0.2, seed=1, name="outer")


def test_stored_chains_extend_as_they_did(lab):
    """The rows that the second table dropped return to the parts that they had in the first."""
    grown = ad.load(table(0, 180), **KEYED)
    outer = lab.split("outer 2").extend(grown, stratify=False, name="outer again")
    inner = lab.split("inner 2").extend(outer.train(), name="inner again")
    assert [outer.fingerprint(), inner.fingerprint()] == [
        ANSWERS[title]["provenance"]["split_fingerprint"] for title in ("outer 3", "inner 3")
    ]


@pytest.mark.slow
def test_stored_histories_keep_their_guards(lab):
    for history, record, split in [
        ("unkeyed", "record_fit", "outer"),
        ("child", "record_preprocessing", "outer 3"),
        ("grandchild", "record_fit", "outer"),
        ("ensemble", "record_test", "folds"),
        ("of a foreign parent", "record_test", "outer"),
        ("several sources", "record_fit", "namespace"),
        ("mixed keys", "reserve", "mixed keys"),
        ("regrouped", "record_selection", "regrouped subset"),
    ]:
        with pytest.raises(ad.LeakageError):
            getattr(lab.history(history), record)(lab.split(split).view())
    tested_owner = lab.split("outer").test().groups()[0]
    new_row = ad.load(table(900, 901) | {"owner": [str(tested_owner)]}, **KEYED)
    with pytest.raises(ad.LeakageError):
        lab.history("keyed").record_fit(new_row)


def test_a_stored_key_gives_its_use_again(lab):
    history, outer = lab.history("keyed"), lab.split("outer")
    assert history.record_fit(outer.train(), key="fit").step == 4
    assert history.record_cv(lab.split("in train and validation"), key="cv").step == 2
    with pytest.raises(ad.RegistryError):
        history.record_fit(outer.train_and_validation(), key="fit")
    assert len(lab.history("child", parents=["keyed"]).uses()) == 7
    assert history.record_fit(outer.train()).step == 7


@pytest.mark.slow
def test_history_bytes_restore_whole_anywhere(lab):
    elsewhere, columns = ad.connect(), EXPECTED["views"]["history_uses"]["columns"].split()
    for file in sorted(LAB.glob("*.history")):
        here, there = (db.restore_history(file.read_bytes()) for db in (lab, elsewhere))
        assert here.uid == there.uid == EXPECTED["uids"][file.stem.replace("_", " ")]
        assert here.uses().select(columns) == there.uses().select(columns)
    assert digest(lab, "history_uses", columns) == EXPECTED["views"]["history_uses"]["digest"]
    with pytest.raises(ad.LeakageError):
        elsewhere.history("grandchild").record_fit(ad.load(table(0, 180), **KEYED))


@pytest.mark.parametrize("name", EXPECTED["models"])
@pytest.mark.slow
def test_a_checkpoint_finds_its_registry_and_trains_on(lab, folder, name):
    released, parts = EXPECTED["models"][name], lab.split("visits")
    load, file = getattr(ad, released["class"]).load, folder / "models" / f"{name}.aner"
    linked, alone = load(file), load(file, registry=ad.connect())
    assert linked.history == lab.history(released["history"]) and alone.history.uid == released["uid"]
    assert linked.history.uses()["purpose"].to_pylist() == released["uses"]
    assert alone.history.uses()["purpose"].to_pylist() == released["saved_uses"]
    assert_covers(linked.evaluate(parts.test()).to_dict(), released["evaluation"])
    assert_covers(describe_model(alone, parts), released["model"])
    if "test" in released["uses"]:
        with pytest.raises(ad.LeakageError):
            linked.fit(ad.load(folder / "visits.csv", **VISIT_COLUMNS), epochs=1)


@pytest.mark.slow
def test_a_released_program_prints_what_it_printed(tmp_path):
    program = [sys.executable, Path(__file__).with_name("released_client.py")]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert_covers(json.loads(done.stdout), json.loads((FIXTURES / "format_1" / "client.json").read_text()))
