from pathlib import Path

import pytest
from hypothesis import settings

import aner_db as ad

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "fixtures"


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder


@pytest.fixture
def db(tmp_path):
    return ad.connect(tmp_path / "study.duckdb")


@pytest.fixture
def visits(fixtures, db):
    """240 visits of 60 patients, in three classes."""
    return ad.load(fixtures / "visits.csv", label="diagnosis", groups="patient", id="visit", registry=db)


@pytest.fixture
def parts(visits):
    return visits.partition(validation=0.2, test=0.2, seed=42, name="main")


def pytest_make_parametrize_id(val, argname):
    """Gzip and zip bytes hold the time, and parallel workers must agree on the names of tests."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def new_process():
    """Forgets the weights that were trained so far: now, and at each call."""
    pytest.importorskip("torch")
    from aner_db.trainers import weights

    def forget():
        weights._states.clear()
        weights._running.clear()

    forget()
    return forget
