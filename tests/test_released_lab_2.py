"""What release 0.2.0 added must keep giving the same rows, and its files must keep opening."""

import gzip
import json

import pytest
from released_formats import FIXTURES, digest
from released_lab_2 import HISTORIES, answer, make_splits, write_files

import aner_db as ad

LAB = FIXTURES / "format_2" / "lab"
EXPECTED = json.loads((LAB / "expected.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::aner_db.errors.LeakageWarning")  # not promised


@pytest.fixture
def data(tmp_path):
    return write_files(tmp_path)


@pytest.fixture
def lab(tmp_path, data):
    (tmp_path / "lab.duckdb").write_bytes(gzip.decompress((LAB / "lab.duckdb.gz").read_bytes()))
    with ad.connect(tmp_path / "lab.duckdb") as db:
        yield db


def released(db, title):
    return db.split(EXPECTED["answers"][title]["name"])


def assert_same_lines(db, views):
    for view in views:
        stored = EXPECTED["views"][view]
        assert digest(db, view, stored["columns"].split()) == stored["digest"], view


def assert_still_guards(db, history):
    with pytest.raises(ad.LeakageError, match="released"):
        history("retrained").record_test(released(db, "time").test())
    with pytest.raises(ad.LeakageError, match="share"):
        history("shared").record_test(released(db, "cold start").test())
    assert history("shared").record_test(released(db, "a shared key").test()).step == 3


def test_each_new_request_gives_the_released_rows_and_automatic_name(tmp_path, data):
    splits = make_splits(None, tmp_path)
    assert {title: answer(split) for title, split in splits.items()} == EXPECTED["answers"]


@pytest.mark.slow
def test_the_registry_of_format_2_opens_whole(lab):
    assert_same_lines(lab, EXPECTED["views"])
    assert lab.audit().ok and released(lab, "labels").view().label_matrix().shape == (240, 4)
    assert lab.history("searched").audit().checks["duplicates"].status == "ok"
    assert_still_guards(lab, lab.history)


@pytest.mark.slow
def test_history_bytes_of_format_2_still_guard(lab):
    db = ad.connect()
    restored = {name: db.restore_history((LAB / f"{name}.history").read_bytes()) for name in HISTORIES}
    assert restored["searched"].audit().checks["duplicates"].status == "ok"
    assert_still_guards(lab, restored.get)


@pytest.mark.slow
def test_a_folder_that_was_published_verifies_and_merges(data):
    audit, db = ad.verify(LAB / "published", data=data), ad.connect()
    assert audit.ok and audit.checks["selection"].status == audit.checks["data"].status == "ok"
    db.merge(LAB / "published", data=data)
    assert_same_lines(db, ["split_rows", "split_keys", "split_times", "history_uses", "retirements"])
    assert_still_guards(db, db.history)
