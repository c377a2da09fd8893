import shutil
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.csv
import pytest
from sharing.tools import every_kind, load_visits, quietly, table

import aner_db as ad


@pytest.fixture(scope="session")
def whole_study(tmp_path_factory):
    """Every kind of split, published. No test may change it."""
    home = tmp_path_factory.mktemp("study")
    data = [home / "cases.csv", home / "more_cases.csv"]
    for path, count in zip(data, (160, 200), strict=True):
        pyarrow.csv.write_csv(pa.table(table(count)), path)
    with ad.connect(home / "study.duckdb") as db, quietly():
        splits = every_kind(db, *data)
        db.publish(home / "published")
    return SimpleNamespace(db=db, data=data, splits=splits, folder=home / "published")


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    """One split and one history, published. No test may change it."""
    db, folder = ad.connect(), tmp_path_factory.mktemp("small") / "published"
    visits = load_visits(db)
    parts = visits.partition(validation=0.2, test=0.2, seed=42, name="main")
    history = db.history("mlp")
    history.record_fit(parts.train())
    history.record_selection(parts.validation())
    history.record_test(parts.test()).log({"accuracy": 0.75})
    db.publish(folder)
    return SimpleNamespace(db=db, visits=visits, parts=parts, folder=folder)


@pytest.fixture
def ours(small_study):
    """A registry in memory with all that the small study has."""
    db = ad.connect()
    db.merge(small_study.db)
    return db


@pytest.fixture
def folder(small_study, tmp_path):
    return shutil.copytree(small_study.folder, tmp_path / "published")
